"""Policies, switching between them, and the Python loader."""

import ast
import json
import random
import shutil

import pytest
from support import gpu
from support.build import SUFFIX, calling, compile_library, compile_program, module, returning
from support.tools import (
    CONDA_ROCM,
    ROOT,
    hiding,
    host_rocm,
    is_supplied,
    lacking,
    linkage,
    only,
    python,
    refusal,
    repair,
    rocwheel,
    statuses,
    verify,
)
from support.wheels import (
    install,
    make_wheel,
    manifest,
    members,
    metadata_file,
    names,
    package,
    unzip,
    vendored,
)


@pytest.fixture
def rocm(tmp_path):
    root = gpu.stand_in_root(tmp_path / "rocm")
    gpu.stand_in_runtime(root / "lib")
    return root


@pytest.fixture
def ext(tmp_path, rocm):
    return module(tmp_path, calling("count"), needs=[rocm / "lib/libamdhip64.so.6"], runpath=rocm / "lib")


def policy(folder, text):
    path = folder / "mine.toml"
    path.write_text(f"format = 1\n{text}")
    return path


def libraries(wheel):
    return {name: data for name, data in members(wheel).items() if ".libs/" in name}


@pytest.mark.heavy
def test_small_goes_bundled_lightweight_bundled(tmp_path, bundled_small):
    code = gpu.COMPILE_KERNEL.format(package="small", target="gfx1030")
    light = repair(bundled_small, "--policy", "lightweight", to=tmp_path / "light")
    assert light.stat().st_size < 100_000 and vendored(light) == []
    assert python(install(light), code) == "ELF 0x36"
    assert statuses(verify(light)).startswith("passed passed passed")
    message = python(install(light), "import small", wrapper=hiding(host_rocm()), exits=1)
    assert (
        "ImportError: small needs lib" in message
        and "(ROCm 5.2, package " in message
        and "set ROCM_PATH" in message
    )

    again = repair(light, to=tmp_path / "again")
    assert libraries(again) == libraries(bundled_small)
    assert python(install(again), code, wrapper=hiding(host_rocm())) == "ELF 0x36"
    assert repair(again, to=tmp_path / "same").read_bytes() == again.read_bytes()
    assert manifest(again)["rocm"] == {
        "release": "5.2.3",
        "driver": "22.20.3",
        "oldest_driver": "22.20.3",
        "newest_driver": "5.4",
    }


@pytest.mark.heavy
def test_second_release_compiles_for_gfx942_with_its_install_hidden(tmp_path):
    if not is_supplied(CONDA_ROCM.exists):
        lacking("conda-forge's ROCm 6.3.3")
    code = (
        "int hipRuntimeGetVersion(int*); int f(void) { int v; hipRuntimeGetVersion(&v); return v / 100000; }"
    )
    code += gpu.fat_source(tmp_path, [gpu.bundle({"gfx942": gpu.code_object(0x4C, 5)})])
    ext = module(
        tmp_path, code, needs=[CONDA_ROCM / "lib/libamdhip64.so.6"], flags=["-Wl,--allow-shlib-undefined"]
    )
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": "from .ext import f"})
    result = rocwheel(
        "repair",
        wheel,
        "-w",
        tmp_path / "out",
        "--rocm-path",
        CONDA_ROCM,
        "--include",
        "libstdc++.so.6",
        "-z",
        "1",
    ).stdout
    assert (
        "6.3.3; amdgpu driver 6.3.3 (supported: 6.1 to 30.30)" in result
        and "built a code object for gfx942; comgr found" in result
    )
    code = gpu.COMPILE_KERNEL.format(package="p", target="gfx942") + "print(p.f())"
    assert (
        python(install(only((tmp_path / "out").iterdir())), code, wrapper=hiding([CONDA_ROCM, *host_rocm()]))
        == "ELF 0x4c\n603"
    )


@pytest.mark.parametrize("seed", range(4))
def test_switching_there_and_back_gives_the_same_libraries(tmp_path, rocm, seed):
    rng = random.Random(seed)
    built = [rocm / "lib/libamdhip64.so.6"]
    for name in rng.sample(
        ["libmagma.so", "libthird.so.2", "libhipblas.so.2", "librocsparse.so.1", "libother.so"], 4
    ):
        is_rocm = name.startswith(("libhip", "libroc"))
        needs = [
            need
            for need in rng.sample(built, rng.randint(1, len(built)))
            if not is_rocm or rocm in need.parents
        ]
        built.append(
            compile_library(
                (rocm / "lib" if is_rocm else tmp_path / "third") / name,
                "",
                needs=needs,
                runpath=f"$ORIGIN:{rocm}/lib",
            )
        )
    ext = module(
        tmp_path,
        calling("count"),
        needs=built,
        **{rng.choice(["rpath", "runpath"]): f"{tmp_path}/third:{rocm}/lib"},
    )
    flags = ["--verify", "static"]
    first = wheel = repair(package(tmp_path, "p", ext), *flags, "--tag-version")
    shutil.rmtree(tmp_path / "third")  # What was vendored is taken from the wheel from here on.
    for step, name in enumerate([*rng.sample(["lightweight", "rocm-sdk", "manylinux"], 2), "bundled"]):
        wheel = repair(
            wheel,
            "--policy",
            name,
            *flags,
            *(["--tag-version"] if name == "bundled" else []),
            to=tmp_path / str(step),
        )
    assert libraries(wheel) == libraries(first)
    assert wheel.name == first.name and names(wheel) == names(first)
    assert all(
        members(wheel)[name] == data
        for name, data in members(first).items()
        if name.endswith(("METADATA", ".py"))
    )


def test_variants_and_version_labels(tmp_path, ext):
    wheel = package(tmp_path, "p", ext, extra={"p-1.0.data/data/share/x": "x"})
    rocwheel(
        "repair",
        wheel,
        "-w",
        tmp_path / "out",
        "--policy",
        "bundled",
        "--policy",
        "lightweight",
        "--tag-version",
    )
    for name, version in (("bundled", "1.0+rocm6.3"), ("lightweight", "1.0+rocm6.3.lw")):
        (output,) = (tmp_path / "out" / name).glob(f"p-{version}-*.whl")
        assert f"p-{version}.data/data/share/x" in names(output)
        assert python(install(output), "import importlib.metadata as m; print(m.version('p'))") == version
    assert "+rocm6.3-" in repair(output, to=tmp_path / "back").name


def test_lightweight_finds_the_users_rocm_or_says_what_to_install(tmp_path, rocm, ext):
    wheel = repair(package(tmp_path, "p", ext), "--policy", "lightweight")
    site, code = install(wheel), "import p.ext; print(p.ext.f())"
    assert linkage(site / "p" / ext.name).keys() == {"NEEDED"}
    users = rocm.rename(tmp_path / "user's [rocm]")
    assert (
        python(site, code, env={"ROCM_PATH": str(users)})
        == python(site, code, env={"LD_LIBRARY_PATH": f"{users}/lib"})
        == "1"
    )
    assert verify(wheel, "--rocm-path", users)["load"]["status"] == "passed"
    assert verify(wheel)["load"]["status"] == "skipped"
    wrong = gpu.stand_in_runtime(tmp_path / "seven/lib", 7)
    message = python(site, code, env={"ROCM_PATH": f"{tmp_path}/seven"}, exits=1)
    assert (
        f"p needs libamdhip64.so.6 (ROCm 6.3, package hip-runtime-amd) from a ROCm install, but only another version was found: {wrong}"
        in message
    )


def test_without_rocm_only_the_modules_that_need_it_fail(tmp_path, rocm, ext):
    cpu = module(tmp_path, returning(7, "f"), name="cpu")
    plugin = compile_library(
        tmp_path / "libplugin.so", calling("count"), needs=[rocm / "lib/libamdhip64.so.6"]
    )
    site = install(repair(package(tmp_path, "p", ext, cpu, plugin), "--policy", "lightweight"))
    assert (
        python(site, "import importlib.util, p.cpu; importlib.util.find_spec('p.ext'); print(p.cpu.f())")
        == "7"
    )
    assert "ImportError: p needs libamdhip64.so.6" in python(site, "import p.ext", exits=1)
    code = f"import ctypes, p; print(ctypes.CDLL('{site}/p/libplugin.so').f())"
    assert python(site, code, env={"ROCM_PATH": str(rocm)}) == "1"
    only_plugin = repair(package(tmp_path, "q", cpu, plugin), "--policy", "lightweight")
    assert verify(only_plugin)["load"]["status"] == "skipped"
    no_module = repair(package(tmp_path, "r", plugin), "--policy", "lightweight")
    assert "ImportError: r needs libamdhip64.so.6" in python(install(no_module), "import r", exits=1)


def test_a_program_is_verified_against_the_rocm_that_is_named(tmp_path, rocm, ext):
    program = compile_program(
        tmp_path / "tool", "int main() { return count(); }", needs=[rocm / "lib/libamdhip64.so.6"]
    )
    for name, binaries in {"p": [program, ext], "q": [program]}.items():
        wheel = package(tmp_path, name, *binaries)
        for flags, env in ((["--rocm-path", rocm], {}), ([], {"ROCM_PATH": str(rocm)})):
            result = rocwheel(
                "repair",
                wheel,
                "-w",
                tmp_path / "out",
                "--policy",
                "lightweight",
                "--verify",
                "load",
                *flags,
                env=env,
            )
            assert result.stderr == ""


def test_the_release_outlives_its_install(tmp_path, rocm, ext):
    wheel = repair(package(tmp_path, "p", ext))
    shutil.rmtree(rocm)
    for name in ("bundled", "lightweight"):
        again = repair(wheel, "--policy", name, "--tag-version", to=tmp_path / name)
        assert "+rocm6.3" in again.name and manifest(again)["rocm"] == manifest(wheel)["rocm"]


def test_a_library_can_be_named_by_its_package(tmp_path, ext):
    wheel = package(tmp_path, "p", ext)
    assert "libamd_comgr.so.2" in rocwheel("audit", wheel, "--why", "comgr").stdout
    assert vendored(repair(wheel, "--exclude", "comgr")) == ["libamdhip64.so.6"]


def stand_in_provider(folder, name, rocm):
    """torch ships the runtime under its bare name and links it; AMD's packages name it by SONAME."""
    runtime, comgr = rocm / "lib/libamdhip64.so.6", rocm / "lib/libamd_comgr.so.2"
    if name == "rocm-sdk":
        return make_wheel(
            folder, "rocm", {f"_rocm_sdk_core/lib/{file.name}": file for file in (runtime, comgr)}
        )
    own = module(
        folder,
        calling("count"),
        name="_C",
        needs=[compile_library(folder / "libamdhip64.so", returning(0, "count"))],
        rpath="$ORIGIN/lib",
    )
    return package(
        folder,
        "torch",
        own,
        extra={"torch/__init__.py": "from ._C import f", "torch/lib/libamdhip64.so": runtime},
    )


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("name", ["torch", "rocm-sdk"])
def test_borrowing_from_another_wheel(tmp_path, rocm, ext, name, apart):
    (rocm / ".info/version").write_text("7.0.2")
    runtime = (rocm / "lib/libamdhip64.so.6").rename(rocm / "lib/libamdhip64.so.6.0")
    (rocm / "lib/libamdhip64.so.6").symlink_to(runtime)
    provider = install(
        stand_in_provider(tmp_path / "provider", name, rocm), tmp_path / ("other" if apart else "site")
    )
    wheel = repair(package(tmp_path, "p", ext), "--policy", name)
    shutil.rmtree(rocm)
    assert f"Requires-Dist: {'torch' if name == 'torch' else 'rocm[libraries]'}" in metadata_file(
        wheel, "METADATA"
    )
    sites = [install(wheel, tmp_path / "site"), provider]
    assert python(sites, "import p.ext; print(p.ext.f())") == "1"
    assert verify(wheel, env={"PYTHONPATH": str(provider)})["load"]["status"] == "passed"
    assert verify(wheel)["load"]["status"] == "skipped"
    for order in ("torch, p.ext", "p.ext, torch") if name == "torch" else ():
        assert python(sites, f"import {order}; print(torch.f(), p.ext.f(), torch.f())") == "1 2 3"


def test_users_own_provider(tmp_path):
    v = compile_library(tmp_path / "libv.so.1", returning(5))
    mine = policy(
        tmp_path,
        '[providers.base]\nfolders = ["base/lib"]\nrequires = "base>=2"\n[libraries.v]\nprovider = "base"\n',
    )
    wheel = repair(
        package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v]), metadata="\nThe body.\n"),
        "--policy",
        mine,
    )
    assert metadata_file(wheel, "METADATA").endswith("Requires-Dist: base>=2\n\nThe body.\n")
    provider = install(make_wheel(tmp_path, "base", {"base/lib/libv.so.1": v}), tmp_path / "other")
    mine.unlink()  # verify takes the policy from the wheel.
    assert python([install(wheel), provider], "import p.ext; print(p.ext.f())") == "5"
    assert verify(wheel, env={"PYTHONPATH": str(provider)})["load"]["status"] == "passed"


def test_two_bundled_wheels_share_one_runtime(tmp_path, rocm, ext):
    sites = [install(repair(package(tmp_path, name, ext)), tmp_path / name) for name in "ab"]
    shutil.rmtree(rocm)
    assert python(sites, "import a.ext, b.ext; print(a.ext.f(), b.ext.f())") == "1 2"


SOURCES = [
    b"",
    b"# only a comment",
    b'r"""Raw \\""" doc."""\nx = 1\n',
    b"'single'\nfrom __future__ import annotations\nx: y = 1\n",
    b'#!/bin/x\n# coding: cp1252\n"caf\xe9"\nfrom __future__ import (\n  division,  # ")"\n  print_function)\n',
    b'\xef\xbb\xbf"""BOM"""\r\nimport os\r\n',
    b"\xef\xbb\xbfimport os\n",
    b'"CR"\rfrom __future__ import \\\r division\rx = 1\r',
    b'("joined "\n "doc"); from __future__ import division; x = 1\n',
    b'"no end"',
    b'"not a docstring".upper()\n',
    b'f"nor {1}"\n',
    b"@staticmethod\ndef f(): pass\n",
]


def test_added_python_keeps_the_file_intact_and_comes_out_again(tmp_path, rocm, ext):
    sources = {f"p{n}/__init__.py": source for n, source in enumerate(SOURCES)}
    modules = {f"p{n}/{ext.name}": ext for n in range(len(SOURCES))}
    wheel = repair(
        make_wheel(tmp_path, "p", sources | modules), "--policy", "lightweight", "--rocm-path", rocm
    )
    site = install(wheel)
    for n, source in enumerate(SOURCES):
        assert (
            python(
                site,
                f"import p{n}.ext; print(ascii(p{n}.__doc__), 'rocwheel' in str(dir(p{n})))",
                env={"ROCM_PATH": str(rocm)},
            )
            == f"{ast.get_docstring(ast.parse(source), False)!a} False"
        )
    again = members(repair(wheel, to=tmp_path / "back"))
    assert {again[name].count(b"import _rocwheel_p") for name in sources} == {1}
    assert (
        sources.items()
        <= members(
            repair(wheel, "--policy", "lightweight", "--no-python-loader", to=tmp_path / "off")
        ).items()
    )


def test_namespace_packages_and_lone_modules(tmp_path, rocm, ext):
    legacy = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n"
    layouts = {
        "a": {"ns/a/__init__.py": "", f"ns/a/{ext.name}": ext},
        "b": {f"ns/{ext.name}": ext},
        "c": {ext.name: ext},
    }
    layouts["d"] = {"old/__init__.py": legacy, f"old/{ext.name}": ext}
    wheels = [
        repair(make_wheel(tmp_path, name, files), "--policy", "lightweight")
        for name, files in layouts.items()
    ]
    assert (
        not any("ns/__init__.py" in names(wheel) for wheel in wheels)
        and members(wheels[3])["old/__init__.py"].decode() == legacy
    )
    sites = [install(wheel, tmp_path / f"site{n}") for n, wheel in enumerate(wheels)]
    for name in ("ns.a.ext", "ns.ext", "ext", "old.ext"):
        assert (
            python(
                sites,
                f"import {name}; print({name}.f(), {name}.__file__.endswith({SUFFIX!r}))",
                env={"ROCM_PATH": str(rocm)},
            )
            == "1 True"
        )


def test_wsl_example_leaves_the_hsa_runtime_outside(tmp_path, small):
    plan = rocwheel(
        "repair", small, "--policy", ROOT / "policies/examples/wsl.toml", "--dry-run", "--json"
    ).stdout
    output = json.loads(plan)["outputs"][0]
    inside = {library["name"].split(".")[0] for library in output["vendored"]}
    assert "libamdhip64" in inside and not inside & {"libhsa-runtime64", "libhsakmt"}
    assert {
        "name": "libhsa-runtime64.so.1",
        "action": "external",
        "rule": "wsl: libraries.hsa-runtime64",
    } in output["external"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[libraries.comgr]\naction = "forbidden"\n[libraries.amd_comgr]\naction = "forbidden"',
            "libamd_comgr.so.2 is forbidden",
        ),
        ('require_members = ["p/*.pyi"]', "no member matches p/*.pyi"),
        ('max_size = "1kB"', "allows 1.0 kB"),
    ],
)
def test_policy_refuses(tmp_path, ext, text, message):
    assert message in refusal(
        package(tmp_path, "p", ext), "--policy", policy(tmp_path, f'extends = "bundled"\n{text}'), code=2
    )


def test_a_required_member_can_be_silenced_like_any_finding(tmp_path, ext):
    text = 'extends = "bundled"\nrequire_members = ["p/*.pyi"]\nsilence = ["missing-member"]'
    assert repair(package(tmp_path, "p", ext), "--policy", policy(tmp_path, text)).exists()


def test_naming_and_a_chain_of_files(tmp_path, ext):
    (tmp_path / "base.toml").write_text('extends = "bundled"\n[libraries."*"]\nnaming = "hash"')
    wheel = repair(
        package(tmp_path, "p", ext),
        "--policy",
        policy(tmp_path, 'extends = "base.toml"\n[libraries.amdhip64]\nnaming = "suffix"'),
    )
    hashed, forwarder, suffixed = vendored(wheel)
    assert hashed.startswith("libamd_comgr-") and suffixed.startswith("libamdhip64.so.6.")
    assert linkage(unzip(wheel) / "p.libs" / forwarder) == {
        "SONAME": "libamd_comgr.so.2",
        "NEEDED": [hashed],
        "RPATH": "$ORIGIN",
    }


def test_policy_check_gives_every_fault_with_its_line(tmp_path):
    path = policy(
        tmp_path,
        'extends = "bundled"\nmax_sise = 1\nsilence = ["build-paths"]\n[libraries.x]\naction = "vendr"\nprovider = "q"\n[groups.rcom]\n',
    )
    lines = rocwheel("policy", "check", path, code=2).stderr.removeprefix("error: ").splitlines()
    expected = {
        3: 'did you mean "max_size"?',
        4: 'did you mean "build-path"?',
        6: 'did you mean "vendor"?',
        7: "no [providers.q]",
        8: 'did you mean "rocm"?',
    }
    assert len(lines) == len(expected)
    for line, (number, text) in zip(lines, expected.items(), strict=True):
        assert line.startswith(f"{path}:{number}: ") and text in line
    assert (
        "extends itself"
        in rocwheel("policy", "check", policy(tmp_path, 'extends = "mine.toml"'), code=2).stderr
    )
    path.write_text("format = 2")
    assert "Upgrade rocwheel" in rocwheel("policy", "check", path, code=2).stderr


@pytest.mark.parametrize(
    "text", ["[.a]", "[\n", "[[=]]", "a" + ".a" * 99_999 + " = 1"], ids=["dot", "open", "equals", "deep"]
)
def test_malformed_toml_is_an_error_and_no_crash(tmp_path, text):
    assert f"{tmp_path}/mine.toml:" in rocwheel("policy", "check", policy(tmp_path, text), code=2).stderr


@pytest.mark.parametrize("letter", "éЖⴀ")
def test_a_letter_is_not_white_space(tmp_path, letter):
    wrapped = policy(tmp_path, f'extends = """\\\n  {letter}.toml"""')
    assert f"{letter}.toml" in rocwheel("policy", "check", wrapped, code=2).stderr
    bare = policy(tmp_path, f"extends = {letter}")
    assert "not valid TOML" in rocwheel("policy", "check", bare, code=2).stderr


def test_every_built_in_policy_is_listed_shown_and_valid_as_a_file(tmp_path):
    listed = [line.split()[0] for line in rocwheel("policy", "list").stdout.splitlines()]
    assert listed == ["bundled", "hip-nvidia", "lightweight", "manylinux", "rocm-sdk", "torch"]
    for name in listed:
        (tmp_path / "copy.toml").write_text(rocwheel("policy", "show", name).stdout)
        assert f'"{name}" is valid' in rocwheel("policy", "check", tmp_path / "copy.toml").stdout

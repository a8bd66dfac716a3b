"""The search, against the real loader."""

import json
import os
import random
import re
import shutil
import struct

import pytest
from support import gpu
from support.build import SUFFIX, calling, compile_library, module, returning
from support.tools import audit, call, linkage, only, python, refusal, repair, rocwheel, run
from support.wheels import install, members, package, unzip, vendored

LOADER = "/lib64/ld-linux-x86-64.so.2"


def lib_v(folder, value=1):
    return compile_library(folder / "libv.so", returning(value))


def result_of(wheel, name="p", ext="ext"):
    return int(python(install(wheel), f"from {name} import {ext}; print({ext}.f())"))


def make_random_graph(root, rng):
    folders = [root / name for name in ("a", "b", "c", "d/x86_64", "d/lib/x86_64-linux-gnu")]
    entries = [
        *map(str, folders[:3]),
        "$ORIGIN",
        "${ORIGIN}/../b",
        "$ORIGIN/../c/",
        f"{root}/d/$LIB",
        f"{root}/gone",
        f"{root}/$ORIGINAL",
    ]
    names = [f"libg{index}.so" for index in range(6)]
    stubs = {name: compile_library(root / "stubs" / name, "", flags=["-nostdlib"]) for name in names}

    def build(path, **options):
        flags = ["-nostdlib", *(["-Wl,-z,nodefaultlib"] if rng.random() < 0.15 else [])]
        needs = [stubs[name] for name in rng.sample(names, rng.randint(1, 3)) if name != path.name]
        search = (
            {rng.choice(["rpath", "rpath", "runpath"]): ":".join(rng.sample(entries, rng.randint(2, 6)))}
            if rng.random() < 0.8
            else {}
        )
        return compile_library(
            path,
            "",
            needs=needs + (["-l:libz.so.1"] if rng.random() < 0.3 else []),
            flags=flags,
            **search,
            **options,
        )

    for name in names:
        for folder in rng.sample(folders, 3):
            kind = rng.random()
            if kind < 0.1:
                compile_library(folder / name, "", flags=["-m32", "-nostdlib"])
            elif kind < 0.2:  # $ORIGIN is the link's folder, not its target's.
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(build(root / "elsewhere" / folder.name / name))
            else:
                build(folder / name, soname=rng.choice([name, name, name, "", rng.choice(names)]))
    return build(root / "a/top.so"), ":".join(map(str, rng.sample(folders, rng.randint(0, 2))))


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHS", "25"))))
def test_random_graphs_resolve_as_in_the_real_loader(tmp_path, seed):
    top, library_path = make_random_graph(tmp_path, random.Random(seed))
    env = {"LD_LIBRARY_PATH": library_path} if library_path else {}
    trace = run(LOADER, top, env={**env, "LD_TRACE_LOADED_OBJECTS": "1"}, code=None).stdout
    found = {os.path.realpath(path) for path in re.findall(r"=> (/\S+)", trace)}
    ours = audit(top, "--policy", "manylinux", env=env)
    loaded = {library["path"] for library in ours["libraries"] if library["path"] and not library["root"]}
    missing = {finding["subject"] for finding in ours["findings"] if finding["code"] == "missing-library"}
    assert missing == {name for name in re.findall(r"(\S+) => not found", trace) if name.startswith("libg")}
    assert {path for path in loaded if "/libg" in path} == {path for path in found if "/libg" in path}
    assert any("libz" in path for path in loaded) == any("libz" in path for path in found)


@pytest.mark.parametrize("kind", ["rpath", "runpath"])
def test_rpath_is_inherited_and_runpath_is_not(tmp_path, kind):
    m2 = compile_library(tmp_path / "a/libm2.so", calling("v", "m2"), needs=[lib_v(tmp_path / "a")])
    m1 = compile_library(tmp_path / "b/libm1.so", calling("m2", "m1"), needs=[m2], **{kind: m2.parent})
    wheel = package(tmp_path, "p", module(tmp_path, calling("m1"), needs=[m1], runpath=m1.parent))
    if kind == "rpath":
        assert result_of(repair(wheel)) == 1
    else:
        assert "libv.so was not found; needed by libm2.so" in refusal(wheel)


def test_every_vendored_file_loads_alone_despite_a_stale_runpath(tmp_path):
    v = lib_v(tmp_path / "a")
    m = compile_library(tmp_path / "a/libm1.so", calling("v"), needs=[v], runpath="/nonexistent")
    wheel = package(tmp_path, "p", module(tmp_path, "int f(void);", needs=[m], rpath=m.parent))
    libs = unzip(repair(wheel, "--add-path", v.parent)) / "p.libs"
    shutil.rmtree(v.parent)
    assert call(only(libs.glob("libm1-*"))) == call(only(libs.glob("libv-*")), "v") == 1
    assert [linkage(path).get("RPATH") for path in sorted(libs.iterdir())] == ["$ORIGIN", None]


def test_environment_beats_runpath_and_the_shadowed_copy_is_reported(tmp_path):
    v1, v2 = lib_v(tmp_path / "1"), lib_v(tmp_path / "2", 2)
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v1], runpath=v1.parent))
    warnings = rocwheel(
        "repair", wheel, "-w", tmp_path / "out", env={"LD_LIBRARY_PATH": str(v2.parent)}
    ).stderr
    assert f"hides {v1}" in warnings
    assert result_of(only((tmp_path / "out").iterdir())) == 2
    assert "[shadowed-library]" not in rocwheel("repair", wheel, "--dry-run").stderr


@pytest.mark.parametrize("folder", ["lib64", "opt/cached"])
def test_default_folders_and_cache_without_cpu_tuned_copies(tmp_path, folder):
    root = tmp_path / "root"
    v = lib_v(root / folder)
    lib_v(root / folder / "glibc-hwcaps/x86-64-v3", 2)
    (root / "etc").mkdir()
    (root / "etc/ld.so.conf").write_text("" if folder == "lib64" else f"/{folder}\n")
    if folder != "lib64":
        run("unshare", "-r", "/sbin/ldconfig", "-r", root)
    assert (
        result_of(
            repair(package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v])), "--sysroot", root)
        )
        == 1
    )


def test_empty_path_entry_does_not_mean_the_current_folder(tmp_path):
    v, elsewhere = lib_v(tmp_path / "1"), lib_v(tmp_path / "2", 2)
    wheel = repair(
        package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v], runpath="/gone:"), v),
        cwd=elsewhere.parent,
    )
    assert vendored(wheel) == []
    assert linkage(unzip(wheel) / f"p/ext{SUFFIX}")["RUNPATH"] == "$ORIGIN"
    assert result_of(wheel) == 1


@pytest.mark.parametrize("machine", [224, 183, 0x7777])
def test_foreign_files_are_left_alone_and_passed_over(tmp_path, machine):
    v = lib_v(tmp_path / "late")
    foreign = lib_v(tmp_path / "early", 2)
    data = bytearray(foreign.read_bytes())
    struct.pack_into("<H", data, 18, machine)
    foreign.write_bytes(data)
    ext = module(tmp_path, calling("v"), needs=[v], rpath=f"{foreign.parent}:{v.parent}")
    wheel = repair(package(tmp_path, "p", ext, extra={"p/kernel.so": bytes(data)}))
    assert members(wheel)["p/kernel.so"] == data
    assert result_of(wheel) == 1


def test_one_soname_for_two_files_keeps_each_binding(tmp_path):
    v1, v2 = lib_v(tmp_path / "1"), lib_v(tmp_path / "2", 2)
    m = compile_library(tmp_path / "1/libm1.so", calling("v", "m"), needs=[v1], runpath="$ORIGIN")
    first = module(tmp_path, calling("m"), name="ext1", needs=[m], runpath=m.parent)
    wheel = package(
        tmp_path, "p", first, module(tmp_path, calling("v"), name="ext2", needs=[v2], runpath=v2.parent)
    )
    assert python(install(repair(wheel)), "from p import ext2, ext1; print(ext1.f(), ext2.f())") == "1 2"
    message = refusal(wheel, "--no-mangle", "libv.so")
    assert str(v1) in message and str(v2) in message

    both = module(tmp_path, calling("m"), name="ext2", needs=[v2, m], runpath=f"{v2.parent}:{m.parent}")
    message = refusal(package(tmp_path, "p", first, both))
    assert "[ambiguous-library]" in message and str(v1) in message and str(v2) in message


def test_hash_covers_dependencies(tmp_path):
    m = compile_library(tmp_path / "m/libm1.so", calling("v", "m"), needs=[lib_v(tmp_path / "1")])
    ext = module(tmp_path, calling("m"), needs=[m], runpath=m.parent)
    wheels = [
        repair(package(tmp_path, f"p{n}", ext), "--add-path", lib_v(tmp_path / str(n), n).parent)
        for n in (1, 2)
    ]
    assert not set(vendored(wheels[0])) & set(vendored(wheels[1]))
    sites = [install(wheel) for wheel in wheels]
    assert python(sites, "import p1.ext, p2.ext; print(p1.ext.f(), p2.ext.f())") == "1 2"


def test_relative_entries_stay_and_absolute_ones_go(tmp_path):
    v = lib_v(tmp_path / "build")
    ext = module(tmp_path, calling("v"), needs=[v], rpath=f"$ORIGIN/../../x:$ORIGIN/sub:{v.parent}")
    lone = module(tmp_path, returning(0, "f"), name="lone", runpath="/build")
    folder = unzip(repair(package(tmp_path, "p", ext, lone))) / "p"
    assert linkage(folder / ext.name)["RPATH"] == "$ORIGIN/../p.libs:$ORIGIN/../../x:$ORIGIN/sub"
    assert linkage(folder / lone.name) == {"NEEDED": ["libc.so.6"]}


def test_all_missing_libraries_are_reported_with_every_place(tmp_path):
    needs = [compile_library(tmp_path / "gone" / name, "") for name in ("libone.so", "libhipblas.so.2")]
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f"), needs=needs, rpath="/first:$ORIGIN/second")
    )
    message = refusal(wheel, env={"LD_LIBRARY_PATH": "/third"})
    for text in (
        "libone.so was not found; needed by p/ext",
        "libhipblas.so.2 was not found",
        "ROCm 6's package hipblas",
    ):
        assert text in message
    for text in (
        "/first (RPATH)",
        "<artifact>/p/second (RPATH)",
        "/third (LD_LIBRARY_PATH)",
        "/usr/lib (default folder)",
    ):
        assert message.count(text) == 2


def test_needed_by_absolute_path(tmp_path):
    v = compile_library(tmp_path / "v/libv.so", returning(1), soname="")
    wheel = repair(package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v])))
    v.unlink()
    assert result_of(wheel) == 1


@pytest.mark.parametrize("how", ["flag", "library folder", "ROCM_PATH", "HIP_PATH", "ROCM_HOME", "usual"])
def test_rocm_is_found(tmp_path, how):
    root = gpu.stand_in_root(tmp_path / "opt/rocm-6.3.3")
    wheel = package(
        tmp_path, "p", module(tmp_path, calling("count"), needs=[gpu.stand_in_runtime(root / "lib")])
    )
    flags = {
        "flag": ["--rocm-path", root],
        "library folder": ["--rocm-path", root / "lib"],
        "usual": ["--sysroot", tmp_path],
    }.get(how, [])
    result = rocwheel(
        "repair", wheel, "--dry-run", "--json", *flags, env={how: str(root)} if how.isupper() else {}
    )
    output = json.loads(result.stdout)["outputs"][0]
    assert output["rocm"] == "6.3.3"
    assert [library["origin"] for library in output["vendored"]] == [
        f"{root}/lib/libamdhip64.so.6",
        f"{root}/lib/libamd_comgr.so.2",
    ]


@pytest.mark.parametrize("kind", ["filter", "auxiliary"])
def test_a_filters_library_comes_along_and_only_an_auxiliary_one_may_be_absent(tmp_path, kind):
    real = lib_v(tmp_path / "real", 2)
    front = compile_library(
        tmp_path / "front/libfront.so", returning(1), flags=[f"-Wl,--{kind}=libv.so"], runpath=real.parent
    )
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[front], runpath=front.parent))
    repaired = repair(wheel)
    real.unlink()
    assert result_of(repaired) == result_of(repair(repaired, "-L", ".other", to=tmp_path / "again")) == 2
    if kind == "filter":
        assert "libv.so was not found; needed by libfront.so" in refusal(wheel)
    else:
        assert result_of(repair(wheel, to=tmp_path / "alone")) == 1

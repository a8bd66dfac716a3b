"""--policy manylinux, show and lddtree, against the installed auditwheel."""

import json
import re
import shutil
import sys
from pathlib import Path

import auditwheel
import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.tools import PROGRAM, TOOLS, only, python, refusal, refused_for, repair, rocwheel, run
from support.wheels import PYTHON, install, make_wheel, names, package, unzip, vendored

THEIR_PATH = {"PATH": f"{TOOLS}:/usr/bin:/bin"}
TABLE = json.loads((Path(auditwheel.__file__).parent / "policy/manylinux-policy.json").read_text())[1:]
TRIPLES = {
    "x86_64": "x86_64-linux-gnu",
    "i686": "i386-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "armv7l": "armv7-linux-gnueabihf",
    "ppc64": "powerpc64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
    "s390x": "s390x-linux-gnu",
    "riscv64": "riscv64-linux-gnu",
    "loongarch64": "loongarch64-linux-gnu",
}


def without_hashes(wheel):
    return sorted(
        re.sub(r"-[0-9a-f]{8}(?=\.)", "", name)
        for name in names(wheel)
        if not name.endswith("/") and ".dist-info/" not in name
    )


def with_v(folder, code=None, tag=None, **options):
    v = compile_library(folder / "v/libv.so.1", returning(1), **options)
    return package(
        folder,
        "p",
        module(folder, code or calling("v"), needs=[v], runpath=v.parent, **options),
        **({"tag": tag} if tag else {}),
    )


def musl_wheel(folder):
    v = compile_library(folder / "v/libv.so.1", returning(1), compiler="musl-gcc")
    extension = module(folder, calling("v"), suffix=".so", needs=[v], runpath=v.parent, compiler="musl-gcc")
    for binary in (v, extension):  # The name that libc has on Alpine, where such wheels are built.
        run("patchelf", "--replace-needed", "libc.so", "libc.musl-x86_64.so.1", binary, env=THEIR_PATH)
    shutil.copy("/lib/x86_64-linux-musl/libc.so", v.with_name("libc.musl-x86_64.so.1"))
    return package(folder, "p", extension, tag=f"{PYTHON}-musllinux_1_2_x86_64")


def linking(folder, code, *flags, language="c", compiler="gcc"):
    own = compile_library(folder / "libown.so", code, needs=flags, language=language, compiler=compiler)
    return package(folder, "p", module(folder, returning(0, "f"), needs=[own], rpath="$ORIGIN"), own)


def using(folder, code, *flags):
    return package(folder, "p", module(folder, code + returning(0, "f"), needs=flags))


def with_script(folder):
    v = compile_library(folder / "v/libv.so.1", returning(1))
    return make_wheel(
        folder,
        "p",
        {
            "p-1.0.data/scripts/tool": compile_program(
                folder / "tool", calling("v", "main"), needs=[v], rpath=v.parent
            )
        },
    )


def from_source(requirement):
    def build(folder):
        run(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "-q",
            "--no-deps",
            "--no-cache-dir",
            "--no-binary",
            requirement.split("=")[0],
            "-w",
            folder,
            requirement,
            env={"CFLAGS": "-O0"},
        )
        return only(folder.glob("*.whl"))

    return pytest.param(build, [], id=requirement, marks=pytest.mark.heavy)


WHEELS = [
    pytest.param(lambda d: package(d, "p", module(d, returning(0, "f"))), [], id="plain C"),
    pytest.param(with_v, [], id="one library"),
    pytest.param(with_v, ["--plat", "manylinux_2_28_x86_64", "-L", ".deps"], id="--plat"),
    pytest.param(
        with_v, ["--plat", "manylinux2014_x86_64", "--only-plat", "--strip", "-z", "1"], id="--only-plat"
    ),
    pytest.param(with_v, ["--no-update-tags", "--exclude", "libv.*"], id="--no-update-tags"),
    pytest.param(
        lambda d: linking(
            d,
            '#include <filesystem>\nbool g() { return std::filesystem::exists("x"); }',
            language="c++",
            compiler="g++",
        ),
        [],
        id="C++",
    ),
    pytest.param(
        lambda d: linking(
            d, "subroutine g\nprint *, 1\nend", "-ffree-form", language="f95", compiler="gfortran"
        ),
        [],
        id="Fortran",
    ),
    pytest.param(
        lambda d: linking(d, 'void g(void) {\n#pragma omp parallel\nputs(""); }', "-fopenmp"), [], id="OpenMP"
    ),
    pytest.param(
        lambda d: using(d, "int g(void) { return uncompress2(); }", "-lz"), [], id="risky zlib symbol"
    ),
    pytest.param(
        lambda d: linking(d, "int g(void) { return XML_ParserCreate(); }", "-lexpat"), [], id="expat"
    ),
    pytest.param(
        lambda d: linking(d, "int g;", "-Wl,-z,pack-relative-relocs", "-include", "stdio.h", "-u", "puts"),
        [],
        id="RELR",
    ),
    pytest.param(with_script, [], id="script"),
    pytest.param(
        lambda d: with_v(d, tag=f"{PYTHON}-linux_aarch64", compiler="aarch64-linux-gnu-gcc"), [], id="aarch64"
    ),
    pytest.param(musl_wheel, ["--ldpaths", "/lib/x86_64-linux-musl"], id="musl"),
    pytest.param(gpu.hip_wheel, [], id="HIP", marks=pytest.mark.heavy),
    from_source("markupsafe==3.0.2"),
    from_source("bitarray==3.0.0"),
    from_source("cffi==1.17.1"),
]


@pytest.mark.parametrize(("build", "flags"), WHEELS)
def test_same_tags_and_libraries(tmp_path, build, flags):
    wheel = build(tmp_path)
    run("auditwheel", "repair", wheel, "-w", tmp_path / "theirs", *flags, env=THEIR_PATH)
    (theirs,) = (tmp_path / "theirs").iterdir()
    ours = repair(wheel, "--policy", "manylinux", *flags)
    assert ours.name == theirs.name
    assert without_hashes(ours) == without_hashes(theirs)


def requirements_of(policy, architecture):
    return {
        f"{family}_{version}"
        for family, versions in policy["symbol_versions"].get(architecture, {}).items()
        for version in versions
    }


def manylinux_reports(files):
    audited = rocwheel("audit", "--json", "--policy", "manylinux", "--ldpaths", "/none", *files)
    return json.loads(audited.stdout)["artifacts"]


@pytest.mark.parametrize("architecture", TRIPLES)
@pytest.mark.heavy
def test_every_symbol_version_gives_auditwheels_tag(tmp_path, architecture):
    policies = [policy for policy in TABLE if architecture in policy["symbol_versions"]]
    options = {
        "compiler": "clang-19",
        "flags": [f"--target={TRIPLES[architecture]}", "-nostdlib", "-fuse-ld=lld"],
    }
    placeholder = "V" * 40
    (tmp_path / "map").write_text(placeholder + " { global: v; };")
    libc = compile_library(
        tmp_path / "libc.so.6",
        "int v;",
        compiler="clang-19",
        flags=[*options["flags"], f"-Wl,--version-script={tmp_path}/map"],
    )
    template = compile_library(
        tmp_path / "user.so", "extern int v; int* p = &v;", needs=[libc], **options
    ).read_bytes()
    expected = {
        version: next(p["name"] for p in policies if version in requirements_of(p, architecture))
        for version in requirements_of(policies[-1], architecture)
    }
    for version in expected:
        (tmp_path / f"{version}.so").write_bytes(
            template.replace(placeholder.encode(), version.encode().ljust(40, b"\0"))
        )
    reports = manylinux_reports(tmp_path / f"{version}.so" for version in expected)
    assert {report["artifact"][:-3]: report["platform"]["tag"] for report in reports} == {
        v: f"{tag}_{architecture}" for v, tag in expected.items()
    }


@pytest.mark.heavy
def test_system_libraries_and_risky_symbols_match(tmp_path):
    cases = {
        (library, ""): next(p["name"] for p in TABLE if library in p["lib_whitelist"])
        for library in TABLE[-1]["lib_whitelist"]
    }
    for library, symbols in TABLE[0]["blacklist"].items():
        cases |= {
            (library, symbol): next(
                (p["name"] for p in TABLE if symbol not in p["blacklist"].get(library, [])), "linux"
            )
            for symbol in symbols
        }
    stub = compile_library(tmp_path / "stub.so", "", soname="L" * 40, flags=["-nostdlib"])
    template = compile_library(
        tmp_path / "user.so",
        f"extern int {'S' * 40}; int* p = &{'S' * 40};",
        needs=[stub],
        flags=["-nostdlib"],
    ).read_bytes()
    for n, (library, symbol) in enumerate(cases):
        (tmp_path / f"{n}.so").write_bytes(
            template.replace(b"L" * 40, library.encode().ljust(40, b"\0")).replace(
                b"S" * 40, (symbol or "s").encode().ljust(40, b"\0")
            )
        )
    reports = manylinux_reports(tmp_path / f"{n}.so" for n in range(len(cases)))
    assert (
        dict(
            zip(cases, (report["platform"]["tag"].removesuffix("_x86_64") for report in reports), strict=True)
        )
        == cases
    )
    assert all(report["libraries"][1]["action"] == "system" for report in reports)


@pytest.mark.parametrize(
    ("build", "flags", "code"),
    [
        (lambda d: make_wheel(d, "p", {"p.py": ""}, tag="py3-none-any"), [], 1),
        (lambda d: make_wheel(d, "p", {"p.py": ""}, tag="py3-none-any"), ["--allow-pure-python-wheel"], 0),
        (lambda d: d / "absent-1-py3-none-any.whl", [], 2),
        (lambda d: linking(d, "", compile_library(d / "gone/libgone.so", "")), [], 1),
        (lambda d: linking(d, "int g(void) { return getrandom(); }"), ["--plat", "manylinux1_x86_64"], 2),
        (lambda d: using(d, "int g(void) { return zcalloc(); }", "-lz"), [], 2),
        (
            lambda d: package(
                d,
                "p",
                module(d, calling("PyUnicodeUCS2_Decode") + "void initext() {}", suffix=".so"),
                tag="cp27-cp27m-linux_x86_64",
            ),
            None,
            2,
        ),
        (lambda d: using(d, "int g;", "-Wl,-z,x86-64-v3"), [], 2),
        (lambda d: linking(d, "int g;", "-Wl,-z,x86-64-v3"), ["--disable-isa-ext-check"], 0),
        (with_v, ["--plat", "manylinux_2_28_aarch64"], 2),
        (with_v, ["--plat", "musllinux_1_2_x86_64"], 2),
        (with_v, ["--no-such-flag"], 2),
    ],
)
def test_exit_codes(tmp_path, build, flags, code):
    wheel = build(tmp_path)
    if flags is not None:
        run("auditwheel", "repair", wheel, "-w", tmp_path / "theirs", *flags, env=THEIR_PATH, code=code)
    rocwheel("repair", wheel, "-w", tmp_path / "ours", "--policy", "manylinux", *(flags or []), code=code)


def test_a_library_in_the_wheel_counts_too_where_auditwheel_misses_it(tmp_path):
    wheel = linking(tmp_path, "int g;", "-Wl,-z,x86-64-v3")
    assert "x86-64-v3" in run("readelf", "-n", tmp_path / "libown.so").stdout
    assert "p/libown.so needs an x86-64-v3 CPU" in refusal(wheel, "--policy", "manylinux", code=2)
    assert "manylinux_2_34" in repair(linking(tmp_path, "int g(void) { return uncompress2(); }", "-lz")).name


def test_variables_and_ldpaths(tmp_path):
    v = compile_library(tmp_path / "v/libv.so.1", returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v]))
    assert (
        "manylinux_2_31"
        in repair(
            wheel,
            env={"AUDITWHEEL_PLAT": "manylinux_2_31_x86_64", "AUDITWHEEL_LD_LIBRARY_PATH": str(v.parent)},
        ).name
    )
    assert len(vendored(repair(wheel, "--ldpaths", v.parent))) == 1
    assert refused_for(wheel, "--ldpaths", "/none", env={"LD_LIBRARY_PATH": str(v.parent)}) == {
        ("missing-library", "libv.so.1")
    }


@pytest.mark.parametrize(
    "build", [with_v, lambda d: using(d, "int g(void) { return getrandom() + uncompress2(); }", "-lz")]
)
def test_show_and_lddtree(tmp_path, build):
    wheel = build(tmp_path)
    ours, theirs = (
        json.loads(rocwheel("show", "--json", wheel).stdout),
        json.loads(run("auditwheel", "show", "--json", wheel).stdout),
    )
    assert ours == {"format": 1, **theirs}
    assert f'"{theirs["overall_tag"]}"' in rocwheel("show", wheel).stdout
    ext = only(tmp_path.glob("ext*.so"))
    log = run("auditwheel", "lddtree", ext)
    theirs = json.loads(re.search(r"(?s)\{.*\}", log.stdout + log.stderr)[0])
    ours = json.loads(rocwheel("lddtree", ext).stdout)
    assert ours["needed"] == theirs["needed"]
    assert {name: ours["libraries"][name]["realpath"] for name in theirs["libraries"]} == {
        name: str(Path(entry["realpath"]).resolve()) for name, entry in theirs["libraries"].items()
    }


@pytest.mark.heavy
def test_auditwheel_works_with_our_patchelf(tmp_path, small):
    (tmp_path / "patchelf").symlink_to(PROGRAM)
    run(
        "auditwheel", "repair", small, "-w", tmp_path / "out", "-z", "1", env={"PATH": f"{tmp_path}:/usr/bin"}
    )
    (wheel,) = (tmp_path / "out").iterdir()
    site = install(wheel)
    assert ".rocwheel" in run("readelf", "-SW", only(site.glob("small.libs/librocrand*"))).stdout
    maps = python(site, "import small; small.rocrand_version(); print(open('/proc/self/maps').read())")
    assert {Path(path).parent for path in re.findall(r"/\S*lib(?:roc|amd|hsa)\S*", maps)} == {
        site / "small.libs"
    }


def test_aarch64_library_loads_under_qemu(tmp_path):
    arm = {"compiler": "aarch64-linux-gnu-gcc"}
    site = unzip(repair(with_v(tmp_path, tag=f"{PYTHON}-linux_aarch64", **arm)))
    shutil.rmtree(tmp_path / "v")
    code = '#include <dlfcn.h>\nint main(int n, char** a) { return 40 + ((int (*)())dlsym(dlopen(a[1], RTLD_LAZY), "f"))(); }'
    run(
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        compile_program(tmp_path / "host", code, **arm),
        only(site.glob("p/ext*")),
        code=41,
    )

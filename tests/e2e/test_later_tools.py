"""Other tools edit our output again. Whatever works after an edit by patchelf must work after ours."""

import os
import random
import shutil
import subprocess

import pytest
from support import gpu
from support.build import compile_library, compile_program
from support.later_tools import (
    OURS,
    Step,
    apply,
    describe,
    move_headers_as_kpack_does,
    random_edit,
    random_steps,
)
from support.tools import FIXTURES, linkage, readelf, repair, rocwheel, run, tool
from support.wheels import unzip

SEQUENCES = int(os.environ.get("TRIALS", 8))
LINKERS = ["bfd", "gold", "lld", "mold"]
KINDS = {"library": ["-shared", "-fPIC"], "pie": ["-pie"], "fixed": ["-no-pie"]}
# It uses unwinding, thread-local data, .bss and symbol versions.
SEVEN = """__thread int t = 3; static char bss[70000]; int g() { throw 4; }
extern "C" int f() { try { return g(); } catch (int n) { return n + t + bss[69999]; } } int main() { return f(); }"""
LOADS = '#include <dlfcn.h>\nint main(int n, char** a) { void* h = dlopen(a[1], RTLD_NOW); return h ? ((int (*)())dlsym(h, "f"))() : 9; }'


@pytest.fixture(scope="session")
def loads(once):
    return once("loads", lambda folder: compile_program(folder / "loads", LOADS))


def try_sequences(seed, ours, theirs, loader, *, edits_first=True):
    """`loader` is None for a program. `theirs` is what patchelf starts from when it takes our place."""
    releases = sorted({tool("patchelf"), shutil.which("patchelf") or tool("patchelf")})
    releases = os.environ.get("PATCHELFS", "").split() or releases
    copy = ours.with_name("copy")

    def fault(steps, source, **tools):
        said = apply(steps, source, copy, **tools)
        code = (
            subprocess.run([loader, copy] if loader else [copy], capture_output=True).returncode
            if not said
            else 7
        )
        return said or ("" if code == 7 else f"it ends with {code}")

    worked, faults = 0, []
    for number in range(SEQUENCES):
        chance = random.Random(f"{seed} {number}")
        steps = [Step(OURS, random_edit(chance, bool(loader)))] if edits_first else []
        steps += random_steps(chance, bool(loader), chance.randrange(2, 6))
        patchelf = chance.choice(releases)
        if not (problem := fault(steps, ours, patchelf=patchelf)):
            worked += 1
        elif not fault(steps, theirs, patchelf=patchelf, ours=[patchelf]):
            faults.append(f"{number}, with {patchelf}: {describe(steps)}: {problem}")
    assert not faults, "\n".join(faults)
    assert worked > SEQUENCES / 4


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("kind", KINDS)
def test_edited_file(tmp_path, loads, kind, linker):
    tool(f"ld.{linker}")
    flags = [*KINDS[kind], f"-fuse-ld={linker}", "-g"]
    built = compile_program(tmp_path / "built", SEVEN, compiler="g++", language="c++", flags=flags)
    try_sequences(f"{kind} {linker}", built, built, loads if kind == "library" else None)


@pytest.mark.parametrize("linker", LINKERS)
def test_pruned_library(tmp_path, loads, linker):
    tool(f"ld.{linker}")
    bundles = [
        gpu.bundle({name: gpu.code_object() + bytes(range(256)) * 99 for name in ("gfx906", "gfx1030")})
    ]
    code = "const int after = 7; int f(void) { return *(volatile const int*)&after; }"
    whole = gpu.stand_in_fat_library(tmp_path / "in/libfat.so", bundles, code, flags=[f"-fuse-ld={linker}"])
    pruned = repair(whole, "--gfx", "gfx1030", "--verify", "none") / "libfat.so"
    assert pruned.stat().st_size < whole.stat().st_size - 16_000
    try_sequences(f"pruned {linker}", pruned, whole, loads, edits_first=False)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stripped_and_shaken_library(tmp_path, loads, linker):
    code = "int f(void) { return 7; } int spare(void) { return 1; }"
    whole = compile_library(tmp_path / "v/libv.so", code, flags=["-g", f"-fuse-ld={linker}"])
    user = compile_program(
        tmp_path / "in/app", "int main() { return f(); }", needs=[whole], rpath=whole.parent
    )
    shaken = next(repair(user.parent, "--shake", "--verify", "none").rglob("libv-*"))
    edited = shutil.copy(whole, tmp_path / "edited.so")
    run("patchelf", "--set-soname", shaken.name, edited)
    try_sequences(f"shaken {linker}", shaken, edited, loads, edits_first=False)


def test_library_from_the_kpack_splitter(tmp_path, loads):
    library = move_headers_as_kpack_does(compile_library(tmp_path / "lib.so", "int f(void) { return 7; }"))
    rocwheel("patch", "--set-soname", "libother-name.so", library)
    assert run("strip", library).stderr == ""
    run(loads, library, code=7)


def test_library_that_an_earlier_release_has_edited(tmp_path):
    site = unzip(next((FIXTURES / "format_1/bundled").glob("*.whl")), tmp_path)
    library = next(site.glob("p.libs/librocblas*"))
    before, loads_before = linkage(library), readelf(library, "-l").count(" LOAD ")
    assert b"rocwheel" in library.read_bytes() and ".rocwheel" not in readelf(library, "-S")
    rocwheel("patch", "--add-needed", "libm.so.6", library)
    assert readelf(library, "-l").count(" LOAD ") == loads_before
    run("patchelf", "--force-rpath", "--add-rpath", "/" + "r" * 99, library)
    assert run("strip", library).stderr == ""
    assert linkage(library)["NEEDED"] == ["libm.so.6", *before["NEEDED"]]
    run("python", "-c", f"import ctypes; ctypes.CDLL({str(library)!r})")

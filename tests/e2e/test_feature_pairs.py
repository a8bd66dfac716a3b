"""Each pair of features gives the same result split as whole. The ROCm is a stand-in."""

import itertools

import pytest
from support.build import compile_library, compile_program, module
from support.sets import resolve
from support.stand_in_rocm import RESULTS, table_module
from support.tools import only, python, rocwheel
from support.wheels import package

OPENER = """#include <dlfcn.h>
int f(void) { int (*tables)(void) = dlsym(dlopen("librocblas.so.4", RTLD_NOW), "tables"); return tables(); }"""
INCLUDED = "import ctypes; assert ctypes.CDLL('librocblas.so.4').tables() == 6"


@pytest.fixture(scope="module")
def binaries(once, stand_in_rocm):
    def make(folder):
        needs = [stand_in_rocm / "lib/librocrand.so.1"]
        compile_library(folder / "libopener.so", OPENER)
        compile_program(folder / "tool", "int main() { return bits(); }", needs=needs)
        module(folder, "int f(void) { return bits(); }", name="lone", suffix=".abi3.so", needs=needs)
        for number in range(2):
            table_module(folder, number, 45_000)
        (folder / "notes").write_text("ours")
        (folder / "mine.toml").write_text(
            'extends = "bundled"\n[environment]\nNOTES = "{libs}/share/notes"\n'
        )
        return folder

    return once("feature-binaries", make)


def list_features(folder):
    """For each: its flags, the members that it adds, and code that holds it to its promise."""
    return {
        "strip": (["--strip"], {}, ""),
        "kept names": (["--no-mangle-all"], {}, ""),
        "suffix and label": (["-L", ".d", "--tag-version"], {}, ""),
        "included": (["--include", "librocblas.so.4"], {}, INCLUDED),
        "opened by name": (
            ["--include", "rocblas"],
            {"p/libopener.so": folder / "libopener.so"},
            "import ctypes; assert ctypes.CDLL(p.__path__[0] + '/libopener.so').f() == 6",
        ),
        "added data": (
            ["--policy", folder / "mine.toml", f"--add-data={folder}/notes:{{libs}}/share/notes"],
            {},
            "import os; assert open(os.environ['NOTES']).read() == 'ours'",
        ),
        "programs": (
            [],
            {"p/tool": folder / "tool", "p-1.0.data/scripts/script": folder / "tool"},
            "import subprocess; "
            "assert [subprocess.call(p.__path__[0] + path) for path in ('/tool', '/../bin/script')] == [2, 2]",
        ),
        "lone module": ([], {"lone.abi3.so": folder / "lone.abi3.so"}, "import lone; assert lone.f() == 2"),
        "parts": (
            [],
            {f"p/table{n}.abi3.so": folder / f"table{n}.abi3.so" for n in range(2)},
            "import p.table0, p.table1; assert (p.table0.f(), p.table1.f()) == (0, 1)",
        ),
    }


@pytest.mark.parametrize("pair", list(itertools.combinations(range(9), 2)), ids=str)
def test_what_passes_whole_passes_split(tmp_path, stand_in_rocm, binaries, pair):
    names = [list(list_features(binaries))[index] for index in pair]
    flags, extras, codes = zip(*(list_features(binaries)[name] for name in names), strict=True)
    built = package(tmp_path, "p", only(stand_in_rocm.parent.glob("ext.*")), extra=extras[0] | extras[1])
    common = [built, "--rocm-path", stand_in_rocm, "--verify", "load", *flags[0], *flags[1]]
    limit = ["--max-size", "110kB"] if "parts" in names else []
    for name, own in (
        ("whole", ["--gfx", "gfx942"]),
        ("split", ["--split", "--gfx", "gfx90a;gfx942", *limit]),
    ):
        rocwheel("repair", *common, *own, "-w", tmp_path / name)
        site = resolve(tmp_path / name, tmp_path / f"{name}-site", "p[device-gfx942]")
        assert python(site, "\n".join(["import p.ext", *codes, "print(p.ext.f())"])) == RESULTS["gfx942"], (
            names
        )

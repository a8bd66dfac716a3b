"""Each pair of kinds of package in one process, on ROCm 7.2 under the emulator."""

import itertools

import pytest
from support import rocm7
from support.build import compile_library
from support.tools import CONDA_ROCM, FIXTURES, repair
from support.wheels import make_wheel, members, unzip

FAST = ["--verify", "none", "-z", "1"]
# `stack` uses another part of rocBLAS than the rest do, so what is shaken for it would not serve them.
FLAGS = {
    "bundled": ["--gfx", "gfx90a;gfx942"],
    "pruned": ["--gfx", "gfx1100"],
    "parted": ["--split", "--gfx", "gfx942"],
    "stack": ["--shake", "--gfx", "gfx942"],
    "lightweight": ["--policy", "lightweight"],
    "unrepaired": None,
}
OLDER = "int hipGetDeviceCount(); int count(void) { int found = 0; hipGetDeviceCount(&found); return found; }"
RIGHT_VALUES = {
    "pruned": "pass",  # It has no code for this GPU, and is only imported.
    "stack": rocm7.RIGHT_VALUES["stack"],
    "older": "assert older.library.count() == 1",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory, stack):
    folder = tmp_path_factory.mktemp("neighbours")
    gemm = rocm7.hip_wheel(folder, "gemm", FIXTURES / "gemm.hip", "-lhipblas")
    for name, flags in FLAGS.items():
        files = {name + path[4:]: data for path, data in members(gemm).items() if path.startswith("gemm/")}
        wheels = [
            stack if name == "stack" else make_wheel(folder, name, files, tag=gemm.stem.split("-", 2)[2])
        ]
        if flags:
            wheels = rocm7.repair(wheels[0], *flags, *FAST, to=folder / f"out-{name}").parent.iterdir()
        for wheel in wheels:
            unzip(wheel, folder / "site")
    library = compile_library(
        folder / "libolder.so",
        OLDER,
        needs=[CONDA_ROCM / "lib/libamdhip64.so.6"],
        flags=["-Wl,--allow-shlib-undefined"],
    )
    source = "import ctypes; library = ctypes.CDLL(__path__[0] + '/libolder.so')"
    older = make_wheel(folder, "older", {"older/__init__.py": source, "older/libolder.so": library})
    return unzip(repair(older, "--rocm-path", CONDA_ROCM, *FAST), folder / "site")


def test_the_older_release_finds_the_gpu_when_it_is_alone(tmp_path, emulator, site):
    assert (
        rocm7.emulate(emulator, "gfx942", tmp_path, [site], "import older; print(older.library.count())")
        == "1\n"
    )


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations([*FLAGS, "older"], 2)))
def test_each_computes_or_the_import_names_the_other(tmp_path, emulator, site, first, second):
    checks = [RIGHT_VALUES.get(name, f"assert {name}.products() == (240, 144)") for name in (first, second)]
    code = "\n".join([f"import {first}, {second}", *checks])
    command = [*rocm7.emulating(emulator, "gfx942", tmp_path), f"PYTHONPATH={site}", "python3", "-Bc", code]
    if "older" in (first, second):
        # What the machine's own ROCm has loaded belongs to no package.
        is_hosts = first in ("lightweight", "unrepaired")
        blame = "An earlier import has loaded /usr/lib" if is_hosts else f"The package {first}"
        assert blame in rocm7.run(*command, code=1).stderr.splitlines()[-1]
    else:
        rocm7.run(*command)

"""Wheels on the libraries that need other files at run time, from ROCm 7.2; and one on AMD's 7.14 runtime."""

import os

import pytest
from support import damage, rocm7
from support.tools import FIXTURES, only
from support.wheels import make_wheel, names

# Each library's name in a check's text, and a GPU that Debian builds it for and the emulator can play.
LIBRARIES = {
    "hipblaslt": ("hipBLASLt", "gfx1100"),
    "MIOpen": ("MIOpen", "gfx942"),
    "rccl": ("RCCL", "gfx942"),
}


@pytest.fixture(scope="module", params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture(scope="module")
def unrepaired(once, library):
    def make(folder):
        flags = ["--cuda-host-only", "--offload-arch=gfx942", f"-DCALL_{library}", f"-l{library}"]
        calls = folder / "libcalls.so"
        rocm7.run("hipcc", "-fPIC", "-shared", FIXTURES / "library_calls.hip", "-o", calls, *flags)
        init = "import ctypes\ncall = ctypes.CDLL(__path__[0] + '/libcalls.so').call\n"
        members = {"p/__init__.py": init, "p/libcalls.so": calls}
        return make_wheel(folder, "p", members, tag=f"py3-none-linux_{os.uname().machine}")

    return once(library, make)


@pytest.fixture(scope="module")
def bundled(library, unrepaired):
    return rocm7.repair(unrepaired, "--gfx", LIBRARIES[library][1], "-z", "1", to=unrepaired.parent / "out")


def test_the_catalogue_has_all_that_it_opens(library, unrepaired):
    flags = ["--gfx", LIBRARIES[library][1], "--run", "import p; assert p.call() == 0"]
    text = rocm7.rocwheel("trace", unrepaired, *flags).stdout
    assert "It opened nothing" in text, text


def test_it_finds_its_files_on_the_virtual_gpu(library, bundled):
    name, gpu = LIBRARIES[library]
    device = rocm7.verify(bundled, "--gfx", gpu, hidden=True)["device"]
    assert device["status"] == "passed" and f"called {name}" in device["detail"], device


def test_it_computes_right_values_under_the_emulator(emulator, library, bundled):
    name, gpu = LIBRARIES[library]
    flags = ["--emulate", gpu, "--emulator", emulator, "--verify", "load"]
    launch = rocm7.verify(bundled, *flags, hidden=True)["launch"]
    assert launch["status"] == "passed" and f"right values from {name}" in launch["detail"], launch


def test_with_headers_the_test_kernel_includes_them(tmp_path, tiny):
    wheel = rocm7.repair(tiny, "--headers", "--gfx", "gfx942", "-z", "1", "--verify", "none", to=tmp_path)
    for hidden in (False, True):
        check = rocm7.verify(wheel, hidden=hidden)["compile"]
        assert check["status"] == "passed" and "includes HIP's headers" in check["detail"], check
    lost = damage.without(wheel, tmp_path / "lost", "hip/hip_runtime.h")
    assert "hip_runtime.h" in rocm7.verify(lost, code=1)["compile"]["detail"]


def test_a_wheel_bundled_from_amds_runtime_compiles_and_loads_its_kernels(tmp_path, tiny, amds_runtime):
    flags = ["--rocm-path", amds_runtime, "--gfx", "gfx942", "-z", "1", "--verify", "none"]
    result = rocm7.rocwheel("repair", tiny, "-w", tmp_path, *flags, hidden=True)
    assert "[unknown-" not in result.stderr
    wheel = only(tmp_path.glob("*.whl"))
    assert any("libclang-cpp" in name for name in names(wheel))
    checks = rocm7.verify(wheel, hidden=True)
    assert checks["compile"]["status"] == checks["device"]["status"] == "passed", checks
    assert "HIP 7.14 started; loaded 1 code object with 1 kernel" in checks["device"]["detail"]

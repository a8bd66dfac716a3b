"""ROCm 7.2 on the virtual GPU and under AMD's emulator. Both must give each wheel the same verdict."""

import re
import tomllib

import pytest
from support import damage, rocm7
from support.build import compile_library
from support.tools import ROOT
from support.wheels import make_wheel

GPU = "gfx942"
FIVE_LIBRARIES = "rocBLAS, rocSOLVER, rocSPARSE, rocRAND, rocFFT"
# For each fault: the wheel that gets it, how, and the file that a check must name.
FAULTS = {
    "damaged": ("tiny", damage.damaged, "tiny/_ext."),
    "too new": ("tiny", damage.too_new, "tiny/_ext."),
    "lost kernels": (
        "stack",
        lambda wheel, folder: damage.without(wheel, folder, rf"rocblas/.*{GPU}.*\.(co|hsaco)$"),
        "librocblas",
    ),
}


@pytest.fixture(scope="module")
def bundled(once):
    """bundled(name) gives that wheel with ROCm inside, pruned for one GPU."""
    flags = ["--gfx", GPU, "--verify", "none", "-z", "1"]
    return lambda name: once(name, lambda folder: rocm7.repair(rocm7.wheel(name), *flags, to=folder))


@pytest.fixture(params=["device", "launch"])
def judge(request):
    """judge(wheel) gives the check of one kind of GPU, made with the root's ROCm hidden."""
    flags = ["--emulate", GPU, "--emulator", rocm7.emulator()] if request.param == "launch" else []
    level = ["--verify", "load"] if flags else []

    def check(wheel, **options):
        return rocm7.verify(wheel, "--gfx", GPU, *flags, *level, hidden=True, **options)[request.param]

    return check


@pytest.mark.parametrize("name", ["tiny", "stack"])
def test_a_sound_wheel_passes_on_the_virtual_gpu(bundled, name):
    device = rocm7.verify(bundled(name), hidden=True)["device"]
    assert device["status"] == "passed" and f"virtual {GPU}" in device["detail"], device
    assert "HIP 7.2 started; loaded 1 code object" in device["detail"] and "no kernel ran" in device["detail"]
    assert (f"called {FIVE_LIBRARIES}" in device["detail"]) == (name == "stack")


@pytest.mark.parametrize("name", ["tiny", "stack"])
def test_a_sound_wheel_computes_right_values_under_the_emulator(bundled, emulator, name):
    flags = ["--emulate", GPU, "--emulator", emulator, "--run", rocm7.RIGHT_VALUES[name]]
    checks = rocm7.verify(bundled(name), *flags, "--verify", "load", hidden=True, code=None)
    if checks["launch"]["status"] == "passed" and "which the emulator lacks" in checks["run"]["detail"]:
        pytest.skip(checks["run"]["detail"])
    for check in (checks["launch"], checks["run"]):
        assert check["status"] == "passed" and check["detail"].startswith(f"emulated {GPU}: "), check
        assert check["emulated"]
    assert (f"right values from {FIVE_LIBRARIES}" in checks["launch"]["detail"]) == (name == "stack")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_wheel_fails_and_the_file_is_named(tmp_path, bundled, judge, fault):
    name, breaks, file = FAULTS[fault]
    check = judge(breaks(bundled(name), tmp_path), code=1)
    assert check["status"] == "failed" and file in check["detail"], check


def test_the_hosts_rocm_is_tried_on_each_family_that_the_wheel_is_built_for(tiny):
    detail = rocm7.verify(tiny, "--policy", "lightweight")["device"]["detail"]
    assert [line.split(":")[0] for line in detail.splitlines()[:-1]] == [
        f"virtual {target}" for target in rocm7.TARGETS
    ]
    assert detail.count("loaded 1 code object with 1 kernel") == len(rocm7.TARGETS)


def test_a_wheel_without_hiprtc_is_tried_all_the_same(tmp_path, bundled, judge):
    check = judge(damage.without(bundled("tiny"), tmp_path, "libhiprtc"), code=None)
    assert check["status"] == "passed" and "loaded 1 code object with 1 kernel" in check["detail"], check


def test_a_repair_can_emulate_two_gpus_and_the_code_can_start_a_compiler(tmp_path, tiny, emulator):
    code = (
        rocm7.RIGHT_VALUES["tiny"] + "; import subprocess; subprocess.run(['hipcc', '--version'], check=True)"
    )
    flags = ["--policy", "lightweight", "--emulate", "gfx942,gfx1100", "--emulator", emulator, "--run", code]
    text = rocm7.rocwheel("repair", tiny, "-w", tmp_path, *flags, "--verify", "load").stdout
    for gpu in ("gfx942", "gfx1100"):
        assert (
            f"emulated {gpu}: HIP 7.2 started" in text and f"emulated {gpu}: the code ran to its end" in text
        )


def test_an_emulated_gpu_is_not_a_real_one(bundled, emulator):
    flags = ["--emulate", GPU, "--emulator", emulator, "--require-gpu"]
    launch = rocm7.verify(bundled("tiny"), *flags, code=3)["launch"]
    assert "there is no /dev/kfd" in launch["detail"] and "values are right" in launch["detail"]


def test_a_gpu_that_was_pruned_away_gets_the_advice_to_widen_gfx(bundled, emulator):
    flags = ["--emulate", "gfx1100", "--emulator", emulator, "--verify", "load"]
    assert "widen --gfx" in rocm7.verify(bundled("tiny"), *flags, code=1)["launch"]["detail"]


def test_the_catalogue_has_all_that_the_five_libraries_open(stack):
    trace = rocm7.rocwheel("trace", stack, "--gfx", GPU, "--run", "import stack; stack.results()")
    assert "It opened nothing" in trace.stdout


def test_the_virtual_gpu_can_be_any_that_the_runtime_knows(tmp_path):
    table = tomllib.loads((ROOT / "policies/facts/processors.toml").read_text())["processors"]
    # This HIP turns gfx909 down, though its compiler knows it.
    gpus = [name for name, facts in table.items() if "generic" in facts and name != "gfx909"]
    gpus += ["gfx908", "gfx90a:xnack+", "gfx1310"]
    ext = compile_library(
        tmp_path / "libuser.so", "", needs=[rocm7.DEBIAN / "usr/lib/x86_64-linux-gnu/libamdhip64.so"]
    )
    wheel = make_wheel(tmp_path, "p", {ext.name: ext}, tag="py3-none-linux_x86_64")
    detail = rocm7.verify(wheel, "--policy", "lightweight", "--gfx", ",".join(gpus))["device"]["detail"]
    started = re.findall(r"(?m)^virtual (\S+): HIP 7.2 started", detail)
    assert started == gpus[:-1] and "virtual gfx1310: this ROCm does not start on it" in detail, detail


def test_the_virtual_gpu_has_a_memory_pool(tiny):
    code = "import ctypes as c, tiny; hip = c.CDLL(tiny._ext.__file__); at = c.c_void_p()"
    code += "; assert hip.hipMallocAsync(c.byref(at), c.c_size_t(1 << 20), None) == 0 and at"
    assert "virtual gfx942" in rocm7.rocwheel("trace", tiny, "--gfx", GPU, "--run", code).stdout

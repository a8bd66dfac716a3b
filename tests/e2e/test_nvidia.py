"""HIP on NVIDIA. These tests need CUDA's compiler, and those that launch need an NVIDIA GPU."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from support.build import SUFFIX
from support.tools import FIXTURES, audit, repair, run, statuses, verify
from support.wheels import make_wheel, rebuild, vendored

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.heavy,
    pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit"),
]
needs_gpu = pytest.mark.skipif(not os.path.exists("/dev/nvidiactl"), reason="there is no NVIDIA GPU")
SQUARES = ["--run", "import cu; assert cu.square(12) == 144"]


def cuda_wheel(folder, *flags):
    """Repaired, and not yet verified."""
    extension = folder / f"_ext{SUFFIX}"
    flags = ["-shared", "-Xcompiler=-fPIC", "-cudart=shared", f"-I{sysconfig.get_path('include')}", *flags]
    run("nvcc", FIXTURES / "extension.cu", "-o", extension, *flags)
    members = {"cu/__init__.py": "from ._ext import *", f"cu/{extension.name}": extension}
    libraries = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
    flags = ["--policy", "hip-nvidia", "--add-path", libraries, "-z", "1", "--verify", "none"]
    return repair(make_wheel(folder, "cu", members), *flags)


def capability():
    query = run("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    return query.stdout.split()[0].replace(".", "")


@pytest.fixture(scope="session")
def nvidia_wheel(once):
    return once("nvidia", lambda folder: cuda_wheel(folder, "-lnvrtc"))


def test_it_compiles_and_fails_without_the_builtins(tmp_path, nvidia_wheel):
    stems = [name.split(".")[0].rsplit("-", 1)[0] for name in vendored(nvidia_wheel)]
    assert stems == ["libcudart", "libnvrtc", "libnvrtc"]
    assert statuses(verify(nvidia_wheel)).startswith("passed passed passed")

    def lose_builtins(members):
        del members[next(name for name in members if "builtins" in name)]

    checks = verify(rebuild(nvidia_wheel, tmp_path, lose_builtins), code=1)
    for check in (checks["static"], checks["compile"]):
        assert check["status"] == "failed" and "libnvrtc-builtins" in check["detail"]


@needs_gpu
def test_a_wheel_with_ptx_for_an_older_gpu_passes(nvidia_wheel):
    checks = verify(nvidia_wheel, "--require-gpu", *SQUARES)
    assert statuses(checks) == "passed passed passed passed passed skipped"
    assert "1024 values right; loaded 1 code object" in checks["launch"]["detail"]


@needs_gpu
def test_a_wheel_with_machine_code_for_the_gpu_passes_without_nvrtc(tmp_path):
    wheel = cuda_wheel(
        tmp_path, "-DWITHOUT_NVRTC", f"-gencode=arch=compute_{capability()},code=sm_{capability()}"
    )
    checks = verify(wheel, "--require-gpu", *SQUARES)
    assert statuses(checks) == "passed passed skipped passed passed skipped"


@needs_gpu
def test_a_wheel_with_machine_code_for_another_gpu_alone_fails(tmp_path):
    other = "90" if capability().startswith("8") else "80"
    wheel = cuda_wheel(tmp_path, "-lnvrtc", f"-gencode=arch=compute_{other},code=sm_{other}")
    launch = verify(wheel, "--verify", "gpu", code=1)["launch"]
    assert (
        launch["status"] == "failed"
        and f"cu/_ext{SUFFIX} has neither machine code nor PTX" in launch["detail"]
    )
    # CUDA's own runtime agrees.
    assert "cudaErrorNoKernelImageForDevice" in verify(wheel, *SQUARES, code=1)["run"]["detail"]
    assert audit(wheel)["cuda_targets"] == [f"sm_{other}"]

"""libraries.py [LIBRARY...]: bundles the installed ROCm's libraries that need other files at run time.

Each is called from a pruned wheel on the virtual GPU, with the install hidden. No kernel runs.
"""

import sys
import tempfile
from pathlib import Path

from support.build import calling, module
from support.tools import FIXTURES, PROGRAM, hiding, host_rocm, repair, run
from support.wheels import package

LIBRARIES = ["rocblas", "hipblaslt", "rocfft", "MIOpen", "rccl", "migraphx_c"]
TARGET = "gfx1100"


def judge(library, folder):
    calls = folder / "libcalls.so"
    flags = [f"--offload-arch={TARGET}", "--cuda-host-only", "-nogpulib", f"-DCALL_{library}", f"-l{library}"]
    built = run("hipcc", "-fPIC", "-shared", FIXTURES / "library_calls.hip", "-o", calls, *flags, code=None)
    if built.returncode != 0:
        return "skipped: " + built.stderr.partition("error: ")[2].splitlines()[0]
    wheel = package(folder, "p", module(folder, calling("call"), needs=[calls], runpath=folder))
    repaired = repair(wheel, "--gfx", TARGET, "--no-cache")
    trace = [PROGRAM, "trace", repaired, "--gfx", TARGET, "--run", "import p.ext; assert p.ext.f() == 0"]
    assert "It opened nothing" in run(*hiding([calls, *host_rocm()]), *trace).stdout
    return f"passed: {repaired.stat().st_size / 1e6:.0f} MB, and it took nothing from the host"


if __name__ == "__main__":
    for name in sys.argv[1:] or LIBRARIES:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{name:<11} {judge(name, Path(scratch))}", flush=True)

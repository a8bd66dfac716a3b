"""libraries.py [LIBRARY...]: bundles the installed ROCm's libraries that need other files at run time.

Each is called behind a stand-in GPU: as installed, then from a pruned wheel with the install hidden. It must
ask for the same code objects and kernels both times. No kernel runs.
"""

import sys
import tempfile
from pathlib import Path

from support.build import calling, module
from support.tools import FIXTURES, hiding, host_rocm, python, repair, run
from support.wheels import install, package, unzip

LIBRARIES = ["rocblas", "hipblaslt", "rocfft", "migraphx_c"]
TARGET = "gfx1100"
# Debian's MIOpen, which MIGraphX links, comes without its databases.
POLICY = 'format = 1\nextends = "bundled"\nsilence = ["missing-data:libMIOpen*"]\n'


def compile_hip(source, output, *flags, code=0):
    host_only = [f"--offload-arch={TARGET}", "--cuda-host-only", "-nogpulib"]
    return run("hipcc", "-fPIC", "-shared", *host_only, FIXTURES / source, "-o", output, *flags, code=code)


def judge(library, folder, gpu):
    def requests(site, wrapper=()):
        code = "import p.ext; assert p.ext.f() == 0"
        # rocFFT would take its kernels from the first run's cache.
        env = {"LD_PRELOAD": str(gpu), "ROCFFT_RTC_CACHE_PATH": ":memory:"}
        return sorted(python(site, code, wrapper=wrapper, env=env).splitlines())

    calls = folder / "libcalls.so"
    built = compile_hip("library_calls.hip", calls, f"-DCALL_{library}", f"-l{library}", code=None)
    if built.returncode != 0:
        return "skipped: " + built.stderr.partition("error: ")[2].splitlines()[0]
    wheel = package(folder, "p", module(folder, calling("call"), needs=[calls], runpath=folder))
    before = requests(unzip(wheel))
    (folder / "policy.toml").write_text(POLICY)
    repaired = repair(wheel, "--policy", folder / "policy.toml", "--gfx", TARGET, "--no-cache")
    after = requests(install(repaired), hiding([calls, *host_rocm()]))
    assert after == before, f"{library} asked for {after}, and before that for {before}"
    return f"passed: {repaired.stat().st_size / 1e6:.0f} MB, and {len(after)} requests to the GPU, as before"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as shared:
        stand_in = Path(shared, "stand_in_gpu.so")
        compile_hip("stand_in_gpu.hip", stand_in, "-no-hip-rt")
        for name in sys.argv[1:] or LIBRARIES:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{name:<11} {judge(name, Path(scratch), stand_in)}", flush=True)

"""--shake on ROCm 7.2: the sizes, and the values under AMD's emulator with the root's ROCm hidden."""

import pytest
from support import cupy, llama, rocm7
from support.tools import FIXTURES, PROGRAM, run
from support.wheels import make_wheel, names, unzip

PYPI_LIMIT = 100 * 2**20
GEMM = "import gemm; assert gemm.products() == (240, 144), gemm.products()"
VALUES = {**rocm7.RIGHT_VALUES, "gemm": GEMM}
LOADING = pytest.mark.parametrize("deferred", ["1", "0"])


@pytest.fixture(scope="module")
def bundled(once):
    """bundled(name, gpu, *flags) gives that wheel with ROCm inside."""

    def get(name, gpu, *flags):
        def make(folder):
            wheel = (
                rocm7.hip_wheel(folder, name, FIXTURES / "gemm.hip", "-lhipblas")
                if name == "gemm"
                else rocm7.wheel(name)
            )
            return rocm7.repair(wheel, "--gfx", gpu, "--verify", "none", *flags, to=folder / "out")

        return once("".join([name, gpu, *flags]), make)

    return get


def emulate(wheel, gpu, code, **env):
    flags = [
        "--gfx",
        gpu,
        "--emulate",
        gpu,
        "--emulator",
        rocm7.emulator(),
        "--run",
        code,
        "--timeout",
        "900",
    ]
    checks = rocm7.verify(wheel, *flags, "--verify", "load", hidden=True, env=env, code=None)
    assert [checks[name]["status"] for name in ("static", "load", "launch", "run")] == ["passed"] * 4, checks


def loading(deferred):
    """The checks clear HIP's variables, so the code sets this one itself."""
    return f"import os; os.environ['HIP_ENABLE_DEFERRED_LOADING'] = '{deferred}'\n"


@pytest.mark.parametrize("name", ["stack", "gemm"])
def test_it_is_one_wheel_that_pypi_takes_and_passes_on_the_virtual_gpu(bundled, name):
    wheel = bundled(name, "gfx942", "--shake")
    assert wheel.stat().st_size < PYPI_LIMIT
    assert any("/librocsparse" in member and ".so" in member for member in names(wheel)) == (name == "stack")
    checks = rocm7.verify(wheel, hidden=True)
    assert [checks[check]["status"] for check in ("compile", "device")] == ["passed"] * 2, checks


def test_a_wheel_with_one_kernel_is_at_most_66_mb(bundled):
    assert bundled("tiny", "gfx942", "--shake").stat().st_size <= 66e6


@LOADING
@pytest.mark.parametrize(("name", "gpu"), [("stack", "gfx942"), ("stack", "gfx1100"), ("gemm", "gfx942")])
def test_it_computes_right_values(bundled, name, gpu, deferred):
    emulate(bundled(name, gpu, "--shake"), gpu, loading(deferred) + VALUES[name])


@LOADING
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("name", "other", "flags"),
    [("stack", "gemm", ["--shake"]), ("stack", "gemm", ["-z1"]), ("gemm", "stack", ["-z1"])],
)
def test_it_shares_a_process_with_a_shaken_or_a_whole_wheel(
    bundled, once, name, other, flags, order, deferred
):
    wheel = bundled(other, "gfx942", *flags)
    site = once(f"site-{other}{flags[0]}", lambda folder: unzip(wheel, folder / "site"))
    code = loading(deferred) + "\n".join([VALUES[name], VALUES[other]][::order])
    emulate(bundled(name, "gfx942", "--shake"), "gfx942", code, PYTHONPATH=str(site))


@LOADING
def test_cupy_computes_right_values(once, tmp_path, download, deferred):
    def make(folder):
        flags = [*cupy.repair_flags(folder), "--gfx", "gfx942", "-z1", "--verify", "none", "--shake"]
        return rocm7.repair(cupy.wheel(download), *flags, to=folder / "out")

    env = {
        "PYTHONPATH": str(cupy.numpy_site(download, tmp_path)),
        "CUPY_CACHE_DIR": str(tmp_path / "kernels"),
    }
    emulate(once("shaken-cupy", make), "gfx942", loading(deferred) + cupy.RIGHT_VALUES, **env)


@pytest.mark.parametrize(
    ("library", "gpu", "deferred"),
    [
        ("MIOpen", "gfx942", "1"),
        ("MIOpen", "gfx942", "0"),
        ("hipblaslt", "gfx1100", "1"),
        ("hipblaslt", "gfx1100", "0"),
        # Debian's RCCL registers a kernel that its code lacks, so it needs deferred loading even unbundled.
        ("rccl", "gfx942", "1"),
    ],
)
def test_libraries_with_files_of_their_own_compute_right_values(once, library, gpu, deferred):
    def make(folder):
        flags = ["--cuda-host-only", "--offload-arch=gfx942", f"-DCALL_{library}", f"-l{library}"]
        rocm7.run(
            "hipcc", "-fPIC", "-shared", FIXTURES / "library_calls.hip", "-o", folder / "libcalls.so", *flags
        )
        init = "import ctypes\ncall = ctypes.CDLL(__path__[0] + '/libcalls.so').call\n"
        wheel = make_wheel(
            folder,
            "p",
            {"p/__init__.py": init, "p/libcalls.so": folder / "libcalls.so"},
            tag="py3-none-linux_x86_64",
        )
        return rocm7.repair(wheel, "--gfx", gpu, "--shake", "-z1", "--verify", "none", to=folder / "out")

    emulate(once(f"shaken-{library}", make), gpu, loading(deferred) + "import p; assert p.call() == 0")


@LOADING
def test_llama_cpp_writes_the_same_words(once, tmp_path, emulator, deferred):
    def shake(folder):
        flags = ["--gfx", "gfx1100", "--shake", "--verify", "none", "-w", folder / "out"]
        run(*llama.without_ggml(), PROGRAM, "repair", llama.application(folder / "llama"), *flags)
        return folder / "out/llama"

    def write_unbundled(folder):
        words, _ = llama.write_words("llama-completion", folder, emulator, hidden=False)
        (folder / "words").write_text(" ".join(words))
        return folder / "words"

    top, variables = once("shaken-llama", shake), [f"HIP_ENABLE_DEFERRED_LOADING={deferred}"]
    assert not list(top.rglob("librocsolver*"))
    words, _ = llama.write_words(
        top / "llama-completion", tmp_path, emulator, hidden=True, variables=variables
    )
    assert len(words) == 5 and words == once("llama-words", write_unbundled).read_text().split()

"""AMD's test programs, on libraries that were shaken for just what a seeded sample of their tests calls.

SHAKING_SEED draws another sample.
"""

import json
import os
import re

import pytest
from support import llama, rocm7
from support.amds_tests import Program, Suite

SEED = os.environ.get("SHAKING_SEED", "1")
TYPED_NAME = r"\S*?_([fi]\d+_[rc])(?:_?[a-z]+\d+_[rc])*(\S*)"
BLAS = "asum axpy copy dot iamax nrm2 rot scal swap gbmv gemv ger hemv her2 spr symv syr2 tpmv trmv trsv dgmm geam"
BATCHED = " ".join(
    f"{name}_{kind}"
    for name in ("gbmv", "gemv", "ger", "spr", "syr")
    for kind in ("batched", "strided_batched")
)
# The emulator itself crashes in bsrmv, csrmv and csrsv, and sorts wrongly for csr2csc.
SPARSE = (
    "axpyi doti gthr gthrz sctr roti axpby gather scatter spvv coomv ellmv gemvi nnz csr2coo coo2csr "
    "csr2ell csr2dense dense2csr spmv_coo spmv_ell spmm_coo sparse_to_dense_csr"
)
SOLVER = "GETF2 GETRF GETRS POTF2 POTRF POTRS GEQR2 GEQRF GELQ2 GEBD2 LARF LARFG LASWP TRTRI SYTF2 LAUUM"


def blas(pool, routines, each):
    return Suite("rocblas-test", pool, r"_/@\." + TYPED_NAME, routines, each, largest=130)


def sparse(routines, each):
    pattern = r"quick/@\.\w+/(?:i\d+_)*([fi]\d+_[rc])(?:_[a-z]+\d+_[rc])*(\S*)"
    return Suite("rocsparse-test", SPARSE, pattern, routines, each, largest=600)


def solver(routines, each):
    return Suite(
        "rocsolver-test", SOLVER, r"checkin_lapack/@\.(__\w+)/\d+ +# GetParam\(\) = (.*)", routines, each
    )


def fft(each):
    """Complex transforms of a power of two. Others stall the emulator, shaken or not."""
    pattern = r"@/accuracy_test\.vs_fftw/(complex_\w+?)_len_([\d_]+)_(?:single|double)(?!\S*_CB)"
    return Suite("rocfft-test", "pow2_1D", pattern, 1, each, longest_silence=300)


def rand(program, pool, routines):
    """The first generator on the GPU, where the others take the emulator minutes, and five on the CPU."""
    return Suite(
        f"test_rocrand_{program}",
        pool,
        r"\S*\.(@)()(?:_test/0|_host_test/[06-9]) ",
        routines,
        6,
        longest_silence=300,
    )


SAMPLES = {
    "7.2": {
        "rocblas": blas(BLAS, 18, 50),
        "rocblas in batches": blas(BATCHED, 8, 50),
        "rocblas with Tensile": blas("gemm syrk symm trmm trsm", 3, 25),
        "rocsparse": sparse(20, 30),
        "rocsolver": solver(14, 25),
        "rocfft": fft(6),
        "rocrand": rand("generate_uniform", "float double half", 1),
    },
    "6.4": {
        "rocblas": blas(BLAS, 6, 20),
        "rocrand": rand("generate_uniform", "float half", 1),
    },
}
# Debian's ROCm 6.4 has no code for gfx942, and its rocFFT fails on the emulated gfx1100, shaken or not.
MACHINES = {"7.2": (rocm7.DEBIAN, "gfx942"), "6.4": (llama.DEBIAN, "gfx1100")}
HOUSEKEEPING = re.compile("^_Z|create|destroy|_[gs]et|_is_|status|size|enable|disable|setup|cleanup|version")


@pytest.fixture(scope="module")
def trial(once, emulator):
    """trial(release, name) gives what passed on the whole libraries and on the shaken ones, and what was called."""

    def make(release, name, folder):
        root, gpu = MACHINES[release]
        rocm7.entering(root=root)
        program = Program(root, SAMPLES[release][name], rocm7.emulating(emulator, gpu, folder), folder, SEED)
        tests = program.choose_tests()
        whole, called = program.record(tests)
        shaken, output = program.run_tests(whole, libraries=program.shake_for(called, gpu, release))
        found = {"tried": len(tests), "whole": sorted(whole), "shaken": sorted(shaken), "called": called}
        (folder / "trial.json").write_text(json.dumps({**found, "output": output[-3000:]}))
        return folder / "trial.json"

    def get(release, name):
        key = re.sub(r"\W", "-", f"amds {release} {name}")
        return json.loads(once(key, lambda folder: make(release, name, folder)).read_text())

    return get


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in SAMPLES for name in SAMPLES[release]]
)
def test_every_test_that_passes_unshaken_passes(trial, release, name):
    found = trial(release, name)
    print(
        f"{name} {release}: {found['tried']} tried, {len(found['whole'])} pass whole, {len(found['shaken'])} shaken"
    )
    assert len(found["whole"]) > found["tried"] / 3  # The emulator's own faults fail the rest.
    assert found["shaken"] == found["whole"], found["output"]


@pytest.mark.parametrize(("release", "entry_points", "tests"), [("7.2", 30, 1000), ("6.4", 5, 50)])
def test_the_sample_is_large_enough(trial, release, entry_points, tests):
    trials = [trial(release, name) for name in SAMPLES[release]]
    called = {name for found in trials for name in found["called"] if not HOUSEKEEPING.search(name)}
    passed = sum(len(found["shaken"]) for found in trials)
    print(f"{release}: {passed} tests of {len(called)} entry points that compute:", *sorted(called))
    assert len(called) >= entry_points and passed >= tests

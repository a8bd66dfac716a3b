"""CuPy compiles its kernels at run time, so it is self-contained only with ROCm's headers."""

from support import cupy, rocm7


def test_bundled_cupy_computes_with_rocm_hidden(tmp_path, download, emulator):
    env = {
        "PYTHONPATH": str(cupy.numpy_site(download, tmp_path)),
        "CUPY_CACHE_DIR": str(tmp_path / "kernels"),
    }
    flags = [*cupy.repair_flags(tmp_path), "--gfx", "gfx942", "-z", "1", "--verify", "none"]
    bundled = rocm7.repair(cupy.wheel(download), *flags, to=tmp_path / "out")
    flags = ["--gfx", "gfx942", "--emulate", "gfx942", "--emulator", emulator, "--run", cupy.RIGHT_VALUES]
    checks = rocm7.verify(bundled, *flags, "--verify", "load", "--timeout", "900", hidden=True, env=env)
    assert [checks[name]["status"] for name in ("static", "load", "run")] == ["passed"] * 3, checks

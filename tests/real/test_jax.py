"""JAX's two published ROCm wheels, split for PyPI by the example policy, under the emulator."""

import re
import shutil

from support import rocm7
from support.sets import check_as_pypi_does
from support.tools import ROOT, readelf, run, tool
from support.wheels import unzip

PYTHON = (ROOT / ".cache").resolve() / "python-3.11/bin/python"
PROFILER = "librocprofiler-sdk"
RIGHT_VALUES = """
import jax, jax.numpy as jnp
assert jax.devices()[0].platform == "gpu", jax.devices()
print(jax.jit(lambda x: x * 2 + 1)(jnp.arange(4.0)).tolist())
"""


def stand_in_libraries(folder, wheels):
    """Empty libraries for those that the wheels link and Debian does not package."""
    binaries = [path for wheel in wheels for path in unzip(wheel, folder / wheel.stem).rglob("*.so")]
    listing = "".join(readelf(path, "--dynamic", "--dyn-syms") for path in binaries)
    symbols = sorted(set(re.findall(r"UND (rocprofiler_\w+)", listing)))
    for name in set(re.findall(rf"\[({PROFILER}\S*|libhipsolver_fortran\S*)\]", listing)):
        code = "".join(
            f"int {symbol}(void) {{ return 1; }}" for symbol in symbols if name.startswith(f"{PROFILER}.so")
        )
        rocm7.run(
            "gcc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{name}", "-o", folder / name, input=code
        )
    for wheel in wheels:
        shutil.rmtree(folder / wheel.stem)
    return folder


def test_jax_computes_from_wheels_that_pypi_takes(tmp_path, download, emulator):
    platforms = ["manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"]
    wheels = [download(f"jax-rocm7-{part}==0.7.1", *platforms) for part in ("pjrt", "plugin")]
    (bitcode,) = rocm7.DEBIAN.glob("usr/lib/llvm-*/lib/clang/*/amdgcn/bitcode")
    (tmp_path / "bitcode").symlink_to(f"/{bitcode.relative_to(rocm7.DEBIAN)}")
    (tmp_path / "llvm").symlink_to(f"/{bitcode.parents[4].relative_to(rocm7.DEBIAN)}")
    flags = ["--policy", shutil.copy(ROOT / "policies/examples/jax.toml", tmp_path), "--gfx", "gfx1100"]
    flags += ["--split", "--max-size", "100MiB", "--runtime-name", "jax-rocm7-libs", "--python", PYTHON]
    flags += ["--add-path", stand_in_libraries(tmp_path / "stand-in", wheels)]
    rocm7.rocwheel("repair", *wheels, *flags, "-w", tmp_path / "out")
    check_as_pypi_does(*(tmp_path / "out").iterdir())

    pip = [tool("uv"), "pip", "install", "--python", PYTHON, "--target", tmp_path / "site"]
    run(*pip, "jax==0.7.1", "jaxlib==0.7.1")
    rocm7.run(
        *pip,
        "--no-cache",
        "--no-index",
        "--find-links",
        tmp_path / "out",
        "jax-rocm7-pjrt",
        "jax-rocm7-plugin[device-gfx1100]",
    )
    # The emulator has neither the memory that XLA would reserve nor HIP's graphs.
    variables = ["XLA_PYTHON_CLIENT_ALLOCATOR=platform", "XLA_FLAGS=--xla_gpu_enable_command_buffer="]
    command = [
        *rocm7.emulating(emulator, "gfx1100", tmp_path),
        *variables,
        f"PYTHONPATH={tmp_path}/site",
        PYTHON,
    ]
    assert rocm7.run(*command, "-c", RIGHT_VALUES, hidden=True).stdout == "[1.0, 3.0, 5.0, 7.0]\n"

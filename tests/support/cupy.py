"""CuPy's published wheel, for the Python of the ROCm 7 root."""

from support import rocm7
from support.tools import ROOT
from support.wheels import unzip

POLICY = ROOT / "policies/examples/cupy.toml"
# It needs an emulated or real GPU, and raises unless the values are right.
RIGHT_VALUES = """
import cupy, numpy
assert (cupy.arange(8, dtype='f') ** 2).sum() == 140
a = numpy.arange(64, dtype='f').reshape(8, 8)
assert ((cupy.asarray(a) @ cupy.asarray(a.T)).get() == a @ a.T).all()
"""


def _python():
    return rocm7.run("python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')").stdout.strip()


def wheel(download):
    return download("cupy-rocm-7-0==14.2.0", "manylinux2014_x86_64", python=_python())


def numpy_site(download, folder):
    return unzip(
        download("numpy>=2.3,<2.6", "manylinux_2_28_x86_64", python=_python()), folder / "numpy-site"
    )


def repair_flags(folder):
    """The example policy, and a stand-in for roctracer, which Debian does not package."""
    (folder / "stand-in").mkdir(exist_ok=True)
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libroctracer64.so.4"]
    code = "void roctracer_start(void) {} void roctracer_stop(void) {}"
    rocm7.run(*compiler, "-o", folder / "stand-in/libroctracer64.so.4", input=code)
    return ["--policy", POLICY, "--add-path", folder / "stand-in"]

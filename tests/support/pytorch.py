"""A stand-in for a ROCm build of PyTorch: Debian's CPU build in upstream's layout, with a libtorch_hip.so of ours."""

import shutil

from support import rocm7
from support.tools import FIXTURES, ROOT
from support.wheels import make_wheel

PACKAGES = rocm7.DEBIAN / "usr/lib/python3/dist-packages"
LIBRARIES = ["c10", "shm", "torch", "torch_cpu", "torch_global_deps", "torch_python"]
CALLED = ["rocblas", "hipblaslt", "MIOpen", "rccl"]
GPUS = "gfx942;gfx1100"
OFFLOAD = [f"--offload-arch={gpu}" for gpu in GPUS.split(";")]
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension
extension = CppExtension("ext._C", ["empty.cpp"], extra_objects=["kernel.o"], libraries=["amdhip64", "rocblas"])
setup(name="ext", version="1.0", packages=["ext"], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""


def _lay_out(tree):
    """Copies the packages, and gives the libraries upstream's names."""
    for name in ("torch", "torchgen", "functorch"):
        unshipped = shutil.ignore_patterns("__pycache__", "test", "bin", "lib")
        shutil.copytree(PACKAGES / name, tree / name, ignore=unshipped, ignore_dangling_symlinks=True)
    for folder in ("lib", "bin"):
        (tree / "torch" / folder).mkdir()
    shutil.copy(PACKAGES / "torch/bin/torch_shm_manager", tree / "torch/bin")
    files = [shutil.copy(PACKAGES / f"torch/lib/lib{name}.so", tree / "torch/lib") for name in LIBRARIES]
    versioned = {name: (PACKAGES / f"torch/lib/lib{name}.so").readlink().name for name in LIBRARIES}
    renames = [word for name, old in versioned.items() for word in ("--replace-needed", old, f"lib{name}.so")]
    for name, file in zip(LIBRARIES, files, strict=True):
        rocm7.rocwheel("patch", "--set-soname", f"lib{name}.so", "--set-rpath", "$ORIGIN", *renames, file)
    rocm7.rocwheel("patch", "--set-rpath", "$ORIGIN/lib", *renames, next(tree.glob("torch/_C.*.so")))
    rocm7.rocwheel("patch", "--set-rpath", "$ORIGIN/../lib", *renames, tree / "torch/bin/torch_shm_manager")


def _add_hip(tree, scratch):
    for name in CALLED:
        flags = [f"-DCALL_{name}", f"-Dcall=call_{name}", "--offload-host-only", OFFLOAD[0], "-fPIC", "-c"]
        rocm7.run("hipcc", *flags, FIXTURES / "library_calls.hip", "-o", scratch / f"{name}.o")
    rocm7.run("hipcc", *OFFLOAD, "-fPIC", "-c", FIXTURES / "torch_hip.hip", "-o", scratch / "own.o")
    links = [f"-l{name}" for name in (*CALLED, "rocsolver")]
    library = tree / "torch/lib/libtorch_hip.so"
    objects = [scratch / f"{name}.o" for name in (*CALLED, "own")]
    rocm7.run("hipcc", *OFFLOAD, "-shared", *objects, *links, "-Wl,-soname,libtorch_hip.so", "-o", library)
    rocm7.rocwheel("patch", "--add-needed", library.name, library.with_name("libtorch.so"))
    # Debian's libtorch_cpu.so and the LLVM of its comgr abort at exit if one dlopen brings in both.
    loads = "def initialize(): ctypes.CDLL(os.path.dirname(__file__) + '/lib/libtorch_hip.so')"
    (tree / "torch/_rocm_init.py").write_text(f"import ctypes, os\n{loads}\n")


def _build_extension(tree, folder):
    (folder / "ext").mkdir(parents=True)
    loads = "import glob, torch\ntorch.ops.load_library(glob.glob(__path__[0] + '/_C*.so')[0])\n"
    (folder / "ext/__init__.py").write_text(loads)
    (folder / "setup.py").write_text(SETUP)
    (folder / "empty.cpp").touch()
    flags = [*OFFLOAD, "-std=c++20", "-fPIC", "-c", f"-I{tree}/torch/include"]
    rocm7.run("hipcc", *flags, FIXTURES / "torch_extension.hip", "-o", folder / "kernel.o")
    build = [
        "-m",
        "pip",
        "wheel",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
        "-w",
        folder.parent,
        folder,
    ]
    rocm7.run("env", f"PYTHONPATH={tree}", "python3", "-B", *build)


def wheels():
    """The unrepaired wheels of torch and of an extension that was built on it. They are kept between runs."""
    folder = (ROOT / ".cache/rocm7-wheels").resolve() / "pytorch"
    if not list(folder.glob("torch-*.whl")):
        shutil.rmtree(folder, ignore_errors=True)
        tree = folder / "tree"
        _lay_out(tree)
        _add_hip(tree, folder)
        _build_extension(tree, folder / "extension")
        members = {str(file.relative_to(tree)): file for file in sorted(tree.rglob("*")) if file.is_file()}
        version = next(PACKAGES.glob("torch-*.dist-info")).name.split("-")[1].split("+")[0]
        tag = next(folder.glob("ext-*.whl")).stem.split("-", 2)[2]
        make_wheel(folder, "torch", members, tag=tag, version=version, level=1)
        shutil.rmtree(tree)
    return next(folder.glob("torch-*.whl")), next(folder.glob("ext-*.whl"))

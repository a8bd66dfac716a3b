"""ROCm 7.2, in the Debian root that scripts/debian-root.sh makes."""

import fcntl
import functools
import hashlib
import json
import os
import re
import tempfile
from pathlib import Path

import pytest

from support import tools
from support.machines import driver_number
from support.tools import FIXTURES, PROGRAM, ROOT
from support.wheels import make_wheel

DEBIAN = (ROOT / ".cache/rocm7-root").resolve()
TARGETS = ["gfx90a", "gfx942", "gfx1100"]
WHEELS = {
    "tiny": ("extension.hip", ["-DWITHOUT_ROCRAND"]),
    "stack": ("stack.hip", ["-lrocblas", "-lrocsolver", "-lrocsparse", "-lrocfft", "-lrocrand"]),
}
# Code that needs an emulated or real GPU, and raises unless the wheel computes right values.
RIGHT_VALUES = {
    "tiny": "import tiny; assert tiny.square(7) == 49",
    "stack": "import stack; found = {name: round(value, 4) for name, value in stack.results().items()}; "
    "assert found == dict(kernel=27, rocblas=800, rocsolver=9, rocsparse=24, rocfft=128, rocrand=0.75), found",
}
ROCM_FILES = {
    "usr/lib/*-linux-gnu": "libamd* libhip* libhsa* libroc* librccl* libMIOpen* libLLVM* libclang* roc* hip* ggml",
    "usr/lib": "llvm-* clang rocm*",
    "usr/include": "hip* roc* hsa* miopen rccl amd*",
    "usr/bin": "hip* roc*",
    "usr/libexec": "roc* miopen*",
    "usr/share": "miopen rccl libdrm",
}


def emulator():
    """The prefix of AMD's emulator. A test that asks for it is skipped if there is none."""
    return Path(os.environ.get("ROCJITSU_PREFIX") or pytest.skip("ROCJITSU_PREFIX names no emulator"))


def _hiding_rocm(root):
    words = []
    for folder, patterns in ROCM_FILES.items():
        found = {path for pattern in patterns.split() for path in root.glob(f"{folder}/{pattern}")}
        for path in sorted(path for path in found if not path.is_symlink()):
            cover = ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]
            words += [*cover, f"/{path.relative_to(root)}"]
    return words


def entering(*, hidden=False, share=(), root=DEBIAN):
    """A command prefix that enters the root. With `hidden`, its ROCm, hipcc and HIP headers are gone.

    The checkout, its cache, the temporary folder, the emulator and the folders in `share` keep their paths.
    """
    if not (root / ".stamp").exists():
        tools.lacking("the root that scripts/debian-root.sh makes")
    folders = [tempfile.gettempdir(), ROOT, root.parent, (ROOT / ".cache").resolve(), PROGRAM.parent]
    folders += [*filter(None, [os.environ.get("ROCJITSU_PREFIX")]), *share]
    words = ["bwrap", "--die-with-parent", "--bind", root, "/", "--dev", "/dev", "--proc", "/proc"]
    words += ["--ro-bind", "/sys", "/sys", "--setenv", "PATH", "/usr/bin"]
    for folder in folders:
        words += ["--bind-try", folder, folder]
    return [*words, *(_hiding_rocm(root) if hidden else [])]


def run(*command, hidden=False, share=(), root=DEBIAN, **options):
    """tools.run, inside the root."""
    return tools.run(*entering(hidden=hidden, share=share, root=root), *command, **options)


def rocwheel(*arguments, **options):
    return run(PROGRAM, *arguments, **options)


def repair(artifact, *flags, to, **options):
    """Returns the first output's path."""
    result = rocwheel("repair", artifact, "-w", to, "--json", *flags, **options)
    return Path(json.loads(result.stdout)["outputs"][0]["output"])


def verify(artifact, *flags, **options):
    """Returns the checks by name."""
    report = json.loads(rocwheel("verify", artifact, "--json", *flags, **options).stdout)
    return {check["name"]: check for check in report["checks"]}


def emulating(prefix, gpu, folder):
    """A command prefix for the emulator, with none of rocwheel's checks, and nothing but the driver to name the GPU."""
    number = driver_number(gpu)
    configurations = sorted(
        prefix.glob("share/rocjitsu/configs/*.json"), key=lambda path: "kmd" not in path.name
    )
    chosen = next(path for path in configurations if re.search(rf'_version": *{number}\b', path.read_text()))
    (folder / gpu).mkdir(exist_ok=True)
    (folder / gpu / "config_path").write_text(f"{chosen}\n")
    variables = [f"LD_PRELOAD={prefix}/lib/librocjitsu.so", f"ROCJITSU_RUNTIME_DIR={folder / gpu}"]
    variables += ["HSA_NO_SCRATCH_RECLAIM=1", "HSA_ENABLE_SDMA=1", "ROCPROFILER_REGISTER_ENABLED=0"]
    return ["env", *variables]


def emulate(prefix, gpu, folder, sites, code):
    """Runs code as its user would, with ROCm hidden."""
    path = "PYTHONPATH=" + ":".join(map(str, sites))
    return run(*emulating(prefix, gpu, folder), path, "python3", "-Bc", code, hidden=True).stdout


@functools.cache
def _python():
    """The root's Python: its wheel tag, its extension suffix and its headers."""
    code = "import sysconfig as s; print(*map(s.get_config_var, ['py_version_nodot', 'EXT_SUFFIX', 'INCLUDEPY']))"
    version, suffix, include = run("python3", "-c", code).stdout.split()
    return f"cp{version}-cp{version}-linux_{os.uname().machine}", suffix, include


def hip_wheel(folder, name, source, *flags, targets=TARGETS):
    """A wheel whose package `name` exports the extension `_ext`, built from `source` by the root's hipcc."""
    tag, suffix, include = _python()
    extension = Path(folder) / f"_ext{suffix}"
    flags = [*(f"--offload-arch={target}" for target in targets), f"-I{include}", *flags]
    run("hipcc", "-O2", "-fPIC", "-shared", source, "-o", extension, *flags)
    members = {f"{name}/__init__.py": "from ._ext import *\n", f"{name}/{extension.name}": extension}
    return make_wheel(folder, name, members, tag=tag)


def wheel(name):
    """The unrepaired `tiny` (one kernel) or `stack` (five libraries). It is kept until its source changes."""
    source, flags = WHEELS[name]
    recipe = (FIXTURES / source).read_text() + repr([flags, TARGETS, _python()])
    folder = (ROOT / ".cache/rocm7-wheels").resolve() / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return next(folder.glob("*.whl"), None) or hip_wheel(folder, name, FIXTURES / source, *flags)

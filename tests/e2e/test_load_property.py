"""`load` agrees with pip and Python, on wheels of random layouts that are sound or broken."""

import json
import platform
import random
import shutil
import subprocess
import sys

import pytest
from support.build import calling, compile_library, module, returning
from support.tools import rocwheel, run
from support.wheels import PYTHON, make_wheel

OPEN = "import ctypes, os; ctypes.CDLL(os.path.join(os.path.dirname(__file__), {!r}), ctypes.RTLD_GLOBAL)\n"
FAULTS = ["unbound", "unreachable", "host link", "host ctypes", "aborts", "raises", "undeclared", "exits"]
FAULTS += ["host source", "host extension", "host ctypes in a child"]


def make_random_wheel(folder, chooser):
    """Returns the wheel, and the modules that its user imports."""
    fault = chooser.choice([None] * 6 + FAULTS)
    layout = chooser.choice(["package", "flat", "submodule", "through private", "namespace"])
    home = {"flat": "", "namespace": "space/p/"}.get(layout, "p/")
    start = "void abort(); __attribute__((constructor)) void start() { abort(); }" * (fault == "aborts")
    core = compile_library(
        folder / "build/libcore.so", returning(1, "w" if fault == "unbound" else "v") + start
    )
    is_preloaded = chooser.random() < 0.4
    rpath = (
        core.parent if fault == "host link" else None if is_preloaded or fault == "unreachable" else "$ORIGIN"
    )
    if chooser.random() < 0.5:
        binary = module(folder, calling("v"), name="_native", needs=[core], rpath=rpath)
        use = "import _native\n" if layout == "flat" else "from . import _native\n"
    else:
        binary = compile_library(
            folder / "libnative.so", calling("v"), needs=[core], rpath=rpath, flags=["-Wl,-z,now"]
        )
        use = OPEN.format(binary.name)
    members = {home + binary.name: binary} | ({} if fault == "host link" else {home + core.name: core})
    use = OPEN.format(core.name) * (is_preloaded and fault not in ("unreachable", "host link")) + use
    helper = compile_library(folder / "build/libhelper.so", "")
    module(folder / "build", returning(0, "f"), name="built")
    (folder / "build/generated.py").touch()
    if chooser.random() < 0.5 or fault in ("host source", "host extension"):  # Alone, it does no harm.
        use = f"import sys; sys.path.insert(0, {str(helper.parent)!r})\n{use}"
    child = [chooser.choice(["-c", "-Ic"]), f"import ctypes; ctypes.CDLL({str(helper)!r})"]
    variables = chooser.choice([None, {}])
    use += {
        "host ctypes": OPEN.format(str(helper)),
        "host ctypes in a child": f"import subprocess, sys; subprocess.run([sys.executable, *{child}], env={variables}, check=True)",
        "host source": "import generated",
        "host extension": "import built",
        "raises": "raise RuntimeError('No module named numpy')",
        "undeclared": "import not_declared",
        "exits": "import os; os._exit(3)",
    }.get(fault, "")
    sources, public = {
        "package": ({"p/__init__.py": use}, "p"),
        "flat": ({"p.py": use}, "p"),
        "submodule": ({"p/__init__.py": "", "p/api.py": use}, "p.api"),
        "through private": ({"p/__init__.py": "", "p/api.py": "from . import _b", "p/_b.py": use}, "p.api"),
        "namespace": ({"space/p/__init__.py": use}, "space.p"),
    }[layout]
    if chooser.random() < 0.4 and fault != "host link":  # One that works must not excuse the others.
        sources[home + "bench.py"] = OPEN.format(core.name)
    return make_wheel(
        folder, "p", members | sources, tag=f"{PYTHON}-manylinux_2_36_{platform.machine()}"
    ), public


@pytest.mark.parametrize("seed", range(50))
def test_load_passes_just_the_wheels_that_import(tmp_path, seed):
    wheel, public = make_random_wheel(tmp_path, random.Random(seed))
    verdict = rocwheel("verify", wheel, "--verify", "load", "--policy", "bundled", "--json", code=None).stdout
    (load,) = [check for check in json.loads(verdict)["checks"] if check["name"] == "load"]
    shutil.rmtree(tmp_path / "build")
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-compile",
        "--target",
        tmp_path / "site",
        wheel,
    )
    imported = subprocess.run(
        [sys.executable, "-c", f"import {public}"], cwd=tmp_path / "site", capture_output=True
    )
    assert load["status"] == ("failed" if imported.returncode else "passed"), imported.stderr

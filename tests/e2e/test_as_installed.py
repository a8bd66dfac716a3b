"""A wheel under check seems installed in its environment, to its own process and to those that it starts."""

import json
import shutil
import sys

import pytest
from support.build import AT_LOAD, calling, compile_library, module, returning
from support.tools import rocwheel, run, verify
from support.wheels import make_wheel, package

STARTERS = {
    "a thread": "from concurrent import futures; futures.ThreadPoolExecutor().submit(__import__, {!r}).result()",
    "a fork": "import os\nif not os.fork():\n import {}\n os._exit(0)\nassert not os.wait()[1]",
    "a new Python": "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import {}'], check=True)",
    "an isolated Python": "import subprocess, sys; subprocess.run([sys.executable, '-Ic', 'import {}'], check=True)",
    "a Python with no variables": "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import {}'], env={{}}, check=True)",
    "a Python with another path": "import os, sys; assert not os.system(f'PYTHONPATH=/ LD_PRELOAD=libm.so.6 {{sys.executable}} -c \"import {}\"')",
    "a Python after the variables are cleared": "import os, subprocess, sys; os.environ.clear()\n"
    "subprocess.run([sys.executable, '-c', 'import {}'], check=True)",
    "posix_spawn": "import os, sys; os.posix_spawn(sys.executable, [sys.executable, '-c', 'import {}'], {{}}); assert not os.wait()[1]",
    "a spawned worker": "import multiprocessing as m\nw = m.get_context('spawn').Process(target=__import__, args=[{!r}])\n"
    "w.start(); w.join(); assert not w.exitcode",
}


@pytest.fixture
def python(tmp_path):
    """The interpreter of a new environment."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    return tmp_path / "env/bin/python"


def pip_install(python, wheel):
    run(sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-index", "--no-deps", wheel)


@pytest.mark.parametrize("starter", STARTERS)
def test_what_the_wheel_starts_sees_it_installed_and_the_host_hidden(tmp_path, python, starter):
    library = compile_library(tmp_path / "host/libv.so", "")
    opens = f"import ctypes; ctypes.CDLL({str(library)!r})"
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "other.py").write_text(opens)
    ext, flags = module(tmp_path, returning(0, "f")), ["--python", python]
    for source, code in [("import other", 0), (opens, 1)]:
        files = {"p/__init__.py": STARTERS[starter].format("_worker"), "_worker.py": source}
        wheel = package(tmp_path, "p", ext, extra=files)
        assert (
            str(library) in verify(wheel, "--verify", "load", *flags, code=code)["load"]["detail"]
        ) == bool(code)
        assert (str(library) in rocwheel("trace", wheel, "--run", "import p", *flags).stdout) == bool(code)


def test_the_environments_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.is_customized = True")
    files = {"_worker.py": "import sys; assert sys.is_customized"}
    files["p/__init__.py"] = "import _worker\n" + STARTERS["a new Python"].format("_worker")
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=files)
    verify(wheel, "--verify", "load", env={"PYTHONPATH": str(tmp_path / "site")})


@pytest.mark.parametrize(
    ("use", "works"),
    [
        ("assert open(sys.prefix + '/share/p/table').read() == 'new'", True),
        ("assert 'table' in os.listdir(sysconfig.get_path('data') + '/share/p')", True),
        ("assert ctypes.CDLL(sys.prefix + '/lib/libdata.so').v() == 1", True),
        ("ctypes.CDLL(sysconfig.get_path('platlib') + '/p/libown.so')", True),
        ("assert os.path.isdir(site.getsitepackages()[0] + '/p')", True),
        ("open(sys.prefix + '/share/p/absent')", False),
        ("open(sys.prefix + '/p/libown.so')", False),
    ],
)
def test_the_wheels_files_are_where_pip_would_put_them(tmp_path, python, use, works):
    files = {
        "p/__init__.py": "import ctypes, os, site, sys, sysconfig; " + use,
        "p-1.0.data/data/share/p/table": "new",
        "p-1.0.data/data/lib/libdata.so": compile_library(tmp_path / "libdata.so", returning(1)),
    }
    wheel = package(tmp_path, "p", compile_library(tmp_path / "libown.so", ""), extra=files)
    before = sorted((tmp_path / "env").rglob("*"))
    verify(wheel, "--verify", "load", "--python", python, code=int(not works))
    assert sorted((tmp_path / "env").rglob("*")) == before
    pip_install(python, make_wheel(tmp_path, "p", {"p-0.9.data/data/share/p/table": "old"}, version="0.9"))
    verify(wheel, "--verify", "load", "--python", python, code=int(not works))
    pip_install(python, wheel)
    run(python, "-c", "import p", code=int(not works))


@pytest.mark.parametrize(
    "use", ["import p.ext", "import ctypes, sys; ctypes.CDLL(sys.prefix + '/lib/libv.so')"]
)
def test_a_library_in_the_environments_lib_is_there_only_if_a_distribution_has_put_it_there(
    tmp_path, python, use
):
    library = compile_library(tmp_path / "libv.so", returning(1))
    linking = {"needs": [library], "rpath": "$ORIGIN/../../.."} if "ext" in use else {}
    ext = module(tmp_path, calling("v") if linking else returning(0, "f"), **linking)
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": use})
    flags = ["--verify", "load", "--python", python]
    shutil.copy(library, tmp_path / "env/lib")
    assert verify(wheel, *flags, code=1)["load"]["status"] == "failed"
    pip_install(python, make_wheel(tmp_path, "base", {"base-1.0.data/data/lib/libv.so": library}))
    checks = json.loads(rocwheel("verify", wheel, "--json", *flags, code=None).stdout)["checks"]
    assert checks[1]["status"] == "passed", checks


def test_the_process_is_like_that_of_python_with_a_command(tmp_path):
    init = """
import argparse, warnings
argparse.ArgumentParser().parse_args()
with warnings.catch_warnings(record=True) as warned:
    from . import old
assert warned[0].filename == __file__
"""
    files = {"p/__init__.py": init, "p/old.py": "import warnings; warnings.warn('old', stacklevel=2)"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=files)
    code = """
import os, pickle, subprocess, sys
def f(x: int): pass
assert pickle.loads(pickle.dumps(f)) is f and f.__annotations__["x"] is int
subprocess.run([sys.executable, "-c", "import p"], env={"PYTHONPATH": os.environ["PYTHONPATH"]}, check=True)
"""
    assert verify(wheel, "--run", code)["run"]["detail"] == "the code ran to its end"


@pytest.mark.parametrize("variables", [None, {}])
def test_the_python_of_another_environment_has_neither_the_wheel_nor_its_rules(tmp_path, python, variables):
    library = compile_library(tmp_path / "host/libv.so", "")
    tool = f"import ctypes, importlib.util as u; ctypes.CDLL({str(library)!r}); assert not u.find_spec('p')"
    init = (
        f"import subprocess; subprocess.run([{str(python)!r}, '-c', {tool!r}], env={variables}, check=True)"
    )
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": init})
    assert verify(wheel, "--verify", "load")["load"]["status"] == "passed"


def test_a_path_of_the_builds_environment_that_is_compiled_in_is_still_the_hosts(tmp_path, python):
    pip_install(python, package(tmp_path, "base", compile_library(tmp_path / "libv.so", "")))
    (library,) = tmp_path.glob("env/lib/*/site-packages/base/libv.so")
    ext = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'dlopen("{library}", 2)'))
    load = verify(package(tmp_path, "p", ext), "--python", python, code=1)["load"]
    assert f"{library}, from a folder that is compiled into it" in load["detail"]

"""A wheel under check seems installed in its environment, to its own process and to those that it starts."""

import json
import shutil
import sys
import sysconfig

import pytest
from support.build import AT_LOAD, calling, compile_library, module, returning
from support.tools import rocwheel, run, tool, verify
from support.wheels import install, make_wheel, package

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


def test_the_environments_sitecustomize_runs_and_that_of_pips_build_isolation_does_not_run_again(
    tmp_path, python
):
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "sitecustomize.py").write_text("import sys; sys.is_customized = True")
    ext, flags = module(tmp_path, returning(0, "f")), ["--python", python, "--run", "import p"]
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": "import sys; assert sys.is_customized"})
    verify(wheel, *flags)
    overlay = install(make_wheel(tmp_path, "tool", {"tool.pth": "import sys; sys.is_customized = True"}))
    (tmp_path / "hook").mkdir()
    adds = f"import site, sys; assert '{overlay}' not in sys.path; site.addsitedir('{overlay}')"
    (tmp_path / "hook/sitecustomize.py").write_text(adds)
    checks = verify(wheel, *flags, env={"PYTHONPATH": str(tmp_path / "hook")})
    assert checks["run"]["detail"] == "the code ran to its end"


@pytest.mark.parametrize(
    ("use", "works"),
    [
        ("assert open(sys.prefix + '/share/p/table').read() == 'new'", True),
        ("assert 'table' in os.listdir(sysconfig.get_path('data') + '/share/p')", True),
        ("assert ctypes.CDLL(sys.prefix + '/lib/libdata.so').v() == 1", True),
        ("ctypes.CDLL(sysconfig.get_path('platlib') + '/p/libown.so')", True),
        ("assert os.path.isdir(site.getsitepackages()[0] + '/p')", True),
        ("shutil.copytree(os.path.dirname(sys.executable) + '/../share/p', tempfile.mkdtemp() + '/p')", True),
        ("assert os.listdir(sys.prefix + '/share/p') == ['table']", True),
        ("open(sys.prefix + '/share/p/dropped')", False),
        ("import dropped", False),
        ("ctypes.CDLL(sysconfig.get_path('platlib') + '/p/libdropped.so')", False),
    ],
)
def test_the_wheels_files_are_where_pip_would_put_them(tmp_path, python, use, works):
    files = {
        "p/__init__.py": "import ctypes, os, shutil, site, sys, sysconfig, tempfile; " + use,
        "p-1.0.data/data/share/p/table": "new",
        "p-1.0.data/data/lib/libdata.so": compile_library(tmp_path / "libdata.so", returning(1)),
    }
    wheel = package(tmp_path, "p", compile_library(tmp_path / "libown.so", ""), extra=files)
    before = sorted((tmp_path / "env").rglob("*"))
    verify(wheel, "--verify", "load", "--python", python, code=int(not works))
    assert sorted((tmp_path / "env").rglob("*")) == before
    old = {f"p-0.9.data/data/share/p/{name}": "old" for name in ("table", "dropped")}
    old |= {"dropped.py": "", "p/libdropped.so": tmp_path / "libown.so"}
    pip_install(python, make_wheel(tmp_path, "p", old, version="0.9"))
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
import pickle, sys
assert sys.path[0] == ""
def f(x: int): pass
assert pickle.loads(pickle.dumps(f)) is f and f.__annotations__["x"] is int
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


@pytest.mark.parametrize("name", ["base/libv.so", "p/libplug.so"])
def test_a_path_of_the_builds_environment_that_is_compiled_in_is_not_the_users(tmp_path, python, name):
    pip_install(python, package(tmp_path, "base", compile_library(tmp_path / "libv.so", "")))
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    ext = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'if (!dlopen("{site}/{name}", 2)) abort()'))
    wheel = package(tmp_path, "p", ext, compile_library(tmp_path / "libplug.so", ""))
    assert verify(wheel, "--python", python, code=1)["load"]["status"] == "failed"


def install_as_editable(python, source, name, layout):
    """setuptools gives a flat project a finder, and one with src/ an entry of sys.path."""
    folders = {"": "src"} if layout else {name: name}
    (source / "setup.py").write_text(
        f"import setuptools; setuptools.setup(name={name!r}, packages=[{name!r}], package_dir={folders})"
    )
    flags = ["install", "-q", "--no-index", "--no-build-isolation", "--editable", source]
    run(python, "-m", "pip", *flags, "--ignore-installed", env={"PYTHONPATH": sysconfig.get_path("purelib")})


@pytest.mark.parametrize("layout", ["", "src/"])
def test_an_editable_install_is_a_distribution_unless_the_wheel_replaces_it(tmp_path, python, layout):
    for name in "p", "base":
        folder = tmp_path / f"{name} source" / f"{layout}{name}"
        module(folder, returning(0, "f"))
        compile_library(folder / "libv.so", "")
        (folder / "_forgotten.py").touch()
        (folder / "__init__.py").write_text("import ctypes\ndef use(): ctypes.CDLL(__path__[0] + '/libv.so')")
        install_as_editable(python, tmp_path / f"{name} source", name, layout)
    ext = module(tmp_path, returning(0, "f"))
    for source, code in [
        ("import base.ext; base.use()", 0),
        ("from . import _forgotten", 1),
        (f"import ctypes; ctypes.CDLL('{tmp_path}/p source/{layout}p/libv.so')", 1),
    ]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source})
        verify(wheel, "--verify", "load", "--python", python, code=code)


def test_a_distribution_finds_its_data_and_does_not_hide_the_standard_library(tmp_path, python):
    init = (
        "import pathlib; table = (pathlib.Path(__file__).absolute().parents[4] / 'share/table').read_text()"
    )
    files = {"base/__init__.py": init, "base-1.0.data/data/share/table": "t", "asyncio/__init__.py": "1 / 0"}
    pip_install(python, make_wheel(tmp_path, "base", files))
    init = {"p/__init__.py": "import asyncio, base; assert base.table == 't'"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    assert verify(wheel, "--python", python)["load"]["status"] == "passed"


@pytest.mark.parametrize("scratch", ["plain", "with space"])
def test_the_commands_of_the_wheel_and_of_its_neighbours_run_with_the_wheel(tmp_path, python, scratch):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/smoke.py").write_text("import p; p.main()")
    runner = f"#!python\nimport beside, sys; sys.path.append('{tmp_path}/tests'); import smoke"
    (tmp_path / "runner").write_text(runner)
    (tmp_path / "runner").chmod(0o755)
    pip_install(
        python,
        make_wheel(
            tmp_path,
            "base",
            {"base-1.0.data/scripts/runner": tmp_path / "runner", "base-1.0.data/scripts/beside.py": ""},
        ),
    )
    files = {
        "p/__init__.py": "from .main import main",
        "p/main.py": "def main(): print('ran')",
        "p-1.0.data/scripts/script": "#!python\nimport p; p.main()",
        "p-1.0.dist-info/entry_points.txt": "[console_scripts]\r\nentry = p.main:main [x]\r\n[other]\r\nnot-one = p:main",
    }
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=files)
    code = """
import shutil, subprocess
assert {subprocess.check_output([name]) for name in ("script", "entry", "runner")} == {b"ran\\n"}
assert not shutil.which("not-one")
"""
    (tmp_path / scratch).mkdir()
    checks = verify(wheel, "--python", python, "--run", code, env={"TMPDIR": str(tmp_path / scratch)})
    assert checks["run"]["status"] == checks["static"]["status"] == "passed"


def test_pytest_runs_the_users_tests_and_leaves_nothing_in_the_environment(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/helpers.py").touch()
    (tmp_path / "tests/test_a.py").write_text("import p\n@p.wrapped\ndef test_a(): import helpers")
    plug_in = {"plug.py": "", "plug-1.0.dist-info/entry_points.txt": "[pytest11]\nplug = plug"}
    site = install(make_wheel(tmp_path, "plug", plug_in))
    init = {"p/__init__.py": "def wrapped(test): return lambda: test()"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    before = sorted(site.rglob("*"))
    code = f"import pytest, sys; assert pytest.main(['{tmp_path}/tests']) == 0 and 'plug' in sys.modules"
    verify(wheel, "--run", code, "--python", sys.executable, env={"PYTHONPATH": str(site)})
    assert sorted(site.rglob("*")) == before


@pytest.mark.parametrize(
    ("use", "code"),
    [("open(sys.prefix + '/share/table')", 0), ("ctypes.CDLL(sys.prefix + '/lib/libv.so')", 1)],
)
def test_the_rest_of_a_conda_environment_is_there_and_its_libraries_are_the_hosts(
    tmp_path, python, use, code
):
    for folder in "conda-meta", "share":  # A stand-in: this is how conda's environments are known.
        (tmp_path / "env" / folder).mkdir()
    (tmp_path / "env/share/table").touch()
    compile_library(tmp_path / "env/lib/libv.so", "")
    init = {"p/__init__.py": f"import ctypes, sys; {use}", "p-1.0.data/data/share/p": ""}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    load = verify(wheel, "--verify", "load", "--python", python, code=code)["load"]
    assert (f"host's {tmp_path}/env/lib/libv.so" in load["detail"]) == bool(code) and not (
        tmp_path / "env/share/p"
    ).exists()


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_installer_that_the_run_starts_adds_to_the_scratch_environment_and_replaces_nothing(
    tmp_path, python, installer
):
    pip_install(python, make_wheel(tmp_path, "base", {"base/__init__.py": "old"}))
    before = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "env").rglob("*")}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    command = [sys.executable, "-m", "pip"] if installer == "pip" else [tool("uv"), "pip", "install"]
    for name, code in [("fresh", 0), ("base", 1)]:
        new = make_wheel(tmp_path, name, {f"{name}/__init__.py": ""}, version="2.0")
        rest = ["install"] * (installer == "pip") + ["--no-index", str(new)]
        start = f"import subprocess, sys; subprocess.run([*{command}, '--python', sys.executable, *{rest}], check=True)"
        verify(wheel, "--python", python, "--run", f"{start}; import {name}", code=code)
        assert before == {
            path: path.is_file() and path.read_bytes() for path in (tmp_path / "env").rglob("*")
        }


def test_pythonpath_comes_before_a_distribution_and_after_the_wheel(tmp_path, python):
    pip_install(python, make_wheel(tmp_path, "base", {"base/__init__.py": "1 / 0"}))
    pip_install(python, make_wheel(tmp_path, "p", {"p.pth": str(tmp_path / "tree")}, version="0.9"))
    for name, source in [("base", ""), ("p", "1 / 0")]:
        (tmp_path / "tree" / name).mkdir(parents=True)
        (tmp_path / "tree" / name / "__init__.py").write_text(source)
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": "import base"}
    )
    assert (
        verify(wheel, "--python", python, env={"PYTHONPATH": str(tmp_path / "tree")})["load"]["status"]
        == "passed"
    )


@pytest.mark.parametrize(("name", "code"), [("other", 0), ("P", 1)])
def test_what_setup_py_develop_has_linked_is_replaced_too(tmp_path, python, name, code):
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/helper.py").touch()
    (site / f"{name}.egg-link").write_text(f"{tmp_path}/tree\n.")
    (site / "easy-install.pth").write_text(f"{tmp_path}/tree\n")
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": "import helper"}
    )
    verify(wheel, "--verify", "load", "--python", python, code=code)


def test_data_that_is_meant_for_the_site_folder_joins_the_wheels_other_files(tmp_path, python):
    packages = next(tmp_path.glob("env/lib/*/site-packages")).relative_to(tmp_path / "env")
    files = {f"p-1.0.data/data/{packages}/p/table": "", "p.pth": "import sys; sys.has_run = True"}
    files["p/__init__.py"] = "import sys; assert sys.has_run; open(__path__[0] + '/table')"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=files)
    assert verify(wheel, "--python", python)["load"]["status"] == "passed"


def test_a_distribution_without_a_record_is_in_the_site_folder_too(tmp_path, python):
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    for path, text in {"base-1.0-py3.egg-info/top_level.txt": "base\n", "base/table": ""}.items():
        (site / path).parent.mkdir()
        (site / path).write_text(text)
    init = {"p/__init__.py": "import sysconfig; open(sysconfig.get_path('purelib') + '/base/table')"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    assert verify(wheel, "--python", python)["load"]["status"] == "passed"


@pytest.mark.parametrize("record", ["installed-files.txt", "top_level.txt"])
@pytest.mark.parametrize(("name", "code"), [("other", 0), ("P", 1)])
def test_what_an_installer_older_than_wheels_has_left_is_replaced_too(tmp_path, python, record, name, code):
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / f"{name}-0.9-py3.egg-info").mkdir()
    names = "flat\nfolder\n" if record == "top_level.txt" else "../flat.py\n../folder/__init__.py\n"
    (site / f"{name}-0.9-py3.egg-info" / record).write_text(names)
    (site / "folder").mkdir()
    for path in "flat.py", "folder/__init__.py":
        (site / path).write_text("value = 1")
    ext = module(tmp_path, returning(0, "f"))
    for old in "flat", "folder":
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": f"from {old} import value"})
        verify(wheel, "--verify", "load", "--python", python, code=code)


@pytest.mark.parametrize(("name", "code"), [("listed", 0), ("stray", 1)])
def test_the_data_that_an_installer_older_than_wheels_has_listed_is_there(tmp_path, python, name, code):
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "base-1.0-py3.egg-info").mkdir()
    (site / "base-1.0-py3.egg-info/installed-files.txt").write_text("../../../../listed\nPKG-INFO\n")
    (tmp_path / "env" / name).touch()
    init = {"p/__init__.py": f"import sys; open(sys.prefix + '/{name}')"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    verify(wheel, "--verify", "load", "--python", python, code=code)

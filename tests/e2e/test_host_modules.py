"""The build machine's Python modules are hidden from the artifact."""

import os
import shutil
import threading
import tomllib

import pytest
from support import gpu
from support.build import compile_library, module, returning
from support.tools import rocwheel, tool, verify
from support.wheels import package

IMPORTERS = {
    "sys.path": "import sys; sys.path.append({folder}); import stray",
    "a package on sys.path": "import sys; sys.path.append({folder}); import front",
    "__path__": "__path__.append({folder}); from . import stray",
    "a spec": "from importlib import util; util.module_from_spec(util.spec_from_file_location('stray', {folder} + '/stray.so'))",
}


def make_strays(folder):
    stray = module(folder, returning(0, "f"), name="stray", suffix=".so")
    (folder / "front.py").write_text("import stray")
    return stray


def wheel_with(folder, source, **files):
    return package(folder, "p", module(folder, returning(0, "f")), extra={"p/__init__.py": source, **files})


@pytest.mark.parametrize("importer", IMPORTERS)
def test_a_hosts_extension_is_refused_to_the_wheel_and_not_to_another_distribution(tmp_path, importer):
    host = make_strays(tmp_path / "host").parent
    imports = IMPORTERS[importer].format(folder=repr(str(host)))
    (tmp_path / "site/other").mkdir(parents=True)
    (tmp_path / "site/other/__init__.py").write_text(imports)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    for source, code in [("import other", 0), (imports, 1)]:
        detail = verify(wheel_with(tmp_path, source), "--verify", "load", env=env, code=code)["load"][
            "detail"
        ]
        assert (str(host) in detail) == bool(code) and "--include" not in detail
    later = wheel_with(tmp_path, f"def later(): {imports}")
    assert str(host) in verify(later, "--run", "import p; p.later()", code=1)["run"]["detail"]


@pytest.mark.parametrize("importer", IMPORTERS)
@pytest.mark.parametrize(
    "cache", ["os.path.expanduser('~/.jit')", "os.environ.get('TRITON_CACHE_DIR', 'here')"]
)
def test_a_just_in_time_compiler_starts_with_an_empty_cache_and_may_import_from_it(tmp_path, importer, cache):
    built = make_strays(tmp_path / "built").parent
    make_strays(tmp_path / "home/.jit")
    source = f"import os, shutil\ndef compile(): shutil.copytree({str(built)!r}, {cache}); "
    wheel = wheel_with(tmp_path, source + IMPORTERS[importer].format(folder=f"os.path.abspath({cache})"))
    env = {"HOME": str(tmp_path / "home"), "TRITON_CACHE_DIR": str(tmp_path / "home/.jit")}
    assert verify(wheel, "--run", "import p; p.compile()", env=env)["run"]["status"] == "passed"


def test_the_hosts_python_source_is_hidden_from_the_wheel_and_not_from_the_users_tests(tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/helper.py").write_text("import p; origin = 'host'")
    adds = f"import sys; sys.path.insert(0, {str(tmp_path / 'host')!r})"
    (tmp_path / "site").mkdir()
    (tmp_path / "site/adds_it.py").write_text(adds)
    (tmp_path / "site/loads.py").write_text("def load(name): __import__(name)")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    for source, files, code in [
        (f"{adds}; import helper", {}, 1),
        (f"{adds}; import loads; loads.load('helper')", {}, 1),
        ("import helper", {"p.pth": str(tmp_path / "host")}, 1),
        (f"{adds}; import helper; assert helper.origin == 'wheel'", {"helper.py": "origin = 'wheel'"}, 0),
        ("import adds_it, helper", {}, 0),
    ]:
        load = verify(wheel_with(tmp_path, source, **files), "--verify", "load", env=env, code=code)["load"]
        assert (f"{tmp_path}/host/helper.py, which was hidden" in load["detail"]) == bool(code)
    assert verify(wheel_with(tmp_path, ""), "--run", f"{adds}; import helper")["run"]["status"] == "passed"


def test_a_library_that_the_users_tests_open_is_the_wheels_to_bring(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
    (tmp_path / "host/helper.py").write_text("import ctypes; ctypes.CDLL('libv.so')")
    flags = ["--run", f"import sys; sys.path.append({str(library.parent)!r}); import helper"]
    wheel, env = wheel_with(tmp_path, ""), {"LD_LIBRARY_PATH": str(library.parent)}
    assert "--include libv.so" in verify(wheel, *flags, env=env, code=1)["run"]["detail"]
    assert tomllib.loads(rocwheel("trace", wheel, *flags, env=env).stdout)["include"] == [str(library)]


@pytest.mark.parametrize(("policy", "code"), [("lightweight", 0), ("bundled", 1)])
def test_the_modules_of_the_hosts_rocm_are_there_only_if_the_policy_leaves_rocm_to_the_user(
    tmp_path, policy, code
):
    root = gpu.stand_in_root(tmp_path / "rocm-7")
    make_strays(root / "share/smi")
    (tmp_path / "rocm").symlink_to(root)
    wheel = wheel_with(
        tmp_path, IMPORTERS["a package on sys.path"].format(folder=repr(f"{tmp_path}/rocm/share/smi"))
    )
    verify(wheel, "--verify", "load", "--policy", policy, env={"ROCM_PATH": str(root)}, code=code)


def test_a_folder_whose_name_only_starts_as_a_site_folders_does_is_the_hosts(tmp_path):
    stray = module(tmp_path / "site-build", returning(0, "f"), name="stray")
    (tmp_path / "site").mkdir()
    init = {"p/__init__.py": IMPORTERS["sys.path"].format(folder=repr(str(stray.parent)))}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    load = verify(wheel, "--verify", "load", env={"PYTHONPATH": str(tmp_path / "site")}, code=1)["load"]
    assert str(stray) in load["detail"]


def test_a_cache_elsewhere_is_the_runs_own_only_if_the_run_has_filled_it(tmp_path):
    built, cache = make_strays(tmp_path / "built").parent, repr(str(tmp_path / "cache"))
    fill = f"import os, shutil; os.path.exists({cache}) or shutil.copytree('{built}', {cache}, copy_function=shutil.copy)"
    wheel = wheel_with(
        tmp_path, f"def compile(): {fill}; " + IMPORTERS["a package on sys.path"].format(folder=cache)
    )
    verify(wheel, "--run", "import p; p.compile()")
    assert "which was hidden" in verify(wheel, "--run", "import p; p.compile()", code=1)["run"]["detail"]


def test_a_trace_hides_no_module_and_names_the_hosts(tmp_path):
    host = make_strays(tmp_path / "host").parent
    wheel = wheel_with(tmp_path, IMPORTERS["a package on sys.path"].format(folder=repr(str(host))))
    text = rocwheel("trace", wheel, "--run", "import p").stdout
    assert f"#   {host}/front.py, by the artifact" in text and f"#   {host}/stray.so, by the artifact" in text


@pytest.mark.parametrize(
    "use",
    ["sys.path.append(host); import stray", "ctypes.CDLL(host + '/stray.so')"],
    ids=["import", "ctypes"],
)
def test_what_another_process_writes_meanwhile_is_the_hosts(tmp_path, use):
    built, host, signal = make_strays(tmp_path / "built").parent, tmp_path / "host", tmp_path / "signal"
    os.mkfifo(signal)

    def rebuild():
        with signal.open("w"):
            shutil.copytree(built, host, copy_function=shutil.copy)

    builder = threading.Thread(target=rebuild, daemon=True)
    builder.start()
    # The inode of the file that it removes is free for the builder.
    wait = f"host = '{host}'; tempfile.NamedTemporaryFile(dir='{tmp_path}').close(); open('{signal}').read()"
    wheel = wheel_with(tmp_path, f"import ctypes, sys, tempfile\ndef use(): {wait}; {use}")
    detail = verify(wheel, "--run", "import p; p.use()", code=1)["run"]["detail"]
    assert f"host's {host}/stray.so" in detail


@pytest.mark.parametrize(
    ("make", "code"),
    [
        ("subprocess.run([compiler, '-shared', '-xc', '/dev/null', '-o', path], check=True)", 0),
        ("subprocess.run(['cp', built, path], check=True)", 0),
        ("os.rename(shutil.copy(built, tempfile.mkdtemp(dir=os.path.dirname(path))), path)", 0),
        ("open(path, 'ab').write(b'.')", 1),
        ("os.utime(path)", 1),
    ],
)
def test_a_library_elsewhere_is_the_runs_own_only_if_it_has_written_all_of_it(tmp_path, make, code):
    built, path = (compile_library(tmp_path / folder / "libv.so", "") for folder in ("built", "cache"))
    names = f"built, path, compiler = '{built}', '{path}', '{tool('gcc')}'"
    source = f"import ctypes, os, shutil, subprocess, tempfile\ndef use(): {names}; {make}; ctypes.CDLL(path)"
    detail = verify(wheel_with(tmp_path, source), "--run", "import p; p.use()", code=code)["run"]["detail"]
    assert (f"host's {path}" in detail) == bool(code)

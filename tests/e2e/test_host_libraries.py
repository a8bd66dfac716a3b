"""The build machine's libraries are refused to whoever opens them for the artifact."""

import os

import pytest
from support.build import AT_LOAD, calling, compile_library, compile_program, module, returning
from support.tools import repair, rocwheel, verify
from support.wheels import PYTHON, package, vendored


def test_what_another_distribution_opens_is_not_the_wheels_leak(tmp_path):
    library = compile_library(tmp_path / "site/other/libcublasLt.so.13", "")
    opens = f"import ctypes; ctypes.CDLL({str(library)!r})"
    (library.parent / "__init__.py").write_text(opens)
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": "import other"})
    assert verify(wheel, env=env)["load"]["status"] == "passed"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": opens})
    assert "asked for libcublasLt.so.13" in verify(wheel, env=env, code=1)["load"]["detail"]


OPENERS = {
    "ctypes": "ctypes.CDLL({path!r}, {flags})",
    "cffi": "cffi.FFI().dlopen({path!r}, {flags})",
    "cffi's generated module": "_cffi_backend.FFI().dlopen({path!r}, {flags})",
    "libc through ctypes": "ctypes.CDLL('libc.so.6').dlopen({path!r}.encode(), {flags})",
    "libc through cffi": "(f := cffi.FFI()).cdef('long dlopen(char*, int);') or f.dlopen(None).dlopen({path!r}.encode(), {flags})",
}


def needing(opener, library):
    call = OPENERS[opener].format(path=str(library), flags=os.RTLD_NOW)
    return f"import _cffi_backend, cffi, ctypes\nassert ({call})\n"


def trying(opener, library, flags=os.RTLD_NOW):
    call = OPENERS[opener].format(path=str(library), flags=flags)
    return f"import _cffi_backend, cffi, contextlib, ctypes\nwith contextlib.suppress(OSError): {call}\n"


@pytest.mark.parametrize("opens", [None, *OPENERS])
def test_asking_whether_a_library_is_loaded_is_no_leak_and_excuses_none(tmp_path, opens):
    library = compile_library(tmp_path / "host/librocblas.so.5", "")
    code = trying("ctypes", library, os.RTLD_NOW | os.RTLD_NOLOAD) + (trying(opens, library) if opens else "")
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": code})
    load = verify(wheel, "--verify", "load", code=int(bool(opens)))["load"]
    assert load["detail"].count(f"asked for {library.name}") == bool(opens)
    assert (library.name in rocwheel("trace", wheel, "--run", "import p").stdout) == bool(opens)


@pytest.mark.parametrize("opener", OPENERS)
def test_a_hosts_library_is_refused_to_the_wheels_python_and_not_to_another_distributions(tmp_path, opener):
    library = compile_library(tmp_path / "host/libv.so", "")
    opens = needing(opener, library)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/other.py").write_text(opens)
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, is_own in [("import other", False), (opens, True)]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source})
        load = verify(wheel, "--verify", "load", env=env, code=int(is_own))["load"]
        assert (str(library) in load["detail"]) == is_own
        assert (str(library) in rocwheel("trace", wheel, "--run", "import p", env=env).stdout) == is_own


@pytest.mark.parametrize("link", [False, True])
def test_what_a_distributions_binary_seeks_for_the_wheel_is_the_wheels_to_bring(tmp_path, link):
    library = compile_library(tmp_path / "host/libv.so", "")
    seeks = 'void* dlopen(); int f(void) { return dlopen("libv.so", 2) != 0; }'
    module(tmp_path / "site", seeks, name="core")
    module(
        tmp_path / "site",
        seeks,
        name="finds_its_own",
        runpath=compile_library(tmp_path / "its/libv.so", "").parent,
    )
    (tmp_path / "site/other.py").write_text("import core; assert core.f()")
    (tmp_path / "link").symlink_to("site")
    ext, site = (
        module(tmp_path, returning(0, "f")),
        {"PYTHONPATH": str(tmp_path / ("link" if link else "site"))},
    )
    env = {**site, "LD_LIBRARY_PATH": str(library.parent)}

    def wheel(source):
        return package(tmp_path, "p", ext, extra={"p/__init__.py": source})

    verify(wheel("import finds_its_own; assert finds_its_own.f()"), "--verify", "load", env=site)
    verify(wheel("import other"), "--verify", "load", env=env)
    assert "libv.so" not in rocwheel("trace", wheel("import other"), "--run", "import p", env=env).stdout
    needy = wheel("import core; assert core.f()")
    assert "asked for libv.so" in verify(needy, "--verify", "load", env=env, code=1)["load"]["detail"]
    (tmp_path / "policy.toml").write_text(rocwheel("trace", needy, "--run", "import p", env=env).stdout)
    assert vendored(repair(needy, "--policy", tmp_path / "policy.toml", "--verify", "load", env=site))


@pytest.mark.parametrize(
    "opens",
    [
        "from concurrent import futures; futures.ThreadPoolExecutor().submit(ctypes.CDLL, path).result()",
        "import subprocess; subprocess.run([sys.executable, '-c', f'import ctypes; ctypes.CDLL({path!r})'], check=True)",
        "sys.callback = lambda: ctypes.CDLL(path); import calls_back",
        "import cffi; sys.callback = lambda: cffi.FFI().dlopen(path); import calls_back",
    ],
)
def test_an_open_that_is_handed_on_is_still_that_of_whoever_wanted_it(tmp_path, opens):
    library = compile_library(tmp_path / "host/libv.so", "")
    opens = f"import ctypes, sys; path = {str(library)!r}; {opens}"
    (tmp_path / "site").mkdir()
    (tmp_path / "site/other.py").write_text(opens)
    (tmp_path / "site/calls_back.py").write_text("import sys; sys.callback()")
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, code in [("import other", 0), (opens, 1)]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source})
        load = verify(wheel, "--verify", "load", env=env, code=code)["load"]
        assert (f"opens the host's {library}" in load["detail"]) == bool(code)


def test_what_a_library_that_the_run_has_written_links_is_still_the_hosts(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", returning(1))
    inner = compile_library(tmp_path / "libinner.so", calling("v"), needs=[library], rpath=library.parent)
    write = f"path = tempfile.mkdtemp() + '/libinner.so'; open(path, 'wb').write({inner.read_bytes()!r})"
    init = {"p/__init__.py": f"import ctypes, tempfile; {write}; ctypes.CDLL(path)"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    assert "libinner.so asked for libv.so" in verify(wheel, "--verify", "load", code=1)["load"]["detail"]


def test_a_wheels_script_is_its_own_code(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
    opens = needing("ctypes", library)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/other.py").write_text(opens)
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, code in [("import other, p", 0), (opens, 1)]:
        wheel = package(tmp_path, "p", ext, extra={"p-1.0.data/scripts/tool": "#!python\n" + source})
        detail = verify(wheel, "--run-program", "tool", env=env, code=code)["run"]["detail"]
        assert (str(library) in detail) == bool(code)


def test_a_program_that_the_wheel_starts_may_open_what_it_needs(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
    tool = compile_program(
        tmp_path / "host/tool", f'void* dlopen(); int main() {{ return !dlopen("{library}", 2); }}'
    )
    init = f"import subprocess; subprocess.run({str(tool)!r}, check=True)"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": init})
    assert verify(wheel, "--verify", "load")["load"]["status"] == "passed"


@pytest.mark.parametrize("name", ["libv.so", "librocblas.so.5"])
def test_a_library_that_the_run_has_written_is_not_the_hosts_and_a_link_to_one_is(tmp_path, name):
    library = compile_library(tmp_path / "host" / name, "")
    ext = module(tmp_path, returning(0, "f"))
    write = f"open(path, 'wb').write({library.read_bytes()!r})"
    by_number = "path = f'/proc/self/fd/{{{}}}'"
    for make, code in [
        (write, 0),
        (f"os.symlink({str(library)!r}, path)", 1),
        (by_number.format('os.memfd_create("v")') + "; " + write, 0),
        (by_number.format(f'os.open("{library}", 0)'), 1),
    ]:
        init = (
            f"import ctypes, os, tempfile; path = tempfile.mkdtemp() + '/{name}'; {make}; ctypes.CDLL(path)"
        )
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
        detail = verify(wheel, "--verify", "load", code=code)["load"]["detail"]
        assert ("the artifact's code" in detail) == bool(code)


def test_another_distributions_try_does_not_excuse_the_wheels_own(tmp_path):
    library = compile_library(tmp_path / "host/librocblas.so.5", "")
    tries = f"import contextlib, ctypes\nwith contextlib.suppress(OSError): ctypes.CDLL({str(library)!r})"
    (tmp_path / "site").mkdir()
    (tmp_path / "site/other.py").write_text(tries)
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, code, status in [("import other", 0, "passed"), ("import other\n" + tries, 1, "failed")]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source})
        assert verify(wheel, "--verify", "load", env=env, code=code)["load"]["status"] == status


def test_another_tools_wheel_may_try_a_library_and_do_without(tmp_path):
    v = compile_library(tmp_path / "host/libv.so", "")
    ext = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'dlopen("{v}", 2)'))
    load = verify(package(tmp_path, "p", ext, tag=f"{PYTHON}-manylinux_2_34_{os.uname().machine}"))["load"]
    assert load["status"] == "passed" and "asked for the host's libv.so, and did without it" in load["detail"]
    needy = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'if (!dlopen("{v}", 2)) abort()'))
    wheel = package(tmp_path, "p", needy, tag=f"{PYTHON}-manylinux_2_34_{os.uname().machine}")
    assert f"opens the host's {v}" in verify(wheel, code=1)["load"]["detail"]


@pytest.mark.parametrize(("starts", "code"), [("at import", 0), ("when called", 1)])
def test_a_distributions_worker_opens_for_whoever_it_was_started_for(tmp_path, starts, code):
    library = compile_library(tmp_path / "host/libv.so", "")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/worker.py").write_text(needing("ctypes", library))
    start = (
        "import subprocess, sys\ndef start(): subprocess.run([sys.executable, '-m', 'worker'], check=True)\n"
    )
    (tmp_path / "site/other.py").write_text(start + "start()" * (starts == "at import"))
    init = {"p/__init__.py": "import other\n" + "other.start()" * (starts == "when called")}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    load = verify(wheel, "--verify", "load", env={"PYTHONPATH": str(tmp_path / "site")}, code=code)["load"]
    assert (str(library) in load["detail"]) == bool(code)

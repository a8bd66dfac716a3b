"""What the load check imports and says; the clean room for files and variables; and `rocwheel trace`."""

import os
import sys
import tomllib

import pytest
from support import gpu
from support.build import SUFFIX, calling, compile_library, compile_program, module, returning
from support.tools import repair, rocwheel, run, verify
from support.wheels import PYTHON, package, vendored

AT_LOAD = "__attribute__((constructor)) static void start(void) {{ {}; }}\n"


def test_a_private_module_that_binds_but_cannot_be_imported_alone_passes(tmp_path):
    code = (
        'void* PyImport_ImportModule(); void* PyInit__impl(void) { return PyImport_ImportModule("p.front"); }'
    )
    private = compile_library(tmp_path / f"_impl{SUFFIX}", code, soname="")
    extra = {"p/front.py": "raise ImportError('import me first')"}
    load = verify(package(tmp_path, "p", private, extra=extra))["load"]
    assert load["status"] == "passed" and load["opened_binaries"]
    # One that does not bind still fails, as does the package that a user imports.
    unbound = module(tmp_path / "b", calling("never_built"), name="_impl")
    assert "never_built" in verify(package(tmp_path, "p", unbound), code=1)["load"]["detail"]
    wheel = package(tmp_path, "p", private, extra={"p/__init__.py": "1 / 0"})
    assert "import p: ZeroDivisionError" in verify(wheel, code=1)["load"]["detail"]


@pytest.mark.parametrize("others", [0, 1])
def test_a_crash_that_another_order_of_loading_hides_is_found(tmp_path, others):
    # Opened alone, libinner binds `value` to its own. Opened through libouter, it gets that one's.
    code = "int value = 1;" + AT_LOAD.format("if (!value) *(volatile int*)0 = 1")
    inner = compile_library(tmp_path / "f/libinner.so", code)
    compile_library(tmp_path / "f/libouter.so", "int value = 0;", needs=[inner], rpath="$ORIGIN")
    for _ in range(others):
        compile_library(tmp_path / "f/libanother.so", "", needs=[inner], rpath="$ORIGIN")
    detail = verify(tmp_path / "f", code=1)["load"]["detail"]
    assert "SIGSEGV" in detail and "libouter.so" in detail


def test_one_cause_is_said_once(tmp_path):
    gone = compile_library(tmp_path / "libgone.so", returning(1))
    modules = [module(tmp_path, calling("v"), name=f"m{i}", needs=[gone]) for i in range(6)]
    wrapped = "try:\n from . import m0\nexcept ImportError as e:\n raise RuntimeError('=\\n' * 3) from e"
    wheel = package(tmp_path, "p", *modules, extra={"p/__init__.py": wrapped})
    lines = [line for line in verify(wheel, code=1)["load"]["detail"].splitlines() if line[:3] != "  |"]
    assert len(lines) == 1 and "libgone.so: cannot open" in lines[0] and "and 4 more" in lines[0]


@pytest.mark.parametrize("wrapping", ["raise RuntimeError('no') from None", "raise SystemExit('no')"])
def test_an_absent_rocm_is_a_skip_however_the_package_wraps_it(tmp_path, wrapping):
    runtime = compile_library(tmp_path / "rocm/librocsolver.so.9", returning(1))
    init = f"try:\n from . import ext\nexcept ImportError:\n ext = None\nif not ext:\n {wrapping}"
    wheel = package(
        tmp_path, "p", module(tmp_path, calling("v"), needs=[runtime]), extra={"p/__init__.py": init}
    )
    load = verify(wheel, "--policy", "lightweight")["load"]
    assert load["status"] == "skipped" and "librocsolver.so.9" in load["detail"]


def test_a_provider_that_is_installed_but_lacks_the_library_fails(tmp_path):
    library = compile_library(tmp_path / "rocm/librocsolver.so.9", returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library]))
    lent = repair(wheel, "--policy", "torch", "--add-path", library.parent, "--verify", "none")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert verify(lent, env=env)["load"]["status"] == "skipped"
    (tmp_path / "site/torch/lib").mkdir(parents=True)
    (tmp_path / "site/torch/__init__.py").touch()
    assert verify(lent, env=env)["load"]["status"] == "skipped"  # It is a build for the CPU.
    (tmp_path / "site/torch/lib/libtorch_hip.so").touch()
    assert "does not hold librocsolver.so.9" in verify(lent, env=env, code=1)["load"]["detail"]
    library.rename(tmp_path / "site/torch/lib/librocsolver.so")
    assert verify(lent, env=env)["load"]["status"] == "passed"


def test_the_wheels_own_files_in_a_providers_folder_do_not_make_it_installed(tmp_path):
    library = compile_library(tmp_path / "rocm/librocsolver.so.9", returning(1))
    ext = module(tmp_path, calling("v"), needs=[library])
    wheel = package(tmp_path, "p", ext, extra={"torch/lib/plugins/mine.txt": ""})
    load = verify(wheel, "--policy", "torch")["load"]
    assert load["status"] == "skipped" and "librocsolver.so.9" in load["detail"]


def test_each_back_end_is_opened_alone_and_none_is_demanded(tmp_path):
    # Each aborts if another has been in the process.
    code = "".join(returning(0, f"kernel{i}") for i in range(8))
    code += AT_LOAD.format('if (getenv("CHOSEN")) abort(); setenv("CHOSEN", "", 1)')
    code = "char* getenv();" + code
    needs = {"cpu": None, "plain": None, "rocm9": "librocsolver.so.9", "cuda": "libcudart.so.99"}

    def wheel(folder, extra=""):
        files = [
            compile_library(
                folder / f"libk_{name}.so",
                code + (extra if name == "plain" else ""),
                needs=[compile_library(folder / "absent" / need, "")] if need else [],
            )
            for name, need in needs.items()
        ]
        init = "import ctypes; ctypes.CDLL(__path__[0] + '/libk_cpu.so')"
        return package(folder, "p", *files, extra={"p/__init__.py": init})

    flags = ["--policy", "lightweight", "--verify", "load"]
    load = verify(wheel(tmp_path), *flags)["load"]
    assert load["status"] == "passed" and load["detail"].splitlines()[1:] == [
        "back ends opened, each in its own process: libk_cpu.so, libk_plain.so",
        "back ends skipped, since this machine lacks what they need: libk_rocm9.so",
        "back ends skipped, since they are for another vendor's GPUs: libk_cuda.so",
    ]
    # A PyTorch that is for another back end is not this one's fault, and the host's copy is not taken instead.
    (tmp_path / "site/torch/lib").mkdir(parents=True)
    (tmp_path / "site/torch/__init__.py").touch()
    env = {"PYTHONPATH": str(tmp_path / "site"), "LD_LIBRARY_PATH": str(tmp_path / "absent")}
    load = verify(wheel(tmp_path), "--policy", "torch", env=env)["load"]
    assert load["status"] == "passed" and "lacks what they need: libk_rocm9.so" in load["detail"]
    load = verify(wheel(tmp_path / "broken", calling("never_built")), *flags, code=1)["load"]
    assert "libk_plain.so" in load["detail"] and "never_built" in load["detail"]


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


STARTERS = {
    "a thread": "from concurrent import futures; futures.ThreadPoolExecutor().submit(__import__, {!r}).result()",
    "a fork": "import os\nif not os.fork():\n import {}\n os._exit(0)\nassert not os.wait()[1]",
    "a new Python": "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import {}'], check=True)",
    "a spawned worker": "import multiprocessing as m\nw = m.get_context('spawn').Process(target=__import__, args=[{!r}])\n"
    "w.start(); w.join(); assert not w.exitcode",
}


@pytest.mark.parametrize("starter", STARTERS)
def test_what_the_wheel_starts_sees_it_installed_and_the_host_hidden(tmp_path, starter):
    library = compile_library(tmp_path / "host/libv.so", "")
    opens = needing("ctypes", library)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/other.py").write_text(opens)
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.is_customized = True")
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, code in [("import other, sys; assert sys.is_customized", 0), (opens, 1)]:
        files = {"p/__init__.py": STARTERS[starter].format("_worker"), "_worker.py": source}
        load = verify(package(tmp_path, "p", ext, extra=files), "--verify", "load", env=env, code=code)[
            "load"
        ]
        assert (str(library) in load["detail"]) == bool(code)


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


@pytest.mark.parametrize("leak", [None, "librocblas.so.5", "rocblas/library/TensileLibrary.dat"])
def test_clearing_the_environment_is_no_fault_and_hides_none(tmp_path, leak):
    file = compile_library(tmp_path / "host/lib" / (leak or "unused"), "")
    use = f'fopen("{file}", "r")' if file.suffix == ".dat" else f'dlopen("{file}", 2)'
    ext = module(tmp_path, f"int f(void) {{ {use if leak else ''}; return 0; }}")
    init = "import os; os.environ.clear(); from . import ext; ext.f()"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
    load = verify(wheel, "--verify", "load", code=int(bool(leak)))["load"]
    assert (str(file) in load["detail"]) == bool(leak)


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


def test_the_python_of_another_environment_has_neither_the_wheel_nor_its_rules(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    tool = f"import ctypes, importlib.util as u; ctypes.CDLL({str(library)!r}); assert not u.find_spec('p')"
    init = f"import subprocess; subprocess.run([{str(tmp_path / 'venv/bin/python')!r}, '-c', {tool!r}], check=True)"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": init})
    assert verify(wheel, "--verify", "load")["load"]["status"] == "passed"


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


IMPORTERS = {
    "sys.path": "import sys; sys.path.append({folder!r}); import stray",
    "a package on sys.path": "import sys; sys.path.append({folder!r}); import front",
    "__path__": "__path__.append({folder!r}); from . import stray",
    "a spec": "from importlib import util; util.module_from_spec(util.spec_from_file_location('stray', {file!r}))",
}


@pytest.mark.parametrize("importer", IMPORTERS)
def test_a_hosts_extension_is_refused_to_the_wheel_and_not_to_another_distribution(tmp_path, importer):
    stray = module(tmp_path / "host", returning(0, "f"), name="stray")
    (stray.parent / "front.py").write_text("import stray")
    imports = IMPORTERS[importer].format(folder=str(stray.parent), file=str(stray))
    (tmp_path / "site/other").mkdir(parents=True)
    (tmp_path / "site/other/__init__.py").write_text(f"def compile(): {imports}")
    ext, env = module(tmp_path, returning(0, "f")), {"PYTHONPATH": str(tmp_path / "site")}
    for source, code in [("import other; other.compile()", 0), (imports, 1)]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source})
        detail = verify(wheel, "--verify", "load", env=env, code=code)["load"]["detail"]
        assert (str(stray) in detail) == bool(code) and "--include" not in detail
    # A just-in-time compiler imports from its cache in the same ways.
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": f"def compile(): {imports}"})
    assert verify(wheel, "--run", "import p; p.compile()")["run"]["status"] == "passed"


def test_a_folder_whose_name_only_starts_as_a_site_folders_does_is_the_hosts(tmp_path):
    stray = module(tmp_path / "site-build", returning(0, "f"), name="stray")
    (tmp_path / "site").mkdir()
    init = {"p/__init__.py": IMPORTERS["sys.path"].format(folder=str(stray.parent))}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    load = verify(wheel, "--verify", "load", env={"PYTHONPATH": str(tmp_path / "site")}, code=1)["load"]
    assert str(stray) in load["detail"]


def test_an_extension_that_is_installed_as_editable_is_not_the_hosts(tmp_path):
    editable = module(tmp_path / "source", returning(0, "f"), name="editable")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"""
import importlib.util, sys
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, {str(editable)!r}) if name == "editable" else None
sys.meta_path.append(Finder)
""")
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f")), extra={"p/__init__.py": "import editable"}
    )
    load = verify(wheel, "--verify", "load", env={"PYTHONPATH": str(tmp_path / "site")})["load"]
    assert load["status"] == "passed"


def test_a_library_that_the_run_has_written_is_not_the_hosts_and_a_link_to_one_is(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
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
            f"import ctypes, os, tempfile; path = tempfile.mkdtemp() + '/libv.so'; {make}; ctypes.CDLL(path)"
        )
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
        detail = verify(wheel, "--verify", "load", code=code)["load"]["detail"]
        assert ("opens the host's" in detail) == bool(code)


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


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("lib/rocblas/library/TensileLibrary.dat", 'fopen("{}", "r")'),
        ("include/hip/hip_runtime.h", 'open("{}", 0)'),
        ("lib/rocfft/1.0/rocfft_rtc_helper", 'system("{} --version")'),
    ],
)
def test_a_rocm_file_of_the_host_is_refused_with_who_asked(tmp_path, path, use):
    file = tmp_path / "host" / path
    file.parent.mkdir(parents=True)
    file.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran")
    file.chmod(0o755)
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f") + AT_LOAD.format(use.format(file))))
    assert (
        f"p/ext{SUFFIX} asked for {file}, which only the host has" in verify(wheel, code=1)["load"]["detail"]
    )
    assert not (tmp_path / "ran").exists()
    # Where ROCm is the host's, so are its files. The user's own code may read what it likes.
    assert verify(wheel, "--policy", "lightweight")["load"]["status"] == "passed"
    plain = package(tmp_path, "q", module(tmp_path, returning(0, "f")))
    assert verify(plain, "--run", f"open({str(file)!r})")["run"]["status"] == "passed"


def test_a_header_of_the_host_is_no_leak_if_the_wheel_has_its_own(tmp_path):
    header = tmp_path / "host/include/hip/hip_runtime.h"
    header.parent.mkdir(parents=True)
    header.touch()
    ext = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'if (open("{header}", 0) >= 0) abort()'))
    wheel = package(tmp_path, "p", ext, extra={"p/include/hip/hip_runtime.h": ""})
    assert verify(wheel)["load"]["status"] == "passed"
    namesake = package(tmp_path, "p", ext, extra={"p/include/mine/hip_runtime.h": ""})
    assert "which only the host has" in verify(namesake, code=1)["load"]["detail"]


def test_no_variable_that_steers_rocm_gets_in_and_its_caches_are_private(tmp_path):
    steering = ["HIPBLASLT_EXT_OP_LIBRARY_PATH", "HIPDNN_PLUGIN_DIR", "ROCPROFILER_METRICS_PATH", "LLVM_PATH"]
    steering += [
        "HIPRTC_COMPILE_OPTIONS_APPEND",
        "AMD_COMGR_DRIVER_OPTIONS_APPEND",
        "CPATH",
        "AMD_COMGR_CACHE_DIR",
    ]
    kept = ["HIP_VISIBLE_DEVICES", "AMD_LOG_LEVEL", "MY_SETTING"]
    code = (
        f"import os; assert {{name for name, value in os.environ.items() if value == '/mine'}} == set({kept})"
    )
    code += "; assert os.environ['AMD_COMGR_CACHE_DIR']"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    (tmp_path / "a b").mkdir()
    env = {**dict.fromkeys(steering + kept, "/mine"), "TMPDIR": str(tmp_path / "a b")}
    assert verify(wheel, "--run", code, env=env)["run"]["detail"] == "the code ran to its end"


def test_only_the_clean_rooms_own_files_are_not_synced(tmp_path):
    # The kernel refuses to sync a pipe, which shows whether it was asked.
    code = f"""
import os
def reaches_kernel(path, sync):
    os.mkfifo(path)
    try:
        sync(os.open(path, os.O_RDWR))
    except OSError:
        return True
for sync in os.fsync, os.fdatasync:
    assert not reaches_kernel(os.environ["ROCFFT_RTC_CACHE_PATH"] + sync.__name__, sync)
    assert reaches_kernel({str(tmp_path)!r} + "/" + sync.__name__, sync)
"""
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert verify(wheel, "--run", code)["run"]["status"] == "passed"


def test_polling_a_closed_descriptor_gets_the_kernels_answer_after_a_rest(tmp_path):
    code = """
import ctypes, select, struct, time
libc = ctypes.CDLL(None)
for poll in libc.poll, libc.__poll_chk:
    files = ctypes.create_string_buffer(struct.pack("ihh", 999, select.POLLIN, 0), 8)
    began = time.monotonic()
    assert [poll(files, ctypes.c_ulong(1), 1000, ctypes.c_size_t(8)) for _ in range(20)] == [1] * 20
    assert struct.unpack("ihh", files)[2] == select.POLLNVAL and time.monotonic() - began >= 0.02
"""
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert verify(wheel, "--run", code)["run"]["status"] == "passed"


def test_trace_prints_the_policy_that_makes_the_wheel_whole(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    helper = compile_library(lib / "libhelper.so", "")
    compile_library(lib / "libplug.so.1", "", needs=[helper], rpath="$ORIGIN")
    extra = compile_library(tmp_path / "elsewhere/libextra.so", "")
    (lib / "rocrand tables").mkdir()
    (lib / "rocrand tables/sobol.dat").touch()
    code = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    int v(void) {
      Dl_info self; char path[4096], name[99];
      dladdr(v, &self);
      sprintf(path, "%.*s/rocrand tables/sobol.dat", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
      sprintf(name, "lib%s.so.%d", getenv("PLUG"), 1);
      return dlopen(name, 2) && fopen(path, "r") && dlopen("libm.so.6", 2) && fopen("/proc/cpuinfo", "r")
          && fopen(getenv("LOG"), "w");
    }
    """.replace("int v(void)", "char* getenv(); int v(void)")
    rocrand = compile_library(lib / "librocrand.so.1", code, rpath="$ORIGIN")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[rocrand], rpath=lib))
    use = ["--run", "import p.ext, ctypes; assert p.ext.f() == 1; ctypes.CDLL('libextra.so')"]
    settings = {"PLUG": "plug", "LOG": str(tmp_path / "log")}
    env = {**settings, "LD_LIBRARY_PATH": str(extra.parent)}
    text = rocwheel("trace", wheel, *use, env=env).stdout
    policy = tomllib.loads(text)
    assert settings["LOG"] not in text and "cpuinfo" not in text
    assert policy["include"] == [str(extra)] and list(policy["catalogue"]) == ["rocrand"]
    assert [item["names"] for item in policy["catalogue"]["rocrand"]["dlopen"]] == [["libplug.so.1"]]
    assert [item["from"] for item in policy["catalogue"]["rocrand"]["data"]] == [["rocrand tables"]]

    rocwheel("repair", wheel, "-w", tmp_path / "refused", *use, env=env, code=1)
    (tmp_path / "policy.toml").write_text(text)
    whole = repair(wheel, "--policy", tmp_path / "policy.toml", *use, env=settings)
    assert "rocrand tables/sobol.dat" in vendored(whole)
    assert (
        "It opened nothing"
        in rocwheel("trace", wheel, "--policy", tmp_path / "policy.toml", *use, env=env).stdout
    )


def test_trace_needs_code_and_still_prints_when_it_fails(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert "--run" in rocwheel("trace", wheel, code=2).stderr
    result = rocwheel("trace", wheel, "--run", "1 / 0", code=1)
    assert tomllib.loads(result.stdout)["extends"] == "bundled" and "ZeroDivisionError" in result.stderr

"""Each rule by which `load` lets a failure go, with a near miss that it must not let go."""

import os
import platform
import re
import sys
import sysconfig

import pytest
from support.build import SUFFIX, calling, compile_library, compile_program, module, returning
from support.tools import PROGRAM, ROOT, audit, hiding, python, refusal, repair, rocwheel, run, tool, verify
from support.wheels import PYTHON, install, make_wheel, package

FINISHED = f"{PYTHON}-manylinux_2_36_{platform.machine()}"
PRELOAD = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so')\n"


def load(wheel, status, *flags, **options):
    """Returns the detail of a load check that must have this status."""
    check = verify(wheel, *flags, code=int(status == "failed"), **options)["load"]
    assert check["status"] == status, check
    return check["detail"]


def stating(folder, text):
    (folder / "stated.toml").write_text(f'extends = "bundled"\n{text}')
    return "--policy", folder / "stated.toml"


def starting_with(folder, name, body):
    """An extension module whose entry point runs this C."""
    declared = "void *PyImport_ImportModule(), *PyExc_ImportError; void PyErr_Clear(), PyErr_SetString();"
    code = f"extern {declared} void* PyInit_{name}(void) {{ {body}; return 0; }}"
    return compile_library(folder / f"{name}{SUFFIX}", code, soname="")


@pytest.fixture
def ext(tmp_path):
    return module(tmp_path, returning(0, "f"))


@pytest.fixture
def core(tmp_path):
    return compile_library(tmp_path / "libcore.so", returning(1))


@pytest.mark.parametrize(
    ("files", "statement", "works"),
    [
        ({"p/__init__.py": PRELOAD}, "import p.ext", True),
        ({"p/api.py": PRELOAD + "from . import ext"}, "import p.api", True),
        ({"p/util.py": "def score(): pass\ndef load_library_config(): pass"}, "import p.ext", False),
        ({"p/api.py": f"def never_called():\n {PRELOAD} from . import ext"}, "import p.api, p.ext", False),
        ({"p/api.py": PRELOAD + "# for ext"}, "import p.ext", False),
    ],
)
def test_a_library_on_no_search_path_is_judged_as_the_loader_does(tmp_path, core, files, statement, works):
    wheel = package(
        tmp_path, "p", core, module(tmp_path, calling("v"), needs=[core]), extra=files, tag=FINISHED
    )
    python(install(wheel), statement, exits=int(not works))
    detail = load(wheel, "passed" if works else "failed")
    assert works or ("libcore.so: cannot open" in detail and "all symbols bound" not in detail)


def test_one_module_does_not_bring_the_library_for_another(tmp_path, core):
    sound = module(tmp_path, calling("v"), name="a", needs=[core], rpath="$ORIGIN")
    astray = module(tmp_path, calling("v"), name="b", needs=[core])
    wheel = package(tmp_path, "p", core, sound, astray, extra={"p/__init__.py": "x = 1"}, tag=FINISHED)
    assert load(wheel, "failed").startswith("import p.b: ImportError: libcore.so")


def test_the_audit_says_what_it_assumes_and_a_policy_states_it(tmp_path, core):
    other = compile_library(tmp_path / "libother.so", "")
    plugin = compile_library(tmp_path / "libplugin.so", calling("v"), needs=[core])
    wheel = package(tmp_path, "p", core, other, plugin, tag=FINISHED)
    (finding,) = audit(wheel, "--check")["findings"]
    assert finding["code"] == "unreachable-library" and "assumed" in finding["message"]
    assert "[unreachable-library]" in verify(wheel, "--verify", "static")["static"]["detail"]
    assert "loaded_first" in load(wheel, "failed")
    load(wheel, "passed", *stating(tmp_path, 'loaded_first = ["core"]'))
    load(wheel, "failed", *stating(tmp_path, 'loaded_first = ["other"]'))


def test_a_library_that_its_own_module_prepares_for_loads(tmp_path, core):
    plugin = compile_library(tmp_path / "libplugin.so", calling("v"))
    opens = "import ctypes, os\nfor name in 'core', 'plugin':\n ctypes.CDLL(f'{os.path.dirname(__file__)}/lib{name}.so', os.RTLD_GLOBAL)"
    assert "does when p.api" in load(
        package(tmp_path, "p", core, plugin, extra={"p/api.py": opens}), "passed"
    )
    assert "undefined symbol: v" in load(
        package(tmp_path, "p", core, plugin, extra={"p/api.py": "# plugin"}), "failed"
    )


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_plug_in_may_use_what_its_program_links(tmp_path, is_linked):
    core = compile_library(tmp_path / "app/libcore.so", returning(1))
    compile_library(tmp_path / "app/libplugin.so", calling("v"))
    code = 'void* dlopen(); int main() { return !dlopen("libplugin.so", 2); }'
    program = compile_program(tmp_path / "app/host", code, needs=[core] * is_linked, runpath="$ORIGIN")
    run(program, code=int(not is_linked))
    assert "libplugin.so" in load(program.parent, "passed" if is_linked else "failed")


def test_only_a_policy_excuses_a_package_that_another_must_import(tmp_path, ext):
    init = "import sys\nif 'front' not in sys.modules:\n raise ImportError('import front first')"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
    assert "import front first" in refusal(wheel)
    stated, env = stating(tmp_path, '[imported_by]\np = "front"'), {"PYTHONPATH": str(tmp_path / "site")}
    assert "front imports it, and that is not installed" in load(wheel, "skipped", *stated)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/front.py").touch()
    load(repair(wheel, *stated, env=env), "passed", env=env)
    always = package(tmp_path, "p", ext, extra={"p/__init__.py": init.replace("front", "nothing", 1)})
    load(always, "failed", *stated, env=env)


@pytest.mark.parametrize(
    ("name", "files", "status"),
    [
        ("_impl", {}, "passed"),
        ("impl", {}, "failed"),
        ("_impl", {"p/api.py": "from . import _impl"}, "failed"),
    ],
)
def test_only_a_private_module_that_no_import_reaches_may_raise(tmp_path, name, files, status):
    raising = starting_with(tmp_path, name, 'PyErr_SetString(PyExc_ImportError, "not like this")')
    assert "not like this" in load(package(tmp_path, "p", raising, extra=files), status)


ONLY_AT_THE_TOP = """
#include <Python.h>
static int run(PyObject* module) {
  if (strcmp(PyModule_GetName(module), "impl") == 0 && !getenv("BROKEN")) return 0;
  PyErr_SetString(PyExc_ImportError, "not by this name");
  return -1;
}
static PyModuleDef_Slot slots[] = {{Py_mod_exec, run}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "impl", .m_slots = slots};
PyObject* PyInit_impl(void) { return PyModuleDef_Init(&definition); }
"""
AT_THE_TOP = "sys.path.insert(0, __path__[0])\ntry:\n import impl as native\nexcept ImportError:\n pass"


@pytest.mark.parametrize(
    ("before", "status"), [("import sys", "passed"), ("import os, sys; os.environ['BROKEN'] = '1'", "failed")]
)
def test_an_extension_may_be_one_that_its_package_imports_by_another_name(tmp_path, before, status):
    source = ONLY_AT_THE_TOP.replace("<Python.h>", f'"{sysconfig.get_path("include")}/Python.h"')
    impl = compile_library(tmp_path / f"impl{SUFFIX}", source, soname="")
    detail = load(package(tmp_path, "p", impl, extra={"p/__init__.py": f"{before}\n{AT_THE_TOP}"}), status)
    assert ("does when p is imported" if status == "passed" else "not by this name") in detail


SWALLOWS = "try:\n import numpy\nexcept ImportError:\n numpy = None\n"


@pytest.mark.parametrize(
    ("rest", "requires", "status"),
    [
        ("if numpy is None:\n raise ImportError('a dependency is missing')", True, "skipped"),
        ("if numpy is None:\n raise ImportError('a dependency is missing')", False, "failed"),
        ("raise ImportError('the native library is missing')", True, "failed"),
        ("raise ImportError('the native library is missing')", False, "failed"),
        ("from .ext import absent", True, "failed"),
    ],
)
def test_a_swallowed_import_is_the_cause_only_if_the_error_goes_with_it(
    tmp_path, ext, rest, requires, status
):
    init = (SWALLOWS + rest).replace("numpy", "not_numpy")
    wheel = package(
        tmp_path, "p", ext, extra={"p/__init__.py": init}, metadata="Requires-Dist: Not.NumPy\n" * requires
    )
    load(wheel, status)


@pytest.mark.parametrize(
    ("message", "status"), [("not_here.core failed to import", "skipped"), ("no table", "failed")]
)
def test_c_code_may_put_its_own_error_for_an_absent_module(tmp_path, message, status):
    body = f'PyImport_ImportModule("not_here.core"); PyErr_Clear(); PyErr_SetString(PyExc_ImportError, "{message}")'
    load(package(tmp_path, "p", starting_with(tmp_path, "ext", body)), status)


def test_one_extension_may_be_for_an_extra_but_not_the_only_one(tmp_path, ext):
    plotting = starting_with(tmp_path, "plot", 'PyImport_ImportModule("not_here")')
    assert "needs more than the wheel requires" in load(package(tmp_path, "p", ext, plotting), "passed")
    load(package(tmp_path, "p", plotting), "skipped")
    load(package(tmp_path, "p", ext, plotting, metadata="Requires-Dist: not-here\n"), "skipped")


def test_an_absent_rocm_does_not_excuse_another_library(tmp_path):
    rocm = compile_library(tmp_path / "gone/librocsolver.so.9", "")
    lost = compile_library(tmp_path / "gone/liblost.so", "")
    first = module(tmp_path, returning(0, "f"), name="first", needs=[rocm])
    second = module(tmp_path, returning(0, "f"), name="second", needs=[lost, rocm])
    init = {"p/__init__.py": "try:\n from . import first\nexcept ImportError:\n pass\nfrom . import second"}
    assert "liblost.so" in load(
        package(tmp_path, "p", first, second, extra=init), "failed", "--policy", "lightweight"
    )
    program = compile_program(tmp_path / "app/tool", "int main() {}", needs=[rocm, lost])
    assert "liblost.so => not found" in load(program.parent, "failed", "--policy", "lightweight")
    load(compile_program(program, "int main() {}", needs=[rocm]).parent, "skipped", "--policy", "lightweight")


def installing_from(folder, installer):
    """The environment of a user who has set one installer to take packages from this folder alone."""
    env = {name: "" for name in os.environ if name.startswith("PIP_")}
    env |= {
        "PIP_CONFIG_FILE": os.devnull,
        "UV_NO_CONFIG": "1",
        "PATH": f"{os.path.dirname(tool('uv'))}:/usr/bin",
    }
    if installer == "pip":
        return {**env, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
    return {**env, "UV_OFFLINE": "1", "UV_FIND_LINKS": str(folder), "UV_NO_CACHE": "1"}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_installing_the_requirements_turns_a_skip_into_a_verdict(tmp_path, ext, installer):
    make_wheel(tmp_path / "index", "base", {"base.py": "VALUE = 1"}, tag="py3-none-any")
    flags, env = (
        ["--install-requirements", "--python", sys.executable],
        installing_from(tmp_path / "index", installer),
    )
    requires = "Requires-Dist: base>=1\nRequires-Dist: absent; extra == 'x'\nRequires-Dist: absent; os_name == 'nt'\n"

    def wheel(init, metadata=requires):
        return package(tmp_path, "p", ext, extra={"p/__init__.py": init}, metadata=metadata)

    assert "--install-requirements" in load(wheel("from base import VALUE"), "skipped")
    load(wheel("from base import VALUE"), "passed", *flags, env=env)
    assert "OTHER" in load(wheel("from base import OTHER"), "failed", *flags, env=env)
    # This interpreter has pytest, and the user's need not.
    assert "add that to its requirements" in load(wheel("import base, pytest"), "failed", *flags, env=env)
    message = refusal(wheel("", "Requires-Dist: absent\n"), *flags, env=env, code=3)
    assert "cannot be installed" in message and f": {installer} exited" in message
    assert "not a requirement" in refusal(wheel("", "Requires-Dist: --pre\n"), *flags, env=env)


@pytest.mark.parametrize(
    ("held", "status"), [("base_libs/lib/libv.so.1", "passed"), ("base_libs/lib/libw.so.1", "failed")]
)
def test_a_library_that_is_assumed_of_a_requirement_is_said_and_then_tried(tmp_path, held, status):
    library = compile_library(tmp_path / "host/libv.so.1", returning(1))
    ext = module(tmp_path, calling("v"), needs=[library], rpath=f"$ORIGIN/../base_libs/lib:{library.parent}")
    wheel = package(tmp_path, "p", ext, tag=FINISHED, metadata="Requires-Dist: base-libs\n")
    (finding,) = [
        found for found in audit(wheel, "--check")["findings"] if found["code"] == "assumed-provider"
    ]
    assert "base-libs" in finding["message"]
    assert "assumed-provider" not in rocwheel("audit", wheel, "--exclude", "v").stdout
    assert "is assumed to come with base-libs" in load(wheel, "skipped")  # Though this machine has a copy.
    make_wheel(tmp_path / "index", "base_libs", {held: library}, tag="py3-none-any")
    load(wheel, status, "--install-requirements", env=installing_from(tmp_path / "index", "uv"))


def test_a_noexec_tmpdir_is_named(tmp_path, ext):
    (tmp_path / "scratch").mkdir()
    script = 'mount -t tmpfs -o noexec none "$TMPDIR" && exec "$@"'
    command = [*hiding([]), "sh", "-c", script, "sh", PROGRAM, "verify", package(tmp_path, "p", ext)]
    said = run(*command, env={"TMPDIR": str(tmp_path / "scratch")}).stdout
    assert re.search(r"load +skipped .*noexec.*TMPDIR", said)


@pytest.mark.heavy  # A sanitizer cannot start under the limit.
def test_a_limit_on_address_space_is_named_and_excuses_nothing_else(tmp_path):
    def verify_under_limit(ext, *flags, code=0):
        command = [PROGRAM, "verify", package(tmp_path, "p", ext), *flags]
        return run("sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh", *command, code=code).stdout

    large = module(
        tmp_path, "char table[1L << 31]; int f(void) { return table[0]; }", flags=["-mcmodel=large"]
    )
    load(package(tmp_path, "p", large), "passed")
    assert re.search(r"load +skipped .*ulimit -v is 2000000", verify_under_limit(large))
    assert "never_built" in verify_under_limit(module(tmp_path, calling("never_built")), code=1)
    said = verify_under_limit(
        module(tmp_path, returning(0, "f"), needs=["-lamdhip64"]), "--policy", "lightweight"
    )
    assert re.search(r"device +(passed|skipped .*ulimit -v)", said) and "this ROCm" not in said


def test_the_driver_uses_only_keys_that_the_protocol_defines():
    probe = ROOT / "src/payload/probe"
    enums = dict(re.findall(r"(?s)enum class (\w+) .*?\{(.*?)\n\};", (probe / "protocol.hpp").read_text()))
    used = {
        key for file in probe.glob("*.py") for key in re.findall(r"\b(Job|Event)\.(\w+)", file.read_text())
    }
    assert len(used) > 20 and {(kind, key) for kind, key in used if f"\n  {key}," not in enums[kind]} == set()
    assert max(len(re.findall(r"(?m)^  \w+,", body)) for body in enums.values()) < 128 - ord("A")

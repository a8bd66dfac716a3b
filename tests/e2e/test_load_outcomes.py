"""Each rule by which `load` lets a failure go, with a near miss that it must not let go."""

import os
import platform
import re
import sys
import sysconfig
from pathlib import Path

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
    assert load(wheel, "failed").startswith("import p.b, dlopen p/b.")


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


@pytest.mark.parametrize(
    ("path", "status"),
    [("p/examples/game.py", "passed"), ("p/example_data/game.py", "failed"), ("examples/game.py", "failed")],
)
def test_a_packages_examples_are_not_started(tmp_path, ext, path, status):
    load(package(tmp_path, "p", ext, extra={path: "import p.ext\nraise SystemExit(3)"}, tag=FINISHED), status)


@pytest.mark.parametrize(
    ("path", "handling", "status"),
    [
        ("p/css.py", "raise ImportError('install it')", "passed"),
        ("p/__init__.py", "raise ImportError('install it')", "failed"),
        ("p/css.py", "pass\nraise ImportError('broken anyway')", "failed"),
    ],
)
def test_a_submodule_may_word_the_lack_of_an_extra_itself(tmp_path, ext, path, handling, status):
    source = f"import p.ext\ntry:\n import absent\nexcept ImportError:\n {handling}"
    metadata = "Requires-Dist: absent; extra == 'css'\n"
    load(package(tmp_path, "p", ext, extra={path: source}, tag=FINISHED, metadata=metadata), status)


def test_bytecode_is_kept_for_the_wheel_and_for_nothing_of_the_users(tmp_path, ext):
    site = install(make_wheel(tmp_path, "other", {"other/__init__.py": "", "flat.py": ""}), tmp_path / "site")
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": "import other, flat"}, tag=FINISHED)
    folder = install(wheel, tmp_path / "folder")
    before = sorted(tmp_path.rglob("*"))
    code = "import os, p; assert os.path.exists(p.__cached__)"
    env = {"PYTHONPATH": str(site)}
    assert verify(wheel, "--run", code, env=env)["run"]["status"] == "passed"
    load(folder, "passed", env=env)
    assert sorted(tmp_path.rglob("*")) == before


def test_only_a_policy_excuses_a_package_that_another_must_import(tmp_path, ext):
    init = "import sys\nif 'front' not in sys.modules:\n raise ImportError('import front first')"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
    assert re.search(r"import front first\n *.*\[imported_by\]", refusal(wheel))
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
        ("_impl", {"p/api.py": "import p._middle", "p/_middle.py": "from ._impl import f"}, "failed"),
        ("_impl", {"p/api.py": "raise ValueError('not like _impl')"}, "passed"),
    ],
)
def test_a_private_module_is_imported_only_through_public_ones(tmp_path, name, files, status):
    raising = starting_with(tmp_path, name, 'PyErr_SetString(PyExc_ImportError, "not like this")')
    assert ("not like this" in load(package(tmp_path, "p", raising, extra=files), status)) == (
        status == "failed"
    )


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
    assert status == "passed" or "not by this name" in detail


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
    ("module_name", "requires", "status"),
    [("not_here.core", True, "skipped"), ("not_here.core", False, "failed"), ("os", True, "failed")],
)
def test_c_code_may_put_its_own_error_for_an_absent_module(tmp_path, module_name, requires, status):
    body = f'PyImport_ImportModule("{module_name}"); PyErr_Clear(); PyErr_SetString(PyExc_ImportError, "not_here")'
    metadata = "Requires-Dist: not-here\n" * requires
    load(package(tmp_path, "p", starting_with(tmp_path, "ext", body), metadata=metadata), status)


@pytest.mark.parametrize(
    ("importer", "requirement", "status"),
    [
        ("plot", "", "failed"),
        ("plot", "not-here", "skipped"),
        ("plot", "not-here; extra == 'plots'", "passed"),
        ("plot", "pip; extra == 'plots'", "failed"),
        ("plot", "other; os_name == 'nt'", "failed"),
        ("__init__", "not-here; extra == 'plots'", "failed"),
    ],
)
def test_an_absent_module_is_excused_only_by_a_declared_requirement(
    tmp_path, ext, importer, requirement, status
):
    files = {f"p/{importer}.py": "import not_here\nfrom . import ext"}
    load(
        package(
            tmp_path, "p", ext, extra=files, metadata=f"Requires-Dist: {requirement}\n" * bool(requirement)
        ),
        status,
    )


def starting(folder, body):
    code = f"#include <stdio.h>\n#include <stdlib.h>\n__attribute__((constructor)) void start(void) {{ {body}; }}"
    return compile_library(folder / "libstart.so", code)


@pytest.mark.parametrize("ending", ["abort()", "exit(0)"])
@pytest.mark.parametrize("is_only", [True, False])
def test_binaries_are_opened_whatever_becomes_of_the_import(tmp_path, core, ending, is_only):
    library = starting(tmp_path, f'puts("Too many open files"); {ending}')
    files, requires = {"p/__init__.py": "import not_here"}, "Requires-Dist: not-here\n"
    wheel = package(tmp_path, "p", library, *[core] * (not is_only), extra=files, metadata=requires)
    assert "libstart.so" in load(wheel, "failed")


@pytest.mark.parametrize(("name", "status"), [("p/__init__.py", "passed"), ("bench.py", "failed")])
def test_only_its_own_package_prepares_the_way_for_a_binary(tmp_path, name, status):
    library = starting(tmp_path, 'if (!getenv("READY")) abort()')
    load(package(tmp_path, "p", library, extra={name: "import os; os.environ['READY'] = '1'"}), status)


@pytest.mark.parametrize(("name", "status"), [("flat", "failed"), ("_flat", "passed"), ("setup", "passed")])
def test_public_flat_modules_are_imported(tmp_path, core, name, status):
    load(make_wheel(tmp_path, "p", {"libcore.so": core, f"{name}.py": "raise ValueError"}), status)


def test_an_absent_requirement_leaves_the_gpu_checks_to_run(tmp_path):
    ext = module(tmp_path, returning(0, "f"), needs=["-lamdhip64"])
    wheel = package(
        tmp_path, "p", ext, extra={"p/__init__.py": "import gone"}, metadata="Requires-Dist: gone\n"
    )
    checks = verify(wheel, "--policy", "lightweight")
    assert [checks[name]["status"] for name in ("load", "compile", "device")] == [
        "skipped",
        "passed",
        "passed",
    ]


@pytest.mark.parametrize(
    ("guard", "status"), [("", "failed"), ("with contextlib.suppress(OSError): ", "passed")]
)
def test_ctypes_gets_no_library_of_the_build_machine(tmp_path, ext, core, guard, status):
    init = f"import contextlib, ctypes\n{guard}ctypes.CDLL({str(core)!r})"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
    assert "libcore.so" in load(wheel, status)
    load(wheel, "passed", "--exclude", "core")


def test_another_distribution_gets_no_library_of_the_hosts_on_the_artifacts_behalf(tmp_path, ext):
    rocm = compile_library(tmp_path / "host/librocsolver.so.9", "")
    other = compile_library(tmp_path / "host/libother.so", "")
    opener = "void* dlopen(); int opens(char* path) { return !!dlopen(path, 2); }"
    compile_library(tmp_path / "site/libopener.so", opener)
    (tmp_path / "site/base.py").write_text(
        "import ctypes; opens = ctypes.CDLL(__file__[:-7] + 'libopener.so').opens"
    )
    env = {"PYTHONPATH": str(tmp_path / "site")}

    def opening(library):
        return package(
            tmp_path, "p", ext, extra={"p/__init__.py": f"import base; assert base.opens({bytes(library)})"}
        )

    assert f"libopener.so opens the host's {other}" in load(opening(other), "failed", env=env)
    load(opening(compile_library(tmp_path / "site/libits.so", "")), "passed", env=env)
    assert "--include librocsolver.so.9" in load(opening(rocm), "failed", env=env)
    assert str(rocm) in rocwheel("trace", opening(rocm), "--run", "import p", env=env).stdout


def test_a_wheel_shares_a_folder_with_an_installed_distribution(tmp_path, core):
    lists = "import pathlib; names = sorted(f.name for f in pathlib.Path(__file__).resolve().parent.glob('*/*.so'))"
    base = make_wheel(tmp_path, "base", {"base/__init__.py": lists, "base/.libs/libcore.so": core})
    site = install(base)
    install(make_wheel(tmp_path, "p", {"base/plugins/libold.so": core}, version="0.9"), site)
    before = sorted(site.rglob("*"))
    plugin = compile_library(tmp_path / "libplugin.so", calling("v"), needs=[core], rpath="$ORIGIN/../.libs")
    wheel = make_wheel(
        tmp_path, "p", {"base/plugins/libplugin.so": plugin}, tag=FINISHED, metadata="Requires-Dist: base\n"
    )
    assert [found["code"] for found in audit(wheel, "--check")["findings"]] == ["assumed-provider"]
    load(wheel, "skipped")
    code = "import base; assert base.names == ['libcore.so', 'libplugin.so'], base.names"
    load(wheel, "passed", "--run", code, env={"PYTHONPATH": str(site)})
    assert sorted(site.rglob("*")) == before
    alone = make_wheel(tmp_path, "p", {"base/plugins/libplugin.so": plugin}, tag=FINISHED)
    assert "missing-library" in [found["code"] for found in audit(alone, "--check", code=1)["findings"]]


def test_a_crash_is_said_once_with_its_reason_and_its_whole_output(tmp_path):
    library = starting(
        tmp_path,
        'fputs("the reason\\n", stderr); for (int i = 0; i < 99999; i++) fprintf(stderr, "frame %d\\n", i); abort()',
    )
    detail = load(package(tmp_path, "p", library), "failed", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert detail.count("the reason") == 1 and "frame 500\n" not in detail
    assert "frame 500\n" in Path(detail.split()[-1]).read_text()


def test_the_first_line_says_when_no_binary_was_opened(tmp_path, ext):
    wheel = package(tmp_path, "p", ext)
    assert "not verified" not in rocwheel("verify", wheel).stdout
    assert "not verified" in rocwheel("verify", wheel, "--verify", "static").stdout.splitlines()[0]
    lacking = module(
        tmp_path, returning(0, "f"), needs=[compile_library(tmp_path / "gone/librocsolver.so.9", "")]
    )
    said = rocwheel("repair", package(tmp_path, "p", lacking), "--policy", "lightweight", cwd=tmp_path).stdout
    assert "not verified" in said.splitlines()[0]


@pytest.mark.parametrize(
    ("python_tag", "is_refused"), [("cp36-cp36m", True), ("cp37-cp37m", False), ("cp36-abi3", False)]
)
def test_a_python_too_old_for_the_loader_is_refused(tmp_path, core, python_tag, is_refused):
    wheel = package(tmp_path, "p", core, tag=f"{python_tag}-linux_{platform.machine()}")
    flags = ["--verify", "static", *stating(tmp_path, '[environment]\nMODE = { value = "1" }')]
    assert "Python 3.7" in refusal(wheel, *flags, code=2) if is_refused else repair(wheel, *flags).exists()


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
    assert "add what has pytest to its requirements" in load(
        wheel("import base, pytest"), "failed", *flags, env=env
    )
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

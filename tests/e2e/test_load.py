"""What the load check opens, imports and says."""

import pytest
from support.build import AT_LOAD, SUFFIX, calling, compile_library, module, returning
from support.tools import repair, verify
from support.wheels import package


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

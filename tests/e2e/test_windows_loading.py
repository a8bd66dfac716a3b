"""Where a repair puts DLLs, and whether `load` opens them as the artifact does. Wine is the judge."""

import shutil

import pytest
from support import gpu, tools
from support.build import calling, dll, pyd, returning, windows_program
from support.tools import WINDOWS_PYTHON, refusal, repair, verify
from support.wheels import install, make_wheel, names, package, unzip
from support.windows import python, spell, wine

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("both")]

TAG = "py3-none-win_amd64"
STATIC = ["--verify", "static"]
HEADERS = "#include <windows.h>\n#include <stdio.h>\n"
OPENING = {
    "plainly": "LoadLibraryA(words[1])",
    "from its folder": "LoadLibraryExA(words[1], 0, LOAD_WITH_ALTERED_SEARCH_PATH)",
}


def host(path, how="plainly"):
    """It opens the DLL that it is given, and exits with what f() there returns."""
    body = f'HMODULE m = {OPENING[how]}; return m ? GetProcAddress(m, "f")() : 200;'
    return windows_program(path, HEADERS + f"int main(int count, char** words) {{ {body} }}", flags=["-s"])


def files_in(folder, *globs):
    return sorted(
        str(path.relative_to(folder)) for glob in globs for path in folder.rglob(glob) if path.is_file()
    )


def with_kpack(sdk, name, code):
    """A ROCm library whose kernels are in ../.kpack."""
    for target in ("gfx1100", "gfx1201"):
        (sdk / ".kpack").mkdir(parents=True, exist_ok=True)
        (sdk / f".kpack/lib_{target}.kpack").write_text("KPAK" + target)
    marker = ",".join(map(str, gpu.kpack_marker("../.kpack/lib_@GFXARCH@.kpack")))
    return dll(
        sdk / "bin" / name, f'__attribute__((section(".kpackrf"))) const char marker[] = {{{marker}}};' + code
    )


@pytest.mark.parametrize("how", OPENING)
def test_a_plug_in_in_a_subfolder_gets_its_dlls_where_the_program_looks(awkward, how):
    library = dll(awkward / "sdk/bin/hipblas.dll", returning(42))
    dll(awkward / "app/backends/hip.dll", calling("v"), needs=[library])
    host(awkward / "app/host.exe", how)
    app = repair(awkward / "app", "--rocm-path", awkward / "sdk", "--verify", "load")
    assert files_in(app, "hipblas.dll") == ["backends/hipblas.dll"] * (how != "plainly") + ["hipblas.dll"]
    wine(
        app / "host.exe",
        ".\\backends\\hip.dll" if how == "plainly" else "backends\\hip.dll",
        cwd=app,
        code=42,
    )

    # The near miss: the DLL is only beside the plug-in.
    shutil.move(app / "hipblas.dll", app / "backends/hipblas.dll")
    shutil.rmtree(app / "rocwheel-info")
    load = verify(app, code=int(how == "plainly"))["load"]
    assert load["status"] == ("failed" if how == "plainly" else "skipped")
    assert (
        "backends/hip.dll does not load under Wine when host.exe opens it with LoadLibrary" in load["detail"]
    )


def test_the_program_is_really_run(awkward):
    code = 'int main(int count, char** words) { printf("%s %d\\n", words[1], v()); return count - 2; }'
    windows_program(
        awkward / "app/tool.exe", HEADERS + code, needs=[dll(awkward / "libs/v.dll", returning(7))]
    )
    (awkward / "app/script.sh").write_text("#!/bin/sh\n")
    app = repair(awkward / "app", "--add-path", awkward / "libs", *STATIC)
    ran = verify(app, "--run-program", "tool.exe 'a \"b'")["run"]
    assert ran["status"] == "passed" and '| a "b 7' in ran["detail"]
    assert (
        "the program exited with 2" in verify(app, "--run-program", "tool.exe a b c", code=1)["run"]["detail"]
    )
    assert "not a Windows program" in refusal(app, "--run-program", "script.sh", code=2)


def test_ctypes_with_winmode_0_and_plain_load_library(awkward):
    library = dll(awkward / "sdk/bin/hipblas.dll", returning(42))
    engine = dll(awkward / "engine.dll", calling("v"), needs=[library])
    source = "import ctypes\ndef f(): return ctypes.CDLL(__path__[0] + '/engine.dll', winmode=0).f()\n"
    wheel = make_wheel(awkward, "p", {"p/__init__.py": source, "p/engine.dll": engine}, tag=TAG)
    by_name = "import ctypes, p; print(ctypes.CDLL('hipblas.dll', winmode=0).v(), p.f())"
    bundled = repair(wheel, "--rocm-path", awkward / "sdk", "--verify", "load")
    assert python([unzip(bundled)], by_name).stdout.split() == ["42", "42"]
    assert verify(bundled, "--python", WINDOWS_PYTHON)["load"]["status"] == "passed"
    flags = ["--policy", "lightweight", "--rocm-path", awkward / "sdk", "--python", WINDOWS_PYTHON]
    site = unzip(repair(wheel, *flags, "--verify", "load", to=awkward / "light"))
    assert python([site], by_name, env={"HIP_PATH": spell(awkward / "sdk")}).stdout.split() == ["42", "42"]

    # A frozen program has the DLLs beside it, and not their folder.
    frozen = unzip(bundled, awkward / "frozen")
    shutil.move(frozen / "p.libs/hipblas.dll", frozen)
    shutil.rmtree(frozen / "p.libs")
    python([frozen], "sys.frozen = True; import p")

    # The near misses: a package that adds the folder, which winmode=0 ignores.
    adding = "import os; os.add_dll_directory(__path__[0] + '/libs')\n" + source
    files = {"p/engine.dll": engine, "p/libs/hipblas.dll": library}
    at_import = make_wheel(awkward / "a", "p", {**files, "p/__init__.py": adding + "f()\n"}, tag=TAG)
    later = make_wheel(awkward / "b", "p", {**files, "p/__init__.py": adding}, tag=TAG)
    assert verify(at_import)["load"]["status"] == "skipped"
    assert "import p: " in verify(at_import, "--python", WINDOWS_PYTHON, code=1)["load"]["detail"]
    load = verify(later, "--python", WINDOWS_PYTHON)["load"]
    assert load["status"] == "skipped" and "winmode=0" in load["detail"]


def test_a_missing_requirement_or_another_python_is_no_fault(awkward):
    ext = pyd(awkward, returning(1, "f"))
    files = {"p/__init__.py": "import absent", "p/ext.pyd": ext}
    wheel = make_wheel(awkward, "p", files, tag=TAG, metadata="Requires-Dist: absent\n")
    assert verify(wheel, "--python", WINDOWS_PYTHON)["load"]["status"] == "skipped"
    other = package(awkward, "q", ext, tag="cp314-cp314-win_amd64")
    assert "does not suit its tags" in verify(other, "--python", WINDOWS_PYTHON)["load"]["detail"]


def test_data_and_plug_ins_go_along_beside_each_program(awkward):
    sdk = awkward / "sdk"
    library = with_kpack(sdk, "MIOpen.dll", returning(3))
    for target in ("gfx1100", "gfx1201"):
        dll(sdk / f"bin/MIOpenCKGroupedConv_{target}.dll", "")
    for folder in ("app/bin", "app/tools/bin", "flat"):
        windows_program(awkward / folder / "tool.exe", "int main() { return v(); }", needs=[library])
    flags = ["--rocm-path", sdk, "--gfx", "gfx1201"]
    app = repair(awkward / "app", *flags, "--verify", "load")
    beside = [".kpack/lib_gfx1201.kpack", "bin/MIOpen.dll", "bin/MIOpenCKGroupedConv_gfx1201.dll"]
    assert files_in(app, "*.dll", "*.kpack") == beside + [f"tools/{path}" for path in beside]
    wine(app / "tools/bin/tool.exe", code=3)
    again = repair(app, "--gfx", "gfx1201", *STATIC, to=awkward / "again")
    assert files_in(again, "*") == files_in(app, "*")
    assert "into a folder such as bin" in refusal(awkward / "flat", *flags, code=2)

    extra = {"p/bin/tool.exe": awkward / "flat/tool.exe"}
    wheel = package(awkward, "p", pyd(awkward, calling("v"), needs=[library]), extra=extra, tag=TAG)
    held = names(repair(wheel, *flags, *STATIC, to=awkward / "wheel"))
    assert {f"p/{path}" for path in beside} | {"p.libs/lib/MIOpenCKGroupedConv_gfx1201.dll"} <= set(held)


def test_a_path_that_will_be_too_long_gets_a_warning(awkward, both):
    ext = pyd(awkward, returning(1, "f"))
    for length, is_warned in ((158, False), (159, True)):
        wheel = package(awkward, "p", ext, extra={"p/" + "x" * (length - 2): ""}, tag=TAG)
        said = both("repair", wheel, "-w", awkward / "out", *STATIC).stderr
        assert ("1 path will pass Windows' limit" in said) == is_warned


@pytest.fixture
def adapters(tmp_path):
    """adapters(*ids) makes those the display adapters that Wine lists. They are stand-ins in its registry."""
    key = "HKEY_LOCAL_MACHINE\\System\\CurrentControlSet\\Enum\\PCI\\VEN_1002&DEV_{}&SUBSYS_00000000&REV_00"
    display = '"ClassGUID"="{4d36e968-e325-11ce-bfc1-08002be10318}"'
    present = []

    def plug(*ids):
        lines = [f"[-{key.format(old)}]" for old in present]
        lines += [f"[{key.format(new)}\\0]\n{display}" for new in ids]
        (tmp_path / "adapters.reg").write_text("\n\n".join(["REGEDIT4", *lines, ""]))
        wine("reg", "import", spell(tmp_path / "adapters.reg"))
        present[:] = ids

    yield plug
    plug()


def test_a_set_takes_the_device_wheel_of_the_card(awkward, both, adapters):
    sdk = awkward / "sdk"
    where = "extern char __ImageBase; int v(void) { char p[999]; GetModuleFileNameA((HMODULE)&__ImageBase, p, 999); return puts(p); }"
    library = with_kpack(sdk, "rocrand.dll", HEADERS.join("\n\n") + where)
    (sdk / ".kpack/lib_gfx1036.kpack").write_text("KPAK")
    wheel = package(awkward, "p", pyd(awkward, calling("v"), needs=[library]), tag="cp311-abi3-win_amd64")
    flags = ["--rocm-path", sdk, "--split", "--gfx", "gfx1036;gfx1100;gfx1201", "--verify", "load"]
    both("repair", wheel, "-w", awkward / "set", *flags)
    for part in (awkward / "set").iterdir():
        site = unzip(part, awkward / "site")

    def use(**options):
        return python([site], "import p.ext; p.ext.f()", **options)

    for ids, chosen in ((["164E", "7550"], "gfx1201"), (["744C"], "gfx1100"), (["164E"], "gfx1036")):
        adapters(*ids)
        assert f"p_rocm_{chosen}" in use().stdout
    adapters("73BF")
    assert "no device wheel for this machine's gfx1030" in use(code=1).stderr
    # With a GPU that the facts lack, or a choice by HIP's own numbers, only the user can tell.
    for ids, variables in ((["744C", "FFF0"], {}), (["164E", "744C"], {"HIP_VISIBLE_DEVICES": "1"})):
        adapters(*ids)
        assert "cannot tell which GPU" in use(env=variables, code=1).stderr
    assert "p_rocm_gfx1036" in use(env={"ROCWHEEL_DEVICE": "gfx1036"}).stdout


def test_an_add_on_of_another_release_has_an_import_that_the_base_lacks(tmp_path):
    library = dll(tmp_path / "sdk/bin/hipblas.dll", returning(40))
    for release in (1, 2):
        dll(
            tmp_path / "app/hip.dll",
            f"int v(void); int f(void) {{ return v() + {release}; }}",
            needs=[library],
        )
        host(tmp_path / "app/host.exe")
        flags = ["--rocm-path", tmp_path / "sdk", "--split", "--archive", "zip", *STATIC]
        tools.rocwheel("repair", tmp_path / "app", *flags, "-w", tmp_path / str(release))

    def start_after(archive):
        """Wine only reports an import that a DLL lacks. Windows refuses to load the file."""
        top = unzip(tmp_path / archive, tmp_path / "home") / "app"
        result = wine(top / "host.exe", "hip.dll", cwd=top, code=None, env={"WINEDEBUG": "-all,warn+module"})
        return (
            "unbound" if "No implementation for rocwheel_add_ons.dll" in result.stderr else result.returncode
        )

    archives = ["1/app.zip", "1/app-rocm.zip", "2/app.zip", "2/app-rocm.zip", "1/app-rocm.zip"]
    no_back_end = 200
    assert [start_after(archive) for archive in archives] == [no_back_end, 41, "unbound", 42, "unbound"]


def test_a_script_and_a_python_that_the_wheel_starts_find_it(tmp_path):
    starts = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import _worker'], check=True)"
    files = {"p/__init__.py": starts, "_worker.py": "", "p-1.0.data/scripts/tool": "#!python\nimport p.ext"}
    wheel = package(tmp_path, "p", pyd(tmp_path, returning(0, "f")), extra=files, tag=TAG)
    checks = verify(wheel, "--python", WINDOWS_PYTHON, "--run-program", "tool")
    assert checks["load"]["status"] == checks["run"]["status"] == "passed"


@pytest.fixture
def environment(awkward):
    """The interpreter of a new Windows environment, and its site folder."""
    python([], f"import venv; venv.create({spell(awkward / 'env')!a})")
    return awkward / "env/Scripts/python.exe", awkward / "env/Lib/site-packages"


@pytest.mark.parametrize(("name", "code"), [("other", 0), ("P", 1)])
def test_another_version_of_the_project_does_not_fill_the_wheels_gaps(tmp_path, environment, name, code):
    interpreter, site = environment
    for folder in "on_path", "by_hook":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.py").touch()
    hook = f"""
import importlib.machinery, sys
class Editable:
    def find_spec(name, *_): return importlib.machinery.PathFinder.find_spec(name, [{spell(tmp_path / "by_hook")!a}])
sys.meta_path.append(Editable)
"""
    files = {"in_site.py": "", "hook.py": hook, "old.pth": f"{spell(tmp_path / 'on_path')}\nimport hook\n"}
    install(make_wheel(tmp_path, name, files, version="0.9"), site)
    ext = pyd(tmp_path, returning(0, "f"))
    for old in "in_site", "on_path", "by_hook":
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": f"import {old}"}, tag=TAG)
        load = verify(wheel, "--verify", "load", "--python", interpreter, code=code)["load"]
        assert (f"No module named '{old}'" in load["detail"]) == bool(code)


def test_anothers_lazy_module_is_not_woken(tmp_path, environment):
    interpreter, site = environment
    start = """
import importlib.util, sys
spec = importlib.util.find_spec("lazy")
sys.modules["lazy"] = importlib.util.module_from_spec(spec)
importlib.util.LazyLoader(spec.loader).exec_module(sys.modules["lazy"])
"""
    files = {"lazy.py": "import absent", "start.py": start, "other.pth": "import start\n"}
    install(make_wheel(tmp_path, "other", files), site)
    ext = pyd(tmp_path, returning(0, "f"))
    for source, code in [("import sys; assert 'lazy' in sys.modules", 0), ("from lazy import value", 1)]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": source}, tag=TAG)
        verify(wheel, "--verify", "load", "--python", interpreter, code=code)


def test_a_wheel_may_add_a_module_to_anothers_package(tmp_path, environment):
    interpreter, site = environment
    install(make_wheel(tmp_path, "base", {"base/__init__.py": "value = 1"}), site)
    for source, code in [("from . import value", 0), ("from . import absent", 1)]:
        files = {"base/ext.pyd": pyd(tmp_path, returning(0, "f")), "base/front.py": source}
        wheel = make_wheel(tmp_path, "p", {**files, "p.py": "import base.front"}, tag=TAG)
        verify(wheel, "--verify", "load", "--python", interpreter, code=code)

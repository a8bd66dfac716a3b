"""rocwheel.exe and its wheel, under Wine. Nothing here runs on Windows itself."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.build import MINGW, calling, compile_library, dll, module, pyd, returning
from support.build import windows_program as exe
from support.tools import FIXTURES, ROOT, WINDOWS_PYTHON, audit, only, repair, rocwheel, run, tool, verify
from support.wheels import members, names, package, unzip, vendored
from support.windows import QUIET, BothPrograms, python, read_tree, spell, wine

pytestmark = pytest.mark.heavy

TAG = "cp311-abi3-win_amd64"
STATIC = ["--verify", "static"]


@pytest.fixture
def on_windows(windows_program):
    return BothPrograms(windows_program).on_windows


@pytest.fixture(scope="session")
def built(once):
    """A wheel whose module needs libs/v.dll, which is beside it."""

    def make(folder):
        return package(
            folder, "p", pyd(folder, calling("v"), needs=[dll(folder / "libs/v.dll", returning(7))]), tag=TAG
        )

    return once("windows-wheel", make)


def test_pip_installs_it_and_it_repairs_and_builds(awkward, wine, windows_packages, built, download):
    (ours,) = windows_packages.glob("rocwheel-*-py3-none-win_amd64.whl")
    licences = [
        f"doc/rocwheel/{name}/" for name in ("libzip", "libarchive", "gcc", "mingw-w64-winpthreads", "fmt")
    ]
    licences += [f"licenses/vendored/{name}/" for name in ("openssl", "zstd", "libdeflate", "vc14_runtime")]
    assert [folder for folder in licences if not any(folder in path for path in names(ours))] == []

    # conda-forge's pip is installed where Linux has it.
    pip = unzip(download("pip==25.3", "any"), awkward / "pip")
    wine(WINDOWS_PYTHON, "-m", "venv", "--without-pip", spell(awkward / "env"))
    scripts = awkward / "env/Scripts"
    variables = {"PYTHONPATH": spell(pip), "PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def run_pip(*arguments, **options):
        return wine(scripts / "python.exe", "-m", "pip", *map(spell, arguments), env=variables, **options)

    run_pip("install", "--no-compile", ours, download("setuptools==80.9.0", "any"))
    libs = built.parent / "libs"
    said = wine(
        scripts / "rocwheel.exe", "repair", spell(built), "--add-path", spell(libs), cwd=awkward
    ).stdout
    assert "imported 2 modules" in said
    (repaired,) = awkward.glob("wheelhouse/*.whl")
    assert python([unzip(repaired)], "import p.ext; print(p.ext.f())").stdout.strip() == "7"
    wine(scripts / "rocwheel.exe", "repair", "absent.whl", code=2)
    code = (
        f"import rocwheel; print(rocwheel.verify({spell(repaired)!a}, run='import p.ext').checks[4].status)"
    )
    assert wine(scripts / "python.exe", "-c", code).stdout.strip() == "passed"

    # Wine has no compiler, so the project's module is built already.
    project = awkward / "project"
    shutil.copytree(unzip(built, awkward / "in") / "p", project / "p")
    (project / "setup.py").write_text(
        "import setuptools\n"
        "class Binary(setuptools.Distribution):\n    has_ext_modules = lambda self: True\n"
        "setuptools.setup(name='p', version='1', packages=['p'], package_data={'p': ['*.pyd']}, distclass=Binary)\n"
    )
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["rocwheel", "setuptools"]\nbuild-backend = "rocwheel.build"\n'
        f"[tool.rocwheel]\nbackend = 'setuptools.build_meta'\nadd-path = ['{spell(libs)}']\n"
    )
    run_pip("wheel", "--no-build-isolation", "--no-cache-dir", "-w", "dist", ".", cwd=project)
    (wheel,) = project.glob("dist/p-1-cp311-cp311-win_amd64.whl")
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "7"


def test_paths_as_windows_writes_them(awkward, on_windows, built):
    deep = awkward.joinpath(*["long name " * 9 + "x"] * 3)
    shutil.copytree(built.parent / "libs", deep / "libs")
    (deep / "dist").mkdir()
    shutil.copy(built, deep / "dist")
    (deep / "db.txt").write_text("data")
    flags = ["--add-data", f"{deep}/db.txt:p/db.txt", *STATIC]
    expected = repair(built, "--add-path", deep / "libs", *flags, to=awkward / "linux")
    assert members(expected)["p/db.txt"] == b"data"
    for index, start in enumerate(("", "\\\\?\\")):
        folders = f"C:\\absent;{start}{spell(deep / 'libs')}"
        on_windows(
            "repair",
            start + spell(deep / "d?st/*.WHL"),
            "--add-path",
            folders,
            *flags,
            "-w",
            deep / str(index),
        )
        assert read_tree(deep / str(index)) == read_tree(expected.parent)
    on_windows("repair", built, "-w", awkward / "path", *STATIC, env={"WINEPATH": built.parent / "libs"})
    assert len(vendored(only(awkward.glob("path/*.whl")))) == 1
    assert "no such file" in on_windows("repair", "*.absent", code=2, cwd=awkward).stderr
    assert "Write SOURCE:DEST" in on_windows("repair", built, "--add-data", "C:\\db", code=2).stderr


@pytest.mark.parametrize("form", ["zip", "tar.gz", "tar.zst", "tar.xz"])
def test_archives_with_accents_in_their_members(awkward, both, built, form):
    exe(
        awkward / "app é/outil 日本.exe",
        "int main() { return v(); }",
        needs=[built.parent / "libs/v.dll"],
        flags=["-s"],
    )
    if form == "zip":
        shutil.make_archive(awkward / "app é", "zip", awkward, "app é")
    else:
        run(
            "tar",
            "-caf",
            f"app é.{form}",
            "--format",
            "gnu" if form == "tar.gz" else "pax",
            "app é",
            cwd=awkward,
        )
    output = repair(awkward / f"app é.{form}", "--add-path", built.parent / "libs", "--verify", "load")
    listing = ["unzip", "-Z1"] if form == "zip" else ["tar", "-tf"]
    assert "app é/outil 日本.exe" in run(*listing, output, env=QUIET).stdout.splitlines()


def test_an_output_that_is_open_stays_whole(awkward, windows_program, built):
    command = [
        spell(word)
        for word in (windows_program, "repair", built, "--add-path", built.parent / "libs", *STATIC)
    ]
    output = awkward / "wheelhouse" / built.name
    output.parent.mkdir()
    output.write_text("the old one")
    code = f"import subprocess; file = open({spell(output)!a}); sys.exit(subprocess.call({command!a}))"
    assert "Close the program that has it open" in python([], code, cwd=awkward, code=1).stderr
    assert read_tree(output.parent) == {Path(built.name): b"the old one"}

    # A folder is replaced too.
    exe(awkward / "app/tool.exe", "int main() { return 0; }")
    for text in ("first", "second"):
        (awkward / "app/note").write_text(text)
        wine(windows_program, "repair", "app", "-w", "out", *STATIC, cwd=awkward)
    assert os.listdir(awkward / "out") == ["app"] and (awkward / "out/app/note").read_text() == "second"


def test_a_thread_cannot_end_before_its_handle_is_read(tmp_path, wine):
    compiler = ROOT / ".cache/windows/compiler/bin/x86_64-w64-mingw32-g++"
    remedy = [ROOT / "src/io/windows/thread_start.cpp", "-Wl,--wrap=__gthr_win32_create"]
    for flags, fate in (([], "ended"), (remedy, "held")):
        run(compiler, "-static", FIXTURES / "windows/slow_thread_start.cpp", *flags, "-o", tmp_path / "a.exe")
        assert run("wine", tmp_path / "a.exe", env=QUIET).stdout == fate


def test_ctrl_c_cleans_up_and_ends_the_child(awkward, windows_program):
    code = 'int main(int count, char** words) { for (;; Sleep(50)) { FILE* f = fopen("alive", "w"); fputs(words[0], f); fclose(f); } }'
    exe(awkward / "app/tool.exe", "#include <stdio.h>\n" + code)
    command = [
        tool("wine"),
        windows_program,
        "repair",
        "app",
        "--run-program",
        "tool.exe",
        "--archive",
        "zip",
    ]
    variables = {**os.environ, **QUIET}
    with subprocess.Popen(
        command, cwd=awkward, env=variables, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while not (running := (awkward / "alive").exists() and (awkward / "alive").read_text()):
            assert process.poll() is None
            time.sleep(0.05)
        unpacked = Path(run("winepath", "-u", running, env=QUIET).stdout.strip())
        assert unpacked.exists()
        process.send_signal(signal.SIGINT)  # Wine makes it Ctrl+C.
        assert (
            b"interrupted; no partial output was left" in process.communicate()[1] and process.returncode != 0
        )
    (awkward / "alive").unlink()
    assert os.listdir(awkward / "wheelhouse") == [] and not unpacked.parent.exists()
    time.sleep(0.5)
    assert not (awkward / "alive").exists()


def test_a_finished_linux_wheel_is_audited_and_the_rest_is_refused(awkward, on_windows, both):
    v = compile_library(awkward / "libs/libv.so", returning(1))
    wheel = package(awkward, "p", module(awkward, calling("v"), needs=[v], rpath=v.parent))
    rocwheel("repair", wheel, "-w", awkward / "out", *STATIC)
    (finished,) = (awkward / "out").iterdir()
    assert [library["name"] for library in audit(finished, "--check")["libraries"]].count("libc.so.6") == 1
    assert [finding["code"] for finding in audit(wheel, "--finished")["findings"]] != []
    checks = json.loads(on_windows("verify", finished, "--json").stdout)["checks"]
    assert [check["status"] for check in checks[:2]] == ["passed", "skipped"]
    for command in (
        ["repair", wheel],
        ["audit", wheel],
        ["audit", finished, "--shake"],
        ["trace", wheel, "--run", "1"],
        ["verify", finished, "--emulate", "gfx942"],
    ):
        (line,) = on_windows(*command, code=2, cwd=awkward).stderr.splitlines()
        assert "rocwheel on Linux" in line


def test_compile_and_launch_use_the_artifacts_stand_in_runtime(awkward, on_windows):
    (awkward / "include").mkdir()
    (awkward / "include/hip").symlink_to("/usr/include/hip")
    runtime = awkward / "sdk/bin/amdhip64_7.dll"
    runtime.parent.mkdir(parents=True)
    flags = ["-shared", "-static", "-s", "-w", "-D__HIP_PLATFORM_AMD__", "-I", awkward / "include"]
    run(MINGW + "g++", *flags, FIXTURES / "stand_in_hip_runtime.cpp", "-o", runtime)
    dll(runtime.with_name("amd_comgr.dll"), "")
    ext = pyd(awkward, "int f(void) { return hipInit(0); }", needs=[runtime])
    wheel = repair(package(awkward, "p", ext, tag=TAG), "--rocm-path", awkward / "sdk", *STATIC)
    exe(awkward / "app/tool.exe", "int main() { return hipInit(0); }", needs=[runtime])
    app = repair(awkward / "app", "--rocm-path", awkward / "sdk", *STATIC)

    def check(artifact, *flags, fault="", code=0):
        report = on_windows(
            "verify", artifact, "--json", *flags, env={"STAND_IN_FAULT": fault}, code=code
        ).stdout
        return {check["name"]: check for check in json.loads(report)["checks"]}

    for checks in (check(wheel, "--python", WINDOWS_PYTHON), check(app)):
        assert [check["status"] for check in checks.values()] == ["passed"] * 4 + ["skipped"] * 2
        assert (
            "Stand-in GPU 1 (gfx1030), HIP" in checks["launch"]["detail"]
            and "1024 values right" in checks["launch"]["detail"]
        )
    assert "computed a wrong value" in check(app, fault="wrong-value", code=1)["launch"]["detail"]
    assert "did not finish in 5 s" in check(app, "--timeout", "5", fault="hang", code=1)["launch"]["detail"]
    assert check(app, fault="no-device")["launch"]["detail"].startswith("no GPU")

    # The compiler may be a DLL beside the runtime. Another test has put a driver's HIP 7 into System32.
    runtime = runtime.rename(runtime.with_name("amdhip64_6.dll"))
    for file, absent in [(runtime, "hiprtcCreateProgram"), (runtime.with_name("hiprtc0604.dll"), "hipInit")]:
        run(MINGW + "g++", *flags, f"-D{absent}=absent", FIXTURES / "stand_in_hip_runtime.cpp", "-o", file)
    dll(runtime.with_name("hiprtc-builtins0604.dll"), "")
    plug_in = dll(awkward / "plug/plug.dll", "int f(void) { return hipInit(0); }", needs=[runtime]).parent
    lent = ["--policy", "lightweight", "--rocm-path", awkward / "sdk"]
    assert "hiprtc0604.dll built a code object" in check(plug_in, *lent)["compile"]["detail"]


def test_a_published_wheel_with_the_real_runtime_gets_one_verdict(awkward, both, download):
    wheel = download("vapoursynth-nlm-hip==4", "win_amd64", python="3.13")
    checks = verify(wheel, code=1)
    assert "amd_comgr" in checks["static"]["detail"] and checks["load"]["status"] == "passed"
    audit(wheel, "--finished")

    # With a stand-in for the comgr that it lacks, AMD's runtime starts, and finds no GPU.
    dll(awkward / "libs/amd_comgr_3.dll", "")
    mended = repair(wheel, "--add-path", awkward / "libs", *STATIC, to=awkward / "out")
    assert "launch    skipped  no GPU" in both.on_windows("verify", mended).stdout

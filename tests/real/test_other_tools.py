"""The real tools that come before and after a repair: maturin, meson-python, Open MPI and Nuitka."""

import re
import shutil
import sys

import pytest
from support import rocm7
from support.build import module
from support.machines import stand_in_machine
from support.sets import resolve
from support.stand_in_rocm import CALL, RESULTS, build_stand_in_rocm
from support.tools import FIXTURES, PROGRAM, ROOT, python, refusal, repair, rocwheel, run, tool
from support.wheels import install, make_wheel, package, vendored

RECIPES = (ROOT / "docs/recipes.md").read_text()
FREEZE = ["-m", "nuitka", "--standalone", "--static-libpython=no", "--lto=no", "--quiet", "app.py"]
MATURIN = {
    "Cargo.toml": '[package]\nname = "p"\nversion = "1.0.0"\nedition = "2021"\n',
    "build.rs": 'fn main() { println!("cargo:rustc-link-search=LIB"); }',
    "src/main.rs": '#[link(name = "hipblas")] extern "C" { fn blas() -> i32; }\n'
    'fn main() { println!("{}", unsafe { blas() }); }',
    "pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n',
}
MESON = {
    "meson.build": "project('p', 'c', version: '1.0')\n"
    "blas = meson.get_compiler('c').find_library('hipblas', dirs: 'LIB')\n"
    "inner = shared_library('inner', 'inner.c', dependencies: blas, install: true)\n"
    "import('python').find_installation(pure: false).extension_module('ext', 'ext.c', link_with: inner, install: true)",
    "inner.c": "int blas(void); int inner(void) { return blas(); }",
    "ext.c": '#include <Python.h>\nint inner(void); static PyModuleDef d = {PyModuleDef_HEAD_INIT, "ext"};\n'
    'PyMODINIT_FUNC PyInit_ext(void) { PyObject* m = PyModule_Create(&d); PyModule_AddIntConstant(m, "tables", inner()); return m; }',
    "pyproject.toml": '[build-system]\nrequires = ["meson-python"]\nbuild-backend = "mesonpy"\n',
}


@pytest.fixture(scope="module")
def tools(once):
    """The programs of an environment that has the Python tools."""

    def make(folder):
        run(sys.executable, "-m", "venv", folder)
        wanted = ["build", "maturin", "meson-python", "mpi4py", "ninja", "nuitka", "patchelf"]
        run(folder / "bin/pip", "install", "--no-compile", *wanted)
        return folder / "bin"

    return once("other-tools", make)


@pytest.fixture
def rocm(tmp_path):
    root = build_stand_in_rocm(tmp_path / "stand-in")
    (root / "lib/libhipblas.so").symlink_to("libhipblas.so.2")
    return root


@pytest.fixture
def shell(tmp_path, tools, rocm):
    """shell(files, script) runs the script in a project of these files."""

    def in_project(files, script):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace("LIB", str(rocm / "lib")))
        env = {
            "PATH": f"{PROGRAM.parent}:{tools}:/usr/bin:/bin",
            "ROCWHEEL_VERIFY": "load",
            "ROCM_PATH": str(rocm),
        }
        run("bash", "-ec", script, cwd=tmp_path, env=env)

    return in_project


def recipe(heading):
    section = RECIPES.split(f"## {heading}\n")[1].split("\n## ")[0]
    return "\n".join(re.findall(r"(?m)^\$ (.*)", section))


def test_the_recipe_for_maturin(tmp_path, shell, rocm):
    tool("cargo")
    shell(MATURIN, f"LD_LIBRARY_PATH={rocm}/lib maturin build --release -o repaired\n" + recipe("maturin"))
    assert "--auditwheel skip" in refusal(next(tmp_path.glob("repaired/*.whl")), "--rocm-path", rocm)
    shutil.rmtree(rocm)
    run(sys.executable, "-m", "venv", tmp_path / "user")
    run(tmp_path / "user/bin/pip", "install", "--no-index", next(tmp_path.glob("wheelhouse/*.whl")))
    assert run(tmp_path / "user/bin/p").stdout == "11\n"


def test_the_recipe_for_meson_python(tmp_path, shell, rocm):
    shell(MESON, recipe("meson-python"))
    shutil.rmtree(rocm)
    assert python(install(next(tmp_path.glob("wheelhouse/*.whl"))), "import ext; print(ext.tables)") == "11"


def test_a_hip_extension_runs_on_two_ranks(tmp_path, tools):
    flags = run("mpicxx", "--showme:compile").stdout.split() + run("mpicxx", "--showme:link").stdout.split()
    include = run(
        sys.executable, "-c", "import sysconfig; print(sysconfig.get_path('include'))"
    ).stdout.strip()
    ext = tmp_path / "_ext.so"
    run(
        "hipcc",
        "-fPIC",
        "-shared",
        "--offload-arch=gfx90a",
        f"-I{include}",
        FIXTURES / "ranks.hip",
        "-o",
        ext,
        *flags,
    )
    built = make_wheel(
        tmp_path, "ranks", {"ranks/__init__.py": "from ._ext import *\n", "ranks/_ext.so": ext}
    )
    wheel = repair(built, "-z", "1")
    assert "libamdhip64.so.5" in vendored(wheel) and not any("mpi" in name for name in vendored(wheel))
    code = "from mpi4py import MPI; import ranks, os; os.write(1, b'%d:%d ' % (MPI.COMM_WORLD.rank, ranks.sum_ranks()))"
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    said = run(*mpirun, tools / "python", "-c", code, env={"PYTHONPATH": str(install(wheel))}).stdout
    assert sorted(said.split()) == ["0:3", "1:3"]


def flags_named_by(error):
    flags = re.findall(r"--user-plugin=\S+", error)
    assert flags, error
    return flags


@pytest.mark.parametrize(
    "flags", [["--gfx", "gfx942"], ["--gfx", "gfx90a;gfx942", "--split", "--max-size", "90kB"]]
)
def test_nuitka_says_what_it_needs_and_then_works(tmp_path, tools, rocm, flags):
    lone = module(
        tmp_path / "built",
        "int f(void) { return bits(); }",
        name="lone",
        needs=[rocm / "lib/librocrand.so.1"],
    )
    built = package(tmp_path, "p", next(rocm.parent.glob("ext.*")), extra={lone.name: lone})
    rocwheel("repair", built, "--rocm-path", rocm, *flags, "--verify", "none", "-w", tmp_path / "out")
    site = resolve(tmp_path / "out", tmp_path / "site", "p[device-all]")
    (tmp_path / "app.py").write_text(f"{CALL}; import lone; print(lone.f())")
    options = {
        "cwd": tmp_path,
        "env": {"PYTHONPATH": str(site), "PATH": f"{tools}:/usr/bin", "CFLAGS": "-O0"},
    }
    run(tools / "python", *FREEZE, **options)
    needed = flags_named_by(run(tmp_path / "app.dist/app.bin", code=1).stderr)
    run(tools / "python", *FREEZE, *needed, **options)
    shutil.rmtree(site)
    shutil.rmtree(rocm)
    machine = stand_in_machine(tmp_path / "machine", "gfx942")
    assert run(*machine, tmp_path / "app.dist/app.bin").stdout.split() == [RESULTS["gfx942"], "2"]


def test_stack_frozen_by_nuitka_computes_right_values_under_the_emulator(tmp_path, stack, emulator):
    wheel = rocm7.repair(stack, "--gfx", "gfx942", "--verify", "none", "-z", "1", to=tmp_path / "out")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", site, "nuitka", "patchelf")
    rocm7.run("python3", "-m", "pip", "install", "--no-index", "--no-deps", "--target", site, wheel)
    (tmp_path / "app.py").write_text(rocm7.RIGHT_VALUES["stack"] + "; print(len(found))")
    variables = [f"PYTHONPATH={site}", f"PATH={site}/bin:/usr/bin", "CFLAGS=-O0"]
    plugin = f"--user-plugin={site}/_rocwheelsupport_stack/nuitka_plugin.py"
    rocm7.run("env", "-C", tmp_path, *variables, "python3", *FREEZE, plugin)
    shutil.rmtree(site)
    program = tmp_path / "app.dist/app.bin"
    assert rocm7.run(*rocm7.emulating(emulator, "gfx942", tmp_path), program, hidden=True).stdout == "6\n"

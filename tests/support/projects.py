"""rocwheel's own packages, projects that build through its back end, and a wheel to report on."""

import json
import os
import shutil
import sys
from pathlib import Path

from support import gpu
from support.build import MODULE, calling, compile_library, returning
from support.tools import PROGRAM, ROOT, only, run
from support.wheels import package

FRONT_ENDS = {
    "build": [sys.executable, "-m", "build", "--outdir", "dist", "."],
    "pip": [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-v", "-w", "dist", "."],
    "uv": ["uv", "build", "--python", sys.executable, "--out-dir", "dist"],
}


def make_packages(folder):
    """The folder with the wheel and the tarball. TEST_PACKAGES names one that has them already."""
    if os.environ.get("TEST_PACKAGES"):
        return Path(os.environ["TEST_PACKAGES"])
    run(ROOT / "dev", "package", folder)
    return folder


def stage_python_package(site):
    """The Python package of this checkout, around the program under test."""
    shutil.copytree(ROOT / "python/rocwheel", site / "rocwheel")
    (site / "rocwheel/bin").mkdir()
    (site / "rocwheel/bin/rocwheel").symlink_to(PROGRAM.resolve())
    return site


def build_with(front_end, project, packages, *flags):
    """Builds in an isolated environment, which takes rocwheel from `packages`. Returns the wheel."""
    settings = project / "pyproject.toml"
    requirement = f"rocwheel @ {only(packages.glob('*.whl')).as_uri()}"
    settings.write_text(settings.read_text().replace('"rocwheel"', f'"{requirement}"'))
    # Meson makes an sdist from what is committed.
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-m", "Start"]):
        run("git", *command, cwd=project)
    run(*FRONT_ENDS[front_end], *flags, cwd=project)
    (wheel,) = project.glob("dist/*.whl")
    return wheel


def hip_project(folder):
    """The manual's example, changed as the manual says to build through the back end."""
    project = shutil.copytree(ROOT / "examples/montecarlo", folder / "montecarlo")
    text = (project / "pyproject.toml").read_text()
    text = text.replace('["scikit-build-core"]', '["rocwheel", "scikit-build-core"]')
    text = text.replace('"scikit_build_core.build"', '"rocwheel.build"')
    (project / "pyproject.toml").write_text(f'{text}\n[tool.rocwheel]\nbackend = "scikit_build_core.build"\n')
    return project


def c_project(folder, backend, requires, settings=""):
    """A package, `seven`, whose extension module gets 7 from a library outside the project."""
    library = compile_library(folder / "outside/libv.so", returning(7))
    project = folder / "seven project"
    (project / "seven").mkdir(parents=True)
    (project / "seven/__init__.py").write_text("from seven.ext import f\n")
    (project / "ext.c").write_text(calling("v") + MODULE.replace("@", "ext"))
    (project / "pyproject.toml").write_text(
        f'[build-system]\nrequires = {json.dumps(["rocwheel", *requires])}\nbuild-backend = "rocwheel.build"\n'
        '[project]\nname = "seven"\nversion = "1.0"\n'
        f'[tool.rocwheel]\nbackend = "{backend}"\nadd-path = "{library.parent}"\n{settings}'
    )
    return project, library.parent


def setuptools_project(folder, settings=""):
    project, outside = c_project(folder, "setuptools.build_meta", ["setuptools"], settings)
    (project / "setup.py").write_text(
        "from setuptools import Extension, setup\n"
        f"ext = Extension('seven.ext', ['ext.c'], libraries=['v'], library_dirs=[{str(outside)!r}], runtime_library_dirs=[{str(outside)!r}])\n"
        "setup(packages=['seven'], ext_modules=[ext])\n"
    )
    return project


def meson_project(folder):
    project, outside = c_project(folder, "mesonpy", ["meson-python"])
    (project / "meson.build").write_text(
        "project('seven', 'c')\npython = import('python').find_installation(pure: false)\n"
        f"v = meson.get_compiler('c').find_library('v', dirs: '{outside}')\n"
        "python.extension_module('ext', 'ext.c', dependencies: v, subdir: 'seven', install: true, gnu_symbol_visibility: 'default')\n"
        "python.install_sources('seven/__init__.py', subdir: 'seven')\n"
    )
    return project


def wheel_with_back_ends(folder, majors=(6, 7)):
    """A finished wheel with a build for the CPU and one for each HIP major. Only the last has code for gfx950."""
    builds = [compile_library(folder / "libk_cpu.so", returning(0, "f"))]
    for major in majors:
        targets = ["gfx90a", "gfx950"] if major == majors[-1] else ["gfx90a"]
        runtime = compile_library(folder / f"gone/libamdhip64.so.{major}", returning(major))
        bundles = [gpu.bundle(dict.fromkeys(targets, gpu.code_object()))]
        builds.append(
            gpu.stand_in_fat_library(folder / f"libk_rocm{major}.so", bundles, calling("v"), needs=[runtime])
        )
    return package(folder, "p", *builds, tag="py3-none-manylinux_2_36_x86_64")

"""The installed C++ library, from programs outside the checkout."""

import os
import re

import pytest
from support.build import calling, compile_library, module, returning
from support.tools import FIXTURES, ROOT, only, python, run
from support.wheels import install, package

TOOLCHAIN = ROOT / ".cache/env"


@pytest.mark.heavy
def test_programs_repair_a_wheel_through_the_released_headers_and_the_facade(tmp_path):
    cmake, env = TOOLCHAIN / "bin/cmake", {"PATH": f"{TOOLCHAIN}/bin:{os.environ['PATH']}"}
    run(cmake, "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    compiler = only(TOOLCHAIN.glob("bin/*-conda-linux-gnu-g++"))
    settings = [f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix;{TOOLCHAIN}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    run(cmake, "-S", FIXTURES / "cmake_library", "-B", tmp_path / "b", "-G", "Ninja", *settings, env=env)
    run(cmake, "--build", tmp_path / "b", env=env)
    assert run(tmp_path / "b/needed", "/bin/true").stdout == "libc.so.6\n"

    v = compile_library(tmp_path / "lib/libv.so.1", returning(7))
    wheel = package(tmp_path, "p", module(tmp_path / "build", calling("v"), needs=[v], runpath=v.parent))
    (tmp_path / "old").mkdir()
    assert (
        run(tmp_path / "b/released", wheel, tmp_path / "old").stdout
        == "RUNPATH\nstatic passed\nload passed\n"
    )
    result = run(tmp_path / "b/facade", wheel, tmp_path / "new")
    assert (
        result.stdout.startswith("true true ") and int(result.stdout.split()[2]) > 0 and result.stderr == ""
    )
    v.unlink()
    for folder in ("old", "new"):
        assert (
            python(install(only((tmp_path / folder).glob("*.whl"))), "import p.ext; print(p.ext.f())") == "7"
        )


def test_each_folder_uses_only_lower_layers():
    layers = [
        "io",
        "elf pe archive policy",
        "gpu reach",
        "scan",
        "plan audit shake",
        "bundle verify report",
        "split",
        "pipeline rocwheel.hpp",
        "cli",
    ]
    height = {folder: level for level, folders in enumerate(layers) for folder in folders.split()}
    for top in (ROOT / "src", ROOT / "include/rocwheel"):
        for path in top.rglob("*.[ch]pp"):
            folder = path.relative_to(top).parts[0]
            used = set(re.findall(r'#include "(?:rocwheel/)?(\w+)/', path.read_text())) & height.keys()
            assert all(height[other] < height[folder] for other in used - {folder}), path

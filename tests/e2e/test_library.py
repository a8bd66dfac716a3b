"""The installed C++ library, from programs outside the checkout."""

import json
import os
import re
from pathlib import Path

import pytest
from support.build import calling, compile_library, module, returning
from support.tools import FIXTURES, ROOT, only, python, run
from support.wheels import install, package

TOOLCHAIN = ROOT / ".cache/env"


@pytest.mark.heavy
def test_programs_repair_a_wheel_through_the_public_header(tmp_path):
    cmake, env = TOOLCHAIN / "bin/cmake", {"PATH": f"{TOOLCHAIN}/bin:{os.environ['PATH']}"}
    run(cmake, "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    compiler = only(TOOLCHAIN.glob("bin/*-conda-linux-gnu-g++"))
    settings = [f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix;{TOOLCHAIN}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    run(cmake, "-S", FIXTURES / "cmake_library", "-B", tmp_path / "b", "-G", "Ninja", *settings, env=env)
    run(cmake, "--build", tmp_path / "b", env=env)
    assert [path.name for path in (tmp_path / "prefix/include").rglob("*.hpp")] == ["rocwheel.hpp"]

    v = compile_library(tmp_path / "lib/libv.so.1", returning(7))
    wheel = package(tmp_path, "p", module(tmp_path / "build", calling("v"), needs=[v], runpath=v.parent))
    (tmp_path / "new.toml").write_text('extends = "bundled"\n[processors]\ngfx12zz = { machine = 0x7f }\n')
    result = run(tmp_path / "b/facade", wheel, tmp_path / "out", tmp_path / "new.toml")
    answers, document = result.stdout.split("\n", 1)
    assert (answers, result.stderr) == ("11110", "")
    v.unlink()
    site = install(Path(json.loads(document)["outputs"][0]["output"]))
    assert python(site, "import p.ext; print(p.ext.f())") == "7"


def test_each_folder_uses_only_lower_layers():
    layers = [
        "payload",
        "io",
        "policy",
        "formats",
        "scan",
        "audit shake",
        "repair verify report",
        "sets",
        "commands",
        "cli",
    ]
    height = {folder: level for level, folders in enumerate(layers) for folder in folders.split()}
    for path in (ROOT / "src").rglob("*.[ch]pp"):
        folder = path.relative_to(ROOT / "src").parts[0]
        used = set(re.findall(r'#include "(\w+)/', path.read_text())) - {folder, "rocwheel"}
        assert all(height[other] < height[folder] for other in used), path
    assert '#include "' not in (ROOT / "include/rocwheel/rocwheel.hpp").read_text()

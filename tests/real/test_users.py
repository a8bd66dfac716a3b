"""What the person who installs `stack` or `tiny` gets, on ROCm 7.2."""

import json
import shutil
import sys

import pytest
from support import rocm7
from support.gpu import compare_gpus
from support.machines import stand_in_machine
from support.sets import installed
from support.tools import run, tool

UNCHECKED = ["--verify", "none"]


@pytest.fixture(scope="module")
def index(once, stack):
    def make(folder):
        flags = ["--split", "--auto-extra", "--max-size", "100MiB", "--gfx", "gfx942;gfx1100", *UNCHECKED]
        rocm7.repair(stack, *flags, to=folder)
        return folder

    return once("stack-auto", make)


def install(index, site, requirement, installer="uv", within=()):
    command = {
        "pip": ["python3", "-m", "pip", "install", "--no-compile", "--no-cache-dir"],
        "uv": [tool("uv"), "pip", "install", "--python", "/usr/bin/python3", "--no-cache", "--offline"],
    }
    rocm7.run(
        *within, *command[installer], "--no-index", "--find-links", index, "--target", site, requirement
    )
    return site


@pytest.fixture(scope="module")
def site(once, index):
    return once("stack-auto-site", lambda folder: install(index, folder, "stack[device-gfx942]"))


def test_the_gpus_are_those_that_the_real_runtime_sees(tmp_path, tiny):
    compare_gpus(rocm7.rocwheel, rocm7.repair(tiny, "-z0", *UNCHECKED, to=tmp_path), tmp_path, machines=150)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_auto_extra_fetches_one_gpus_wheels(tmp_path, index, installer):
    machine = stand_in_machine(tmp_path / "machine", "gfx942")
    projects = installed(install(index, tmp_path / "site", "stack[device-auto]", installer, machine))
    assert "stack-rocm-gfx942" in projects and not [name for name in projects if "gfx1100" in name]


def test_the_diagnosis_passes_under_the_emulator(tmp_path, emulator, site):
    command = [*rocm7.emulating(emulator, "gfx942", tmp_path), "python3", "-m", "_rocwheel_stack", "--json"]
    report = json.loads(rocm7.run(*command, hidden=True, cwd=site).stdout)
    runtime = next(check for check in report["checks"] if check["name"] == "runtime")
    assert report["ok"] and "filled its memory rightly" in runtime["detail"]


def test_stack_computes_when_it_is_frozen(tmp_path, emulator, site):
    own = shutil.copytree(site, tmp_path / "site")
    run(tool("uv"), "pip", "install", "--python", sys.executable, "--target", own, "pyinstaller")
    (tmp_path / "app.py").write_text(rocm7.RIGHT_VALUES["stack"] + "; print('right')")
    rocm7.run("python3", "-m", "PyInstaller", "app.py", cwd=tmp_path, env={"PYTHONPATH": str(own)})
    shutil.rmtree(own)
    command = [*rocm7.emulating(emulator, "gfx942", tmp_path), tmp_path / "dist/app/app"]
    assert rocm7.run(*command, hidden=True).stdout.endswith("right\n")

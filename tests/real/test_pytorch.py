"""The manual's two commands, on a stand-in for PyTorch with real ROCm, and on a real extension."""

import json
from pathlib import Path

import pytest
from support import pytorch, rocm7
from support.tools import run
from support.wheels import metadata_file

COMPUTE = """
import ctypes, os, ext, torch
assert torch.ops.ext.twice_squared(torch.tensor([1.0, 2.0, 3.0])).tolist() == [2, 8, 18]
three_roots = ctypes.CDLL("libtorch_hip.so").three_roots
three_roots.restype = ctypes.c_float
assert three_roots(ctypes.c_float(16)) == 12
files = {line.split()[-1] for line in open("/proc/self/maps")}
for name in "amdhip64", "hsa-runtime64", "rocblas", "rocsolver", "hipblaslt", "MIOpen", "rccl":
    # A forwarder, which only gives a library a second name, is tiny.
    (copy,) = [file for file in files if f"/lib{name}." in file and os.path.getsize(file) > 100_000]
    print(os.path.dirname(copy))
"""


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    flags = ["--policy", "bundled", "--policy", "lightweight", "--tag-version", "--gfx", pytorch.GPUS]
    said = rocm7.rocwheel("repair", pytorch.wheels()[0], *flags, "-w", folder, "--json").stdout
    return {output["policy"]: output for output in json.loads(said)["outputs"]}


@pytest.mark.parametrize("policy", ["bundled", "lightweight"])
def test_torch_and_its_extension_compute_with_one_rocm(tmp_path, variants, policy):
    checks = {check["name"]: check for check in variants[policy]["checks"]}
    assert checks["load"]["status"] == checks["device"]["status"] == "passed"
    site = tmp_path / "site"
    run("unzip", "-q", variants[policy]["output"], "-d", site)
    built = pytorch.wheels()[1]
    repaired = rocm7.repair(built, "--policy", "torch", to=tmp_path / "out", env={"PYTHONPATH": str(site)})
    assert "Requires-Dist: torch==2." in metadata_file(repaired, "METADATA")
    for wheel in (repaired, built):
        run("unzip", "-q", wheel, "-d", tmp_path / wheel.stem)
        command = [
            *rocm7.emulating(rocm7.emulator(), "gfx942", tmp_path),
            f"PYTHONPATH={tmp_path / wheel.stem}:{site}",
        ]
        folders = rocm7.run(*command, "python3", "-Bc", COMPUTE, hidden=policy == "bundled").stdout.split()
        assert [Path(folder) == site / "torch/lib" for folder in folders] == [policy == "bundled"] * 7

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


def repair_torch(folder, *flags):
    said = rocm7.rocwheel(
        "repair", pytorch.wheels()[0], "--gfx", pytorch.GPUS, *flags, "-w", folder, "--json"
    )
    return json.loads(said.stdout)["outputs"]


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    flags = ["--policy", "bundled", "--policy", "lightweight", "--tag-version"]
    return {output["policy"]: output for output in repair_torch(tmp_path_factory.mktemp("variants"), *flags)}


def compute(folder, site, hidden):
    """Runs the extension, repaired and not, beside the torch in `site`. Returns the folders of ROCm's libraries."""
    built = pytorch.wheels()[1]
    repaired = rocm7.repair(built, "--policy", "torch", to=folder / "out", env={"PYTHONPATH": str(site)})
    assert "Requires-Dist: torch==2." in metadata_file(repaired, "METADATA")
    folders = set()
    for wheel in (repaired, built):
        run("unzip", "-q", wheel, "-d", folder / wheel.stem)
        command = [
            *rocm7.emulating(rocm7.emulator(), "gfx942", folder),
            f"PYTHONPATH={folder / wheel.stem}:{site}",
        ]
        folders |= set(
            map(Path, rocm7.run(*command, "python3", "-Bc", COMPUTE, hidden=hidden).stdout.split())
        )
    return folders


@pytest.mark.parametrize("policy", ["bundled", "lightweight"])
def test_torch_and_its_extension_compute_with_one_rocm(tmp_path, variants, policy):
    checks = {check["name"]: check for check in variants[policy]["checks"]}
    assert checks["load"]["status"] == checks["device"]["status"] == "passed"
    site = tmp_path / "site"
    run("unzip", "-q", variants[policy]["output"], "-d", site)
    rocm = site / "torch/lib" if policy == "bundled" else Path("/usr/lib/x86_64-linux-gnu")
    assert compute(tmp_path, site, hidden=policy == "bundled") == {rocm}


def test_a_split_torch_computes_from_one_gpus_wheels(tmp_path):
    repair_torch(tmp_path / "set", "--split", "--verify", "none", "-z", "1")
    site = tmp_path / "site"
    pip = ["python3", "-m", "pip", "install", "--no-compile", "--no-index", "--find-links", tmp_path / "set"]
    rocm7.run(*pip, "--target", site, "torch[device-gfx942]")
    assert all(folder.is_relative_to(site) for folder in compute(tmp_path, site, hidden=True))


def test_torch_computes_on_a_stand_in_for_amds_packages(tmp_path, variants):
    """The packages hold what the bundled variant has, and the variant for them lacks."""
    (output,) = repair_torch(tmp_path / "for-sdk", "--policy", "rocm-sdk", "--verify", "none", "-z", "1")
    assert "Requires-Dist: rocm[libraries]" in metadata_file(output["output"], "METADATA")
    site = tmp_path / "site"
    run("unzip", "-q", output["output"], "-d", site)
    run("unzip", "-q", variants["bundled"]["output"], "torch/lib/*", "torch/share/*", "-d", tmp_path)
    for file in [*(tmp_path / "torch/lib").glob("libtorch*"), tmp_path / "torch/lib/libc10.so"]:
        file.unlink()
    (tmp_path / "torch").rename(site / "_rocm_sdk_core")
    assert compute(tmp_path, site, hidden=True) == {site / "_rocm_sdk_core/lib"}

"""Wheels that rocwheel 0.1.0 wrote still open whole. They must never be written anew by a later version.

fixtures/format_1/built has their input, the module of support/stand_in_rocm.py. Each other folder has one repair of it:

    bundled      with no flags
    lightweight  --policy lightweight --tag-version
    own_policy   --policy mine.toml --tag-version --gfx gfx942 --no-mangle rocrand
"""

import platform

import pytest
from support.sets import resolve, split
from support.stand_in_rocm import CALL, GPUS, RESULTS, build_stand_in_rocm
from support.tools import FIXTURES, audit, only, python, repair, verify
from support.wheels import install, manifest, members, metadata_file, names

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the wheels are for x86-64")
UNCHECKED = ["--verify", "none"]


def released(name):
    return only((FIXTURES / "format_1" / name).glob("*.whl"))


@pytest.fixture(scope="module")
def rocm(once):
    return once("format-1-rocm", build_stand_in_rocm)


@pytest.mark.parametrize(
    ("name", "policy", "gpus"),
    [
        ("bundled", "bundled", list(GPUS)),
        ("own_policy", "mine", ["gfx942"]),
        ("lightweight", "lightweight", None),
    ],
)
def test_audit_and_verify_go_by_the_recorded_policy(rocm, name, policy, gpus):
    report = audit(released(name))
    assert report["ok"] and report["policy"] == policy and (not gpus or report["gpus"] == gpus)
    checks = verify(released(name), "--verify", "load", *([] if gpus else ["--rocm-path", rocm]))
    assert [checks[check]["status"] for check in ("static", "load")] == ["passed", "passed"]


@pytest.mark.parametrize("name", ["bundled", "own_policy", "lightweight"])
@pytest.mark.parametrize("policy", ["bundled", "lightweight"])
def test_a_switch_gives_what_the_original_would(tmp_path, rocm, name, policy):
    flags = ["--policy", policy, "--rocm-path", rocm, "--tag-version", *UNCHECKED]
    switched = repair(released(name), *flags, to=tmp_path / "switched")
    direct = repair(released("built"), *flags, to=tmp_path / "direct")
    assert switched.name == direct.name and sorted(names(switched)) == sorted(names(direct))
    assert metadata_file(switched, "METADATA") == metadata_file(direct, "METADATA")
    assert members(switched)["p/__init__.py"] == members(direct)["p/__init__.py"]
    assert python(install(switched), CALL, env={"ROCM_PATH": str(rocm)}) == RESULTS["all"]


@pytest.mark.parametrize(("name", "gpu"), [("bundled", "gfx1100"), ("own_policy", "gfx942")])
def test_its_libraries_data_and_licences_are_split_with_no_rocm(tmp_path, name, gpu):
    outputs = split(released(name), "--gfx", gpu, "--verify", "load", to=tmp_path / "out")
    assert python(resolve(tmp_path / "out", tmp_path / "site", f"p[device-{gpu}]"), CALL) == RESULTS[gpu]
    device = outputs[f"p-rocm-{gpu}"]["path"]
    assert metadata_file(device, "licenses/vendored/rocblas/LICENSE.md") == "The licence of rocblas"
    assert manifest(device)["rocm"]["release"] == "6.3.3"

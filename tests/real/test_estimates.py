"""What rocwheel says of sizes, beside the wheels that it then writes."""

import json
import re
import shlex

import pytest
from support import rocm7
from support.sets import check_as_pypi_does


@pytest.mark.parametrize("gpus", ["gfx942", "auto"])
def test_the_estimate_is_within_a_tenth_of_the_pruned_wheel(tmp_path, stack, gpus):
    report = json.loads(rocm7.rocwheel("audit", "--json", stack, "--gfx", gpus).stdout)["artifacts"][0]
    pruned = rocm7.repair(stack, "--gfx", gpus, "--verify", "none", to=tmp_path)
    assert report["size"]["estimates"]["bundled"] == pytest.approx(pruned.stat().st_size, rel=0.1)


def test_the_first_repair_gives_a_second_whose_wheels_pypi_takes(tmp_path, stack):
    said = rocm7.rocwheel("repair", stack, cwd=tmp_path).stderr
    second = shlex.split(re.search(r"This should fit: rocwheel (.*)", said)[1])
    outputs = json.loads(rocm7.rocwheel(*second, "--json", cwd=tmp_path).stdout)["outputs"]
    statuses = {check["name"]: check["status"] for output in outputs for check in output["checks"]}
    assert statuses["load"] == statuses["device"] == "passed"
    check_as_pypi_does(*(tmp_path / "wheelhouse").iterdir())

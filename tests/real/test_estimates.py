import json

import pytest
from support import rocm7


def test_the_estimate_for_one_gpu_is_close_to_the_pruned_wheel(tmp_path, stack):
    report = json.loads(rocm7.rocwheel("audit", "--json", stack, "--gfx", "gfx942").stdout)["artifacts"][0]
    pruned = rocm7.repair(stack, "--gfx", "gfx942", "--verify", "none", to=tmp_path)
    assert report["size"]["estimates"]["bundled"] == pytest.approx(pruned.stat().st_size, rel=0.15)

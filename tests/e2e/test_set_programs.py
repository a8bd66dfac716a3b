"""A program in a split set, which no Python runs ahead of. The ROCm and the machines are stand-ins."""

import pytest
from support.build import compile_program
from support.machines import stand_in_machine
from support.sets import Environment, split
from support.stand_in_rocm import RESULTS
from support.tools import refusal, run
from support.wheels import make_wheel, package

MAIN = r"""char* getenv();
int main(int count, char** words) { printf("%d %s %d\n", 100 * bits() + blas(), words[1], !getenv("LD_PRELOAD")); }"""


@pytest.fixture(scope="session")
def index(once, stand_in_rocm):
    def make(folder):
        needs = [stand_in_rocm / "lib" / name for name in ("librocrand.so.1", "libhipblas.so.2")]
        tool = compile_program(folder / "tool", MAIN, needs=needs)
        wheel = package(folder, "p", tool, extra={"p-1.0.data/scripts/script": tool})
        split(wheel, "--rocm-path", stand_in_rocm, "--gfx", "gfx90a;gfx942;gfx1100", to=folder / "index")
        return folder / "index"

    return once("set with programs", make)


@pytest.mark.parametrize(
    ("gpus", "variables", "result"),
    [
        (["gfx90a"], {}, RESULTS["gfx90a"]),
        (["gfx942", "gfx942"], {}, RESULTS["gfx942"]),
        (["gfx1036", "gfx942"], {}, RESULTS["gfx942"]),
        (["gfx940"], {"HSA_OVERRIDE_GFX_VERSION": "9.4.2"}, RESULTS["gfx942"]),
        (["gfx90a", "gfx942"], {"ROCWHEEL_DEVICE": "gfx942"}, RESULTS["gfx942"]),
        (["gfx90a", "gfx942"], {}, "Set ROCWHEEL_DEVICE"),
        (["gfx1100"], {}, "device-gfx1100"),
    ],
)
def test_a_program_takes_the_wheel_for_the_gpu_or_stops(tmp_path, awkward, index, gpus, variables, result):
    environment = Environment(awkward / "venv", "uv")
    environment.install(index, "p[device-gfx90a,device-gfx942]")
    machine, stops = stand_in_machine(tmp_path / "machine", *gpus), not result.isdigit()
    ran = run(*machine, environment.site / "p/tool", "word", env=variables, code=127 if stops else 0)
    assert result in ran.stderr if stops else ran.stdout == f"{result} word 1\n"


def test_a_script_takes_the_wheel_that_the_import_would(tmp_path, index):
    environment = Environment(tmp_path / "venv", "uv")
    environment.install(index, "p[device-all]")
    machine = stand_in_machine(tmp_path / "machine", "gfx90a", "gfx942")
    ran = run(*machine, tmp_path / "venv/bin/script", "word", env={"HIP_VISIBLE_DEVICES": "1"})
    assert ran.stdout == f"{RESULTS['gfx942']} word 1\n"


def test_a_library_that_nothing_can_choose_for_is_refused(tmp_path, stand_in_rocm):
    wheel = make_wheel(tmp_path, "p", {"p/lib/libp.so": stand_in_rocm.parent / "ext.abi3.so"})
    assert "no Python package" in refusal(
        wheel, "--rocm-path", stand_in_rocm, "--split", "--gfx", "gfx90a;gfx942", code=2
    )

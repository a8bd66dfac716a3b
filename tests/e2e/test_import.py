"""What the import of a repaired wheel does on its user's machine. Machines and ROCm are stand-ins, but for conda's."""

import json
import shutil
import sys

import pytest
from support.build import calling, compile_library, module, returning
from support.gpu import compare_gpus
from support.machines import stand_in_machine
from support.sets import installed, installer_command, resolve, split, wheel_of
from support.stand_in_rocm import CALL, RESULTS
from support.tools import CONDA_ROCM, is_supplied, lacking, only, python, refusal, repair, rocwheel, run
from support.wheels import install, members, package

UNCHECKED = ["--verify", "none"]
STRICT = {"PYTHONWARNINGS": "error"}
HINT = "python -m _rocwheel_p"


@pytest.fixture(scope="module")
def for_gfx942(once, divided):
    return once("site-for-gfx942", lambda folder: resolve(divided, folder, "p[device-gfx942]"))


@pytest.fixture(scope="module")
def desktop_rocm(once, stand_in_rocm):
    """Its rocBLAS has tables for a GPU inside a CPU too, and a library that counts those which it finds."""

    def make(folder):
        rocm = shutil.copytree(stand_in_rocm, folder / "rocm")
        (rocm / "lib/rocblas/library/Tensile0_gfx1036.dat").write_text("")
        module(folder, calling("tables"), needs=[rocm / "lib/librocblas.so.4"])
        return rocm

    return once("desktop-rocm", make)


@pytest.fixture(scope="module")
def desktop_set(once, desktop_rocm):
    def make(folder):
        built = package(folder, "p", only(desktop_rocm.parent.glob("ext.*")))
        flags = ["--rocm-path", desktop_rocm, "--gfx", "gfx1036;gfx1100;gfx942", "--auto-extra", *UNCHECKED]
        split(built, *flags, to=folder / "index")
        return folder / "index"

    return once("desktop-set", make)


@pytest.mark.heavy
def test_the_gpus_are_those_that_the_real_runtime_sees(tmp_path):
    if not is_supplied(CONDA_ROCM.exists):
        lacking("conda-forge's ROCm 6.3.3")
    library = compile_library(
        tmp_path / "libown.so", calling("hipInit"), needs=[CONDA_ROCM / "lib/libamdhip64.so.6"]
    )
    flags = ["--rocm-path", CONDA_ROCM, "--include", "libstdc++.so.6", "-z0", *UNCHECKED]
    compare_gpus(rocwheel, repair(package(tmp_path, "p", library), *flags), tmp_path, machines=60)


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"])
def test_an_empty_list_hides_a_gpu_that_is_not_served(tmp_path, for_gfx942, variable):
    machine = stand_in_machine(tmp_path, "gfx1201")
    assert python(for_gfx942, CALL, wrapper=machine, env={**STRICT, variable: ""}) == RESULTS["gfx942"]
    assert HINT in python(for_gfx942, CALL, wrapper=machine, env={variable: "0"}, exits=1)


@pytest.mark.parametrize("device", ["kfd", "dri/renderD128"])
def test_a_gpu_that_cannot_be_opened_does_not_count(tmp_path, for_gfx942, device):
    machine = stand_in_machine(tmp_path, "gfx1201")
    (tmp_path / "dev" / device).chmod(0)
    assert python(for_gfx942, CALL, wrapper=machine, env=STRICT) == RESULTS["gfx942"]


def test_the_card_is_preferred_to_the_gpu_inside_the_cpu(tmp_path, desktop_set):
    machine = stand_in_machine(tmp_path, "gfx1036", "gfx1100")
    for extra in ("", "[device-gfx1036]"):
        site = resolve(desktop_set, tmp_path / f"site{extra}", f"p{extra}")
        assert "Run: pip install 'p[device-gfx1100]'" in python(
            site, CALL, wrapper=machine, env=STRICT, exits=1
        )
    site = resolve(desktop_set, tmp_path / "all", "p[device-all]")
    assert python(site, CALL, wrapper=machine) == "3"
    assert "Choose with HIP_VISIBLE_DEVICES" in python(site, CALL, wrapper=machine, env=STRICT, exits=1)
    assert python(site, CALL, wrapper=stand_in_machine(tmp_path / "laptop", "gfx1036"), env=STRICT) == "2"


@pytest.mark.parametrize("opening", ["ctypes", "import"])
@pytest.mark.parametrize(("gpus", "extra"), [([], ""), (["gfx1100"], ""), (["gfx90c"], "[device-all]")])
def test_a_cpu_back_end_works_without_a_device_wheel(tmp_path, stand_in_rocm, opening, gpus, extra):
    needs = [stand_in_rocm / "lib/librocblas.so.4"]
    if opening == "ctypes":
        binaries = [compile_library(tmp_path / "libops_cpu.so", returning(7, "f"))]
        binaries.append(compile_library(tmp_path / "libops_rocm.so", calling("tables"), needs=needs))
        code, kind = "import ctypes, p; print(ctypes.CDLL(p.__path__[0] + '/libops_{}.so').f())", "OSError"
    else:
        binaries = [module(tmp_path, returning(7, "f"), name="cpu")]
        binaries.append(module(tmp_path, calling("tables"), name="rocm", needs=needs))
        code, kind = "import p.{0}; print(p.{0}.f())", "ImportError"
    flags = ["--rocm-path", stand_in_rocm, "--gfx", "gfx1100", *UNCHECKED]
    split(package(tmp_path, "p", *binaries), *flags, to=tmp_path / "out")
    site = resolve(tmp_path / "out", tmp_path / "site", f"p{extra}")
    machine = stand_in_machine(tmp_path / "machine", *gpus)
    assert python(site, code.format("cpu"), wrapper=machine, env={} if gpus else STRICT) == "7"
    error = python(site, code.format("rocm"), wrapper=machine, exits=1).splitlines()[-1]
    assert error.startswith(kind) and "device wheel" in error and HINT in error


def test_a_lacking_provider_cancels_only_what_needs_it(tmp_path, stand_in_rocm):
    needy = compile_library(
        tmp_path / "libneedy.so", calling("bits"), needs=[stand_in_rocm / "lib/librocrand.so.1"]
    )
    plain = compile_library(tmp_path / "libplain.so", returning(7, "seven"))
    extra = compile_library(tmp_path / "extra/libextra.so.1", returning(8))
    (tmp_path / "mine.toml").write_text(
        'extends = "lightweight"\n[groups.rocm]\nprovider = "other"\n[providers.other]\nfolders = ["other/lib"]\n'
    )
    flags = ["--policy", tmp_path / "mine.toml", "--rocm-path", stand_in_rocm, "--add-path", extra.parent]
    site = install(repair(package(tmp_path, "p", needy, plain), *flags, "--include", extra.name, *UNCHECKED))
    code = "import p; from ctypes import CDLL; print(CDLL(p.__path__[0] + '/libplain.so').seven(), CDLL('libextra.so.1').v())"
    assert python(site, code) == "7 8"
    only_needy = install(repair(package(tmp_path / "only", "p", needy), *flags, *UNCHECKED))
    assert "ImportError: p needs librocrand.so.1" in python(only_needy, "import p", exits=1)


@pytest.mark.parametrize(("gfx", "warns"), [("gfx942;gfx90a", True), ("rdna3", False), ("", False)])
def test_a_pruned_wheel_warns_of_a_gpu_that_it_has_no_code_for(
    tmp_path, stand_in_wheel, stand_in_rocm, gfx, warns
):
    site = install(
        repair(stand_in_wheel, "--rocm-path", stand_in_rocm, "--gfx", gfx, *UNCHECKED, to=tmp_path)
    )
    machine = stand_in_machine(tmp_path / "machine", "gfx1036", "gfx1100")
    said = run(*machine, sys.executable, "-c", CALL, cwd=site).stderr
    expected = f"no code for this machine's gfx1036, gfx1100. It was built for gfx90a, gfx942 (for a diagnosis: {HINT})"
    assert expected in said if warns else said == ""
    assert python(site, "import p", wrapper=stand_in_machine(tmp_path / "none"), env=STRICT) == ""


@pytest.mark.heavy
def test_a_gpu_that_is_newer_than_the_bundled_rocm_gets_the_warning_too(tmp_path, small):
    site = install(repair(small, "--gfx", "gfx90a", "-z", "0", *UNCHECKED, to=tmp_path))
    machine = stand_in_machine(tmp_path / "machine", "gfx1201")
    said = python(site, "import small", wrapper=machine, env=STRICT, exits=1)
    assert "no code for this machine's gfx1201" in said
    assert python(site, "import small", wrapper=machine, env={**STRICT, "CUDA_VISIBLE_DEVICES": ""}) == ""


@pytest.fixture
def with_variables(tmp_path, stand_in_wheel, stand_in_rocm):
    policy = 'extends = "bundled"\n[environment]\nTABLES = "{libs}/lib/rocblas/library"\nPATH = "p"\n'
    (tmp_path / "mine.toml").write_text(policy)
    flags = [
        "--policy",
        tmp_path / "mine.toml",
        "--rocm-path",
        stand_in_rocm,
        "--gfx",
        "gfx90a;gfx942",
        *UNCHECKED,
    ]
    split(stand_in_wheel, *flags, to=tmp_path / "out")
    return [resolve(tmp_path / "out", tmp_path / name, "p[device-all]") for name in ("one", "two")]


def test_a_child_sets_its_own_variables_and_keeps_the_users(with_variables):
    def in_child(change=""):
        show = "import os, p; print(os.environ['TABLES'], os.environ['PATH'])"
        variables = {"PYTHONPATH": str(with_variables[1]), "ROCWHEEL_DEVICE": "gfx942"}
        code = f"import os, subprocess, sys, p; {change}\nsubprocess.run([sys.executable, '-c', {show!r}], env=os.environ | {variables})"
        return python(with_variables[0], code, env={"PATH": "/usr/bin"}).split()

    tables, path = in_child()
    assert (
        tables.startswith(f"{with_variables[1]}/p_rocm_gfx942-") and path == f"{with_variables[1]}/p:/usr/bin"
    )
    change = "os.environ['TABLES'] += '/mine'; os.environ['PATH'] = '/first:' + os.environ['PATH']"
    tables, path = in_child(change)
    assert tables.endswith("/library/mine") and path == f"{with_variables[1]}/p:/first:/usr/bin"


@pytest.mark.parametrize("policy", ["bundled", "lightweight"])
def test_the_import_survives_what_pythons_own_does(tmp_path, stand_in_wheel, stand_in_rocm, policy):
    flags = ["--policy", policy, "--rocm-path", stand_in_rocm, "--gfx", "gfx942", *UNCHECKED]
    split(stand_in_wheel, *flags, to=tmp_path / "out")
    site = resolve(tmp_path / "out", tmp_path / "site", "p[device-all]")
    (tmp_path / "gone").mkdir()
    code = f"import os, sys; os.chdir({str(tmp_path / 'gone')!r}); os.rmdir(os.getcwd()); "
    code += "sys.path += [None, b'bytes', 'relative']; os.environ.pop('HOME', 0); import p.ext; print(p.ext.f() > 200)"
    assert python(site, code, env={"ROCM_PATH": str(stand_in_rocm), "ROCWHEEL_DEVICE": "gfx942"}) == "True"


def test_the_import_loads_nothing_slow_and_no_diagnosis(for_gfx942):
    code = "import sys; before = set(sys.modules); import p; print(*sorted(set(sys.modules) - before))"
    added = run(sys.executable, "-Sc", code, cwd=for_gfx942).stdout.split()
    ours = {name.split(".")[1] for name in added if name.startswith("_rocwheelsupport_p.")}
    assert ours == {"chooser", "choice", "commands", "gpus"} and not {"re", "json", "subprocess"} & set(added)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    ("gpus", "fetched"),
    [("gfx942", "gfx942"), ("gfx1036 gfx1100", "gfx1100"), ("gfx1100 gfx942", "gfx1100 gfx942")],
)
def test_the_auto_extra_brings_this_machines_device_wheels(tmp_path, desktop_set, installer, gpus, fetched):
    machine = stand_in_machine(tmp_path / "machine", *gpus.split())
    command = (
        [sys.executable, "-m", "uv", *installer_command("uv")[1:]]
        if installer == "uv"
        else installer_command("pip")
    )
    flags = ["--find-links", desktop_set, "--target", tmp_path / "site", "p[device-auto]"]
    run(*machine, *command, *flags, env={"CUDA_VISIBLE_DEVICES": "", "PIP_NO_CACHE_DIR": "1"})
    assert installed(tmp_path / "site") == [
        "p",
        "p-device-auto",
        "p-rocm",
        *(f"p-rocm-{gpu}" for gpu in fetched.split()),
    ]


@pytest.mark.parametrize(
    ("gpus", "cause"), [([], "found no AMD GPU"), (["gfx1201"], "no device wheel for gfx1201")]
)
def test_the_auto_extra_stops_and_lists_the_extras(tmp_path, desktop_set, gpus, cause):
    flags = ["--find-links", desktop_set, "--target", tmp_path / "site", "--no-cache-dir", "p[device-auto]"]
    said = run(*stand_in_machine(tmp_path, *gpus), *installer_command("pip"), *flags, code=1).stderr
    assert cause in said and "p[device-gfx1100]" in said and "p[device-all]" in said


def test_the_auto_extra_is_announced_once_and_undone(tmp_path, desktop_set, desktop_rocm):
    ext = only(desktop_rocm.parent.glob("ext.*"))
    wheels = [package(tmp_path, "p", ext, tag=f"cp3{minor}-abi3-linux_x86_64") for minor in (8, 9)]
    flags = ["--rocm-path", desktop_rocm, "--gfx", "gfx1036;gfx1100;gfx942", "--auto-extra", *UNCHECKED]
    assert "Add --split" in refusal(wheels[0], *flags, code=2)
    summary = rocwheel("repair", *wheels, *flags, "--split", "-w", tmp_path / "out").stdout
    (source,) = (tmp_path / "out").glob("*.tar.gz")
    assert summary.count("one more name to register, and a file to upload that *.whl does not match") == 1
    assert source.read_bytes() == (desktop_set / source.name).read_bytes()
    report = json.loads(rocwheel("repair", *wheels, *flags, "--split", "--dry-run", "--json").stdout)
    assert report["outputs"][0]["projects"][-1] == "p-device-auto"
    whole = repair(wheel_of(desktop_set, "p"), "--gfx", "gfx942", *UNCHECKED, to=tmp_path / "whole")
    assert b"device-" not in members(whole)["p-1.0.dist-info/METADATA"]

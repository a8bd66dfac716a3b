"""repair --split on ROCm 7.2. pip and uv install the sets, and AMD's emulator runs them with ROCm hidden."""

import re

import pytest
from support import cupy, rocm7
from support.rocm7 import emulate
from support.sets import check_as_pypi_does, installed, outputs_of, payload
from support.tools import FIXTURES, only, tool
from support.wheels import make_wheel, members

FOR_PYPI = ["--split", "--max-size", "100MiB"]
ALL = ["--gfx", ";".join(rocm7.TARGETS)]
UNCHECKED = ["--verify", "none"]


def split(*arguments, to):
    return outputs_of(rocm7.rocwheel("repair", *arguments, "-w", to, "--json"))


def install(folder, site, *requirements, installer="uv"):
    command = {
        "pip": ["python3", "-m", "pip", "install", "--no-compile"],
        "uv": [tool("uv"), "pip", "install", "--python", "/usr/bin/python3", "--no-cache", "--offline"],
    }
    rocm7.run(*command[installer], "--no-index", "--find-links", folder, "--target", site, *requirements)
    return site


@pytest.fixture(scope="module")
def house(once, stack):
    def make(folder):
        split(stack, *FOR_PYPI, *ALL, *UNCHECKED, to=folder)
        return folder

    return once("stack-set", make)


@pytest.fixture(scope="module")
def site_with_all(once, house):
    return once("stack-set-site", lambda folder: install(house, folder, "stack[device-all]"))


def test_pypi_takes_every_wheel_of_stack(house):
    check_as_pypi_does(*house.iterdir())


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_one_gpus_user_fetches_little_more_than_a_whole_wheel(tmp_path, once, stack, house, installer):
    whole = once("stack-gfx942", lambda folder: rocm7.repair(stack, "--gfx", "gfx942", *UNCHECKED, to=folder))
    projects = installed(install(house, tmp_path, "stack[device-gfx942]", installer=installer))
    assert {re.sub(r"-part\d+", "", name) for name in projects} == {
        "stack",
        "stack-rocm",
        "stack-rocm-gfx942",
    }
    fetched = sum(only(house.glob(name.replace("-", "_") + "-*")).stat().st_size for name in projects)
    assert fetched <= 1.03 * whole.stat().st_size


@pytest.mark.parametrize("gpu", ["gfx942", "gfx1100"])
def test_stack_finds_its_device_wheel_and_computes(tmp_path, emulator, site_with_all, gpu):
    code = rocm7.RIGHT_VALUES["stack"] + "; print(open('/proc/self/maps').read())"
    mapped = emulate(emulator, gpu, tmp_path, [site_with_all], code)
    assert set(re.findall(r"/stack_rocm_(gfx\w+)-\d+\.libs/", mapped)) == {gpu}


def test_stack_computes_with_each_wheel_in_a_site_folder_of_its_own(tmp_path, emulator, house):
    wheels = [wheel for wheel in house.iterdir() if "gfx9" not in wheel.name]
    sites = [install(house, tmp_path / f"site{n}", "--no-deps", wheel) for n, wheel in enumerate(wheels)]
    emulate(emulator, "gfx1100", tmp_path, sites, rocm7.RIGHT_VALUES["stack"])


def test_stack_computes_after_pip_upgrades_it_to_other_parts(tmp_path, emulator, stack, house):
    """The next release has MIOpen too, and another limit, so that most files are in another part."""
    later = make_wheel(
        tmp_path,
        "stack",
        {name: data for name, data in members(stack).items() if ".dist-info/" not in name},
        tag=stack.stem.split("-", 2)[2],
        version="2.0",
    )
    flags = ["--split", "--max-size", "90MB", "--gfx", "gfx942", "--include", "libMIOpen.so.1", *UNCHECKED]
    split(later, *flags, to=tmp_path / "later")
    rocm7.run("python3", "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = ["python3", "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", "--no-index", "-U"]
    for index in (house, tmp_path / "later"):
        rocm7.run(*pip, "--find-links", index, "stack[device-gfx942]")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    lost = [
        path
        for wheel in (tmp_path / "later").iterdir()
        for path in payload(wheel)
        if not (site / path).exists()
    ]
    assert not lost and list(site.glob("*/lib/libMIOpen*"))
    emulate(emulator, "gfx942", tmp_path, [site], rocm7.RIGHT_VALUES["stack"])


def test_stack_computes_when_uv_installs_it_as_links(tmp_path, emulator, house):
    flags = ["--python", "/usr/bin/python3", "--offline", "--no-index", "--link-mode", "symlink"]
    flags += ["--cache-dir", tmp_path / "uv", "--find-links", house, "--target", tmp_path / "site"]
    rocm7.run(tool("uv"), "pip", "install", *flags, "stack[device-gfx942]")
    emulate(emulator, "gfx942", tmp_path, [tmp_path / "site"], rocm7.RIGHT_VALUES["stack"])


def test_verify_runs_a_set_under_the_emulator(emulator, house):
    flags = ["--gfx", "gfx1100", "--emulate", "gfx1100", "--emulator", emulator]
    checks = rocm7.verify(only(house.glob("stack-*")), *flags, "--run", rocm7.RIGHT_VALUES["stack"])
    assert {check["status"] for check in checks.values()} == {"passed"}
    assert [name for name, check in checks.items() if check["emulated"]] == ["launch", "run"]


def test_three_projects_share_one_runtime(tmp_path, emulator, stack, tiny):
    dice = rocm7.hip_wheel(tmp_path, "dice", FIXTURES / "extension.hip", "-lrocrand", targets=["gfx1100"])
    flags = [*FOR_PYPI, "--runtime-name", "team-rocm", "--gfx", "gfx1100", *UNCHECKED]
    outputs = split(stack, tiny, dice, *flags, to=tmp_path / "out")
    assert [name for name, output in outputs.items() if output["role"] == "runtime"] == ["team-rocm"]
    site = install(tmp_path / "out", tmp_path / "site", "tiny", "dice", "stack[device-gfx1100]")
    code = "import dice; assert dice.square(9) == 81 and dice.rocrand_version() > 0; "
    code += "; ".join([*rocm7.RIGHT_VALUES.values(), "print(open('/proc/self/maps').read())"])
    mapped = set(emulate(emulator, "gfx1100", tmp_path, [site], code).split())
    for library in ("libamdhip64", "libhsa-runtime64"):
        assert len({path for path in mapped if f"/{library}" in path}) == 1


def test_cupy_fits_pypi_and_computes(tmp_path, download, emulator):
    flags = [*cupy.repair_flags(tmp_path), *FOR_PYPI, "--gfx", "gfx942", "--verify", "static"]
    split(cupy.wheel(download), *flags, to=tmp_path / "out")
    check_as_pypi_does(*(tmp_path / "out").iterdir())
    site = cupy.numpy_site(download, tmp_path)
    install(tmp_path / "out", site, "cupy-rocm-7-0[device-gfx942]")
    code = f"import os; os.environ['CUPY_CACHE_DIR'] = {str(tmp_path / 'kernels')!r}" + cupy.RIGHT_VALUES
    emulate(emulator, "gfx942", tmp_path, [site], code)

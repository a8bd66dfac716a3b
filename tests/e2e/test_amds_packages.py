"""AMD's packages for pip, on stand-ins of the same shape."""

import json
import sys

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.machines import stand_in_machine
from support.tools import python, refusal, repair, rocwheel, run
from support.wheels import install, manifest, package

STATIC = ["--verify", "static"]


def add_package(site, name, release):
    info = site / f"{name}-{release}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {release}\n")
    (info / "RECORD").write_text(
        "".join(f"{file.relative_to(site)},,\n" for file in site.glob(f"_{name}/**/*.so*"))
    )


def wheel_on_packages(folder, release, *paths, code=""):
    site = folder / "sdk"
    libraries = [compile_library(site / path, returning(7) + code) for path in paths]
    (site / "_rocm_sdk_core/lib").mkdir(parents=True, exist_ok=True)
    for name in ("rocm_sdk_core", "rocm_sdk_libraries"):
        add_package(site, name, release)
    return package(folder, "p", module(folder, calling("v"), needs=libraries)), site


@pytest.mark.parametrize("policy", ["rocm-sdk", "lightweight", "torch"])
@pytest.mark.parametrize(
    "path",
    [
        "_rocm_sdk_core/lib/llvm/lib/x86_64-unknown-linux-gnu/libomp.so",
        "_rocm_sdk_core/lib/host-math/lib/librocm-openblas.so.0",
    ],
)
def test_every_folder_is_searched(tmp_path, policy, path):
    wheel, site = wheel_on_packages(tmp_path, "10.1.0", path)
    (site / "torch.py").touch()
    repaired = repair(wheel, "--policy", policy, "--rocm-path", site, *STATIC)
    assert manifest(repaired)["vendored"] == []
    assert python([install(repaired), site], "import p.ext; print(p.ext.f())") == "7"


@pytest.mark.parametrize(("installed", "status"), [("gfx942", "passed"), ("gfx1100", "failed")])
def test_the_diagnosis_names_the_extra_with_the_kernels(tmp_path, installed, status):
    wheel, site = wheel_on_packages(tmp_path, "7.14.0", "_rocm_sdk_libraries/lib/librocrand.so.1")
    install(repair(wheel, "--policy", "rocm-sdk", "--rocm-path", site, "--gfx", "gfx942", *STATIC), site)
    add_package(site, f"rocm_sdk_device_{installed}", "7.14.0")
    machine = stand_in_machine(tmp_path / "machine", "gfx942")
    said = run(
        *machine, sys.executable, "-m", "_rocwheel_p", "--json", env={"PYTHONPATH": str(site)}, code=None
    )
    (check,) = [check for check in json.loads(said.stdout)["checks"] if check["name"] == "kernels"]
    assert check["status"] == status and ("'p[device-gfx942]'" in check["fix"]) == (status == "failed")


def test_missing_kernels_lead_to_the_device_package(tmp_path):
    (tmp_path / "marker").write_bytes(gpu.kpack_marker("../.kpack/rand_@GFXARCH@.kpack"))
    marker = gpu.embedded(".rocm_kpack_ref", "marker", tmp_path / "marker")
    wheel, site = wheel_on_packages(
        tmp_path, "7.14.0", "_rocm_sdk_libraries/lib/librocrand.so.1", code=marker
    )
    assert "rocm[device-all]" in refusal(wheel, "--rocm-path", site)
    (site / "_rocm_sdk_libraries/.kpack").mkdir()
    (site / "_rocm_sdk_libraries/.kpack/rand_gfx1100.kpack").write_text("KPAK")
    assert "rocm[device-gfx950]" in refusal(wheel, "--rocm-path", site, "--gfx", "gfx950")


def test_rocms_own_llvm_is_not_offered_for_borrowing(tmp_path):
    wheel, site = wheel_on_packages(tmp_path, "7.14.0", "_rocm_sdk_core/lib/llvm/lib/libLLVM.so.22")
    assert "--from" not in rocwheel("repair", wheel, "--rocm-path", site, *STATIC, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("release", "drivers"),
    [
        ("7.14.0", "31.40 (supported: 30.10 to 31.40)"),
        ("10.2.0", "31.70 (which others it supports is unknown)"),
    ],
)
def test_a_range_of_drivers_is_given_only_if_it_is_known(tmp_path, release, drivers):
    wheel, site = wheel_on_packages(tmp_path, release, "_rocm_sdk_libraries/lib/librocrand.so.1")
    assert drivers in rocwheel("repair", wheel, "--rocm-path", site, *STATIC, cwd=tmp_path).stdout

"""ROCm wheels as their makers published them."""

import importlib.resources
import json
import re
import sys

import pytest
from support import rocm7
from support.tools import PROGRAM, ROOT, audit, hiding, host_rocm, linkage, only, python, repair, run
from support.wheels import install, make_wheel, members, names, record_row, unzip

PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in (39, 34, 28, 27, 24)] + ["manylinux2014_x86_64"]
# For each: the Python to fetch it for, where its ROCm comes from, and the codes of its errors.
WHEELS = {
    "cupy-rocm-7-0==14.2.0": ("3.14", "install", ["bad-records", "false-tag"]),
    "jax-rocm10-plugin==0.12.1.post1": ("3.12", "requirement", []),
    "onnxruntime-migraphx==1.27.1": ("3.11", "install", ["bad-records", "false-tag"]),
    "bitsandbytes==0.50.2": ("3.11", "requirement", []),
    "openmm-hip-7==8.6.1": ("3.11", "install", ["bad-records", *["missing-library"] * 4]),
    "torch-scatter-rocm==2.1.2": ("3.11", "requirement", ["bad-records"]),
    "pytorch-triton-rocm==2.1.0": ("3.11", "inside", ["bad-records"]),
    "vapoursynth-dfttest2-hip==11.1.0": (
        "3.12",
        "inside",
        ["missing-data", "missing-library", "unloadable-binary"],
    ),
}


@pytest.fixture
def published(download):
    def get(name):
        requirement = next(key for key in WHEELS if key.startswith(name))
        return download(requirement, *PLATFORMS, python=WHEELS[requirement][0])

    return get


def errors(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def auditwheels_versions(tag):
    table = json.loads((importlib.resources.files("auditwheel.policy") / "manylinux-policy.json").read_text())
    return next(row for row in table if tag in (row["name"], *row["aliases"]))["symbol_versions"]["x86_64"]


def confirm(finding, wheel, folder):
    """Shows an error with zipfile, readelf or the loader."""
    code, message = finding["code"], finding["message"]
    if code == "bad-records":
        (info,) = folder.glob("*.dist-info")
        rows = (info / "RECORD").read_text()
        files = [name for name in names(wheel) if not name.endswith(("/", "/RECORD"))]
        stale = [name for name in files if record_row(name, (folder / name).read_bytes()) not in rows]
        assert bool(stale) == ("RECORD " in message)
        assert ("WHEEL has" in message) == ("manylinux" not in (info / "WHEEL").read_text())
    elif code == "false-tag":
        member, symbol = re.search(r"but (\S+) needs (\S+),", message).groups()
        assert symbol in run("readelf", "-W", "--dyn-syms", folder / member).stdout
        tag = re.search(r"tagged (\S+)_x86_64,", message)[1]
        assert symbol.partition("@GLIBCXX_")[2] not in auditwheels_versions(tag)["GLIBCXX"]
    elif code == "missing-library":
        assert not list(folder.rglob(finding["subject"]))
        asker = folder / re.search(r"needed by ([^ ,]+)", message)[1]
        if finding["subject"] not in linkage(asker)["NEEDED"]:  # It is opened by name.
            assert finding["subject"].encode() + b"\0" in asker.read_bytes()
            assert "amd_comgr_get_version" not in run("readelf", "-W", "--dyn-syms", asker).stdout
    elif code == "missing-data":
        asker = only(folder.rglob(finding["subject"]))
        assert b".kpack" in asker.read_bytes() and not list(folder.rglob("*.kpack"))
    else:
        opening = f"import ctypes; ctypes.CDLL({str(folder / finding['subject'])!r})"
        assert "page-aligned" in python([], opening, exits=1)


@pytest.mark.parametrize("requirement", WHEELS)
def test_the_verdict_is_the_same_on_any_machine_and_true(tmp_path, published, requirement):
    wheel = published(requirement)
    machines = [hiding(host_rocm()), [], rocm7.entering()]
    reports = [
        json.loads(run(*machine, PROGRAM, "audit", "--json", wheel).stdout)["artifacts"][0]
        for machine in machines
    ]
    for key in ("findings", "gpus", "platform", "rocm", "back_ends", "ok"):
        assert reports[0][key] == reports[1][key] == reports[2][key]
    _, source, codes = WHEELS[requirement]
    assert reports[0]["rocm"]["source"]["kind"] == source
    assert sorted(finding["code"] for finding in errors(reports[0])) == codes
    folder = unzip(wheel, tmp_path)
    for finding in errors(reports[0]):
        confirm(finding, wheel, folder)


def test_openmms_plug_in_borrows_from_openmm(tmp_path, download, published):
    site = tmp_path / "site"
    for requirement in ("openmm==8.6.1", "numpy>=2.3,<2.6"):
        unzip(download(requirement, *PLATFORMS, python="3.14"), site)
    env = {"PYTHONPATH": str(site)}
    repaired = rocm7.repair(
        published("openmm-hip"), "--from", "openmm", "-z", "1", to=tmp_path / "out", env=env
    )
    assert not [name for name in names(repaired) if re.search(r"libOpenMM(Amoeba|Drude|RPMD)?[-.]", name)]
    unzip(repaired, site)
    code = "from openmm import Platform as P; print(*(P.getPlatform(n).getName() for n in range(P.getNumPlatforms())))"
    assert "HIP" in rocm7.run("python3", "-c", code, hidden=True, env=env).stdout.split()


@pytest.fixture(scope="module")
def torch_python():
    """The interpreter of an environment with PyPI's PyTorch."""
    folder = (ROOT / ".cache").resolve() / "torch-env"
    if not (folder / "ready").exists():
        run("uv", "venv", "--clear", "--python", sys.executable, folder)
        run(
            "uv",
            "pip",
            "install",
            "--no-cache",
            "--python",
            folder / "bin/python",
            "torch>=2.4",
            "numpy",
            "packaging",
        )
        (folder / "ready").touch()
    return folder / "bin/python"


def test_bitsandbytes_imports_with_no_gpu_stack(tmp_path, published, torch_python):
    wheel = published("bitsandbytes")
    repaired = repair(wheel, "--policy", "lightweight", to=tmp_path)
    others = {name: data for name, data in members(wheel).items() if re.search(r"_(cuda|xpu)\d+\.so", name)}
    assert len(others) == 9 and others.items() <= members(repaired).items()
    assert len(audit(repaired, "--check")["back_ends"]) == 16
    code = "import bitsandbytes.cextension as c; print(type(c.lib).__name__)"
    result = run(*hiding(host_rocm()), torch_python, "-c", code, env={"PYTHONPATH": str(install(repaired))})
    assert result.stdout.strip() == "BNBNativeLibrary"


def test_an_extension_of_pytorch_borrows_from_it(tmp_path, torch_python):
    torch = only(torch_python.parents[1].glob("lib/python*/site-packages/torch"))
    source = """
    #include <ATen/core/Tensor.h>
    #include <torch/library.h>
    TORCH_LIBRARY(demo, library) { library.def("twice", [](const at::Tensor& x) { return x.add(x); }); }
    """
    flags = [
        "-std=c++20",
        "-shared",
        "-fPIC",
        f"-I{torch}/include",
        f"-L{torch}/lib",
        f"-Wl,-rpath,{torch}/lib",
    ]
    run("g++", *flags, "-xc++", "-", "-o", tmp_path / "libops.so", "-lc10", "-ltorch_cpu", input=source)
    init = "import ctypes; ctypes.CDLL(__path__[0] + '/libops.so')"
    wheel = make_wheel(tmp_path, "ops", {"ops/__init__.py": init, "ops/libops.so": tmp_path / "libops.so"})
    repaired = repair(wheel, "--from", "torch", "--python", torch_python)
    assert repaired.stat().st_size < 1_000_000 and str(torch) not in str(
        linkage(unzip(repaired) / "ops/libops.so")
    )
    code = "import ops, torch; print(torch.ops.demo.twice(torch.tensor([21])).item())"
    assert run(torch_python, "-c", code, env={"PYTHONPATH": str(install(repaired))}).stdout.strip() == "42"

"""PyTorch's own wheels and their extensions, on stand-ins for torch and ROCm."""

import json
import shutil

import pytest
from support import gpu
from support.build import calling, compile_library, returning
from support.sets import resolve
from support.tools import audit, python, refusal, refused_for, repair, rocwheel, verify
from support.wheels import install, make_wheel, metadata_file, names, package

STATIC = ["--verify", "static"]
CPP_SYMBOL = "_ZN3c103hip5checkEi"


def opening(name):
    return f"import ctypes; lib = ctypes.CDLL(__path__[0] + '/{name}')\n"


def add_kernels(pattern, *gpus):
    for name in gpus:
        file = pattern.parent.with_name(pattern.parent.name.replace("GPU", name)) / pattern.name.replace(
            "GPU", name
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("kernels")


@pytest.fixture
def lib(tmp_path):
    """The lib/ of a ROCm whose rocBLAS counts its calls, and has more GPUs than its hipBLASLt."""
    lib = gpu.stand_in_root(tmp_path / "rocm", "7.2.0") / "lib"
    compile_library(lib / "librocblas.so.5", "static int calls; int v(void) { return ++calls; }")
    compile_library(lib / "libhipblaslt.so.1", "")
    add_kernels(lib / "rocblas/library/Tensile_GPU.dat", "gfx906", "gfx942", "gfx1100", "gfx1102")
    add_kernels(lib / "hipblaslt/library/Tensile_GPU.dat", "gfx942", "gfx1100", "gfx1102")
    return lib


def stand_in_torch(folder, lib, version="2.9.1", library="libtorch_hip.so", symbol=CPP_SYMBOL):
    flash = compile_library(
        folder / "libaotriton_v2.so", 'char* names[] = {"aotriton.images", "gfx942", "gfx1100"};'
    )
    needs = [lib / "librocblas.so.5", lib / "libhipblaslt.so.1", flash]
    hip = compile_library(folder / library, calling("v") + returning(0, symbol), needs=needs, rpath="$ORIGIN")
    members = {"torch/__init__.py": f"__version__ = '{version}'\n" + opening(f"lib/{library}")}
    members |= {f"torch/lib/{file.name}": file for file in (hip, flash)}
    members |= {
        f"torch/lib/aotriton.images/amd-{name}/flash.aks2": "kernels" for name in ("gfx942", "gfx11xx")
    }
    return make_wheel(folder, "torch", members, version=version)


def extension(folder, lib, symbol=CPP_SYMBOL, **options):
    needs = [lib / "librocblas.so.5", folder / "libtorch_hip.so"]
    library = compile_library(folder / "libext.so", calling("v") + calling(symbol, "g"), needs=needs)
    return package(
        folder, "ext", library, extra={"ext/__init__.py": "import torch\n" + opening("libext.so")}, **options
    )


@pytest.mark.parametrize("flags", [[], ["--split"], ["--policy", "lightweight"]], ids=str)
def test_an_extension_shares_torchs_copy_whether_repaired_or_not(tmp_path, lib, flags):
    torch = stand_in_torch(tmp_path, lib)
    rocwheel("repair", torch, "--rocm-path", lib.parent, "--gfx", "gfx942", *flags, "-w", tmp_path / "out")
    site = resolve(
        tmp_path / "out", tmp_path / "site", "torch[device-gfx942]" if "--split" in flags else "torch"
    )
    env = {"PYTHONPATH": str(site), **({"ROCM_PATH": str(lib.parent)} if "lightweight" in flags else {})}
    built = extension(tmp_path, lib)
    repaired = repair(built, "--policy", "torch", "--verify", "load", to=tmp_path / "ext", env=env)
    if "lightweight" not in flags:
        shutil.rmtree(lib)
    for wheel in (built, repaired):
        sites = [install(wheel, wheel.parent / "ext-site"), site]
        env.pop("PYTHONPATH", None)
        assert python(sites, "import ext, torch; print(torch.lib.f(), ext.lib.f())", env=env) == "1 2"


@pytest.mark.parametrize(
    ("library", "folder"), [("libtorch_hip.so", "torch/lib/"), ("libshm.so", "torch.libs/")]
)
def test_only_libtorch_brings_pytorchs_layout(tmp_path, lib, library, folder):
    held = names(repair(stand_in_torch(tmp_path, lib, library=library), "--rocm-path", lib.parent, *STATIC))
    assert folder + "rocblas/library/Tensile_gfx942.dat" in held
    assert any(name.startswith(folder + "librocblas-") for name in held) == (folder == "torch.libs/")


def test_torch_does_without_two_libraries_on_some_gpus_and_no_other_artifact_does(tmp_path, lib):
    flags = ["--rocm-path", lib.parent, "--gfx", "gfx906;gfx942;gfx1100;gfx1102", *STATIC]
    said = rocwheel("repair", stand_in_torch(tmp_path, lib), *flags, "--json", cwd=tmp_path).stdout
    assert json.loads(said)["outputs"][0]["lacks"] == [
        "libaotriton_v2.so on gfx906 gfx1102",
        "libhipblaslt.so.1 on gfx906",
    ]
    other = stand_in_torch(tmp_path, lib, library="libother.so")
    assert ("missing-target", "libhipblaslt.so.1") in refused_for(other, *flags)
    errors = refused_for(stand_in_torch(tmp_path, lib), "--rocm-path", lib.parent, "--gfx", "gfx90a")
    assert ("missing-target", "librocblas.so.5") in errors


@pytest.mark.parametrize(
    ("symbol", "declared", "required"),
    [
        (CPP_SYMBOL, "", "torch==2.9.*"),
        (CPP_SYMBOL, "torch>=2.8", "torch>=2.8"),
        ("aoti_torch_abs", "", "torch"),
    ],
)
def test_an_extension_requires_the_series_that_it_was_built_on(tmp_path, lib, symbol, declared, required):
    def install_torch(version, exported):
        built = stand_in_torch(tmp_path, lib, version, symbol=exported)
        return install(repair(built, "--rocm-path", lib.parent, *STATIC), tmp_path / version)

    site = install_torch("2.9.1", symbol)
    built = extension(tmp_path, lib, symbol, metadata=f"Requires-Dist: {declared}\n" * bool(declared))
    wheel = repair(built, "--policy", "torch", "--verify", "load", env={"PYTHONPATH": str(site)})
    lines = [
        line for line in metadata_file(wheel, "METADATA").splitlines() if line.startswith("Requires-Dist")
    ]
    assert lines == [f"Requires-Dist: {required}"]
    sites = [install(wheel), install_torch("2.10.0", symbol.replace("Ei", "Ej"))]
    said = python(sites, "import ext", exits=int(symbol == CPP_SYMBOL))
    assert ("built on torch 2.9, and this is torch 2.10.0" in said) == (symbol == CPP_SYMBOL)


def test_a_second_rocm_beside_torchs_leads_to_the_torch_policy(tmp_path):
    code = 'const char* opens = "libamd_comgr.so.2"; int hipInit(int flags) { return 0; }'
    runtime = compile_library(tmp_path / "rocm/lib/libamdhip64.so.6", code)
    compile_library(runtime.with_name("libamd_comgr.so.2"), "")
    other = compile_library(tmp_path / "site/torch/lib/libamdhip64.so.7", code)
    hip = compile_library(other.with_name("libtorch_hip.so"), "", needs=[other], rpath="$ORIGIN")
    (tmp_path / "site/torch/__init__.py").write_text(opening("lib/libtorch_hip.so"))
    library = compile_library(tmp_path / "libext.so", "", needs=[runtime, hip])
    wheel = package(
        tmp_path, "ext", library, extra={"ext/__init__.py": "import torch\n" + opening("libext.so")}
    )
    flags = ["--rocm-path", tmp_path / "rocm", "--exclude", "torch_hip"]
    said = refusal(wheel, *flags, env={"PYTHONPATH": str(tmp_path / "site")})
    assert said.count("with --policy torch") == 1 and "--include" not in said


def test_a_host_wheel_is_judged_with_amds_device_wheels(tmp_path):
    (tmp_path / "marker").write_bytes(gpu.kpack_marker("../.kpack/torch_@GFXARCH@.kpack"))
    library = compile_library(
        tmp_path / "libhost.so", gpu.embedded(".rocm_kpack_ref", "marker", tmp_path / "marker")
    )
    requires = "Requires-Dist: amd-p-device-gfx942==1.0; extra == 'device-gfx942'\n"
    members = {"p/__init__.py": "", "p/lib/libhost.so": library}
    host = make_wheel(tmp_path, "p", members, tag="py3-none-manylinux_2_36_x86_64", metadata=requires)
    kernels = {"p/.kpack/torch_gfx942.kpack": "KPAK"}
    make_wheel(tmp_path, "amd_p_device_gfx942", kernels, tag="py3-none-manylinux_2_36_x86_64", version="0.9")
    assert "missing-data" in [finding["code"] for finding in audit(host, "--check", code=1)["findings"]]
    make_wheel(tmp_path, "amd_p_device_gfx942", kernels, tag="py3-none-manylinux_2_36_x86_64")
    assert audit(host, "--check")["gpus"] == ["gfx942"]
    assert verify(host, "--verify", "load")["static"]["status"] == "passed"

"""Targets, releases and providers up to ROCm 10, on stand-in trees."""

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import audit, only, python, refusal, refused_for, repair, rocwheel
from support.wheels import install, manifest, metadata_file, names, package, vendored


def rocm_with(folder, release, *libraries, data=()):
    """A stand-in ROCm in which each library links the next, and a module that links the first."""
    lib = gpu.stand_in_root(folder / "rocm", release) / "lib"
    needs = []
    for name in reversed(libraries):
        needs = [compile_library(lib / name, returning(1), needs=needs, runpath="$ORIGIN")]
    for name in data:
        (lib / name).parent.mkdir(parents=True, exist_ok=True)
        (lib / name).write_text(name)
    return module(folder, calling("v"), needs=needs, runpath=lib)


def for_target(folder, target):
    library = gpu.stand_in_fat_library(folder / "libk.so", [gpu.bundle({target: gpu.code_object()})])
    return package(folder, "p", library)


def requirements(wheel):
    lines = metadata_file(wheel, "METADATA").splitlines()
    return [line.removeprefix("Requires-Dist: ") for line in lines if line.startswith("Requires-Dist")]


@pytest.mark.parametrize(
    ("target", "chosen", "serves"),
    [
        ("gfx12-generic", "gfx1201", True),
        ("gfx12-5-generic", "gfx1201", False),
        ("gfx11-generic", "gfx1170", False),
        ("gfx1170", "gfx1170", True),
        ("gfx1250-strict", "gfx1250-strict", True),
    ],
)
def test_a_generic_target_serves_what_the_runtimes_table_says(tmp_path, target, chosen, serves):
    assert audit(for_target(tmp_path, target), "--gfx", chosen)["ok"] == serves


def test_a_policy_can_add_a_processor_and_none_is_guessed(tmp_path):
    wheel = for_target(tmp_path, "gfx11-generic")
    assert rocwheel("audit", wheel, "--gfx", "gfx1199", "--check", code=None).returncode != 0
    policy = tmp_path / "mine.toml"
    policy.write_text('extends = "bundled"\n[processors]\ngfx1199 = { generic = "gfx11-generic" }')
    assert audit(wheel, "--gfx", "gfx1199", "--policy", policy)["ok"]


@pytest.mark.parametrize(("release", "driver"), [("7.14.0", "31.40"), ("10.0.0", None)])
def test_the_hip_major_is_not_the_rocm_major(tmp_path, release, driver):
    repaired = repair(
        package(tmp_path, "p", rocm_with(tmp_path, release, "libhipblas.so.3")), "--tag-version"
    )
    assert manifest(repaired)["rocm"]["release"] == release and f"+rocm{release[:-2]}-" in repaired.name
    assert driver is None or audit(repaired)["rocm"]["driver"]["release"] == driver


def test_a_wheel_that_was_built_for_another_release_is_not_stamped_with_this_one(tmp_path):
    ext = rocm_with(tmp_path, "7.2.4", "libhipblas.so.3")
    wheel = package(tmp_path, "p", ext, metadata="Requires-Dist: rocm[libraries]>=10,<11\n")
    assert refused_for(wheel, code=2) == {("mixed-releases", "rocm")}
    assert manifest(repair(wheel, "--policy", "lightweight"))["rocm"]["release"] == "10"


def test_gfx_goes_by_the_libraries_that_a_gpu_cannot_do_without(tmp_path):
    data = [f"rocblas/library/TensileLibrary_lazy_{target}.dat" for target in ("gfx1030", "gfx1100")]
    data += ["hipblaslt/library/TensileLibrary_lazy_gfx1100.dat"]
    ext = rocm_with(tmp_path, "7.2.0", "librocblas.so.5", "libhipblaslt.so.1", data=data)
    repaired = repair(package(tmp_path, "p", ext), "--gfx", "gfx1030")
    assert [name for name in vendored(repaired) if name.endswith(".dat")] == [data[0]]

    both = module(tmp_path / "both", calling("v"), needs=sorted(tmp_path.glob("rocm/lib/lib*")))
    flags = [package(tmp_path, "q", both), "--rocm-path", tmp_path / "rocm", "--gfx"]
    assert refused_for(*flags, "gfx1030") == {("missing-target", "libhipblaslt.so.1")}
    said = rocwheel("repair", *flags, "auto", "-w", tmp_path / "auto").stderr
    assert "leaves out gfx1030" in said and "[unserved-target]" in said and "libhipblaslt.so.1 lacks" in said
    assert manifest(only(tmp_path.glob("auto/*.whl")))["gpus"] == ["gfx1100"]


def test_data_at_a_compiled_in_path_is_shipped_and_pointed_at(tmp_path):
    table = tmp_path / "usr/share/libdrm/amdgpu.ids"
    table.parent.mkdir(parents=True)
    table.write_text("7")
    code = f"""
    #include <stdio.h>
    #include <stdlib.h>
    int v(void) {{
      char path[4096] = "", *folder = getenv("AMDGPU_ASIC_ID_TABLE_PATHS");
      if (folder) sprintf(path, "%s/%s", folder, "amdgpu.ids");
      FILE* file = fopen(folder ? path : "{table}", "r");
      return file ? fgetc(file) - '0' : -1;
    }}"""
    library = compile_library(tmp_path / "lib/libdrm_amdgpu.so.1", code)
    repaired = repair(
        package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=library.parent))
    )
    table.unlink()
    assert python(install(repaired), "import p.ext; print(p.ext.f())") == "7"


def test_data_that_an_install_works_without_is_no_error(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm", "7.2.4") / "lib"
    library = compile_library(lib / "librccl.so.1", 'const char* folder = "msccl-algorithms";' + returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=lib))
    assert [finding["code"] for finding in audit(wheel)["findings"] if "msccl" in finding["message"]] == [
        "absent-data"
    ]
    assert vendored(repair(wheel))


def test_a_library_with_no_licence_text_is_warned_of(tmp_path):
    wheel = package(tmp_path, "p", rocm_with(tmp_path, "7.2.4", "libhipblas.so.3"))
    assert "[missing-licence]" in rocwheel("repair", wheel, "-w", tmp_path / "first").stderr
    (tmp_path / "rocm/share/doc/hipblas").mkdir(parents=True)
    (tmp_path / "rocm/share/doc/hipblas/LICENSE.md").write_text("MIT")
    assert "licence" not in rocwheel("repair", wheel, "-w", tmp_path / "out").stderr
    assert "License-File: vendored/hipblas/LICENSE.md" in metadata_file(
        only(tmp_path.glob("out/*")), "METADATA"
    )


def test_rocm_sdk_offers_the_device_packages_and_pins_as_pytorch_does(tmp_path):
    ext = rocm_with(tmp_path, "7.14.0", "libhipblas.so.3")
    flags = ["--policy", "rocm-sdk", "--gfx", "gfx942", "--verify", "static"]
    said = rocwheel("repair", package(tmp_path, "p", ext), *flags, "-w", tmp_path / "out").stderr
    assert "p[device-gfx942]" in said and "--extra-index-url" in said
    assert sorted(requirements(only(tmp_path.glob("out/*")))) == [
        'rocm[device-all]==7.14.*; extra == "device-all"',
        'rocm[device-gfx942]==7.14.*; extra == "device-gfx942"',
        "rocm[libraries]==7.14.*",
    ]
    declared = package(tmp_path, "q", ext, metadata="Requires-Dist: rocm[libraries]>=7.14\n")
    assert [line for line in requirements(repair(declared, *flags)) if "extra" not in line] == [
        "rocm[libraries]>=7.14"
    ]


@pytest.mark.parametrize(
    ("policy", "release", "libraries"),
    [
        ("torch", "6.4.0", ["libhiptensor.so.0", "librocrand.so.1"]),
        ("rocm-sdk", "7.14.0", ["libhiptensor.so.0", "librocrand.so.1"]),
        ("torch", "6.4.0", ["libomp.so"]),
    ],
)
def test_what_a_provider_lacks_is_vendored(tmp_path, policy, release, libraries):
    ext = rocm_with(tmp_path, release, *libraries)
    (name,) = vendored(repair(package(tmp_path, "p", ext), "--policy", policy, "--verify", "static"))
    assert name.startswith(libraries[0].split(".")[0])


def test_an_extension_of_torch_shares_its_openmp_runtime_or_is_warned(tmp_path):
    def wheel_with(name):
        needs = [compile_library(tmp_path / "lib" / library, "") for library in (name, "libc10.so")]
        return package(
            tmp_path, "p", module(tmp_path, returning(1, "f"), needs=needs, runpath=tmp_path / "lib")
        )

    flags = ["--policy", "torch", "--verify", "static"]
    assert vendored(repair(wheel_with("libgomp.so.1"), *flags)) == []
    said = rocwheel("repair", wheel_with("libomp.so"), *flags, cwd=tmp_path).stderr
    assert "[two-openmp-runtimes]" in said


def test_added_data_and_variables(tmp_path):
    (tmp_path / "my données/sub").mkdir(parents=True)
    (tmp_path / "my données/sub/a.txt").write_text("a")
    (tmp_path / "tool").write_text("#!/bin/sh\necho ran")
    (tmp_path / "tool").chmod(0o755)
    policy = tmp_path / "mine.toml"
    policy.write_text(
        'extends = "bundled"\nadd_data = ["tool:{libs}/bin/tool"]\n[environment]\nMY_DB = "p/db"\nPATH = "{libs}/bin"'
    )
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    repaired = repair(wheel, "--policy", policy, "--add-data", f"{tmp_path}/my données:p/db")
    site = install(repaired)
    code = "import os, p; print(open(os.environ['MY_DB'] + '/sub/a.txt').read(), os.popen('tool').read())"
    assert python(site, code) == "a ran"
    assert python(site, "import os, p; print(os.environ['MY_DB'])", env={"MY_DB": "/mine"}) == "/mine"
    assert "p/db/sub/a.txt" not in names(repair(repaired, to=tmp_path / "plain"))
    assert refused_for(wheel, "--add-data", "absent:p/db") == {("missing-data", "absent")}
    assert "SOURCE:DEST" in refusal(wheel, "--add-data", "tool:../out", code=2)


def test_a_wheel_that_compiles_kernels_is_told_of_headers_and_can_ship_them(tmp_path):
    root = gpu.stand_in_root(tmp_path / "rocm", "7.2.4")
    comgr = compile_library(root / "lib/libamd_comgr.so.3", "")
    code = 'const char* reads = "HIPRTC_COMPILE_OPTIONS_APPEND";' + returning(1, "hiprtcCompileProgram")
    compiler = compile_library(root / "lib/libhiprtc.so.7", code, needs=[comgr], runpath="$ORIGIN")
    (root / "include/hip").mkdir(parents=True)
    (root / "include/hip/hip_runtime.h").write_text("#include <stdint.h>\n")
    (root / "include/unrelated.h").touch()
    ext = module(tmp_path, calling("hiprtcCompileProgram"), needs=[compiler], runpath=root / "lib")
    flags = [package(tmp_path, "p", ext), "--verify", "static"]
    said = rocwheel("repair", *flags, cwd=tmp_path).stderr
    assert "[run-time-headers]" in said and "--headers" in said
    repaired = repair(*flags, "--headers")
    assert {"include/hip/hip_runtime.h", "include/stdint.h"} <= set(vendored(repaired))
    assert "include/unrelated.h" not in vendored(repaired)
    site = install(repaired)
    options = python(site, "import os, p; print(os.environ['HIPRTC_COMPILE_OPTIONS_APPEND'])").split()
    assert f"-isystem{site}/p.libs/include" in options


@pytest.mark.parametrize(("release", "index"), [("7.14.0", "whl-multi-arch"), ("10.0.0", "whl-next")])
def test_rocm_sdk_names_the_releases_index_and_only_the_extras_that_amd_has(tmp_path, release, index):
    wheel = package(tmp_path, "p", rocm_with(tmp_path, release, "libhipblas.so.3"))
    flags = ["--policy", "rocm-sdk", "--gfx", "gfx940,gfx942", "--verify", "static"]
    said = rocwheel("repair", wheel, *flags, "-w", tmp_path / "out").stderr
    repaired = only(tmp_path.glob("out/*"))
    assert index in said and index in python(install(repaired), "import p.ext", exits=1)
    assert "no kernels for gfx940" in said and "p[device-gfx942]" in said
    assert "gfx940" not in metadata_file(repaired, "METADATA")


@pytest.mark.parametrize(
    ("release", "library", "is_held"),
    [
        ("7.2.0", "librocprofiler-sdk.so.1", True),
        ("7.2.0", "libhsa-amd-aqlprofile64.so.1", True),
        ("7.2.0", "librocprofiler-sdk-roctx.so.1", False),
        ("6.4.0", "librocprofiler-sdk.so.1", False),
        ("7.2.0", "librocm_smi64.so.1", True),
        ("7.13.0", "librocm_smi64.so.1", False),
    ],
)
def test_what_torch_holds_depends_on_the_release(tmp_path, release, library, is_held):
    wheel = package(tmp_path, "p", rocm_with(tmp_path, release, library))
    assert (vendored(repair(wheel, "--policy", "torch", "--verify", "static")) == []) == is_held


def test_the_libraries_that_amds_own_wheels_link_are_rocms(tmp_path):
    stems = ["rocprofiler-sdk-attach", "rocprofiler-sdk-rocpd", "hipsolver_fortran", "hipblas_fortran"]
    needs = [compile_library(tmp_path / f"gone/lib{stem}.so.1", "") for stem in stems]
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f"), needs=needs), tag="py3-none-manylinux_2_36_x86_64"
    )
    assert audit(wheel, "--check")["rocm"]["source"]["kind"] == "install"


@pytest.mark.parametrize(("named", "hint"), [("6.2.4", "6.2.4"), ("5.7.1", None)])
def test_the_compilers_note_is_a_hint_if_it_fits_the_names(tmp_path, named, hint):
    runtime = compile_library(tmp_path / "gone/libamdhip64.so.6", "")
    note = f'__asm__(".ident \\"AMD clang version 18.0.0git (llvm-project roc-{named} 24392 1e2c9479)\\"");'
    wheel = package(tmp_path, "p", module(tmp_path, note + returning(0, "f"), needs=[runtime]))
    rocm = audit(wheel)["rocm"]
    assert (rocm["release"], rocm["compiler_release"]) == ("6", hint)
    assert (f"perhaps {named}" in rocwheel("audit", wheel).stdout) == bool(hint)


@pytest.mark.parametrize("climbs", [3, 4])
def test_a_plug_ins_kpack_archive_is_shipped_where_it_looks(tmp_path, climbs):
    ext = rocm_with(tmp_path, "7.2.0", "libhipdnn_backend.so")
    marker = "../" * climbs + ".kpack/engine_@GFXARCH@.kpack"
    (tmp_path / "marker").write_bytes(gpu.kpack_marker(marker))
    engines = tmp_path / "rocm/lib/hipdnn_plugins/engines"
    compile_library(engines / "libengine.so", gpu.embedded(".rocm_kpack_ref", "marker", tmp_path / "marker"))
    for target in ("gfx942", "gfx1100"):
        archive = (engines / marker.replace("@GFXARCH@", target)).resolve()
        archive.parent.mkdir(exist_ok=True)
        archive.write_bytes(b"KPAK")
    wheel = package(tmp_path, "p", ext)
    if climbs == 4:  # That is outside the install, and would be outside the wheel's own folder.
        assert refused_for(wheel, "--gfx", "gfx942") == {("missing-data", "libengine.so")}
        return
    site = install(repair(wheel, "--gfx", "gfx942"))
    (archive,) = site.rglob("?*.kpack")
    assert archive.samefile(only(site.rglob("libengine.so")).parent / marker.replace("@GFXARCH@", "gfx942"))

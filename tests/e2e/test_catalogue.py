"""Stand-in ROCm trees, whose libraries look for data, plug-ins and programs as the real ones do."""

import re
import shutil

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.tools import only, python, refusal, rejection, repair, rocwheel
from support.wheels import install, manifest, package, vendored

PRELUDE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static char folder[4096], path[4096];
static int note(struct dl_phdr_info* info, size_t size, void* part) { if (strstr(info->dlpi_name, part)) strcpy(folder, info->dlpi_name); return 0; }
static void by_name(char* part) { strcpy(folder, "/opt/rocm/lib/x"); dl_iterate_phdr(note, part); *strrchr(folder, '/') = 0; }
static void by_address(void) { Dl_info info; dladdr(by_address, &info); realpath(info.dli_fname, folder); *strrchr(folder, '/') = 0; }
static char* at(char* name) { sprintf(path, "%s/%s", folder, name); return path; }
static int has(char* name) { return access(at(name), R_OK) == 0; }
static int opens(char* name, char* function) { void* h = dlopen(name, RTLD_NOW); return h ? ((int (*)(void))dlsym(h, function))() : 0; }
"""
LIBRARIES = {
    "librocblas.so.4": 'by_name("rocblas."); return has("rocblas/library/TensileLibrary_lazy_gfx90a.dat");',
    "libhipblaslt.so.0": 'by_name("libhipblaslt"); return has("hipblaslt/library/TensileLibrary_gfx90a.dat");',
    "libMIOpen.so.1": 'by_address(); return has("../share/miopen/db/gfx90a6e.db") && opens(at("libMIOpenCKGroupedConv_gfx90a.so"), "plug");',
    "librccl.so.1": 'by_address(); return (has("msccl-algorithms/a.xml") || has("../share/rccl/msccl-algorithms/a.xml")) && opens("libhsa-runtime64.so", "hsa") == 2;',
    "librocfft.so.0": 'by_address(); at("rocfft/1.0.31/rocfft_rtc_helper"); return !fork() ? execl(path, path, NULL) : ({ int s; wait(&s); s == 7 << 8; });',
    "libaotriton_v2.so": 'by_address(); return has("aotriton.images/amd-gfx110x/flash/a.aks2");',
    "librocshmem.so.2": 'return opens("libnuma.so", "numa");',
}
DATA = [
    *(
        f"lib/rocblas/library/{name}"
        for name in (
            "TensileLibrary_lazy_gfx90a.dat",
            "Kernels.so-000-gfx90a-xnack+.hsaco",
            "TensileLibrary_lazy_gfx1100.dat",
            "TensileLibrary_lazy_gfx942.dat",
            "TensileManifest.txt",
        )
    ),
    *(f"lib/hipblaslt/library/TensileLibrary_{target}.dat" for target in ("gfx90a", "gfx942", "gfx1100")),
    *(f"share/miopen/db/{name}.db" for name in ("gfx90a6e", "gfx90878", "gfx942130")),
    *(f"lib/aotriton.images/amd-{name}/flash/a.aks2" for name in ("gfx90a", "gfx110x", "gfx120x")),
    "share/rccl/msccl-algorithms/a.xml",
    "share/doc/rocblas/LICENSE.md",
]


def build_tree(root):
    lib = root / "lib"
    hsa = compile_library(lib / "libhsa-runtime64.so.1", "static int n; int hsa(void) { return ++n; }")
    compile_library(lib / "libnuma.so.1", returning(1, "numa"))
    fresh = compile_library(lib / "librocnew.so.0", returning(7, "fresh"))
    for target in ("gfx90a", "gfx942"):
        compile_library(
            lib / f"libMIOpenCKGroupedConv_{target}.so",
            calling("fresh", "plug"),
            needs=[fresh],
            runpath="$ORIGIN",
        )
    compile_program(
        lib / "rocfft/1.0.31/rocfft_rtc_helper",
        "int main() { return fresh(); }",
        needs=[fresh],
        runpath="$ORIGIN/../..",
    )
    needs = [
        compile_library(lib / name, f"{PRELUDE} int check{n}(void) {{ {body} }}", runpath="$ORIGIN")
        for n, (name, body) in enumerate(LIBRARIES.items())
    ]
    for name in DATA:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    checks = " + ".join(f"({n + 1}) * !check{n}()" for n in range(len(needs)))
    return module(root.parent, f"int f(void) {{ hsa(); return {checks}; }}", needs=[*needs, hsa])


@pytest.fixture
def tree(tmp_path, once):
    """Returns a fresh copy of the tree's files, and a wheel whose f() gives 0 if every library found its own."""
    ext = once("tree", lambda folder: build_tree(folder / "rocm"))
    return shutil.copytree(ext.parent / "rocm", tmp_path / "files"), package(tmp_path, "p", ext)


@pytest.mark.parametrize("layout", ["classic", "core", "pip"])
def test_libraries_find_their_files_with_the_tree_deleted(tmp_path, tree, layout):
    files, wheel = tree
    root = tmp_path / "install"
    place = {"classic": root, "core": root / "core-7.2", "pip": root / "_rocm_sdk_libraries_gfx90a"}[layout]
    shutil.copytree(files, place)
    if layout == "classic":
        (root / "include/rocm-core").mkdir(parents=True)
        (root / "include/rocm-core/rocm_version.h").write_text(
            "#define ROCM_VERSION_MAJOR 6\n#define ROCM_VERSION_MINOR 2\n#define ROCM_VERSION_PATCH 4\n"
        )
    elif layout == "core":
        gpu.stand_in_root(place, "6.2.4")
    else:
        (root / "_rocm_sdk_core/lib").mkdir(parents=True)
        (root / "rocm_sdk_core-6.2.4.dist-info").mkdir()
        (place / "lib/libhsa-runtime64.so.1").rename(root / "_rocm_sdk_core/lib/libhsa-runtime64.so.1")
    warnings = rocwheel("repair", wheel, "-w", tmp_path / "out", "--rocm-path", root).stderr
    assert "librocnew.so.0 is under the ROCm root but not in the catalogue" in warnings
    shutil.rmtree(root)
    (repaired,) = (tmp_path / "out").iterdir()
    assert manifest(repaired)["rocm"]["release"] == "6.2.4"
    site = install(repaired)
    assert python(site, "import p.ext; print(p.ext.f())") == "0"
    assert "Dependencies\n  p/ext." in rocwheel("audit", repaired).stdout
    assert (site / "p.libs/lib/libhsa-runtime64.so").stat().st_size < 2000
    assert (site / "p-1.0.dist-info/licenses/vendored/rocblas/LICENSE.md").exists()
    # With the tree gone, the wheel itself is the only source for another repair.
    assert (
        python(
            install(repair(repaired, "-L", ".other", to=tmp_path / "again")), "import p.ext; print(p.ext.f())"
        )
        == "0"
    )


@pytest.mark.parametrize(("version", "policy"), [("", "bundled"), (".2014000", "rocm-sdk"), ("", "torch")])
def test_migraphx_opens_targets_whose_names_it_puts_together(tmp_path, version, policy):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib/migraphx/lib"
    opener = f'sprintf(path, "libmigraphx_%s.so%s", name, "{version}"); return opens(path, "target");'
    core = compile_library(
        lib / "libmigraphx.so.2014000",
        f'{PRELUDE} int make(char* name) {{ {opener} }} int v(void) {{ return make("gpu") + make("ref"); }}',
        runpath="$ORIGIN",
    )
    for name, body in {
        "gpu": 'by_address(); return has("../bin/migraphx-hiprtc-driver");',
        "ref": "return 2;",
    }.items():
        compile_library(lib / f"libmigraphx_{name}.so.2014000", f"{PRELUDE} int target(void) {{ {body} }}")
    compile_program(lib.parent / "bin/migraphx-hiprtc-driver", "int main() {}")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[core], runpath=lib))
    repaired = repair(wheel, "--policy", policy)
    shutil.rmtree(tmp_path / "rocm")
    assert python(install(repaired), "import p.ext; print(p.ext.f())") == "3"


@pytest.mark.parametrize("name", ["libhipblas.so", "libhipblas.so.2"])
@pytest.mark.parametrize("linked", [True, False])
def test_a_name_in_the_wheels_own_code_reaches_the_renamed_library(tmp_path, name, linked):
    root = gpu.stand_in_root(tmp_path / "rocm")
    library = compile_library(root / "lib/libhipblas.so.2", "static int n; int count(void) { return ++n; }")
    compile_library(root / "lib/libhipblas.so.3", returning(99, "count"))
    first = "count()" if linked else f'opens("{name}", "count")'
    code = f'{PRELUDE} int f(void) {{ {first}; return opens("{name}", "count"); }}'
    wheel = package(tmp_path, "p", module(tmp_path, code, needs=[library] if linked else []))
    if not linked:
        assert vendored(repair(wheel, "--rocm-path", root, to=tmp_path / "without")) == []
    decoy = compile_library(tmp_path / "decoy/libhipblas.so", returning(98, "count"))
    flags = ["--rocm-path", root, "--ldpaths", decoy.parent]
    repaired = repair(wheel, *flags, *([] if linked else ["--include", "hipblas"]))
    shutil.rmtree(root)
    assert python(install(repaired), "import p.ext; print(p.ext.f())") == "2"
    assert (
        len([name for name in vendored(repaired) if "-" in name]) == 1
        and "dlopen]" not in rocwheel("audit", repaired).stdout.partition("\nFindings")[2]
    )


def test_a_module_named_after_a_library_is_not_that_library(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(5, "f"), name="rocblas", suffix=".so"))
    assert python(install(repair(wheel)), "import p.rocblas; print(p.rocblas.f())") == "5"


def test_a_library_that_only_its_place_makes_rocm_stays_outside_under_lightweight(tmp_path):
    library = compile_library(gpu.stand_in_root(tmp_path / "rocm") / "lib/librocnew.so.0", returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=library.parent))
    for source in (wheel, repair(wheel)):
        light = repair(source, "--policy", "lightweight", to=tmp_path / "light")
        assert vendored(light) == []
        assert (
            python(install(light), "import p.ext; print(p.ext.f())", env={"ROCM_PATH": f"{tmp_path}/rocm"})
            == "1"
        )


def test_gfx_filters_data_and_plug_ins(tree):
    files, wheel = tree
    result = rocwheel(
        "repair", wheel, "-w", files.parent / "out", "--rocm-path", files, "--gfx", "gfx90a;gfx1100"
    )
    (repaired,) = (files.parent / "out").iterdir()
    kept = {match for name in vendored(repaired) for match in re.findall(r"gfx\w+", name)}
    assert kept == {
        "gfx90a",
        "gfx90a6e",
        "gfx1100",
        "gfx110x",
    } and "lib/rocblas/library/TensileManifest.txt" in vendored(repaired)
    assert "[untuned-target]" in result.stderr
    assert python(install(repaired), "import p.ext; print(p.ext.f())") == "0"
    assert "rocblas/library of librocblas.so.4 has nothing for gfx1030" in refusal(
        wheel, "--rocm-path", files, "--gfx", "gfx1030"
    )


def test_required_data_and_edges_are_errors_when_missing(tree):
    files, wheel = tree
    shutil.rmtree(files / "lib/rocblas")
    (files / "lib/libnuma.so.1").unlink()
    report = rejection(wheel, "--rocm-path", files, "--ldpaths", "/nowhere")
    (data,) = [one for one in report["findings"] if one["code"] == "missing-data"]
    assert data["subject"] == "librocblas.so.4" and data["details"][0].endswith("/lib/rocblas/library")
    message = report["error"]["message"]
    assert "libnuma.so was not found; needed by librocshmem.so.2 (which opens it at run time" in message


def test_kpack_archives_follow_their_library(tmp_path):
    root = gpu.stand_in_root(tmp_path / "rocm", "7.2.0")
    (tmp_path / "marker").write_bytes(gpu.kpack_marker("../.kpack/rand_@GFXARCH@.kpack"))
    library = compile_library(
        root / "lib/librocrand.so.1", gpu.embedded(".rocm_kpack_ref", "marker", tmp_path / "marker")
    )
    (root / ".kpack").mkdir()
    for target in ("gfx942", "gfx1100"):
        (root / f".kpack/rand_{target}.kpack").write_bytes(b"KPAK")
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f"), needs=[library], runpath=library.parent)
    )
    assert vendored(repair(wheel, "--gfx", "gfx942"))[0::2] == [".kpack/rand_gfx942.kpack"]
    assert "gfx942 gfx1100" in rocwheel("audit", wheel).stdout


def test_two_installs_are_refused_unless_allowed(tmp_path):
    first = gpu.stand_in_runtime(gpu.stand_in_root(tmp_path / "a") / "lib")
    second = compile_library(gpu.stand_in_root(tmp_path / "b", "6.1.0") / "lib/librocrand.so.1", "")
    wheel = package(
        tmp_path,
        "p",
        module(tmp_path, calling("count"), needs=[first, second], runpath=f"{first.parent}:{second.parent}"),
    )
    assert f"libamdhip64.so.6 from {tmp_path}/a; librocrand.so.1 from {tmp_path}/b" in refusal(wheel, code=2)
    assert len(vendored(repair(wheel, "--allow-mixed-rocm"))) == 3


@pytest.mark.parametrize(("release", "restricted"), [("6.3.3", True), ("7.2.0", False), ("12.1.0", False)])
def test_licences_and_unknown_releases(tmp_path, release, restricted):
    library = compile_library(
        gpu.stand_in_root(tmp_path / "rocm", release) / "lib/libhsa-amd-aqlprofile64.so.1", ""
    )
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f"), needs=[library], runpath=library.parent)
    )
    warnings = rocwheel("repair", wheel, "-w", tmp_path / "out").stderr
    assert ("[restricted-licence]" in warnings) == restricted
    unknown = release == "12.1.0"
    assert ("ROCm 12.1.0 is not in rocwheel's table" in warnings) == unknown
    assert (manifest(only((tmp_path / "out").iterdir()))["rocm"]["driver"] == "") == unknown

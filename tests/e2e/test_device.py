"""The device check, on real ROCm runtimes and the virtual GPU; and what --emulate does with no emulator."""

import json
import os
import sysconfig

import pytest
from support import damage, kpack
from support.build import SUFFIX, calling, compile_library, module, returning
from support.tools import (
    CONDA_ROCM,
    FIXTURES,
    ROOT,
    audit,
    is_supplied,
    lacking,
    refusal,
    rocwheel,
    run,
    statuses,
    verify,
)
from support.wheels import make_wheel, package, rebuild

FROM_HOST = ["--policy", "lightweight"]


def extension_wheel(folder, *objects):
    """The wheel `p`, of objects that hipcc compiled, and a runtime to link them with."""
    extension = folder / f"_ext{SUFFIX}"
    run("g++", "-shared", *objects, "-o", extension, "-Wl,--allow-shlib-undefined")
    return make_wheel(folder, "p", {"p/__init__.py": "from ._ext import *", f"p/{extension.name}": extension})


@pytest.fixture(scope="session")
def kernel_object(once):
    def make(folder):
        flags = ["--offload-arch=gfx90a", "-DWITHOUT_ROCRAND", f"-I{sysconfig.get_path('include')}"]
        run("hipcc", "-c", "-O1", "-fPIC", FIXTURES / "extension.hip", "-o", folder / "extension.o", *flags)
        return folder / "extension.o"

    return once("kernel-object", make)


@pytest.fixture(params=["installed", "6.3.3"])
def on_each_rocm(request, tmp_path, kernel_object):
    """A sound wheel, and the flags that verify it."""
    if request.param == "installed":
        return extension_wheel(tmp_path, kernel_object, "-lamdhip64"), FROM_HOST
    if not is_supplied(CONDA_ROCM.exists):
        lacking("conda-forge's ROCm 6.3.3")
    wheel = extension_wheel(tmp_path, kernel_object, CONDA_ROCM / "lib/libamdhip64.so.6")
    return wheel, [*FROM_HOST, "--rocm-path", CONDA_ROCM]


@pytest.mark.heavy
def test_a_sound_wheel_passes_and_a_broken_code_object_is_named(tmp_path, on_each_rocm):
    wheel, flags = on_each_rocm
    device = verify(wheel, *flags)["device"]
    assert device["status"] == "passed", device
    assert "virtual gfx90a: HIP" in device["detail"] and "1 code object with 1 kernel" in device["detail"]
    assert "no kernel ran" in device["detail"]
    for breaks in (damage.damaged, damage.too_new):
        device = verify(breaks(wheel, tmp_path / breaks.__name__), *flags, code=1)["device"]
        assert device["status"] == "failed" and f"p/_ext{SUFFIX}" in device["detail"], device


def test_one_gpu_of_each_family_is_tried_and_python_sees_its_topology(tmp_path, small):
    # The user's choice among the machine's GPUs must not hide the virtual one.
    env = {"HIP_VISIBLE_DEVICES": "5", "HSA_OVERRIDE_GFX_VERSION": "9.0.0"}
    log = tmp_path / "seen"
    look = f"""
import os
for driver in ("/sys/class/kfd/kfd", "/sys/devices/virtual/kfd/kfd"):
    if os.path.isdir(driver) and sorted(os.listdir(driver + "/topology/nodes")) == ["0", "1"]:
        lines = dict(line.split() for line in open(driver + "/topology/nodes/1/properties"))
        open({str(log)!r}, "a").write(lines["gfx_target_version"] + "\\n")
"""
    wheel = rebuild(small, tmp_path, lambda members: members.update({"small/__init__.py": look.encode()}))
    lines = verify(wheel, *FROM_HOST, env=env)["device"]["detail"].splitlines()[:-1]
    assert [line.split(":")[0] for line in lines] == ["virtual gfx906", "virtual gfx90a", "virtual gfx1030"]
    assert all(line.endswith("called rocRAND") for line in lines)
    assert {"90006", "90010", "100300"} <= set(log.read_text().split())


@pytest.mark.heavy
def test_a_bundle_that_lacks_the_gpu_fails_though_the_binary_has_it(tmp_path, kernel_object):
    (tmp_path / "other.hip").write_text("#include <hip/hip_runtime.h>\n__global__ void other() {}\n")
    run("hipcc", "-c", "-fPIC", "--offload-arch=gfx906", tmp_path / "other.hip", "-o", tmp_path / "other.o")
    wheel = extension_wheel(tmp_path, kernel_object, tmp_path / "other.o", "-lamdhip64")
    checks = verify(wheel, *FROM_HOST, "--gfx", "gfx90a", code=1)
    assert checks["device"]["status"] == "failed" and f"p/_ext{SUFFIX}" in checks["device"]["detail"]


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this is about a machine with no GPU")
def test_a_package_that_demands_a_gpu_at_import_gets_the_virtual_one(tmp_path):
    ext = module(
        tmp_path, "int f(void) { int n = 0; hipGetDeviceCount(&n); return n; }", needs=["-lamdhip64"]
    )
    init = "from .ext import f\nif not f():\n raise RuntimeError('no GPU')"
    checks = verify(package(tmp_path, "p", ext, extra={"p/__init__.py": init}), *FROM_HOST)
    assert statuses(checks) == "passed passed passed skipped skipped passed"
    assert "only where there is a GPU" in checks["load"]["detail"]
    always = package(tmp_path, "p", ext, extra={"p/__init__.py": init.replace("not f()", "True")})
    assert "RuntimeError: no GPU" in verify(always, *FROM_HOST, code=1)["load"]["detail"]


def stand_in_library(folder, name, status, *functions):
    code = "".join(returning(status, function) for function in functions)
    return compile_library(folder / name, code, needs=["-lamdhip64"])


def test_a_failed_call_is_excused_in_the_machines_library_and_not_in_the_wheels(tmp_path):
    calls = ["rocrand_create_generator", "rocrand_generate_uniform"]
    library = stand_in_library(tmp_path / "host", "librocrand.so.9", 7, *calls)
    ext = module(tmp_path, returning(0, "f"), needs=[library], runpath=f"$ORIGIN:{library.parent}")
    device = verify(package(tmp_path, "p", ext), *FROM_HOST)["device"]
    assert device["status"] == "passed" and "librocrand.so.9 was not checked" in device["detail"]
    device = verify(package(tmp_path, "p", ext, library), *FROM_HOST, code=1)["device"]
    assert "rocrand_create_generator returned status 7" in device["detail"]


@pytest.mark.parametrize(("status", "code"), [(2, 0), (4, 1)])
def test_rccl_is_excused_only_for_what_it_says_of_the_machine(tmp_path, status, code):
    library = stand_in_library(tmp_path, "librccl.so.9", status, "ncclCommInitAll", "ncclAllReduce")
    ext = module(tmp_path, returning(0, "f"), needs=[library], runpath="$ORIGIN")
    detail = verify(package(tmp_path, "p", ext, library), *FROM_HOST, code=code)["device"]["detail"]
    assert ("RCCL was not checked" in detail) == (code == 0)


@pytest.mark.parametrize("name", ["curand", "rocrand"])
def test_a_module_that_is_named_after_a_library_is_the_projects_own(tmp_path, name):
    ext = module(tmp_path, returning(0, "f"), name=name, needs=["-lrocrand"])
    wheel = package(tmp_path, "p", ext)
    assert "called rocRAND" in verify(wheel, *FROM_HOST)["device"]["detail"]
    assert [
        entry["name"] for entry in audit(wheel)["libraries"] if entry["name"] == ext.name and entry["rocm"]
    ] == []


def test_a_library_that_was_not_called_is_named(tmp_path):
    library = stand_in_library(tmp_path, "librocsparse.so.9", 0, "unrelated")
    ext = module(tmp_path, returning(0, "f"), needs=[library], runpath="$ORIGIN")
    device = verify(package(tmp_path, "p", ext, library), *FROM_HOST)["device"]
    assert "rocSPARSE was not checked" in device["detail"]


def test_the_virtual_drivers_records_match_the_kernels_headers(tmp_path):
    (tmp_path / "drm").symlink_to("/usr/include/libdrm")  # Debian 12 leaves the kernel's copy out.
    probe = ROOT / "src/payload/probe"
    run(
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{probe}",
        f"-I{tmp_path}",
        FIXTURES / "driver_abi_check.cpp",
    )


def test_a_runtime_that_does_not_know_the_gpu_is_a_skip(tmp_path):
    ext = module(tmp_path, returning(0, "f"), needs=["-lamdhip64"])
    device = verify(package(tmp_path, "p", ext), *FROM_HOST, "--gfx", "gfx1310", code=None)["device"]
    assert device["status"] == "skipped" and "this ROCm does not start on it" in device["detail"]


def test_an_absent_emulator_exits_3_and_names_its_package(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    flags = ["--emulate", "gfx942", "--emulator", tmp_path / "prefix"]
    assert "amdrocm-emulation" in rocwheel("verify", wheel, *flags, code=3).stderr
    assert "amdrocm-emulation" in refusal(wheel, *flags, code=3)
    (tmp_path / "prefix/lib").mkdir(parents=True)
    (tmp_path / "prefix/lib/librocjitsu.so").touch()
    configurations = tmp_path / "prefix/share/rocjitsu/configs"
    configurations.mkdir(parents=True)
    (configurations / "any.json").write_text(
        json.dumps({"vm": {"gpu": {"device": {"gfx_target_version": 90010}}}})
    )
    (configurations / "broken.json").write_text("[")
    assert "It has gfx90a" in rocwheel("verify", wheel, *flags, code=3).stderr
    assert "this is a family" in rocwheel("verify", wheel, "--emulate", "rdna3", code=2).stderr


@pytest.mark.parametrize("place", ["rocm", "site/_rocm_sdk_devel"])
def test_the_emulator_is_found_and_an_instruction_that_it_lacks_is_not_the_wheels_fault(tmp_path, place):
    # The stand-in only says which configuration it was given.
    prefix = tmp_path / "a b" / place
    says = """char* getenv(); void* fopen(); __attribute__((constructor)) static void start(void) {
      char line[4096]; sprintf(line, "%s/config_path", getenv("ROCJITSU_RUNTIME_DIR"));
      fgets(line, sizeof line, fopen(line, "r")); setenv("PLAYS", line, 1); }"""
    compile_library(prefix / "lib/librocjitsu.so", says)
    (prefix / "share/rocjitsu/configs").mkdir(parents=True)
    for name, number in {"one": 90402, "other": 110000}.items():
        device = {"vm": {"gpu": {"device": {"gfx_target_version": number}}}}
        (prefix / f"share/rocjitsu/configs/{name}.json").write_text(json.dumps(device))
    env = {"ROCM_PATH": str(prefix)} if place == "rocm" else {"PYTHONPATH": str(prefix.parent)}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))

    def outcome(code):
        return verify(wheel, "--emulate", "gfx1100", "--run", code, env=env, code=3)["run"]

    ran = outcome("import os; assert 'other.json' in os.environ['PLAYS']")
    assert ran["status"] == "passed" and ran["emulated"] and ran["detail"].startswith("emulated gfx1100")
    stopped = outcome("import os; print('Unimplemented instruction: v_new'); os.abort()")
    assert stopped["status"] == "skipped" and "v_new, which the emulator lacks" in stopped["detail"]
    crashed = verify(wheel, "--emulate", "gfx1100", "--run", "import os; os.abort()", env=env, code=1)["run"]
    assert "SIGABRT" in crashed["detail"]


def test_own_kernels_in_kpack_archives_choose_the_gpus(tmp_path):
    source = kpack.marker_source(tmp_path, "own") + calling("hipInit")
    ext = compile_library(tmp_path / "libown.so", source, flags=["-Wl,--no-as-needed", "-lamdhip64"])
    archives = {f"p/.kpack/all_{target}.kpack": "KPAK" for target in ("gfx906", "gfx1030")}
    wheel = make_wheel(tmp_path, "p", {"p/__init__.py": "", "p/lib/libown.so": ext, **archives})
    lines = verify(wheel, *FROM_HOST)["device"]["detail"].splitlines()[:-1]
    assert [line.split(":")[0] for line in lines] == ["virtual gfx906", "virtual gfx1030"]

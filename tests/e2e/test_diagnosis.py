"""python -m _rocwheel_NAME, on mock machines with a stand-in HIP, and with the real one on the virtual GPU."""

import json
import shutil
import sys

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.machines import stand_in_machine
from support.sets import Environment, split
from support.tools import only, repair, rocwheel, run
from support.wheels import install, make_wheel, names, package

UNCHECKED = ["--verify", "none"]
STAND_IN_HIP = """#include <stdlib.h>
#include <string.h>
const char* opens = "Cannot open libamd_comgr.so.2.";
static int is(char* fault) { return getenv("FAULT") && !strcmp(getenv("FAULT"), fault); }
const char* hipGetErrorName(int error) { return "hipErrorNoDevice"; }
int hipGetDeviceCount(int* count) { *count = 1; return is("start") ? 100 : 0; }
int hipMalloc(void** memory, size_t size) { if (is("crash")) abort(); return !(*memory = malloc(size)); }
int hipMemsetD32(int* memory, int value, size_t count) { while (count--) memory[count] = value + is("wrong"); return 0; }
int hipGetDeviceProperties(char* properties, int device) { strcpy(properties + 400, getenv("GPU") ?: is("other") ? "gfx1030" : "gfx942:xnack-"); return 0; }
int hipMemcpy(void* to, void* from, size_t size, int kind) { return !memcpy(to, from, size); }
"""


@pytest.fixture(scope="module")
def releases(once):
    """Two sets of `p` for gfx942 and gfx1100. The first has parts, and the second other tables."""

    def make(folder):
        lib = gpu.stand_in_root(folder / "rocm") / "lib"
        compile_library(lib / "libamd_comgr.so.2", "int stand_in_comgr;")
        hip = compile_library(lib / "libamdhip64.so.6", STAND_IN_HIP, runpath="$ORIGIN")
        rocblas = compile_library(lib / "librocblas.so.4", returning(1), needs=[hip], runpath="$ORIGIN")
        (lib / "rocblas/library").mkdir(parents=True)
        ext = module(folder, calling("v"), needs=[rocblas])
        for version, limit in (("1", "90kB"), ("2", "1MB")):
            for name in ("a_gfx942", "b_gfx942", "a_gfx1100"):
                (lib / f"rocblas/library/Tensile_{name}.dat").write_bytes(gpu.noise(version + name, 50_000))
            flags = ["--rocm-path", lib.parent, "--gfx", "gfx942;gfx1100", "--max-size", limit, *UNCHECKED]
            split(package(folder, "p", ext, version=version), *flags, to=folder / version)
        return folder

    return once("diagnosed-releases", make)


class User:
    def __init__(self, folder, index):
        self.environment, self.root = Environment(folder / "venv", "pip"), folder / "machine"
        flags = ["--no-index", "--no-cache", "--python", self.environment.python, "--find-links", index]
        run("uv", "pip", "install", *flags, "p[device-gfx942]")
        self.give("gfx942")

    def give(self, *gpus):
        shutil.rmtree(self.root, ignore_errors=True)
        self.machine = stand_in_machine(self.root, *gpus)

    def set_driver(self, version):
        (self.root / "sys/module/amdgpu").mkdir(parents=True, exist_ok=True)
        (self.root / "sys/module/amdgpu/version").write_text(version + "\n")

    def ask(self, *flags, **variables):
        return run(
            *self.machine, self.environment.python, "-m", "_rocwheel_p", *flags, env=variables, code=None
        )

    def diagnose(self, **variables):
        """The first check that failed, and the report. The exit code must agree."""
        result = self.ask("--json", **variables)
        report = json.loads(result.stdout)
        failed = [check["name"] for check in report["checks"] if check["status"] == "failed"]
        assert (result.returncode, report["ok"]) == ((1, False) if failed else (0, True))
        return next(iter(failed), None), f"{report['cause']} | {report['fix']}"

    def follow(self, report, index):
        pip = f'pip() {{ verb=$1; shift; {sys.executable} -m pip --python {self.environment.python} $verb "$@"; }}'
        variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
        run("sh", "-c", f"{pip}; {report.split(' | ')[1]}", env=variables)


@pytest.fixture
def user(tmp_path, releases):
    return User(tmp_path, releases / "1")


def test_the_gpu_that_the_runtime_reports_is_judged(user):
    check, report = user.diagnose(FAULT="other")
    assert check == "code" and "gfx1030" in report


def test_a_runtime_that_comes_only_with_an_outside_library_is_started_too(tmp_path):
    site = tmp_path / "site"
    hip = compile_library(site / "_rocm_sdk_core/lib/libamdhip64.so.7", STAND_IN_HIP)
    library = compile_library(
        site / "_rocm_sdk_libraries/lib/librocrand.so.1", returning(7), needs=[hip], runpath=hip.parent
    )
    (site / "rocm_sdk_core-7.14.0.dist-info").mkdir()
    (site / "rocm_sdk_core-7.14.0.dist-info/METADATA").write_text("Name: rocm_sdk_core\nVersion: 7.14.0\n")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library]))
    install(repair(wheel, "--policy", "rocm-sdk", "--rocm-path", site, *UNCHECKED), site)
    # The driver's files show no GPU here, as under WSL.
    command = [*stand_in_machine(tmp_path / "machine"), sys.executable, "-m", "_rocwheel_p", "--json"]
    report = json.loads(run(*command, env={"PYTHONPATH": str(site)}, code=1).stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["runtime"]["status"] == "passed" and checks["kernels"]["status"] == "failed"
    assert "device-gfx942" in checks["kernels"]["fix"]


def test_a_package_that_raises_fails(user):
    init = only(user.environment.python.parents[1].glob("lib/*/site-packages/p/__init__.py"))
    record = only(init.parents[1].glob("p-1.dist-info/RECORD"))
    source = init.read_text()
    init.unlink()  # uv has linked it to its cache.
    init.write_text(source + "raise RuntimeError('no licence server')\n")
    rows = [row for row in record.read_text().splitlines() if not row.startswith("p/__init__.py")]
    record.write_text("\n".join(rows))
    check, report = user.diagnose()
    assert check == "import" and "no licence server" in report


def test_a_sound_install_passes_and_the_text_ends_with_the_verdict(user):
    user.set_driver("6.10.5")
    lines = user.ask().stdout.splitlines()
    assert lines[0].startswith("p 1 with ROCm 6.3.3") and lines[-1] == "Nothing wrong was found."
    assert {line.split()[1] for line in lines[1:-1] if "=" not in line} == {"passed"} and len(lines) < 20
    lines = user.ask(HIP_VISIBLE_DEVICES="\x1b[2J").stdout.splitlines()
    assert lines[-2].startswith("Cause: HIP_VISIBLE_DEVICES='\\x1b[2J' hides")
    assert lines[-1] == "Fix: unset HIP_VISIBLE_DEVICES"


@pytest.mark.parametrize(
    ("device", "mode", "words"),
    [
        ("kfd", None, ["no /dev/kfd", "--device /dev/kfd --device /dev/dri"]),
        ("dri/renderD128", None, ["render device", "--device /dev/dri"]),
        ("kfd", 0o060, ["no permission on /dev/kfd", "group"]),
        ("dri/renderD128", 0o060, ["no permission on /dev/dri/renderD128", "group"]),
    ],
)
def test_a_device_file_that_is_absent_or_forbidden(user, device, mode, words):
    path = user.root / "dev" / device
    path.unlink() if mode is None else path.chmod(mode)
    check, report = user.diagnose(FAULT="start")
    assert check == "devices" and all(word in report for word in words)
    assert mode is None or "usermod -aG" in report or "--group-add" in report


def test_a_runtime_that_works_outweighs_an_absent_device_file(user):
    (user.root / "dev/kfd").unlink()
    assert user.diagnose()[0] is None
    assert user.diagnose(FAULT="start")[0] == "devices"


def test_no_driver_and_wsl(user):
    user.give()
    check, report = user.diagnose(FAULT="start")
    assert check == "devices" and "no /dev/kfd" in report
    (user.root / "dev/dxg").touch()
    check, report = user.diagnose(FAULT="start")
    assert check == "runtime" and "under WSL" in report and "librocdxg" in report
    assert user.diagnose()[0] is None


def test_an_old_driver_is_the_cause_only_if_the_runtime_fails(user):
    user.set_driver("6.2.4")
    check, report = user.diagnose(FAULT="start")
    assert check == "driver" and "amdgpu 6.2.4 is older" in report and "release 6.1 or later" in report
    assert user.diagnose()[0] is None
    user.set_driver("6.7.0")
    assert user.diagnose(FAULT="start")[0] == "runtime"


@pytest.mark.parametrize(
    ("gpus", "variables", "words"),
    [
        ("gfx1201", {}, "found gfx1201; shipped gfx942, gfx1100"),
        ("gfx942", {"CUDA_VISIBLE_DEVICES": ""}, "hides this machine's gfx942 | unset CUDA_VISIBLE_DEVICES"),
        (
            "gfx1036 gfx942",
            {"ROCR_VISIBLE_DEVICES": "0"},
            "hides this machine's gfx942 | unset ROCR_VISIBLE_DEVICES",
        ),
        ("gfx942", {"HSA_OVERRIDE_GFX_VERSION": "9.4"}, "| unset HSA_OVERRIDE_GFX_VERSION"),
        ("gfx942", {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, "| unset HSA_OVERRIDE_GFX_VERSION"),
        ("gfx1036 gfx942", {}, "| export HIP_VISIBLE_DEVICES=1"),
    ],
)
def test_gpus_that_are_hidden_or_not_shipped(user, gpus, variables, words):
    user.give(*gpus.split())
    check, report = user.diagnose(**variables)
    assert check == "gpus" and words in report


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("start", "hipGetDeviceCount gave hipErrorNoDevice (100)"),
        ("crash", "-6 in hipMalloc"),
        ("wrong", "wrong values"),
    ],
)
def test_a_runtime_that_fails(user, fault, words):
    check, report = user.diagnose(FAULT=fault)
    assert check == "runtime" and words in report and "AMD_LOG_LEVEL" in report


@pytest.mark.parametrize("fault", ["missing", "changed"])
def test_a_damaged_file_is_mended_by_the_command(user, releases, fault):
    table = only(user.environment.site.glob("*/lib/rocblas/library/Tensile_b*"))
    table.unlink()
    if fault == "changed":
        table.write_bytes(bytes(50_000))
    check, report = user.diagnose()
    assert check == "files" and f"{table.name} is {fault}" in report
    user.follow(report, releases / "1")
    assert user.diagnose()[0] is None


def test_an_absent_a_stale_and_a_left_over_wheel_are_mended_by_the_commands(user, releases):
    user.environment.install(releases / "2", "--upgrade", "p")
    for expected, words in [
        ("stale", "p-rocm-gfx942 |"),
        ("leftovers", "p-rocm-gfx942-part2"),
        ("import", "gfx1100"),
    ]:
        if expected == "import":
            user.give("gfx1100")
        check, report = user.diagnose()
        assert check == expected and words in report
        user.follow(report, releases / "2")
    assert user.diagnose(GPU="gfx1100")[0] is None


@pytest.mark.parametrize(("release", "expected"), [("7.2.4", "rivals"), (None, "rivals"), ("6.3.3", None)])
def test_another_packages_runtime_counts_unless_it_is_the_same_release(tmp_path, user, release, expected):
    record = (
        {"other-1.0.dist-info/rocwheel.json": json.dumps({"rocm": {"release": release}})} if release else {}
    )
    install(make_wheel(tmp_path, "other", {"other/lib/libamdhip64.so": "", **record}), user.environment.site)
    check, report = user.diagnose()
    assert check == expected and ("other has another HIP runtime" in report) == bool(expected)


def test_it_is_shipped_under_each_rocm_policy_and_no_other(tmp_path):
    library = compile_library(tmp_path / "libv.so", returning(1))
    built = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=tmp_path))
    for flags in (["--policy", "manylinux"], ["--policy", "hip-nvidia"], ["--no-python-loader"]):
        assert not [name for name in names(repair(built, *flags, *UNCHECKED)) if name.startswith("_rocwheel")]
    site = install(repair(built, "--policy", "lightweight", *UNCHECKED, to=tmp_path / "light"))
    assert "it does not use ROCm" in run(sys.executable, "-Sm", "_rocwheel_p", cwd=site).stdout
    assert (site / "p/__init__.py").read_text() == ""


@pytest.mark.heavy
def test_the_real_runtime_passes_on_the_virtual_gpu(tmp_path, bundled_small):
    code = "import subprocess, sys; subprocess.run([sys.executable, '-m', '_rocwheel_small'], "
    code += f"stdout=open({str(tmp_path / 'report')!r}, 'w'))"
    rocwheel("trace", bundled_small, "--gfx", "gfx90a", "--run", code)
    report = (tmp_path / "report").read_text()
    assert "HIP sees 1 GPU; the values were skipped" in report and report.endswith(
        "Nothing wrong was found.\n"
    )

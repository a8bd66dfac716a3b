"""The checks. No test here runs on an AMD GPU: the launch path meets a stand-in runtime."""

import json
import os

import pytest
from support import gpu
from support.build import SUFFIX, calling, compile_library, module, returning
from support.tools import (
    FIXTURES,
    PROGRAM,
    ROOT,
    hiding,
    host_rocm,
    python,
    refusal,
    rejection,
    repair,
    rocwheel,
    run,
    statuses,
    verify,
)
from support.wheels import PYTHON, install, make_wheel, package, rebuild

HIP = ["-D__HIP_PLATFORM_AMD__", f"-I{os.environ.get('ROCM_PATH', '/opt/rocm')}/include"]
OPENS = 'void* dlopen(); int f(void) {{ return !!dlopen("{}", 2); }} __attribute__((constructor)) static void start(void) {{ f(); }}'
no_gpu = pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this is about a machine with no GPU")


@no_gpu
def test_bundled_small(bundled_small):
    checks = verify(bundled_small, "--run", "import small; print('rocRAND', small.rocrand_version())")
    assert statuses(checks) == "passed passed passed skipped passed passed"
    assert "comgr found all" in checks["compile"]["detail"] and "/dev/kfd" in checks["launch"]["detail"]


@pytest.mark.heavy
def test_small_compiles_with_the_hosts_rocm_hidden_and_auditwheels_does_not(
    tmp_path, bundled_small, auditwheels_small
):
    code, wrapper = gpu.COMPILE_KERNEL.format(package="small", target="gfx906"), hiding(host_rocm())
    assert (
        python(install(bundled_small, tmp_path / "ours", installer="pip"), code, wrapper=wrapper)
        == "ELF 0x2f"
    )
    python(install(auditwheels_small, tmp_path / "theirs"), code, wrapper=wrapper, exits=-11)


def test_auditwheels_small_fails_and_names_comgr(auditwheels_small):
    checks = verify(auditwheels_small, "--policy", "bundled", code=1)
    assert checks["static"]["status"] == checks["compile"]["status"] == "failed"
    assert "libamd_comgr" in checks["static"]["detail"]
    assert (
        "libamdhip64" in checks["compile"]["detail"]
        and "asked for libamd_comgr" in checks["compile"]["detail"]
    )


@pytest.mark.parametrize("how", ["needed", "dlopen by name", "dlopen by path", "LD_LIBRARY_PATH"])
def test_leaks_are_caught_and_say_who_asked(tmp_path, how):
    v = compile_library(tmp_path / "host/libv.so", returning(1))
    code = {"needed": calling("v"), "dlopen by path": OPENS.format(v)}.get(how, OPENS.format("libv.so"))
    ext = module(
        tmp_path, code, needs=[v] if how == "needed" else [], rpath=None if how.isupper() else v.parent
    )
    wheel, env = package(tmp_path, "p", ext), {"LD_LIBRARY_PATH": str(v.parent)} if how.isupper() else {}
    leak = (
        f"opens the host's {v}"
        if how == "dlopen by path"
        else f"asked for libv.so, which only the host has ({v})"
    )
    assert f"p/{ext.name} {leak}" in verify(wheel, code=1, env=env)["load"]["detail"]
    assert statuses(verify(wheel, "--exclude", "v", env=env)).startswith("passed passed")


def test_a_library_that_is_tried_and_done_without_is_no_fault_under_manylinux(tmp_path):
    v = compile_library(tmp_path / "host/libv.so", returning(1))
    wheel, env = (
        package(tmp_path, "p", module(tmp_path, OPENS.format("libv.so"))),
        {"LD_LIBRARY_PATH": str(v.parent)},
    )
    assert "or allow it with --exclude libv.so" in refusal(wheel, env=env)
    assert rocwheel("repair", wheel, "-w", tmp_path / "out", "--exclude", "v", env=env).stderr == ""
    assert verify(wheel, "--policy", "manylinux", env=env)["load"]["status"] == "passed"


@pytest.mark.parametrize(
    ("name", "problem"),
    [("libgone.so", "import ns.p: OSError"), ("librocrand.so.1", "asked for librocrand.so.1")],
)
def test_a_ctypes_package_is_imported(tmp_path, name, problem):
    files = {
        "ns/p/__init__.py": f"import ctypes; ctypes.CDLL('{name}')",
        "ns/p/lib/libv.so": compile_library(tmp_path / "libv.so", ""),
    }
    assert problem in verify(make_wheel(tmp_path, "p", files), code=1)["load"]["detail"]


def test_a_ctypes_package_that_no_python_here_suits_is_not_called_loaded(tmp_path):
    wheel = package(tmp_path, "p", compile_library(tmp_path / "libv.so", ""), tag="cp36-cp36m-linux_x86_64")
    load = verify(wheel)["load"]
    assert load["status"] == "skipped" and "to import p" in load["detail"]


@pytest.mark.parametrize(("metadata", "status"), [("Requires-Dist: ns-other\n", "skipped"), ("", "failed")])
def test_a_module_that_is_absent_from_a_namespace_may_be_a_requirements(tmp_path, metadata, status):
    ext = module(tmp_path, returning(0, "f"))
    files = {"ns/__init__.pxd": "", "ns/p/__init__.py": "import ns.other", f"ns/p/{ext.name}": ext}
    wheel = make_wheel(tmp_path, "p", files, metadata=metadata)
    assert verify(wheel, code=int(status == "failed"))["load"]["status"] == status


@pytest.mark.parametrize(
    ("requires", "status"), [("Not-Here>=1", "skipped"), ("not-here; extra == 'x'", "failed")]
)
def test_a_requirement_whose_absence_is_disguised_is_a_skip(tmp_path, requires, status):
    init = {
        "p/__init__.py": "try:\n import not_here\nexcept ImportError:\n raise ImportError('C API') from None"
    }
    wheel = package(
        tmp_path,
        "p",
        module(tmp_path, returning(0, "f")),
        extra=init,
        metadata=f"Requires-Dist: {requires}\n",
    )
    assert verify(wheel, code=int(status == "failed"))["load"]["status"] == status


def test_several_artifacts_are_each_judged(tmp_path):
    good = package(tmp_path, "good", module(tmp_path, returning(0, "f")))
    bad = package(tmp_path, "bad", module(tmp_path, calling("absent")))
    checks = json.loads(rocwheel("verify", bad, good, "--json", code=1).stdout)["checks"]
    loads = {check["artifact"]: check["status"] for check in checks if check["name"] == "load"}
    assert loads == {str(bad): "failed", str(good): "passed"}


def test_python_code_cannot_take_rocm_from_the_host_but_python_keeps_its_own_libraries(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert verify(wheel, "--run", "import ssl, sqlite3, p.ext")["run"]["status"] == "passed"
    assert (
        "asked for librocrand.so.1"
        in verify(wheel, "--run", "import ctypes; ctypes.CDLL('librocrand.so.1')", code=1)["run"]["detail"]
    )
    assert "ZeroDivisionError" in verify(wheel, "--run", "1 / 0", code=1)["run"]["detail"]
    assert verify(wheel, "--run", "import os; os._exit(0)", code=1)["run"]["status"] == "failed"


def test_all_symbols_are_bound_at_once_and_a_failed_wheel_never_appears(tmp_path):
    library = compile_library(
        tmp_path / "v/libv.so", calling("never_built", "unused") + returning(1), flags=["-Wl,-z,lazy"]
    )
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=library.parent))
    assert "undefined symbol: never_built" in refusal(wheel)
    assert repair(wheel, "--verify", "none").exists()


def test_a_crash_at_import_gives_signal_step_and_output(tmp_path):
    code = (
        returning(0, "f")
        + '__attribute__((constructor)) static void start(void) { write(2, "last words", 10); *(volatile int*)0 = 1; }'
    )
    wheel = package(tmp_path, "p", module(tmp_path, code))
    checks = verify(wheel, code=1)
    assert all(text in checks["load"]["detail"] for text in ("SIGSEGV", "import p.ext", "last words"))
    assert statuses(verify(wheel, "--verify", "static")) == "passed skipped skipped skipped skipped skipped"


def test_what_this_host_cannot_run_is_skipped_with_the_reason(tmp_path):
    ext = module(tmp_path, returning(0, "f"), suffix=".so")
    assert (
        "no Python for cp399"
        in verify(package(tmp_path, "p", ext, tag="cp399-cp399-linux_x86_64"))["load"]["detail"]
    )
    init = {"p/__init__.py": "import not_installed_here"}
    wheel = package(tmp_path, "p", ext, extra=init, metadata="Requires-Dist: not-installed-here\n")
    check = verify(wheel)["load"]
    assert check["status"] == "skipped" and "not_installed_here" in check["detail"]
    checks = rejection(wheel, "--verify", "load", code=3)["checks"]
    assert [(one["name"], one["status"]) for one in checks[:2]] == [("static", "passed"), ("load", "skipped")]
    assert (
        verify(package(tmp_path, "p", ext, extra={"p/__init__.py": "import p.forgotten"}), code=1)["load"][
            "status"
        ]
        == "failed"
    )
    arm = module(tmp_path, returning(0, "f"), compiler="aarch64-linux-gnu-gcc")
    assert (
        "it is for aarch64"
        in verify(package(tmp_path, "p", arm, tag=f"{PYTHON}-linux_aarch64"))["load"]["detail"]
    )


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"streamed": True}, "uses a data descriptor"),
        ({"record": lambda text: text.replace("sha256=", "sha256=A", 1)}, "RECORD has the wrong hash"),
        ({"record": lambda text: text.split("\n", 1)[1]}, "RECORD does not list"),
        ({"record": lambda text: text + "p/,,\n"}, "not a file of the wheel: p/"),
        ({"tag": f"{PYTHON}-manylinux2014_x86_64"}, "needs getrandom@GLIBC_2.25"),
        ({"tag": "py3-none-any"}, "holds binaries"),
        ({"extra": {"p-1.0.dist-info/WHEEL": "Tag: py3-none-any\n"}}, "but the file name says"),
    ],
)
def test_static_faults(tmp_path, options, problem):
    ext = module(tmp_path, "int getrandom(); int f(void) { return getrandom(0, 0, 0); }")
    assert (
        problem
        in verify(package(tmp_path, "p", ext, **options), "--verify", "static", code=1)["static"]["detail"]
    )


def test_probe_declarations_match_the_real_headers():
    run(
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        *HIP,
        f"-I{ROOT}/src/payload/probe",
        FIXTURES / "hip_abi_check.cpp",
    )


@pytest.fixture(scope="session")
def stand_in(once):
    """wheel(targets) gives a wheel, with device code for those targets, that holds the stand-in runtime."""

    def make(folder):
        compile_library(folder / "libamd_comgr.so.2", "")
        return compile_library(
            folder / "libamdhip64.so.5",
            (FIXTURES / "stand_in_hip_runtime.cpp").read_text(),
            compiler="g++",
            language="c++",
            flags=HIP,
            rpath="$ORIGIN",
        )

    runtime = once("stand-in", make)

    def wheel(folder, targets=("gfx90a", "gfx1030")):
        code = gpu.fat_source(folder, [gpu.bundle(dict.fromkeys(targets, gpu.code_object()))]) + returning(
            0, "f"
        )
        return package(
            folder,
            "p",
            module(folder, code, needs=[runtime], rpath="$ORIGIN"),
            runtime,
            runtime.with_name("libamd_comgr.so.2"),
        )

    return wheel


def test_stand_in_launch_reports_each_device(tmp_path, stand_in):
    checks = verify(stand_in(tmp_path), "--require-gpu")
    assert statuses(checks) == "passed passed passed passed skipped skipped"
    first, second = checks["launch"]["detail"].splitlines()
    assert first.startswith("Stand-in GPU 0 (gfx90a:sramecc+:xnack-), HIP ") and "1024 values right" in second


@pytest.mark.parametrize(
    ("fault", "check", "texts"),
    [
        ("wrong-value", "launch", ["GPU 1 computed a wrong value: element 1023"]),
        ("no-code", "launch", ["hipErrorNoBinaryForGpu", "no code for this GPU (gfx90a"]),
        ("broken", "launch", ["the runtime does not start"]),
        ("crash", "launch", ["SIGABRT", "launch the computing kernel on GPU 0", "Memory access fault"]),
        ("hang", "launch", ["did not finish in 4 s", "wait for the empty kernel"]),
        ("wrong-target", "compile", ["asked for gfx90a", "gave code for gfx1030"]),
    ],
)
def test_stand_in_failures(tmp_path, stand_in, fault, check, texts):
    result = verify(
        stand_in(tmp_path), "--timeout", 4 if fault == "hang" else 60, env={"STAND_IN_FAULT": fault}, code=1
    )[check]
    assert result["status"] == "failed"
    assert all(text in result["detail"] for text in texts), result


@no_gpu
@pytest.mark.parametrize(
    ("fault", "advice"), [("no-device", "there is no /dev/kfd"), ("old-driver", "Upgrade the driver")]
)
def test_stand_in_without_a_gpu_is_skipped_or_exits_3(tmp_path, stand_in, fault, advice):
    wheel, env = stand_in(tmp_path), {"STAND_IN_FAULT": fault}
    launch = verify(wheel, env=env)["launch"]
    assert launch["status"] == "skipped" and advice in launch["detail"]
    verify(wheel, "--require-gpu", env=env, code=3)
    assert advice in refusal(wheel, "--verify", "gpu", env=env, code=3)


@pytest.mark.parametrize(
    ("device", "advice"),
    [("kfd", "no permission on /dev/kfd. Add this user to the render"), ("dxg", "/dev/dxg. Under WSL")],
)
def test_stand_in_with_a_driver_that_gives_no_gpu(tmp_path, stand_in, device, advice):
    # A private /dev whose device has no permissions, entered without the capability that overrides them.
    script = f'cd "$1" && shift && mkdir dev && touch dev/null dev/urandom dev/{device} && chmod 0 dev/{device} && mount --bind /dev/null dev/null'
    script += ' && mount --bind /dev/urandom dev/urandom && mount --rbind dev /dev && exec setpriv --bounding-set -dac_override,-dac_read_search "$@"'

    result = run(
        *hiding([]),
        "sh",
        "-c",
        script,
        "sh",
        tmp_path,
        PROGRAM,
        "verify",
        stand_in(tmp_path),
        env={"STAND_IN_FAULT": "no-device"},
    )
    assert advice in result.stdout


def test_stand_in_gpu_that_a_binary_has_no_code_for(tmp_path, stand_in):
    detail = verify(stand_in(tmp_path, ["gfx90a:xnack+", "gfx1030"]), code=1)["launch"]["detail"]
    assert f"p/ext{SUFFIX} has no code for this GPU (gfx90a:sramecc+:xnack-)" in detail


def test_two_runtimes_in_one_process(tmp_path):
    runtimes = [
        compile_library(tmp_path / f"lib{name}.so", "int hipInit(void) { return 0; }")
        for name in ("one", "two")
    ]
    wheel = package(
        tmp_path, "p", module(tmp_path, returning(0, "f"), needs=runtimes, rpath="$ORIGIN"), *runtimes
    )
    assert (
        "two HIP runtimes are in one process: p/libone.so and p/libtwo.so"
        in verify(wheel, code=1)["load"]["detail"]
    )


@pytest.mark.heavy
def test_comgr_is_asked_for_each_claimed_target(tmp_path, bundled_small):
    # The table claims gfx1030 under an offload kind that comgr does not take.
    def change(members):
        members[f"small/_ext{SUFFIX}"] = members[f"small/_ext{SUFFIX}"].replace(
            b"hipv4-amdgcn-amd-amdhsa--gfx1030", b"hipv9-amdgcn-amd-amdhsa--gfx1030"
        )

    assert (
        "comgr finds no code for gfx1030 in the bundle"
        in verify(rebuild(bundled_small, tmp_path, change), code=1)["compile"]["detail"]
    )


@pytest.mark.gpu
@pytest.mark.skipif(not os.path.exists("/dev/kfd"), reason="there is no AMD GPU")
def test_amd_gpu_passes_its_checks(bundled_small):
    assert (
        statuses(
            verify(bundled_small, "--require-gpu", "--run", "import small; assert small.square(12) == 144")
        )
        == "passed passed passed passed passed passed"
    )


def test_the_test_kernel_is_compiled_for_a_gpu_that_the_libraries_serve_too(tmp_path, stand_in):
    code = gpu.fat_source(tmp_path / "rand", [gpu.bundle({"gfx90a": gpu.code_object()})])
    library = compile_library(tmp_path / "librocrand.so.1", code).read_bytes()
    wheel = stand_in(tmp_path, ["gfx906", "gfx90a"])
    wheel = rebuild(wheel, tmp_path / "with", lambda members: members.update({"p/librocrand.so.1": library}))
    assert "built a code object for gfx90a" in verify(wheel, code=None)["compile"]["detail"]

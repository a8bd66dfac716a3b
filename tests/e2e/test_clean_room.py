"""The clean room for files and variables."""

import sys
from pathlib import Path

import pytest
from support.build import AT_LOAD, SUFFIX, compile_library, module, returning
from support.tools import run, verify
from support.wheels import package


@pytest.mark.parametrize("leak", [None, "librocblas.so.5", "rocblas/library/TensileLibrary.dat"])
def test_clearing_the_environment_is_no_fault_and_hides_none(tmp_path, leak):
    file = compile_library(tmp_path / "host/lib" / (leak or "unused"), "")
    use = f'fopen("{file}", "r")' if file.suffix == ".dat" else f'dlopen("{file}", 2)'
    ext = module(tmp_path, f"int f(void) {{ {use if leak else ''}; return 0; }}")
    init = "import os; os.environ.clear(); from . import ext; ext.f()"
    wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": init})
    load = verify(wheel, "--verify", "load", code=int(bool(leak)))["load"]
    assert (str(file) in load["detail"]) == bool(leak)


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("lib/rocblas/library/TensileLibrary.dat", 'fopen("{}", "r")'),
        ("include/hip/hip_runtime.h", 'open("{}", 0)'),
        ("lib/rocfft/1.0/rocfft_rtc_helper", 'system("{} --version")'),
    ],
)
def test_a_rocm_file_of_the_host_is_refused_with_who_asked(tmp_path, path, use):
    file = tmp_path / "host" / path
    file.parent.mkdir(parents=True)
    file.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran")
    file.chmod(0o755)
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f") + AT_LOAD.format(use.format(file))))
    assert (
        f"p/ext{SUFFIX} asked for {file}, which only the host has" in verify(wheel, code=1)["load"]["detail"]
    )
    assert not (tmp_path / "ran").exists()
    # Where ROCm is the host's, so are its files. The user's own code may read what it likes.
    assert verify(wheel, "--policy", "lightweight")["load"]["status"] == "passed"
    plain = package(tmp_path, "q", module(tmp_path, returning(0, "f")))
    assert verify(plain, "--run", f"open({str(file)!r})")["run"]["status"] == "passed"


def test_a_header_of_the_host_is_no_leak_if_the_wheel_has_its_own(tmp_path):
    header = tmp_path / "host/include/hip/hip_runtime.h"
    header.parent.mkdir(parents=True)
    header.touch()
    ext = module(tmp_path, returning(0, "f") + AT_LOAD.format(f'if (open("{header}", 0) >= 0) abort()'))
    wheel = package(tmp_path, "p", ext, extra={"p/include/hip/hip_runtime.h": ""})
    assert verify(wheel)["load"]["status"] == "passed"
    namesake = package(tmp_path, "p", ext, extra={"p/include/mine/hip_runtime.h": ""})
    assert "which only the host has" in verify(namesake, code=1)["load"]["detail"]


def test_no_variable_that_steers_rocm_gets_in_and_its_caches_are_private(tmp_path):
    steering = ["HIPBLASLT_EXT_OP_LIBRARY_PATH", "HIPDNN_PLUGIN_DIR", "ROCPROFILER_METRICS_PATH", "LLVM_PATH"]
    steering += [
        "HIPRTC_COMPILE_OPTIONS_APPEND",
        "AMD_COMGR_DRIVER_OPTIONS_APPEND",
        "CPATH",
        "AMD_COMGR_CACHE_DIR",
    ]
    kept = ["HIP_VISIBLE_DEVICES", "AMD_LOG_LEVEL", "MY_SETTING"]
    code = (
        f"import os; assert {{name for name, value in os.environ.items() if value == '/mine'}} == set({kept})"
    )
    code += "; assert os.environ['AMD_COMGR_CACHE_DIR']"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    (tmp_path / "a b").mkdir()
    env = {**dict.fromkeys(steering + kept, "/mine"), "TMPDIR": str(tmp_path / "a b")}
    assert verify(wheel, "--run", code, env=env)["run"]["detail"] == "the code ran to its end"


def test_only_the_clean_rooms_own_files_are_not_synced(tmp_path):
    # The kernel refuses to sync a pipe, which shows whether it was asked.
    code = f"""
import os
def reaches_kernel(path, sync):
    os.mkfifo(path)
    try:
        sync(os.open(path, os.O_RDWR))
    except OSError:
        return True
for sync in os.fsync, os.fdatasync:
    assert not reaches_kernel(os.environ["ROCFFT_RTC_CACHE_PATH"] + sync.__name__, sync)
    assert reaches_kernel({str(tmp_path)!r} + "/" + sync.__name__, sync)
"""
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert verify(wheel, "--run", code)["run"]["status"] == "passed"


def test_polling_a_closed_descriptor_gets_the_kernels_answer_after_a_rest(tmp_path):
    code = """
import ctypes, select, struct, time
libc = ctypes.CDLL(None)
for poll in libc.poll, libc.__poll_chk:
    files = ctypes.create_string_buffer(struct.pack("ihh", 999, select.POLLIN, 0), 8)
    began = time.monotonic()
    assert [poll(files, ctypes.c_ulong(1), 1000, ctypes.c_size_t(8)) for _ in range(20)] == [1] * 20
    assert struct.unpack("ihh", files)[2] == select.POLLNVAL and time.monotonic() - began >= 0.02
"""
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert verify(wheel, "--run", code)["run"]["status"] == "passed"


def test_the_home_is_empty_and_stays_as_it_was_and_its_distributions_are_seen(tmp_path):
    env = {"HOME": str(tmp_path / "home"), "XDG_CONFIG_HOME": str(tmp_path / "home")}
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    site = Path(run(python, "-c", "import site; print(site.USER_SITE)", env=env).stdout.strip())
    site.mkdir(parents=True)
    (site / "of_the_user.py").touch()
    (tmp_path / "home/settings").touch()
    ext = module(tmp_path, returning(0, "f"))
    for source, code in [
        ("import of_the_user; open(os.path.expanduser('~/made'), 'w')", 0),
        ("open(os.path.expanduser('~/settings'))", 1),
        ("open(os.environ.get('XDG_CONFIG_HOME', '') + '/settings')", 1),
    ]:
        wheel = package(tmp_path, "p", ext, extra={"p/__init__.py": "import os; " + source})
        verify(wheel, "--verify", "load", "--python", python, env=env, code=code)
    assert not (tmp_path / "home/made").exists()

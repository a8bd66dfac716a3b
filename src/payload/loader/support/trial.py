"""The part of the diagnosis that runs code. It uses a child process, since the runtime may crash."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import re
import subprocess
import sys
import warnings
from typing import Any

from . import gpus
from .checks import Check

PREFIX = "rocwheel-trial:"
TIMEOUT = 300
MORE_DETAIL = "AMD_LOG_LEVEL=3 python -m {}  # shows the runtime's own log, for a bug report"


def _say(name: str, status: str, detail: str) -> None:
    """A step is announced as "running", so that a crash can be laid at its door."""
    print(f"\n{PREFIX}{json.dumps([name, status, detail])}", flush=True)


def _import_package(loader: Any) -> None:
    """As its user would. A module that the package leaves for later must at least be loadable."""
    for name in [*loader.SETTINGS["imports"], *loader.SETTINGS["modules"]]:
        _say("import", "running", f"import {name}")
        try:
            importlib.import_module(name)
        except Exception as error:
            is_loaders = (
                isinstance(error, ImportError) and error.path and error.name == name.rpartition(".")[2]
            )
            if name in loader.SETTINGS["imports"] or is_loaders:
                cause = getattr(
                    error, "rocwheel_cause", f"import {name} raises {type(error).__name__}: {error}"
                )
                raise ImportError(cause) from None


def _import(module: str) -> Any:
    _say("import", "running", f"import {module}")
    warnings.simplefilter("ignore")
    loader = None
    try:
        loader = importlib.import_module(module)
        troubles = loader.list_troubles()
        if not troubles:
            _import_package(loader)
    except (ImportError, OSError) as error:
        troubles = [getattr(error, "rocwheel_cause", str(error))]
    if troubles:
        _say("import", "failed", troubles[0])
    else:
        imported = loader.SETTINGS["imports"] if loader else []
        _say(
            "import", "passed", f"imported {', '.join(imported)}" if imported else "its libraries were found"
        )
    return loader


def _list_loaded_runtimes() -> list[str]:
    """A package may link only a library that is left outside, and get the runtime with that."""
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
        return re.findall(r"/.*/libamdhip64[^/\n]*", maps.read())[:1]
    return []


def _open_runtime(loader: Any, runtimes: list[str]) -> ctypes.CDLL:
    *others, last = sorted(runtimes, key=lambda path: not loader.is_loaded(path))
    for path in others:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(loader.locate(path))
    return ctypes.CDLL(loader.locate(last))


def _is_virtual(gpu: gpus.Gpu) -> bool:
    with contextlib.suppress(OSError), open(f"{gpu.folder}/name", "rb") as file:
        return file.read() == b"virtual GPU\n"
    return False


def _use_gpu(hip: ctypes.CDLL) -> str:
    hip.hipGetErrorName.restype = ctypes.c_char_p

    def call(function: str, *arguments: object) -> None:
        _say("runtime", "running", function)
        status = getattr(hip, function)(*arguments)
        if status != 0:
            raise OSError(f"{function} gave {hip.hipGetErrorName(status).decode()} ({status})")

    count, memory, values = ctypes.c_int(), ctypes.c_void_p(), (ctypes.c_uint * 256)()
    size, pattern, to_host = ctypes.c_size_t(ctypes.sizeof(values)), 0x5EED, 2
    call("hipGetDeviceCount", ctypes.byref(count))
    call("hipMalloc", ctypes.byref(memory), size)
    call("hipMemsetD32", memory, pattern, ctypes.c_size_t(len(values)))
    call("hipMemcpy", values, memory, size, to_host)
    started = f"HIP sees {count.value} GPU{'' if count.value == 1 else 's'}"
    if any(map(_is_virtual, gpus.survey()[1][:1])):
        return f"{started}; the values were skipped, since a virtual GPU executes nothing"
    if set(values) != {pattern}:
        raise OSError("the first GPU filled its memory with wrong values")
    return f"{started}, and the first filled its memory rightly"


def _judge_gpu(hip: ctypes.CDLL, loader: Any) -> None:
    """The runtime may see another GPU than the driver's files show, as under WSL or an emulator."""
    properties = ctypes.create_string_buffer(1 << 16)  # Their layout differs between releases.
    if not hasattr(hip, "hipGetDeviceProperties") or hip.hipGetDeviceProperties(properties, 0) != 0:
        return
    names = re.findall(rb"gfx[0-9a-f]+", properties.raw)
    if not names:
        return
    name, served = names[-1].decode(), gpus.SETTINGS["served"]
    _say("gpu", "passed", name)
    chooser = sys.modules.get(f"{__package__}.chooser")
    trouble = chooser.judge(name, loader.SETTINGS["device"]) if chooser else ""
    if not trouble and served and name not in served:
        trouble = (
            f"it has no code for {name}, which the runtime reports. It was built for {', '.join(served)}"
        )
    _say("code", "failed" if trouble else "passed", trouble or f"the runtime reports {name}, which it serves")


def _in_child(module: str) -> None:
    loader = _import(module)
    runtimes = (loader.SETTINGS["runtimes"] or _list_loaded_runtimes()) if loader else []
    if not runtimes:
        return
    _say("runtime", "running", "loading HIP")
    try:
        hip = _open_runtime(loader, runtimes)
        _say("runtime", "passed", _use_gpu(hip))
    except (OSError, AttributeError) as error:
        _say("runtime", "failed", str(error))
        return
    _judge_gpu(hip, loader)


def run(module: str, *, has_runtime: bool) -> tuple[Check, Check, Check, list[str]]:
    """The outcomes of the import, of starting the runtime and of judging its GPU; and that GPU, if any."""
    paths = [path for path in sys.path if isinstance(path, str)]
    code = f"import sys; sys.path[:] = {paths!a}; import {__name__}; {__name__}._in_child({module!r})"
    try:
        child = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, timeout=TIMEOUT)
        output, ending = child.stdout, f"the process ended with status {child.returncode}"
    except subprocess.TimeoutExpired as error:
        output, ending = error.stdout or b"", f"nothing happened for {TIMEOUT} s"
    reason = "its libraries were not found" if has_runtime else "its import loads no HIP runtime"
    steps = {"import": ["running", "starting Python"], "runtime": ["skipped", reason]}
    steps["code"] = ["skipped", "the runtime named no GPU"]
    for line in output.decode(errors="replace").splitlines():
        if line.startswith(PREFIX):
            name, *steps[name] = json.loads(line[len(PREFIX) :])

    def conclude(name: str) -> Check:
        status, detail = steps[name]
        if status == "running":
            status, detail = "failed", f"{ending} in {detail}"
        cause, _, command = detail.partition(". Run: ")
        return Check(name, status, cause, command or MORE_DETAIL.format(module) if status == "failed" else "")

    return conclude("import"), conclude("runtime"), conclude("code"), steps.get("gpu", [])[1:]

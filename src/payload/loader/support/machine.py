"""The diagnosis of the machine: its device files, its driver and its GPUs."""

from __future__ import annotations

import os
import platform
import re
import shlex
import sys
from typing import Any

from . import gpus
from .checks import Check

CONTAINER_FLAGS = "--device /dev/kfd --device /dev/dri"


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def _numbers(version: str) -> list[int]:
    return [int(field) for field in re.findall(r"\d+", version)[:3]]


def _in_container() -> bool:
    return any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))


def _is_wsl() -> bool:
    has_signs = os.path.exists("/dev/dxg") or "microsoft" in platform.release().lower()
    return sys.platform != "win32" and has_signs and not os.path.exists("/dev/kfd")


def _refuse_permission(path: str) -> Check:
    import grp

    status = os.stat(path)
    group = next(
        (entry.gr_name for entry in grp.getgrall() if entry.gr_gid == status.st_gid), str(status.st_gid)
    )
    if status.st_gid == 0 or status.st_mode & 0o060 != 0o060:
        fix = f"sudo chgrp render {path} && sudo chmod g+rw {path} && sudo usermod -aG render $USER"
    else:
        fix = f"sudo usermod -aG {shlex.quote(group)} $USER"
    fix += "  # and log in again"
    if _in_container():
        fix = f"docker run {CONTAINER_FLAGS} --group-add {status.st_gid} ..."
    return Check("devices", "failed", f"this user has no permission on {path}, whose group is {group}", fix)


def _check_devices(present: list[gpus.Gpu]) -> Check:
    give_devices = f"docker run {CONTAINER_FLAGS} ..."
    if not os.path.exists("/dev/kfd"):
        if present or _in_container():
            detail = "there is no /dev/kfd, as in a container that was not given the GPU"
            return Check("devices", "failed", detail, give_devices)
        detail = "there is no /dev/kfd: the amdgpu driver is not loaded, or there is no AMD GPU"
        return Check(
            "devices", "failed", detail, f"sudo modprobe amdgpu  # or in a container: {CONTAINER_FLAGS}"
        )
    if not os.access("/dev/kfd", os.R_OK | os.W_OK):
        return _refuse_permission("/dev/kfd")
    opened = [gpu.render_device for gpu in present if gpu.hidden_by != gpu.render_device]
    if opened:
        return Check("devices", "passed", f"/dev/kfd and {', '.join(opened)} can be opened")
    for path in filter(os.path.exists, (gpu.render_device for gpu in present)):
        return _refuse_permission(path)
    if present or _in_container():
        return Check("devices", "failed", "no GPU has its render device in /dev/dri", give_devices)
    return Check(
        "devices", "failed", "the amdgpu driver has found no GPU", "sudo dmesg | grep -i -e amdgpu -e kfd"
    )


def _check_driver(settings: dict[str, Any], has_worked: bool) -> Check:
    module = _read("/sys/module/amdgpu/version")  # The kernel's own driver has no such file.
    found = f"amdgpu {module}" if module else f"the amdgpu of Linux {platform.release()}"
    if not settings["oldest_module"]:
        return Check("driver", "skipped", f"{found}; what this ROCm needs is not known")
    if _numbers(module or platform.release())[:2] >= _numbers(settings["oldest_module"])[:2]:
        return Check("driver", "passed", found)
    detail = f"{found} is older than AMD supports for ROCm {settings['release']}"
    if has_worked:
        return Check("driver", "passed", f"{detail}, but the runtime works")
    fix = (
        f"sudo amdgpu-install --usecase=dkms  # of AMD's driver release {settings['oldest_driver']} or later"
    )
    # A distribution may have brought a newer driver into an old kernel, so that is no proof.
    if not module:
        return Check("driver", "skipped", f"{detail}, unless it was backported", fix)
    return Check("driver", "failed", detail, fix)


def _explain_hidden(gpu: gpus.Gpu, settings: dict[str, Any]) -> Check:
    variable = gpus.OVERRIDE if gpu.hidden_by == "ROCm" and gpu.name != gpu.real_name else gpu.hidden_by
    if variable == "ROCm":
        detail = f"ROCm {settings['release']} does not know this machine's {gpu.name}"
        return Check(
            "gpus", "failed", detail, f"pip install --upgrade {settings['distribution']}  # for a later ROCm"
        )
    names = [name for name in os.environ if name.startswith(variable)]
    setting = " ".join(f"{name}={shlex.quote(os.environ[name])}" for name in names)
    return Check(
        "gpus", "failed", f"{setting} hides this machine's {gpu.real_name}", f"unset {' '.join(names)}"
    )


def _check_gpus(present: list[gpus.Gpu], visible: list[gpus.Gpu], settings: dict[str, Any]) -> Check:
    shipped = gpus.SETTINGS["served"]
    hidden = [gpu for gpu in present if gpu.hidden_by and not gpu.hidden_by.startswith("/dev/")]
    hidden.sort(key=lambda gpu: gpu.real_name not in shipped)
    usable = [gpu for gpu in visible if not shipped or gpu.name in [*shipped, "unnamed"]]
    if not usable and hidden and (not visible or hidden[0].real_name in shipped):
        return _explain_hidden(hidden[0], settings)
    if not visible:
        return Check("gpus", "skipped", "none can be opened")
    found = f"found {gpus.list_names(visible)}" + (f"; shipped {', '.join(shipped)}" if shipped else "")
    found += "".join(f"; {gpu.hidden_by} hides {gpu.real_name}" for gpu in hidden)
    if usable and usable[0] is visible[0]:
        return Check("gpus", "passed", found)
    if usable:
        detail = f"programs use the first GPU, and there is no code for it: {found}"
        is_narrowed = any(name in os.environ for name in ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"))
        word = usable[0].uuid if is_narrowed else visible.index(usable[0])
        return Check("gpus", "failed", detail, f"export HIP_VISIBLE_DEVICES={word}")
    overrides = [name for name in os.environ if name.startswith(gpus.OVERRIDE)]
    fix = f"pip install --upgrade {settings['distribution']}  # or ask for a {visible[0].name} build"
    if overrides and any(gpu.real_name in shipped for gpu in visible):
        fix = f"unset {' '.join(overrides)}"
    return Check("gpus", "failed", f"there is no code for this machine's GPUs: {found}", fix)


def _check_windows_gpus(present: list[gpus.Gpu], visible: list[gpus.Gpu], settings: dict[str, Any]) -> Check:
    """Their order in HIP is not known, so one that has code counts as the first."""
    if not present:
        return Check("devices", "skipped", "Windows does not tell which AMD GPU this machine has")
    return _check_gpus(
        present, sorted(visible, key=lambda gpu: gpu.name not in gpus.SETTINGS["served"]), settings
    )


def examine(settings: dict[str, Any], *, has_worked: bool) -> list[Check]:
    if not settings["uses_rocm"]:
        return [Check("devices", "skipped", "it does not use ROCm")]
    if sys.platform == "win32":
        return [_check_windows_gpus(*gpus.survey(), settings)]
    if _is_wsl() and os.path.exists("/dev/dxg"):
        return [Check("devices", "passed", "WSL has /dev/dxg, and does not list its GPUs")]
    if _is_wsl():
        fix = (
            "docker run --device /dev/dxg ..."
            if _in_container()
            else "wsl.exe --update  # and install AMD's driver for WSL"
        )
        return [Check("devices", "failed", "this is WSL, and there is no /dev/dxg", fix)]
    present, visible = gpus.survey()
    devices = _check_devices(present)
    if has_worked and devices.status == "failed":  # An emulator opens device files that do not exist.
        devices = Check("devices", "passed", "the runtime opened a GPU, though its device files do not show")
    return [
        devices,
        _check_driver(settings, has_worked),
        _check_gpus(present, visible, settings),
    ]


def explain_under_wsl(started: Check, settings: dict[str, Any]) -> Check:
    if started.status != "failed" or not _is_wsl():
        return started
    needs = "under WSL the HSA runtime must be AMD's build for WSL, or find librocdxg"
    if settings["bundles_runtime"]:
        fix = "export HSA_ENABLE_DXG_DETECTION=1  # with librocdxg installed; or ask for a WSL build"
    else:
        fix = "amdgpu-install --usecase=wsl,rocm --no-dkms"
    return started._replace(detail=f"{needs}: {started.detail}", fix=fix)

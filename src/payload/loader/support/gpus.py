"""The GPUs that ROCm's runtime will see. They are read from the kernel driver, and no part of ROCm starts."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
TOPOLOGIES = ["/sys/devices/virtual/kfd/kfd/topology/nodes", "/sys/class/kfd/kfd/topology/nodes"]
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
DISPLAY_CLASS = bytes.fromhex("68e9364d25e3ce11bfc108002be10318")  # The GUID of Windows' display adapters.
AMD_ADAPTER = "PCI\\VEN_1002&DEV_"


class Gpu:
    def __init__(self, folder: str, properties: dict[str, int], name: str = "unnamed") -> None:
        version = properties.get("gfx_target_version", 0)  # An old driver does not say.
        self.folder = folder
        self.version = [version // 10000, version // 100 % 100, version % 100]
        self.real_name = _name_of(self.version) if version else name
        self.name = self.real_name  # What the runtime takes it for.
        self.uuid = f"GPU-{properties['unique_id']:016x}" if properties.get("unique_id") else "GPU-XX"
        self.render_device = f"/dev/dri/renderD{properties.get('drm_render_minor')}"
        self.is_integrated = self.real_name in SETTINGS["integrated"]
        self.hidden_by = ""  # A device file, a variable, or "ROCm" if that does not know it.


def _name_of(version: list[int]) -> str:
    return "gfx{}{:x}{:x}".format(*version)


def _read_nodes() -> list[Gpu | None]:
    """None stands for a CPU. A node that a container is denied is left out."""
    topology = next(filter(os.path.isdir, TOPOLOGIES), "")
    nodes: list[Gpu | None] = []
    index = 0
    while topology and os.path.isdir(f"{topology}/{index}"):
        folder, index = f"{topology}/{index}", index + 1
        try:
            with open(f"{folder}/properties", "rb") as file:
                rows = [line.split() for line in file.read().splitlines()]
        except OSError:
            continue
        properties = {
            row[0].decode("latin-1"): int(row[1]) for row in rows if len(row) == 2 and row[1].isdigit()
        }
        is_gpu = properties.get("gfx_target_version") or properties.get("simd_count")
        nodes.append(Gpu(folder, properties) if is_gpu else None)
    return nodes


def _apply_override(gpu: Gpu, node: int) -> str:
    """Returns the variable if its value stops the runtime."""
    is_strict = SETTINGS["override_keeps_major"]
    for variable in (f"{OVERRIDE}_{node}", OVERRIDE):
        value = os.environ.get(variable)
        if value is None or (is_strict and not value):
            continue
        fields = [field.lstrip() for field in value.split(".")]
        if len(fields) != 3 or not all(field.isascii() and field.isdigit() for field in fields):
            return variable
        version = [int(field) for field in fields]
        if version[0] > 63 or max(version) > 255 or (is_strict and version[0] != gpu.version[0]):
            return variable
        gpu.name = _name_of(version)
        break
    return ""


def _select_as_rocr(gpus: list[Gpu], words: str) -> list[Gpu]:
    """The list ends at an entry that is invalid, ambiguous or repeated."""
    selected: list[Gpu] = []
    for word in [word.strip() for word in words.upper().split(",")][: len(gpus)]:
        if word.startswith("G"):
            matches = [gpu for gpu in gpus if len(word) > 4 and gpu.uuid.upper().startswith(word)]
            matches = [gpu for gpu in matches if gpu.uuid != "GPU-XX"]
        else:
            try:
                index = int(word, 16 if "X" in word else 8 if word.startswith("0") else 10)
            except ValueError:
                break
            matches = gpus[index : index + 1] if index >= 0 else []
        if len(matches) != 1 or matches[0] in selected:
            break
        selected += matches
    return selected


def _select_as_hip(gpus: list[Gpu], words: str) -> list[Gpu]:
    """The list ends at an entry that is invalid. One that is repeated is passed over."""
    selected: list[Gpu] = []
    for word in words.split(","):
        matches = [
            gpu
            for index, gpu in enumerate(gpus)
            if word == str(index) or ("GPU-" in word and word in gpu.uuid)
        ]
        if not matches:
            break
        if matches[0] not in selected:
            selected.append(matches[0])
    return selected


def _narrow(gpus: list[Gpu], kept: list[Gpu], cause: str) -> list[Gpu]:
    for gpu in gpus:
        if gpu not in kept:
            gpu.hidden_by = cause
    return kept


def _open(nodes: list[Gpu | None]) -> list[Gpu]:
    """Those whose device files can be opened. The nodes that remain, CPUs included, are numbered anew."""
    for gpu in filter(None, nodes):
        closed = (path for path in ("/dev/kfd", gpu.render_device) if not os.access(path, os.R_OK | os.W_OK))
        gpu.hidden_by = next(closed, "")
    remaining = [node for node in nodes if not node or not node.hidden_by]
    faults = [_apply_override(gpu, number) for number, gpu in enumerate(remaining) if gpu]
    gpus, fault = list(filter(None, remaining)), next(filter(None, faults), "")
    return _narrow(gpus, [] if fault else gpus, fault)


def _list_display_adapters() -> list[str]:
    """The IDs that Windows gives those which are present, such as PCI\\VEN_1002&DEV_744C&..."""
    if sys.platform != "win32":
        return []
    import ctypes

    is_present, system32 = 2, 0x800
    setup = ctypes.WinDLL("setupapi.dll", winmode=system32)
    setup.SetupDiGetClassDevsW.restype = ctypes.c_void_p
    devices = ctypes.c_void_p(setup.SetupDiGetClassDevsW(DISPLAY_CLASS, None, None, is_present))
    size = 24 + ctypes.sizeof(ctypes.c_void_p)
    device, text = ctypes.create_string_buffer(bytes([size]), size), ctypes.create_unicode_buffer(256)
    found: list[str] = []
    while setup.SetupDiEnumDeviceInfo(devices, len(found), device):
        has_id = setup.SetupDiGetDeviceInstanceIdW(devices, device, text, len(text), None)
        found.append(text.value.upper() if has_id else "")
    setup.SetupDiDestroyDeviceInfoList(devices)
    return found


def _survey_windows() -> tuple[list[Gpu], list[Gpu]]:
    """Windows tells a GPU's PCI ID, and not its number in HIP. None are listed if either is in doubt."""
    import fnmatch

    gpus = []
    for adapter in _list_display_adapters():
        if adapter.startswith(AMD_ADAPTER):
            device = adapter[len(AMD_ADAPTER) :][:4]
            names = [
                name
                for name, ids in SETTINGS["pci_ids"].items()
                if any(fnmatch.fnmatch(device, glob) for glob in ids)
            ]
            gpus.append(Gpu("", {}, names[0] if names else "unnamed"))
    variable = _find_hip_variable()
    if any(gpu.name == "unnamed" for gpu in gpus) or (variable and len({gpu.name for gpu in gpus}) > 1):
        return [], []
    gpus.sort(key=lambda gpu: gpu.is_integrated)
    return gpus, _narrow(gpus, _select_as_hip(gpus, os.environ[variable]), variable) if variable else gpus


def _find_hip_variable() -> str:
    return next((name for name in ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES") if name in os.environ), "")


def survey() -> tuple[list[Gpu], list[Gpu]]:
    """Every GPU that the driver has, and those that HIP will number from 0."""
    if sys.platform == "win32":
        return _survey_windows()
    nodes = _read_nodes()
    gpus = _open(nodes)
    if "ROCR_VISIBLE_DEVICES" in os.environ:
        gpus = _narrow(
            gpus, _select_as_rocr(gpus, os.environ["ROCR_VISIBLE_DEVICES"]), "ROCR_VISIBLE_DEVICES"
        )
    known = SETTINGS["known"]  # Empty if that depends on the user's ROCm.
    gpus = _narrow(
        gpus, [gpu for gpu in gpus if not known or gpu.name in known or gpu.name == "unnamed"], "ROCm"
    )
    variable = _find_hip_variable()
    if variable:
        gpus = _narrow(gpus, _select_as_hip(gpus, os.environ[variable]), variable)
    return list(filter(None, nodes)), gpus


def list_names(gpus: list[Gpu]) -> str:
    return ", ".join(dict.fromkeys(gpu.name for gpu in gpus))


def amend(loader: dict[str, Any]) -> None:
    """For a pruned wheel. Without a warning, the first kernel would crash with no word of why."""
    served = SETTINGS["served"]
    if not served or loader["lacks"] or loader["warnings"]:
        return
    present, visible = survey()
    if not visible:  # A GPU that this ROCm does not know goes unused too, though the user did not hide it.
        visible, variable = [gpu for gpu in present if gpu.hidden_by == "ROCm"], _find_hip_variable()
        visible = _select_as_hip(visible, os.environ[variable]) if variable else visible
    visible = [gpu for gpu in visible if gpu.name != "unnamed"]
    if visible and not any(gpu.name in served for gpu in visible):
        loader["is_unfit"] = True
        # What is loaded under a usual name serves every package, and so must have code for the GPU.
        loader["preloads"] = [
            path for path in loader["preloads"] if not path.endswith(tuple(SETTINGS["gpu_names"]))
        ]
        loader["warnings"].append(
            f"{loader['distribution']} has no code for this machine's {list_names(visible)}. "
            f"It was built for {', '.join(served)}"
        )

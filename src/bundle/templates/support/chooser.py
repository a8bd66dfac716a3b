"""Added by rocwheel: finds the wheels that hold this distribution's libraries, and chooses one for the GPU.

It starts no part of ROCm. The GPUs are those in the kernel driver's topology.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Wheel = dict[str, Any]

SETTINGS: dict[str, Any] = NotImplemented
SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
TOPOLOGIES = ["/sys/devices/virtual/kfd/kfd/topology/nodes", "/sys/class/kfd/kfd/topology/nodes"]


def _read_nodes() -> list[dict[str, int]]:
    """The properties of each node, CPUs included. One that a container is denied has none."""
    nodes: list[dict[str, int]] = []
    for topology in TOPOLOGIES:
        while True:
            try:
                with open(f"{topology}/{len(nodes)}/properties", "rb") as file:
                    rows = [line.split() for line in file.read().decode("latin-1").splitlines()]
            except PermissionError:
                if not os.path.isdir(f"{topology}/{len(nodes)}"):
                    break
                rows = []
            except OSError:
                break
            nodes.append({row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdecimal()})
    return nodes


def _name_of(index: int, version: int) -> str:
    fields = [version // 10000, version // 100 % 100, version % 100]
    for variable in ("HSA_OVERRIDE_GFX_VERSION", f"HSA_OVERRIDE_GFX_VERSION_{index}"):
        override = os.environ.get(variable, "").strip().split(".")
        if len(override) == 3 and all(field.isdecimal() for field in override):
            fields = [int(field) for field in override]
    return "gfx{}{:x}{:x}".format(*fields)


def _present_gpus() -> list[tuple[str, str]]:
    """The name and the UUID of each GPU, in the runtime's order."""
    gpus = [(index, node) for index, node in enumerate(_read_nodes()) if node.get("gfx_target_version")]
    # A container sees every GPU in the topology, but has device files only for its own.
    usable = [gpu for gpu in gpus if os.path.exists(f"/dev/dri/renderD{gpu[1].get('drm_render_minor')}")]
    return [
        (_name_of(index, node["gfx_target_version"]), f"gpu-{node.get('unique_id', 0):016x}")
        for index, node in usable or gpus
    ]


def _select(gpus: list[tuple[str, str]], words: str | None) -> list[tuple[str, str]]:
    """Applies a list of indices and UUIDs. As in the runtime, it ends at the first that names no GPU."""
    if words is None:
        return gpus
    selected = []
    for word in (word.strip() for word in words.lower().split(",")):
        if word.startswith("gpu-"):
            matches = [gpu for gpu in gpus if gpu[1].startswith(word)]
        else:
            matches = gpus[int(word) : int(word) + 1] if word.isdecimal() else []
        if len(matches) != 1:
            break
        selected += matches
    return selected


def _visible_gpus(present: list[tuple[str, str]]) -> list[tuple[str, str]]:
    for_hip = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES") or None
    return _select(_select(present, os.environ.get("ROCR_VISIBLE_DEVICES")), for_hip)


def _pip_install(*requirements: str, flags: str = "") -> str:
    quote = '"' if sys.platform == "win32" else "'"
    return f"pip install {flags}" + " ".join(quote + requirement + quote for requirement in requirements)


def _line_for(label: str) -> str:
    return _pip_install(f"{SETTINGS['distribution']}[device-{label}]")


def _labels(wheels: list[Wheel]) -> str:
    return ", ".join(wheel["label"] for wheel in wheels)


def _site_with(marker: str) -> str:
    sites = (os.path.abspath(site) for site in [SITE, *sys.path] if isinstance(site, str))
    return next((site for site in sites if os.path.exists(os.path.join(site, marker))), "")


def _is_installed(wheel: Wheel) -> bool:
    return all(map(_site_with, wheel["markers"]))


def _fit(wheel: Wheel, gpus: list[str]) -> tuple[bool, int]:
    """Programs use the first GPU unless they are told otherwise, so it counts for most."""
    return gpus[0] in wheel["gpus"], sum(gpu in wheel["gpus"] for gpu in gpus)


def _best_for(gpus: list[str], wheels: list[Wheel]) -> Wheel | None:
    fitting = [wheel for wheel in wheels if any(gpu in wheel["gpus"] for gpu in gpus)]
    return max(fitting, key=lambda wheel: (_fit(wheel, gpus), -len(wheel["gpus"])), default=None)


def _choose_by_name(name: str, installed: list[Wheel]) -> Wheel:
    wanted = name.strip().lower().replace("+", "-").replace(".", "-").replace("_", "-").split(":")[0]
    named = [wheel for wheel in SETTINGS["devices"] if wheel["label"] == wanted]
    wheel = named[0] if named and named[0] in installed else _best_for([wanted], installed)
    if wheel:
        return wheel
    setting = f"{SETTINGS['variable']} is {name!r}"
    offered = next(iter(named), None) or _best_for([wanted], SETTINGS["devices"])
    if offered:
        raise ImportError(
            f"{setting}, but that device wheel is not installed. Run: {_line_for(offered['label'])}"
        )
    raise ImportError(
        f"{setting}, but {SETTINGS['distribution']} has only these: {_labels(SETTINGS['devices'])}"
    )


def _choose_for(gpus: list[str], installed: list[Wheel]) -> Wheel:
    name, found = SETTINGS["distribution"], f"this machine's {', '.join(gpus)}"
    wheel, offered = _best_for(gpus, installed), _best_for(gpus, SETTINGS["devices"])
    if not offered:
        raise ImportError(
            f"{name} has no device wheel for {found}. It was built for {_labels(SETTINGS['devices'])}. "
            f"To import it all the same, set {SETTINGS['variable']} to one of these"
        )
    if not wheel:
        raise ImportError(f"{name} needs a device wheel for {found}. Run: {_line_for(offered['label'])}")
    # A GPU that no wheel is for, such as one inside the CPU, is not worth a warning.
    left = [gpu for gpu in gpus if gpu not in wheel["gpus"] and _best_for([gpu], SETTINGS["devices"])]
    if left:
        import warnings

        advice = f"Choose with HIP_VISIBLE_DEVICES or {SETTINGS['variable']}"
        if _fit(offered, gpus) > _fit(wheel, gpus):
            advice = f"Run: {_line_for(offered['label'])}"
        message = f"{name} uses its device wheel {wheel['label']}, which cannot run on {', '.join(left)}"
        warnings.warn(f"{message}. {advice}", RuntimeWarning, stacklevel=1)
    return wheel


def _choose() -> Wheel:
    name = SETTINGS["distribution"]
    installed = [wheel for wheel in SETTINGS["devices"] if _is_installed(wheel)]
    if os.environ.get(SETTINGS["variable"]):
        return _choose_by_name(os.environ[SETTINGS["variable"]], installed)
    present = _present_gpus()
    visible = list(dict.fromkeys(gpu for gpu, _ in _visible_gpus(present)))
    if visible:
        return _choose_for(visible, installed)
    if not installed:
        raise ImportError(
            f"{name} needs one of its device wheels: {_labels(SETTINGS['devices'])}. "
            f"Run, with your GPU's name: {_line_for(SETTINGS['devices'][0]['label'])}"
        )
    # Windows and WSL have GPUs, but no topology to name them.
    if len(installed) > 1 and not present and (sys.platform == "win32" or os.path.exists("/dev/dxg")):
        raise ImportError(
            f"{name} cannot tell which GPU this machine has, and several device wheels are installed. "
            f"Set {SETTINGS['variable']} to one of {_labels(installed)}"
        )
    return _best_for([gpu for gpu, _ in present], installed) or installed[0]


def _for_device(path: str, device: Wheel | None) -> str:
    """A path in the settings names the first device wheel's folder. This gives the chosen one's."""
    return path.replace(SETTINGS["devices"][0]["folder"] + "/", device["folder"] + "/") if device else path


def _is_linked(path: str) -> bool:
    """As uv's symlink mode installs it. The file itself is then in a folder that holds just one wheel."""
    return os.path.dirname(os.path.realpath(path)) != os.path.realpath(os.path.dirname(path))


def _locate(device: Wheel | None) -> str:
    """The folder that holds the runtime wheel's folder and the device wheel's."""
    sites: dict[str, list[str]] = {}
    real: list[str] = []  # These look beside their real path, and would miss something there.
    for wheel in (wheel for wheel in [SETTINGS["runtime"], device] if wheel and wheel["markers"]):
        holders = [_site_with(marker) for marker in wheel["markers"]]
        markers = [os.path.join(*pair) for pair in zip(holders, wheel["markers"])]
        sites[wheel["folder"]] = list(dict.fromkeys(holders))
        is_apart = len({os.path.dirname(os.path.realpath(marker)) for marker in markers}) > 1
        paths = wheel["programs"] + (wheel["data_owners"] if is_apart else [])
        real += [f"{wheel['folder']}/{path}" for path in paths]
    distinct = {site for holders in sites.values() for site in holders} or {SITE}
    site = min(distinct)
    if len(distinct) == 1 and not any(_is_linked(os.path.join(site, path)) for path in real):
        return site
    from . import links

    try:
        return links.make_folder(sites, set(real))
    except OSError as error:
        raise ImportError(
            f"{SETTINGS['distribution']} needs a folder of links, since its wheels are installed apart, but "
            f"{error}. Set XDG_CACHE_HOME to a folder of your own from which programs may run"
        ) from None


def _find_losses(files: dict[str, list[str]]) -> str:
    """pip deletes the files of an old wheel even if a new one has just installed them."""
    lost = {
        pin: path for pin, paths in files.items() for path in paths if not os.path.exists(f"{SITE}/{path}")
    }
    if not lost or hasattr(sys, "frozen"):  # A frozen program has only the files that it needs.
        return ""
    command = _pip_install(*lost, flags="--force-reinstall --no-deps ")
    pin, path = next(iter(lost.items()))
    return f"{SETTINGS['distribution']} needs {pin} in its own site folder, {SITE}, which lacks {path}. Run: {command}"


def _check_installed() -> None:
    name, runtime, own = SETTINGS["distribution"], SETTINGS["runtime"], SETTINGS["own_files"]
    if not _is_installed(runtime):
        raise ImportError(f"{name} needs its runtime wheel. Run: {_pip_install(runtime['pin'])}")
    if _find_losses(own["parts"]):
        raise ImportError(_find_losses({**own["main"], **own["parts"]}))
    loss = _find_losses(own["main"])
    if loss:  # Somebody may have removed it on purpose.
        import warnings

        warnings.warn(loss, RuntimeWarning, stacklevel=1)


def _choose_once() -> Wheel | None:
    """Distributions that share a runtime wheel must agree, even if a variable changes between imports."""
    if not SETTINGS["devices"]:
        return None
    labels = sys.__dict__.setdefault("_rocwheel_devices", {})
    agreed = labels.get(SETTINGS["runtime"]["folder"])
    wheel = next((wheel for wheel in SETTINGS["devices"] if wheel["label"] == agreed), None) or _choose()
    labels.setdefault(SETTINGS["runtime"]["folder"], wheel["label"])
    return wheel


def _search_paths_suffice(root: str, device: Wheel | None) -> bool:
    """They lead to this site folder, and to the first device wheel that is in it."""
    here = (wheel for wheel in SETTINGS["devices"] if os.path.isdir(os.path.join(SITE, wheel["folder"])))
    return root == SITE and not _is_linked(__file__) and next(here, None) is device


def amend(loader: dict[str, Any]) -> None:
    """Points the loader's settings at the wheels that are to be used."""
    _check_installed()
    device = _choose_once()
    root = _locate(device)
    folders = tuple(wheel["folder"] + "/" for wheel in [SETTINGS["runtime"], *SETTINGS["devices"]])

    def place(path: str) -> str:
        return os.path.join(root, _for_device(path, device)) if (path + "/").startswith(folders) else path

    needs_help = not _search_paths_suffice(root, device)
    # rocwheel verify sets the variable, to try the preloading too.
    first = SETTINGS["crossings"] if needs_help or os.environ.get(SETTINGS["variable"]) else []
    loader["preloads"] = [place(path) for path in [*first, *loader["preloads"]]]
    loader["folders"] = [place(path) for path in loader["folders"]]
    for variable in loader["variables"]:
        if place(variable["marker"]) != variable["marker"]:
            variable["value"] = _for_device(variable["value"], device)
            variable["site"] = root
    if SETTINGS["has_programs"] and (root != SITE or _is_linked(__file__)):  # A child gets nothing preloaded.
        loader["variables"] += [
            dict(
                name="LD_LIBRARY_PATH",
                value=f"{{site}}/{wheel['folder']}/lib",
                site=root,
                appends=1,
                is_path_list=1,
            )
            for wheel in (SETTINGS["runtime"], device)
            if wheel and wheel["markers"]
        ]

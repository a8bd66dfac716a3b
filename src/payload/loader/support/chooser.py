"""Finds the wheels that hold this distribution's libraries, and chooses one for the GPU."""

from __future__ import annotations

import os
import sys

from . import choice, commands, gpus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Wheel = dict[str, Any]

SETTINGS: dict[str, Any] = NotImplemented
SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
NAME = SETTINGS["distribution"]
SITES: list[str] = []


class LackError(Exception):
    """There is no device wheel to use. `matters` says that there is a GPU which will go unused."""

    def __init__(self, message: str, *, matters: bool = True) -> None:
        super().__init__(message)
        self.matters = matters


def _line_for(wheel: Wheel) -> str:
    return commands.pip("install", f"{NAME}[device-{wheel['label']}]")


def _labels(wheels: list[Wheel]) -> str:
    return ", ".join(wheel["label"] for wheel in wheels)


def _site_with(marker: str) -> str:
    return next((site for site in SITES if os.path.exists(os.path.join(site, marker))), "")


def _is_installed(wheel: Wheel) -> bool:
    return all(map(_site_with, wheel["markers"]))


def _choose_by_name(name: str, installed: list[Wheel]) -> Wheel:
    wheel, offered = choice.named(name, installed), choice.named(name, SETTINGS["devices"])
    if wheel:
        return wheel
    setting = f"{choice.VARIABLE} is {name!r}"
    if offered:
        raise LackError(f"{setting}, but that device wheel is not installed. Run: {_line_for(offered)}")
    raise LackError(f"{setting}, but {NAME} has only these: {_labels(SETTINGS['devices'])}")


def _warn_of_others(visible: list[gpus.Gpu], wheel: Wheel, offered: Wheel) -> list[str]:
    """A GPU that no wheel is for is worth no warning, nor is one inside the CPU that does not come first."""
    left = [
        gpu
        for gpu in visible
        if gpu.name not in wheel["gpus"] and choice.best_for([gpu], SETTINGS["devices"])
    ]
    left = [gpu for gpu in left if not gpu.is_integrated or gpu is visible[0]]
    if not left:
        return []
    advice = f"Choose with HIP_VISIBLE_DEVICES or {choice.VARIABLE}"
    if choice.fit(offered, visible) > choice.fit(wheel, visible):
        advice = f"Run: {_line_for(offered)}"
    cause = f"{NAME} uses its device wheel {wheel['label']}, which cannot run on {gpus.list_names(left)}"
    return [f"{cause}. {advice}"]


def _choose_for(visible: list[gpus.Gpu], installed: list[Wheel], warnings: list[str]) -> Wheel:
    found = f"this machine's {gpus.list_names(visible)}"
    wheel, offered = choice.best_for(visible, installed), choice.best_for(visible, SETTINGS["devices"])
    if not offered:
        raise LackError(
            f"{NAME} has no device wheel for {found}. It was built for {_labels(SETTINGS['devices'])}. "
            f"To use one of these all the same, name it in {choice.VARIABLE}"
        )
    if not wheel:
        raise LackError(f"{NAME} needs a device wheel for {found}. Run: {_line_for(offered)}")
    warnings += _warn_of_others(visible, wheel, offered)
    return wheel


def _choose(warnings: list[str]) -> Wheel:
    installed = [wheel for wheel in SETTINGS["devices"] if _is_installed(wheel)]
    if os.environ.get(choice.VARIABLE):
        return _choose_by_name(os.environ[choice.VARIABLE], installed)
    present, visible = gpus.survey()
    if visible and all(gpu.name != "unnamed" for gpu in visible):
        return _choose_for(visible, installed, warnings)
    if not installed:
        offered = choice.best_for(present, SETTINGS["devices"])
        example = "" if offered else ", the one for your GPU"
        raise LackError(
            f"{NAME} needs one of its device wheels{example}: {_labels(SETTINGS['devices'])}. "
            f"Run: {_line_for(offered or SETTINGS['devices'][0])}",
            matters=False,
        )
    # WSL does not name its GPUs, and Windows not always.
    if len(installed) > 1 and not present and (sys.platform == "win32" or os.path.exists("/dev/dxg")):
        raise LackError(
            f"{NAME} cannot tell which GPU this machine has, and several device wheels are installed. "
            f"Set {choice.VARIABLE} to one of {_labels(installed)}"
        )
    return choice.best_for(present, installed) or installed[0]


def _for_device(path: str, device: Wheel | None) -> str:
    """A path in the settings names the first device wheel's folder. This gives the chosen one's."""
    return path.replace(SETTINGS["devices"][0]["folder"] + "/", device["folder"] + "/") if device else path


def _is_linked(path: str) -> bool:
    """As uv's symlink mode installs it. The file itself is then in a folder that holds just one wheel."""
    return os.path.dirname(os.path.realpath(path)) != os.path.realpath(os.path.dirname(path))


def _locate(wheels: list[Wheel]) -> str:
    """The folder that holds the runtime wheel's folder and the device wheel's."""
    sites: dict[str, list[str]] = {}
    real: list[str] = []  # These look beside their real path, and would miss something there.
    for wheel in wheels:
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
            f"{NAME} needs a folder of links, since its wheels are installed apart, but "
            f"{error}. Set XDG_CACHE_HOME to a folder of your own from which programs may run"
        ) from None


def _check_own_parts() -> None:
    """The forwarders look for them beside themselves. A frozen program has only the files that it needs."""
    for pin, paths in SETTINGS["own_parts"].items():
        lost = [path for path in paths if not os.path.exists(f"{SITE}/{path}")]
        if lost and not hasattr(sys, "frozen") and "__compiled__" not in globals():
            command = commands.reinstall(pin)
            raise ImportError(
                f"{NAME} needs {pin} in its own site folder, {SITE}, which lacks {lost[0]}. Run: {command}"
            )


def judge(gpu: str, chosen: Wheel | None) -> str:
    """For the diagnosis: what is wrong with the import's choice, given the GPU that the runtime reports."""
    if not SETTINGS["devices"] or (chosen and gpu in chosen["gpus"]):
        return ""
    try:
        wheel = _choose_for([gpus.Gpu("", {}, gpu)], list(filter(_is_installed, SETTINGS["devices"])), [])
    except LackError as lack:
        return str(lack)
    return f"{NAME} did not choose its device wheel for {gpu}. Run: export {choice.VARIABLE}={wheel['label']}"


def _choose_once(warnings: list[str]) -> Wheel:
    """Distributions that share a runtime wheel must agree, even if a variable changes between imports."""
    labels = sys.__dict__.setdefault("_rocwheel_devices", {})
    agreed = labels.get(SETTINGS["runtime"]["folder"])
    earlier = next((wheel for wheel in SETTINGS["devices"] if wheel["label"] == agreed), None)
    wheel = earlier or _choose(warnings)
    labels.setdefault(SETTINGS["runtime"]["folder"], wheel["label"])
    return wheel


def _find_wheels(loader: dict[str, Any]) -> tuple[Wheel | None, Wheel | None]:
    """The runtime wheel and the device wheel to use. One that is lacking stops only what needs it."""
    runtime = SETTINGS["runtime"]
    if not _is_installed(runtime):
        message = f"{NAME} needs its runtime wheel. Run: {commands.pip('install', runtime['pin'])}"
        loader["lacks"].append({"message": message, **SETTINGS["dependants"]["runtime"]})
        return None, None
    try:
        return runtime, _choose_once(loader["warnings"]) if SETTINGS["devices"] else None
    except LackError as lack:
        loader["lacks"].append({"message": str(lack), **SETTINGS["dependants"]["device"]})
        loader["warnings"] += [str(lack)] if lack.matters else []
        return runtime, None


def _search_paths_suffice(root: str, device: Wheel | None) -> bool:
    """They lead to this site folder, and to the first device wheel that is in it."""
    here = (wheel for wheel in SETTINGS["devices"] if os.path.isdir(os.path.join(SITE, wheel["folder"])))
    return root == SITE and not _is_linked(__file__) and next(here, None) is device


def amend(loader: dict[str, Any]) -> None:
    """Points the loader's settings at the wheels that are to be used."""
    SITES[:] = loader["sites"]
    _check_own_parts()
    runtime, device = _find_wheels(loader)
    wheels = [wheel for wheel in (runtime, device) if wheel and wheel["markers"]]
    root = _locate(wheels)
    folders = tuple(wheel["folder"] + "/" for wheel in [SETTINGS["runtime"], *SETTINGS["devices"]])

    def place(paths: list[str]) -> list[str]:
        """Without those that are in a wheel which is lacking, or that need one."""
        lacking = {file for lack in loader["lacks"] for file in lack["files"]}
        used = tuple(wheel["folder"] + "/" for wheel in wheels)
        chosen = [_for_device(path + "/", device) for path in paths if path not in lacking]
        chosen = [path for path in chosen if path.startswith(used) or not path.startswith(folders)]
        return [os.path.join(root, path[:-1]) if path.startswith(used) else path[:-1] for path in chosen]

    # rocwheel verify sets the variable, to try the preloading too.
    preloads = not _search_paths_suffice(root, device) or os.environ.get(choice.VARIABLE)
    loader["preloads"] = place([*(SETTINGS["crossings"] if preloads else []), *loader["preloads"]])
    loader["folders"], loader["runtimes"] = place(loader["folders"]), place(loader["runtimes"])
    paths = [*loader["aliases"].values(), *(library["path"] for library in loader["shared"])]
    loader.update(device=device, moved={path: moved for path in paths for moved in place([path])})
    for variable in loader["variables"]:
        if (variable["marker"] + "/").startswith(folders):
            variable.update(value=_for_device(variable["value"] + "/", device)[:-1], site=root)
    if SETTINGS["has_programs"] and (root != SITE or _is_linked(__file__)):  # A child gets nothing preloaded.
        entry = {"name": "LD_LIBRARY_PATH", "site": root, "appends": 1, "is_path_list": 1}
        loader["variables"] += [{**entry, "value": f"{{site}}/{wheel['folder']}/lib"} for wheel in wheels]

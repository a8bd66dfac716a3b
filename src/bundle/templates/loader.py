"""Added by rocwheel: loads the libraries that this distribution's extension modules need.

A library that is already loaded is found by its name, wherever its file lies.
"""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
SITE = os.path.dirname(os.path.abspath(__file__))
SYSTEM_SEARCH = "<loader>"
_handles: list[object] = []


def _add_folder(folder: str) -> None:
    if sys.platform == "win32":
        _handles.append(os.add_dll_directory(folder))


def _is_loaded(name: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(name))
    try:
        _handles.append(ctypes.CDLL(name, os.RTLD_NOLOAD))
    except OSError:
        return False
    return True


def _expand(patterns: list[str]) -> list[str]:
    """The folders that exist, in order; among those that one pattern matches, the newest first."""
    folders = []
    for pattern in patterns:
        if pattern == SYSTEM_SEARCH:
            folders.append(pattern)
            continue
        roots = [SITE, *sys.path]
        if pattern.startswith("$"):
            variable, _, pattern = pattern[1:].partition("/")
            roots = [os.environ[variable]] if os.environ.get(variable) else []
        for root in roots:
            matches = glob.glob(os.path.join(glob.escape(os.path.abspath(root)), pattern))
            folders += sorted(matches, key=lambda path: [-int(n) for n in re.findall(r"[0-9]+", path)])
    return list(dict.fromkeys(folders))


def _bare(name: str) -> str:
    return re.sub(r"\.so\..*", ".so", name)


def _file_in(folder: str, name: str) -> str | None:
    if folder == SYSTEM_SEARCH:
        return name
    # PyTorch ships libfoo.so.6 as libfoo.so. In an install that name is a link, to any version.
    exact, bare = os.path.join(folder, name), os.path.join(folder, _bare(name))
    if os.path.isfile(exact):
        return exact
    return bare if os.path.isfile(bare) and not os.path.islink(bare) else None


def _load_from(folder: str, libraries: list[dict[str, Any]], errors: dict[str, str]) -> None:
    """Loads what this folder has, if it has anything that is still required."""
    files = {
        library["name"]: _file_in(folder, library["name"])
        for library in libraries
        if (library["required"] or folder != SYSTEM_SEARCH) and not _is_loaded(library["name"])
    }
    if not any(library["required"] and files.get(library["name"]) for library in libraries):
        return
    if folder != SYSTEM_SEARCH:
        _add_folder(folder)
    for name, path in files.items():
        try:
            if path:
                _handles.append(ctypes.CDLL(path))
                errors[name] = f"{path} is another version"
        except OSError as error:
            if not str(error).startswith((name + ":", "Could not find module '" + name)):
                errors[name] = str(error)


def _explain(provider: dict[str, Any], library: dict[str, Any], folders: list[str], error: str) -> str:
    places = [folder for folder in folders if folder != SYSTEM_SEARCH]
    if SYSTEM_SEARCH in folders:
        places += [
            *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
            *glob.glob("/usr/lib/*-gnu"),
            "/usr/lib64",
        ]
    pattern = glob.escape(_bare(library["name"])) + ".[0-9]"
    others = [
        path for place in places if place for path in glob.glob(os.path.join(glob.escape(place), pattern))
    ]
    others = [path for path in others if os.path.basename(path) != library["name"]]
    origin = [f"ROCm {SETTINGS['release']}"] if SETTINGS["release"] and library["package"] else []
    origin += [f"package {library['package']}"] if library["package"] else []
    cause = error or (f"only another version was found: {others[0]}" if others else "it was not found")
    needed = library["name"] + (f" ({', '.join(origin)})" if origin else "")
    needs = f"{SETTINGS['distribution']} needs {needed} from {provider['description']}"
    return f"{needs}, but {cause}. {provider['advice']}."


def _unmet(message: str) -> ImportError:
    error = ImportError(message)
    error.__dict__["rocwheel_unmet"] = True  # Tells rocwheel verify that this machine is what falls short.
    return error


def _borrow(provider: dict[str, Any]) -> None:
    if provider["module"]:
        try:
            importlib.import_module(provider["module"])
        except ModuleNotFoundError as error:
            needs = f"{SETTINGS['distribution']} needs {provider['description']}"
            raise _unmet(f"{needs}, but {error}. {provider['advice']}.") from error
    folders = _expand(provider["folders"])
    errors: dict[str, str] = {}
    waiting = [library for library in provider["libraries"] if library["required"]]
    while waiting:  # One library may need another that comes later, or from a later folder.
        for folder in folders:
            _load_from(folder, provider["libraries"], errors)
        still = [library for library in waiting if not _is_loaded(library["name"])]
        if len(still) == len(waiting):
            raise _unmet(_explain(provider, still[0], folders, errors.get(still[0]["name"], "")))
        waiting = still


def _load() -> None:
    for folder in SETTINGS["folders"]:
        _add_folder(os.path.normpath(os.path.join(SITE, folder)))
    for provider in SETTINGS["providers"]:
        _borrow(provider)
    for path in SETTINGS["preloads"]:
        if not _is_loaded(os.path.basename(path)):  # A process must not get a second runtime.
            _handles.append(ctypes.CDLL(os.path.normpath(os.path.join(SITE, path))))


_load()

"""Which other package's library is in the way.

A process loads some of ROCm's libraries only once, from whichever package comes first.
"""

from __future__ import annotations

import ctypes
import fnmatch
import os
import re
import sys
from typing import Any

from .installation import find_owner


def _find_loaded(name: str) -> str:
    """The real path of the file that answers to this name; "" if none is loaded."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        module, path = ctypes.c_void_p(kernel.GetModuleHandleW(name)), ctypes.create_unicode_buffer(32768)
        has_path = module and kernel.GetModuleFileNameW(module, path, len(path))
        return os.path.realpath(path.value) if has_path else ""
    dlopen = ctypes.pythonapi["dlopen"]  # CDLL would come back to the loader module.
    dlopen.restype = ctypes.POINTER(ctypes.c_char_p)
    # A link_map: an address, then the path.
    handle = dlopen(os.fsencode(name), os.RTLD_NOLOAD | os.RTLD_LAZY)
    return os.path.realpath(os.fsdecode(handle[1])) if handle else ""


def _list_loaded(loader: dict[str, Any]) -> list[tuple[dict[str, Any], str, bool]]:
    """Each shared library that is loaded, its path, and whether that is the copy which this package wants."""
    lenders = [os.path.realpath(folder) for folder in loader["lenders"]]
    found = []
    for library in loader["shared"]:
        path = _find_loaded(os.path.basename(library["path"]))
        wanted = os.path.realpath(loader["locate"](loader["moved"].get(library["path"], library["path"])))
        if path:
            found.append((library, path, path == wanted or os.path.dirname(path) in lenders))
    return found


def explain_own_failure(loader: dict[str, Any]) -> str:
    for library, path, is_wanted in _list_loaded(loader):
        owner = "" if is_wanted else find_owner(path, loader["sites"])
        # What is borrowed may come from anywhere on the machine, but not from a stranger's package.
        if owner or (not is_wanted and "/" in library["path"]):
            origin = f"The package {owner}" if owner else "An earlier import"
            return (
                f"{origin} has loaded {path}, and a process can hold only one such library. "
                f"Import {loader['distribution']} first, or use the two in separate processes"
            )
    return ""


def explain_other_failure(loader: dict[str, Any], message: str) -> str:
    missed = re.search(r"undefined symbol: (\w+)", message)
    if not missed:
        return ""
    for library, path, is_wanted in _list_loaded(loader):
        if is_wanted and any(fnmatch.fnmatchcase(missed[1], glob) for glob in library["symbols"]):
            return (
                f"The package {loader['distribution']} has loaded {path}, and a process can hold only one "
                "such library. Import it last, or use the two in separate processes"
            )
    return ""


def find_unfit_copy(loader: dict[str, Any]) -> str:
    """A library with kernels, from a package that has none for this machine's GPU."""
    for other in sys.__dict__["_rocwheel_loaders"].values():
        theirs = (
            [path for _, path, is_wanted in _list_loaded(other) if is_wanted] if other["is_unfit"] else []
        )
        for library, path, is_wanted in _list_loaded(loader):
            if library["is_for_gpus"] and not is_wanted and path in theirs:
                return (
                    f"{loader['distribution']} would get {path} from the package {other['distribution']}, "
                    "which has no code for this machine's GPU. Use the two in separate processes"
                )
    return ""

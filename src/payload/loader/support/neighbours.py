"""Which other package's library is in the way.

A process loads some of ROCm's libraries only once, from whichever package comes first.
"""

from __future__ import annotations

import _ctypes
import ctypes
import fnmatch
import mmap
import os
import re
import sys
from typing import Any

from .installation import find_owner

APART = "Use the two in separate processes"


def _find_loaded(name: str) -> str:
    """The real path of the file that answers to this name; "" if none is loaded."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        module, path = ctypes.c_void_p(kernel.GetModuleHandleW(name)), ctypes.create_unicode_buffer(32768)
        has_path = module and kernel.GetModuleFileNameW(module, path, len(path))
        return os.path.realpath(path.value) if has_path else ""
    try:
        handle = _ctypes.dlopen(name, os.RTLD_NOLOAD)  # CDLL would come back to the loader module.
    except OSError:
        return ""
    # A link_map: an address, then the path.
    return os.path.realpath(os.fsdecode(ctypes.cast(handle, ctypes.POINTER(ctypes.c_char_p))[1]))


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


def _describe_foreign_copy(loader: dict[str, Any]) -> str:
    for library, path, is_wanted in _list_loaded(loader):
        owner = "" if is_wanted else find_owner(path, loader["sites"])
        # What is borrowed may come from anywhere on the machine, but not from a stranger's package.
        if owner or (not is_wanted and "/" in library["path"]):
            origin = f"The package {owner}" if owner else "An earlier import"
            return f"{origin} has loaded {path}, and a process can hold only one such library"
    return ""


def _describe_own_copy(loader: dict[str, Any], symbol: str) -> str:
    for library, path, is_wanted in _list_loaded(loader):
        if is_wanted and any(fnmatch.fnmatchcase(symbol, glob) for glob in library["symbols"]):
            package = loader["distribution"]
            return f"The package {package} has loaded {path}, and a process can hold only one such library"
    return ""


def explain_own_failure(loader: dict[str, Any]) -> str:
    cause = _describe_foreign_copy(loader)
    return cause and f"{cause}. {APART}"


def explain_other_failure(loader: dict[str, Any], message: str) -> str:
    missed = re.search(r"undefined symbol: (\w+)", message)
    cause = _describe_own_copy(loader, missed[1]) if missed else ""
    return cause and f"{cause}. {APART}"


def explain_own_older_runtime(loader: dict[str, Any], _path: str, major: str) -> str:
    """`major` is that of the oldest HIP in the process."""
    is_own = any(library["path"].endswith(f"libamdhip64.so.{major}") for library in loader["shared"])
    cause = explain_own_failure(loader) if is_own else ""
    return cause and f"{loader['distribution']} has HIP {major}, which would find no GPU. {cause}"


def explain_other_older_runtime(loader: dict[str, Any], path: str, major: str) -> str:
    """Only of a file that links that HIP itself. MPI, for one, may bring it along and never use it."""
    name = f"libamdhip64.so.{major}"
    if not os.path.isfile(path) or any(library["path"].endswith(name) for library in loader["shared"]):
        return ""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        cause = _describe_own_copy(loader, "hsa_init") if content.find(f"{name}\0".encode()) >= 0 else ""
    return cause and f"{path} links HIP {major}, which would find no GPU. {cause}. {APART}"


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
                    f"which has no code for this machine's GPU. {APART}"
                )
    return ""

"""Carries the probe inside a Windows Python: imports the wheel, and says where DLLs are then sought."""

from __future__ import annotations

import ctypes
import importlib.machinery
import os
import site
import sys
from typing import Any

from rocwheel_distributions import list_replaced
from rocwheel_imports import follow_job
from rocwheel_protocol import SITE, Event, Job, asked, report

assert sys.platform == "win32"

FINDER: Any = importlib.machinery.FileFinder
REPLACED, find = set(list_replaced()), FINDER.find_spec


def find_as_installed(finder: Any, name: str, target: Any = None) -> Any:
    """Windows has no links for a scratch environment. The wheel may have files for another's package."""
    spec, own = find(finder, name, target), os.path.join(SITE, *name.split("."))
    if spec and spec.loader and os.path.isdir(own) and own not in (spec.submodule_search_locations or [own]):
        spec.submodule_search_locations.append(own)
    return None if spec and spec.origin in REPLACED else spec


def note_added_folder(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "os.add_dll_directory":
        report(Event.dll_folder, os.path.abspath(arguments[0]))


def report_search(path_before: str) -> None:
    """The verifier opens the other DLLs in processes that are set up alike."""
    for folder in filter(None, os.environ["PATH"].split(os.pathsep)):
        if folder not in path_before.split(os.pathsep) or folder in asked(Job.dll_folder):
            report(Event.on_path, os.path.abspath(folder))


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1]) if len(sys.argv) > 1 else None
    path_before = os.environ["PATH"]
    for finder in list(sys.meta_path):
        if getattr(sys.modules.get(finder.__module__), "__file__", "") in REPLACED:
            sys.meta_path.remove(finder)
    sys.path[:] = [folder for folder in sys.path if folder not in REPLACED]
    FINDER.find_spec = find_as_installed
    site.addsitedir(SITE)
    if hasattr(os, "add_dll_directory"):  # Before Python 3.8, an import searches PATH.
        sys.addaudithook(note_added_folder)
        for folder in asked(Job.dll_folder):
            os.add_dll_directory(folder)
    follow_job()
    report_search(path_before)
    if probe:
        probe.rocwheel_probe()
    else:
        report(Event.step, "", "exit")
        report(Event.done)


main()

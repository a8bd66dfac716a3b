"""Carries the probe inside a Windows Python: imports the wheel, and says where DLLs are then sought."""

from __future__ import annotations

import ctypes
import os
import site
import sys
from typing import Any

from rocwheel_imports import follow_job
from rocwheel_protocol import SITE, Event, Job, asked, report

assert sys.platform == "win32"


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

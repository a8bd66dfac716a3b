"""Carries the probe inside the user's interpreter: imports what the job names, then hands over."""

from __future__ import annotations

import _ctypes
import _thread
import contextlib
import ctypes
import fnmatch
import glob
import importlib.machinery
import os
import re
import sys
import traceback
from typing import Any

from rocwheel_errors import is_loaded, is_own_source
from rocwheel_imports import enter_site, follow_job
from rocwheel_protocol import PATHS, SITE, Event, Job, asked, report, reported


def is_called_by_own_code() -> bool:
    """What the artifact's code merely imports is not its own."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return False
        if is_own_source(frame.f_code.co_filename):
            return True
    return False


def watched(dlopen: Any) -> Any:
    """Tells the guard what Python code opens. The loader knows only which binary asked."""

    def mark_and_open(name: Any, flags: int = 0) -> Any:
        with contextlib.ExitStack() as marks:
            if flags & os.RTLD_NOLOAD:
                mark = os.path.join(PATHS["Asked"], f"{os.getpid()}-{_thread.get_ident()}")
                os.mkdir(mark)
                marks.callback(os.rmdir, mark)
            elif isinstance(name, (str, bytes, os.PathLike)) and is_called_by_own_code():
                os.makedirs(os.path.join(PATHS["Asked"], os.path.basename(os.fsdecode(name))), exist_ok=True)
            return dlopen(name, flags)

    return mark_and_open


def watch_cffi(backend: Any) -> None:
    class FFI(backend.FFI):  # type: ignore[misc]
        """What the modules that cffi generates open their libraries with."""

        def dlopen(self, *arguments: Any) -> Any:
            return watched(super().dlopen)(*arguments)

    backend.load_library, backend.FFI = watched(backend.load_library), FFI


def watch_opens() -> None:
    """cffi is watched once it is imported, since the artifact may be what brings it."""
    vars(ctypes)["_dlopen"] = _ctypes.dlopen = watched(_ctypes.dlopen)
    loader: Any = importlib.machinery.ExtensionFileLoader
    exec_module = loader.exec_module

    def exec_and_watch(self: Any, module: Any) -> None:
        exec_module(self, module)
        if self.name == "_cffi_backend":
            watch_cffi(module)

    loader.exec_module = exec_and_watch


def judge_provider(description: str, folders: str, marks: str, *libraries: str) -> None:
    """Says if another wheel that is to lend these libraries is not installed, or lacks them."""
    roots = [glob.escape(os.path.abspath(root)) for root in sys.path]
    patterns = [os.path.join(root, folder) for root in roots for folder in folders.split(":")]
    found = [folder for pattern in patterns for folder in glob.glob(pattern)]
    held = {name for folder in filter(os.path.isdir, found) for name in os.listdir(folder)}
    # PyTorch ships libfoo.so.6 as libfoo.so.
    lacking = [name for name in libraries if not held & {name, re.sub(r"\.so\..*", ".so", name)}]
    lacking = [name for name in lacking if not is_loaded(name)]
    # The wheel may put files of its own into the provider's folder.
    installed = [folder for folder in found if not folder.startswith(SITE + os.sep)]
    can_lend = installed and any(fnmatch.filter(held, mark or "*") for mark in marks.split(":"))
    # Another build of it may be meant for another back end.
    if lacking and can_lend and not asked(Job.open_by_ctypes):
        report(Event.provider_lacks, f"{description} is installed ({installed[0]})", ", ".join(lacking))
    elif lacking:
        report(Event.unmet, f"{lacking[0]} is to come from {description}, which is not installed")


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1])
    enter_site()
    watch_opens()
    follow_job()
    for provider in asked(Job.provider):
        judge_provider(*provider.split("\n"))
    lacks_rocm = reported(Event.unmet) or reported(Event.provider_lacks)
    if not (lacks_rocm and (asked(Job.compile) or asked(Job.launch))):
        probe.rocwheel_probe_check()
    probe.rocwheel_probe_finish()


main()

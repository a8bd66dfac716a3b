"""Tells the guard for whom a thread opens a library. The loader knows only which binary asked.

A thread works for the artifact unless it is importing another distribution, or was started meanwhile.
"""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from importlib import machinery
from typing import Any

from rocwheel_errors import is_own, is_own_source
from rocwheel_protocol import HERE, SIGNALS, Job, asked

OWN: set[int] = set()
OTHERS, ASKING = {SIGNALS["Others"]}, {SIGNALS["Asking"]}

# How the interpreter finds modules before the artifact has had a say.
_FINDERS, _FOLDERS = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")], list(sys.path)
# Code that is put to use, and not just imported, may compile extensions and cache them anywhere.
_REFUSES_STRAYS = bool(asked(Job.entry))


@contextlib.contextmanager
def marked(marks: set[int] | None) -> Iterator[None]:
    """With None, the thread keeps the marks that it has."""
    earlier = signal.pthread_sigmask(signal.SIG_UNBLOCK, OTHERS | ASKING) & (OTHERS | ASKING)
    signal.pthread_sigmask(signal.SIG_BLOCK, earlier if marks is None else marks)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, OTHERS | ASKING)
        signal.pthread_sigmask(signal.SIG_BLOCK, earlier)


def _marks_of_module(name: str, file: str) -> set[int] | None:
    """A stray module, which no distribution has installed, works for whoever imports it."""
    if is_own_source(file):
        return OWN
    is_installed = any(finder.find_spec(name.partition(".")[0], _FOLDERS) for finder in _FINDERS)
    return None if _REFUSES_STRAYS and (not is_installed or is_own(name)) else OTHERS


def _marks_of_caller() -> set[int] | None:
    """Another distribution may call the artifact's code while it is imported."""
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        if is_own_source(frame.f_code.co_filename):
            return OWN
        if frame.f_code.co_filename.startswith(("<frozen importlib", HERE)):
            return OTHERS
    return None


def _watch_step(loader: Any, step: str) -> None:
    method = getattr(loader, step)

    def mark_and_load(self: Any, subject: Any) -> Any:
        with marked(_marks_of_module(self.name, os.fspath(self.path))):
            return method(self, subject)

    setattr(loader, step, mark_and_load)


def watch_opens() -> None:
    dlopen = _ctypes.dlopen

    def mark_and_open(name: Any, flags: int = 0) -> Any:
        with marked(ASKING if flags & os.RTLD_NOLOAD else _marks_of_caller()):
            return dlopen(name, flags)

    vars(ctypes)["_dlopen"] = vars(_ctypes)["dlopen"] = mark_and_open
    for loader in (machinery.SourceFileLoader, machinery.SourcelessFileLoader, machinery.ExtensionFileLoader):
        _watch_step(loader, "exec_module")
    _watch_step(machinery.ExtensionFileLoader, "create_module")
    signal.signal(SIGNALS["Others"], lambda *_: None)

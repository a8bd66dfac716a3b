"""Tells the guard for whom a thread opens a library. The loader knows only which binary asked.

A thread works for the artifact unless it is importing another distribution, or was started meanwhile.
By this file's name, `warnings` takes its frames for the import system's, and passes over them.
"""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import importlib.machinery
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from rocwheel_errors import is_own, is_own_file, is_own_source
from rocwheel_protocol import FOLDER, SIGNALS, SITE, Event, Job, asked, report

OWN: set[int] = set()
OTHERS, ASKING = {SIGNALS["Others"]}, {SIGNALS["Asking"]}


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


class Distributions:
    """What the interpreter has before the artifact has had a say."""

    def __init__(self, path: list[str]) -> None:
        self.finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        self.path = [SITE, *path, *asked(Job.hosts_rocm)]

    def have(self, spec: Any) -> bool:
        if not spec.has_location or _lies_in(spec.origin, self.path):
            return True
        top = spec.name.partition(".")[0]  # The files of an editable install may lie anywhere.
        return any(finder.find_spec(top, self.path[1:]) for finder in self.finders) and not is_own(top)


def _lies_in(file: str, folders: list[str]) -> bool:
    forms = (os.path.abspath, os.path.realpath)
    return any(form(file).startswith(form(folder) + os.sep) for form in forms for folder in folders)


def _find_caller() -> str:
    """The innermost file of the artifact's or the user's; "" if another module's import has begun since."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "mark_and_load":
            break
        if is_own_source(frame.f_code.co_filename):
            return frame.f_code.co_filename
    return ""


def _watched(dlopen: Any) -> Any:
    """The caller counts too, since another distribution may call the artifact's code as it is imported."""

    def mark_and_open(name: Any, flags: int = 0) -> Any:
        with marked(ASKING if flags & os.RTLD_NOLOAD else OWN if _find_caller() else None):
            return dlopen(name, flags)

    return mark_and_open


def watch_opens(path: list[str]) -> None:
    bootstrap: Any = sys.modules["_frozen_importlib"]
    folders: Any = importlib.machinery.FileFinder
    load, find, distributions = bootstrap._load_unlocked, folders.find_spec, Distributions(path)

    def mark_and_load(spec: Any) -> Any:
        is_artifacts, earlier = is_own_source(str(spec.origin)), list(sys.path)
        is_others = not is_artifacts and distributions.have(spec)
        with marked(OWN if is_artifacts else OTHERS if is_others else None):
            module = load(spec)
        if is_others:
            distributions.path += [str(entry) for entry in sys.path if entry not in earlier]
        if spec.name == "_cffi_backend":
            module.load_library = _watched(module.load_library)
        return module

    def find_unless_hosts(finder: Any, name: str, target: Any = None) -> Any:
        spec = find(finder, name, target)
        if not spec or distributions.have(spec) or _lies_in(spec.origin, [os.path.dirname(FOLDER)]):
            return spec
        if not is_own_file(_find_caller()):  # The user's code may bring its tests.
            return spec
        report(Event.hidden, spec.origin, "")
        return None

    bootstrap._load_unlocked, folders.find_spec = mark_and_load, find_unless_hosts
    vars(ctypes)["_dlopen"] = vars(_ctypes)["dlopen"] = _watched(_ctypes.dlopen)
    signal.signal(SIGNALS["Others"], lambda *_: None)

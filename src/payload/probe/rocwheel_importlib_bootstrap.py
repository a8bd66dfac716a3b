"""Tells the guard for whom a thread opens a library. The loader knows only which binary asked.

A thread works for the artifact unless it is importing another distribution, or was started meanwhile.
By this file's name, `warnings` takes its frames for the import system's, and passes over them.
"""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import os
import py_compile
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from rocwheel_errors import is_own_source
from rocwheel_protocol import HERE, SIGNALS, SITE, Job, asked

OWN: set[int] = set()
OTHERS, ASKING = {SIGNALS["Others"]}, {SIGNALS["Asking"]}
_INSTALLED = [SITE, *asked(Job.folder), *asked(Job.owned), *asked(Job.hosts_rocm)]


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


def is_installed(file: str) -> bool:
    forms = os.path.abspath, os.path.realpath
    return any(f"{form(file)}/".startswith(f"{form(folder)}/") for form in forms for folder in _INSTALLED)


def find_caller() -> str:
    """The artifact's file or the --run code that is at work; "" for another's import or the user's test."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if is_own_source(file):
            return file
        is_means = file.startswith(("<", HERE)) or is_installed(file)
        if frame.f_code.co_name == "mark_and_load" or not is_means:
            break
    return ""


def _watched(dlopen: Any) -> Any:
    """The caller counts too, since another distribution may call the artifact's code as it is imported."""

    def mark_and_open(name: Any, flags: int = 0) -> Any:
        with marked(ASKING if flags & os.RTLD_NOLOAD else OWN if find_caller() else None):
            return dlopen(name, flags)

    return mark_and_open


def watch_opens() -> None:
    bootstrap: Any = sys.modules["_frozen_importlib"]
    load = bootstrap._load_unlocked

    def mark_and_load(spec: Any) -> Any:
        is_artifacts, earlier = is_own_source(str(spec.origin)), list(sys.path)
        is_others = not is_artifacts and (not spec.has_location or is_installed(spec.origin))
        if is_artifacts and asked(Job.distribution) and spec.cached and not os.path.exists(spec.cached):
            with contextlib.suppress(py_compile.PyCompileError, OSError):  # For the next process.
                py_compile.compile(spec.origin, doraise=True)
        with marked(OWN if is_artifacts else OTHERS if is_others else None):
            module = load(spec)
        if is_others:
            _INSTALLED.extend(str(entry) for entry in sys.path if entry not in earlier)
        if spec.name == "_cffi_backend":
            module.load_library = _watched(module.load_library)
        return module

    bootstrap._load_unlocked = mark_and_load
    vars(ctypes)["_dlopen"] = vars(_ctypes)["dlopen"] = _watched(_ctypes.dlopen)
    with contextlib.suppress(ValueError):  # This is a subinterpreter, and the first has done it.
        signal.signal(SIGNALS["Others"], lambda *_: None)

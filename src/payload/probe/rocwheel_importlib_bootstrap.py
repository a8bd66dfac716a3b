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
from rocwheel_protocol import SIGNALS, SITE, Job, asked

OWN: set[int] = set()
OTHERS, ASKING = {SIGNALS["Others"]}, {SIGNALS["Asking"]}

# How the interpreter finds modules before the artifact has had a say.
_FINDERS, _FOLDERS = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")], list(sys.path)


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


def _is_installed(module: str) -> bool:
    return any(finder.find_spec(module.partition(".")[0], _FOLDERS) for finder in _FINDERS)


def _is_own_stray(spec: Any) -> bool:
    """Whether the artifact's import takes this extension from where no distribution has installed it.

    Code that is put to use, and not just imported, may compile extensions and cache them anywhere."""
    installed = tuple(os.path.join(folder, "") for folder in [SITE, *_FOLDERS])
    if str(spec.origin).startswith(installed) or not asked(Job.entry):
        return False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file, importer = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if is_own_source(file) or ("importlib" not in file and _is_installed(importer)):
            return is_own_file(file) and (is_own(spec.name) or not _is_installed(spec.name))
    return False


def _watched(dlopen: Any) -> Any:
    """The caller counts too, since another distribution may call the artifact's code as it is imported."""

    def mark_and_open(name: Any, flags: int = 0) -> Any:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
        callers = (file for file in files if is_own_source(file) or file.startswith("<frozen importlib"))
        with marked(ASKING if flags & os.RTLD_NOLOAD else OWN if is_own_source(next(callers, "")) else None):
            return dlopen(name, flags)

    return mark_and_open


def watch_opens() -> None:
    bootstrap: Any = sys.modules["_frozen_importlib"]
    extensions: Any = importlib.machinery.ExtensionFileLoader
    load, create = bootstrap._load_unlocked, extensions.create_module

    def mark_and_load(spec: Any) -> Any:
        with marked(OWN if is_own_source(str(spec.origin)) else OTHERS):
            module = load(spec)
        if spec.name == "_cffi_backend":
            module.load_library = _watched(module.load_library)
        return module

    def mark_and_create(loader: Any, spec: Any) -> Any:
        with marked(OWN if is_own_source(str(spec.origin)) or _is_own_stray(spec) else OTHERS):
            return create(loader, spec)

    bootstrap._load_unlocked, extensions.create_module = mark_and_load, mark_and_create
    vars(ctypes)["_dlopen"] = vars(_ctypes)["dlopen"] = _watched(_ctypes.dlopen)
    signal.signal(SIGNALS["Others"], lambda *_: None)

"""Tells the guard for whom Python opens a library. The loader knows only which binary asked."""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import importlib.machinery
import os
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator
from typing import Any

from rocwheel_errors import is_own, is_own_file, is_own_source
from rocwheel_protocol import SIGNALS, Job, asked

# How the interpreter finds modules before the artifact has had a say.
_FINDERS, _FOLDERS = list(sys.meta_path), list(sys.path)


@contextlib.contextmanager
def _marked(mark: str | None) -> Iterator[None]:
    def replace_marks(marks: Iterable[int]) -> set[int]:
        blocked = signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS.values())
        signal.pthread_sigmask(signal.SIG_BLOCK, marks)
        return blocked & {*SIGNALS.values()}

    earlier = replace_marks([SIGNALS[mark]] if mark else [])
    try:
        yield
    finally:
        replace_marks(earlier)


def _is_called_by_own_code() -> bool:
    """What the artifact's code merely imports is not its own."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    deciding = (file for file in files if file.startswith("<frozen importlib") or is_own_source(file))
    return is_own_source(next(deciding, ""))


def _is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    return any(finder.find_spec(top, _FOLDERS) for finder in _FINDERS if hasattr(finder, "find_spec"))


def _is_imported_for_own_code(module: str) -> bool:
    """An extension that no other distribution has is the concern of the nearest importer that one has.

    That is for `load` alone: code that is put to use may compile extensions, and cache them anywhere.
    """
    if not asked(Job.entry) or (_is_installed(module) and not is_own(module)):
        return False
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        file, importer = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if is_own_source(file) or (not importer.startswith("importlib") and _is_installed(importer)):
            return is_own_file(file)
    return False


def _watched(dlopen: Any) -> Any:
    def mark_and_open(name: Any, flags: int = 0) -> Any:
        with _marked("Asking" if flags & os.RTLD_NOLOAD else None if _is_called_by_own_code() else "Others"):
            return dlopen(name, flags)

    return mark_and_open


def _watch_cffi(backend: Any) -> None:
    class FFI(backend.FFI):  # type: ignore[misc]
        """What the modules that cffi generates open their libraries with."""

        def dlopen(self, *arguments: Any) -> Any:
            return _watched(super().dlopen)(*arguments)

    backend.load_library, backend.FFI = _watched(backend.load_library), FFI


def watch_opens() -> None:
    """cffi is watched once it is imported, since the artifact may be what brings it."""
    vars(ctypes)["_dlopen"] = _ctypes.dlopen = _watched(_ctypes.dlopen)
    loader: Any = importlib.machinery.ExtensionFileLoader
    create_module, exec_module = loader.create_module, loader.exec_module

    def mark_and_create(self: Any, spec: Any) -> Any:
        with _marked(None if _is_imported_for_own_code(spec.name) else "Others"):
            return create_module(self, spec)

    def exec_and_watch(self: Any, module: Any) -> None:
        exec_module(self, module)
        if self.name == "_cffi_backend":
            _watch_cffi(module)

    loader.create_module, loader.exec_module = mark_and_create, exec_and_watch
    if "_cffi_backend" in sys.modules:  # A .pth file has imported it.
        _watch_cffi(sys.modules["_cffi_backend"])
    signal.signal(SIGNALS["Others"], lambda *_: None)

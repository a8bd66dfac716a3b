"""Says what stopped an import, by what the loader and the interpreter did during it."""

from __future__ import annotations

import ctypes
import importlib.machinery
import os
import sys
import traceback
from typing import Any

from rocwheel_protocol import SITE, Event, Job, asked, reported


class Misses:
    """The last finder, which hears of each module that no other has."""

    def __init__(self) -> None:
        self.of_python: set[str] = set()  # Those that the wheel's Python code asked for.
        self.of_extensions: set[str] = set()  # Those that an extension module asked for as it started.

    def clear(self) -> None:
        self.of_python.clear()
        self.of_extensions.clear()

    def find_spec(self, name: str, *_: object) -> None:
        for frame, _line in traceback.walk_stack(sys._getframe(1)):
            file = frame.f_code.co_filename
            if "importlib" not in file or file.startswith(SITE + os.sep):
                is_foreign = not is_own(name) and name not in getattr(sys, "stdlib_module_names", ())
                if file.startswith(SITE + os.sep) and is_foreign:
                    self.of_python.add(name)
                return
            if isinstance(frame.f_locals.get("self"), importlib.machinery.ExtensionFileLoader):
                self.of_extensions.add(name)
                return


class StandIns:
    """Finds the modules that the job names, each as one that has every attribute."""

    def find_spec(self, name: str, *_: object) -> Any:
        loader: Any = self
        is_asked = any(f"{name}.".startswith(f"{module}.") for module in asked(Job.stand_in))
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if is_asked else None

    def create_module(self, spec: Any) -> Any:
        from unittest import mock

        return mock.MagicMock(name=spec.name, __path__=[], __spec__=spec, __version__="999.0.0")

    def exec_module(self, module: object) -> None:
        """It has no code."""


MISSES = Misses()


def is_own(module: str) -> bool:
    """Whether it would lie in one of the wheel's regular packages. A namespace is shared with others."""
    steps = module.split(".")
    starts = [os.path.join(SITE, *steps[: n + 1], "__init__") for n in range(len(steps))]
    files = [start + suffix for start in starts for suffix in importlib.machinery.all_suffixes()]
    listed = asked(Job.entry) + asked(Job.extension) + asked(Job.extension_alone)
    return module in listed or any(map(os.path.isfile, files))


def is_loaded(library: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(library))
    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def loaders_unmet() -> list[str]:
    """What the loaders that a repair added could not find."""
    loaders = [sys.modules.get(name) for name in asked(Job.loader)]
    return [message for loader in loaders for _, message in getattr(loader, "UNMET", [])]


def _causes(error: BaseException) -> list[BaseException]:
    """The error, and those that it was raised from or in the handling of."""
    chain = [error]
    while True:
        earlier = chain[-1].__cause__ or chain[-1].__context__
        if earlier is None or earlier in chain:
            return chain
        chain.append(earlier)


def _is_refusal(error: BaseException) -> bool:
    """Whether it is the dynamic loader's."""
    if isinstance(error, ImportError):
        is_binary = ".so" in (error.path or "") or (error.path or "").endswith(".pyd")
        return is_binary and not str(error).startswith("cannot import name")
    frames = traceback.extract_tb(error.__traceback__)
    return isinstance(error, OSError) and bool(frames) and frames[-1].filename == ctypes.__file__


def describe(error: BaseException) -> str:
    """On one line. Where the package wraps the loader's error in its own, it is the loader's."""
    cause = next(filter(_is_refusal, reversed(_causes(error))), error)
    return f"{type(cause).__name__}: {' '.join(str(cause).split())[:1000]}"


def _libraries_lacked() -> list[str]:
    """Those that are to come from outside, and that were sought in vain."""
    sought = {value.split("\n")[0] for value in reported(Event.sought)} & set(asked(Job.unfound))
    absent = [library for library in sorted(sought) if not is_loaded(library)]
    reason = "is to come from outside, and this machine does not have it"
    return loaders_unmet() + [f"{library} {reason}" for library in absent]


def explain(error: BaseException) -> tuple[str, str]:
    """The event that stands for a failed import, and its detail."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        is_absent = not is_own(error.name)
        return (
            (Event.import_lacks_module, str(error)) if is_absent else (Event.import_raised, describe(error))
        )
    for cause in _causes(error):
        if hasattr(cause, "rocwheel_unmet"):
            return Event.import_unmet, str(cause)
    # The loader's message starts with the file that it could not find or use.
    refused = [os.path.basename(str(cause).split(": ")[0]) for cause in _causes(error) if _is_refusal(cause)]
    for lack in _libraries_lacked():
        # A package may drop the loader's error and raise its own. Then the failed search is all there is.
        if not refused or any(f" {name} " in f" {lack} " for name in refused):
            return Event.import_unmet, lack
    if refused:
        return Event.import_refused, describe(error)
    # C code puts an error of its own in place of Python's, as NumPy's does.
    for name in MISSES.of_extensions:
        if isinstance(error, ImportError) and name in str(error) and not is_own(name):
            return Event.import_lacks_module, f"No module named {name!r}"
    return Event.import_raised, describe(error)


def print_traceback(error: BaseException) -> None:
    """Without the frames of the driver and of the import system."""
    entries = traceback.format_exception(type(error), error, error.__traceback__)
    noise = (
        f'File "{os.path.dirname(__file__)}{os.sep}',
        "<frozen importlib",
        os.path.join("importlib", "__init__.py"),
    )
    sys.stderr.writelines(entry for entry in entries if not any(part in entry for part in noise))

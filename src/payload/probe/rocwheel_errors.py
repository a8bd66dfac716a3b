"""Says what stopped an import, by what the loader and the interpreter did during it."""

from __future__ import annotations

import ctypes
import importlib.machinery
import os
import sys
import traceback
from typing import Any

from rocwheel_protocol import SITE, TOP, Event, Job, asked, report


class Misses:
    """The last finder, which hears of each module of another distribution that no other finder has."""

    def __init__(self) -> None:
        self.of_python: set[str] = set()  # Those that the wheel's Python code asked for.
        self.of_extensions: dict[str, str] = {}  # Those that an extension module asked for as it started.

    def find_spec(self, name: str, *_: object) -> None:
        if is_own(name) or is_standard(name):
            return
        for frame, _line in traceback.walk_stack(sys._getframe(1)):
            file, loader = frame.f_code.co_filename, frame.f_locals.get("self")
            if is_own_source(file):
                self.of_python.add(name)
            if "importlib" not in file or is_own_source(file):
                return
            if isinstance(loader, importlib.machinery.ExtensionFileLoader):
                self.of_extensions[loader.name] = name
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


def is_own_file(path: str) -> bool:
    """The other distributions are in the site folder too, through links."""
    return os.path.isfile(path) and os.path.realpath(path).startswith(TOP + os.sep)


def is_own_source(file: str) -> bool:
    """Whether it is the artifact's Python code or the user's, and not what a repair added."""
    return file == "<--run>" or (f"{os.sep}_rocwheel_" not in file and is_own_file(file))


def is_own(module: str) -> bool:
    """Whether it would lie in one of the wheel's regular packages. A namespace is shared with others."""
    steps = module.split(".")
    starts = [os.path.join(SITE, *steps[: n + 1], "__init__") for n in range(len(steps))]
    return any(
        is_own_file(start + suffix) for start in starts for suffix in importlib.machinery.all_suffixes()
    )


def is_standard(module: str) -> bool:
    return module in getattr(sys, "stdlib_module_names", ())


def is_loaded(library: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(library))
    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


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
        return (error.path or "").endswith((".so", ".pyd")) and error.name not in sys.modules
    frames = traceback.extract_tb(error.__traceback__)[-2:]  # The last may be the driver's watch on dlopen.
    return isinstance(error, OSError) and any(frame.filename == ctypes.__file__ for frame in frames)


def describe(error: BaseException) -> str:
    """On one line. Where the package wraps the loader's error in its own, it is the loader's."""
    cause = next(filter(_is_refusal, reversed(_causes(error))), error)
    return f"{type(cause).__name__}: {' '.join(str(cause).split())[:1000]}"


def report_evidence(error: BaseException) -> None:
    """What the interpreter knows of the things that a failed import did not find."""
    for cause in _causes(error):
        if hasattr(cause, "rocwheel_unmet"):
            report(Event.import_unmet, str(cause))
    name = error.name if isinstance(error, ModuleNotFoundError) else None
    if name and is_standard(name):
        report(Event.import_unmet, f"this Python was built without {name}")
    elif name and not is_own(name):
        report(Event.stopped_by, name)
    # C code puts an error of its own in place of Python's, as NumPy's does.
    for extension, name in MISSES.of_extensions.items():
        if isinstance(error, ImportError) and extension not in sys.modules:
            report(Event.stopped_by, name)
    for name in sorted(MISSES.of_python):
        report(Event.missed, name)


def print_traceback(error: BaseException) -> None:
    """Without the frames of the driver and of the import system."""
    entries = traceback.format_exception(type(error), error, error.__traceback__)
    noise = (
        f'File "{os.path.dirname(__file__)}{os.sep}',
        "<frozen importlib",
        os.path.join("importlib", "__init__.py"),
    )
    sys.stderr.writelines(entry for entry in entries if not any(part in entry for part in noise))

"""Imports and runs what the job names, as a user would, and reports what the interpreter saw."""

from __future__ import annotations

import contextlib
import ctypes
import fnmatch
import importlib
import os
import sys
from types import ModuleType

from rocwheel_errors import MISSES, StandIns, describe, is_loaded, print_traceback, report_evidence
from rocwheel_protocol import SITE, Event, Job, asked, report


def _attempt(module: str) -> BaseException | None:
    """Imports it, after the module that the policy says imports it."""
    report(Event.step, "", f"import {module}")
    pairs = [value.split("\n") for value in asked(Job.imported_by)]
    importers = [importer for name, importer in pairs if f"{module}.".startswith(f"{name}.")]
    try:
        for name in [*importers, module]:
            importlib.import_module(name)
    except BaseException as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if name != module and f"{name}.".startswith(f"{absent}."):
            report(Event.import_unmet, f"the policy says that {name} imports it, and that is not installed")
        return error
    return None


def _report_binaries() -> None:
    """An extension counts as imported under whatever name its package has made a module of it."""
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    own = [module for module in modules if str(vars(module).get("__file__")).startswith(SITE)]
    own += [value for module in own for value in list(vars(module).values()) if type(value) is ModuleType]
    files = {os.path.realpath(file) for file in {str(vars(module).get("__file__")) for module in own}}
    for path, module in (value.split("\n") for value in asked(Job.watch)):
        if is_loaded(os.path.abspath(path)):
            report(Event.bound, path)
        if module and (module in sys.modules or os.path.realpath(path) in files):
            report(Event.imported, module)


def _import_entry(module: str) -> None:
    error = _attempt(module)
    if error is None:
        report(Event.imported, module)
        _report_binaries()
        return
    report_evidence(error)
    report(Event.raised, module, describe(error))
    print_traceback(error)


def _open_by_ctypes(path: str) -> None:
    report(Event.step, path, f"dlopen {path}")
    try:
        ctypes.CDLL(os.path.abspath(path))
    except OSError as error:
        if hasattr(error, "rocwheel_unmet"):
            report(Event.unmet, str(error))
        elif sys.platform == "win32":  # Elsewhere the probe opens it too, and reports the error.
            report(Event.unbound, path, str(error))


def _run_code(code: str) -> None:
    report(Event.step, "", "the --run code")
    try:
        exec(compile(code, "<--run>", "exec", dont_inherit=True), vars(sys.modules["__main__"]))
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            print_traceback(error)
            report(Event.fault, "", f"the --run code: {describe(error)}")


def follow_job() -> None:
    if asked(Job.seek_importers):
        from rocwheel_importers import list_importers

        for module in list_importers([value.split("\n") for value in asked(Job.seek_importers)]):
            report(Event.importer, module)
    # As with `python -c`, so that multiprocessing does not start the driver again.
    sys.argv, sys.modules["__main__"] = ["-c"], ModuleType("__main__")
    sys.path[0] = ""
    sys.meta_path += [StandIns(), MISSES]
    names = [name for root in filter(os.path.isdir, sys.path) for name in os.listdir(root)]
    report(Event.installed, *fnmatch.filter(names, "*-info"))
    for module in asked(Job.prepare):
        error = _attempt(module)
        if module in asked(Job.loader):
            lacks = [message for _, message in getattr(sys.modules.get(module), "UNMET", [])]
            for message in [str(error)] if hasattr(error, "rocwheel_unmet") else lacks[:1]:
                report(Event.unmet, message)
    for library in asked(Job.loaded_first):
        report(Event.step, library, f"dlopen {library}")
        with contextlib.suppress(OSError):  # The probe opens it too, and reports the error.
            ctypes.CDLL(os.path.abspath(library), ctypes.RTLD_GLOBAL)
    for module in asked(Job.entry):
        _import_entry(module)
    for path in asked(Job.open_by_ctypes):
        _open_by_ctypes(path)
    for code in asked(Job.code):
        _run_code(code)

"""Imports the wheel as a user would, and then each of its extension modules."""

from __future__ import annotations

import ctypes
import functools
import glob
import importlib
import os
import re
import signal
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from types import ModuleType
from typing import Callable

from rocwheel_errors import MISSES, describe, explain, is_loaded, print_traceback
from rocwheel_protocol import SITE, Event, Job, asked, report, reported

MOST_IMPORTERS = 8
SECONDS_FOR_AN_IMPORTER = 60


def attempt(module: str) -> BaseException | None:
    report(Event.step, "", f"import {module}")
    MISSES.clear()
    try:
        importlib.import_module(module)
    except BaseException as error:
        return error
    return None


def _in_own_process(work: Callable[[], int]) -> int:
    """Returns what `work` does, or minus the signal that ended it."""
    if sys.platform == "win32":  # It cannot fork.
        return work()
    child = os.fork()
    if child == 0:
        result = 0
        try:
            result = work()
        finally:
            os._exit(result)
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _is_private(module: str) -> bool:
    return any(step.startswith("_") for step in module.split("."))


def _list_importers(name: str) -> list[str]:
    """The wheel's Python modules that hold this word, the public ones first. They are only worth a try."""
    word = re.compile(rb"\b%b\b" % re.escape(os.fsencode(name)))
    modules = []
    for path in glob.glob(os.path.join(glob.escape(SITE), "**", "*.py"), recursive=True):
        steps = re.sub(r"(/__init__)?\.py$", "", os.path.relpath(path, SITE).replace(os.sep, "/")).split("/")
        if all(step.isidentifier() and step not in ("__main__", "setup", "tests") for step in steps):
            with open(path, "rb") as file:
                modules += [".".join(steps)] if word.search(file.read()) else []
    untried = [module for module in modules if module not in sys.modules]
    return sorted(untried, key=lambda module: (_is_private(module), module))[:MOST_IMPORTERS]


LOADS_IT, FAILS_ALIKE = 1, 2


def _try_importers(subject: str, name: str, has_loaded: Callable[[], bool], error: str) -> int:
    """Something that does not load directly may be meant for a module that prepares the way."""

    def try_one(importer: str) -> int:
        if sys.platform != "win32":
            signal.alarm(SECONDS_FOR_AN_IMPORTER)
        failure = attempt(importer)
        if failure is None:
            return LOADS_IT if has_loaded() else 0
        return FAILS_ALIKE if describe(failure) == error and not _is_private(importer) else 0

    worst = 0
    for importer in _list_importers(name):
        result = _in_own_process(functools.partial(try_one, importer))
        if result == LOADS_IT:
            report(Event.loaded_through, subject, importer)
            return result
        worst = max(worst, result)
    return worst


def seek_opener(library: str, error: str) -> None:
    """For a library that the loader refused."""
    stem = re.sub(r"^lib|\..*", "", os.path.basename(library))
    for name in (f"lib{stem}", stem):
        if _try_importers(library, name, lambda: is_loaded(library), error) == LOADS_IT:
            return


def _report_failure(module: str, error: BaseException) -> None:
    event, detail = explain(error)
    report(event, module, detail)
    if event in (Event.import_raised, Event.import_refused):
        print_traceback(error)
    for name in sorted(MISSES.of_python) if event == Event.import_raised else []:
        report(Event.missed, name)


def _attempt_as_meant(module: str) -> BaseException | None:
    """After the module that the policy says imports it."""
    for name, importer in (value.split("\n") for value in asked(Job.imported_by)):
        error = attempt(importer) if f"{module}.".startswith(f"{name}.") else None
        if isinstance(error, ModuleNotFoundError) and f"{importer}.".startswith(f"{error.name}."):
            error = ImportError(f"the policy says that {importer} imports it, and that is not installed")
            error.__dict__["rocwheel_unmet"] = True
        if error is not None:
            return error
    return attempt(module)


def _import_entry(module: str) -> bool:
    error = _attempt_as_meant(module)
    if error is not None:
        _report_failure(module, error)
    else:
        report(Event.imported, module)
    return error is None


def _is_held_under_another_name(module: str) -> bool:
    """Whether its package has made a module of the same file, as one does that stands in the file's place."""
    package, _, name = module.rpartition(".")
    if package not in sys.modules:
        return False
    stem = os.path.join(SITE, *package.split("."), name)
    files = {os.path.realpath(stem + suffix) for suffix in EXTENSION_SUFFIXES}
    held = [vars(value) for value in vars(sys.modules[package]).values() if type(value) is ModuleType]
    return any(
        other.get("__name__") != module and os.path.realpath(other.get("__file__") or "") in files
        for other in held
    )


def _import_extension(module: str) -> int:
    error = _attempt_as_meant(module)
    if error is None:
        report(Event.imported, module)
        return 0
    event, detail = explain(error)
    if event == Event.import_lacks_module:
        report(Event.extra_lacks_module, module, detail)
        return 0
    if event == Event.import_raised and _is_held_under_another_name(module):
        report(Event.loaded_through, module, module.rpartition(".")[0])
        return 0
    tried = 0
    if event != Event.import_unmet:
        tried = _try_importers(module, module.rpartition(".")[2], lambda: module in sys.modules, detail)
    if event == Event.import_raised and _is_private(module) and not tried:
        report(Event.private_raised, module, detail)
    elif tried != LOADS_IT:
        _report_failure(module, error)
    return 0


def _weigh_lacking_modules(extensions: list[str], lacks_requirement: bool) -> None:
    """An extension may be for an extra. But not all are, nor is that known while requirements lack."""
    if lacks_requirement or not set(extensions) & set(reported(Event.imported)):
        for value in reported(Event.extra_lacks_module):
            report(Event.import_lacks_module, value)


def run_code(code: str) -> None:
    report(Event.step, "", "the --run code")
    try:
        exec(compile(code, "<--run>", "exec"), {"__name__": "__main__"})
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            print_traceback(error)
            report(Event.fault, "", f"the --run code: {describe(error)}")


def list_installed() -> set[str]:
    """The distributions, with their names normalised."""
    folders = [name for root in filter(os.path.isdir, sys.path) for name in os.listdir(root)]
    names = [re.split(r"-|\.egg-info", folder)[0] for folder in folders if folder.endswith("-info")]
    return {re.sub(r"[_.]+", "-", name).lower() for name in names}


def judge_requirements() -> bool:
    """Whether one that applies everywhere is absent."""
    installed = list_installed()
    requirements = [value.split("\n") for value in asked(Job.requirement)]
    absent = [(name, marker) for name, marker in requirements if name not in installed]
    for name, _ in absent:
        report(Event.requirement_absent, name)
    return any(not marker for _, marker in absent)


def import_all(*, lacks_requirement: bool) -> None:
    entries = asked(Job.entry) or asked(Job.loader)
    failed = [entry for entry in entries if not _import_entry(entry)]
    for library in asked(Job.loaded_first):
        report(Event.step, library, f"dlopen {library}")
        try:
            ctypes.CDLL(os.path.abspath(library), ctypes.RTLD_GLOBAL)
        except OSError:
            continue  # The probe opens it too, and reports the error.

    def is_left(module: str) -> bool:
        return module not in entries and not any(module.startswith(entry + ".") for entry in failed)

    alone = list(filter(is_left, asked(Job.extension_alone)))
    for module in alone:
        result = _in_own_process(functools.partial(_import_extension, module))
        if result < 0:
            report(Event.crashed_alone, module, str(-result))
    for module in filter(is_left, asked(Job.extension)):
        _import_extension(module)
    for module in alone:
        attempt(module)  # Its verdict is in. A plug-in may need what it brings.
    _weigh_lacking_modules(asked(Job.extension) + asked(Job.extension_alone), lacks_requirement)

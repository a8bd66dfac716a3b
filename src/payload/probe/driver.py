"""Carries the probe inside the user's interpreter: imports the wheel's modules, then hands over."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import re
import site
import sys
import traceback
from typing import Any

from rocwheel_errors import MISSES, StandIns, is_loaded, loaders_unmet
from rocwheel_imports import attempt, import_all, judge_requirements, list_installed, run_code, seek_opener
from rocwheel_protocol import PATHS, SITE, Event, Job, asked, report, reported


def note_other_distributions(event: str, arguments: tuple[Any, ...]) -> None:
    """Tells the guard what another distribution opens through ctypes, which is that one's own affair."""
    if event != "ctypes.dlopen" or not arguments[0]:
        return
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))]
    # These open a library for whoever calls them. A repair's loader may stand in front of ctypes.
    helpers = ("/ctypes/", "ctypeslib", "/_rocwheel_")
    caller = next((file for file in files if not any(helper in file for helper in helpers)), "")
    if os.path.isabs(caller) and not caller.startswith((SITE + os.sep, os.path.dirname(__file__) + os.sep)):
        with contextlib.suppress(OSError):
            os.mkdir(os.path.join(PATHS["Others"], os.path.basename(os.fsdecode(arguments[0]))))


def judge_assumed(library: str, requirement: str, folders: str) -> bool:
    """Loads a requirement's library if a search path would lead to it with both wheels in one site folder.

    False if there is nothing to go by. Where the requirement is installed, the loader has the last word.
    """
    paths = [os.path.join(root, folder, library) for root in sys.path for folder in folders.split(":")]
    for path in filter(os.path.isfile, map(os.path.abspath, paths)) if folders else []:
        with contextlib.suppress(OSError):
            ctypes.CDLL(path)
            return True
    if requirement in list_installed():
        return True
    report(Event.unmet, f"{library} is assumed to come with {requirement}, which is not installed")
    return False


def open_back_end(path: str) -> None:
    """As the package would, so that a repair's loader sees it. Any other error is for the probe to report."""
    for module in asked(Job.provider_module):
        attempt(module)
    report(Event.step, path, f"dlopen {path}")
    try:
        ctypes.CDLL(path)
    except OSError as error:
        if hasattr(error, "rocwheel_unmet"):
            report(Event.unmet, str(error))


def judge_provider(description: str, folders: str, *libraries: str) -> bool:
    """Whether another wheel that is to lend these libraries is installed, and has them."""
    roots = [glob.escape(os.path.abspath(root)) for root in sys.path]
    patterns = [os.path.join(root, folder) for root in roots for folder in folders.split(":")]
    found = [folder for pattern in patterns for folder in glob.glob(pattern)]
    held = {name for folder in filter(os.path.isdir, found) for name in os.listdir(folder)}
    # PyTorch ships libfoo.so.6 as libfoo.so.
    lacking = [name for name in libraries if not held & {name, re.sub(r"\.so\..*", ".so", name)}]
    lacking = [name for name in lacking if not is_loaded(name)]
    # The wheel may put files of its own into the provider's folder.
    installed = [folder for folder in found if not folder.startswith(SITE + os.sep)]
    # Another build of it may be meant for another back end.
    if lacking and installed and not asked(Job.back_end):
        report(Event.provider_lacks, f"{description} is installed ({installed[0]})", ", ".join(lacking))
    elif lacking:
        report(Event.unmet, f"{lacking[0]} is to come from {description}, which is not installed")
    return not lacking


def load_wheel(probe: ctypes.CDLL) -> None:
    import_all(lacks_requirement=judge_requirements())
    provided = [judge_provider(*provider.split("\n")) for provider in asked(Job.provider)]
    for path in asked(Job.back_end) if all(provided) else []:
        open_back_end(path)
    for message in loaders_unmet()[:1]:
        report(Event.unmet, message)
    # Without what the environment lacks, the libraries that were to be preloaded are not there either.
    stops = (Event.unmet, Event.import_unmet, Event.import_lacks_module)
    if not all(provided) or (asked(Job.loader) and any(map(reported, stops))):
        return
    # Nor has a package that did not import prepared the way for its libraries.
    if set(asked(Job.entry)) <= set(reported(Event.imported)):
        probe.rocwheel_probe_open_alone()
    for value in reported(Event.refused_alone):
        seek_opener(*value.split("\n", 1))
    probe.rocwheel_probe_check()


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1])
    sys.path[0] = SITE
    site.addsitedir(SITE)
    sys.meta_path += [StandIns(), MISSES]
    if hasattr(sys, "addaudithook"):  # Since Python 3.8.
        sys.addaudithook(note_other_distributions)
    has_assumed = [judge_assumed(*value.split("\n")) for value in asked(Job.assumed)]
    for code in asked(Job.code):
        run_code(code)
    if not asked(Job.code) and all(has_assumed):
        load_wheel(probe)
    probe.rocwheel_probe_finish()


main()

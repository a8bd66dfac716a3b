"""Runs as each Python of the scratch environment starts: the driver, and any that the artifact starts."""

import ctypes
import importlib.machinery
import os
import site
import sys
from typing import Any

from rocwheel_errors import is_own_file
from rocwheel_importlib_bootstrap import find_caller, is_installed, watch_opens
from rocwheel_protocol import HERE, SITE, Event, Job, asked, report

FINDER: Any = importlib.machinery.FileFinder
REPLACED, find = set(asked(Job.replaced)), FINDER.find_spec


def find_unless_hidden(finder: Any, name: str, target: Any = None) -> Any:
    spec = find(finder, name, target)
    if not spec or not spec.has_location:
        return spec
    is_borrowed = not is_installed(spec.origin) and is_own_file(find_caller())  # The user may bring tests.
    if is_borrowed and not ctypes.CDLL(None).rocwheel_has_written(os.fsencode(spec.origin)):
        report(Event.hidden, spec.origin, "")
        return spec if asked(Job.trace) else None
    return None if spec.origin in REPLACED else spec


sys.path[:] = [*(entry for entry in sys.path if entry != HERE and os.path.realpath(entry) != SITE), SITE]
sys.path += [folder for folder in asked(Job.folder) if folder not in sys.path]
for path in asked(Job.path_file):
    site.addpackage(*os.path.split(path), None)  # type: ignore[attr-defined, unused-ignore]
watch_opens()
FINDER.find_spec = find_unless_hidden

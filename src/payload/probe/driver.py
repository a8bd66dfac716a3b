"""Carries the probe inside the user's interpreter: imports what the job names, then hands over."""

from __future__ import annotations

import ctypes
import fnmatch
import glob
import os
import re
import sys

from rocwheel_errors import is_loaded
from rocwheel_importlib_bootstrap import OTHERS, OWN, marked
from rocwheel_imports import follow_job
from rocwheel_protocol import SITE, Event, Job, asked, report


def judge_provider(description: str, folders: str, marks: str, *libraries: str) -> None:
    """Says if another wheel that is to lend these libraries is not installed, or lacks them."""
    roots = [glob.escape(os.path.abspath(root)) for root in sys.path]
    patterns = [os.path.join(root, folder) for root in roots for folder in folders.split(":")]
    found = [folder for pattern in patterns for folder in glob.glob(pattern)]
    held = {name for folder in filter(os.path.isdir, found) for name in os.listdir(folder)}
    # PyTorch ships libfoo.so.6 as libfoo.so.
    lacking = [name for name in libraries if not held & {name, re.sub(r"\.so\..*", ".so", name)}]
    lacking = [name for name in lacking if not is_loaded(name)]
    # The wheel may put files of its own into the provider's folder.
    installed = [folder for folder in found if not folder.startswith(SITE + os.sep)]
    can_lend = installed and any(fnmatch.filter(held, mark or "*") for mark in marks.split(":"))
    # Another build of it may be meant for another back end.
    if lacking and can_lend and not asked(Job.open_by_ctypes):
        report(Event.provider_lacks, f"{description} is installed ({installed[0]})", ", ".join(lacking))
    elif lacking:
        report(Event.unmet, f"{lacking[0]} is to come from {description}, which is not installed")


with marked(OWN if asked(Job.code) else OTHERS):
    probe = ctypes.CDLL(sys.argv[1])
    follow_job()
    for provider in asked(Job.provider):
        judge_provider(*provider.split("\n"))
    probe.rocwheel_probe()

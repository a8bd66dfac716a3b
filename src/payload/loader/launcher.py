"""Added by rocwheel: runs a program that had to move next to its libraries."""

from __future__ import annotations

import os
import signal
import sys

SETTINGS: dict[str, str] = NotImplemented
PROGRAM = SETTINGS["program"]

# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

# pip install --target puts scripts one level below the packages.
for site in [*sys.path, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]:
    path = os.path.join(site, PROGRAM)
    if os.path.isfile(path):
        if SETTINGS["loader"]:  # It finds the other wheels of a set.
            sys.path.insert(0, site)
            device = __import__(SETTINGS["loader"]).SETTINGS["device"]
            os.environ.update({"_ROCWHEEL_DEVICE": device["label"]} if device else {})
        os.execv(path, sys.argv)
sys.exit(PROGRAM + " is not in any folder of sys.path. Install the package again.")

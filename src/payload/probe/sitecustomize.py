"""Installs the artifact in each Python of its environment: the driver, and any that its code starts."""

import importlib.machinery
import os
import runpy
import site
import sys
from typing import Any

OURS = [entry for entry in sys.path if os.path.isfile(os.path.join(entry, "rocwheel_protocol.py"))]


def list_other_folders() -> "list[str]":
    return [entry for entry in sys.path if entry not in OURS]


def enter_site() -> None:
    from rocwheel_errors import is_own_file
    from rocwheel_protocol import SITE, Job, asked

    if sys.platform != "win32":
        from rocwheel_importlib_bootstrap import watch_opens

        watch_opens(list_other_folders())
    # The next process need not compile the wheel again. Other distributions get no new file.
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data
    loader.set_data = lambda self, *data, **mode: is_own_file(self.path) and write(self, *data, **mode)
    sys.dont_write_bytecode = not asked(Job.scratch)
    sys.path.insert(0, SITE)
    site.addsitedir(SITE)


hidden = importlib.machinery.PathFinder.find_spec(__name__, list_other_folders())
programs = map(os.path.realpath, [os.path.dirname(sys.executable), os.path.join(sys.prefix, "bin")])
try:
    if hidden and hidden.origin:
        runpy.run_path(hidden.origin, run_name=__name__)
finally:
    if os.path.realpath(os.path.dirname(os.environ.get("ROCWHEEL_PYTHON", sys.executable))) in programs:
        enter_site()
    sys.path[:] = list_other_folders()

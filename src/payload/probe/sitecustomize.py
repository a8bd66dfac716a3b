"""Gives each Python that the artifact starts the driver's view of it. PYTHONPATH leads here."""

import importlib.machinery
import os
import runpy
import site
import sys

here = os.path.dirname(__file__)
# The wheel is installed in the environment of the first Python, and in no other.
if os.environ.setdefault("ROCWHEEL_PREFIX", sys.prefix) == sys.prefix:
    from rocwheel_protocol import SITE

    if sys.platform != "win32":
        from rocwheel_importlib_bootstrap import watch_opens

        watch_opens()
    sys.path.insert(sys.path.index(here), SITE)
    site.addsitedir(SITE)
sys.path.remove(here)
hidden = importlib.machinery.PathFinder.find_spec(__name__)
if hidden and hidden.origin:
    runpy.run_path(hidden.origin, run_name=__name__)

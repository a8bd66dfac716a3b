"""Gives each Python that the artifact starts the driver's view of it. PYTHONPATH leads here."""

import importlib.machinery
import runpy
import site
import sys

from rocwheel_opens import watch_opens
from rocwheel_protocol import HERE, SITE

if sys.platform != "win32":
    watch_opens()
sys.path[sys.path.index(HERE)] = SITE
site.addsitedir(SITE)
hidden = importlib.machinery.PathFinder.find_spec(__name__)
if hidden and hidden.origin:
    runpy.run_path(hidden.origin, run_name=__name__)

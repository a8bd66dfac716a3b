"""Added by rocwheel: finds the libraries of the extension module of this name, and then becomes it.

Python prefers a package to a module beside it, which is what lets this run first.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _load() -> None:
    import LOADER  # type: ignore[import-not-found]  # noqa: F401

    stem = os.path.dirname(os.path.abspath(__file__))
    for suffix in importlib.machinery.EXTENSION_SUFFIXES:
        spec = importlib.util.spec_from_file_location(__name__, stem + suffix)
        if os.path.isfile(stem + suffix) and spec and spec.loader:
            sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return
    raise ImportError(__name__ + " was built for another version of Python", name=__name__)


_load()

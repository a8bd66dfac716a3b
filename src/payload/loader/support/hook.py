"""Tells PyInstaller of the files that are opened by name, which it cannot see for itself."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _list_files() -> list[tuple[str, str]]:
    """Each file or folder, and the folder that it goes in. A set may be in several site folders."""
    sites = dict.fromkeys(os.path.abspath(site) for site in [SITE, *sys.path])
    wanted = [(path, os.path.dirname(path) or ".") for path in SETTINGS["files"]]
    found = [(os.path.join(SITE, path), to) for path, to in wanted]
    found += [(os.path.join(site, folder), folder) for folder in SETTINGS["folders"] for site in sites]
    return [(source, to) for source, to in found if os.path.exists(source)]


# PyInstaller reads these two names. It tells binaries from data by their content.
hiddenimports = SETTINGS["modules"]
datas = _list_files()

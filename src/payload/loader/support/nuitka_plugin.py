"""Tells Nuitka of the files that are opened by name. Give it this file with --user-plugin.

They go into the program as data, each in its own place. Nuitka would put the libraries that it finds by
itself in one folder, away from their kernel files.
"""

from __future__ import annotations

import os
import runpy

from nuitka.plugins.PluginBase import NuitkaPluginBase  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
LOADER = SETTINGS["loader"]
HOOK = runpy.run_path(os.path.join(os.path.dirname(os.path.abspath(__file__)), f"hook-{LOADER}.py"))


def _list_files() -> dict[str, str]:
    """The source of each file, by its path in the program."""
    files: dict[str, str] = {}
    for source, destination in HOOK["datas"]:
        top = source if os.path.isdir(source) else os.path.dirname(source)
        paths = [os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names]
        for path in paths if top == source else [source]:
            files.setdefault(os.path.normpath(os.path.join(destination, os.path.relpath(path, top))), path)
    return files


FILES = _list_files()
SOURCES = set(map(os.path.realpath, FILES.values()))


class Plugin(NuitkaPluginBase):  # type: ignore[misc]
    plugin_name = LOADER.strip("_").replace("_", "-")

    def getImplicitImports(self, module: Any) -> list[str]:
        return list(HOOK["hiddenimports"]) if module.getFullName() == LOADER else []

    def considerDataFiles(self, module: Any) -> Iterator[Any]:
        if module.getFullName() != LOADER:
            return
        reason = f"{LOADER} needs it"
        yield self.makeIncludedGeneratedDataFile(b"", f"{LOADER}.frozen", reason)
        for destination, source in FILES.items():
            yield self.makeIncludedDataFile(os.path.realpath(source), destination, reason)

    def removeDllDependencies(self, dll_filename: str, dll_filenames: list[str]) -> list[str]:
        return [path for path in dll_filenames if os.path.realpath(path) in SOURCES]

"""Finds the wheel's public modules that import a binary, directly or through its other modules."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from rocwheel_errors import is_own_source
from rocwheel_protocol import SITE


def _read_sources() -> Iterator[tuple[list[str], bytes]]:
    """Each file's steps from the site folder, without its suffix, and its content."""
    for folder, _, names in os.walk(SITE):
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            steps = os.path.relpath(path, SITE)[:-3].split(os.sep)
            if is_own_source(path) and all(step.isidentifier() for step in steps):
                with open(path, "rb") as file:
                    yield steps, file.read()


def _list_names(steps: list[str], source: bytes) -> set[str]:
    """The modules that a file imports, and the stems of the libraries that its strings may name."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()
    names = set()
    opens_libraries = re.search(rb"ctypes|cffi|load_library|import_module", source)
    for node in nodes:
        text = vars(node).get("value", vars(node).get("s"))  # Python 3.7 has the second.
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, [*(steps[: -node.level] if node.level else []), node.module]))
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
        elif opens_libraries and isinstance(text, str):
            names |= {text, ".".join(steps[:-1]) + text, _stem_of(text)}
    return names


def _stem_of(library: str) -> str:
    return "/" + re.sub(r"^lib|\..*", "", os.path.basename(library))


def list_importers(binaries: list[list[str]]) -> list[str]:
    """`binaries` has the path of each, and its module's name or nothing."""
    sources = {".".join(steps).replace(".__init__", ""): (steps, source) for steps, source in _read_sources()}
    wanted = {module or _stem_of(path) for path, module in binaries}
    public = []
    while wanted:
        words = [re.escape(os.fsencode(re.split("[./]", name)[-1])) for name in wanted]
        pattern = re.compile(rb"(?:%b)\b" % b"|".join(words))
        found = [
            name for name, file in sources.items() if pattern.search(file[1]) and wanted & _list_names(*file)
        ]
        for name in found:
            del sources[name]
        wanted = {name for name in found if re.search(r"(^|\.)_", name)}
        public += sorted(set(found) - wanted)
    return public

"""What the interpreter has installed, and what of that pip would remove to install the wheel."""

from __future__ import annotations

import csv
import glob
import os
import re
import sys
from collections.abc import Iterator
from importlib import machinery
from os.path import basename, dirname, join, normpath

from rocwheel_protocol import SITE, Job, asked


def read(path: str, size: int = -1) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(size))


def find(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(join(glob.escape(folder), pattern)))


def list_distributions() -> Iterator[tuple[str, str]]:
    """The name and the metadata of each, in the interpreter's order. A source tree's egg-info is not one."""
    for folder in (folder for folder in sys.path[1:] if folder != SITE):
        eggs = find(folder, "*.egg-*") if folder.endswith("-packages") else []
        for info in find(folder, "*.dist-info") + eggs:
            yield re.sub(r"[-_.]+", "-", re.sub(r"-\d.*|\.egg-.*", "", basename(info))).lower(), info


def list_files(info: str) -> list[str]:
    """By the way from its site folder. Installers older than wheels keep another record, or only names."""
    recorded = [row[0] for row in csv.reader(read(join(info, "RECORD")).splitlines()) if row]
    recorded += [join(basename(info), line) for line in read(join(info, "installed-files.txt")).splitlines()]
    tops = read(join(info, "top_level.txt")).split()
    named = [top + ending for top in tops for ending in ["", "/__init__.py", *machinery.all_suffixes()]]
    return [normpath(path) for path in recorded or named]


def list_replaced() -> list[str]:
    """The files of the project's other versions, and the folders that an editable one puts on the path."""
    infos = [info for name, info in list_distributions() if name in asked(Job.distribution)]
    paths = infos + [normpath(join(dirname(info), path)) for info in infos for path in list_files(info)]
    for link in [path for path in paths if path.endswith((".pth", ".egg-link"))]:
        paths += [normpath(join(dirname(link), line)) for line in read(link).splitlines() if line.strip(".")]
    return paths

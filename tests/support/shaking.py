"""What the tests of --shake look for in an output."""

import struct

from support.tools import run

# Only ROCm's libraries are shaken, so these three get the stems of some for which there are no rules.
STEMS = {"v": "rocalution", "below": "hiptensor", "dead": "origami"}


def holds(path, number):
    return struct.pack("<I", number) in path.read_bytes()


def vendored(root, name):
    """The library itself, and not a link or one of the smaller files that forward to it. None if it is absent."""
    files = [path for path in root.rglob(f"lib{STEMS.get(name, name)}[-.]*") if path.is_file()]
    return max(sorted(files), key=lambda path: path.lstat().st_size, default=None)


def exports(path):
    return set(run("nm", "-D", "--defined-only", "-j", path).stdout.split())

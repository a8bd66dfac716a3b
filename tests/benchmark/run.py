"""run.py [CASE...]: times rocwheel beside its peers, in one run, and prints a Markdown table.

Cases on ROCm 7: stack, split, matrix, torch. On ROCm 5: big, unchanged, patch, windows, wine, scale, members, bundled, audit,
strip, instructions. With more and more threads: pruning, cores. docs/performance.md has the method.
"""

import os
import sys
import tempfile
import time
from importlib.metadata import distributions
from pathlib import Path

import pytest
from for_windows import windows, wine
from on_rocm5 import SHARED, audit, big, bundled, instructions, members, patch, scale, strip, unchanged
from on_rocm7 import matrix, split, stack, torch
from scaling import cores, pruning
from support.tools import TOOLS

CASES = {
    case.__name__: case
    for case in (
        stack,
        split,
        matrix,
        torch,
        big,
        unchanged,
        patch,
        windows,
        wine,
        scale,
        members,
        bundled,
        audit,
        strip,
        instructions,
        pruning,
        cores,
    )
}


def print_heading():
    peers = ("auditwheel", "patchelf", "delvewheel")
    versions = [f"{found.name} {found.version}" for found in distributions() if found.name in peers]
    print(", ".join([*sorted(versions), f"{len(os.sched_getaffinity(0))} cores"]))
    print("\n| Case | rocwheel | Peer | Times as fast | Also |\n|---|---|---|---|---|", flush=True)


def run_case(name):
    """Whether it ran to its end, or lacked what it needs. One that fails does not stop the others."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            CASES[name](Path(folder))
    except pytest.skip.Exception as reason:
        print(f"| {name} | skipped | | | {reason} |", flush=True)
    except AssertionError as error:
        print(f"| {name} | FAILED | | | |\n{error}", flush=True)
        return False
    return True


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"unknown case {unknown.pop()}\n{__doc__}")
    os.environ["PATH"] = f"{TOOLS}:{os.environ['PATH']}"
    print_heading()
    began = time.monotonic()
    with SHARED:
        outcomes = [run_case(name) for name in sys.argv[1:] or CASES]
    print(f"\nIt took {(time.monotonic() - began) / 60:.1f} minutes.")
    sys.exit(not all(outcomes))

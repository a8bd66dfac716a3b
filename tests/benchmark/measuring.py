"""Timing one command, and printing a row of the table."""

import os
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from support.tools import PROGRAM, run

SAME_WORK = ["--policy", "manylinux", "--verify", "none"]

# A child's peak starts at its parent's size, so a small process has to stand between. The kernel's figure
# covers the command's own children too; the command's alone is read from /proc while it runs.
STOPWATCH = """
import os, sys, threading, time
def watch():
    global own
    while True:
        time.sleep(0.05)
        with open(f"/proc/{child}/status") as status:
            own = max([own, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
began, own = time.perf_counter(), 0
child = os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
threading.Thread(target=watch, daemon=True).start()
_, status, use = os.wait4(child, 0)
print(time.perf_counter() - began, use.ru_maxrss, own, flush=True)
os._exit(status != 0)
"""


@dataclass
class Result:
    seconds: float
    memory: float  # In MB, of the largest process.
    own_memory: float  # Of the command itself, without the programs that it runs.
    outputs: list[Path]
    runs: int

    @property
    def output(self):
        return self.outputs[0]


def measure(folder, *command, runs=1, within=()):
    """`within` is a command prefix that enters a root, which must have python3."""
    results = []
    for _ in range(runs):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.sync()
        said = run(*within, "python3" if within else sys.executable, "-Sc", STOPWATCH, *command).stdout
        results.append([float(word) for word in said.splitlines()[-1].split()])
    seconds, memory, own = zip(*results, strict=True)
    return Result(
        seconds=statistics.median(seconds),
        memory=max(memory) * 1024 / 1e6,
        own_memory=max(own) * 1024 / 1e6,
        outputs=sorted(folder.iterdir()),
        runs=runs,
    )


def repair(folder, wheel, *flags, runs=3, within=()):
    return measure(folder, PROGRAM, "repair", wheel, "-w", folder, *flags, runs=runs, within=within)


def row(case, ours, theirs=None, remark=""):
    peer = (
        f"{theirs.seconds:.1f} s, {theirs.memory:,.0f} MB | {theirs.seconds / ours.seconds:.1f}"
        if theirs
        else " | "
    )
    once = r" \*" if ours.runs == 1 else ""
    print(f"| {case}{once} | {ours.seconds:.2f} s, {ours.memory:,.0f} MB | {peer} | {remark} |", flush=True)


def megabytes(path):
    return f"{path.stat().st_size / 1e6:,.1f} MB"


def sameness(one, other):
    """The remark for two outputs that must be equal. The case fails if they are not."""
    run("cmp", one.output, other.output)
    return "the same bytes"

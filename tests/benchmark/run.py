"""run.py [CASE...]: times rocwheel beside its peers, in one run, and prints a Markdown table.

Cases: big, unchanged, patch, windows, scale, members, bundled, audit, cores (on the
libraries in BENCH_LIBRARIES, if that is set). Inputs are read once beforehand, so
they come from the page cache. Our time is the median of three runs; a peer, which is slow, runs once.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from support import gpu
from support.build import calling, compile_library, dll, module, pyd, returning
from support.tools import PROGRAM, TOOLS, peak_memory, run
from support.wheels import package

ROCSPARSE = Path("/usr/lib/x86_64-linux-gnu/librocsparse.so.0").resolve()
SAME_WORK = ["--policy", "manylinux", "--verify", "none"]


@dataclass
class Result:
    seconds: float
    memory: float
    output: Path | None


def measure(folder, *command, runs=1):
    results = []
    for _ in range(runs):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.sync()
        began = time.perf_counter()
        memory = peak_memory(*command)
        results.append((time.perf_counter() - began, memory))
    return Result(
        statistics.median(seconds for seconds, _ in results),
        max(memory for _, memory in results),
        next(folder.iterdir(), None),
    )


def repair(folder, wheel, *flags, runs=3):
    return measure(folder, PROGRAM, "repair", wheel, "-w", folder, *flags, runs=runs)


def auditwheel(folder, wheel):
    return measure(folder, TOOLS / "auditwheel", "repair", wheel, "-w", folder)


def row(case, ours, theirs=None, remark=""):
    peer = (
        f"{theirs.seconds:.1f} s, {theirs.memory:,.0f} MB | {theirs.seconds / ours.seconds:.1f}"
        if theirs
        else " | "
    )
    print(f"| {case} | {ours.seconds:.2f} s, {ours.memory:.0f} MB | {peer} | {remark} |", flush=True)


def megabytes(path):
    return f"{path.stat().st_size / 1e6:.1f} MB"


def real_bytes(size, start=0):
    with ROCSPARSE.open("rb") as file:
        file.seek(start)
        return file.read(size)


def big(work, wheel):
    theirs = auditwheel(work / "theirs", wheel)
    cold = repair(work / "cold", wheel, *SAME_WORK, "--no-cache")
    row("`big`, cold", cold, theirs, f"wheel {megabytes(cold.output)} against {megabytes(theirs.output)}")
    pruned = repair(work / "pruned", wheel, *SAME_WORK, "--no-cache", "--gfx", "gfx1030")
    size = next(
        entry.file_size
        for entry in zipfile.ZipFile(pruned.output).infolist()
        if "libs/librocsparse" in entry.filename
    )
    row(
        "`big`, cold, `--gfx gfx1030`",
        pruned,
        theirs,
        f"librocsparse {size / 1e6:.0f} MB from {megabytes(ROCSPARSE)}; wheel {megabytes(pruned.output)}",
    )
    row(
        "`big`, cold, filling the cache",
        repair(work / "warm", wheel, *SAME_WORK, "--cache-dir", work / "cache", runs=1),
        theirs,
    )
    warm = repair(work / "warm", wheel, *SAME_WORK, "--cache-dir", work / "cache")
    row(
        "`big`, warm cache",
        warm,
        theirs,
        "the same bytes"
        if run("cmp", cold.output, warm.output, code=None).returncode == 0
        else "DIFFERENT BYTES",
    )


def small_extension(work):
    v = compile_library(work / "v/libv.so", returning(1))
    return module(work, calling("v"), needs=[v], rpath=v.parent)


def unchanged(work, _):
    data = {f"p/data{n}.bin": real_bytes(100_000_000, 20_000_000 + n * 100_000_000) for n in range(10)}
    wheel = package(work, "p", small_extension(work), extra=data)
    row(
        "1 GB of members that need no change",
        repair(work / "ours", wheel, *SAME_WORK, "--no-cache"),
        auditwheel(work / "theirs", wheel),
    )


def patch(work, _):
    flags = ["--set-rpath", "$ORIGIN/../some/other/folder", "--output", work / "out/library.so", ROCSPARSE]
    row(
        "`patch --set-rpath` on librocsparse, beside patchelf",
        measure(work / "out", PROGRAM, "patch", *flags, runs=3),
        measure(work / "out", TOOLS / "patchelf", *flags),
    )


def windows(work, _):
    (work / "bulk").write_bytes(real_bytes(500_000_000, 20_000_000))
    v = dll(work / "libs/v.dll", returning(1))
    large = dll(
        work / "libs/large.dll",
        f'__asm__(".section .rdata\\n.incbin \\"{work}/bulk\\"\\n.text");' + calling("v", "large"),
        needs=[v],
        flags=["-s"],
    )
    wheel = package(work, "p", pyd(work, calling("large"), needs=[large]), tag="cp311-abi3-win_amd64")
    theirs = measure(
        work / "theirs", TOOLS / "delvewheel", "repair", wheel, "-w", work / "theirs", "--add-path", v.parent
    )
    row(
        "A 500 MB DLL, beside delvewheel",
        repair(work / "ours", wheel, "--add-path", v.parent, "--verify", "none", "--no-cache"),
        theirs,
    )


def scale(work, _):
    for count in (1, 10):  # Hard links under ten names are ten libraries to a bundler.
        needs = [compile_library(work / f"stubs/liblarge{n}.so", "") for n in range(count)]
        (work / "libs").mkdir(exist_ok=True)
        for need in needs:
            if not (work / "libs" / need.name).exists():
                os.link(work / "libs/liblarge0.so", work / "libs" / need.name) if count > 1 else shutil.copy(
                    ROCSPARSE, work / "libs" / need.name
                )
        result = repair(
            work / "ours",
            package(work, "p", module(work, returning(0, "f"), needs=needs, rpath=work / "libs")),
            *SAME_WORK,
            "--no-cache",
            runs=1,
        )
        row(
            f"{count * ROCSPARSE.stat().st_size / 1e9:.1f} GB of libraries",
            result,
            remark=f"wheel {megabytes(result.output)}",
        )


def members(work, _):
    for count in (5_000, 50_000):
        wheel = package(
            work,
            "p",
            small_extension(work),
            extra={f"p/d{n // 100}/f{n}.txt": f"line {n}\n" * 200 for n in range(count)},
        )
        row(f"{count:,} members", repair(work / "ours", wheel, *SAME_WORK, "--no-cache"))


def bundled(work, wheel):
    result = repair(work / "ours", wheel, "--no-cache", runs=1)
    row(
        "`big`, default policy, with verification",
        result,
        remark=f"wheel {megabytes(result.output)}; the memory is the probe's",
    )


def audit(work, wheel):
    row("`audit big`", measure(work / "out", PROGRAM, "audit", wheel, runs=3))


def cores(work, _):
    libraries = [Path(path) for path in os.environ.get("BENCH_LIBRARIES", str(ROCSPARSE)).split(":")]
    wheel = package(work, "p", module(work, returning(0, "f")))
    flags = [*SAME_WORK, "--no-cache", "--plat", "linux_x86_64", *(f"--include={path}" for path in libraries)]
    flags += [f"--add-path={path.parent}" for path in libraries]
    one = None
    for jobs in (n for n in (1, 2, 4, 8, 16, 32) if n <= len(os.sched_getaffinity(0))):
        result = repair(work / "ours", wheel, *flags, "-j", jobs, runs=1 if jobs < 8 else 3)
        one = one or result
        size = sum(entry.file_size for entry in zipfile.ZipFile(result.output).infolist())
        row(f"{size / 1e9:.2f} GB, `-j {jobs}`, beside `-j 1`", result, one)


CASES = {
    case.__name__: case for case in (big, unchanged, patch, windows, scale, members, bundled, audit, cores)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"unknown case {unknown.pop()}\n{__doc__}")
    os.environ["PATH"] = f"{TOOLS}:{os.environ['PATH']}"
    versions = [
        f"{found.name} {found.version}"
        for found in distributions()
        if found.name in ("auditwheel", "patchelf", "delvewheel")
    ]
    print(
        f"{', '.join(versions)}; {len(os.sched_getaffinity(0))} cores\n\n| Case | rocwheel | Peer | Times as fast | Also |\n|---|---|---|---|---|",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        big_wheel = None
        if sys.argv[1:] != ["cores"]:  # That case alone needs no ROCm.
            big_wheel = gpu.hip_wheel(Path(scratch), "big", sparse=True)
            run("cksum", ROCSPARSE)
        for name in sys.argv[1:] or CASES:
            with tempfile.TemporaryDirectory() as folder:
                CASES[name](Path(folder), big_wheel)

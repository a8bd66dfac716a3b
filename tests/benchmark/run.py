"""run.py [CASE...]: times rocwheel beside its peers, in one run, and prints a Markdown table.

Cases on ROCm 7: stack, split, pruning. On ROCm 5: big, unchanged, patch, windows, scale, members, bundled,
audit, cores. `pruning` and `cores` take the libraries in BENCH_LIBRARIES instead, if that is set. Inputs are
read once beforehand, so they come from the page cache. Our time is the median of three runs; a peer, which is
slow, runs once.
"""

import functools
import os
import shutil
import sys
import tempfile
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from measuring import SAME_WORK, measure, megabytes, repair, row, sameness
from on_rocm7 import pruning, split, stack
from support import gpu
from support.build import calling, compile_library, dll, module, pyd, returning
from support.tools import PROGRAM, TOOLS, run
from support.wheels import package

ROCSPARSE = Path("/usr/lib/x86_64-linux-gnu/librocsparse.so.0").resolve()
SHARED = tempfile.TemporaryDirectory()


@functools.cache
def big_wheel():
    run("cksum", ROCSPARSE)
    return gpu.hip_wheel(Path(SHARED.name), "big", sparse=True)


def auditwheel(folder, wheel):
    return measure(folder, TOOLS / "auditwheel", "repair", wheel, "-w", folder)


def real_bytes(size, start=0):
    with ROCSPARSE.open("rb") as file:
        file.seek(start)
        return file.read(size)


def big(work):
    wheel = big_wheel()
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
    row("`big`, warm cache", warm, theirs, sameness(cold, warm))


def small_extension(work):
    v = compile_library(work / "v/libv.so", returning(1))
    return module(work, calling("v"), needs=[v], rpath=v.parent)


def unchanged(work):
    data = {f"p/data{n}.bin": real_bytes(100_000_000, 20_000_000 + n * 100_000_000) for n in range(10)}
    wheel = package(work, "p", small_extension(work), extra=data)
    row(
        "1 GB of members that need no change",
        repair(work / "ours", wheel, *SAME_WORK, "--no-cache"),
        auditwheel(work / "theirs", wheel),
    )


def patch(work):
    run("cksum", ROCSPARSE)
    flags = ["--set-rpath", "$ORIGIN/../some/other/folder", "--output", work / "out/library.so", ROCSPARSE]
    row(
        "`patch --set-rpath` on librocsparse, beside patchelf",
        measure(work / "out", PROGRAM, "patch", *flags, runs=3),
        measure(work / "out", TOOLS / "patchelf", *flags),
    )


def windows(work):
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


def scale(work):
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


def members(work):
    for count in (5_000, 50_000):
        wheel = package(
            work,
            "p",
            small_extension(work),
            extra={f"p/d{n // 100}/f{n}.txt": f"line {n}\n" * 200 for n in range(count)},
        )
        row(f"{count:,} members", repair(work / "ours", wheel, *SAME_WORK, "--no-cache"))


def bundled(work):
    result = repair(work / "ours", big_wheel(), "--no-cache", runs=1)
    row(
        "`big`, default policy, with verification",
        result,
        remark=f"wheel {megabytes(result.output)}; {result.own_memory:.0f} MB without the probe",
    )


def audit(work):
    row("`audit big`", measure(work / "out", PROGRAM, "audit", big_wheel(), runs=3))


def cores(work):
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
    case.__name__: case
    for case in (stack, split, pruning, big, unchanged, patch, windows, scale, members, bundled, audit, cores)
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
    with SHARED:
        for name in sys.argv[1:] or CASES:
            with tempfile.TemporaryDirectory() as folder:
                CASES[name](Path(folder))

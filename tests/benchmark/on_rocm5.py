"""The cases on the host's ROCm 5, whose device code is not compressed, and those that use its bytes as bulk."""

import functools
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from measuring import SAME_WORK, measure, megabytes, repair, row, sameness
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import PROGRAM, ROOT, TOOLS, run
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


def scale(work):
    (work / "libs").mkdir()
    shutil.copy(ROCSPARSE, work / "libs/liblarge0.so")
    for n in range(1, 10):  # Hard links under ten names are ten libraries to a bundler.
        os.link(work / "libs/liblarge0.so", work / f"libs/liblarge{n}.so")
    for count in (1, 10):
        needs = [compile_library(work / f"stubs/liblarge{n}.so", "") for n in range(count)]
        wheel = package(work, "p", module(work, returning(0, "f"), needs=needs, rpath=work / "libs"))
        result = repair(work / "ours", wheel, *SAME_WORK, "--no-cache", runs=1)
        size = count * ROCSPARSE.stat().st_size
        row(f"{size / 1e9:.1f} GB of libraries", result, remark=f"wheel {megabytes(result.output)}")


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


def strip(work):
    """The toolchain's libstdc++ has its debug data."""
    whole = (ROOT / ".cache/env/lib/libstdc++.so.6").resolve()
    library = compile_library(work / "libs/liblarge.so", "")
    wheel = package(work, "p", module(work, returning(0, "f"), needs=[library], rpath=library.parent))
    shutil.copy(whole, library)
    ours = repair(work / "ours", wheel, *SAME_WORK, "--no-cache", "--strip", runs=5)
    after = [PROGRAM, "repair", wheel, "-w", work / "theirs", *SAME_WORK, "--no-cache"]
    script = f'strip -s -o "{library}" "{whole}" && exec "$@"'
    theirs = measure(work / "theirs", "sh", "-c", script, "sh", *after, runs=5)
    sizes = ours.output.stat().st_size / theirs.output.stat().st_size
    row(
        "`--strip`, beside GNU strip and a plain repair",
        ours,
        theirs,
        f"the wheel is {sizes:.3f} times as large",
    )


def instructions(work):
    """GCC's compiler proper is 30 MB of ordinary code."""
    wheel = package(work, "p", Path(run("gcc", "-print-prog-name=cc1").stdout.strip()))
    (work / "blind.toml").write_text('extends = "bundled"\nsilence = ["built-for-one-cpu"]')
    ours, blind = (
        measure(work / "out", PROGRAM, "audit", wheel, "--policy", policy, runs=21)
        for policy in ("bundled", work / "blind.toml")
    )
    remark = f"it takes {ours.seconds / blind.seconds:.2f} times as long"
    row("`audit`, beside one that does not look for AVX-512", ours, blind, remark)

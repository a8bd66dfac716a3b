"""How the time falls as threads are added. These cases need no ROCm, so they can run on any large machine."""

import os
import re
import struct
import zipfile
from pathlib import Path

from measuring import SAME_WORK, measure, megabytes, repair, row, sameness
from on_rocm5 import ROCSPARSE
from on_rocm7 import COMPRESSED, LIBRARIES, ONE_GPU
from support import gpu
from support.build import module, returning
from support.tools import PROGRAM, ROOT, lacking, readelf, run
from support.wheels import package

SAMPLE = ROOT / ".cache/bundle-sample"
ONE_IN = 24


def thread_counts():
    return [count for count in (1, 2, 4, 8, 16, 32) if count <= len(os.sched_getaffinity(0))]


def including(work, libraries):
    """A wheel, and the flags that vendor these libraries into it."""
    run("cksum", *libraries)
    wheel = package(work, "p", module(work, returning(0, "f")))
    flags = [*SAME_WORK, "--no-cache", "--plat", "linux_x86_64"]
    flags += [f"--include={path}" for path in libraries]
    return [wheel, *flags, *(f"--add-path={folder}" for folder in {path.parent for path in libraries})]


def list_bundles(library):
    """The unpacked size, the file, the offset and the size of each of a library's compressed bundles."""
    section = re.search(r"\.hip_fatbin +\w+ +\w+ (\w+) (\w+)", readelf(library, "-S"))
    offset, end = int(section[1], 16), int(section[1], 16) + int(section[2], 16)
    with library.open("rb") as file:
        while offset < end:
            magic, version, _, size, unpacked = struct.unpack("<4sHHQQ", os.pread(file.fileno(), 24, offset))
            assert (magic, version) == (b"CCOB", 3)
            yield unpacked, library, offset, size
            offset += size + -size % 4096


def load_sample():
    """Every 24th bundle of rocBLAS, rocSOLVER and rocSPARSE, in the order of their sizes.

    It is kept in SAMPLE, which is small enough to copy to a machine that has no ROCm 7.
    """
    if not any(SAMPLE.glob("*")):
        if not LIBRARIES.exists():
            lacking(f"{SAMPLE}, or the ROCm 7 root that it is made from,")
        bundles = sorted(
            (found for name in COMPRESSED for found in list_bundles(LIBRARIES / name)), reverse=True
        )
        SAMPLE.mkdir(parents=True, exist_ok=True)
        for index, (_, library, offset, size) in enumerate(bundles[ONE_IN // 2 :: ONE_IN]):
            with library.open("rb") as file:
                (SAMPLE / f"{index:03}.bundle").write_bytes(os.pread(file.fileno(), size, offset))
    return [path.read_bytes() for path in sorted(SAMPLE.iterdir())]


def pruning(work):
    """Three libraries that hold the sample 24 times in all are about as much work as the real three."""
    copies = [work / f"libsample{n}.so" for n in range(len(COMPRESSED))]
    gpu.stand_in_fat_library(copies[0], load_sample() * (ONE_IN // len(copies)), soname="")
    for copy in copies[1:]:
        os.link(copies[0], copy)
    arguments = [*including(work, copies), *ONE_GPU]
    size = f"{sum(copy.stat().st_size for copy in copies) / 1e9:.2f} GB"

    # A dry run scans, prunes and fingerprints, and writes nothing.
    results = []
    for jobs in thread_counts():
        results.append(repair(work / "dry", *arguments, "--dry-run", "-j", jobs))
        row(f"Pruning {size} of compressed bundles, `-j {jobs}`, beside `-j 1`", results[-1], results[0])
    most = thread_counts()[-1]
    # What the machine itself allows. Two virtual cores may be the two threads of one real core.
    side_by_side = ["sh", "-c", f'seq {most} | xargs -P {most} -I @@ "$0" "$@"', PROGRAM, "repair"]
    apart = measure(work / "dry", *side_by_side, *arguments, "--dry-run", "-j", 1)
    ceiling = f"these cores do {most * results[0].seconds / apart.seconds:.1f} times the work of one"
    row(f"{most} such runs at once, each with `-j 1`", apart, remark=ceiling)
    one, many = (repair(work / f"j{jobs}", *arguments, "-j", jobs, runs=1) for jobs in (1, most))
    remark = f"wheel {megabytes(many.output)}; {sameness(one, many)}"
    row(f"The whole repair of these, `-j {most}`, beside `-j 1`", many, one, remark)


def cores(work):
    libraries = [Path(path) for path in os.environ.get("BENCH_LIBRARIES", str(ROCSPARSE)).split(":")]
    arguments = including(work, libraries)
    results = []
    for jobs in thread_counts():
        results.append(repair(work / "ours", *arguments, "-j", jobs, runs=1 if jobs < 8 else 3))
        size = sum(entry.file_size for entry in zipfile.ZipFile(results[-1].output).infolist())
        row(f"Compressing {size / 1e9:.2f} GB, `-j {jobs}`, beside `-j 1`", results[-1], results[0])

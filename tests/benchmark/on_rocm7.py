"""The cases on ROCm 7, whose device code is compressed. They run inside its root."""

import json
import shutil
import statistics
import sysconfig
from pathlib import Path

from measuring import SAME_WORK, measure, megabytes, repair, row, sameness
from support import pytorch, rocm7
from support.tools import TOOLS, run
from support.wheels import unzip

LIBRARIES = rocm7.DEBIAN / "usr/lib/x86_64-linux-gnu"
COMPRESSED = ["librocblas.so", "librocsolver.so", "librocsparse.so"]
ONE_GPU = ["--gfx", "gfx942"]


def read_inputs():
    libraries = [
        LIBRARIES / name for name in [*COMPRESSED, "librocrand.so", "librocfft.so", "libamd_comgr.so"]
    ]
    data = [path for path in (LIBRARIES / "rocblas").rglob("*") if path.is_file()]
    run("cksum", *libraries, *LIBRARIES.glob("libLLVM.so.*"), *data)


def auditwheel(work, wheel):
    """It refuses a glibc that its table lacks, so a copy of it gets a row with the versions that the root has."""
    for name in ("auditwheel", "elftools", "packaging"):
        shutil.copytree(Path(sysconfig.get_path("purelib"), name), work / "peer" / name)
    for info in Path(sysconfig.get_path("purelib")).glob("auditwheel-*.dist-info"):
        shutil.copytree(info, work / "peer" / info.name)
    table = work / "peer/auditwheel/policy/manylinux-policy.json"
    rows = json.loads(table.read_text())
    versions = rows[-1]["symbol_versions"]["x86_64"]
    defined = run(
        "readelf", "-V", *(LIBRARIES / name for name in ("libc.so.6", "libm.so.6", "libstdc++.so.6"))
    ).stdout
    names = {line.split()[-1] for line in defined.splitlines() if "Index:" in line}
    newer = {
        family: sorted(
            {*known, *(name.split("_", 1)[1] for name in names if name.startswith(f"{family}_"))}
            - {"PRIVATE"}
        )
        for family, known in versions.items()
    }
    glibc = max(int(version.split(".")[1]) for version in newer["GLIBC"] if version.startswith("2."))
    newest = {
        "name": f"manylinux_2_{glibc}",
        "priority": rows[-1]["priority"] - 1,
        "symbol_versions": {"x86_64": newer},
    }
    table.write_text(json.dumps([*rows, {**rows[-1], **newest}]))
    settings = [f"PYTHONPATH={work}/peer", f"PATH={TOOLS.resolve()}:/usr/bin"]
    command = [
        "env",
        *settings,
        "/usr/bin/python3",
        "-m",
        "auditwheel",
        "repair",
        wheel,
        "-w",
        work / "theirs",
    ]
    return measure(work / "theirs", *command, within=rocm7.entering())


def stack(work):
    wheel, root = rocm7.wheel("stack"), rocm7.entering()
    cache = ["--cache-dir", work / "cache"]
    read_inputs()
    theirs = auditwheel(work, wheel)

    def ours(folder, *flags, runs=3):
        return repair(work / folder, wheel, *flags, runs=runs, within=root)

    def verified(result):
        return f"wheel {megabytes(result.output)}; {result.own_memory:.0f} MB without the probe"

    same = ours("large", *SAME_WORK, "--no-cache")
    row(
        "`stack`, the same work, cold",
        same,
        theirs,
        f"wheel {megabytes(same.output)} against {megabytes(theirs.output)}",
    )
    cold = ours("cold", *SAME_WORK, *ONE_GPU, "--no-cache")
    row("`stack`, `--gfx gfx942`, cold", cold, theirs, f"wheel {megabytes(cold.output)}")
    row(
        "`stack`, `--gfx gfx942`, filling the cache",
        ours("warm", *SAME_WORK, *ONE_GPU, *cache, runs=1),
        theirs,
    )
    warm = ours("warm", *SAME_WORK, *ONE_GPU, *cache)
    row("`stack`, `--gfx gfx942`, warm cache", warm, theirs, sameness(cold, warm))
    shaken = ours("cold", *SAME_WORK, *ONE_GPU, "--shake", "--no-cache")
    row("`stack`, `--gfx gfx942 --shake`, cold", shaken, theirs, f"wheel {megabytes(shaken.output)}")
    ours("warm", *SAME_WORK, *ONE_GPU, "--shake", *cache, runs=1)
    warm = ours("warm", *SAME_WORK, *ONE_GPU, "--shake", *cache)
    row("`stack`, `--gfx gfx942 --shake`, warm cache", warm, theirs, sameness(shaken, warm))
    shaken = ours("cold", *ONE_GPU, "--shake", "--verify", "none", "--no-cache")
    row(
        "`stack`, default policy, `--gfx gfx942 --shake`, cold",
        shaken,
        theirs,
        f"wheel {megabytes(shaken.output)}",
    )
    default = ours("large", "--no-cache")
    row("`stack`, default policy, cold, with verification", default, theirs, verified(default))
    ours("warm", *ONE_GPU, *cache, "--verify", "none", runs=1)
    checked = ours("warm", *ONE_GPU, *cache)
    row(
        "`stack`, default policy, `--gfx gfx942`, warm, with verification", checked, theirs, verified(checked)
    )


def matrix(work):
    """Four wheels that differ in their build tags stand for those of four Pythons."""
    wheel = rocm7.wheel("stack")
    wheels = [
        shutil.copy(wheel, work / wheel.name.replace("-1.0-", f"-1.0-{number}-")) for number in range(4)
    ]
    read_inputs()
    theirs = auditwheel(work, wheel)
    theirs.seconds *= len(wheels)
    ours = repair(work / "ours", *wheels, *ONE_GPU, "--no-cache", within=rocm7.entering())
    row("Four `stack` wheels, default policy, `--gfx gfx942`, cold, with verification", ours, theirs)


def torch(work):
    wheel, root = pytorch.wheels()[0], rocm7.entering()
    read_inputs()
    theirs = auditwheel(work, wheel)
    row(
        "`torch`, the same work, cold",
        repair(work / "ours", wheel, *SAME_WORK, "--no-cache", within=root),
        theirs,
    )
    flags = ["--gfx", pytorch.GPUS, "--verify", "none", "--no-cache", "--policy", "bundled"]
    one = repair(work / "ours", wheel, *flags, runs=1, within=root)
    both = repair(work / "ours", wheel, *flags, "--policy", "lightweight", runs=1, within=root)
    row(
        "`torch`, bundled and lightweight",
        both,
        None,
        f"{both.seconds / one.seconds - 1:.0%} more than bundled alone",
    )


def time_choosing(site, wheels):
    """The milliseconds that a split wheel's import spends on finding and choosing its other wheels."""
    for wheel in wheels:
        unzip(wheel, site)
    code = (
        "import time; began = time.perf_counter(); import _rocwheel_stack; print(time.perf_counter() - began)"
    )
    return 1000 * statistics.median(
        float(
            rocm7.run(
                "python3", "-c", code, env={"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""}
            ).stdout
        )
        for _ in range(9)
    )


def split(work):
    wheel = rocm7.wheel("stack")
    read_inputs()
    flags = ["--split", "--gfx", ";".join(rocm7.TARGETS), "--max-size", "100MiB", "--verify", "none"]
    result = repair(work / "ours", wheel, *flags, "--no-cache", within=rocm7.entering())
    largest = max(result.outputs, key=lambda path: path.stat().st_size)
    others = [path for path in result.outputs if "gfx90a" in path.name or "gfx1100" in path.name]
    with_one = time_choosing(work / "site", [path for path in result.outputs if path not in others])
    with_three = time_choosing(work / "site", others)
    row(
        "`stack`, split for three GPUs, cold",
        result,
        remark=f"{len(result.outputs)} wheels, the largest {megabytes(largest)}; "
        f"the import takes {with_one:.0f} ms more with one device wheel, and {with_three:.0f} ms with three",
    )

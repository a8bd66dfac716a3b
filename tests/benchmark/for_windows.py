"""A Windows wheel with a large DLL, repaired on Linux and under Wine."""

import os
import sysconfig
from pathlib import Path

from measuring import measure, repair, row, sameness
from on_rocm5 import real_bytes
from support import windows as under_wine
from support.build import calling, dll, pyd, returning
from support.tools import TOOLS, WINDOWS_PYTHON, run
from support.wheels import package

FLAGS = ["--verify", "none", "--no-cache"]


def large_wheel(work: Path) -> Path:
    """Its DLLs are in libs/."""
    (work / "bulk").write_bytes(real_bytes(500_000_000, 20_000_000))
    large = dll(
        work / "libs/large.dll",
        f'__asm__(".section .rdata\\n.incbin \\"{work}/bulk\\"\\n.text");' + calling("v", "large"),
        needs=[dll(work / "libs/v.dll", returning(1))],
        flags=["-s"],
    )
    return package(work, "p", pyd(work, calling("large"), needs=[large]), tag="cp311-abi3-win_amd64")


def windows(work: Path) -> None:
    wheel, search = large_wheel(work), ["--add-path", work / "libs"]
    theirs = measure(work / "theirs", TOOLS / "delvewheel", "repair", wheel, "-w", work / "theirs", *search)
    row("A 500 MB DLL, beside delvewheel", repair(work / "ours", wheel, *search, *FLAGS), theirs)


def wine(work: Path) -> None:
    """delvewheel is pure Python, and so the Windows Python can take it from our environment."""
    wheel, search = large_wheel(work), ["--add-path", work / "libs"]
    program = under_wine.unpack_program(under_wine.make_packages(work / "dist"), work / "program")
    site = under_wine.spell(Path(sysconfig.get_path("purelib")))
    peer = (
        f"import runpy, sys; sys.path.append({site!a}); runpy.run_module('delvewheel', run_name='__main__')"
    )

    def timed(folder: Path, *command: str | Path, flags: list[str], runs: int):
        words = map(under_wine.spell, ["repair", wheel, "-w", folder, *search, *flags])
        return measure(folder, "wine", *command, *words, runs=runs)

    os.environ.update(under_wine.QUIET, WINEPREFIX=str(work / "prefix"))
    with under_wine.keeping_wine_up():
        theirs = timed(work / "theirs", WINDOWS_PYTHON, "-B", "-c", peer, flags=[], runs=1)
        ours = timed(work / "ours", program, flags=FLAGS, runs=3)
    run("wineserver", "-w")
    on_linux = repair(work / "linux", wheel, *search, *FLAGS, runs=1)
    row("The same, both under Wine", ours, theirs, f"{sameness(ours, on_linux)} as from the Linux program")

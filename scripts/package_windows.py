"""package_windows.py [FOLDER]: leaves the Windows wheel and zip in dist/, or in FOLDER.

Both hold the cross build of ./dev build windows. The Linux program repairs them, which puts the DLLs beside
the Windows program and adds their licences.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from package import PROGRAM, ROOT, run

BUILD = ROOT / "build/windows"
DLLS = ROOT / ".cache/windows/conda/Library/bin"


def repair(artifact: Path, output: Path) -> None:
    # Python brings vcruntime140.dll, and Windows does not. Nothing else shares the program's process.
    flags = [
        "--policy",
        "manylinux",
        "--include",
        "vcruntime140.dll",
        "--no-mangle-all",
        "--no-python-loader",
    ]
    print(
        run(
            PROGRAM,
            "repair",
            artifact,
            *flags,
            "--add-path",
            DLLS,
            "--verify",
            "static",
            "--no-cache",
            "-w",
            output,
        ),
        end="",
    )


def make_wheel(program: Path, scratch: Path, output: Path) -> None:
    """The back end writes the Python package and its metadata, and the program is put in afterwards."""
    settings = ["-Cwheel.cmake=false", "-Cwheel.platlib=true", "-Clogging.level=ERROR"]
    run(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--skip-dependency-check",
        "-o",
        scratch / "bare",
        *settings,
        ROOT,
    )
    wheel = [sys.executable, "-m", "wheel"]
    name = run(
        *wheel, "tags", "--remove", "--platform-tag", "win_amd64", next(scratch.glob("bare/*.whl"))
    ).strip()
    run(*wheel, "unpack", "-d", scratch / "unpacked", scratch / "bare" / name)
    (unpacked,) = scratch.glob("unpacked/*")
    shutil.copytree(program, unpacked / "rocwheel", dirs_exist_ok=True)
    run(*wheel, "pack", "-d", scratch, unpacked)
    repair(scratch / name, output)


def main() -> None:
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist"
    name = f"rocwheel-{run(PROGRAM, '--version').split()[1]}-windows-amd64"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run("cmake", "--install", BUILD, "--component", "program", "--prefix", scratch / name)
        make_wheel(scratch / name, scratch, output)
        repair(Path(shutil.make_archive(str(scratch / name), "zip", scratch, name)), output)


if __name__ == "__main__":
    main()

"""package.py [FOLDER]: leaves the wheel and the tarball in dist/, or in FOLDER.

Both are repaired by rocwheel itself, which vendors its libraries and their licences.
"""

from __future__ import annotations

import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build/bin/rocwheel"
BUILD = ROOT / ".wheel-build"
TOOLCHAIN = ROOT / ".cache/env"
# The oldest target has an older C++ runtime than the one that the toolchain's libraries were built for.
VENDOR = ["--include", "libstdc++.so.6", "--include", "libgcc_s.so.1", "--include", "libz.so.1"]
TAG = f"manylinux_2_28_{platform.machine()}"


def run(*command: str | Path) -> str:
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def repair(artifact: Path, output: Path, *flags: str) -> None:
    common: list[str | Path] = [
        "--add-path",
        TOOLCHAIN / "lib",
        "--strip",
        "--verify",
        "load",
        "--no-cache",
        "-w",
        output,
    ]
    print(run(PROGRAM, "repair", artifact, "--policy", "manylinux", *VENDOR, *common, *flags), end="")


def make_wheel(scratch: Path, output: Path) -> None:
    # The same compiler, flags and depth of folder as build/ has, so that the compiler cache answers.
    arguments = (ROOT / "build/arguments").read_text().strip().split(" -D")[1:]
    own = ("ROCWHEEL_TESTS", "CMAKE_UNITY_BUILD")
    settings = [f"-Ccmake.define.{argument}" for argument in arguments if not argument.startswith(own)]
    settings += [
        f"-Cbuild-dir={BUILD}",
        "-Ccmake.define.CMAKE_UNITY_BUILD=true",  # The program comes out a tenth smaller.
        "-Cbuild.verbose=false",
        "-Ccmake.define.ROCWHEEL_STATIC_LIBARCHIVE=ON",
    ]
    run(
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--skip-dependency-check",
        "-o",
        scratch,
        *settings,
        ROOT,
    )
    repair(next(scratch.glob("*.whl")), output, "--plat", TAG, "--only-plat", "-z", "9")


def make_tarball(scratch: Path, output: Path) -> None:
    """From the wheel's build, so that both hold the same program."""
    name = f"rocwheel-{run(PROGRAM, '--version').split()[1]}-linux-{platform.machine()}"
    run("cmake", "--install", BUILD, "--component", "program", "--prefix", scratch / name)
    with tarfile.open(scratch / f"{name}.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(scratch / name, name)
    repair(scratch / f"{name}.tar.gz", output)


def main() -> None:
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist"
    with tempfile.TemporaryDirectory() as scratch:
        make_wheel(Path(scratch), output)
        make_tarball(Path(scratch), output)


if __name__ == "__main__":
    main()

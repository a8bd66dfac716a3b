"""tidy.py CLANG_TIDY BUILD_FOLDER TOOLCHAIN WINDOWS_TOOLS: runs clang-tidy on all C and C++, in parallel."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def linux_commands(base: list[str], build: Path, toolchain: Path) -> list[list[str]]:
    # clang has to be told where the toolchain keeps its standard library.
    sysroot = next(toolchain.glob("*-conda-linux-gnu/sysroot"))
    headers = next(toolchain.glob("lib/gcc/*/*/include/c++"))
    flags = [
        f"--sysroot={sysroot}",
        "-nostdinc++",
        f"-isystem{headers}",
        f"-isystem{headers / sysroot.parent.name}",
        "-w",
    ]
    units = [entry["file"] for entry in json.loads((build / "compile_commands.json").read_text())]
    units = sorted((unit for unit in units if Path(unit).exists()), key=os.path.getsize, reverse=True)
    found = [[*base, "-p", str(build), *(f"--extra-arg={flag}" for flag in flags), unit] for unit in units]

    # The fixtures' host side, against the system's ROCm headers.
    includes = [
        f"-isystem{sysconfig.get_path('include')}",
        "-Isrc/payload/probe",
        "-D__HIP_PLATFORM_AMD__",
        "-w",
    ]
    drm = build / "drm"  # The kernel's headers want it by this name, and Debian 12 leaves their copy out.
    drm.unlink(missing_ok=True)
    drm.symlink_to("/usr/include/libdrm")
    includes += ["-Iinclude", f"-idirafter{toolchain / 'include'}", f"-idirafter{build}"]
    for source in sorted(Path("fixtures").rglob("*.c*")):
        if source.suffix in (".c", ".cpp") and source.parent.name != "windows":
            found.append([*base, str(source), "--", *includes, *["-std=c++20"] * (source.suffix == ".cpp")])
    return found


def windows_commands(base: list[str], tools: Path) -> list[list[str]]:
    target = "x86_64-w64-mingw32"
    library = next(tools.glob(f"compiler/lib/gcc/{target}/*/include/c++"))
    flags = [f"--target={target}", "-std=c++20", "-w", "-nostdlibinc", "-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN"]
    flags += ["-Iinclude", "-Isrc", "-Isrc/payload/probe"]
    flags += [f"-isystem{folder}" for folder in (library, library / target, tools / "headers")]
    flags += [f"-idirafter{tools / 'compiler' / target / 'sysroot/usr/include'}"]
    sources = [source for top in ("src", "fixtures") for source in Path(top).rglob("windows/*.cpp")]
    sources = [source for source in sources if "verify" not in source.parts]  # Those are built on Linux too.
    return [[*base, str(source), "--", *flags] for source in sorted(sources)]


def main() -> int:
    def run(command: list[str]) -> bool:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    base = [sys.argv[1], "--quiet", "--config-file=.clang-tidy"]
    build, toolchain, windows_tools = map(Path, sys.argv[2:])
    commands = linux_commands(base, build, toolchain) + windows_commands(base, windows_tools)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(run, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())

"""sweep.py [FOLDER]: rewrites a copy of every shared library in a folder, and checks it with readelf and the loader.

Each copy gets a new SONAME and RPATH, and each of its needs a new name that a link answers to. Then it goes
through a random sequence of other tools, which its name seeds. That must work if it does with patchelf in our place.
"""

import collections
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.build import compile_program
from support.later_tools import OURS, Step, apply, describe, random_steps
from support.tools import PROGRAM, run, tool

LOADS = "#include <dlfcn.h>\n#include <unistd.h>\nint main(int n, char** a) { alarm(20); _exit(!dlopen(a[1], RTLD_NOW)); }"


def dynamic(path):
    result = run("readelf", "-dVlW", path)
    return (
        re.findall(r"\((NEEDED|SONAME|RPATH|RUNPATH)\).*\[(.*)\]", result.stdout),
        re.findall(r"File: (\S+)", result.stdout),
        result.stderr,
    )


def sweep(library, loader):
    def loads(path):
        return (
            subprocess.run(
                [loader, path], capture_output=True, stdin=subprocess.DEVNULL, cwd=scratch
            ).returncode
            == 0
        )

    with tempfile.TemporaryDirectory() as scratch:
        entries, versioned, complaints = dynamic(library)
        found = dict(re.findall(r"(\S+) => (/\S+)", run("ldd", library, code=None).stdout))
        needed = [name for tag, name in entries if tag == "NEEDED"]
        renamed = {name: f"renamed-{name}" for name in needed if name in found and name != "libc.so.6"}
        for old, new in renamed.items():
            Path(scratch, new).symlink_to(found[old])
        old_paths = [
            path.replace("$ORIGIN", str(library.parent)) for tag, path in entries if tag.endswith("PATH")
        ]
        rpath = ":".join(["$ORIGIN", "/" + "r" * 300, *old_paths])
        copy = Path(scratch, "copy.so")
        flags = [
            "--force-rpath",
            "--set-rpath",
            rpath,
            "--set-soname",
            "libswept.so",
            *(word for pair in renamed.items() for word in ("--replace-needed", *pair)),
        ]
        if run(PROGRAM, "patch", *flags, "--output", copy, library, code=None).returncode != 0:
            return "FAILED to rewrite"
        intended = [
            *(("NEEDED", renamed.get(name, name)) for name in needed),
            ("SONAME", "libswept.so"),
            ("RPATH", rpath),
        ]
        if dynamic(copy) != (intended, [renamed.get(name, name) for name in versioned], complaints):
            return "FAILED to read back"
        loaded = loads(library)
        if loaded and not loads(copy):
            return "FAILED to load"

        def find_fault(**programs):
            said = apply(steps, library, copy, patchelf=patchelf, **programs)
            return said or ("it does not load" if loaded and not loads(copy) else "")

        steps = [Step(OURS, flags), *random_steps(random.Random(library.name), True, 3, search_path=rpath)]
        patchelf = tool("patchelf")
        if not (fault := find_fault()):
            return f"read back; other tools are silent; {'loads' if loaded else 'did not load before'}"
        if find_fault(ours=[patchelf]):
            return "read back; other tools break it, as they do after patchelf"
        return f"FAILED after {describe(steps[1:])}: {fault}"


def is_library(path):
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(18)
    return head[:4] == b"\x7fELF" and head[16] == 3


if __name__ == "__main__":
    libraries = sorted(
        filter(
            is_library, Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/lib/x86_64-linux-gnu").glob("*.so*")
        )
    )
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        program = compile_program(Path(folder, "loads"), LOADS)
        verdicts = list(pool.map(lambda library: sweep(library, program), libraries))
    failures = [
        f"{library}: {verdict}"
        for library, verdict in zip(libraries, verdicts, strict=True)
        if verdict.startswith("FAILED")
    ]
    print(
        f"{len(libraries)} libraries",
        *(f"  {count} {verdict}" for verdict, count in collections.Counter(verdicts).items()),
        *failures,
        sep="\n",
    )
    sys.exit(bool(failures))

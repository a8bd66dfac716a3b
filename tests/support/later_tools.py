"""Random sequences of the tools that edit a binary after rocwheel has."""

import shutil
import struct
import subprocess
from dataclasses import dataclass

from support.tools import PROGRAM, tool

OURS = "rocwheel"
REWRITERS = [
    ["strip", "--strip-unneeded"],
    ["strip", "-g"],
    ["llvm-strip-19"],
    ["eu-strip"],
    ["objcopy"],
    ["objcopy", "-R", ".comment"],
    ["objcopy", "--add-section", f".extra{{step}}={__file__}"],
]


@dataclass
class Step:
    program: str
    flags: list


def random_edit(random, is_library, search_path="$ORIGIN"):
    """Flags of patchelf that leave a file loadable, if `search_path` leads to what it needs."""
    path = search_path + ":/" + "r" * random.choice([1, 40, 300, 5000])
    edits = [
        ["--set-rpath", path],
        ["--force-rpath", "--set-rpath", path],
        ["--add-needed", random.choice(["libm.so.6", "libdl.so.2", "librt.so.1"])],
        ["--set-soname", f"lib{'s' * random.randrange(1, 99)}.so"]
        if is_library
        else ["--set-interpreter", "/lib64" + "/" * random.randrange(1, 99) + "ld-linux-x86-64.so.2"],
    ]
    return random.choice(edits)


def random_steps(random, is_library, count, search_path="$ORIGIN"):
    steps = []
    for number in range(count):
        program = random.choice([OURS, "patchelf", "patchelf", None, None, None])
        if program:
            steps.append(Step(program, random_edit(random, is_library, search_path)))
        else:
            program, *flags = random.choice(REWRITERS)
            steps.append(Step(program, [flag.format(step=number) for flag in flags]))
    return steps


def apply(steps, source, copy, *, patchelf, ours=(PROGRAM, "patch")):
    """Takes a copy through the steps. Returns the first thing that a tool says, or "" if all are silent."""
    shutil.copy(source, copy)
    for step in steps:
        command = {OURS: ours, "patchelf": [patchelf]}.get(step.program) or [tool(step.program)]
        done = subprocess.run([*command, *step.flags, copy], capture_output=True, text=True, errors="replace")
        if done.returncode != 0 or done.stdout or done.stderr:
            return f"{step.program} exits with {done.returncode}: {done.stdout}{done.stderr}"
    return ""


def describe(steps):
    return " | ".join(" ".join([step.program, *(flag[:24] for flag in step.flags)]) for step in steps)


def move_headers_as_kpack_does(path):
    """AMD's splitter puts the header table in a last loadable segment, which holds no section."""
    data = bytearray(path.read_bytes())
    start, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    data += bytes(-len(data) % 4096)
    size = 56 * (count + 1)
    own = struct.pack("<II6Q", 1, 4, len(data), 0x100000, 0x100000, size, size, 4096)
    table = data[start : start + 56 * count] + own
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<H", data, 56, count + 1)
    path.write_bytes(data + table)
    return path

"""HIP extensions from the real compiler, and stand-ins for what cannot be installed."""

import hashlib
import json
import random
import struct
import subprocess
import sysconfig
import zlib
from pathlib import Path

from support.build import SUFFIX, compile_library
from support.tools import FIXTURES, run, tool
from support.wheels import make_wheel

TARGETS = ["gfx906", "gfx90a", "gfx1030"]


def hip_wheel(folder, name="small", *, sparse=False):
    """`small` links rocRAND; `big`, with `sparse`, also the 1.3 GB of rocSPARSE."""
    extension = Path(folder) / name / f"_ext{SUFFIX}"
    extension.parent.mkdir(parents=True, exist_ok=True)
    flags = [
        *(f"--offload-arch={target}" for target in TARGETS),
        f"-I{sysconfig.get_path('include')}",
        "-lrocrand",
    ]
    flags += ["-DWITH_ROCSPARSE", "-lrocsparse"] if sparse else []
    run("hipcc", "-O2", "-fPIC", "-shared", FIXTURES / "extension.hip", "-o", extension, *flags)
    return make_wheel(
        folder, name, {f"{name}/__init__.py": "from ._ext import *\n", f"{name}/{extension.name}": extension}
    )


def code_object(machine=0x3F, version=4):
    """The ELF header of a stand-in code object; gfx90a by default."""
    header = (
        b"\x7fELF\x02\x01\x01\x40"
        + bytes([version - 2])
        + bytes(7)
        + struct.pack("<HHI3QI", 3, 224, 1, 0, 0, 0, machine)
    )
    return header.ljust(128, b"\0")


def noise(seed, size):
    """Bytes that do not compress, as most of a real code object does not."""
    return random.Random(seed).randbytes(size)


def bundle(objects, alignment=4096):
    """A plain offload bundle of {target: bytes}."""
    entries = {
        "host-x86_64-unknown-linux": b"",
        **{f"hipv4-amdgcn-amd-amdhsa--{target}": data for target, data in objects.items()},
    }
    start = 32 + sum(24 + len(name) for name in entries)
    table, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, data in entries.items():
        body += bytes(-(start + len(body)) % alignment)
        table += struct.pack("<3Q", start + len(body), len(data), len(name)) + name.encode()
        body += data
    return table + body


def compress(plain, version, method="zstd"):
    stream = (
        zlib.compress(plain)
        if method == "zlib"
        else subprocess.run([tool("zstd"), "-c"], input=plain, capture_output=True).stdout
    )
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(stream), len(plain)),
        3: struct.pack("<QQ", 32 + len(stream), len(plain)),
    }
    return (
        b"CCOB"
        + struct.pack("<HH", version, method == "zstd")
        + sizes[version]
        + hashlib.md5(plain).digest()[:8]
        + stream
    )


def kpack_marker(path):
    return b"\x82\xabkernel_name\xa1k\xb2kpack_search_paths\x91\xd9" + bytes([len(path)]) + path.encode()


def embedded(section, name, data_file, flags="a"):
    return f'__asm__(".pushsection {section},\\"{flags}\\"\\n.p2align 12\\n{name}: .incbin \\"{data_file}\\"\\n.popsection");\nextern const char {name}[] __attribute__((visibility("hidden")));\n'


def fat_source(folder, bundles):
    """C that lays bundles and their wrappers out as clang does."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    code = ""
    for index, data in enumerate(bundles):
        file = Path(folder) / f"{hashlib.md5(data).hexdigest()}.bundle"
        file.write_bytes(data)
        code += embedded(".hip_fatbin", f"bundle{index}", file)
    rows = ", ".join(f"{{0x48495046, 1, bundle{index}, 0}}" for index in range(len(bundles)))
    kind = "struct { int magic, version; const char* bundle; void* spare; }"
    return (
        code + f'__attribute__((section(".hipFatBinSegment"), aligned(8))) {kind} wrappers[] = {{{rows}}};\n'
    )


def stand_in_fat_library(path, bundles, code="", **options):
    return compile_library(path, fat_source(Path(path).parent, bundles) + code, **options)


def stand_in_root(folder, release="6.3.3"):
    (Path(folder) / ".info").mkdir(parents=True)
    (Path(folder) / ".info/version").write_text(f"{release}-74\n")
    return Path(folder)


def stand_in_runtime(folder, major=6):
    """A HIP runtime that only counts its calls, with the comgr that the catalogue requires beside it."""
    compile_library(Path(folder) / "libamd_comgr.so.2", "int stand_in_comgr;")
    code = 'const char* opens = "Cannot open libamd_comgr.so.2."; static int calls; int count(void) { return ++calls; }'
    return compile_library(Path(folder) / f"libamdhip64.so.{major}", code, runpath="$ORIGIN")


# Compiles a kernel through the runtime that `small`, or whichever package is named, has loaded.
COMPILE_KERNEL = """
import ctypes, {package}
hip = ctypes.CDLL(next(line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "libamdhip64" in line and ".so." in line))
program, size = ctypes.c_void_p(), ctypes.c_size_t()
assert hip.hiprtcCreateProgram(ctypes.byref(program), b'extern "C" __global__ void k(int* x) {{ *x += 1; }}', b"k.cu", 0, None, None) == 0
assert hip.hiprtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--offload-arch={target}")) == 0
hip.hiprtcGetCodeSize(program, ctypes.byref(size))
code = ctypes.create_string_buffer(size.value)
hip.hiprtcGetCode(program, code)
print(code.raw[1:4].decode(), hex(code.raw[48]))
"""


def compare_gpus(rocwheel, wheel, folder, *, machines):
    """Holds a bundled wheel's view of the GPUs to its runtime's, on random machines made of the virtual GPU."""
    processors = ["gfx1030", "gfx1036", "gfx1100", "gfx1201"] * 2 + ["gfx1154"]
    arguments = (wheel.name.split("-")[0], machines, str(folder / "trials.json"), *processors)
    code = f"import runpy; runpy.run_path({str(FIXTURES / 'compare_gpus.py')!r})['main'](*{arguments!r})"
    rocwheel("trace", wheel, "--gfx", "gfx1100", "--timeout", "1800", "--run", code)
    trials = json.loads((folder / "trials.json").read_text())
    assert [trial for trial in trials if trial["expected"] != trial["seen"]] == []
    assert {0, 1, 2, 3} <= {len(trial["seen"]) for trial in trials}

"""run.py BUILD_FOLDER [SECONDS] [TARGET...]: seeds each target's corpus from source, and fuzzes it.

With "seeds" in place of SECONDS, each target gets its seeds once, whole and cut short. That needs no libFuzzer.
"""

import gzip
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import generated, gpu, kpack
from support.build import compile_library, compile_program, dll
from support.tools import run
from support.wheels import make_wheel

SMALL = ["-Os", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro"]


def elf_seeds(folder):
    script = folder / "versions"
    script.write_text("V_1 { global: *; };")
    v = compile_library(
        folder / "libv.so.1", "int v(void) { return 1; }", flags=[*SMALL, f"-Wl,--version-script={script}"]
    )
    code = '#include <stdio.h>\nint v(void); int m(void) { return puts("") + v(); }'
    yield v.read_bytes()
    for flags in (["-Wl,-z,pack-relative-relocs,--hash-style=sysv", "-mneeded"], ["-fuse-ld=lld"]):
        yield compile_library(
            folder / "libm.so", code, needs=[v], rpath="/x", flags=[*SMALL, *flags]
        ).read_bytes()
    yield compile_library(folder / "lib32.so", "int v;", flags=[*SMALL, "-m32", "-nostdlib"]).read_bytes()
    yield compile_program(
        folder / "program", "int main(void) { return 0; }", flags=["-s", "-no-pie"]
    ).read_bytes()
    yield gpu.stand_in_fat_library(
        folder / "libfat.so", [gpu.bundle({"gfx906": b"x" * 5000})], flags=SMALL
    ).read_bytes()


def shake_seeds(folder):
    """Small libraries that between them have each way to reach a function, a unit of device code and a blob."""
    ways = list(generated.WAYS)
    for index, (compiler, linker) in enumerate(generated.TOOLCHAINS):
        code = (
            generated.PRELUDE + 'extern "C" APART int inner() { return zero; } extern "C" void skipped() {}\n'
        )
        for number, way in enumerate(ways[index :: len(generated.TOOLCHAINS)]):
            support, call = generated.spell(way, number, "inner")
            code += f'{support}\nextern "C" int live{number}() {{ return {call}; }} int dead{number}() {{ return {call}; }}\n'
        flags = [*SMALL[:2], "-s", f"-fuse-ld={linker}", *(["-Wl,-z,noseparate-code"] * (linker == "bfd"))]
        yield compile_library(
            folder / "libways.so", code, flags=flags, compiler=compiler, language="c++"
        ).read_bytes()
    code = """
    void stub(void) {} void* handle = stub; void* live(void) { return &handle; } static void* unit;
    __attribute__((constructor)) static void start(void) {
      unit = __hipRegisterFatBinary(wrappers); __hipRegisterFunction(unit, &handle, "stub"); }
    static struct { char text[8]; int size; } header = {"BLOB", 8};
    void blob(void** text, void** size) { *text = header.text; *size = &header.size; }"""
    bundles = [gpu.bundle({"gfx906": b"x"}, alignment=8)]
    yield gpu.stand_in_fat_library(
        folder / "libunit.so", bundles, code, flags=[*SMALL, "-Wl,-Bsymbolic"]
    ).read_bytes()


def pe_seeds(folder):
    flags = ["-s", "-nostartfiles", "-Wl,-e,0,--build-id"]
    v = dll(folder / "v.dll", "int v(void) { return 1; }", flags=flags)
    yield (
        dll(folder / "m.dll", "int v(void); int m(void) { return v(); }", needs=[v], flags=flags).read_bytes()
        + b"overlay"
    )
    yield dll(
        folder / "d.dll", "int v(void); int m(void) { return v(); }", delayed={"v.dll": ["v"]}, flags=["-s"]
    ).read_bytes()


def stand_in_cuda_fat_binary():
    """Machine code for sm_90, and PTX for compute_80."""
    entries = b"".join(
        struct.pack("<HHIQ12xI16x8s", kind, 0x101, 48, 8, capability, b"code")
        for kind, capability in ((2, 90), (1, 80))
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle_seeds(_):
    yield stand_in_cuda_fat_binary()
    plain = gpu.bundle(
        {"gfx906": b"\x7fELF" * 20, "gfx90a:xnack-": b"b" * 80, "gfx11-generic": b"c"}, alignment=8
    )
    yield plain + bytes(3) + plain
    for version in (1, 2, 3):
        for method in ("zlib", "zstd"):
            yield gpu.compress(plain, version, method)
    yield gzip.compress(plain)
    yield b"text" + gpu.code_object() + gpu.bundle({"gfx90a": gpu.code_object()}, alignment=8)
    yield gpu.kpack_marker("../.kpack/a_@GFXARCH@.kpack")
    yield kpack.archive("gfx942", {"a#0": b"first", "a#1": b"second"})


def cache_seeds(folder):
    compile_library(folder / "lib/libv.so.1", "int v;")
    (folder / "ld.so.conf").write_text("/lib\n")
    for form in ("new", "compat"):
        run("/sbin/ldconfig", "-r", folder, "-f", "/ld.so.conf", "-C", "/cache", "-c", form)
        yield (folder / "cache").read_bytes()


def wheel_seeds(folder):
    for streamed in (False, True):
        yield make_wheel(
            folder, "a", {"a/x.txt": "text " * 50, "a-1.0.data/scripts/s": ""}, streamed=streamed
        ).read_bytes()
    yield b'Name: a\r\nTag: b\r\n c\r\n\r\n"a,""b",sha256=x,1\n'
    yield b'#!x\n(r"""doc""" \'a\');from __future__ import (a,\n b)\\\n\nx=1'


def manifest_seeds(_):
    edit = {
        "path": "a/ext.so",
        "original_path": "a/ext.so",
        "renamed": {"libw.so": "libw-1.so"},
        "soname": ["s"],
        "rpath": ["/r"],
    }
    library = {
        "path": "a.libs/libv-1.so",
        "place": "libv.so",
        "aliases": ["libv.so.1"],
        "data": {"a/ext.so": "../x"},
    }
    manifest = {
        "format": 1,
        "original": {"version": "1", "dist_info": "a-1.dist-info", "platforms": ["any"]},
        "edits": [edit],
        "vendored": [library],
        "added": ["a.libs/libv-1.so"],
        "insertions": [{"path": "a/__init__.py", "text": "a"}],
        "requirements": ["torch"],
    }
    yield json.dumps(manifest).encode()
    policy = {
        "files": ['[libraries.x]\naction = "external"\n'],
        "rules": [{"flag": "--exclude", "pattern": "x"}],
    }
    yield json.dumps({**manifest, "policy": policy}).encode()


def audit_seeds(folder):
    yield from elf_seeds(folder)
    yield from pe_seeds(folder)
    packed = gpu.compress(gpu.bundle({"gfx906": gpu.code_object(), "gfx90a": gpu.code_object()}), 3)
    code = 'const char* opens = "libother.so.1"; void PyInit_m(void) {}'
    yield gpu.stand_in_fat_library(folder / "libpacked.so", [packed], code, flags=SMALL).read_bytes()
    yield packed
    (folder / "cuda").write_bytes(stand_in_cuda_fat_binary())
    code = gpu.embedded(".nv_fatbin", "cuda", folder / "cuda")
    yield compile_library(folder / "libcuda.so", code, flags=SMALL).read_bytes()
    yield make_wheel(folder, "a", {"a/libv.so.1": folder / "libv.so.1"}, version="1", level=0).read_bytes()


SEEDS = {
    "audit": audit_seeds,
    "elf": elf_seeds,
    "shake": shake_seeds,
    "pe": pe_seeds,
    "bundles": bundle_seeds,
    "loader-cache": cache_seeds,
    "wheel": wheel_seeds,
    "manifest": manifest_seeds,
}


def replay(build, target):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = list(SEEDS[target](Path(scratch)))
        inputs = [seed[: len(seed) * quarters // 4] for seed in seeds for quarters in (1, 2, 3, 4)]
        files = [Path(scratch, f"input-{index}") for index in range(len(inputs))]
        for file, data in zip(files, inputs, strict=True):
            file.write_bytes(data)
        result = run(build / "bin/replay", *files, env={"FUZZ_TARGET": target, "PATH": scratch}, code=None)
    verdict = "nothing found" if result.returncode == 0 else f"FOUND:\n{result.stderr[:4000]}"
    print(f"{target}: {len(inputs)} inputs, {verdict}", flush=True)
    return result.returncode == 0


def fuzz(build, target, seconds):
    if seconds == "seeds":
        return replay(build, target)
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for index, seed in enumerate(SEEDS[target](Path(scratch))):
            (corpus / f"seed-{index}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-max_len=40000"]
    command = [
        build / "bin/fuzzer",
        corpus,
        *limits,
        "-print_final_stats=1",
        f"-artifact_prefix={build}/{target}-",
    ]
    # With no Python on PATH, an audit does not spend its time on that interpreter's installed packages.
    env = {**os.environ, "FUZZ_TARGET": target, "PATH": str(corpus)}
    result = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", result.stderr)
    verdict = (
        "nothing found"
        if result.returncode == 0
        else "FOUND:\n" + re.sub(r"(?m)^(#\d+\t|INFO|\tNEW).*\n", "", result.stderr)[:4000]
    )
    print(f"{target}: {runs[0] if runs else 0} runs, {verdict}", flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    duration = sys.argv[2] if len(sys.argv) > 2 else "600"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(
            not all(
                list(pool.map(lambda name: fuzz(Path(sys.argv[1]), name, duration), sys.argv[3:] or SEEDS))
            )
        )

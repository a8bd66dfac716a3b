"""A stand-in ROCm for three GPUs, and an extension module that tells which GPUs' files it finds."""

import random

from support import gpu
from support.build import calling, compile_library, compile_program, module, returning

GPUS = {"gfx90a": 0x3F, "gfx942": 0x4C, "gfx1100": 0x41}
TABLES = {"gfx90a": 3, "gfx942": 5, "gfx1100": 2}
# p.ext.f(): a bit for each GPU that the rocRAND has code for, and then how many tables the rocBLAS finds.
RESULTS = {"gfx90a": "104", "gfx942": "206", "gfx1100": "403", "gfx90a+gfx942": "309", "all": "711"}
CALL = "import p.ext; print(p.ext.f())"
PRELUDE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
static char* beside(char* name) {
  static char path[4096]; Dl_info info;
  dladdr(beside, &info); realpath(info.dli_fname, path); strcpy(strrchr(path, '/') + 1, name); return path;
}
"""
CODE_BITS = """
static int holds(char* name) { for (int i = 0; i < 400; i++) if (!strncmp(bundle0 + i, name, strlen(name))) return 1; return 0; }
int bits(void) { return holds("gfx90a") + 2 * holds("gfx942") + 4 * holds("gfx1100"); }
"""


def noise(size, seed):
    return random.Random(seed).randbytes(size)


def kernels(size):
    return gpu.bundle({name: gpu.code_object(machine) + noise(size, name) for name, machine in GPUS.items()})


def table_module(folder, number, size):
    """The module `table<number>`, with that many bytes that do not compress. Its f() gives the number."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "noise").write_bytes(noise(size, number))
    code = gpu.embedded(".rodata", "table", folder / "noise") + returning(number, "f")
    return module(folder, code, name=f"table{number}", suffix=".abi3.so")


def build_stand_in_rocm(folder, code_size=30_000, table_size=25_000):
    """hipBLAS has no code of its own, and needs a rocBLAS that has data. rocFFT runs a program."""
    lib = gpu.stand_in_root(folder / "rocm") / "lib"
    near = {"needs": [gpu.stand_in_runtime(lib)], "runpath": "$ORIGIN"}
    gpu.stand_in_fat_library(
        lib / "librocrand.so.1", [kernels(code_size)], "#include <string.h>" + CODE_BITS, **near
    )
    tables = 'int tables(void) { glob_t found = {0}; glob(beside("rocblas/library/*"), 0, 0, &found); return found.gl_pathc; }'
    rocblas = compile_library(lib / "librocblas.so.4", PRELUDE + tables, **near)
    compile_library(lib / "libhipblas.so.2", calling("tables", "blas"), needs=[rocblas], runpath="$ORIGIN")
    helped = 'int helped(void) { return system(beside("rocfft_rtc_helper")) == 0; }'
    gpu.stand_in_fat_library(lib / "librocfft.so.0", [kernels(code_size)], PRELUDE + helped, **near)
    compile_program(lib / "rocfft_rtc_helper", "int main() { return count() - 1; }", **near)
    data = [f"Tensile{n}_{name}.dat" for name, count in TABLES.items() for n in range(count)]
    (lib / "rocblas/library").mkdir(parents=True)
    for name in [*data, "TensileManifest.txt"]:
        (lib / "rocblas/library" / name).write_bytes(noise(table_size, name))
    for name in ("hip", "rocblas", "rocrand"):
        (folder / "rocm/share/doc" / name).mkdir(parents=True)
        (folder / "rocm/share/doc" / name / "LICENSE.md").write_text(f"The licence of {name}")
    needs = [lib / name for name in ("librocrand.so.1", "libhipblas.so.2", "librocfft.so.0")]
    module(
        folder,
        "int f(void) { return helped() ? 100 * bits() + blas() : -1; }",
        needs=needs,
        suffix=".abi3.so",
    )
    return folder / "rocm"

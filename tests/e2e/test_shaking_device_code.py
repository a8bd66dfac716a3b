"""--strip, --debug-dir and --shake on device code from the real compiler, and the rules for ROCm on stand-ins."""

import os
import re
import struct

import pytest
from support import gpu, kpack
from support.build import calling, compile_library, compile_program, returning
from support.shaking import holds, vendored
from support.tools import only, readelf, repair, rocwheel, run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 is shaken")

QUICK = ["--verify", "none"]
UNIT = """
#include <hip/hip_runtime.h>
%s
__global__ void kernel_of_@(int* x) { *x += 1; }
extern "C" void launch_@(int* x) { kernel_of_@<<<1, 1>>>(x); }
"""
UNITS = {
    "used": "",
    "unused": "",
    "variable": '__device__ int total; extern "C" void* address(void) { return (void*)&total; }',
    "managed": "__managed__ int shared = 1;",
}
# It prints what is registered with it, and reads each bundle as a runtime that defers nothing does.
STAND_IN_RUNTIME = r"""
void* __hipRegisterFatBinary(char** wrapper) { if (strncmp(wrapper[1], "__CLANG", 7)) abort(); return wrapper; }
void __hipRegisterFunction(void* unit, void* handle, char* name) { puts(name); }
void __hipRegisterVar() {} void __hipRegisterManagedVar() {} void __hipUnregisterFatBinary() {}
int __hipPushCallConfiguration() { return 0; } int __hipPopCallConfiguration() { return 0; }
int hipLaunchKernel() { return puts("launched"); }
"""


@pytest.fixture(scope="module")
def units(once):
    """A program on a library of four translation units, whose device code has DWARF."""

    def make(folder):
        for name, code in UNITS.items():
            (folder / f"{name}.hip").write_text(UNIT.replace("@", name) % code)
        flags = ["-O2", "-g", "-fPIC", "--offload-arch=gfx906", "--offload-arch=gfx90a"]
        run("hipcc", *flags, "-c", *(f"{name}.hip" for name in UNITS), cwd=folder)
        runtime = compile_library(folder / "lib/libstandin.so", STAND_IN_RUNTIME)
        objects = [str(folder / f"{name}.o") for name in UNITS]
        library = compile_library(
            folder / "lib/librocalution.so", "", needs=[*objects, runtime], runpath="$ORIGIN"
        )
        code = "void* address(); int main() { launch_used(0); return !address(); }"
        return compile_program(folder / "app/program", code, needs=[library], runpath=folder / "lib").parent

    return once("units", make)


def code_objects(library, folder):
    """Those of its plain bundles, each in a file."""
    data, files = library.read_bytes(), []
    for bundle in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", data):
        at = bundle.end() + 8
        for _ in range(struct.unpack_from("<Q", data, bundle.end())[0]):
            offset, size, length = struct.unpack_from("<3Q", data, at)
            at += 24 + length
            if size:
                files.append(folder / f"{library.name}-{len(files)}.co")
                files[-1].write_bytes(data[bundle.start() + offset :][:size])
    return files


def dwarf_size(path):
    return sum(
        int(size, 16) for size in re.findall(r"\.debug_\w+ +PROGBITS +\w+ \w+ (\w+)", readelf(path, "-S"))
    )


@pytest.mark.parametrize(("flags", "targets"), [([], 2), (["--gfx", "gfx90a"], 1)])
def test_a_dead_unit_loses_its_bundle_and_is_not_registered(units, tmp_path, flags, targets):
    output = repair(units, "--shake", *flags, *QUICK, to=tmp_path / "out")
    printed = run(output / "program").stdout
    assert (
        re.findall(r"kernel_of_([a-z]+)", printed) == ["used", "variable", "managed"]
        and "launched" in printed
    )
    objects = code_objects(vendored(output, "rocalution"), tmp_path)
    assert len(objects) == 3 * targets and not any(
        b"kernel_of_unused" in path.read_bytes() for path in objects
    )


def test_strip_empties_the_dwarf_of_device_code_and_nothing_else(units, tmp_path):
    output = repair(units, "--strip", "--debug-dir", tmp_path / "debug", *QUICK, to=tmp_path / "out")
    before = code_objects(units.parent / "lib/librocalution.so", tmp_path)
    after = code_objects(vendored(output, "rocalution"), tmp_path)
    assert len(before) == len(after) == 8
    kept = {path.read_bytes() for path in (tmp_path / "debug").rglob("*.debug")}
    for old, new in zip(before, after, strict=True):
        assert dwarf_size(old) > 0 == dwarf_size(new) and old.read_bytes() in kept
        shown = ["-l", "--syms", "-x.text", "-x.rodata", "-x.note"]
        assert readelf(old, *shown) == readelf(new, *shown)


@pytest.mark.parametrize("method", ["zstd", "zlib"])
def test_strip_does_so_in_compressed_bundles_and_the_cache_gives_the_same(units, tmp_path, method):
    code = code_objects(units.parent / "lib/librocalution.so", tmp_path)[0].read_bytes()
    packed = gpu.compress(gpu.bundle({"gfx906": code, "gfx90a": gpu.noise(1, 500)}), 3, method)
    library = gpu.stand_in_fat_library(tmp_path / "app/libfat.so", [packed])
    flags = ["--strip", "--cache-dir", tmp_path / "cache", *QUICK]
    cold, warm = (repair(library, *flags, to=tmp_path / name) / library.name for name in ("cold", "warm"))
    assert cold.read_bytes() == warm.read_bytes()
    run("objcopy", "-O", "binary", "-j.hip_fatbin", cold, tmp_path / "packed")
    for target in ("gfx906", "gfx90a"):
        flags = [
            f"--targets=hipv4-amdgcn-amd-amdhsa--{target}",
            f"--input={tmp_path}/packed",
            f"--output={tmp_path}/{target}",
        ]
        # This bundler reads version 2, whose sizes are half as wide.
        data = (tmp_path / "packed").read_bytes()
        if data[4] == 3:
            total, plain = struct.unpack_from("<QQ", data, 8)
            (tmp_path / "packed").write_bytes(
                b"CCOB\2\0" + data[6:8] + struct.pack("<II", total - 8, plain) + data[24:total]
            )
        run("clang-offload-bundler-19", "--unbundle", "--type=o", *flags)
    assert dwarf_size(tmp_path / "gfx906") == 0 and (tmp_path / "gfx90a").read_bytes() == gpu.noise(1, 500)


def test_gdb_finds_what_was_stripped_by_build_id(tmp_path):
    library = compile_library(
        tmp_path / "lib/libhiptensor.so", "\n\n" + returning(1), flags=["-g", "-Wl,--build-id"]
    )
    program = compile_program(
        tmp_path / "app/program", "int main() { return v(); }", needs=[library], runpath=library.parent
    )
    shipped = vendored(
        repair(program.parent, "--shake", "--debug-dir", tmp_path / "debug", *QUICK), "hiptensor"
    )

    def ask(folder):
        return run(
            "gdb",
            "-batch",
            "-nx",
            "-iex",
            f"set debug-file-directory {folder}",
            "-ex",
            "info line v",
            shipped,
        ).stdout

    assert "Line 3 of" in ask(tmp_path / "debug") and "Line 3 of" not in ask(tmp_path / "lib")


def test_debug_dir_is_refused_where_nothing_is_stripped(units, tmp_path):
    assert (
        "Add --strip or --shake"
        in rocwheel("repair", units, "--debug-dir", tmp_path, "-w", tmp_path, code=2).stderr
    )


def stand_in_app(folder, release, libraries, code):
    """A program on a stand-in ROCm. Each of `libraries` is a name, its code and whether the program links it."""
    root, built = gpu.stand_in_root(folder / "rocm", release), []
    for name, text, _ in libraries:
        built.append(compile_library(root / "lib" / name, text, needs=built[-1:], runpath="$ORIGIN"))
    needs = [path for path, (_, _, is_linked) in zip(built, libraries, strict=True) if is_linked]
    return compile_program(folder / "app/program", code, needs=needs, runpath=root / "lib").parent


@pytest.mark.parametrize(
    ("release", "calls", "types"),
    [
        ("7.2.4", ["rocblas_sgemm"], "SS"),
        ("7.2.4", ["rocblas_dtrsm", "rocblas_set_stream"], "DD SS"),
        ("7.2.4", ["rocblas_gemm_ex"], "DD HH SS"),
        ("7.2.4", ["rocblas_scal_ex"], "DD HH SS"),
        ("7.2.4", ["rocblas_unheard_of"], "DD HH SS"),
        ("7.3.0", ["rocblas_sgemm"], "DD HH SS"),
    ],
)
def test_tensiles_files_go_only_for_types_that_no_live_entry_point_takes(tmp_path, release, calls, types):
    names = ["sgemm", "dtrsm", "set_stream", "gemm_ex", "scal_ex", "unheard_of"]
    code = "".join(returning(number, f"rocblas_{name}") for number, name in enumerate(names))
    main = "int main() {" + "".join(f"{name}();" for name in calls) + "}"
    app = stand_in_app(tmp_path, release, [("librocblas.so.5", code, True)], main)
    (tmp_path / "rocm/lib/rocblas/library").mkdir(parents=True)
    for name in ("lazy", "Type_SS_Contraction", "Type_DD_Contraction", "Type_HH_Contraction"):
        (tmp_path / f"rocm/lib/rocblas/library/TensileLibrary_{name}_gfx942.dat").write_text(name)
    shipped = sorted(path.name for path in repair(app, "--shake", *QUICK).rglob("TensileLibrary_*"))
    assert re.findall(r"Type_(\w\w)", " ".join(shipped)) == types.split() and "lazy" in shipped[-1]


@pytest.mark.parametrize(
    ("release", "links_llvm", "started"),
    [("7.2.4", False, "AMDGPU"), ("7.2.4", True, "AMDGPU X86"), ("7.1.0", False, "AMDGPU X86")],
)
def test_llvms_other_targets_go_only_where_comgr_alone_uses_it(tmp_path, release, links_llvm, started):
    llvm = "".join(
        f'void LLVMInitialize{name}Target(void) {{ puts("{name}"); }}' for name in ("AMDGPU", "X86")
    )
    comgr = "void compile(void) { LLVMInitializeAMDGPUTarget(); LLVMInitializeX86Target(); }"
    libraries = [("libLLVM.so.22.1", llvm, links_llvm), ("libamd_comgr.so.3", comgr, True)]
    app = stand_in_app(tmp_path, release, libraries, "int main() { compile(); return 0; }")
    assert run(repair(app, "--shake", *QUICK) / "program").stdout.split() == started.split()


HIDDEN_CLASSES = """
namespace { struct Codec { virtual int id() { return 0x5A170002; } virtual ~Codec() {} }; }
void* make_codec() { return new Codec; }
static int add(int x) { return x + 1; } static int twice(int x) { return 2 * x; }
static int (*const steps[])(int) = {add, twice};
extern "C" int go(int x, long first, long last) { for (long c = first; c <= last; c++) x = steps[c - 10](x); return x; }
extern "C" int use_codec() { static void* volatile codec; codec = make_codec(); return 42; }
extern "C" int answer() { return 42; }
"""


@pytest.mark.parametrize(
    ("release", "name", "call", "stays"),
    [
        ("7.2.4", "libLLVM.so.22.1", "answer()", False),
        ("7.2.4", "libLLVM.so.22.1", "use_codec()", True),
        ("7.2.4", "libLLVM.so.20.1", "go(20, 10L, 11L)", True),
        ("7.3.0", "libLLVM.so.22.1", "go(20, 10L, 11L)", True),
    ],
)
def test_llvms_unnamed_vtables_go_only_in_the_build_that_was_confirmed(tmp_path, release, name, call, stays):
    folder = gpu.stand_in_root(tmp_path / "rocm", release) / "lib"
    llvm = compile_library(folder / name, HIDDEN_CLASSES, flags=["-O2"], compiler="g++", language="c++")
    comgr = compile_library(
        folder / "libamd_comgr.so.3", returning(call, "compile"), needs=[llvm], runpath="$ORIGIN"
    )
    program = compile_program(
        tmp_path / "app/program", calling("compile", "main"), needs=[comgr], runpath=folder
    )
    output = repair(program.parent, "--shake", *QUICK)
    run(output / "program", code=42)
    assert holds(vendored(output, "LLVM"), 0x5A170002) == stays


def packed_library(root, name, code, **options):
    """A library as AMD's kpack splitter leaves it, with its archive."""
    (root / ".kpack").mkdir(exist_ok=True)
    (root / f".kpack/{name}_gfx942.kpack").write_text("KPAK" + name)
    (root / name).write_bytes(gpu.kpack_marker(f"../.kpack/{name}_@GFXARCH@.kpack"))
    code += gpu.embedded(".rocm_kpack_ref", "marker", root / name)
    code += 'asm(".pushsection .hip_fatbin, \\"a\\", @nobits; .zero 8192; .popsection");'
    return compile_library(root / f"lib/lib{name}.so.1", code, runpath="$ORIGIN", **options)


def test_a_kpack_library_is_shaken_and_a_dead_ones_archives_go(tmp_path):
    root = gpu.stand_in_root(tmp_path / "rocm", "7.14.0")
    sparse = packed_library(root, "rocsparse", returning(1, "sparse"))
    rand = packed_library(root, "rocrand", returning(42) + calling("sparse", "unused"), needs=[sparse])
    program = compile_program(
        tmp_path / "app/program", calling("v", "main"), needs=[rand], runpath=rand.parent
    )
    output = repair(program.parent, "--shake", "--verify", "static")
    run(output / "program", code=42)
    assert [path.name for path in output.rglob("*_gfx942.kpack")] == ["rocrand_gfx942.kpack"]
    assert not list(output.rglob("librocsparse*"))


@pytest.mark.parametrize("index", [{}, {"format_version": 2}, {"dictionary": 0}, {"zstd_size": 4}])
def test_an_archive_loses_the_entries_that_nothing_registers_unless_its_form_is_unknown(
    units, tmp_path, index
):
    root = gpu.stand_in_root(tmp_path / "rocm", "7.14.0")
    runtime = compile_library(root / "lib/libstandin.so", STAND_IN_RUNTIME.replace("abort()", ""))
    needs = [*(str(units.parent / f"{name}.o") for name in ("variable", "unused", "used")), runtime]
    code = kpack.marker_source(tmp_path, "solver")
    library = compile_library(root / "lib/librocalution.so", code, needs=needs, runpath="$ORIGIN")
    entries = {**kpack.split(library, "solver", "gfx90a"), "other#0": gpu.noise(1, 100)}
    (root / ".kpack").mkdir()
    (root / ".kpack/all_gfx90a.kpack").write_bytes(kpack.archive("gfx90a", entries, **index))
    main = "int main() { launch_variable(0); launch_used(0); return 0; }"
    program = compile_program(tmp_path / "app/program", main, needs=[library], runpath=library.parent)
    output = repair(program.parent, "--shake", *QUICK)
    assert re.findall(r"kernel_of_([a-z]+)", run(output / "program").stdout) == ["variable", "used"]
    archive = only(output.rglob("all_gfx90a.kpack")).read_bytes()
    kept = [key for key, code in entries.items() if key.encode() in archive or kpack.frame(code) in archive]
    assert (
        kept == (list(entries) if index else ["solver#0", "solver#2"])
        and kpack.frame(entries["solver#2"]) in archive
    )


@pytest.mark.parametrize(("call", "stays"), [("", False), ("__hipGetPCH(&p, &n);", True), ("peek();", True)])
def test_hips_precompiled_headers_go_unless_something_reads_them(tmp_path, call, stays):
    header = (
        'asm(".data; pch: .ascii \\"CPCH and the rest\\"; end: .p2align 2; size: .long end - pch; .text");'
    )
    header += 'extern char pch[] __attribute__((visibility("hidden"))); extern int size __attribute__((visibility("hidden")));'
    code = header + "void __hipGetPCH(char** p, int* n) { *p = pch; *n = size; }"
    code += "int peek(void) { return pch[5]; }" if "peek" in call else calling("getpid", "hipInit")
    libraries = [("libamd_comgr.so.3", "", False), ("libamdhip64.so.7", code, True)]
    app = stand_in_app(
        tmp_path, "7.2.4", libraries, f"int main() {{ char* p; int n; {call or 'hipInit();'} return 0; }}"
    )
    output = repair(app, "--shake", *QUICK)
    run(output / "program")
    assert (b"CPCH and the rest" in vendored(output, "amdhip64").read_bytes()) == stays

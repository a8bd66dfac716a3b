"""Layouts that have broken other editors. readelf, pyelftools and the real loader judge."""

import os
import struct
import zipfile

import pytest
from elftools.elf.elffile import ELFFile
from support.build import calling, compile_library, compile_program, returning
from support.later_tools import move_headers_as_kpack_does
from support.tools import PROGRAM, audit, call, linkage, peak_memory, python, readelf, repair, rocwheel, run

LONG = "/" + "r" * 299
THROWS = 'int g() { throw 7; } extern "C" int f() { static char bss[3000]; try { return g(); } catch (int n) { return n + bss[2999]; } }'


def grow(path, *, step=0, soname=True):
    rocwheel(
        "patch",
        "--set-rpath",
        LONG + "x" * step,
        *(["--set-soname", f"lib{'s' * (60 + step)}.so"] if soname else []),
        path,
    )
    assert linkage(path)["RUNPATH"] == LONG + "x" * step
    readelf(path, "-a")
    check_segments(path)
    return path


def segments(path, kind="PT_LOAD"):
    with path.open("rb") as file:
        return [segment.header for segment in ELFFile(file).iter_segments(kind)]


def check_segments(path):
    loads = segments(path)
    for load in loads:
        assert (load.p_offset - load.p_vaddr) % load.p_align == 0
        assert load.p_offset + load.p_filesz <= path.stat().st_size
    assert [load.p_vaddr for load in loads] == sorted(load.p_vaddr for load in loads)
    for table in segments(path, "PT_PHDR"):
        assert any(
            load.p_offset <= table.p_offset <= load.p_offset + load.p_filesz - table.p_filesz
            for load in loads
        )


def notes(path):
    """As the loader finds them, by their segments, and as readelf does, by their sections."""
    found = [*segments(path, "PT_NOTE"), *segments(path, "PT_GNU_PROPERTY")]
    contents = [(path.read_bytes()[note.p_offset :][: note.p_filesz], note.p_align) for note in found]
    assert all(note.p_vaddr % note.p_align == 0 for note in found)
    return contents, sorted(readelf(path, "-n").splitlines())


def versioned_pair(folder, **options):
    (folder / "map").write_text("V_1 { global: v; };")
    v = compile_library(folder / "libv.so", returning(1), flags=[f"-Wl,--version-script={folder}/map"])
    return v, compile_library(
        folder / "ext.so",
        calling("v") + 'int puts(); int g() { return puts(""); }',
        needs=[v],
        rpath="$ORIGIN",
        **options,
    )


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("strip", ["strip", "llvm-strip-19"])
def test_survives_a_later_strip(tmp_path, linker, strip):
    library = compile_library(
        tmp_path / "lib.so", THROWS, compiler="g++", language="c++", flags=[f"-fuse-ld={linker}"]
    )
    for step in range(3):
        grow(library, step=step)
    run(strip, "-s", library)
    assert call(library) == 7
    assert call(grow(library, step=9)) == 7


@pytest.mark.parametrize("page", [0x10000, 0x200000])
def test_new_segment_keeps_the_alignment_and_shares_no_page(tmp_path, page):
    library = grow(
        compile_library(tmp_path / "lib.so", returning(3, "f"), flags=[f"-Wl,-z,max-page-size={page}"])
    )
    *_, last, new = segments(library)
    assert new.p_align == page
    assert new.p_vaddr // page > (last.p_vaddr + last.p_memsz) // page
    assert call(library) == 3


def test_version_needs_follow_a_rename(tmp_path):
    v, ext = versioned_pair(tmp_path)
    rocwheel("patch", "--set-soname", "libw.so", "--output", tmp_path / "libw.so", v)
    v.unlink()
    rocwheel("patch", "--replace-needed", "libv.so", "libw.so", ext)
    assert "File: libw.so" in readelf(ext, "-V")
    assert call(ext) == 1


@pytest.mark.parametrize("removed", [["libv.so"], ["libc.so.6"], ["libv.so", "libc.so.6"]])
def test_version_needs_go_with_a_removed_library(tmp_path, removed):
    v, ext = versioned_pair(tmp_path)
    rocwheel("patch", *(word for name in removed for word in ("--remove-needed", name)), ext)
    assert not any(name in readelf(ext, "-a") for name in removed)
    v.rename(tmp_path / "other.so")
    code = f"import ctypes; ctypes.CDLL('{tmp_path}/other.so', ctypes.RTLD_GLOBAL); print(ctypes.CDLL('{ext}').f())"
    assert python([], code) == "1"


def test_several_edits_at_once(tmp_path):
    a, b = (compile_library(tmp_path / f"lib{name}.so", "") for name in "ab")
    ext = compile_library(tmp_path / "ext.so", "", needs=[a, b])
    flags = "--set-soname s.so --force-rpath --set-rpath /p:/q --replace-needed liba.so libaaaa.so --replace-needed libb.so c.so --add-needed d.so"
    rocwheel("patch", *flags.split(), ext)
    assert linkage(ext) == {
        "SONAME": "s.so",
        "RPATH": "/p:/q",
        "NEEDED": ["d.so", "libaaaa.so", "c.so", "libc.so.6"],
    }


def test_notes_stay(tmp_path):
    note = '__asm__(".section .note.{0},\\"a\\",@note; .balign {0}; .long 4, 8, 1; .asciz \\"XYZ\\"; .quad 7; .text");'
    library = compile_library(tmp_path / "lib.so", note.format(4) + note.format(8), flags=["-Wl,--build-id"])
    before = notes(library)
    assert notes(grow(library)) == before


def test_code_right_after_the_headers(tmp_path):
    (tmp_path / "script").write_text(
        "SECTIONS { . = SIZEOF_HEADERS; .init : { *(.init) } .text : { *(.text*) } . = ALIGN(4096); .data : { *(.data) } }"
    )
    code = "int n; __attribute__((constructor)) static void start(void) { n = 8; } int f(void) { return n; }"
    library = compile_library(
        tmp_path / "lib.so",
        code,
        flags=["-fuse-ld=lld", f"-Wl,-T,{tmp_path}/script,-z,norelro,--no-rosegment"],
    )
    assert call(grow(library)) == 8


def test_old_dynamic_section_stays_valid(tmp_path):
    code = "extern long _DYNAMIC[]; int f(void) { return _DYNAMIC[0]; }"
    library = compile_library(tmp_path / "lib.so", code, flags=["-fuse-ld=lld"])
    before = call(library), segments(library, "PT_DYNAMIC")[0].p_vaddr
    assert call(grow(library)) == before[0]
    assert segments(library, "PT_DYNAMIC")[0].p_vaddr != before[1]


@pytest.mark.parametrize(
    "flags", [["-no-pie"], ["-pie"], ["-no-pie", "-fuse-ld=lld"], ["-pie", "-fuse-ld=lld"]]
)
def test_programs(tmp_path, flags):
    program = compile_program(
        tmp_path / "hello", 'char bss[99999]; int main() { return puts("hello") < 0; }', flags=flags
    )
    first = segments(program)[0]
    grow(program, soname=False)
    loader = tmp_path / ("ld" * 40)
    loader.symlink_to(rocwheel("patch", "--print-interpreter", program).stdout.strip())
    rocwheel("patch", "--set-interpreter", loader, program)
    assert run(program).stdout == "hello\n"
    assert str(loader) in readelf(program, "-l")
    assert segments(program)[0] == first
    table, dynamic = segments(program, "PT_PHDR")[0], segments(program, "PT_DYNAMIC")[0]
    assert (
        table.p_vaddr - table.p_offset == first.p_vaddr - first.p_offset
    )  # What kernels before 5.18 assume.
    assert (
        next(load for load in segments(program) if 0 <= dynamic.p_vaddr - load.p_vaddr < load.p_memsz).p_flags
        & 2
    )


def test_headers_that_another_tool_has_moved(tmp_path):
    library = compile_library(tmp_path / "lib.so", returning(4, "f"))
    move_headers_as_kpack_does(library)
    assert call(grow(library)) == 4


@pytest.mark.parametrize("is_program", [False, True])
def test_repeated_edits_level_off(tmp_path, is_program):
    path = tmp_path / "file"
    compile_program(path, "int main() {}", flags=["-no-pie"]) if is_program else compile_library(
        path, returning(5, "f")
    )
    shapes = []
    for turn in range(100):
        rocwheel(
            "patch",
            "--set-rpath" if is_program else "--set-soname",
            ["/first" * 9, "/second"][turn % 2],
            path,
        )
        shapes.append((path.stat().st_size, len(segments(path))))
    assert set(shapes[2:]) == set(shapes[:2])
    assert run(path).returncode == 0 if is_program else call(path) == 5


def extend_sparsely(library, size):
    """Moves the section table to the end of a file of that size."""
    data = library.read_bytes()
    start = struct.unpack_from("<Q", data, 40)[0]
    with library.open("r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<Q", size), 40)
        os.pwrite(file.fileno(), data[start:], size)
    return library


@pytest.mark.heavy
def test_huge_file_in_little_memory(tmp_path):
    library = extend_sparsely(compile_library(tmp_path / "lib.so", returning(6, "f")), 5 << 30)
    before = library.stat().st_size
    assert peak_memory(PROGRAM, "patch", "--set-rpath", LONG, library) < 50
    assert library.stat().st_size - before < 8192
    assert linkage(library)["RUNPATH"] == LONG
    assert call(library) == 6


def test_huge_bss_does_not_grow_the_file(tmp_path):
    library = compile_library(
        tmp_path / "lib.so", "char big[4L << 30];" + returning(6, "f"), flags=["-mcmodel=large"]
    )
    before = library.stat().st_size
    assert call(grow(library)) == 6
    assert library.stat().st_size - before < 8192


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie", "-pie -fuse-ld=lld", "-no-pie -fuse-ld=gold", "-pie -fcf-protection -mneeded"],
)
def test_huge_bss_does_not_grow_a_program(tmp_path, flags):
    code = "char big[300 << 20]; int main(int n) { big[n] = 1; return big[9] + big[sizeof big - 1]; }"
    program = compile_program(tmp_path / "app", code, flags=[*flags.split(), "-Wl,--build-id"])
    before, size, first = notes(program), program.stat().st_size, segments(program)[0]
    for step in range(3):
        run(grow(program, step=step, soname=False))
        assert program.stat().st_size - size < 8192 and notes(program) == before
        table = segments(program, "PT_PHDR")[0]
        assert table.p_vaddr - table.p_offset == first.p_vaddr - first.p_offset  # For kernels before 5.18.
    for strip in ("strip", "llvm-strip-19"):
        run(strip, "-o", tmp_path / "stripped", program)
        run(tmp_path / "stripped")


# Three ways in which single-file programs find what was appended to them.
FINDS_PAYLOAD = {
    "from the end": "fseek(f, -15, SEEK_END);",
    "by an offset in its last bytes": "long at; fseek(f, -8, SEEK_END); fread(&at, 8, 1, f); fseek(f, at, 0);",
    "after the section table": "Elf64_Ehdr h; fread(&h, 64, 1, f); fseek(f, h.e_shoff + 64 * h.e_shnum, 0);",
}


@pytest.mark.parametrize("way", FINDS_PAYLOAD)
def test_a_program_still_finds_its_payload(tmp_path, way):
    code = '#include <elf.h>\n#include <stdio.h>\nint main() { FILE* f = fopen("/proc/self/exe", "r"); char text[8] = {0}; '
    code += FINDS_PAYLOAD[way] + " fread(text, 7, 1, f); puts(text); return v(); }"
    v = compile_library(tmp_path / "v/libv.so", returning(0))
    program = compile_program(tmp_path / "in/app", code, needs=[v], rpath=v.parent)
    program.write_bytes(program.read_bytes() + b"payload" + struct.pack("<Q", program.stat().st_size))
    for flags in ([], ["--strip"]):
        assert run(repair(program, *flags) / "app").stdout == "payload\n"
    sizes = set()
    for letter in "abc":
        rocwheel("patch", "--set-rpath", f"{v.parent}:/{letter * 99}", program)
        assert run(program).stdout == "payload\n"
        sizes.add(program.stat().st_size)
    assert len(sizes) == 1


def test_what_is_appended_after_an_edit_or_to_a_library_stays_at_the_end(tmp_path):
    library = grow(compile_library(tmp_path / "lib.so", returning(2, "f")))
    with zipfile.ZipFile(library, "a") as archive:
        archive.writestr("footer", "text")
    with zipfile.ZipFile(grow(library, step=1)) as archive:
        assert archive.read("footer") == b"text"
    assert call(library) == 2


def change_segments(path, change):
    """`change` gets the header table as lists of type, flags, offset, address, physical, sizes and alignment."""
    data = bytearray(path.read_bytes())
    start, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    table = [list(struct.unpack_from("<II6Q", data, start + 56 * n)) for n in range(count)]
    change(table)
    data[start : start + 56 * count] = b"".join(struct.pack("<II6Q", *entry) for entry in table)
    path.write_bytes(data)


def section(path, name):
    with path.open("rb") as file:
        return ELFFile(file).get_section_by_name(name).header


def set_tag(path, name, value):
    with path.open("r+b") as file:
        dynamic = ELFFile(file).get_section_by_name(".dynamic")
        index = [tag.entry.d_tag for tag in dynamic.iter_tags()].index(name)
        os.pwrite(file.fileno(), struct.pack("<Q", value), dynamic["sh_offset"] + 16 * index + 8)


def cut_first_segment(path, within, *, second_half):
    """Ends the first segment in the middle of a section. The rest takes a note's entry, or is left to slack."""
    at = section(path, within).sh_offset + 8

    def change(table):
        first = next(entry for entry in table if entry[0] == 1)
        if second_half:
            table.remove(next(entry for entry in table if entry[0] == 4))
            rest = [1, 4, at, at, at, first[5] - at, first[5] - at, 4096]
            table.insert(table.index(first) + 1, rest)
        first[5] = first[6] = at

    change_segments(path, change)


def claim_huge_sections(path):
    data = bytearray(path.read_bytes())
    start, count = struct.unpack_from("<Q", data, 40)[0], struct.unpack_from("<H", data, 60)[0]
    for index in range(1, count):
        struct.pack_into("<Q", data, start + 64 * index + 32, 1 << 62)
    path.write_bytes(data)


ODDITIES = {
    **{
        f"{name} in two segments": lambda path, name=name: cut_first_segment(path, name, second_half=True)
        for name in (".gnu.hash", ".dynsym", ".dynstr", ".gnu.version_r", ".rela.dyn")
    },
    "tables in the slack of a page": lambda path: cut_first_segment(path, ".dynsym", second_half=False),
    "too small a DT_STRSZ": lambda path: set_tag(path, "DT_STRSZ", 1),
    "too large a DT_STRSZ": lambda path: set_tag(path, "DT_STRSZ", 1 << 40),
    "sections that pass the end": claim_huge_sections,
    "addresses at the top": lambda path: None,
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_what_the_loader_runs_is_read_and_edited(tmp_path, oddity):
    top = ["-Wl,-Ttext-segment=0xffffffffff700000"] if oddity == "addresses at the top" else []
    v = compile_library(tmp_path / "v/libv.so", returning(1))
    code = calling("v") + 'int g() { return puts("libother.so"); }'
    library = compile_library(tmp_path / "in/libodd.so", code, needs=[v], rpath=v.parent, flags=top)
    ODDITIES[oddity](library)
    assert call(library) == 1
    assert not [
        finding for finding in audit(library, timeout=60)["findings"] if finding["severity"] == "error"
    ]
    repaired = repair(library)
    v.unlink()
    assert call(repaired / "libodd.so") == 1


def test_addresses_symbols_and_debug_lines_stay(tmp_path):
    library = compile_library(
        tmp_path / "libt.so", "__thread int t = 9;\nint g(void) {\n return t;\n}", flags=["-g"]
    )
    user = compile_library(
        tmp_path / "user.so",
        "extern __thread int t; int f(void) { return t; }",
        needs=[library],
        rpath="$ORIGIN",
    )

    def facts():
        address = run("nm", library).stdout.split(" T g")[0].split()[-1]
        symbols = run("objdump", "-tT", library).stdout  # It names their sections, whose numbers may change.
        return symbols, readelf(library, "-x", ".text"), run("addr2line", "-e", library, address).stdout

    before = facts()
    grow(library)
    assert facts() == before
    assert call(user) == 9


@pytest.mark.heavy
def test_cost_does_not_follow_the_relocation_count(tmp_path):
    table = (
        '__asm__(".data; table: .rept 3100000; .quad target; .endr; last = . - 8; target: .long 11; .text");'
    )
    library = compile_library(
        tmp_path / "lib.so",
        table + 'extern int* last __attribute__((visibility("hidden"))); int f(void) { return *last; }',
    )
    assert peak_memory(PROGRAM, "patch", "--set-rpath", LONG, library) < 50
    assert call(library) == 11


def test_executable_stack(tmp_path):
    library = compile_library(tmp_path / "lib.so", returning(1, "f"), flags=["-Wl,-z,execstack"])
    assert rocwheel("patch", "--print-execstack", library).stdout == "execstack: X\n"
    rocwheel("patch", "--clear-execstack", library)
    assert segments(library, "PT_GNU_STACK")[0].p_flags == 6
    rocwheel("patch", "--set-execstack", library)
    assert segments(library, "PT_GNU_STACK")[0].p_flags == 7


def test_no_section_headers(tmp_path):
    _, ext = versioned_pair(tmp_path)
    run("llvm-objcopy-19", "--strip-sections", ext)
    rocwheel("patch", "--add-rpath", LONG, ext)
    assert linkage(ext)["RUNPATH"] == f"$ORIGIN:{LONG}"
    assert call(ext) == 1


@pytest.mark.parametrize(
    "target",
    ["i386-linux-gnu", "powerpc-linux-gnu", "powerpc64-linux-gnu", "s390x-linux-gnu", "riscv64-linux-gnu"],
)
def test_other_classes_and_byte_orders(tmp_path, target):
    options = {"compiler": "clang-19", "flags": [f"--target={target}", "-nostdlib", "-fuse-ld=lld"]}
    ext = compile_library(
        tmp_path / "ext.so",
        calling("v"),
        needs=[compile_library(tmp_path / "libv.so", returning(1), **options)],
        **options,
    )
    rocwheel("patch", "--replace-needed", "libv.so", "libwider.so", grow(ext))
    assert linkage(ext)["NEEDED"] == ["libwider.so"]


@pytest.mark.parametrize(
    "flags",
    [
        "--set-rpath /a",
        "--force-rpath --add-rpath /a",
        "--remove-rpath",
        "--shrink-rpath",
        "--shrink-rpath --allowed-rpath-prefixes /nowhere",
        "--add-needed b.so --add-needed a.so --remove-needed libv.so",
        "--replace-needed absent.so x.so --set-soname x.so",
        "--page-size 65536 --set-rpath /" + "a" * 99,
    ],
)
def test_agrees_with_patchelf(tmp_path, flags):
    v = compile_library(tmp_path / "v/libv.so", returning(1))
    ext = compile_library(tmp_path / "ext.so", calling("v"), needs=[v], rpath=f"/gone:$ORIGIN/x:{v.parent}")
    link = tmp_path / "patchelf"
    link.symlink_to(PROGRAM)
    for program, output in ((link, "ours"), ("patchelf", "theirs")):
        run(program, *flags.split(), "--output", tmp_path / output, ext)
    assert linkage(tmp_path / "ours") == linkage(tmp_path / "theirs")
    for flag in ("--print-rpath", "--print-soname", "--print-needed", "--print-execstack"):
        assert run(link, flag, tmp_path / "ours").stdout == run("patchelf", flag, tmp_path / "theirs").stdout


def test_patch_refuses_other_flags_by_name_and_keeps_mode_and_links(tmp_path):
    library = compile_library(tmp_path / "lib.so.1", "")
    library.chmod(0o751)
    (tmp_path / "lib.so").symlink_to("lib.so.1")
    assert (
        "--rename-dynamic-symbols"
        in rocwheel("patch", "--rename-dynamic-symbols", "map", library, code=1).stderr
    )
    rocwheel("patch", "--set-rpath", "/a", tmp_path / "lib.so")
    assert linkage(library)["RUNPATH"] == "/a"
    assert library.stat().st_mode & 0o777 == 0o751
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lib.so", "lib.so.1"]

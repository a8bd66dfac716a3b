"""--strip on host code. GNU strip, readelf, gdb and the real loader judge."""

import shutil

import pytest
from elftools.elf.elffile import ELFFile
from support.build import compile_library, compile_program, returning
from support.later_tools import move_headers_as_kpack_does
from support.tools import call, readelf, repair, run

QUICK = ["--verify", "none"]
# Enough debug data for whole pages of it to lie before a segment that another tool appends.
CODE = "".join(f"struct s{n} {{ int member{n}; }} s{n};" for n in range(300)) + returning(7, "f")


def strip(path, *flags):
    """No program can be found, so none is run."""
    return repair(path, "--strip", *QUICK, *flags, env={"PATH": "/nowhere"}) / path.name


def loaded(path):
    """Each loaded section's address and bytes, but for the symbols, which name their sections by number."""
    with path.open("rb") as file:
        sections = [each for each in ELFFile(file).iter_sections() if each["sh_flags"] & 2]
        return {each.name: (each["sh_addr"], each.name == ".dynsym" or each.data()) for each in sections}


def patchelf_twice(path):
    run("patchelf", "--set-soname", "lib" + "s" * 99, path)
    run("patchelf", "--add-needed", "libm.so.6", path)
    run("patchelf", "--add-needed", "libdl.so.2", path)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_it_leaves_what_gnu_strip_does(tmp_path, linker):
    library = compile_library(tmp_path / "lib.so", CODE, flags=["-g", f"-fuse-ld={linker}"])
    ours, theirs = strip(library), tmp_path / "theirs.so"
    run("strip", "-s", "-o", theirs, library)
    with ours.open("rb") as one, theirs.open("rb") as other:
        names = [{each.name for each in ELFFile(file).iter_sections()} for file in (one, other)]
    assert names[0] == names[1] and ours.stat().st_size <= theirs.stat().st_size * 1.01
    assert loaded(ours) == loaded(library) and call(ours) == 7
    readelf(ours, "-a")


@pytest.mark.parametrize("edit", [patchelf_twice, move_headers_as_kpack_does])
def test_what_another_tool_has_laid_out(tmp_path, edit):
    library = compile_library(tmp_path / "lib.so", CODE, flags=["-g"])
    edit(library)
    stripped = strip(library)
    assert call(stripped) == 7 and loaded(stripped) == loaded(library)
    assert b"member299" not in stripped.read_bytes() and b"member299" in library.read_bytes()
    assert stripped.stat().st_size < library.stat().st_size - 16_000


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "i386-linux-gnu", "s390x-linux-gnu"])
def test_other_architectures(tmp_path, target):
    flags = ["-g", f"--target={target}", "-nostdlib", "-fuse-ld=lld"]
    library = compile_library(tmp_path / "lib.so", CODE, compiler="clang-19", flags=flags)
    stripped = strip(library)
    listing = readelf(stripped, "-a")
    assert ".symtab" not in listing and ".debug_info" not in listing and loaded(stripped) == loaded(library)


@pytest.mark.parametrize("kind", ["-static", "-no-pie", "-Wl,--emit-relocs"])
def test_programs_and_a_section_that_they_may_read(tmp_path, kind):
    code = '__asm__(".section .mine; .asciz \\"payload\\"; .text"); int main() { return 7; }'
    stripped = strip(compile_program(tmp_path / "app", code, flags=["-g", kind]))
    run(stripped, code=7)
    assert "payload" in readelf(stripped, "-p", ".mine") and ".symtab" not in readelf(stripped, "-S")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_gdb_stops_in_a_stripped_and_edited_library(tmp_path, linker):
    flags = ["-g", "-Wl,--build-id", f"-fuse-ld={linker}"]
    code = "static int answer = 41;\nint v(int more) {\n  return answer + more;\n}"
    library = compile_library(tmp_path / "v/libv.so", code, flags=flags)
    program = compile_program(
        tmp_path / "app", "int main() { return v(1); }", needs=[library], rpath=library.parent, flags=flags
    )
    stripped = strip(program, "--debug-dir", tmp_path / "debug")
    shutil.rmtree(library.parent)
    steps = ["set breakpoint pending on", "break v", "run", "print answer", "backtrace"]
    settings = ["-batch", "-nx", "-iex", f"set debug-file-directory {tmp_path}/debug"]
    said = run("gdb", *settings, *(word for step in steps for word in ("-ex", step)), stripped)
    assert "v (more=1) at <stdin>:3" in said.stdout and "$1 = 41" in said.stdout
    assert "in main () at <stdin>:1" in said.stdout and "section" not in said.stderr

"""Small binaries, built from source."""

import sysconfig
from pathlib import Path

from support.tools import run

AT_LOAD = "__attribute__((constructor)) static void start(void) {{ {}; }}\n"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
# The tests' C leaves declarations out, which GCC 14 refuses by default.
TERSE_C = ["-std=gnu17", "-Wno-implicit", "-Wno-int-conversion", "-Wno-incompatible-pointer-types"]
MINGW = "x86_64-w64-mingw32-"

# The limited API, declared here, so that the same text compiles for any platform with no headers.
MODULE = """
typedef struct { const char* name; void* (*call)(void*, void*); int flags; const char* doc; } Method;
typedef struct { long long references; void *type, *init; long long index; void* copy; const char *name, *doc;
                 long long size; Method* methods; void* unused[4]; } Definition;
void* PyModule_Create2(Definition*, int);
void* PyLong_FromLong(long);
static void* wrapped(void* self, void* none) { return PyLong_FromLong(f()); }
static Method methods[] = {{"f", wrapped, 4, 0}, {0}};
static Definition definition = {1, 0, 0, 0, 0, "@", 0, -1, methods};
void* PyInit_@(void) { return PyModule_Create2(&definition, 3); }
"""


def returning(value, name="v"):
    return f"int {name}(void) {{ return {value}; }}\n"


def calling(callee, name="f"):
    return f"int {callee}(void); int {name}(void) {{ return {callee}(); }}\n"


def compile_program(
    path, code, *, needs=(), rpath=None, runpath=None, flags=(), compiler="gcc", language="c"
):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    words = [
        compiler,
        "-w",
        *(TERSE_C if language == "c" else []),
        "-x",
        language,
        "-",
        "-x",
        "none",
        "-o",
        path,
        "-Wl,--no-as-needed",
        *needs,
        *flags,
    ]
    words += [f"-Wl,-rpath-link,{Path(need).parent}" for need in needs if isinstance(need, Path)]
    if rpath is not None:
        words += ["-Wl,--disable-new-dtags", "-Xlinker", f"-rpath={rpath}"]
    if runpath is not None:
        words += ["-Wl,--enable-new-dtags", "-Xlinker", f"-rpath={runpath}"]
    run(*words, input=code)
    return path


def compile_library(path, code, *, soname=None, flags=(), **options):
    soname = Path(path).name if soname is None else soname
    named = ["-Xlinker", f"-soname={soname}"] if soname else []
    return compile_program(path, code, flags=["-shared", "-fPIC", *named, *flags], **options)


def module(folder, code, *, name="ext", suffix=SUFFIX, **options):
    """An extension module whose f() returns what the C function f() in `code` does."""
    return compile_library(
        Path(folder) / f"{name}{suffix}", code + MODULE.replace("@", name), soname="", **options
    )


def import_library(folder, name, symbols, *, delayed=False):
    definition = Path(folder) / f"{name}.def"
    definition.parent.mkdir(parents=True, exist_ok=True)
    definition.write_text(f'LIBRARY "{name}"\nEXPORTS\n' + "\n".join(symbols) + "\n")
    library = definition.with_suffix(".delayed.a" if delayed else ".a")
    run(MINGW + "dlltool", "-d", definition.name, "-y" if delayed else "-l", library.name, cwd=folder)
    return library


def windows_program(path, code, *, needs=(), imports=None, delayed=None, flags=()):
    """`imports` and `delayed` map the names of DLLs that need not exist to their symbols."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    libraries = [
        import_library(path.parent / "lib", name, symbols) for name, symbols in (imports or {}).items()
    ]
    libraries += [
        import_library(path.parent / "lib", name, symbols, delayed=True)
        for name, symbols in (delayed or {}).items()
    ]
    run(MINGW + "gcc", "-w", "-x", "c", "-", "-x", "none", "-o", path, *needs, *libraries, *flags, input=code)
    return path


def dll(path, code, *, flags=(), **options):
    return windows_program(path, code, flags=["-shared", *flags], **options)


def pyd(folder, code, *, name="ext", imports=None, **options):
    imports = {"python3.dll": ["PyModule_Create2", "PyLong_FromLong"], **(imports or {})}
    return dll(Path(folder) / f"{name}.pyd", code + MODULE.replace("@", name), imports=imports, **options)

"""A vendored library is renamed, and code may still ask for it under the names that it had."""

import shutil
import tomllib

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.tools import python, repair, rocwheel, run
from support.wheels import install, package, vendored

# The name is in no file as a whole.
OPENS = """#include <dlfcn.h>
#include <stdio.h>
int opens(char* stem, char* version) {
  char name[99]; sprintf(name, "lib%s.so%s", stem, version);
  int (*count)(void) = dlsym(dlopen(name, RTLD_NOW) ?: dlopen("libm.so.6", RTLD_NOW), "v");
  return count ? count() : 0;
}
"""
COUNTS = "int v(void) { static int calls; return ++calls; }"


@pytest.fixture
def rocm(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    compile_library(lib / "librocfft.so.0", COUNTS)
    return lib


def test_c_code_opens_the_one_copy_under_each_name(tmp_path, rocm):
    linking = module(tmp_path, calling("v"), needs=[rocm / "librocfft.so.0"], rpath=rocm)
    code = OPENS + 'int f(void) { opens("rocfft", ".0"); return opens("rocfft", ""); }'
    repaired = repair(package(tmp_path, "p", linking, module(tmp_path, code, name="opener")))
    shutil.rmtree(rocm)
    assert python(install(repaired), "from p import ext, opener; print(ext.f(), opener.f())") == "1 3"
    # With nothing that could ask, there is no second name.
    compile_library(rocm / "librocfft.so.0", COUNTS)
    assert len(vendored(repair(package(tmp_path, "q", linking)))) == 1


def test_a_program_does_too(tmp_path, rocm):
    code = OPENS + 'int main() { v(); return opens("rocfft", ".0"); }'
    compile_program(tmp_path / "app/tool", code, needs=[rocm / "librocfft.so.0"], rpath=rocm)
    repaired = repair(tmp_path / "app")
    shutil.rmtree(rocm)
    run(repaired / "tool", code=2)


def test_ctypes_does_too(tmp_path, rocm):
    linking = module(tmp_path, calling("v"), needs=[rocm / "librocfft.so.0"], rpath=rocm)
    opener = "import ctypes\ndef f(version, name='rocfft'): return ctypes.CDLL(f'lib{name}.so{version}').v()"
    repaired = repair(package(tmp_path, "p", linking, extra={"p/opener.py": opener}))
    shutil.rmtree(rocm)
    code = "from p import ext, opener; print(ext.f(), opener.f('.0'), opener.f(''))"
    assert python(install(repaired), code) == "1 2 3"


def test_trace_finds_another_library_that_is_linked_and_opened(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(7))
    ext = module(
        tmp_path, OPENS + 'int f(void) { return opens("v", ".1"); }', needs=[library], rpath=library.parent
    )
    wheel, use = package(tmp_path, "p", ext), "import p.ext; assert p.ext.f() == 7"
    (tmp_path / "traced.toml").write_text(text := rocwheel("trace", wheel, "--run", use).stdout)
    assert tomllib.loads(text)["include"] == ["libv.so.1"]
    assert (
        "It opened nothing"
        in rocwheel("trace", wheel, "--run", use, "--policy", tmp_path / "traced.toml").stdout
    )
    repaired = repair(wheel, "--policy", tmp_path / "traced.toml")
    library.unlink()
    python(install(repaired), use)

"""The policy that `rocwheel trace` prints."""

import tomllib

from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import repair, rocwheel
from support.wheels import package, vendored


def test_trace_prints_the_policy_that_makes_the_wheel_whole(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    helper = compile_library(lib / "libhelper.so", "")
    compile_library(lib / "libplug.so.1", "", needs=[helper], rpath="$ORIGIN")
    extra = compile_library(tmp_path / "elsewhere/libextra.so", "")
    (lib / "rocrand tables").mkdir()
    (lib / "rocrand tables/sobol.dat").touch()
    code = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    int v(void) {
      Dl_info self; char path[4096], name[99];
      dladdr(v, &self);
      sprintf(path, "%.*s/rocrand tables/sobol.dat", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
      sprintf(name, "lib%s.so.%d", getenv("PLUG"), 1);
      return dlopen(name, 2) && fopen(path, "r") && dlopen("libm.so.6", 2) && fopen("/proc/cpuinfo", "r")
          && fopen(getenv("LOG"), "w");
    }
    """.replace("int v(void)", "char* getenv(); int v(void)")
    rocrand = compile_library(lib / "librocrand.so.1", code, rpath="$ORIGIN")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[rocrand], rpath=lib))
    use = ["--run", "import p.ext, ctypes; assert p.ext.f() == 1; ctypes.CDLL('libextra.so')"]
    settings = {"PLUG": "plug", "LOG": str(tmp_path / "log")}
    env = {**settings, "LD_LIBRARY_PATH": str(extra.parent)}
    text = rocwheel("trace", wheel, *use, env=env).stdout
    policy = tomllib.loads(text)
    assert settings["LOG"] not in text and "cpuinfo" not in text
    assert policy["include"] == [str(extra)] and list(policy["catalogue"]) == ["rocrand"]
    assert [item["names"] for item in policy["catalogue"]["rocrand"]["dlopen"]] == [["libplug.so.1"]]
    assert [item["from"] for item in policy["catalogue"]["rocrand"]["data"]] == [["rocrand tables"]]

    rocwheel("repair", wheel, "-w", tmp_path / "refused", *use, env=env, code=1)
    (tmp_path / "policy.toml").write_text(text)
    whole = repair(wheel, "--policy", tmp_path / "policy.toml", *use, env=settings)
    assert "rocrand tables/sobol.dat" in vendored(whole)
    assert (
        "It opened nothing"
        in rocwheel("trace", wheel, "--policy", tmp_path / "policy.toml", *use, env=env).stdout
    )


def test_trace_needs_code_and_still_prints_when_it_fails(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    assert "--run" in rocwheel("trace", wheel, code=2).stderr
    result = rocwheel("trace", wheel, "--run", "1 / 0", code=1)
    assert tomllib.loads(result.stdout)["extends"] == "bundled" and "ZeroDivisionError" in result.stderr


def test_trace_offers_no_include_for_a_library_that_python_opens_by_its_whole_path(tmp_path):
    library = compile_library(tmp_path / "host/libv.so", "")
    init = {"p/__init__.py": f"import ctypes; ctypes.CDLL({str(library)!r})"}
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
    text = rocwheel("trace", wheel, "--run", "import p").stdout
    assert f"#   {library}, by the artifact" in text and "include" not in tomllib.loads(text)

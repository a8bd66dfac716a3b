"""Several packages in one process. The ROCm is a stand-in, whose libraries find their files as the real ones do."""

import itertools
import shutil
import sys

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.machines import stand_in_machine
from support.sets import resolve, split
from support.stand_in_rocm import kernels
from support.tools import LAZY_PYTHON, linkage, python, repair, run
from support.wheels import install, package, unzip

STATIC = ["--verify", "static"]
PRELUDE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int number_in(const char* folder, const char* file) {
  char path[4096]; int number = -1; sprintf(path, "%s/%s", folder, file);
  FILE* opened = fopen(path, "r"); if (opened) fscanf(opened, "%d", &number);
  return number;
}
"""
SEEKS = r"""
static char found[4096];
static int look(struct dl_phdr_info* file, size_t size, void* data) {
  if (!strstr(file->dlpi_name, "%s")) return 0;
  strcpy(found, file->dlpi_name); *strrchr(found, '/') = 0; return %d;
}
int v(void) { dl_iterate_phdr(look, 0); return number_in(found, "%s/library/table_gfx942.dat"); }
"""
# What each seeks among the loaded files, and whether it takes the first or the last.
SEEKERS = {"rocblas": ("rocblas.", 0), "hipsparselt": ("hipsparselt.", 0), "hipblaslt": ("libhipblaslt", 1)}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(str(text))


def seeker(folder, number, stem="rocblas"):
    """The same bytes in every install, but with data of its own."""
    lib = gpu.stand_in_root(folder / f"rocm{number}", "7.2.0") / "lib"
    write(lib / stem / "library/table_gfx942.dat", number)
    return compile_library(lib / f"lib{stem}.so.5", PRELUDE + SEEKS % (*SEEKERS[stem], stem))


def built(folder, name, library, code=None, **options):
    ext = module(folder / name, code or calling("v"), needs=[library], rpath=library.parent)
    return package(folder, name, ext, **options)


def values(sites, *names, **options):
    """What each computes once all are imported."""
    imports = "; ".join(f"import {name}.ext" for name in names)
    return python(sites, f"{imports}; print({', '.join(f'{name}.ext.f()' for name in names)})", **options)


def test_each_pair_of_kinds_computes_as_it_does_alone(tmp_path):
    flags = {"bundled": [], "pruned": ["--gfx", "gfx942"], "shaken": ["--shake"], "my_rocblas": []}
    sites, numbers = [], {}
    for number, name in enumerate([*flags, "parted", "lightweight", "unrepaired"], 1):
        # The last two take the machine's one ROCm.
        library = seeker(tmp_path, number) if number < 7 else tmp_path / "rocm6/lib/librocblas.so.5"
        wheel, numbers[name] = built(tmp_path, name, library), min(number, 6)
        if name == "parted":
            split(wheel, "--gfx", "gfx942", *STATIC, to=tmp_path / "set")
            sites.append(resolve(tmp_path / "set", tmp_path / "set-site", "parted[device-all]"))
            continue
        if name != "unrepaired":
            wheel = repair(wheel, *flags.get(name, ["--policy", "lightweight"]), *STATIC)
        sites.append(unzip(wheel, tmp_path / f"site-{name}"))
    env = {"ROCM_PATH": str(tmp_path / "rocm6")}
    for pair in itertools.permutations(numbers, 2):
        assert values(sites, *pair, env=env) == "{} {}".format(*map(numbers.get, pair)), pair


@pytest.mark.parametrize("stem", SEEKERS)
@pytest.mark.parametrize("opener", ["ctypes", "dlopen"])
def test_no_other_copy_finds_ours_through_its_usual_name(tmp_path, stem, opener):
    opens = f'int f(void) {{ return ((int (*)(void)) dlsym(dlopen("lib{stem}.so", 2), "v"))() + 0 * v(); }}'
    source = f"import ctypes\nlibrary = ctypes.CDLL('lib{stem}.so.5')\nassert library.v() == 1"
    ours = built(
        tmp_path,
        "ours",
        seeker(tmp_path, 1, stem),
        PRELUDE + opens if opener == "dlopen" else None,
        extra={"ours/__init__.py": source} if opener == "ctypes" else {},
    )
    sites = [install(repair(ours)), unzip(built(tmp_path, "plain", seeker(tmp_path, 2, stem)))]
    assert values(sites, "ours", "plain") == "1 2"
    assert python(sites, "import plain.ext, ours.ext; print(ours.ext.f(), plain.ext.f())") == "1 2"


def test_a_data_variable_is_for_one_copy_alone(tmp_path):
    def miopen(number):
        lib = gpu.stand_in_root(tmp_path / f"rocm{number}", "7.2.0") / "lib"
        write(tmp_path / f"rocm{number}/fixed/miopen/db/gfx942.db", number)
        folder = f'getenv("MIOPEN_SYSTEM_DB_PATH") ?: "{lib.parent}/fixed/miopen/db"'
        return compile_library(
            lib / "libMIOpen.so.1", f'{PRELUDE} int v(void) {{ return number_in({folder}, "gfx942.db"); }}'
        )

    sites = [unzip(built(tmp_path, "plain", miopen(3)))]
    for number, name in enumerate(["one", "two"], 1):
        sites.append(unzip(repair(built(tmp_path, name, miopen(number))), tmp_path / f"site-{name}"))
        shutil.rmtree(tmp_path / f"rocm{number}")
    assert values(sites, "one", "two", "plain") == "1 2 3"
    write(tmp_path / "mine/gfx942.db", 9)
    assert values(sites, "one", env={"MIOPEN_SYSTEM_DB_PATH": str(tmp_path / "mine")}) == "9"
    (shim,) = sites[1].rglob("librocwheel_shim*")
    assert not {"RPATH", "RUNPATH"} & set(linkage(shim))


def test_two_values_of_a_variable_name_the_other_package(tmp_path):
    sites = []
    for name, value in {"one": "a", "two": "b", "three": "a"}.items():
        write(tmp_path / "mine.toml", f'extends = "bundled"\n[environment]\nMODE = {{ value = "{value}" }}')
        wheel = package(tmp_path, name, module(tmp_path / name, "int f(void) { return 1; }"))
        sites.append(
            unzip(repair(wheel, "--policy", tmp_path / "mine.toml", *STATIC), tmp_path / f"site-{name}")
        )
    assert "the package one has set it" in values(sites, "one", "two", exits=1)
    assert values(sites, "one", "three") == values(sites, "one", "two", env={"MODE": "mine"}) == "1 1"


def runtime(folder, major):
    lib = gpu.stand_in_root(folder / f"rocm{major}", f"{major}.2.0") / "lib"
    symbols = "".join(f"int hsa_since_{n}(void) {{ return {n}; }}" for n in range(6, major + 1))
    hsa = compile_library(lib / "libhsa-runtime64.so.1", symbols)
    compile_library(lib / "libamd_comgr.so.3", "int comgr;")
    code = calling(f"hsa_since_{major}", "v")
    return compile_library(lib / f"libamdhip64.so.{major}", code, needs=[hsa], runpath="$ORIGIN")


@pytest.mark.parametrize("earlier", ["bundled", "lightweight", "unrepaired"])
def test_an_older_runtime_after_a_newer_one_is_refused(tmp_path, earlier):
    site = install(repair(built(tmp_path, "later", runtime(tmp_path, 7)), *STATIC))
    hip = runtime(tmp_path, 6)
    wheel = built(tmp_path, "earlier", hip)
    install(wheel if earlier == "unrepaired" else repair(wheel, "--policy", earlier, *STATIC), site)
    env = {"ROCM_PATH": str(tmp_path / "rocm6")}
    assert values(site, "earlier", env=env) == "6"
    assert "package later" in values(site, "later", "earlier", env=env, exits=1).splitlines()[-1]
    # One that only comes along with another library is left alone, and so is the newer one after that.
    network = compile_library(tmp_path / "libnet.so", returning(3, "w"), needs=[hip], runpath=hip.parent)
    install(built(tmp_path, "plain", network, calling("w")), site)
    assert (
        python(
            site, "import later.ext, plain.ext, ctypes; ctypes.CDLL(later.ext.__file__); print(plain.ext.f())"
        )
        == "3"
    )


@pytest.mark.parametrize("later", ["bundled", "lightweight", "unrepaired"])
def test_a_failure_after_an_older_runtime_names_its_package(tmp_path, later):
    site = install(repair(built(tmp_path, "earlier", runtime(tmp_path, 6)), *STATIC))
    wheel = built(tmp_path, "later", runtime(tmp_path, 7))
    install(wheel if later == "unrepaired" else repair(wheel, "--policy", later, *STATIC), site)
    env = {"ROCM_PATH": str(tmp_path / "rocm7")}
    message = values(site, "earlier", "later", env=env, exits=1).splitlines()[-1]
    assert "hsa_since_7" in message and "package earlier" in message and "Install" not in message
    # A failure that has nothing to do with ROCm is not laid at its door.
    install(package(tmp_path, "broken", module(tmp_path / "broken", calling("absent"))), site)
    assert "earlier" not in values(site, "earlier", "broken", exits=1).splitlines()[-1]


def test_a_kept_name_from_a_package_for_another_gpu_is_refused(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    library = gpu.stand_in_fat_library(lib / "librocrand.so.1", [kernels(100)], "int v(void) { return 1; }")
    for name, target in {"other": "gfx1100", "fit": "gfx942", "also_fit": "gfx90a+gfx942"}.items():
        flags = ["--no-mangle", "rocrand", "--gfx", target, *STATIC]
        site = install(repair(built(tmp_path, name, library), *flags), tmp_path / "site")
    machine = stand_in_machine(tmp_path / "machine", "gfx942")
    assert "from the package other" in values(site, "other", "fit", wrapper=machine, exits=1)
    assert (
        values(site, "fit", "other", wrapper=machine)
        == values(site, "also_fit", "fit", wrapper=machine)
        == "1 1"
    )


def test_the_loader_runs_under_lazy_imports(tmp_path):
    write(tmp_path / "mine.toml", 'extends = "bundled"\n[environment]\nSETTING = { value = "1" }')
    ext = module(
        tmp_path, 'char* getenv(); int f(void) { return getenv("SETTING") != 0; }', suffix=".abi3.so"
    )
    site = install(repair(package(tmp_path, "p", ext), "--policy", tmp_path / "mine.toml", *STATIC))
    command = [LAZY_PYTHON, "-X", "lazy_imports=all", "-c", "import p.ext; print(p.ext.f())"]
    assert run(*command, env={"PYTHONPATH": str(site)}).stdout == "1\n"


def test_a_back_end_waits_for_a_thread_that_imports_its_provider(tmp_path):
    runtimes = {
        major: gpu.stand_in_runtime(gpu.stand_in_root(tmp_path / f"rocm{major}") / "lib", major)
        for major in (6, 7)
    }
    back_ends = [
        module(tmp_path, calling("count"), name=f"_C{major}", needs=[runtime])
        for major, runtime in runtimes.items()
    ]
    write(tmp_path / "mine.toml", 'extends = "torch"\nback_ends = ["p/_C*"]')
    flags = ["--policy", tmp_path / "mine.toml", "--rocm-path", tmp_path / "rocm6", *STATIC]
    site = unzip(repair(package(tmp_path, "p", *back_ends), *flags))
    # torch goes on only once the main thread is inside the loader, and then needs the import lock.
    waits = """import sys, threading, time, __main__
__main__.began.set()
def is_in_loader():
    frame = sys._current_frames()[threading.main_thread().ident]
    while frame and frame.f_globals["__name__"] != "_rocwheel_p":
        frame = frame.f_back
    return frame
while not is_in_loader():
    time.sleep(0.01)
import colorsys"""
    write(site / "torch/__init__.py", waits)
    shutil.copytree(tmp_path / "rocm6/lib", site / "torch/lib")
    code = "import p, threading; began = threading.Event(); threading.Thread(target=__import__, args=['torch']).start()"
    code += "; began.wait(); import p._C6; print(p._C6.f())"
    assert run(sys.executable, "-c", code, env={"PYTHONPATH": str(site)}, timeout=120).stdout == "1\n"

"""--shake on host code. Each rule that drops something is tried beside a case that it must not drop."""

import json
import os
import random
import re
import shutil
import signal
import struct
import tomllib

import pytest
from support import generated
from support.build import calling, compile_library, compile_program, dll, module, pyd, returning
from support.tools import ROOT, audit, linkage, python, readelf, refusal, repair, rocwheel, run
from support.wheels import make_wheel, unzip

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 is shaken")

QUICK = ["--verify", "none"]
USED, SPARE = 0x5A170001, 0x5A170002
TWO_FUNCTIONS = returning(USED) + returning(SPARE, "spare")


def holds(path, number):
    return struct.pack("<I", number) in path.read_bytes()


def library(folder, name, code, **options):
    return compile_library(folder / f"lib/lib{name}.so.1", code, runpath=folder / "lib", **options)


def wheel_on(folder, needs, code=None, name="p"):
    extension = module(folder / name, code or calling("v"), needs=needs, runpath=folder / "lib")
    return make_wheel(
        folder, name, {f"{name}/__init__.py": "from .ext import f\n", f"{name}/{extension.name}": extension}
    )


def install(wheel, *flags):
    """Shakes a wheel, and returns the site that it is unpacked into."""
    return unzip(repair(wheel, "--shake", *flags), wheel.parent / "site")


def vendored(root, name):
    return next(root.rglob(f"lib{name}[-.]*"), None)


def shaken_app(folder, needs, code, *flags, link=()):
    program = compile_program(folder / "app/program", code, needs=needs, runpath=folder / "lib", flags=link)
    return repair(program.parent, "--shake", *flags, *QUICK)


@pytest.fixture
def two_functions(tmp_path):
    return wheel_on(tmp_path, [library(tmp_path, "v", TWO_FUNCTIONS)])


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHS", "4"))))
def test_a_generated_program_does_the_same_and_loses_code(tmp_path, seed):
    program = generated.program(tmp_path, seed)
    expected = run(program).stdout
    output = repair(program.parent, "--shake", *QUICK)
    shutil.rmtree(tmp_path / "lib")
    assert (
        run(output / "program").stdout == run(output / "program", env={"LD_BIND_NOW": "1"}).stdout == expected
    )
    kept = b"".join(path.read_bytes() for path in output.rglob("libg*"))
    marks = [generated.mark(number) for number in range(generated.LIBRARIES * generated.FUNCTIONS)]
    ran = set(map(int, expected.split()))
    lost = {mark for mark in marks if struct.pack("<I", mark) not in kept}
    assert len(ran) > 10 and len(lost) > 5 and not ran & lost


def test_a_dead_function_is_blanked_and_says_so_when_called(two_functions):
    site = install(two_functions)
    path = vendored(site, "v")
    assert python(site, "import p; print(p.f())") == str(USED)
    assert holds(path, USED) and not holds(path, SPARE) and ".symtab" not in readelf(path, "-a")
    message = python(site, f"import ctypes; ctypes.CDLL('{path}').spare()", exits=-signal.SIGABRT)
    assert re.fullmatch("error: spare was called, .* from libv.so.1, .* --keep-symbol spare", message)
    assert ".symtab" in readelf(next(site.glob("p/ext*")), "-S")


def test_keep_symbol_keeps_an_export(two_functions):
    result = rocwheel(
        "repair",
        two_functions,
        "--shake",
        "--keep-symbol",
        "sp*",
        "--keep-symbol",
        "absent",
        "-w",
        two_functions.parent / "out",
    )
    assert "--keep-symbol absent: no shipped library exports" in result.stderr and "sp*" not in result.stderr
    site = unzip(next(two_functions.parent.glob("out/*.whl")), two_functions.parent / "site")
    assert python(site, f"import ctypes; print(ctypes.CDLL('{vendored(site, 'v')}').spare())") == str(SPARE)


@pytest.mark.parametrize("flags", [["--include", "libv.so.1"], ["--no-mangle", "libv.so.1"]])
def test_a_library_that_others_can_find_by_name_keeps_its_exports_and_so_do_its_own(tmp_path, flags):
    below = library(tmp_path, "below", returning(1, "below") + returning(SPARE, "other"))
    wheel = wheel_on(
        tmp_path, [library(tmp_path, "v", calling("below", "v") + returning(SPARE, "spare"), needs=[below])]
    )
    site = install(wheel, *flags)
    assert holds(vendored(site, "v"), SPARE) and holds(vendored(site, "below"), SPARE)


def test_shaken_and_whole_copies_live_in_one_process(tmp_path):
    shared = library(tmp_path, "v", TWO_FUNCTIONS)
    site = install(wheel_on(tmp_path, [shared]))
    unzip(repair(wheel_on(tmp_path, [shared], calling("spare"), "q"), "--shake"), site)
    unzip(repair(wheel_on(tmp_path, [shared], calling("spare"), "whole")), site)
    assert len({path.name for path in site.rglob("libv-*")}) == 3
    assert python(site, "import p, q, whole; print(p.f(), q.f(), whole.f())") == f"{USED} {SPARE} {SPARE}"


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        ("", False),
        ("static int n; __attribute__((constructor)) static void start(void) { n = 1; }", False),
        ('__attribute__((constructor)) static void start(void) { puts("started"); }', True),
        (
            '__attribute__((destructor)) static void stop(void) { asm("syscall" :: "a"(39) : "rcx", "r11"); }',
            True,
        ),
    ],
)
def test_a_dead_library_goes_unless_loading_it_does_something(tmp_path, code, stays):
    dead = library(tmp_path, "dead", returning(2, "unused") + code)
    live = library(
        tmp_path, "v", returning(USED) + calling("unused", "spare"), needs=[dead], flags=["-Wl,-z,now"]
    )
    output = shaken_app(tmp_path, [live, dead], 'int main() { printf("%d", v()); }')
    expected = run(tmp_path / "app/program").stdout
    shutil.rmtree(tmp_path / "lib")
    assert run(output / "program").stdout == expected
    assert bool(vendored(output, "dead")) == ("libdead" in str(linkage(output / "program"))) == stays


def test_a_dead_library_stays_if_it_alone_loads_a_live_one(tmp_path):
    dead = library(tmp_path, "dead", "", needs=[library(tmp_path, "v", TWO_FUNCTIONS)])
    site = install(wheel_on(tmp_path, [dead]))
    assert python(site, "import p; print(p.f())") == str(USED)


def test_an_export_that_a_system_library_calls_stays(tmp_path):
    code = "void* __libc_malloc(long); int calls; void* malloc(long size) { ++calls; return __libc_malloc(size); }"
    allocator = library(tmp_path, "v", code + returning(SPARE, "spare"))
    output = shaken_app(tmp_path, [allocator], 'int main() { printf("%d", !!fopen("/dev/null", "r")); }')
    assert run(output / "program").stdout == "1" and not holds(vendored(output, "v"), SPARE)


def test_a_name_in_the_tail_of_a_string_is_kept(tmp_path):
    code = '#include <dlfcn.h>\nvolatile int skip = 4; int main() { int (*f)() = dlsym(0, "the_spare" + skip); printf("%d", f()); }'
    output = shaken_app(tmp_path, [library(tmp_path, "v", TWO_FUNCTIONS)], code)
    assert run(output / "program").stdout == str(SPARE) and not holds(vendored(output, "v"), USED)


@pytest.mark.parametrize("is_added", [False, True])
def test_a_plug_in_from_outside_can_call_what_a_program_links(tmp_path, is_added):
    shared = library(tmp_path, "v", TWO_FUNCTIONS)
    plug_in = library(tmp_path, "plug", calling("spare"), needs=[shared])
    code = '#include <dlfcn.h>\nint main(int n, char** a) { int (*f)() = dlsym(dlopen(a[1], 2), "f"); printf("%d", f() - v()); }'
    output = shaken_app(tmp_path, [shared], code)
    if is_added:
        output = install(wheel_on(tmp_path, [shared]), "--add-data", f"{tmp_path}/app:p", *QUICK) / "p"
        (output / "program").chmod(0o755)
    assert run(output / "program", plug_in).stdout == "1"


MAP = """
#include <cstdio>
#include <map>
static int spare() { return 0x5A170002; }
struct Loud { int (*call)() = spare; ~Loud() { puts("stopped"); } };
// An address just before a table counts as naming it, and the start-up code takes that of the first variable.
__attribute__((used)) static char before[64];
%s
__attribute__((used)) static char after[64];
extern "C" int other() { return table.at(0)(); }
extern "C" int v() { return %s; }
"""
TABLE = "static const std::map<int, int (*)()> table = {{0, spare}%s};"


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize(
    ("definition", "result", "stays"),
    [
        (TABLE % "", "1", False),
        (TABLE % "", "table.begin()->second()", True),
        (TABLE % ', {puts("started"), nullptr}', "1", True),
        (TABLE % "" + "Loud loud;", "1", True),
    ],
)
def test_an_initialiser_that_only_fills_a_dead_table_is_skipped(
    tmp_path, compiler, definition, result, stays
):
    # A table also stays if its destructor is loaded from the GOT, or its address is held across a branch.
    flags = ["-O2", "-fno-inline", "-Wl,-Bsymbolic"]
    shared = library(
        tmp_path, "v", MAP % (definition, result), compiler=compiler, language="c++", flags=flags
    )
    output = shaken_app(tmp_path, [shared], 'int main() { printf("%d", v()); }')
    assert run(output / "program").stdout == run(tmp_path / "app/program").stdout
    assert holds(vendored(output, "v"), SPARE) == stays


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-mcmodel=large"], "medium or large code model"),
        (["-Wl,-z,notext", "-DTEXTREL"], "the loader writes into its code"),
        (["-DSWIFT"], "swift5_types refers to code in a way of its own"),
    ],
)
def test_a_library_that_is_not_understood_stays_whole_with_all_that_it_imports(tmp_path, flags, reason):
    below = library(tmp_path, "below", returning(USED, "b") + returning(SPARE, "spare"))
    code = f"static int inner(void) {{ return {SPARE}; }} int v(void) {{ return inner(); }}" + calling(
        "b", "unused"
    )
    code += '\n#ifdef TEXTREL\nasm(".text; .quad v");\n#endif\n#ifdef SWIFT\nasm(".section swift5_types, \\"a\\"; .long 0; .text");\n#endif\n'
    wheel = wheel_on(tmp_path, [library(tmp_path, "v", code, needs=[below], flags=flags)])
    site = install(wheel)
    assert python(site, f"import ctypes; print(ctypes.CDLL('{vendored(site, 'v')}').unused())") == str(USED)
    assert not holds(vendored(site, "below"), SPARE)
    assert reason in rocwheel("repair", wheel, "--shake", "--dry-run").stdout


def test_the_output_is_the_same_whatever_the_threads_and_the_cache(two_functions, tmp_path):
    def shake(name, *flags):
        result = rocwheel("-v", "repair", two_functions, "--shake", "-w", tmp_path / name, *QUICK, *flags)
        return next((tmp_path / name).iterdir()).read_bytes(), "known from the cache" in result.stderr

    cache = ["--cache-dir", tmp_path / "cache"]
    cold, _ = shake("cold", "--no-cache", "-j1")
    assert shake("filling", *cache, "-j4") == (cold, False) and shake("warm", *cache) == (cold, True)
    assert not shake("kept", *cache, "--keep-symbol", "spare")[1]
    library(tmp_path, "v", returning(SPARE, "spare") + calling("spare", "v"))
    assert not shake("changed", *cache)[1]


def test_a_later_repair_never_takes_a_shaken_library_for_whole(two_functions, tmp_path):
    shaken = repair(two_functions, "--shake")
    manifest = json.loads(next(unzip(shaken, tmp_path / "first").glob("*/rocwheel.json")).read_text())
    assert [entry["shaken"] for entry in manifest["vendored"]] == [True]
    assert repair(shaken, "--shake", to=tmp_path / "same").read_bytes() == shaken.read_bytes()
    assert holds(vendored(unzip(repair(shaken, to=tmp_path / "whole"), tmp_path / "site"), "v"), SPARE)
    shutil.rmtree(tmp_path / "lib")
    assert "was shaken, so its libraries are not used again" in refusal(shaken)


def test_a_shared_runtime_wheel_serves_every_input(tmp_path):
    shared = library(tmp_path, "v", TWO_FUNCTIONS + returning(SPARE + 1, "third"))
    wheels = [wheel_on(tmp_path, [shared]), wheel_on(tmp_path, [shared], calling("spare"), "q")]
    rocwheel("repair", *wheels, "--shake", "--split", "--runtime-name", "both", "-w", tmp_path / "out")
    for wheel in (tmp_path / "out").iterdir():
        site = unzip(wheel, tmp_path / "site")
    assert python(site, "import p, q; print(p.f(), q.f())") == f"{USED} {SPARE}"
    assert not holds(vendored(site, "v"), SPARE + 1)


def test_other_platforms_are_left_whole_with_a_note(tmp_path):
    arm = {"compiler": "aarch64-linux-gnu-gcc"}
    compile_library(
        tmp_path / "arm/libp.so", calling("v"), needs=[library(tmp_path, "v", TWO_FUNCTIONS, **arm)], **arm
    )
    extension = pyd(tmp_path / "p", calling("v"), needs=[dll(tmp_path / "lib/v.dll", TWO_FUNCTIONS)])
    wheel = make_wheel(tmp_path, "p", {"p/__init__.py": "", "p/ext.pyd": extension}, tag="py3-none-win_amd64")
    for artifact in (tmp_path / "arm", wheel):
        result = rocwheel(
            "repair", artifact, "--shake", "--add-path", tmp_path / "lib", "-w", tmp_path / "out", *QUICK
        )
        assert (
            "its libraries are left whole, because --shake reads only ELF files for x86-64" in result.stderr
        )
    assert "spare" in readelf(vendored(tmp_path / "out", "v"), "--syms")
    assert holds(next(unzip(next(tmp_path.glob("out/*.whl")), tmp_path / "site").rglob("v-*.dll")), SPARE)


def test_the_facts_keep_all_that_the_probe_calls():
    calls = (ROOT / "src/payload/probe/libraries.cpp").read_text()
    called = set(re.findall(r'(?:call|create|status_of)\("(\w+)"', calls))
    called |= {name for pair in re.findall(r'multiply\(call, "(\w+)", "(\w+)"', calls) for name in pair}
    kept = set(re.findall(r'"(\w+)"', (ROOT / "policies/facts/shake/shaking.toml").read_text()))
    assert len(called) > 20 and called - kept == {"hipGetDevice"}  # HIP keeps all its exports.


def test_the_summary_and_the_sbom_say_what_changed(two_functions, tmp_path):
    assert re.search(
        r"Shaken .*\n +libv.so.1 +\d+ B +1 export",
        rocwheel("repair", two_functions, "--shake", "-w", tmp_path / "text").stdout,
    )
    result = json.loads(
        rocwheel("repair", two_functions, "--shake", "--json", "-w", tmp_path / "out").stdout
    )["outputs"][0]
    (saving,) = result["savings"]
    assert (saving["library"], saving["dropped"], saving["removed_exports"]) == ("libv.so.1", False, 1)
    site = unzip(result["output"], tmp_path / "site")
    (component,) = json.loads(next(site.rglob("rocwheel.cdx.json")).read_text())["components"]
    properties = {entry["name"]: entry["value"] for entry in component["properties"]}
    assert properties["rocwheel:shaken"] == "true"
    assert f"Build ID: {properties['rocwheel:build-id']}\n" in readelf(tmp_path / "lib/libv.so.1", "-n")


def test_a_policy_can_ask_for_it_and_keep_symbols(tmp_path):
    wheel = wheel_on(tmp_path, [library(tmp_path, "v", TWO_FUNCTIONS + returning(SPARE + 1, "third"))])
    (tmp_path / "small.toml").write_text('extends = "bundled"\nshake = true\nkeep_symbols = ["spare"]\n')
    path = vendored(unzip(repair(wheel, "--policy", tmp_path / "small.toml"), tmp_path / "site"), "v")
    assert holds(path, SPARE) and not holds(path, SPARE + 1)


def test_audit_estimates_it_and_says_why(tmp_path):
    def bulky(name):
        seeded = random.Random(name)
        loads = "".join(f"movabs ${seeded.getrandbits(63)}, %rax;" for _ in range(400))
        return f'int {name}(void) {{ asm("{loads}"); return 1; }}\n'

    code = "".join(bulky(f"live{i}") + bulky(f"dead{i}") for i in range(50)) + returning(SPARE, "spare")
    below = library(tmp_path, "below", code + returning("+".join(f"live{i}()" for i in range(50)), "b"))
    wheel = wheel_on(tmp_path, [library(tmp_path, "v", calling("b", "v"), needs=[below])])
    estimate = audit(wheel, "--shake")["shaking"]
    assert estimate["savings"][0]["library"] == "libbelow.so.1"
    assert 0.8 < estimate["size"] / repair(wheel, "--shake").stat().st_size < 1.2
    for name, last in [("b", "b"), ("below", "libbelow.so.1")]:
        chain = rocwheel("audit", wheel, "--shake", "--why", name).stdout
        assert re.search(rf"p/ext\..*\n +v\n +libv.so.1\+0x\w+\n(.*\n)? +{last}\n", chain), chain
    assert "spare is not reachable" in rocwheel("audit", wheel, "--shake", "--why", "spare").stdout


def test_an_audit_goes_on_where_a_repair_would_stop(two_functions, tmp_path):
    shaken = repair(two_functions, "--shake", *QUICK)
    shutil.rmtree(tmp_path / "lib")
    result = rocwheel("audit", shaken, "--shake", "--json")
    assert "what --shake would save is not estimated" in result.stderr
    assert json.loads(result.stdout)["artifacts"][0]["shaking"] is None


def test_trace_prints_the_symbols_that_were_looked_up(two_functions):
    code = "import ctypes, p; getattr(ctypes.CDLL(p.ext.__file__), 'spa' + 're')()"
    policy = two_functions.parent / "traced.toml"
    policy.write_text(rocwheel("trace", two_functions, "--run", code).stdout)
    assert tomllib.loads(policy.read_text())["keep_symbols"] == ["spare"]
    assert "--keep-symbol spare" in refusal(two_functions, "--shake", "--run", code)
    repair(two_functions, "--shake", "--policy", policy, "--run", code)

"""--shake on host code. Each rule that drops something is tried beside a case that it must not drop."""

import json
import os
import py_compile
import random
import re
import shutil
import struct
import sys
import tomllib
from pathlib import Path

import pytest
from support import generated, gpu
from support.build import calling, compile_library, compile_program, dll, module, pyd, returning
from support.shaking import STEMS, exports, holds, vendored
from support.tools import ROOT, audit, linkage, only, python, readelf, refusal, repair, rocwheel, run
from support.wheels import make_wheel, unzip

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 is shaken")

QUICK = ["--verify", "none"]
USED, SPARE = 0x5A170001, 0x5A170002
TWO_FUNCTIONS = returning(USED) + returning(SPARE, "spare")
CXX = {"compiler": "g++", "language": "c++"}


def library(folder, name, code, **options):
    return compile_library(
        folder / f"lib/lib{STEMS.get(name, name)}.so.1", code, runpath=folder / "lib", **options
    )


def wheel_on(folder, needs, code=None, name="p", members=None):
    extension = module(folder / name, code or calling("v"), needs=needs, runpath=folder / "lib")
    members = {
        f"{name}/__init__.py": "from .ext import f\n",
        f"{name}/{extension.name}": extension,
        **(members or {}),
    }
    return make_wheel(folder, name, members)


def install(wheel, *flags):
    """Shakes a wheel, and returns the site that it is unpacked into."""
    return unzip(repair(wheel, "--shake", *flags), wheel.parent / "site")


def savings(artifact, *flags):
    report = json.loads(rocwheel("repair", artifact, "--shake", "--dry-run", "--json", *flags).stdout)
    return {saving["library"]: saving for saving in report["outputs"][0]["savings"]}


def shaken_app(folder, needs, code, *flags, **options):
    program = compile_program(folder / "app/program", code, needs=needs, runpath=folder / "lib", **options)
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
    kept = b"".join(path.read_bytes() for path in output.rglob("lib*.so*"))
    marks = [generated.mark(number) for number in range(generated.LIBRARIES * generated.FUNCTIONS)]
    ran = set(map(int, expected.split()))
    lost = {mark for mark in marks if struct.pack("<I", mark) not in kept}
    assert len(ran) > 10 and len(lost) > 5 and not ran & lost


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_dead_function_is_blanked_and_its_export_is_absent(tmp_path, linker):
    (tmp_path / "versions").write_text("V1 { global: *; };")
    flags = [f"-fuse-ld={linker}", f"-Wl,--version-script={tmp_path}/versions,-z,lazy,--hash-style=both"]
    site = install(wheel_on(tmp_path, [library(tmp_path, "v", TWO_FUNCTIONS, flags=flags)]))
    path = vendored(site, "v")
    assert python(site, "import p; print(p.f())") == str(USED)
    assert holds(path, USED) and not holds(path, SPARE) and ".symtab" not in readelf(path, "-a")
    assert python(site, f"import ctypes; print(hasattr(ctypes.CDLL('{path}'), 'spare'))") == "False"
    assert ".symtab" in readelf(only(site.glob("p/ext*")), "-S")
    link = ["gcc", "-xc", "-", "-xnone", path, "-o", tmp_path / "linked"]
    run(*link, input=calling("v", "main"))
    run(*link, input=calling("spare", "main"), code=1)


def test_a_library_that_is_not_rocms_stays_whole_and_keeps_what_it_names(tmp_path):
    below = library(tmp_path, "below", returning(USED, "called") + returning(SPARE, "spare"))
    other = library(tmp_path, "other", returning(1) + calling("called", "unused"), needs=[below])
    site = install(wheel_on(tmp_path, [other, library(tmp_path, "idle", returning(2, "never"))]))
    assert python(site, f"import ctypes; print(ctypes.CDLL('{vendored(site, 'other')}').unused())") == str(
        USED
    )
    assert exports(vendored(site, "idle")) == {"never"} and exports(vendored(site, "below")) == {"called"}


VIRTUAL = """
#include <vector>
struct Shape { virtual int sides() { return %d; } };
extern "C" int %s() { Shape* volatile shape = new Shape; std::vector<int> all; all.push_back(shape->sides()); return all[0]; }
"""


def test_another_package_does_not_bind_to_dead_inline_code_or_a_dead_vtable(tmp_path):
    shared = library(tmp_path, "v", VIRTUAL % (SPARE, "spare") + 'extern "C" ' + returning(USED), **CXX)
    stranger = library(tmp_path, "stranger", VIRTUAL % (7, "go"), **CXX)
    path = vendored(install(wheel_on(tmp_path, [shared])), "v")
    assert "_ZTV5Shape" in exports(shared) - exports(path) and not holds(path, SPARE)
    code = f"import ctypes; ctypes.CDLL('{path}', ctypes.RTLD_GLOBAL); print(ctypes.CDLL('{stranger}').go())"
    assert python([], code) == "7"


# g++ points 8 bytes before the table for each step of the lowest index.
BIASED = """
namespace { struct Codec { virtual int id() { return 1; } virtual ~Codec() {} }; }
void* make_codec() { return new Codec; }
static int add(int x) { return x + 1; } static int twice(int x) { return 2 * x; }
%s int (*const steps[])(int) = {add, twice};
extern "C" int go(int x, long first, long last) { for (long c = first; c <= last; c++) x = steps[c - LOW](x); return x; }
"""


@pytest.mark.parametrize("lowest", [10, 100_000])
@pytest.mark.parametrize("storage", ["static", 'extern __attribute__((visibility("protected")))'])
def test_a_table_that_is_named_by_an_address_far_before_it_keeps_its_functions(tmp_path, storage, lowest):
    shared = library(tmp_path, "v", BIASED % storage, flags=["-O2", f"-DLOW={lowest}"], **CXX)
    output = shaken_app(
        tmp_path, [shared], f'int main() {{ printf("%d", go(20, {lowest}L, {lowest + 1}L)); }}'
    )
    assert run(output / "program").stdout == "42" and "_Z10make_codecv" not in exports(vendored(output, "v"))


@pytest.mark.parametrize("member", ["p/calls.py", "p/calls.pyc", "p-1.0.data/scripts/calls", "p/notes.txt"])
def test_a_name_in_the_artifacts_python_stays(tmp_path, member):
    source = tmp_path / "calls"
    source.write_text("#!python\ndef call(lib): return lib.spare(), lib.third_of_them()\n")
    if member.endswith(".pyc"):
        source = Path(py_compile.compile(source, tmp_path / "calls.pyc"))
    shared = library(tmp_path, "v", TWO_FUNCTIONS + returning(3, "third"))
    site = install(wheel_on(tmp_path, [shared], members={member: source}))
    assert exports(vendored(site, "v")) == ({"v"} if member.endswith(".txt") else {"v", "spare"})


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_name_that_is_built_from_immediates_stays(tmp_path, compiler):
    names = [
        "sum",
        "twice",
        "fast_sum",
        "rocx_sum_of_3",
        "rocx_sum_of_squares",
        "rocx_sum_of_all_the_cubes_in_it",
    ]
    near_misses = ["twine", "fast_sun", "rocx_sum_to_3", "rocx_sum_of_circles"]
    shared = library(tmp_path, "v", "".join(returning(1, name) for name in names + near_misses))
    calls = "".join(
        f'{{ std::string name = "{name}"; n += ((int (*)())dlsym(RTLD_DEFAULT, name.c_str()))(); }}'
        for name in names
    )
    code = f"#include <dlfcn.h>\n#include <string>\nint main() {{ int n = 0; {calls} return n; }}"
    output = shaken_app(tmp_path, [shared], code, compiler=compiler, language="c++", flags=["-O2"])
    run(output / "program", code=len(names))
    assert exports(vendored(output, "v")) == set(names)


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_library_that_is_left_outside_keeps_what_it_may_import(tmp_path, is_readable):
    shared = library(tmp_path, "v", TWO_FUNCTIONS + returning(3, "third"))
    outside = library(tmp_path, "outside", calling("spare", "g"))
    wheel = wheel_on(tmp_path, [shared, outside])
    if not is_readable:
        outside.unlink()
    site = install(wheel, "--exclude", outside.name, *QUICK)
    assert exports(vendored(site, "v")) == {"v", "spare", *([] if is_readable else ["third"])}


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
    site = unzip(only(two_functions.parent.glob("out/*.whl")), two_functions.parent / "site")
    assert python(site, f"import ctypes; print(ctypes.CDLL('{vendored(site, 'v')}').spare())") == str(SPARE)


@pytest.mark.parametrize(
    "flags", [["--include", "librocalution.so.1"], ["--no-mangle", "librocalution.so.1"]]
)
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
    assert len({path.name for path in site.rglob("librocalution-*")}) == 3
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
    assert bool(vendored(output, "dead")) == ("liborigami" in str(linkage(output / "program"))) == stays


REGISTRY = """
#include <map>
#include <string>
inline std::map<std::string, int (*)(int)>& registry() { static std::map<std::string, int (*)(int)> all; return all; }
"""


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize("is_behind", [False, True])
def test_a_dead_library_stays_if_it_fills_a_variable_that_the_loader_joins(tmp_path, is_read, is_behind):
    """rocSPARSE is taken to do nothing that cannot be seen. This can, even in a library that it alone loads."""
    gpu.stand_in_root(tmp_path, "7.2.4")
    code = REGISTRY + 'static bool added = registry().emplace("twice", [](int x) { return 2 * x; }).second;'
    dead = library(tmp_path, "rocfft" if is_behind else "rocsparse", code, flags=["-O2"], **CXX)
    if is_behind:
        dead = library(tmp_path, "rocsparse", "", needs=[dead])
    loop = "for (auto& step : registry()) x = step.second(x);" * is_read
    output = shaken_app(tmp_path, [dead], REGISTRY + f"int main() {{ int x = 21; {loop} return x; }}", **CXX)
    run(output / "program", code=42 if is_read else 21)
    assert bool(vendored(output, "rocsparse")) == is_read


def test_a_dead_library_stays_to_load_one_that_is_never_shaken(tmp_path):
    dead = library(
        tmp_path, "dead", returning(SPARE, "spare"), needs=[library(tmp_path, "other", returning(1, "g"))]
    )
    output = shaken_app(
        tmp_path, [dead], "#include <dlfcn.h>\nint main(int n, char** a) { return !dlsym(0, a[1]); }"
    )
    run(output / "program", "g")
    assert not holds(vendored(output, "dead"), SPARE)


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
    output = shaken_app(
        tmp_path, [library(tmp_path, "v", returning(USED, "other") + returning(SPARE, "spare"))], code
    )
    assert run(output / "program").stdout == str(SPARE) and not holds(vendored(output, "v"), USED)


@pytest.mark.parametrize("opener", ["program", "added program", "library"])
def test_magma_keeps_its_exports_for_plug_ins_only_if_the_artifact_itself_opens_some(tmp_path, opener):
    shared = library(tmp_path, "magma", TWO_FUNCTIONS)
    plug_in = library(tmp_path, "plug", calling("spare"), needs=[shared])
    opens = (
        '#include <dlfcn.h>\nint plug(char* path) { int (*f)() = dlsym(dlopen(path, 2), "f"); return f(); }'
    )
    main = 'int main(int n, char** a) { printf("%d", plug(a[1]) - v()); }'
    if opener == "library":
        output = shaken_app(tmp_path, [shared, library(tmp_path, "xml2", opens)], main)
        assert exports(vendored(output, "magma")) == {"v"}
        return
    output = shaken_app(tmp_path, [shared], opens + main)
    if opener == "added program":
        output = install(wheel_on(tmp_path, [shared]), "--add-data", f"{tmp_path}/app:p", *QUICK) / "p"
        (output / "program").chmod(0o755)
    assert run(output / "program", plug_in).stdout == "1"


MAP = """
#include <cstdio>
#include <map>
static int spare() { return 0x5A170002; }
struct Loud { int (*call)() = spare; ~Loud() { puts("stopped"); } };
// The start-up code takes the address of the first variable.
__attribute__((used)) static char before[64];
%s
extern "C" int other() { return table.at(0)(); }
extern "C" int v() { return %s; }
"""
TABLE = "static const std::map<int, int (*)()> table = {{0, spare}%s};"


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize(
    ("name", "release", "definition", "result", "stays"),
    [
        ("rocsparse", "7.2.4", TABLE % "", "1", False),
        ("rocsparse", "7.2.4", TABLE % "", "table.begin()->second()", True),
        ("rocsparse", "7.2.4", TABLE % ', {puts("started"), nullptr}', "1", True),
        ("rocsparse", "7.2.4", TABLE % "" + "Loud loud;", "1", True),
        ("rocsparse", "7.3.0", TABLE % "", "1", True),
        ("rocsolver", "7.2.4", TABLE % "", "1", True),
    ],
)
def test_an_initialiser_that_fills_a_dead_table_is_skipped_only_where_a_rule_says_so(
    tmp_path, compiler, name, release, definition, result, stays
):
    # A table also stays if its destructor is loaded from the GOT, or its address is held across a branch.
    flags = ["-O2", "-fno-inline", "-Wl,-Bsymbolic"]
    gpu.stand_in_root(tmp_path, release)
    shared = library(
        tmp_path, name, MAP % (definition, result), compiler=compiler, language="c++", flags=flags
    )
    output = shaken_app(tmp_path, [shared], 'int main() { printf("%d", v()); }')
    assert run(output / "program").stdout == run(tmp_path / "app/program").stdout
    assert holds(vendored(output, name), SPARE) == stays


FILLED_ARRAY = """
static int add(int x) { return x + 1; } static int twice(int x) { return 2 * x; }
static int (*steps[2])(int);
__attribute__((constructor)) static void fill(void) { steps[0] = add; steps[1] = twice; }
int go(int x, long first, long last) { for (long c = first; c <= last; c++) x = steps[c - 1000](x); return x; }
"""


def test_the_rule_for_maps_does_not_skip_an_initialiser_that_fills_an_array(tmp_path):
    gpu.stand_in_root(tmp_path, "7.2.4")
    shared = library(tmp_path, "rocsparse", FILLED_ARRAY, flags=["-O2"])
    run(shaken_app(tmp_path, [shared], "int main() { return go(20, 1000L, 1001L); }") / "program", code=42)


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
    assert reason in savings(wheel)["librocalution.so.1"]["stays_whole"]


def test_the_output_is_the_same_whatever_the_threads_and_the_cache(two_functions, tmp_path):
    def shake(name, *flags):
        result = rocwheel("-v", "repair", two_functions, "--shake", "-w", tmp_path / name, *QUICK, *flags)
        return only((tmp_path / name).iterdir()).read_bytes(), "known from the cache" in result.stderr

    cache = ["--cache-dir", tmp_path / "cache"]
    cold, _ = shake("cold", "--no-cache", "-j1")
    assert shake("filling", *cache, "-j4") == (cold, False) and shake("warm", *cache) == (cold, True)
    assert not shake("kept", *cache, "--keep-symbol", "spare")[1]
    library(tmp_path, "v", returning(SPARE, "spare") + calling("spare", "v"))
    assert not shake("changed", *cache)[1]


def test_a_later_repair_never_takes_a_shaken_library_for_whole(two_functions, tmp_path):
    shaken = repair(two_functions, "--shake")
    manifest = json.loads(only(unzip(shaken, tmp_path / "first").glob("*/rocwheel.json")).read_text())
    assert [entry["shaken"] for entry in manifest["vendored"]] == [True]
    assert repair(shaken, "--shake", to=tmp_path / "same").read_bytes() == shaken.read_bytes()
    assert holds(vendored(unzip(repair(shaken, to=tmp_path / "whole"), tmp_path / "site"), "v"), SPARE)
    shutil.rmtree(tmp_path / "lib")
    assert "was shaken, so its libraries are not used again" in refusal(shaken)


@pytest.fixture
def with_dead_library(tmp_path):
    needs = [library(tmp_path, "dead", returning(3, "third")), library(tmp_path, "v", TWO_FUNCTIONS)]
    return wheel_on(tmp_path, needs)


def test_repaired_again_without_the_flag_it_equals_a_repair_of_the_original(with_dead_library, tmp_path):
    shaken = repair(with_dead_library, "--shake", *QUICK)
    assert not vendored(unzip(shaken, tmp_path / "site"), "dead")
    again, whole = (
        repair(wheel, *QUICK, to=tmp_path / name) for wheel, name in [(shaken, "a"), (with_dead_library, "b")]
    )
    assert again.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("has_lost_a_need", [True, False])
def test_a_wheel_that_an_earlier_release_shook_is_refused_if_it_lost_a_need(
    request, tmp_path, has_lost_a_need
):
    wheel = request.getfixturevalue("with_dead_library" if has_lost_a_need else "two_functions")
    site = install(wheel, *QUICK)
    record = only(site.glob("*/rocwheel.json"))
    manifest = json.loads(record.read_text())
    del manifest["shaken"]
    for edit in manifest["edits"]:
        del edit["dropped_needs"]
    record.write_text(json.dumps(manifest))
    (tmp_path / "old").mkdir()
    run(sys.executable, "-m", "wheel", "pack", site, "-d", tmp_path / "old")
    old = only((tmp_path / "old").iterdir())
    if has_lost_a_need:
        assert "no longer links liborigami.so.1. Repair the original" in refusal(old, code=2)
    else:
        assert holds(vendored(unzip(repair(old, *QUICK), tmp_path / "again"), "v"), SPARE)


def test_the_loader_and_the_diagnosis_name_the_flag_that_keeps_a_symbol(with_dead_library):
    site = install(with_dead_library, *QUICK)
    look_up = "import ctypes, p; ctypes.CDLL(p.ext.__file__).{}".format
    for name, stem in [("spare", "rocalution"), ("third", "origami")]:
        error = python(site, look_up(name), exits=1)
        assert re.search(
            rf"AttributeError: .*removed it from the lib{stem}.so.1 of p.* --keep-symbol {name}$", error
        )
    assert python(site, look_up("never_there"), exits=1).endswith("undefined symbol: never_there")
    report = run(sys.executable, "-m", "_rocwheel_p", env={"PYTHONPATH": str(site)}, code=None).stdout
    assert re.search(r"shaken +passed +liborigami.so.1, librocalution.so.1 lost .* --keep-symbol", report)


@pytest.mark.parametrize("name", ["v", "spare"])
def test_a_wheel_that_borrows_a_removed_export_fails_the_static_check(two_functions, tmp_path, name):
    site = install(two_functions, *QUICK)
    extension = module(tmp_path / "q", calling(name), needs=[vendored(site, "v")])
    wheel = make_wheel(tmp_path, "q", {"q/__init__.py": "", f"q/{extension.name}": extension})
    flags = ["--from", "p", "--python", sys.executable, "--verify", "static"]
    if name == "v":
        repair(wheel, *flags, to=tmp_path / "borrower", env={"PYTHONPATH": str(site)})
    else:
        assert "--keep-symbol spare" in refusal(wheel, *flags, env={"PYTHONPATH": str(site)})


@pytest.mark.parametrize(
    ("release", "rules"), [("7.2.4", []), ("7.3.0", ["passive-libraries", "rocsparse-dispatch-tables"])]
)
def test_the_summary_says_which_rules_were_off(tmp_path, release, rules):
    gpu.stand_in_root(tmp_path, release)
    wheel = wheel_on(tmp_path, [library(tmp_path, "rocsparse", TWO_FUNCTIONS)])
    assert savings(wheel)["librocsparse.so.1"]["rules_off"] == rules
    summary = rocwheel("repair", wheel, "--shake", *QUICK, "-w", tmp_path / "out").stdout
    assert ("rules that are off for this release: " + ", ".join(rules) in summary) == bool(rules)


def test_a_library_with_no_constants_is_not_taken_to_open_what_it_links(tmp_path):
    user = compile_library(
        tmp_path / "app/libuser.so",
        calling("v"),
        needs=[library(tmp_path, "v", TWO_FUNCTIONS)],
        runpath=tmp_path / "lib",
    )
    assert ".rodata" not in readelf(user, "-S")
    assert exports(vendored(repair(user.parent, "--shake", *QUICK), "v")) == {"v"}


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
    assert holds(only(unzip(only(tmp_path.glob("out/*.whl")), tmp_path / "site").rglob("v-*.dll")), SPARE)


def test_the_facts_keep_all_that_the_probe_calls():
    calls = (ROOT / "src/payload/probe/libraries.cpp").read_text()
    called = set(re.findall(r'(?:call|create|status_of)\("(\w+)"', calls))
    called |= {name for pair in re.findall(r'multiply\(call, "(\w+)", "(\w+)"', calls) for name in pair}
    kept = set(re.findall(r'"(\w+)"', (ROOT / "policies/facts/shake/shaking.toml").read_text()))
    assert len(called) > 20 and called - kept == {"hipGetDevice"}  # HIP keeps all its exports.


def test_the_summary_and_the_sbom_say_what_changed(two_functions, tmp_path):
    assert re.search(
        r"Shaken .*\n +librocalution.so.1 +\d+ B +1 export",
        rocwheel("repair", two_functions, "--shake", "-w", tmp_path / "text").stdout,
    )
    result = json.loads(
        rocwheel("repair", two_functions, "--shake", "--json", "-w", tmp_path / "out").stdout
    )["outputs"][0]
    (saving,) = result["savings"]
    assert (saving["library"], saving["dropped"], saving["removed_exports"]) == (
        "librocalution.so.1",
        False,
        1,
    )
    site = unzip(result["output"], tmp_path / "site")
    (component,) = json.loads(only(site.rglob("rocwheel.cdx.json")).read_text())["components"]
    properties = {entry["name"]: entry["value"] for entry in component["properties"]}
    assert properties["rocwheel:shaken"] == "true"
    assert f"Build ID: {properties['rocwheel:build-id']}\n" in readelf(
        tmp_path / "lib/librocalution.so.1", "-n"
    )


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
    assert estimate["savings"][0]["library"] == "libhiptensor.so.1"
    assert 0.8 < estimate["size"] / repair(wheel, "--shake").stat().st_size < 1.2
    for name, last in [("b", "b"), ("hiptensor", "libhiptensor.so.1")]:
        chain = rocwheel("audit", wheel, "--shake", "--why", name).stdout
        assert re.search(rf"p/ext\..*\n +v\n +librocalution.so.1\+0x\w+\n(.*\n)? +{last}\n", chain), chain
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
    assert "spare" in refusal(two_functions, "--shake", "--run", code)
    repair(two_functions, "--shake", "--policy", policy, "--run", code)

"""What clusters and other build systems leave in a file: MPI, their own paths, their CPU, and an earlier repair."""

import platform
import shutil

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.tools import (
    PROGRAM,
    TOOLS,
    audit,
    hiding,
    linkage,
    python,
    readelf,
    refusal,
    refused_for,
    repair,
    rocwheel,
    run,
    verify,
)
from support.wheels import make_wheel, manifest, package, unzip, vendored

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the inputs are for x86-64")
QUICK = ["--verify", "static"]
LOADER = "/lib64/ld-linux-x86-64.so.2"
CALL = "import p.ext; print(p.ext.f())"


def findings(artifact, code, *flags, **options):
    return [each for each in audit(artifact, *flags, **options)["findings"] if each["code"] == code]


def extension_of(wheel):
    return next(unzip(wheel).glob("p/ext.*"))


@pytest.fixture
def with_mpi(tmp_path):
    """A wheel on a stand-in MPI, whose transport was built for another ROCm."""
    site = tmp_path / "mpi"
    near = {"runpath": "$ORIGIN"}
    older = gpu.stand_in_runtime(gpu.stand_in_root(tmp_path / "older", "5.7.1") / "lib", 5)
    transport = compile_library(site / "libucp.so.0", "", needs=[older], runpath=older.parent)
    core = compile_library(site / "libopen-pal.so.40", "int up;", **near)
    code = "extern int up; int MPI_Init(void) { return up = 1; } int started(void) { return up; }"
    mpi = compile_library(site / "libmpi.so.40", code, needs=[core, transport], **near)
    helper = compile_library(site / "libmpi_helpers.so.1", "")
    rocm = compile_library(gpu.stand_in_root(tmp_path / "rocm", "7.0.2") / "lib/librocrand.so.1", "")
    needs = [mpi, helper, rocm]
    return package(
        tmp_path, "p", module(tmp_path, calling("started"), needs=needs, runpath=f"{site}:{rocm.parent}")
    )


@pytest.mark.parametrize("policy", ["bundled", "lightweight"])
def test_mpi_is_the_sites(tmp_path, with_mpi, policy):
    said = rocwheel("repair", with_mpi, "--policy", policy, "-w", tmp_path / "out", *QUICK).stdout
    (wheel,) = (tmp_path / "out").iterdir()
    assert "libmpi.so.40: the site's MPI" in said and manifest(wheel)["rocm"]["release"] == "7.0.2"
    assert {name.split("-")[0] for name in vendored(wheel) if "rocrand" not in name} == {"libmpi_helpers"}
    env = {"LD_LIBRARY_PATH": f"{tmp_path}/mpi:{tmp_path}/rocm/lib"}
    assert (
        python(unzip(wheel), f"import ctypes; ctypes.CDLL('libmpi.so.40').MPI_Init(); {CALL}", env=env) == "1"
    )


def test_an_mpi_that_only_the_build_could_find_leaves_the_import_untried(tmp_path):
    mpi = compile_library(tmp_path / "mpi/libmpi_cray.so.12", returning(1))
    built = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[mpi], runpath=mpi.parent))
    wheel = repair(built)
    assert verify(wheel)["load"]["status"] == "skipped"
    assert verify(wheel, env={"LD_LIBRARY_PATH": str(mpi.parent)})["load"]["status"] == "passed"


def test_an_included_mpi_comes_whole_and_keeps_its_name(with_mpi):
    wheel = repair(with_mpi, "--include", "libmpi.so.40", *QUICK)
    assert {"libmpi.so.40", "libopen-pal.so.40"} <= set(vendored(wheel))
    assert not any("ucp" in name for name in vendored(wheel))


@pytest.mark.parametrize("name", ["ld-linux-x86-64.so.2", "ld.so"])
def test_a_program_gets_the_standard_loader(tmp_path, name):
    (tmp_path / "store").mkdir()
    own = tmp_path / "store" / name
    shutil.copy(LOADER, own)
    program = compile_program(
        tmp_path / "tool", "int main() { return 7; }", flags=[f"-Wl,--dynamic-linker={own}"]
    )
    built = package(tmp_path, "p", program)
    assert str(own) in rocwheel("verify", built, *QUICK, code=1).stdout
    once = repair(built)
    again = repair(once, "--policy", "manylinux", to=tmp_path / "again")
    own.unlink()
    for wheel in (once, again):
        (unzip(wheel) / "p/tool").chmod(0o755)
        run(wheel.parent / "unzipped/p/tool", code=7)


def test_a_loader_that_is_shipped_or_that_the_policy_keeps_stays(tmp_path):
    flags = ["-Wl,--dynamic-linker=/opt/app/ld-linux-x86-64.so.2"]
    app = compile_program(tmp_path / "in/app/tool", "int main() {}", flags=flags).parent
    (tmp_path / "mine.toml").write_text('extends = "bundled"\nkeep_search_paths = ["/opt/app"]')
    assert LOADER in readelf(repair(app, *QUICK, to=tmp_path / "a") / "tool", "-l")
    kept = repair(app, "--policy", tmp_path / "mine.toml", *QUICK, to=tmp_path / "b")
    assert "/opt/app/" in readelf(kept / "tool", "-l")
    shutil.copy(LOADER, app)
    assert "/opt/app/" in readelf(repair(app, *QUICK, to=tmp_path / "c") / "tool", "-l")


def as_spack_binds(folder, name, link):
    """Each library's SONAME is its own path, and so that is what its users need."""
    (folder / "map").write_text("V_1 { global: *; };")
    path = folder / "spack" / name
    compile_library(path, returning(3), soname=str(path), flags=[f"-Wl,--version-script={folder}/map"])
    (path.parent / link).symlink_to(name)
    return path


@pytest.mark.parametrize(
    ("name", "link", "flags"),
    [
        ("libmpi.so.40.30.5", "libmpi.so.40", []),
        ("libv.so.1.2", "libv.so.1", ["--exclude", "v"]),
        ("libv.so.1.2", "libv.so.1", []),
        ("librocrand.so.1.1", "librocrand.so.1", ["--policy", "lightweight"]),
    ],
)
@pytest.mark.parametrize("half_mended", [False, True])
def test_no_need_stays_a_path(tmp_path, name, link, flags, half_mended):
    library = as_spack_binds(tmp_path, name, link)
    ext = module(tmp_path, calling("v"), needs=[library], runpath=library.parent)
    if half_mended:  # As by a tool that does not know of version needs.
        rocwheel("patch", "--add-needed", link, ext)
        with ext.open("r+b") as file:
            start = int(readelf(ext, "-d").split(" at offset ")[1].split()[0], 16)
            file.seek(start)
            first = file.read(16)
            file.write(first)
    built = package(tmp_path, "p", ext)
    assert findings(built, "build-path")
    wheel = repair(built, *flags, *QUICK, env={"LD_LIBRARY_PATH": str(library.parent)})
    assert str(tmp_path) not in readelf(extension_of(wheel), "-dV").replace(str(wheel.parent), "")
    shutil.rmtree(library.parent)
    compile_library(tmp_path / "users" / link, returning(3), flags=[f"-Wl,--version-script={tmp_path}/map"])
    assert python(unzip(wheel), CALL, env={"LD_LIBRARY_PATH": str(tmp_path / "users")}) == "3"


def test_a_system_library_that_is_needed_by_its_path(tmp_path):
    zlib = compile_library(tmp_path / "nix/libz.so.1", "", soname=f"{tmp_path}/nix/libz.so.1")
    built = package(tmp_path, "p", module(tmp_path, returning(1, "f"), needs=[zlib]))
    assert "[absolute-path]" in rocwheel("verify", built, *QUICK, code=1).stdout
    wheel = repair(built)
    assert linkage(extension_of(wheel))["NEEDED"] == ["libz.so.1", "libc.so.6"] and not vendored(wheel)


@pytest.fixture
def two_releases(tmp_path):
    """A command prefix under which dpkg has put HIP 6 and HIP 7 in /usr/src, with a rocSPARSE for each."""
    hiding([])
    (tmp_path / "dpkg/info").mkdir(parents=True)
    status = ""
    for major, version, sparse in [(6, "6.4.3-5", 1), (7, "7.2.4-1", 2)]:
        compile_library(tmp_path / f"lib/libamd_comgr.so.{major - 4}", "")
        runtime = compile_library(
            tmp_path / f"lib/libamdhip64.so.{major}", returning(1, "count"), runpath="$ORIGIN"
        )
        compile_library(tmp_path / f"lib/librocsparse.so.{sparse}", "", needs=[runtime], runpath="$ORIGIN")
        status += f"Package: libamdhip64-{major}\nStatus: install ok installed\nVersion: {version}\n\n"
        (tmp_path / f"dpkg/info/libamdhip64-{major}.list").write_text(f"/.\n/usr/src/{runtime.name}\n")
    (tmp_path / "dpkg/status").write_text(status)
    script = 'mount --bind "$0/dpkg" /var/lib/dpkg && mount --bind "$0/lib" /usr/src && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, tmp_path]


@pytest.mark.parametrize(("major", "release", "sparse"), [(6, "6.4.3", 1), (7, "7.2.4", 2)])
def test_the_release_and_an_included_stem_follow_the_hip_that_is_linked(
    tmp_path, two_releases, major, release, sparse
):
    ext = module(
        tmp_path, calling("count"), needs=[tmp_path / f"lib/libamdhip64.so.{major}"], runpath="/usr/src"
    )
    flags = ["--include", "rocsparse", "--verify", "none", "-w", tmp_path / "out"]
    run(*two_releases, PROGRAM, "repair", package(tmp_path, "p", ext), *flags)
    record = manifest(next((tmp_path / "out").iterdir()))
    assert record["rocm"]["release"] == release
    assert [each["name"] for each in record["vendored"] if "sparse" in each["name"]] == [
        f"librocsparse.so.{sparse}"
    ]


def test_an_included_stem_is_the_newest_where_nothing_else_decides(tmp_path):
    for major in (2, 10, 9):
        compile_library(tmp_path / f"lib/libv.so.{major}", "")
    built = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    wheel = repair(built, "--add-path", tmp_path / "lib", "--include", "v", *QUICK)
    assert [each["name"] for each in manifest(wheel)["vendored"]] == ["libv.so.10"]


@pytest.mark.parametrize(("stem", "is_refused"), [("librocrand", True), ("libmpi", True), ("libv", False)])
def test_a_wheel_that_auditwheel_has_repaired(tmp_path, stem, is_refused):
    library = compile_library(tmp_path / f"lib/{stem}.so.1", returning(4))
    built = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=library.parent))
    run("auditwheel", "repair", built, "-w", tmp_path / "theirs", env={"PATH": f"{TOOLS}:/usr/bin"})
    (theirs,) = (tmp_path / "theirs").iterdir()
    if is_refused:
        said = refusal(theirs)
        assert "[already-repaired]" in said and "--auditwheel skip" in said
    flags = ["--policy", "manylinux"] if is_refused else []
    assert python(unzip(repair(theirs, *flags)), CALL) == "4"


TRAMPOLINES = {
    "c": "int apply(int (*g)(void)) { return g(); }\nint f(void) { volatile int n = 5; int inner(void) { return n; } return apply(inner); }",
    "f95": """integer(4) function f() bind(c)
  integer, volatile :: n
  n = 5
  call apply(inner, f)
contains
  integer function inner()
    inner = n
  end function
end function
subroutine apply(g, answer)
  integer, external :: g
  integer answer
  answer = g()
end subroutine""",
}


@pytest.mark.parametrize("language", TRAMPOLINES)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_stack_that_runs_trampolines_is_not_cleared(tmp_path, language, level):
    flags = [level, "-fno-inline", "-fno-ipa-cp", *(["-ffree-form"] if language != "c" else [])]
    library = compile_library(
        tmp_path / "libnested.so", TRAMPOLINES[language], language=language, flags=flags
    )
    (finding,) = findings(library, "executable-stack")
    assert "-ftrampoline-impl=heap" in finding["fix"] and "execstack" not in finding["fix"]
    assert refused_for(library, "--clear-execstack") == {("needed-execstack", library.name)}
    rocwheel("patch", "--clear-execstack", library)
    python([], f"import ctypes; ctypes.CDLL({str(library)!r}).f()", exits=-11)


def test_a_stack_that_runs_nothing_is_cleared(tmp_path):
    code = 'void g(void) { __asm__("jmp *%r11; nop"); }' + returning(5, "f")
    library = compile_library(tmp_path / "libplain.so", code, flags=["-Wl,-z,execstack"])
    assert "--clear-execstack" in findings(library, "executable-stack")[0]["fix"]
    assert not findings(repair(library, "--clear-execstack"), "executable-stack")


LOOP = "float a[256], b[256]; void fill(void) { for (int i = 0; i < 256; i++) a[i] = b[i] * i + 1; }\n"
NATIVE = ["-O3", "-march=skylake-avx512"]
ASKS = 'int has(void) { return __builtin_cpu_supports("avx512f"); }\n'
CPU_CASES = {
    "512 bits": (LOOP, [*NATIVE, "-mprefer-vector-width=512"], "AVX-512"),
    "256 bits": (
        "#include <immintrin.h>\n__m256i g(__m256i v) { return _mm256_abs_epi64(v); }",
        NATIVE,
        "AVX-512",
    ),
    "no sections": (LOOP, [*NATIVE, "-mprefer-vector-width=512", "-fuse-ld=lld"], "AVX-512"),
    "tiles": ("#include <immintrin.h>\nvoid g(void) { _tile_zero(0); }", ["-O2", "-mamx-tile"], "AMX"),
    "AVX2": (LOOP, ["-O3", "-march=haswell"], None),
    "it asks": (LOOP + ASKS, [*NATIVE, "-mprefer-vector-width=512"], None),
    "a constant": ("long g(void) { return 0xc0ef48fdf1629090; }", ["-O2"], None),
    "a table in the code": (
        '__asm__(".text; .rept 9; .byte 0x62, 0xf1, 0xfd, 0x48, 0xef, 0xc0; .endr");',
        [],
        None,
    ),
}


@pytest.mark.parametrize("case", CPU_CASES)
def test_code_for_the_builders_cpu(tmp_path, case):
    code, flags, extension = CPU_CASES[case]
    library = compile_library(tmp_path / "libk.so", code, flags=flags)
    if case == "no sections":
        run("llvm-objcopy-19", "--strip-sections", library)
    found = findings(library, "built-for-one-cpu")
    assert [extension in each["message"] for each in found] == ([True] if extension else [])


@pytest.mark.parametrize(
    ("path", "warns"),
    [
        ("p/libchooser.so", False),
        ("p/choose.py", False),
        ("p.libs/libother-1a2b3c4d.so", True),
        ("p/libgomp.so.1", True),
    ],
)
def test_only_the_project_itself_can_ask_the_cpu_for_its_code(tmp_path, path, warns):
    native = compile_library(tmp_path / "libk.so", LOOP, flags=[*NATIVE, "-mprefer-vector-width=512"])
    asker = "'avx512f' in open('/proc/cpuinfo').read()"
    if not path.endswith(".py"):
        asker = compile_library(tmp_path / path, ASKS)
    wheel = make_wheel(tmp_path, "p", {"p/libk.so": native, path: asker})
    assert bool(findings(wheel, "built-for-one-cpu")) == warns
    assert ("AVX-512" in rocwheel("repair", wheel, "--dry-run").stderr) == warns

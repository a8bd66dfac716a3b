"""What a command says to do next, and whether that works as it is printed."""

import json
import re
import zipfile

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.stand_in_rocm import kernels, noise
from support.tools import PROGRAM, refusal, repair, rocwheel, run
from support.wheels import package

STATIC = ["--verify", "static"]


@pytest.fixture
def large(tmp_path):
    """Two libraries with 200 kB for each of three GPUs. One has as much debug data."""
    lib = gpu.stand_in_root(tmp_path / "my rocm") / "lib"
    (tmp_path / "debug").write_bytes(noise(200_000, 1))
    debug = f'__asm__(".pushsection .debug_str\\n.incbin \\"{tmp_path}/debug\\"\\n.popsection");'
    needs = [
        gpu.stand_in_fat_library(lib / "librocrand.so.1", [kernels(200_000)], returning(1) + debug),
        gpu.stand_in_fat_library(lib / "librocfft.so.0", [kernels(200_000)]),
    ]
    own = gpu.fat_source(tmp_path / "own", [gpu.bundle({"gfx942": gpu.code_object(0x4C)})])
    return package(tmp_path, "p", module(tmp_path, own + calling("v"), needs=needs)), lib.parent


@pytest.mark.parametrize(
    ("limit", "remedies"),
    [
        (800_000, ["--gfx"]),
        (550_000, ["--gfx", "--strip"]),
        (300_000, ["--gfx", "--split", "--strip"]),
        (100_000, ["--gfx", "--policy", "--strip"]),
    ],
)
def test_an_output_that_is_too_large_gets_the_least_drastic_command(tmp_path, large, limit, remedies):
    wheel, rocm = large
    said = refusal(wheel, "--rocm-path", rocm, "--max-size", limit, *STATIC, code=2)
    command = said.split("This should fit: ")[1]
    assert sorted(re.findall("--(?:gfx|strip|split|policy)", command)) == remedies
    run("bash", "-c", command, env={"PATH": f"{PROGRAM.parent}:/usr/bin"})
    assert max(file.stat().st_size for file in (tmp_path / "refused").glob("*.whl")) <= limit
    assert "rocwheel audit" in said and "--shake" in said


@pytest.mark.parametrize("flags", [[], ["--strip"]])
def test_the_advice_takes_the_sizes_of_what_was_written(tmp_path, flags):
    """A sample from the middle of this library would find only zeros."""
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    (tmp_path / "table").write_bytes(noise(300_000, 1) + bytes(2_000_000))
    table = f'__asm__(".pushsection .rodata\\n.incbin \\"{tmp_path}/table\\"\\n.popsection");'
    need = gpu.stand_in_fat_library(lib / "librocrand.so.1", [kernels(50_000)], returning(1) + table)
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[need]))
    flags = ["--rocm-path", lib.parent, "--gfx", "gfx942", *flags, *STATIC]
    with zipfile.ZipFile(repair(wheel, *flags)) as written:
        largest = max(member.compress_size for member in written.infolist())
    said = refusal(wheel, *flags, "--max-size", 1000, code=2)
    assert re.search(r"largest file in them is about ([\d.]+) kB", said)[1] == f"{largest / 1000:.1f}"


def test_the_audit_that_is_advised_for_one_of_two_variants_runs(tmp_path, large):
    wheel, rocm = large
    flags = ["--policy", "bundled", "--policy", "lightweight", "--max-size", 100_000]
    said = rocwheel("repair", wheel, "--rocm-path", rocm, *flags, *STATIC, "-w", tmp_path, code=2).stderr
    command = said.split("For the size: ")[1].splitlines()[0]
    run("bash", "-c", command, env={"PATH": f"{PROGRAM.parent}:/usr/bin"})
    assert "lightweight" not in command


def test_the_lines_of_a_diff_add_up(tmp_path, large):
    wheel, rocm = large
    old = repair(package(tmp_path / "old", "p", module(tmp_path / "old", returning(0, "f"))), *STATIC)
    new = repair(wheel, "--rocm-path", rocm, "--gfx", "gfx942", *STATIC)
    diff = json.loads(rocwheel("audit", "--diff", old, new, "--json").stdout)
    growth = sum(
        sizes["new"] - sizes["old"] for sizes in [*diff["library_sizes"].values(), diff["other_size"]]
    )
    assert growth == diff["unpacked_size"]["new"] - diff["unpacked_size"]["old"]
    assert diff["library_sizes"]["rocfft"]["old"] == 0 and diff["gpus"] == {"gained": [], "lost": []}
    assert "any -> gfx942" in rocwheel("audit", "--diff", old, new).stdout


@pytest.mark.parametrize(
    ("code", "is_raised"), [("int gettid(); int v() { return gettid(); }", True), (returning(1), False)]
)
def test_the_summary_names_the_library_that_raised_the_tag(tmp_path, code, is_raised):
    library = compile_library(tmp_path / "lib/libv.so.1", code)
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=library.parent))
    remark = json.loads(rocwheel("repair", wheel, "--json", *STATIC, cwd=tmp_path).stdout)["outputs"][0][
        "raised_tag"
    ]
    assert "libv.so.1 needs gettid" in remark if is_raised else remark is None


def test_a_warning_that_inputs_share_is_printed_once(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(1))
    ext = module(tmp_path, calling("v"), needs=[library], rpath=library.parent)
    wheels = [package(tmp_path, name, ext) for name in "pq"]
    assert rocwheel("repair", *wheels, *STATIC, cwd=tmp_path).stderr.count("[missing-licence]") == 1


def test_names_from_an_artifact_are_quoted_in_advice(tmp_path):
    library = compile_library(tmp_path / "lib/lib$(v).so", "")
    for name, flag in [(library.name, "--include"), (str(library), "--exclude")]:
        init = {"p/__init__.py": f"import ctypes; ctypes.CDLL({name!r})"}
        wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")), extra=init)
        assert f"{flag} 'lib$(v).so'" in refusal(wheel, env={"LD_LIBRARY_PATH": str(library.parent)})


@pytest.mark.parametrize("key", ["max_size", "max-size"])
def test_a_key_takes_either_spelling_but_not_both(tmp_path, key):
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f")))
    (tmp_path / "mine.toml").write_text(f"{key} = 100")
    assert "allows 100 B" in refusal(wheel, "--policy", tmp_path / "mine.toml", code=2)
    (tmp_path / "pyproject.toml").write_text(f"[tool.rocwheel]\n{key} = 100")
    assert "allows 100 B" in refusal(wheel, cwd=tmp_path, code=2)
    (tmp_path / "mine.toml").write_text("max_size = 1\nmax-size = 2")
    assert "given twice" in rocwheel("policy", "check", tmp_path / "mine.toml", code=2).stderr


@pytest.mark.heavy
def test_one_rocm_is_tried_once_in_a_command(tmp_path):
    first = gpu.hip_wheel(tmp_path)
    second = first.with_name(first.name.replace("-1.0-", "-1.0-1-"))
    second.write_bytes(first.read_bytes())
    said = rocwheel("repair", first, second, "--gfx", "gfx90a", "-z", "1", "--json", cwd=tmp_path).stdout
    one, other = (
        {check["name"]: check for check in output["checks"]} for output in json.loads(said)["outputs"]
    )
    assert "called rocRAND" in one["device"]["detail"] and "same ROCm" not in str(one)
    for name in ("compile", "device"):
        assert other[name]["status"] == "passed" and "same ROCm" in other[name]["detail"]
    assert "1 kernel" in other["device"]["detail"] and "called" not in other["device"]["detail"]

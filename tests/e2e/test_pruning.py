"""--gfx and the cache, judged by comgr, clang-offload-bundler, readelf and the loader."""

import hashlib
import json
import os
import random
import shutil
import struct

import pytest
from support import gpu
from support.build import SUFFIX, calling, compile_library, compile_program, module, returning
from support.tools import (
    FIXTURES,
    PROGRAM,
    audit,
    call,
    only,
    python,
    readelf,
    refusal,
    repair,
    rocwheel,
    run,
)
from support.wheels import install, members, package, unzip

ALL = [
    "gfx803",
    "gfx900:xnack-",
    "gfx906:xnack-",
    "gfx908:xnack-",
    "gfx90a:xnack+",
    "gfx90a:xnack-",
    "gfx1030",
]


def look_up(library, targets=ALL):
    return json.loads(
        python(
            [],
            (FIXTURES / "ask_comgr.py").read_text(),
            env={"LIBRARY": str(library), "TARGETS": " ".join(targets)},
        )
    )


def fat_bundles():
    return [
        gpu.bundle(
            {
                target: gpu.code_object() + os.urandom(9000 + n)
                for target in ("gfx906", "gfx90a:xnack-", "gfx1030")
            }
        )
        for n in range(3)
    ]


@pytest.mark.heavy
def test_real_library(tmp_path, small):
    original = "/usr/lib/x86_64-linux-gnu/librocrand.so.1"
    wheel = repair(small, "--gfx", "gfx90a", "--policy", "manylinux", to=tmp_path)
    (pruned,) = unzip(wheel).glob("small.libs/librocrand*")
    sizes = audit(os.path.realpath(original))["device_code"][0]["targets"]
    dropped = sum(size for target, size in sizes.items() if "gfx90a" not in target)
    assert pruned.stat().st_size < os.path.getsize(original) - dropped * 0.99
    expected = [
        {target: code for target, code in wrapper.items() if "gfx90a" in target}
        for wrapper in look_up(original)
    ]
    assert expected and all(len(wrapper) == 2 for wrapper in expected)
    assert look_up(pruned) == expected
    assert readelf(pruned, "-x", ".rodata") == readelf(original, "-x", ".rodata")
    assert (
        run("objdump", "-T", pruned).stdout.split("\n")[2:]
        == run("objdump", "-T", original).stdout.split("\n")[2:]
    )
    readelf(pruned, "-a")
    run("strip", pruned)
    assert look_up(pruned) == expected
    assert int(python(wheel.parent / "unzipped", "import small; print(small.rocrand_version())")) > 0


def test_auto_and_a_target_that_is_lacking(tmp_path, small):
    plan = json.loads(
        rocwheel("repair", small, "--gfx", "auto", "--policy", "lightweight", "--json", "-w", tmp_path).stdout
    )
    assert audit(plan["outputs"][0]["output"])["gpus"] == gpu.TARGETS
    message = refusal(small, "--gfx", "gfx1030;gfx1100")
    assert (
        "librocrand.so.1 has nothing for gfx1100" in message
        and f"_ext{SUFFIX} has nothing for gfx1100" in message
    )
    assert "did you mean" in refusal(small, "--gfx", "gfx90", code=2)


@pytest.mark.parametrize(
    "flags",
    [[], ["-fuse-ld=lld"], ["-Wl,-z,pack-relative-relocs"], ["-Wl,-z,noseparate-code"], ["-fuse-ld=gold"]],
)
def test_each_linkers_layout(tmp_path, flags):
    code = 'const int after = 5; int f(void) { return after; } void* dlsym(); const char* text = "constant";'
    library = gpu.stand_in_fat_library(tmp_path / "in/libfat.so", fat_bundles(), code, flags=flags)
    targets = ["gfx906", "gfx90a:xnack-", "gfx1030"]
    expected = [{"gfx1030": wrapper["gfx1030"]} for wrapper in look_up(library, targets)]
    pruned = repair(library, "--gfx", "gfx1030") / "libfat.so"
    assert pruned.stat().st_size < library.stat().st_size - 60_000
    for _ in range(2):
        assert look_up(pruned, targets) == expected and call(pruned) == 5
        readelf(pruned, "-a")
        run("strip", pruned)


@pytest.mark.parametrize("flag", ["-no-pie", "-pie"])
def test_program(tmp_path, flag):
    code = 'int main() { for (int i = 0; i < 3; ++i) printf("%.7s%d ", wrappers[i].bundle, wrappers[i].bundle[24]); }'
    program = compile_program(
        tmp_path / "in/app", gpu.fat_source(tmp_path, fat_bundles()) + code, flags=[flag]
    )
    assert run(repair(program, "--gfx", "gfx906") / "app").stdout == "__CLANG2 " * 3


def test_layout_that_cannot_be_proved_safe_is_left_whole(tmp_path):
    library = gpu.stand_in_fat_library(
        tmp_path / "in/libfat.so", fat_bundles(), "const char* peek = bundle1 + 5000;"
    )
    warnings = rocwheel("repair", library, "--gfx", "gfx906", "-w", tmp_path / "out").stderr
    assert "libfat.so is left whole" in warnings and "something other than a wrapper" in warnings
    assert (tmp_path / "out/libfat/libfat.so").read_bytes() == library.read_bytes()


def bundler(*flags, **options):
    return run("clang-offload-bundler-19", "--type=o", *flags, **options)


@pytest.mark.parametrize("form", ["real", "1 zlib", "1 zstd", "2 zlib", "3 zstd"])
def test_compressed_bundles(tmp_path, form):
    objects = {
        target: gpu.code_object() + os.urandom(20_000)
        for target in ("gfx906", "gfx90a:xnack-", "gfx11-generic")
    }
    ids = {target: f"hipv4-amdgcn-amd-amdhsa--{target}" for target in objects}
    if form == "real":
        for target, data in objects.items():
            (tmp_path / target).write_bytes(data)
        inputs = [f"--input={tmp_path / target}" for target in objects]
        bundler(
            "--compress",
            "--bundle-align=4096",
            "--targets=host-x86_64-unknown-linux," + ",".join(ids.values()),
            "--input=/dev/null",
            *inputs,
            f"--output={tmp_path}/packed",
        )
        packed = (tmp_path / "packed").read_bytes()
    else:
        packed = gpu.compress(gpu.bundle(objects), int(form[0]), form[2:])
    library = gpu.stand_in_fat_library(tmp_path / "in/libfat.so", [packed, packed])
    (part,) = audit(library)["device_code"]
    assert (
        packed.startswith(b"CCOB")
        and part["compressed"]
        and part["bundles"] == 2
        and part["targets"].keys() == objects.keys()
    )

    pruned = repair(library, "--gfx", "gfx1101") / "libfat.so"
    assert pruned.stat().st_size < library.stat().st_size - 60_000
    assert audit(pruned)["device_code"][0]["targets"].keys() == {"gfx11-generic"}
    run("objcopy", "-O", "binary", "--only-section=.hip_fatbin", pruned, tmp_path / "section")
    section = (tmp_path / "section").read_bytes()
    assert section[:8] == packed[:8]
    if section[4] == 2:  # The version that this bundler reads.
        (tmp_path / "first").write_bytes(section[: struct.unpack_from("<I", section, 8)[0]])
        result = bundler(
            "--unbundle",
            "--verbose",
            f"--targets={ids['gfx11-generic']}",
            f"--input={tmp_path}/first",
            f"--output={tmp_path}/kept",
        )
        assert (
            "Hashes match: Yes" in result.stderr
            and (tmp_path / "kept").read_bytes() == objects["gfx11-generic"]
        )


def compressed_objects(seed, size):
    """Code that compresses as real code does: each target's is much like the others'."""
    rng = random.Random(seed)
    common = bytes(rng.choices(range(40), k=size))
    return {target: gpu.code_object() + rng.randbytes(size // 9) + common for target in gpu.TARGETS}


def unpacked_bundles(library, folder):
    """The section's version 3 bundles, as zstd's own program unpacks them."""
    run("objcopy", "-O", "binary", "--only-section=.hip_fatbin", library, folder / "section")
    section, at = (folder / "section").read_bytes(), 0
    while at < len(section):
        total, size, digest = struct.unpack_from("<QQ8s", section, at + 8)
        (folder / "plain.zst").write_bytes(section[at + 32 : at + total])
        run("zstd", "-df", folder / "plain.zst")
        plain = (folder / "plain").read_bytes()
        assert (len(plain), hashlib.md5(plain).digest()[:8]) == (size, digest)
        yield plain
        at += total + -total % 4096


@pytest.mark.parametrize("kept", [["gfx906"], ["gfx1030"], ["gfx906", "gfx1030"]])
def test_compressed_bundles_come_out_the_same_for_any_threads_and_cache(tmp_path, kept):
    def build(seeds):
        objects = [compressed_objects(seed, 3000 * 4**n) for n, seed in enumerate(seeds)]
        bundles = [gpu.compress(gpu.bundle(each), 3) for each in objects]
        gpu.stand_in_fat_library(tmp_path / "v/libfat.so", bundles)
        return [gpu.bundle({target: each[target] for target in kept}) for each in objects]

    def pruned(*flags):
        output = repair(wheel, "--gfx", ";".join(kept), "--verify", "none", *flags)
        (tmp_path / "pruned").write_bytes(
            next(data for name, data in members(output).items() if ".libs/" in name)
        )
        assert list(unpacked_bundles(tmp_path / "pruned", tmp_path)) == expected
        return output.read_bytes()

    expected = build(range(5))
    library = tmp_path / "v/libfat.so"
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f"), needs=[library], rpath=library.parent))
    cache = ["--cache-dir", tmp_path / "cache"]
    assert pruned("--no-cache", "-j1") == (cold := pruned("-j5", *cache))
    entries = {entry.name: entry.inode() for entry in os.scandir(tmp_path / "cache")}
    assert len(entries) == 2  # The pruned bundles, and the deflated library.
    assert pruned("-j2", *cache) == cold
    assert {
        entry.name: entry.inode() for entry in os.scandir(tmp_path / "cache")
    } == entries  # Neither was made again.
    old = library.stat()
    expected = build([0, 1, 9, 3, 4])
    os.utime(library, ns=(old.st_atime_ns, old.st_mtime_ns))
    pruned(*cache)


@pytest.mark.parametrize("damage", ["garbled", "shorter than it says"])
def test_damaged_compressed_bundle_is_an_error(tmp_path, damage):
    plain = gpu.bundle(compressed_objects(1, 200_000))
    packed = bytearray(gpu.compress(plain if damage == "garbled" else plain[:-5000], 3))
    struct.pack_into("<Q", packed, 16, len(plain))
    if damage == "garbled":
        packed[-60_000:] = b"\xff" * 60_000
    library = gpu.stand_in_fat_library(tmp_path / "in/libfat.so", [bytes(packed)])
    assert "libfat.so: the compressed data of a bundle is damaged" in refusal(library, "--gfx", "gfx1030")


def test_many_bundles_are_listed_alike_on_any_threads_up_to_the_first_fault(tmp_path):
    sound = gpu.compress(gpu.bundle({"gfx906": gpu.code_object(), "gfx1030": gpu.code_object()}), 3, "zlib")
    bundles = [sound] * 400
    bundles[300] = bundles[310] = sound[:32] + b"\xff" * (len(sound) - 32)
    library = gpu.stand_in_fat_library(tmp_path / "v/libfat.so", bundles)
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f"), needs=[library], rpath=library.parent))
    one, many = (rocwheel("audit", wheel, "--gfx", "gfx906", "--json", "-j", jobs).stdout for jobs in (1, 8))
    assert one == many and f"at offset {300 * 4096:#x} of the device code" in one


def test_dropped_code_is_never_read(tmp_path):
    huge = gpu.bundle({"gfx906": gpu.code_object() + bytes(60_000_000), "gfx1030": gpu.code_object()})
    library = gpu.stand_in_fat_library(tmp_path / "v/libfat.so", [huge])
    wheel = package(tmp_path, "p", module(tmp_path, returning(0, "f"), needs=[library], rpath=library.parent))

    # A shell's own counters take in those of the children that it has waited for.
    counters = run(
        "sh",
        "-c",
        '"$@" >/dev/null && cat /proc/$$/io',
        "sh",
        PROGRAM,
        "repair",
        wheel,
        "--gfx",
        "gfx1030",
        "--verify",
        "none",
        "-w",
        tmp_path / "out",
    ).stdout
    assert int(counters.split()[1]) < 20_000_000


@pytest.fixture
def wheel(tmp_path):
    v = compile_library(tmp_path / "v/libv.so", returning(1))
    v.write_bytes(v.read_bytes() + os.urandom(3_000_000))
    return package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v], rpath=v.parent))


def hits(*arguments, **options):
    outputs = json.loads(rocwheel("repair", *arguments, "--json", **options).stdout)["outputs"]
    return [library["cached"] for output in outputs for library in output["vendored"]]


def test_cache_is_on_by_default_portable_and_changes_no_byte(tmp_path, wheel):
    env = {"XDG_CACHE_HOME": str(tmp_path / "one")}
    assert hits(wheel, "-w", tmp_path / "a", env=env) == [False]
    shutil.copytree(tmp_path / "one/rocwheel", tmp_path / "two")
    os.utime(tmp_path / "v/libv.so", (1, 1))
    assert hits(wheel, "-w", tmp_path / "b", "--cache-dir", tmp_path / "two") == [True]
    assert hits(wheel, "-w", tmp_path / "c", "--no-cache", env=env) == [False]
    assert len({only((tmp_path / name).iterdir()).read_bytes() for name in "abc"}) == 1

    (tmp_path / "one/rocwheel/mine.txt").write_text("not an entry")
    assert json.loads(rocwheel("cache", "info", "--json", env=env).stdout)["entries"] == 1
    assert "0 entries" in rocwheel("cache", "clear", env=env).stdout
    assert os.listdir(tmp_path / "one/rocwheel") == ["mine.txt"]


def test_a_changed_source_is_never_served_and_the_cache_is_bounded(tmp_path, wheel):
    flags = ["--cache-dir", tmp_path / "cache", "--cache-size", "4MB"]
    repair(wheel, *flags)
    library = tmp_path / "v/libv.so"
    old = library.stat()
    with library.open("r+b") as file:
        os.pwrite(file.fileno(), b"changed", 2_000_000)
    os.utime(library, ns=(old.st_atime_ns, old.st_mtime_ns))
    repaired = repair(wheel, *flags)
    assert any(b"changed" in data for name, data in members(repaired).items() if ".libs/" in name)
    assert len(os.listdir(tmp_path / "cache")) == 1
    assert python(install(repaired), "import p.ext; print(p.ext.f())") == "1"


def test_another_edit_of_the_same_library_is_a_miss(tmp_path, wheel):
    flags = [wheel, "-w", tmp_path / "out", "--cache-dir", tmp_path / "cache"]
    assert [hits(*flags, *more) for more in ([], ["--no-mangle-all"], [])] == [[False], [False], [True]]


def test_several_wheels_share_the_work_without_a_cache(tmp_path, wheel):
    other = package(tmp_path, "q", tmp_path / f"ext{SUFFIX}")
    assert hits(
        wheel, other, "-w", tmp_path / "out", "--no-cache", env={"XDG_CACHE_HOME": str(tmp_path / "none")}
    ) == [False, True]
    assert not (tmp_path / "none").exists()

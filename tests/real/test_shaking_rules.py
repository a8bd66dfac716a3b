"""What confirms the rules of shaking.toml. Valgrind watches the whole libraries, and says what really runs."""

import fnmatch
import json
import re
import tomllib

import pytest
from support import rocm7
from support.build import compile_library
from support.tools import FIXTURES, ROOT, readelf
from support.wheels import unzip

FACTS = tomllib.loads((ROOT / "policies/facts/shake/shaking.toml").read_text())
RULES = {rule["name"]: rule for rule in FACTS["rules"]}
# It prints a line for each block of code when that is first run.
LISTING_BLOCKS = [
    "--tool=none",
    "--trace-flags=10000000",
    "--trace-notbelow=999999999",
    "--vex-guest-chase=no",
]


def is_among(name, globs):
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs)


def read_code(path):
    """The address of .text, and its bytes."""
    found = re.search(r" \.text +PROGBITS +(\w+) (\w+) (\w+)", readelf(path, "-S"))
    address, offset, size = (int(field, 16) for field in found.groups())
    return address, path.read_bytes()[offset : offset + size]


def bundle_libraries(wheel, folder, *flags):
    """The libraries that are vendored into it, by their usual names."""
    flags = ["--gfx", "gfx942", "-z1", "--verify", "none", *flags]
    site = unzip(rocm7.repair(wheel, *flags, to=folder), folder / "site")
    (manifest,) = site.glob("*/rocwheel.json")
    return {entry["name"]: site / entry["path"] for entry in json.loads(manifest.read_text())["vendored"]}


def compile_all(libraries, *wrapper):
    paths = [libraries["libhiprtc.so.7"], libraries["libamd_comgr.so.3"]]
    command = [*wrapper, "python3", FIXTURES / "compilations.py", *paths]
    return json.loads(rocm7.run(*command, hidden=True, env={"AMD_COMGR_CACHE": "0"}).stdout)


def skip_other_targets(llvm, folder):
    """A library to preload, in which the functions that the rule skips do nothing."""
    rule = RULES["llvm-other-targets"]
    names = re.findall(r" (LLVMInitialize\w+)", readelf(llvm, "--dyn-syms"))
    skipped = [
        name for name in names if is_among(name, rule["skipped"]) and not is_among(name, rule["not_skipped"])
    ]
    return compile_library(folder / "libskip.so", "".join(f"void {name}(void) {{}}" for name in skipped))


@pytest.mark.parametrize("release", ["7.2", "7.14"])
def test_varied_compilations_run_no_dead_function_and_give_the_same_code(request, tmp_path, tiny, release):
    flags = ["--rocm-path", request.getfixturevalue("amds_runtime")] if release == "7.14" else []
    whole = bundle_libraries(tiny, tmp_path / "whole", *flags)
    shaken = bundle_libraries(tiny, tmp_path / "shaken", *flags, "--shake")
    (llvm,) = fnmatch.filter(whole, "libLLVM*")
    valgrind = ["valgrind", *LISTING_BLOCKS, f"--log-file={tmp_path}/blocks"]
    if release in RULES["llvm-other-targets"]["releases"]:
        valgrind = ["env", f"LD_PRELOAD={skip_other_targets(whole[llvm], tmp_path)}", *valgrind]
    expected = compile_all(whole, *valgrind)
    assert sum(map(bool, expected.values())) >= 30 and compile_all(shaken) == expected
    blocks = re.findall(r"(?m) (/\S+)\+0x(\w+)$", (tmp_path / "blocks").read_text(errors="replace"))
    counts = {}
    for name in fnmatch.filter(shaken, "lib*"):
        (start, before), (_, after) = read_code(whole[name]), read_code(shaken[name])
        offsets = {int(address, 16) - start for path, address in blocks if path == str(whole[name])}
        offsets = [at for at in offsets if 0 <= at < len(before)] if before != after else []
        assert [hex(start + at) for at in offsets if before[at] != after[at]] == [], name
        counts[name] = len(offsets)
    print(
        "blocks that ran in libraries that lost code:",
        {name: count for name, count in counts.items() if count},
    )
    assert counts[llvm] > 100_000 and counts["libamd_comgr.so.3"] > 1000


@pytest.mark.parametrize("stem", RULES["passive-libraries"]["libraries"])
def test_a_passive_library_calls_nothing_of_note_when_it_is_loaded_and_unloaded(tmp_path, stem):
    (library,) = rocm7.DEBIAN.glob(f"usr/lib/*/lib{stem}.so.?")
    flags = [
        "--tool=callgrind",
        "--demangle=no",
        "--compress-strings=no",
        f"--callgrind-out-file={tmp_path}/calls",
    ]
    rocm7.run("env", "LD_BIND_NOW=1", f"LD_PRELOAD={library.name}", "valgrind", *flags, "true")
    called, caller, callee = set(), "", ""
    for key, value in re.findall(r"(?m)^(ob|cob|cfn)=(.*)", (tmp_path / "calls").read_text()):
        if key == "cfn" and library.name in caller and callee not in ("", "???", caller):
            called.add(re.sub(r"^__((?:mem|str)[a-z]+)_.*", r"\1", value))  # glibc has one for each CPU.
        caller, callee = value if key == "ob" else caller, value if key == "cob" else ""
    conventions = FACTS["conventions"]
    allowed = [*conventions["pure"], *conventions["harmless"], "__hipRegister*", "__hipUnregisterFatBinary"]
    assert (
        "__hipRegisterFatBinary" in called and [name for name in called if not is_among(name, allowed)] == []
    )

"""What verify, audit and a joining repair notice in a set, and what a repair leaves. The ROCm is a stand-in."""

import json
import random
import re
import shutil

import pytest
from support.build import calling, compile_library, module, returning
from support.sets import installed, payload, requirements, resolve, split, wheel_of
from support.stand_in_rocm import CALL, RESULTS
from support.tools import audit, python, rocwheel, verify
from support.wheels import make_wheel, manifest, metadata_file, names, package, rebuild

UNCHECKED = ["--verify", "none"]


@pytest.fixture
def copy(tmp_path, divided):
    return shutil.copytree(divided, tmp_path / "set")


def edit(wheel, ending, change):
    def apply(files):
        name = next(name for name in files if name.endswith(ending))
        files[name] = change(files[name].decode())

    rebuild(wheel, wheel.parent, apply)


@pytest.mark.parametrize(
    ("project", "pattern", "replacement"),
    [
        ("p", r'Requires-Dist: p-rocm-gfx942\S+ extra == "device-gfx942"\n', ""),
        ("p", r'Requires-Dist: p-rocm-rdna3\S+ extra == "device-gfx1100"\n', ""),
        ("p", r"Provides-Extra: device-all\n", ""),
        ("p", r"p-rocm-gfx942==", "p-rocm-gfx942>="),
        ("p-rocm-gfx942", r"(Requires-Dist: p-rocm-gfx942-part2\S+)", r'\1; os_name == "nt"'),
    ],
)
def test_metadata_that_does_not_bring_the_set_fails(copy, project, pattern, replacement):
    edit(wheel_of(copy, project), "/METADATA", lambda text: re.sub(pattern, replacement, text))
    main = wheel_of(copy, "p")
    assert "does not bring p_rocm" in verify(main, "--verify", "static", code=1)["static"]["detail"]
    assert "bad-records" in [finding["code"] for finding in audit(main, code=None)["findings"]]


def test_metadata_that_is_only_spelled_otherwise_passes(copy):
    def respell(text):
        return re.sub(r"p-rocm(\S*)==([\d.]+)", r"P_ROCm\1 (== \2)", text).replace('"', "'")

    edit(wheel_of(copy, "p"), "/METADATA", respell)
    assert verify(wheel_of(copy, "p"), "--verify", "static")["static"]["status"] == "passed"


@pytest.mark.parametrize("is_named", [True, False])
def test_load_imports_with_and_without_the_variable(copy, is_named):
    fault = f"import os\nassert bool(os.environ.get('ROCWHEEL_DEVICE')) != {is_named}, 'only this way'\n"
    edit(wheel_of(copy, "p"), "p/__init__.py", lambda text: text + fault)
    check = verify(wheel_of(copy, "p"), "--verify", "load", "--gfx", "gfx942", code=1)["load"]
    assert "only this way" in check["detail"] and ("ROCWHEEL_DEVICE=gfx942" in check["detail"]) == is_named


@pytest.mark.parametrize("fault", ["has lost", "has gained", "was not written as a wheel of a set"])
def test_a_set_is_not_joined_unless_every_file_is_accounted_for(tmp_path, copy, fault):
    part = next(wheel for wheel in copy.glob("*gfx942_part*") if "Tensile" in "".join(payload(wheel)))
    table = next(name for name in payload(part) if "Tensile" in name)
    changes = {
        "has lost": lambda files: files.pop(table),
        "has gained": lambda files: files.update({table + ".new": "?"}),
    }
    record = next(name for name in names(part) if name.endswith("/rocwheel.json"))
    rebuild(part, copy, changes.get(fault, lambda files: files.pop(record)))
    flags = [wheel_of(copy, "p"), "--gfx", "gfx942"]
    assert f"{part.name} {fault}" in rocwheel("repair", *flags, "-w", tmp_path / "whole", code=1).stderr
    verify(*flags, "--verify", "static", code=0 if fault == "has gained" else 1)


def test_what_an_earlier_repair_added_is_not_dropped_in_silence(tmp_path, stand_in_wheel, stand_in_rocm):
    (tmp_path / "notes").write_text("ours")
    added = f"--add-data={tmp_path}/notes:{{libs}}/notes"
    main = split(stand_in_wheel, "--rocm-path", stand_in_rocm, added, *UNCHECKED, to=tmp_path)["p"]["path"]
    joining = ["repair", main, *UNCHECKED, "-w", tmp_path / "whole"]
    assert "added {libs}/notes, which this one leaves out" in rocwheel(*joining).stderr
    assert "leaves out" not in rocwheel(*joining, added).stderr


def test_no_record_of_a_set_crashes_a_command(tmp_path, copy):
    main, chance = wheel_of(copy, "p"), random.Random(1)
    sound = manifest(main)
    odd = [
        "",
        "gfx942",
        "../x.whl",
        "x.whl",
        main.name,
        wheel_of(copy, "p-rocm").name,
        [],
        [""],
        ["auto"],
        True,
        {},
        7,
    ]
    for _ in range(20):
        record = json.loads(json.dumps(sound["set"]))
        for _ in range(chance.randint(1, 2)):
            lists = [record.get(key) for key in ("wheels", "devices")]
            entries = [
                entry
                for found in lists
                if isinstance(found, list)
                for entry in found
                if isinstance(entry, dict)
            ]
            holder = chance.choice([record, record, *filter(None, entries)])
            holder[chance.choice(sorted(holder))] = chance.choice(odd)
        edit(main, "/rocwheel.json", lambda _, record=record: json.dumps({**sound, "set": record}))
        joining = ["repair", "--gfx", "gfx942", *UNCHECKED, "-w", tmp_path / "out"]
        for command in (["audit"], ["verify", "--verify", "static"], joining):
            result = rocwheel(*command, main, code=None)
            assert result.returncode in (0, 1, 2) and "internal" not in result.stderr, (record, result.stderr)


def test_a_pure_wheel_that_lists_an_absent_set_is_copied(tmp_path):
    original = {"version": "1.0", "dist_info": "p-1.0.dist-info", "platforms": ["any"]}
    record = {"format": 1, "policy": {"name": "bundled", "base": "bundled"}, "original": original}
    record["set"] = {"wheels": [{"file": "q-1-py3-none-any.whl"}]}
    wheel = make_wheel(
        tmp_path, "p", {"p-1.0.dist-info/rocwheel.json": json.dumps(record)}, tag="py3-none-any"
    )
    rocwheel("repair", wheel, "--allow-pure-python-wheel", "-w", tmp_path / "out")
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [wheel.read_bytes()]


def test_a_wheel_with_nothing_in_it_is_not_written_but_its_extra_stays(tmp_path):
    library = compile_library(tmp_path / "libv.so", returning(5))
    built = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=tmp_path))
    outputs = split(built, "--gfx", "gfx90a;gfx942", "--verify", "load", to=tmp_path / "out")
    main = outputs["p"]["path"]
    assert list(outputs) == ["p", "p-rocm"] and len(requirements(main)) == 1
    assert "Provides-Extra: device-gfx942" in metadata_file(main, "METADATA")
    site = resolve(tmp_path / "out", tmp_path / "site", "p[device-gfx942]")
    assert installed(site) == ["p", "p-rocm"] and python(site, CALL) == "5"
    rocwheel("repair", main, "--verify", "load", "-w", tmp_path / "whole")


def test_a_wheel_that_pypi_would_take_for_a_zip_bomb_is_named(tmp_path, stand_in_wheel, stand_in_rocm):
    rocm = shutil.copytree(stand_in_rocm, tmp_path / "rocm")
    (rocm / "lib/rocblas/library/Tensile0_gfx942.dat").write_bytes(b"a row of a table\n" * 4_200_000)
    flags = ["--rocm-path", rocm, "--split", "--gfx", "gfx942;gfx90a", "--max-size", "100MiB", *UNCHECKED]
    for rehearsal in (["--dry-run"], []):
        warnings = rocwheel("repair", stand_in_wheel, *flags, *rehearsal, "-w", tmp_path / "out").stderr
        (named,) = re.findall(r"over 50 times its size, as (\S+) does", warnings)
    assert [name for name in payload(tmp_path / "out" / named) if name.endswith("Tensile0_gfx942.dat")]


def test_a_kill_at_any_rename_leaves_a_whole_set(tmp_path, divided, stand_in_wheel, stand_in_rocm):
    killer = """#include <signal.h>
    #include <stdlib.h>
    #include <fcntl.h>
    static int calls;
    int rename(const char* from, const char* to) {
      if (++calls == atoi(getenv("FATAL_RENAME"))) raise(SIGKILL);
      return renameat(AT_FDCWD, from, AT_FDCWD, to);
    }"""
    preload = str(compile_library(tmp_path / "libkill.so", killer))
    flags = [
        "--rocm-path",
        stand_in_rocm,
        "--split",
        "--gfx",
        "gfx942",
        "--max-size",
        "150kB",
        "--no-cache",
        *UNCHECKED,
    ]
    old, is_new = wheel_of(divided, "p").read_bytes(), []
    for fatal in range(1, 10):
        folder = shutil.copytree(divided, tmp_path / str(fatal))
        variables = {
            "LD_PRELOAD": preload,
            "FATAL_RENAME": str(fatal),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        ended = (
            rocwheel("repair", stand_in_wheel, *flags, "-w", folder, env=variables, code=None).returncode == 0
        )
        rocwheel("verify", *folder.glob("*.whl"), "--verify", "static")
        assert python(resolve(folder, folder / "site", "p[device-gfx942]"), CALL) == RESULTS["gfx942"]
        is_new.append(wheel_of(folder, "p").read_bytes() != old)
        if ended:
            break
    assert len(is_new) > 3 and is_new == [False] * (len(is_new) - 1) + [True]

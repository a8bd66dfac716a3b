"""What holds of a repair as a whole: its outputs together, its second run, its dry run and its verdict."""

import json
import re

import pytest
from packaging.metadata import Metadata
from support.build import calling, compile_library, module, returning
from support.tools import python, refused_for, repair, rocwheel
from support.wheels import install, make_wheel, members, metadata_file, package, rebuild, vendored


@pytest.fixture
def v(tmp_path):
    return compile_library(tmp_path / "lib/libv.so.1", returning(7))


@pytest.fixture
def ext(tmp_path, v):
    return module(tmp_path / "build", calling("v"), needs=[v], runpath=v.parent)


def policy_file(folder, text, name="mine"):
    (folder / f"{name}.toml").write_text(f'format = 1\nextends = "bundled"\n{text}')
    return folder / f"{name}.toml"


def test_no_output_appears_if_another_of_the_same_input_is_refused(tmp_path, ext):
    tight = policy_file(tmp_path, "max_size = 100")
    wheel, out = package(tmp_path, "p", ext), tmp_path / "out"
    rocwheel("repair", wheel, "--policy", "bundled", "--policy", tight, "-w", out, code=2)
    assert not [path for path in out.rglob("*") if path.is_file()]


def test_an_output_that_cannot_be_committed_brings_back_what_the_others_replaced(tmp_path, ext):
    wheel, out = package(tmp_path, "p", ext), tmp_path / "out"
    flags = ["--policy", "bundled", "--policy", "manylinux", "-w", out, "--verify", "none"]
    first = repair(wheel, *flags[:4], to=out)
    first.write_text("the old output")
    second = out / "manylinux" / first.name
    second.unlink()
    compile_library(tmp_path / "app/libapp.so", "")
    repair(tmp_path / "app", "--verify", "none").rename(second)  # A file cannot be renamed over a folder.
    assert "cannot put the output there" in rocwheel("repair", wheel, *flags, code=1).stderr
    assert first.read_text() == "the old output"


def test_a_failure_is_json_too(tmp_path, v, ext):
    v.unlink()
    said = json.loads(rocwheel("repair", package(tmp_path, "p", ext), "--json", cwd=tmp_path, code=1).stdout)
    assert not said["ok"] and said["findings"][0]["code"] == "missing-library"
    assert (
        json.loads(rocwheel("audit", "--json", "--nonsense", "x", code=2).stdout)["error"]["exit_code"] == 2
    )


@pytest.mark.parametrize(
    ("declared", "added"),
    [
        ("base", True),
        ("base>=2; python_version < '3'", True),
        ("base>=2; extra == 'fast'", True),
        ("base-tools>=2", True),
        ("Base (>= 2, <3)", False),
        ("base[fast] >=2", False),
    ],
)
def test_a_providers_requirement_reaches_metadata(tmp_path, ext, declared, added):
    text = '[providers.base]\nfolders = ["base"]\nrequires = "base>=2"\n[libraries.v]\nprovider = "base"'
    wheel = package(tmp_path, "p", ext, metadata=f"Requires-Dist: {declared}\n")
    repaired = repair(wheel, "--policy", policy_file(tmp_path, text), "--verify", "static")
    assert re.findall("Requires-Dist: (.*)", metadata_file(repaired, "METADATA")) == [
        declared,
        *["base>=2"] * added,
    ]
    undone = repair(repaired, "--verify", "static", to=tmp_path / "undone")
    assert re.findall("Requires-Dist: (.*)", metadata_file(undone, "METADATA")) == [declared]


def changed(wheel, folder, *flags):
    return json.loads(rocwheel("repair", wheel, "-w", folder, "--json", *flags).stdout)["outputs"][0][
        "changed"
    ]


def test_a_second_repair_is_skipped_only_for_the_same_bytes_and_settings(tmp_path, ext):
    repaired = repair(package(tmp_path, "p", ext))
    assert not changed(repaired, tmp_path / "same")
    assert changed(repaired, tmp_path / "packed", "-z", "9")

    w = compile_library(tmp_path / "elsewhere/libw.so.1", returning(8, "w"))
    rebuilt = module(tmp_path / "again", calling("w"), needs=[w], runpath=w.parent)
    member = f"p/{ext.name}"
    padded = rebuilt.read_bytes().ljust(len(members(repaired)[member]), b"\0")
    assert len(padded) == len(members(repaired)[member])
    mended = repair(rebuild(repaired, tmp_path / "replaced", lambda files: files.update({member: padded})))
    assert [name[:4] for name in vendored(mended)] == ["libw"]
    assert python(install(mended), "import p.ext; print(p.ext.f())") == "8"


@pytest.mark.parametrize("text", ['require_members = ["p/py.typed"]', "max_size = 3000", "max_size = 90000"])
def test_a_dry_run_gives_the_repairs_verdict(tmp_path, ext, text):
    command = ["repair", package(tmp_path, "p", ext), "--policy", policy_file(tmp_path, text)]
    dry, real = (rocwheel(*command, *flags, cwd=tmp_path, code=None) for flags in (["--dry-run"], []))
    assert (dry.returncode, dry.stderr) == (real.returncode, real.stderr)
    assert real.returncode == (0 if "90000" in text else 2)


def test_a_dry_run_finds_an_undefined_symbol(tmp_path):
    ext = module(tmp_path / "build", calling("nowhere"))
    assert refused_for(package(tmp_path, "p", ext), "--dry-run") == {("undefined-symbol", f"p/{ext.name}")}


def test_a_dry_run_fits_a_screen_and_ends_with_the_size(small, bundled_small):
    text = rocwheel("repair", small, "--dry-run", "--gfx", "gfx90a").stdout
    assert len(text.splitlines()) < 24 and re.search(r"Pruned +2 binaries.*\n  Size +about .* MB\n$", text)
    assert re.search(
        r"prune from 25.4 MB to ", rocwheel("repair", small, "--dry-run", "--gfx", "gfx90a", "-v").stdout
    )
    estimate = json.loads(rocwheel("repair", small, "--dry-run", "--json").stdout)["outputs"][0]["size"]
    assert estimate == pytest.approx(bundled_small.stat().st_size, rel=0.15)


@pytest.mark.parametrize(("flags", "label"), [([], ""), (["--tag-version"], "+mine")])
def test_a_version_that_was_changed_after_a_repair_stays(tmp_path, ext, flags, label):
    policy = ["--policy", policy_file(tmp_path, 'local_version = "mine"')]
    files = members(repair(package(tmp_path, "p", ext), *policy, *flags))
    files = {
        name.replace("p-1.0", "p-1.1"): data.replace(b"\nVersion: 1.0", b"\nVersion: 1.1")
        for name, data in files.items()
        if not name.endswith(("RECORD", "WHEEL"))
    }
    again = repair(make_wheel(tmp_path / "bumped", "p", files, version="1.1" + label), *policy)
    assert again.name.startswith(f"p-1.1{label}-") and f"\nVersion: 1.1{label}\n" in metadata_file(
        again, "METADATA"
    )
    assert python(install(again), "import p.ext; print(p.ext.f())") == "7"


def test_quiet_prints_nothing(tmp_path, ext):
    result = rocwheel("repair", "-q", package(tmp_path, "p", ext), cwd=tmp_path)
    assert result.stdout + result.stderr == ""


def test_vendored_licences_are_listed_as_pypi_wants_them(tmp_path, v, ext):
    (tmp_path / "share/doc/v").mkdir(parents=True)
    (tmp_path / "share/doc/v/LICENSE").write_text("theirs")
    wheel = package(
        tmp_path, "p", ext, metadata="License-File: COPYING\n", extra={"p-1.0.dist-info/COPYING": "ours"}
    )
    repaired = repair(wheel, "--verify", "static")
    listed = Metadata.from_email(metadata_file(repaired, "METADATA"), validate=True).license_files
    assert [metadata_file(repaired, f"licenses/{name}") for name in listed] == ["ours", "theirs"]
    undone = repair(repaired, "--exclude", "v", "--verify", "static", to=tmp_path / "undone")
    assert metadata_file(undone, "METADATA") == metadata_file(wheel, "METADATA")


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("name", ["libv.so", "libv.so.1"])
def test_the_name_that_is_included_works_from_ctypes(tmp_path, v, ext, name, linked):
    own = ext if linked else module(tmp_path / "plain", returning(1, "f"))
    site = install(repair(package(tmp_path, "p", own), "--include", name, "--add-path", v.parent))
    v.unlink()
    assert python(site, f"import ctypes, p; print(ctypes.CDLL({name!r}).v())") == "7"

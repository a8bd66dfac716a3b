"""Programs that PyInstaller makes of repaired wheels, with no flag. The ROCm is a stand-in."""

import configparser
import shutil

import pytest
from support.build import module
from support.machines import stand_in_machine
from support.sets import resolve
from support.stand_in_rocm import CALL, RESULTS
from support.tools import only, repair, rocwheel, run
from support.wheels import metadata_file, package

UNCHECKED = ["--verify", "none"]
COMGR = """#include <dlfcn.h>
#include <link.h>
#include <string.h>
int f(void) { char path[4096]; dlinfo(dlopen("libamdhip64.so.6", RTLD_NOW), RTLD_DI_ORIGIN, path);
              return bits() + 10 * !!dlopen(strcat(path, "/libamd_comgr.so.2"), RTLD_NOW); }"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flags", [["--gfx", "gfx942"], ["--gfx", "gfx90a;gfx942", "--split", "--max-size", "90kB"]]
)
def test_a_frozen_program_has_all_that_is_opened_by_name(tmp_path, stand_in_rocm, flags):
    needs = [stand_in_rocm / "lib/librocrand.so.1"]
    lone = module(tmp_path, COMGR, name="lone", needs=needs, flags=["-D_GNU_SOURCE"])
    built = package(tmp_path, "p", only(stand_in_rocm.parent.glob("ext.*")), extra={lone.name: lone})
    rocwheel("repair", built, "--rocm-path", stand_in_rocm, *flags, *UNCHECKED, "-w", tmp_path / "out")
    site = resolve(tmp_path / "out", tmp_path / "site", "p[device-all]")
    (tmp_path / "app.py").write_text(f"{CALL}; import lone; print(lone.f())")
    run("pyinstaller", "app.py", cwd=tmp_path, env={"PYTHONPATH": str(site)})
    shutil.rmtree(site)
    machine = stand_in_machine(tmp_path / "machine", "gfx942")
    assert run(*machine, tmp_path / "dist/app/app").stdout.split() == [RESULTS["gfx942"], "12"]


@pytest.mark.parametrize(
    "own",
    ["[console_scripts]\r\nx = p:x", "[pyinstaller40]\ntests = p:t\n", "[pyinstaller40]\nhook-dirs = p:h\n"],
)
def test_the_projects_own_entry_points_stay_and_come_back(tmp_path, stand_in_rocm, own):
    ext = only(stand_in_rocm.parent.glob("ext.*"))
    built = package(tmp_path, "p", ext, extra={"p-1.0.dist-info/entry_points.txt": own})
    flags = ["--rocm-path", stand_in_rocm, "--tag-version", *UNCHECKED]
    repaired = repair(built, *flags)
    before, after = configparser.ConfigParser(), configparser.ConfigParser()
    before.read_string(own)
    after.read_string(metadata_file(repaired, "entry_points.txt"))
    assert all(before[section].items() <= after[section].items() for section in before.sections())
    assert after["pyinstaller40"]["hook-dirs"] in ("p:h", "_rocwheelsupport_p:list_hook_folders")
    plain = repair(repaired, *flags, "--no-python-loader", to=tmp_path / "plain")
    assert metadata_file(plain, "entry_points.txt") == own

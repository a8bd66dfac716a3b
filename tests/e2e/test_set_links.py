"""Sets whose wheels are not in one real folder. The ROCm is a stand-in."""

import os
import shutil
import sys

import pytest
from support.build import calling, compile_library, compile_program
from support.machines import stand_in_machine
from support.sets import resolve, split, wheel_of
from support.stand_in_rocm import CALL, RESULTS
from support.tools import hiding, only, python, run
from support.wheels import install, package, unzip

CHOSEN = {"ROCWHEEL_DEVICE": "gfx942"}


@pytest.fixture
def apart(tmp_path, divided):
    """Each wheel in a site folder of its own."""
    folders = [unzip(wheel, tmp_path / f"site é {n}") for n, wheel in enumerate(sorted(divided.iterdir()))]
    for helper in tmp_path.glob("site*/*/lib/rocfft_rtc_helper"):
        helper.chmod(0o755)
    return folders


@pytest.fixture
def linked(tmp_path, apart):
    """The folder of links that a first import has left, and a function that imports again."""
    (tmp_path / "tmp").mkdir()
    variables = {**CHOSEN, "XDG_CACHE_HOME": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "tmp")}

    def uses_cache(wrapper=()):
        code = CALL + "; import _rocwheel_p; print(_rocwheel_p.SETTINGS['preloads'][0])"
        result, library = python(apart, code, env=variables, wrapper=wrapper).splitlines()
        assert result == RESULTS["gfx942"] and not list((tmp_path / "tmp").iterdir())
        return library.startswith(str(tmp_path / "cache"))

    assert uses_cache()
    (folder,) = tmp_path.glob("cache/rocwheel-sets/*")
    return folder, uses_cache


def remounted(folder, option):
    hiding([])
    script = f'mount --bind "$0" "$0" && mount -o remount,bind,{option} "$0" && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, folder]


@pytest.mark.parametrize("cache", ["writable", "unwritable"])
def test_each_wheel_may_be_in_a_site_folder_of_its_own(tmp_path, apart, cache):
    (tmp_path / "unwritable").write_text("")
    (tmp_path / "tmp").mkdir()
    variables = {"XDG_CACHE_HOME": str(tmp_path / cache), "TMPDIR": str(tmp_path / "tmp")}
    # The stand-in rocFFT hands its helper's path to a shell, and that path is in the cache.
    for name in ("gfx942", "gfx1100", "gfx942"):
        machine = stand_in_machine(tmp_path / name, name)
        assert python(apart, CALL, wrapper=machine, env=variables) == RESULTS[name]
    assert len(list(tmp_path.glob("writable/*/*"))) == (2 if cache == "writable" else 0)
    assert not list((tmp_path / "tmp").iterdir())


def test_a_runtime_in_another_site_folder_needs_no_cache(tmp_path, divided):
    shared = resolve(divided, tmp_path / "shared", "p-rocm-gfx942")
    own = install(wheel_of(divided, "p"), tmp_path / "own")
    assert python([own, shared], CALL, env={"XDG_CACHE_HOME": str(tmp_path / "cache")}) == RESULTS["gfx942"]
    assert not (tmp_path / "cache").exists()


def test_a_folder_of_links_is_mended(linked):
    folder, uses_cache = linked
    tables = sorted(folder.glob("*/lib/rocblas/library/*"))
    (library,), (helper,) = folder.glob("*/lib/librocblas*"), folder.glob("*/lib/rocfft_rtc_helper")
    for path in (*tables[:2], library, helper):
        path.unlink()
    tables[0].symlink_to("/nowhere")
    library.write_text("cut short")
    shutil.rmtree(only(folder.glob("p_rocm-*")))
    assert uses_cache() and all(path.is_file() for path in (*tables, helper))


@pytest.mark.parametrize("level", ["folder", "parent"])
def test_a_folder_that_others_can_write_to_is_not_used(linked, level):
    folder, uses_cache = linked
    (folder if level == "folder" else folder.parent).chmod(0o777)
    assert not uses_cache()


def test_another_users_folder_is_not_used(linked):
    folder, uses_cache = linked
    if os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
        assert not uses_cache()
    else:  # Only root can give a folder away, so this links to one of root's.
        shutil.rmtree(folder)
        folder.symlink_to("/usr")
        assert not uses_cache()


def test_a_read_only_folder_serves_while_it_is_whole_and_a_noexec_one_never(linked):
    folder, uses_cache = linked
    assert uses_cache(remounted(folder.parent, "ro")) and not uses_cache(remounted(folder.parent, "noexec"))
    min(folder.glob("*/lib/rocblas/library/*")).unlink()
    assert not uses_cache(remounted(folder.parent, "ro"))


def install_as_links(index, folder):
    flags = [
        "--offline",
        "--no-index",
        "--cache-dir",
        folder / "uv",
        "--link-mode",
        "symlink",
        "--find-links",
        index,
    ]
    run(
        "uv",
        "pip",
        "install",
        "--python",
        sys.executable,
        *flags,
        "--target",
        folder / "site",
        "p[device-gfx942]",
    )
    assert (folder / "site/p/__init__.py").is_symlink()
    return folder / "site"


def test_uvs_symlink_mode_keeps_data_and_helpers_with_their_libraries(tmp_path, divided):
    assert python(install_as_links(divided, tmp_path), CALL) == RESULTS["gfx942"]


def test_uvs_symlink_mode_serves_resolved_paths_and_programs(tmp_path, stand_in_rocm):
    needs = [stand_in_rocm / "lib/librocrand.so.1"]
    library = compile_library(tmp_path / "libown.so", calling("bits"), needs=needs)
    program = compile_program(tmp_path / "tool", "int main() { return bits(); }", needs=needs)
    built = package(tmp_path, "p", library, program, extra={"p-1.0.data/scripts/script": program})
    split(built, "--rocm-path", stand_in_rocm, "--gfx", "gfx942", "--verify", "none", to=tmp_path / "out")
    site = install_as_links(tmp_path / "out", tmp_path)
    code = "import ctypes, pathlib, subprocess, p; here = pathlib.Path(p.__file__).resolve().parent; "
    code += "print(ctypes.CDLL(here / 'libown.so').f(), subprocess.call([here / 'tool']))"
    assert python(site, code) == "2 2"
    run(site / "bin/script", code=2)

"""What a flag or a policy asks for is shipped, or there is a finding."""

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import only, python, repair, rocwheel
from support.wheels import install, members, package


def warnings_of(folder, wheel, policy, *flags):
    (folder / "mine.toml").write_text(f'extends = "bundled"\nsilence = ["missing-licence"]\n{policy}')
    flags = ["--policy", folder / "mine.toml", "--verify", "static", "-w", folder / "out", *flags]
    return rocwheel("repair", wheel, *flags).stderr


@pytest.fixture
def wheel(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so", returning(1))
    ext = module(tmp_path, calling("v"), needs=[library], rpath=library.parent)
    return package(tmp_path, "p", ext, extra={"p/db/table": ""})


@pytest.mark.parametrize(
    ("policy", "flags", "code"),
    [
        ("", ["--headers"], "not-shipped"),
        ('header_folders = ["thrust"]', [], "not-shipped"),
        ("", ["--include", "libc.so.6"], "not-shipped"),
        ('include = ["v"]', ["--exclude", "v"], "not-shipped"),
        ("", ["--include", "nowhere"], "unused-pattern"),
        ('back_ends = ["p/libk_*.so"]', [], "unused-pattern"),
        ('loaded_first = ["nowhere"]', [], "unused-pattern"),
        ('optional_kernels = ["*.hsaco"]', [], "unused-pattern"),
        ('[imported_by]\nq = "r"', [], "unused-pattern"),
        ('[environment]\nSDMA = "0"', [], "missing-path"),
        ('[environment]\nDB = "p/d"', [], "missing-path"),
        ('[environment]\nPATH = "{libs}/bin"', [], "missing-path"),
    ],
)
def test_what_is_asked_for_in_vain_gets_a_finding(tmp_path, wheel, policy, flags, code):
    assert f"[{code}]" in warnings_of(tmp_path, wheel, policy, *flags)


def test_a_folder_of_headers_that_the_install_lacks_gets_a_finding(tmp_path):
    root = gpu.stand_in_root(tmp_path / "rocm")
    for header in ("hip/hip_runtime.h", "thrust/sort.h"):
        (root / "include" / header).parent.mkdir(parents=True)
        (root / "include" / header).touch()
    runtime = gpu.stand_in_runtime(root / "lib")
    wheel = package(tmp_path, "p", module(tmp_path, calling("count"), needs=[runtime], rpath=runtime.parent))
    said = warnings_of(tmp_path, wheel, 'header_folders = ["thrust", "rocprim"]', "--dry-run")
    assert said.count("[not-shipped]") == 1 and "names rocprim" in said


def test_variables_are_paths_or_plain_values(tmp_path, wheel):
    policy = (
        '[environment]\nDB = "p/db"\nLIBS = "{libs}"\nSDMA = { value = "0" }\nTEXT = { value = "é \\"/.." }'
    )
    assert warnings_of(tmp_path, wheel, policy) == ""
    site = install(only((tmp_path / "out").iterdir()))
    code = "import os, p; print(*map(os.getenv, ['DB', 'SDMA', 'TEXT']))"
    assert python(site, code) == f'{site}/p/db 0 é "/..'
    assert python(site, code, env={"SDMA": "1"}).split()[1] == "1"
    for wrong in ("A = {}", "A = { value = 0 }", 'A = { valu = "0" }', "[imported_by]\np.q = 'r'"):
        (tmp_path / "wrong.toml").write_text(f"[environment]\n{wrong}")
        assert "wrong.toml:" in rocwheel("policy", "check", tmp_path / "wrong.toml", code=2).stderr


def test_licences_that_a_copyright_file_points_at_are_shipped(tmp_path, wheel):
    (tmp_path / "share/doc/v").mkdir(parents=True)
    copyright = tmp_path / "share/doc/v/copyright"
    copyright.write_text("See `/usr/share/common-licenses/LGPL-3', or /usr/share/common-licenses/Apache-2.0.")
    texts = {
        name.rpartition("/")[2]: text for name, text in members(repair(wheel)).items() if "/licenses/" in name
    }
    assert texts.keys() == {"copyright", "LGPL-3", "GPL-3", "Apache-2.0"}
    assert b"GNU GENERAL PUBLIC LICENSE" in texts["GPL-3"]
    copyright.write_text("See /usr/share/common-licenses/Unknown-1.")
    said = rocwheel("repair", wheel, "-w", tmp_path / "again").stderr
    assert "common-licenses/Unknown-1) [missing-licence]" in said


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("timeout = 30.5", 0),
        ("max-size = 100_000_000", 0),
        ("cache-size = 1000000", 0),
        ('jobs = "2"', 0),
        ('strip = "false"', 0),
        ('ldpaths = ["lib", "/usr/lib"]', 0),
        ("max-size = 10", 2),
        ("jobs = 1.5", 2),
        ("exclude = true", 2),
        ("gfx = { a = 1 }", 2),
    ],
)
def test_a_setting_takes_what_its_flag_takes(tmp_path, wheel, setting, code):
    (tmp_path / "pyproject.toml").write_text(f"[tool.rocwheel]\n{setting}")
    rocwheel("repair", wheel, "--verify", "static", cwd=tmp_path, code=code)

"""What the user adds to a wheel, or leaves out of it."""

import shutil

import pytest
from support import gpu
from support.build import compile_library, compile_program, module, returning
from support.tools import audit, python, refusal, refused_for, repair, rocwheel, run
from support.wheels import install, make_wheel, names, package

LOADED = ["--verify", "load"]


@pytest.fixture
def tools(tmp_path):
    """A folder with a program under two names, which needs a library from beside that folder."""
    library = compile_library(tmp_path / "llvm/lib/libv.so.1", returning(5))
    code = 'int main() { printf("%d", v()); }'
    compile_program(tmp_path / "llvm/bin/lld", code, needs=[library], runpath="$ORIGIN/../lib")
    (tmp_path / "llvm/bin/ld.lld").symlink_to("lld")
    return tmp_path / "llvm/bin"


@pytest.mark.parametrize("flags", [[], ["--split"]])
def test_an_added_program_is_repaired(tmp_path, tools, flags):
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    added = ["--add-data", f"{tools}:p/bin", "--add-data", f"{tools}/lld:p/far/away/lld"]
    repair(wheel, *added, *flags, *LOADED)
    shutil.rmtree(tmp_path / "llvm")
    for output in (tmp_path / "out").glob("*.whl"):
        site = install(output, tmp_path / "site")
    assert [run(site / name).stdout for name in ("p/bin/lld", "p/bin/ld.lld", "p/far/away/lld")] == ["5"] * 3


def test_an_added_program_that_lacks_its_library_is_refused(tmp_path, tools):
    shutil.rmtree(tmp_path / "llvm/lib")
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    assert refused_for(wheel, "--add-data", f"{tools}/lld:p/lld") == {("missing-library", "libv.so.1")}


def test_an_addition_goes_to_the_project_that_has_its_folder(tmp_path, tools):
    ext = module(tmp_path, returning(1, "f"))
    wheels = [
        package(tmp_path, "p", ext),
        package(tmp_path, "p", ext, version="2.0"),
        package(tmp_path, "q", ext),
    ]
    added = ["--add-data", f"{tools}/lld:p/bin/lld", "--add-data", f"{tools}/lld:{{libs}}/lld"]
    rocwheel("repair", *wheels, *added, "-w", tmp_path / "out", *LOADED)
    held = [
        [name for name in names(wheel) if name.endswith("lld")]
        for wheel in sorted((tmp_path / "out").iterdir())
    ]
    assert held == [["p.libs/lld", "p/bin/lld"], ["p.libs/lld", "p/bin/lld"], ["q.libs/lld"]]


def test_a_collision_with_an_addition_is_told_to_move_it(tmp_path):
    (tmp_path / "file").write_text("")
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    said = refusal(wheel, "--add-data", f"{tmp_path}/file:p/__init__.py")
    assert "another DEST in --add-data" in said and "Link every" not in said


def test_a_pure_wheel_gets_the_library_that_it_opens(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(5))
    code = "import ctypes\nprint(ctypes.CDLL('libv.so.1').v())"
    wheel = make_wheel(tmp_path, "p", {"p/__init__.py": code}, tag="py3-none-any")
    assert "libv.so.1 was not found" in refusal(wheel, "--include", "libv.so.1")
    output = repair(wheel, "--include", "libv.so.1", "--add-path", library.parent)
    library.unlink()
    assert "-py3-none-manylinux" in output.name and python(install(output), "import p") == "5"


def test_a_pure_wheel_that_opens_nothing_stays_pure(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(5))
    wheel = make_wheel(tmp_path, "p", {"p/__init__.py": ""}, tag="py3-none-any")
    assert repair(wheel, "--include", library, "--allow-pure-python-wheel").read_bytes() == wheel.read_bytes()


def test_data_is_left_out_by_a_glob_but_not_all_that_a_library_needs(tmp_path, stand_in_wheel, stand_in_rocm):
    def leaving_out(glob):
        (tmp_path / "policy.toml").write_text(f'format = 1\nextends = "bundled"\nexclude_data = ["{glob}"]\n')
        return [
            shutil.copy(stand_in_wheel, tmp_path),
            "--rocm-path",
            stand_in_rocm,
            "--policy",
            tmp_path / "policy.toml",
        ]

    kept = [name for name in names(repair(*leaving_out("Tensile[1-9]_*"), *LOADED)) if name.endswith(".dat")]
    assert len(kept) == 3 and all("Tensile0" in name for name in kept)
    assert "exclude_data" in refusal(*leaving_out("rocblas/library/*"))


@pytest.mark.parametrize(("stem", "blocks"), [("hipsparselt", False), ("hipblaslt", True)])
def test_a_library_for_some_gpus_does_not_block_the_others(tmp_path, stem, blocks):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    library = compile_library(lib / f"lib{stem}.so.0", returning(1))
    (lib / stem / "library").mkdir(parents=True)
    (lib / stem / "library/Tensile_gfx942.dat").write_text("1")
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f"), needs=[library], runpath=lib))
    result = rocwheel("repair", wheel, "--gfx", "gfx1100", "-w", tmp_path / "out", *LOADED, code=int(blocks))
    assert "has nothing for gfx1100" in result.stderr


def test_an_undefined_symbol_leads_to_its_library(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, "int f(void) { return hipInit(0); }"))
    (finding,) = [one for one in audit(wheel)["findings"] if one["code"] == "undefined-symbol"]
    assert "libamdhip64" in finding["fix"]


def test_an_included_stem_is_not_taken_for_the_data_folder_of_that_name(tmp_path):
    lib = compile_library(tmp_path / "lib/libextra.so.1", returning(1)).parent
    (lib / "extra").mkdir()
    compile_program(tmp_path / "app/main", "int main() {}")
    assert list(repair(tmp_path / "app", "--add-path", lib, "--include", "extra").rglob("libextra.so.1"))

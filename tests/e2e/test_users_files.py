"""A repair loses nothing of the user's, and publishes nothing of the builder's."""

import json
import os
import shutil

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.sets import split, wheel_of
from support.tools import linkage, python, refusal, repair, rocwheel, run
from support.wheels import install, manifest, members, package, rebuild, unzip

STATIC = ["--verify", "static"]


def retarget(link):
    link.unlink()
    link.symlink_to("nain")


CHANGES = {
    "a new file": lambda top: (top / "weights.bin").write_text("mine"),
    "an edit of the same size": lambda top: (top / "settings").write_text("b"),
    "an empty folder": lambda top: (top / "models").mkdir(),
    "a link": lambda top: retarget(top / "tool"),
    "a file among the records": lambda top: (top / "rocwheel-info/notes").write_text("mine"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_folder_is_replaced_only_as_it_was_left(tmp_path, change):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(0))
    compile_program(tmp_path / "app/main", calling("v", "main"), needs=[library], rpath=library.parent)
    (tmp_path / "app/settings").write_text("a")
    (tmp_path / "app/tool").symlink_to("main")
    top = repair(tmp_path / "app", *STATIC)
    assert repair(tmp_path / "app", *STATIC) == top
    CHANGES[change](top)
    shutil.copytree(top, tmp_path / "before", symlinks=True)
    rocwheel("repair", tmp_path / "app", "-w", top.parent, code=2)
    run("diff", "-r", "--no-dereference", top, tmp_path / "before")


def test_a_link_name_stays_a_library_unless_a_policy_asks(tmp_path):
    library = compile_library(tmp_path / "libfoo.so.1", returning(0))
    wheel = package(tmp_path, "p", library, extra={"p/libfoo.so": library})
    (tmp_path / "merge.toml").write_text('extends = "bundled"\nmerge_duplicates = true')
    merged = repair(wheel, "--policy", tmp_path / "merge.toml", to=tmp_path / "merged")
    assert len(members(merged)["p/libfoo.so"]) < 2000
    for n, source in enumerate([wheel, merged]):
        folder = unzip(repair(source, to=tmp_path / str(n))) / "p"
        run(
            compile_program(
                tmp_path / "user", calling("v", "main"), flags=[f"-L{folder}", "-lfoo"], rpath=folder
            )
        )


@pytest.mark.parametrize("make", [lambda path: path.symlink_to("not-built"), os.mkfifo], ids=["link", "pipe"])
@pytest.mark.parametrize("folder", ["db", "rocm/lib/rocblas/library"])
def test_what_cannot_be_shipped_of_a_folder_is_named(tmp_path, make, folder):
    library = compile_library(gpu.stand_in_root(tmp_path / "rocm") / "lib/librocblas.so.4", returning(1))
    for data in ("db", "rocm/lib/rocblas/library"):
        (tmp_path / data).mkdir(parents=True)
        (tmp_path / data / "sound").write_text("1")
    make(tmp_path / folder / "kernels.db")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=library.parent))
    message = refusal(wheel, "--add-data", f"{tmp_path}/db:p/db")
    assert "[missing-data]" in message and "kernels.db" in message


def test_a_table_at_a_fixed_path_is_shipped_or_said_to_be_left_out(tmp_path):
    (tmp_path / "share").mkdir()
    (tmp_path / "share/amdgpu.ids").write_text("names")
    for variable, is_shipped in {"": False, "AMDGPU_ASIC_ID_TABLE_PATHS": True}.items():
        code = f'char *table = "{tmp_path}/share/amdgpu.ids", *variable = "{variable}";' + returning(1)
        library = compile_library(tmp_path / "lib/libdrm_amdgpu.so.1", code)
        wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=library.parent))
        result = rocwheel("repair", wheel, "-w", tmp_path / "out", "--json")
        output = members(json.loads(result.stdout)["outputs"][0]["output"])
        assert ("p.libs/libdrm/amdgpu.ids" in output, "[absent-data]" in result.stderr) == (
            is_shipped,
            not is_shipped,
        )


def test_a_set_with_a_file_that_no_record_has_is_not_joined(tmp_path, stand_in_wheel, stand_in_rocm):
    split(stand_in_wheel, "--rocm-path", stand_in_rocm, *STATIC, to=tmp_path)

    def forget(contents):
        (name,) = (name for name in contents if name.endswith("/rocwheel.json"))
        record = json.loads(contents[name])
        next(library for library in record["vendored"] if library["data"])["data"].popitem()
        contents[name] = json.dumps(record)

    rebuild(wheel_of(tmp_path, "p-rocm"), tmp_path, forget)
    assert "no record says" in refusal(wheel_of(tmp_path, "p"))


def test_one_input_gives_one_output_wherever_it_is_repaired(tmp_path):
    secret = tmp_path / "one/customer"
    library = compile_library(secret / "libv.so.1", returning(3), soname="")
    compile_library(secret / "libextra.so.1", returning(4, "extra"))
    compile_program(secret / "tool", "int main() {}")
    wheel = package(
        tmp_path, "p", module(tmp_path, calling("v"), needs=[library], rpath=f"$ORIGIN/lib:{secret}")
    )
    outputs = []
    for folder in (secret, shutil.copytree(secret, tmp_path / "two/customer")):
        (folder / "mine.toml").write_text(f'extends = "bundled"\nadd_data = ["{folder}/tool:p/first"]')
        flags = ["--include", folder / "libextra.so.1", "--add-data", f"{folder}/tool:p/second"]
        outputs.append(repair(wheel, "--policy", folder / "mine.toml", *flags, to=folder.parent / "out"))
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    assert not [
        name for name, data in members(outputs[0]).items() if b"customer" in data and "/ext." not in name
    ]
    # The module's own strings still have what the manifest leaves out, so the repair can be undone.
    (tmp_path / "undo.toml").write_text(f'extends = "bundled"\nkeep_search_paths = ["{secret}"]')
    undone = install(
        repair(outputs[0], "--policy", tmp_path / "undo.toml", "--exclude", "v", "--verify", "none")
    )
    (ext,) = undone.glob("p/ext.*")
    assert (
        linkage(ext)["RPATH"] == f"$ORIGIN/lib:{secret}"
        and python(undone, "import p.ext; print(p.ext.f())") == "3"
    )


def test_every_flag_that_shapes_the_output_is_in_the_digest(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    flags = [
        [],
        ["--disable-isa-ext-check"],
        ["--strip"],
        ["--no-update-tags"],
        ["-z", "1"],
        ["--no-python-loader"],
    ]
    assert len({manifest(repair(wheel, *flag, *STATIC))["settings"] for flag in flags}) == len(flags)

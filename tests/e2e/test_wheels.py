"""The wheel that comes out, judged by pip, uv and Python's zipfile."""

import csv
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest
from support.build import SUFFIX, calling, compile_library, compile_program, module, returning
from support.tools import (
    PROGRAM,
    linkage,
    only,
    peak_memory,
    python,
    readelf,
    refusal,
    repair,
    rocwheel,
    run,
    statuses,
    verify,
)
from support.wheels import (
    PYTHON,
    install,
    make_wheel,
    members,
    metadata_file,
    names,
    package,
    record_row,
    unzip,
    vendored,
)
from test_elf_rewriting import extend_sparsely


@pytest.fixture
def v(tmp_path):
    return compile_library(tmp_path / "v/libv.so.1.2", returning(1), soname="libv.so.1")


@pytest.fixture
def ext(tmp_path, v):
    (v.parent / "libv.so.1").symlink_to(v.name)
    return module(tmp_path, calling("v"), needs=[v], rpath=v.parent)


def works(wheel, **options):
    return python(install(wheel, **options), "import p.ext; print(p.ext.f())") == "1"


def raw_bytes(wheel, name):
    with zipfile.ZipFile(wheel) as archive, wheel.open("rb") as file:
        entry = archive.getinfo(name)
        file.seek(entry.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        return file.read(entry.compress_size)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_installs_with_a_true_record(tmp_path, ext, installer):
    wheel = repair(
        package(
            tmp_path, "p", ext, extra={'p/a,"é".txt': "x", "p/empty": "", "p-1.0.dist-info/RECORD.jws": "{}"}
        ),
        env={"PATH": ""},
    )
    contents = members(wheel)
    rows = sorted(csv.reader(contents.pop("p-1.0.dist-info/RECORD").decode().splitlines()))
    assert rows == sorted(
        [*csv.reader(record_row(*member) for member in contents.items()), ["p-1.0.dist-info/RECORD", "", ""]]
    )
    assert names(wheel)[-1].endswith("RECORD") and "p-1.0.dist-info/RECORD.jws" not in contents
    assert re.fullmatch(r"libv-[0-9a-f]{8}\.so\.1\.2", *vendored(wheel))
    assert works(wheel, installer=installer)


def test_streamed_input_with_folder_entries_gives_plain_records(tmp_path, ext):
    wheel = repair(package(tmp_path, "p", ext, extra={"p/": "", "p/data": "x" * 999}, streamed=True))
    data = wheel.read_bytes()
    with zipfile.ZipFile(wheel) as archive:
        assert archive.infolist()[0].header_offset == 0 and data[-22:-18] == b"PK\5\6"
        for entry in archive.infolist():
            flags, method, _, *sizes = struct.unpack_from("<HHIIII", data, entry.header_offset + 6)
            assert (
                not flags & 8
                and not entry.flag_bits & 8
                and method in (0, 8)
                and not entry.comment
                and not entry.is_dir()
            )
            assert sizes == [entry.CRC, entry.compress_size, entry.file_size]
    assert "p/," not in metadata_file(wheel, "RECORD")
    assert works(wheel)


def test_zip64_fields_are_rebuilt(tmp_path, ext, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(zipfile, "ZIP64_LIMIT", 512)
        wheel = package(tmp_path, "p", ext, extra={"p/data": os.urandom(5000)})
    repaired = repair(wheel)
    with zipfile.ZipFile(repaired) as archive:
        assert all(entry.extra == b"" for entry in archive.infolist())
    assert works(repaired)


@pytest.mark.heavy
def test_more_members_than_a_plain_zip_holds(tmp_path, ext):
    wheel = repair(
        package(tmp_path, "p", ext, extra={f"p/d{n // 1000}/{n}": "" for n in range(66_000)}),
        "--verify",
        "static",
    )
    assert len(names(wheel)) > 66_000
    assert works(wheel)


@pytest.mark.heavy
def test_sparse_5_gib_library_in_flat_memory(tmp_path, v, ext):
    wheel = package(tmp_path, "p", ext)
    extend_sparsely(v, 5 << 30)
    assert (
        peak_memory(
            PROGRAM, "repair", wheel, "-w", tmp_path / "out", "--verify", "none", "--no-cache", "-j", "2"
        )
        < 100
    )
    assert works(only((tmp_path / "out").iterdir()))
    run("rm", "-r", tmp_path / "out")


def test_unchanged_members_are_copied_still_compressed(tmp_path, ext):
    wheel = package(tmp_path, "p", ext, extra={"p/data": "".join(map(str, range(99999)))}, level=1)
    assert raw_bytes(repair(wheel), "p/data") == raw_bytes(wheel, "p/data")


def test_same_bytes_for_any_threads_zone_and_clock(tmp_path, v, ext):
    v.write_bytes(v.read_bytes() + os.urandom(99) * 70_000)
    wheel = package(tmp_path, "p", ext)
    before = wheel.read_bytes()
    outputs = [
        repair(
            wheel,
            "-j",
            jobs,
            "--no-cache",
            to=tmp_path / jobs,
            env={"SOURCE_DATE_EPOCH": "1700000000", "TZ": zone},
        )
        for jobs, zone in (("1", "UTC"), ("7", "Asia/Tokyo"))
    ]
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    assert {entry.date_time for entry in zipfile.ZipFile(outputs[0]).infolist()} == {
        (2023, 11, 14, 22, 13, 20)
    }
    assert wheel.read_bytes() == before


def test_tags_are_sorted_and_match_the_name(tmp_path, ext):
    wheel = repair(
        package(tmp_path, "p", ext, tag="7-py2.py3-none-linux_x86_64"),
        "--plat",
        "manylinux_2_17_x86_64",
        "--only-plat",
    )
    assert wheel.name == "p-1.0-7-py2.py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
    assert metadata_file(wheel, "WHEEL").count("Tag: ") == 4


def test_a_false_old_tag_goes_and_too_low_a_tag_is_refused(tmp_path):
    ext = module(tmp_path, "int getrandom(); int f(void) { return getrandom(0, 0, 0); }")
    wheel = package(tmp_path, "p", ext, tag=f"{PYTHON}-manylinux1_x86_64")
    assert repair(wheel).name.endswith(f"{PYTHON}-manylinux_2_26_x86_64.whl")
    assert "needs getrandom@GLIBC_2.25" in refusal(wheel, "--plat", "manylinux2014_x86_64", code=2)


def test_name_that_is_not_normalised(tmp_path, ext):
    wheel = make_wheel(
        tmp_path, "My.Pkg", {"p/" + ext.name: ext}, version="1.0+rocm7.2", info="my_pkg-1.0+rocm7.2.dist-info"
    )
    assert "[unnormalised-name]" in rocwheel("repair", wheel, "-w", tmp_path / "out").stderr
    assert works(only((tmp_path / "out").glob("My.Pkg-1.0+rocm7.2-*.whl")))


def test_data_folders_work_from_a_real_install(tmp_path, v, ext):
    tool = compile_program(
        tmp_path / "tool",
        'int main(int n, char** a) { printf("%d %s", v(), a[1]); }',
        needs=[v],
        rpath=v.parent,
    )
    wheel = repair(
        make_wheel(tmp_path, "p", {f"p-1.0.data/platlib/p/{ext.name}": ext, "p-1.0.data/scripts/tool": tool})
    )
    wheel = repair(wheel, "--policy", "manylinux", to=tmp_path / "again")
    v.unlink()
    run("uv", "venv", "--python", sys.executable, tmp_path / "env")
    run("uv", "pip", "install", "--offline", "--python", tmp_path / "env", wheel)
    assert run(tmp_path / "env/bin/tool", "a b").stdout == "1 a b"
    assert run(tmp_path / "env/bin/python", "-c", "import p.ext; print(p.ext.f())").stdout == "1\n"


def test_library_outside_site_packages_is_refused(tmp_path, v, ext):
    assert "p-1.0.data/data/lib/libx.so is installed outside" in refusal(
        make_wheel(tmp_path, "p", {"p-1.0.data/data/lib/libx.so": ext})
    )


def test_copies_of_one_library_become_one_instance(tmp_path):
    counter = compile_library(tmp_path / "libv.so.1", "static int n; int v(void) { return ++n; }")
    ext = module(tmp_path, calling("v"), needs=[counter], rpath="$ORIGIN")
    wheel = package(tmp_path, "p", ext, counter, extra={"p/libv.so": counter, "p/libv.so.1.0": counter})
    assert "[duplicate-copy]" in rocwheel("repair", wheel, "-w", tmp_path / "out").stderr
    site = install(only((tmp_path / "out").iterdir()))
    code = f"import ctypes, p.ext; print(p.ext.f(), *(ctypes.CDLL('{site}/p/' + name).v() for name in ('libv.so', 'libv.so.1.0')))"
    assert python(site, code) == "1 2 3"
    readelf(site / "p/libv.so", "-a")


@pytest.mark.parametrize(
    "pattern", ["v", "libv", "libv.so", "libv.so.1", "libv.so.1.2", "lib[uv].*", "*/v/*"]
)
def test_exclude_takes_a_stem_a_name_or_a_glob(tmp_path, ext, pattern):
    assert vendored(repair(package(tmp_path, "p", ext), "--exclude", pattern)) == []


def test_patterns_that_match_nothing_are_warned_of(tmp_path, ext):
    warnings = rocwheel(
        "repair", package(tmp_path, "p", ext), "--dry-run", "--exclude", "libw.so.1", "--include", "nothing"
    ).stderr
    assert '--exclude libw.so.1 matches no library; did you mean "libv.so.1"?' in warnings
    assert "--include nothing matches no library" in warnings


def test_include_vendors_a_system_library_or_one_that_nothing_links(tmp_path, v):
    ext = module(tmp_path, returning(1, "f"), needs=["-lstdc++"])
    plugin = compile_library(tmp_path / "more/libplugin.so.3", "")
    found = vendored(
        repair(
            package(tmp_path, "p", ext),
            "--include",
            "stdc++",
            "--include",
            "plugin",
            "--add-path",
            plugin.parent,
        )
    )
    assert found[0] == "libplugin.so.3" and found[1].startswith("libstdc++-") and len(found) == 2


@pytest.mark.parametrize("name", ["libplugin.so.3", "libplugin.so"])
def test_an_included_library_is_found_by_its_name(tmp_path, name):
    plugin = compile_library(tmp_path / "more/libplugin.so.3", returning(4))
    (plugin.parent / "libplugin.so").symlink_to(plugin)
    init = {"p/__init__.py": f"import ctypes; print(ctypes.CDLL('{name}').v())"}
    wheel = package(tmp_path, "p", compile_library(tmp_path / "libown.so", ""), extra=init)
    repaired = repair(wheel, "--include", name, "--add-path", plugin.parent)
    shutil.rmtree(plugin.parent)
    assert python(install(repaired), "import p") == "4"


def test_an_input_with_no_binary_gets_advice(tmp_path):
    wheel = package(tmp_path / "dist", "p", tag="py3-none-any")
    assert f"name them: {wheel.parent}/*.whl" in refusal(wheel.parent)
    result = rocwheel("repair", wheel, "-w", tmp_path / "out", "--allow-pure-python-wheel", "--include", "v")
    assert "nothing is included" in result.stderr


def test_a_program_behind_a_launcher_keeps_its_signals_and_is_warned_of_its_data(tmp_path):
    v = compile_library(tmp_path / "v/libv.so", returning(1))
    code = "#include <signal.h>\nint main() { return signal(SIGPIPE, SIG_IGN) == SIG_DFL ? 0 : v(); }"
    tool = compile_program(tmp_path / "tool", code, needs=[v], rpath=v.parent)
    wheel = make_wheel(tmp_path, "p", {"p-1.0.data/scripts/tool": tool, "p-1.0.data/data/share/d.txt": ""})
    assert "moves to p.scripts/tool" in rocwheel("repair", wheel, "-w", tmp_path / "out").stderr
    run(install(only((tmp_path / "out").iterdir())) / "bin/tool")


def test_a_glob_never_vendors_libc(tmp_path):
    ext = module(tmp_path, returning(1, "f"), needs=["-lm", "-lz"])
    assert [
        name[:5] for name in vendored(repair(package(tmp_path, "p", ext), "--include", "lib[cmz].so.[0-9]"))
    ] == ["libz-"]


def test_dry_run_prints_the_plan_and_writes_nothing(tmp_path, v, ext):
    plan = rocwheel("repair", package(tmp_path, "p", ext), "--dry-run", "-w", tmp_path / "out").stdout
    assert re.search(rf"vendor {v} as p.libs/libv-\w+.so.1.2  \[not a system library; naming hash\]", plan)
    assert "leave libc.so.6 outside  [the platform has it]" in plan
    assert not (tmp_path / "out").exists()


def on_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    subprocess.run(
        [PROGRAM, *arguments],
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env},
        check=True,
    )
    return os.read(ours, 65536).decode()


def test_progress_and_colour_are_for_terminals(tmp_path, ext):
    wheel = package(tmp_path, "p", ext)
    assert re.search(r"\rp \[[# ]+\] +\d+%", on_terminal("repair", wheel, "-w", tmp_path / "out"))
    assert "\x1b[1m" in on_terminal("audit", wheel)
    assert "\x1b" not in on_terminal("audit", wheel, NO_COLOR="1") + rocwheel("audit", wheel).stdout


@pytest.mark.parametrize("form", ["folder", "tar.gz", "tar.xz", "tar.zst", "zip", "binary"])
def test_applications(tmp_path, v, ext, form):
    tree = tmp_path / "in/app"
    own = compile_library(
        tree / "lib/libown.so.1.0", calling("v", "own"), soname="libown.so.1", needs=[v], runpath=v.parent
    )
    (tree / "lib/libown.so.1").symlink_to(own.name)
    program = compile_program(
        tree / "bin/é app",
        'int main() { printf("%d", own()); }',
        needs=[own],
        runpath="$ORIGIN/../lib",
        flags=[f"-Wl,-rpath-link,{v.parent}"],
    )
    artifact = {"folder": tree, "binary": program}.get(form, tmp_path / f"in/app.{form}")
    if form == "zip":
        with zipfile.ZipFile(artifact, "w") as archive:
            archive.write(program, "app/bin/é app")
            archive.write(own, "app/lib/libown.so.1")
    elif form.startswith("tar"):
        run("tar", "-caf", artifact, "-C", tree.parent, "app")
    output = repair(artifact, to=tmp_path / "out")
    run("rm", "-r", tmp_path / "in", v.parent)
    assert statuses(verify(output)).startswith("passed passed")
    if output.is_file():
        run(*(["unzip", "-q"] if form == "zip" else ["tar", "-xf"]), output, cwd=output.parent)
    assert (
        run(only((tmp_path / "out").glob("**/é app/é app" if form == "binary" else "**/bin/é app"))).stdout
        == "1"
    )
    if form.startswith("tar.g"):
        with tarfile.open(output) as archive:
            assert archive.getmember("app/lib/libown.so.1").issym()


def test_inputs_are_never_replaced(tmp_path, ext):
    wheel = package(tmp_path, "p", ext)
    assert "would replace it" in rocwheel("repair", wheel, "-w", tmp_path, "--no-update-tags", code=2).stderr
    (tmp_path / "out/v").mkdir(parents=True)
    assert (
        "rocwheel did not make it"
        in rocwheel("repair", tmp_path / "v", "-w", tmp_path / "out", code=2).stderr
    )


def test_one_output_replaces_neither_another_nor_a_later_input(tmp_path, ext):
    first = package(tmp_path / "a", "p", ext, extra={"p/which": "first"})
    second = package(tmp_path / "b", "p", ext, extra={"p/which": "second"})
    message = rocwheel("repair", first, second, "-w", tmp_path / "out", code=2).stderr
    assert f"{second}: its output" in message and f"would replace {first}" in message
    (output,) = (tmp_path / "out").iterdir()
    assert members(output)["p/which"] == b"first"
    assert f"would replace {output}" in rocwheel("repair", second, output, "-w", output.parent, code=2).stderr
    assert members(output)["p/which"] == b"first"


def test_strip_comes_before_the_edit(tmp_path, ext):
    wheel = repair(package(tmp_path, "p", ext), "--strip")
    assert all(".symtab" not in readelf(path, "-S") for path in unzip(wheel).glob("p*/*.so*"))
    assert works(wheel)


def test_libpython_is_dropped(tmp_path):
    libpython = compile_library(tmp_path / "gone/libpython3.13t.so.1.0", "")
    wheel = repair(
        package(tmp_path, "p", module(tmp_path, returning(1, "f"), needs=[libpython], rpath=libpython.parent))
    )
    assert linkage(unzip(wheel) / f"p/ext{SUFFIX}") == {"NEEDED": ["libc.so.6"]}


def test_settings_come_from_flags_then_environment_then_pyproject(tmp_path, ext):
    wheel = package(tmp_path, "p", ext)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.rocwheel]\nformat = 1\nwheel-dir = "file"\npolicy = "manylinux"\nexclude = ["v"]\njobs = 1\nstrip = false\n'
    )

    def output(*flags, **env):
        return json.loads(
            rocwheel("repair", wheel, "--dry-run", "--json", *flags, cwd=tmp_path, env=env).stdout
        )["outputs"][0]

    assert (
        output()["output"].startswith("file/")
        and output()["policy"] == "manylinux"
        and output()["vendored"] == []
    )
    assert output(ROCWHEEL_WHEEL_DIR="env")["output"].startswith("env/")
    assert output("-w", "flag", ROCWHEEL_WHEEL_DIR="env")["output"].startswith("flag/")
    assert (
        output(ROCWHEEL_EXCLUDE="a,b")["vendored"] != [] and output(ROCWHEEL_EXCLUDE="a,v")["vendored"] == []
    )
    assert 'the setting "verify"' in rocwheel("repair", wheel, env={"ROCWHEEL_VERIFY": "most"}, code=2).stderr
    (tmp_path / "pyproject.toml").write_text('[tool.rocwheel]\n\npolcy = "x"\n')
    assert (
        'pyproject.toml:3: unknown key "polcy"; did you mean "policy"?'
        in rocwheel("repair", wheel, cwd=tmp_path, code=2).stderr
    )

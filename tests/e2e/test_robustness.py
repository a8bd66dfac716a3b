"""Hostile archives, bad days and ordinary untidy files."""

import io
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import tarfile
import time
import warnings
import zipfile
from pathlib import Path

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, module, returning
from support.tools import PROGRAM, hiding, only, python, refusal, repair, rocwheel, run, verify
from support.wheels import TAG, install, make_wheel, members, metadata_file, package, rebuild, unzip, vendored

TRIALS = int(os.environ.get("TRIALS", "8"))


@pytest.fixture
def wheel(tmp_path):
    v = compile_library(tmp_path / "v/libv.so", returning(1))
    v.write_bytes(v.read_bytes() + os.urandom(6_000_000))
    return package(tmp_path, "p", module(tmp_path, calling("v"), needs=[v], rpath=v.parent))


def entry(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([entry("a/../../x")], "escapes"),
        ([entry("/tmp/x")], "absolute"),
        ([entry("C:/x")], "absolute"),
        ([entry("a\\b")], "backslash"),
        ([entry("a\nb")], "control character"),
        ([entry("a"), entry("./a")], "twice"),
        ([entry("a"), entry("A")], "only by case"),
        ([entry("a"), entry("A/b")], "not a folder"),
        ([entry("l", tarfile.SYMTYPE, "/etc")], "leads outside"),
        ([entry("d/l", tarfile.SYMTYPE, "../..")], "leads outside"),
        ([entry("d/up", tarfile.SYMTYPE, ".."), entry("l", tarfile.SYMTYPE, "d/up/..")], "leads outside"),
    ],
)
@pytest.mark.parametrize("form", ["tar", "whl"])
def test_hostile_names_are_refused_by_name(tmp_path, entries, cause, form):
    path = make_wheel(tmp_path, "p", {}) if form == "whl" else tmp_path / "p.tar"
    with (
        zipfile.ZipFile(path, "a") if form == "whl" else tarfile.open(path, "w") as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        for info in entries:
            if form == "tar":
                archive.addfile(info, io.BytesIO())
            else:
                member = zipfile.ZipInfo(info.name)
                member.external_attr = (0o120777 if info.issym() else 0o100644) << 16
                archive.writestr(member, info.linkname)
    for command in ("audit", "verify", "repair"):
        message = rocwheel(command, path, code=1, cwd=tmp_path).stderr
        assert (
            cause in message and f'"{entries[-1].name.removeprefix("./")}"'.replace("\n", "\\x0a") in message
        )
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize(
    ("where", "at", "cause"),
    [
        ("local", 14, "disagrees"),
        ("local", 22, "disagrees"),
        ("local", 31, "disagrees"),
        ("central", 42, "no local header"),
        ("local", 45, "damaged|does not match"),
    ],
)
def test_zip_records_that_disagree(tmp_path, wheel, where, at, cause):
    path = rebuild(wheel, tmp_path / "bad", lambda contents: contents.update({"p/data": b"0123456789" * 99}))
    data = bytearray(path.read_bytes())
    data[(data.index(b"p/data") - 30 if where == "local" else data.rindex(b"p/data") - 46) + at] ^= 1
    path.write_bytes(data)
    assert re.search(f"p/data.*({cause})", refusal(path, "--verify", "none"))


@pytest.mark.heavy
@pytest.mark.parametrize("limit", ["size", "members", "depth", "graph", "false size"])
def test_refusal_past_a_limit_is_quick_and_small(tmp_path, wheel, limit):
    flags = []
    if limit == "size":
        path = tmp_path / "bomb.tar"
        header = entry("huge")
        header.size = 1 << 40
        path.write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(9999))
    elif limit == "members":
        path = tmp_path / "many.zip"
        path.write_bytes(
            b"PK\6\6"
            + struct.pack("<Q12x4Q", 44, 1 << 40, 1 << 40, 0, 0)
            + b"PK\6\7"
            + bytes(16)
            + b"PK\5\6"
            + bytes(18)
        )
    elif limit == "depth":
        path = make_wheel(tmp_path, "deep", {"d/" * 30_000 + "x": ""})
    elif limit == "graph":
        path, flags = wheel, ["--limit", "graph=2"]
    else:
        path = make_wheel(
            tmp_path,
            "liar",
            {"x.so": only(tmp_path.glob("ext*.so")).read_bytes().ljust(4 + (300 << 20), b"\0")},
            level=1,
        )
        path.write_bytes(
            path.read_bytes().replace(struct.pack("<I", 4 + (300 << 20)), struct.pack("<I", 50_000))
        )
    capped = [
        "prlimit",
        "--data=100000000",
        "--cpu=5",
        "--fsize=20000000",
        PROGRAM,
        "verify",
        path,
        "--verify",
        "static",
        "-j",
        "1",
        *flags,
    ]
    result = run(*capped, code=1)
    assert (
        "x.so: its content does not match" if limit == "false size" else f"--limit {limit}=N"
    ) in result.stderr + result.stdout


def test_limits_can_be_raised(tmp_path, wheel):
    deep = rebuild(wheel, tmp_path / "deep", lambda contents: contents.update({"d/" * 200 + "x": ""}))
    assert "--limit depth=N" in refusal(deep)
    assert repair(deep, "--limit", "depth=300").exists()


def test_an_artifact_cannot_have_other_files_packed_or_written(tmp_path, wheel):
    secret = tmp_path / "host/secret.txt"
    secret.parent.mkdir()
    secret.write_text("secret")
    bait = compile_library(tmp_path / "bait.so", "", soname=str(secret))
    assert "not a shared library" in refusal(
        package(tmp_path, "q", module(tmp_path / "q", returning(0, "f"), needs=[bait]))
    )

    (tmp_path / "marker").write_bytes(gpu.kpack_marker("secret.txt"))
    link = compile_library(tmp_path / "link/libw.so", "")
    compile_library(tmp_path / "host/libw.so", gpu.embedded(".rocm_kpack_ref", "marker", tmp_path / "marker"))
    ext = module(tmp_path / "r", returning(0, "f"), needs=[link], rpath=secret.parent)
    assert "it is no archive" in refusal(package(tmp_path, "r", ext))
    compile_library(tmp_path / "host/libw.so", "", soname="../../../escape.so")
    assert vendored(repair(package(tmp_path, "r", ext), "--no-mangle-all")) == ["libw.so"]

    repaired = repair(wheel, to=tmp_path / "first")
    for key, value in (("version", "1/../../x"), ("dist_info", "../x.dist-info"), ("platforms", ["../../x"])):

        def change(contents, key=key, value=value):
            record = json.loads(contents["p-1.0.dist-info/rocwheel.json"])
            record["original"][key] = value
            record["vendored"][0].update(origin=str(secret), place="../../../x")
            contents["p-1.0.dist-info/rocwheel.json"] = json.dumps(record)

        assert "impossible original name" in refusal(
            rebuild(repaired, tmp_path / key, change), "--policy", "manylinux"
        )


def start(wheel, folder, *flags):
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    command = [PROGRAM, "repair", wheel, "-w", folder / "out", "--cache-dir", folder / "cache", *flags]
    return subprocess.Popen(
        command,
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def strays(folder):
    """The processes that were started with this folder in their environment."""
    found = []
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{process}/environ", "rb") as file:
                found += [process] * (f"TMPDIR={folder}/".encode() in file.read())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_at_random_moments(tmp_path, wheel, number):
    flags = ["--run", "import time; time.sleep(0.1)"]
    began, before = time.monotonic(), wheel.read_bytes()
    expected = repair(wheel, "--no-cache", *flags).read_bytes()
    duration, rng = time.monotonic() - began, random.Random(number)
    for trial in range(TRIALS):
        folder = tmp_path / str(trial)
        process = start(wheel, folder, *flags)
        time.sleep(rng.uniform(0, duration))
        process.send_signal(number)
        message = process.communicate()[1]
        assert process.returncode in (0, -number), message
        assert all(path.read_bytes() == expected for path in folder.glob("out/**/*.whl"))
        assert any(not strays(folder) or time.sleep(0.05) for _ in range(100))
        if number != signal.SIGKILL:
            assert not [*folder.glob("tmp/*"), *folder.glob("*/.rocwheel-*")]
        again = rocwheel(
            "repair", wheel, "-w", folder / "out", "--cache-dir", folder / "cache", "--verify", "none"
        )
        assert "damaged" not in again.stderr and only(folder.glob("out/*.whl")).read_bytes() == expected
    assert wheel.read_bytes() == before


@pytest.mark.parametrize("place", ["out", "tmp", "cache", "read-only cache"])
def test_full_or_read_only_disk(tmp_path, wheel, place):
    for name in ("out", "tmp", "cache"):
        (tmp_path / name).mkdir()
    mounted = tmp_path / place.split()[-1]
    script = f'mount -t tmpfs -o {"ro" if " " in place else "size=1m"} none "$0" && "$@"; code=$?; ls -A "$0" | sed s/^/left:/; exit $code'
    command = [
        *hiding([]),
        "sh",
        "-c",
        script,
        mounted,
        PROGRAM,
        "repair",
        wheel,
        "-w",
        tmp_path / "out",
        "--cache-dir",
        tmp_path / "cache",
    ]
    result = run(*command, env={"TMPDIR": str(tmp_path / "tmp")}, code=0 if "cache" in place else 1)
    assert "left:" not in result.stdout and not os.listdir(tmp_path / "tmp")
    assert ("Read-only file system" if " " in place else "No space left on device") in result.stderr
    assert len(os.listdir(tmp_path / "out")) == ("cache" in place)


def test_source_that_changes_while_it_is_read(tmp_path, wheel):
    for trial in range(TRIALS):
        process = start(wheel, tmp_path / str(trial), "--verify", "none")
        with (tmp_path / "v/libv.so").open("r+b", buffering=0) as file:
            while process.poll() is None:
                stamp = os.urandom(8)
                for offset in (100_000, 5_900_000):
                    os.pwrite(file.fileno(), stamp, offset)
                time.sleep(0.004 * trial)
        message = process.communicate()[1]
        if process.returncode == 0:
            (data,) = (
                data
                for name, data in members(only(tmp_path.glob(f"{trial}/out/*"))).items()
                if ".libs/" in name
            )
            assert data[100_000:100_008] == data[5_900_000:5_900_008]
        else:
            assert "libv.so: the file changed while it was being read" in message and not list(
                tmp_path.glob(f"{trial}/out/*")
            )


def test_two_runs_into_one_folder(tmp_path, wheel):
    expected = repair(wheel, "--no-cache", "--verify", "none").read_bytes()
    alone = start(wheel, tmp_path / "alone", "--verify", "static").communicate()[1]
    assert re.findall(r"\[[a-z-]+\]$", alone, re.MULTILINE) == ["[missing-licence]"]
    for trial in range(TRIALS):
        processes = [start(wheel, tmp_path / str(trial), "--verify", "static") for _ in range(2)]
        assert [(process.communicate()[1], process.returncode) for process in processes] == [(alone, 0)] * 2
        assert [path.read_bytes() for path in tmp_path.glob(f"{trial}/out/*")] == [expected]


def test_untidy_wheels_give_the_clean_result(tmp_path, wheel):
    ext = only(tmp_path.glob("ext*.so"))
    expected = repair(wheel).read_bytes()
    forms = {
        "streamed": {"streamed": True},
        "stale": {"record": lambda text: re.sub("sha256=.", "sha256=_", text)},
        "BOM and CRLF": {"record": lambda text: "\ufeff" + text.replace("\n", "\r\n")},
        "empty record": {"record": lambda text: ""},
        "dossier é [1]": {},
    }
    for name, options in forms.items():
        assert (
            repair(
                package(tmp_path / name, "p", ext, **options), env={"TMPDIR": str(tmp_path / name)}
            ).read_bytes()
            == expected
        ), name
    assert "Give it back the name" in refusal(wheel.rename(wheel.with_name(wheel.stem + " (1).whl")))
    assert (
        python(install(only((tmp_path / "dossier é [1]/out").iterdir())), "import p.ext; print(p.ext.f())")
        == "1"
    )


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("Tag: py2.py3-none-manylinux_2_17_x86_64.musllinux_1_1_x86_64\n", ""),
        ("Tag: py2.py3-none-manylinux_2_17_x86_64\n", "WHEEL has the tags"),
        ("\nTag: py2.py3-none-manylinux_2_17_x86_64.musllinux_1_1_x86_64\n", "WHEEL has no Tag"),
    ],
)
def test_tags_are_read_as_installers_read_them(tmp_path, lines, fault):
    program = compile_program(tmp_path / "tool", "int main(void) { return 0; }", flags=["-static"])
    extra = {"p-1.0.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n{lines}"}
    tag = "py2.py3-none-manylinux_2_17_x86_64.musllinux_1_1_x86_64"
    wheel = package(tmp_path, "p", program, extra=extra, tag=tag)
    checks = verify(wheel, code=1 if fault else 0)
    assert fault in checks["static"]["detail"] and checks["load"]["status"] == "passed"
    assert verify(repair(wheel))["static"]["status"] == "passed"


@pytest.mark.parametrize("file", ["pyproject.toml", "règles à moi.toml"])
def test_untidy_settings_give_the_clean_result_or_name_the_cause(tmp_path, wheel, file):
    text = (
        '[tool.rocwheel]\npolicy = "manylinux"\nexclude = ["libv"]\n'
        if file == "pyproject.toml"
        else 'extends = "manylinux"\n[libraries.libv]\naction = "external"\n'
    )
    flags = [] if file == "pyproject.toml" else ["--policy", file]

    def plan(data, code=0):
        (tmp_path / file).write_bytes(data)
        result = rocwheel("repair", wheel, "--dry-run", *flags, cwd=tmp_path, code=code)
        return result.stdout.lower() + result.stderr

    clean = plan(text.encode())
    assert "leave libv.so outside" in clean
    assert plan(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == clean
    assert plan(re.sub('".*"', lambda value: value[0].upper(), text).encode()) == clean
    assert "Save it as UTF-8" in plan(text.encode("utf-16"), 2)
    assert "Save it as UTF-8" in plan(f"# é\n{text}".encode("cp1252"), 2)
    assert re.search('did you mean "extends"|write "tool"', plan(text.title().encode(), 2))


@pytest.mark.parametrize("form", ["whl", "zip", "tar.gz"])
def test_accents_stay_as_they_are_spelled(tmp_path, wheel, form):
    texts = {
        "p/cafe\u0301.txt": b"as macOS saves it",
        "p/caf\u00e9.txt": b"composed",
        "p/o\u0308/\u1112\u1161": b"x",
    }
    path = rebuild(wheel, tmp_path / "in", lambda contents: contents.update(texts))
    if form != "whl":
        folder = unzip(path)
        path = Path(shutil.make_archive(str(tmp_path / "p"), form.replace("tar.gz", "gztar"), folder, "p"))
    check = "import glob, sys; assert len(glob.glob(sys.modules['p'].__path__[0] + '/caf*')) == 2"
    output = repair(path, *(["--run", "import p; " + check] if form == "whl" else []))
    shutil.unpack_archive(output, tmp_path / "result", "gztar" if form == "tar.gz" else "zip")
    assert {name: (tmp_path / "result" / name).read_bytes() for name in texts} == texts


@pytest.mark.parametrize("build", ["", "2b-"])
def test_a_variant_keeps_its_label_and_its_file(tmp_path, wheel, build):
    variant = {"p-1.0.dist-info/variant.json": b'{"variants": {"7.2_gfx942": {}}}'}
    path = rebuild(wheel, tmp_path / "in", lambda contents: contents.update(variant))
    path = path.rename(path.with_name(f"p-1.0-{build}{TAG}-7.2_gfx942.whl"))
    plain = repair(wheel)
    output = repair(path)
    assert output.name == plain.name.replace("1.0-", f"1.0-{build}").replace(".whl", "-7.2_gfx942.whl")
    assert metadata_file(output, "WHEEL") == metadata_file(plain, "WHEEL")
    again = repair(output, "--policy", "manylinux")
    assert again.name == output.name and variant.items() <= members(again).items()


def test_no_size_in_a_binary_is_trusted(tmp_path):
    """Each word of a library's headers and tables in turn is made huge, in a copy of its own."""
    packed = gpu.compress(gpu.bundle({"gfx906": gpu.code_object()}), 3)
    code = 'int puts(); int f(void) { return puts("libother.so"); }'
    flags = ["-s", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro,--hash-style=both"]
    data = gpu.stand_in_fat_library(tmp_path / "libfat.so", [packed], code, flags=flags).read_bytes()
    places = [at for at in range(8, len(data) - 8, 4) if any(data[at : at + 4])]
    (tmp_path / "in").mkdir()
    for at in places:
        (tmp_path / f"in/lib{at}.so").write_bytes(data[:at] + b"\xf0\xff\xff\x7f" * 2 + data[at + 8 :])
    result = run(
        "prlimit", "--cpu=120", PROGRAM, "audit", tmp_path / "in", "--json", "--gfx", "gfx906", code=None
    )
    assert result.returncode in (0, 1), result.stderr
    (report,) = json.loads(result.stdout)["artifacts"]
    damaged = [finding for finding in report["findings"] if finding["code"] == "damaged-binary"]
    assert 0 < len(damaged) < len(places) / 2

"""Inputs that must not pass without a word, and sound ones that must not be refused."""

import json
import struct
import zipfile

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, dll, module, pyd, returning
from support.tools import audit, lacking, python, refusal, refused_for, repair, rocwheel, run
from support.wheels import install, make_wheel, package, vendored

WINDOWS = "cp311-abi3-win_amd64"


def codes(report, severity=None):
    return [finding["code"] for finding in report["findings"] if severity in (None, finding["severity"])]


def test_a_full_temporary_folder_stops_the_repair(tmp_path):
    if run("unshare", "-rm", "true", code=None).returncode != 0:
        lacking("a mount namespace")
    v = compile_library(tmp_path / "lib/libv.so.1", returning(0))
    code = "char large[40 << 20] = {1}; int main() { return v(); }"
    wheel = package(tmp_path, "p", compile_program(tmp_path / "tool", code, needs=[v], runpath=v.parent))
    (tmp_path / "full").mkdir()
    script = 'mount -t tmpfs -o size=64k none "$TMPDIR" && exec "$@"'
    command = [rocwheel("--version").args[0], "repair", wheel, "-w", tmp_path / "out"]
    result = run(
        "unshare", "-rm", "sh", "-c", script, "sh", *command, env={"TMPDIR": f"{tmp_path}/full"}, code=1
    )
    assert "No space left" in result.stderr and not list(tmp_path.glob("out/*"))


def test_a_damaged_program_of_the_wheels_own_architecture_is_an_error(tmp_path):
    program = compile_program(tmp_path / "tool", "int main() {}").read_bytes()[:999]
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")), extra={"p/tool": program})
    assert refused_for(wheel) == {("damaged-binary", "p/tool")}


def test_audit_reports_the_rest_when_a_member_or_an_artifact_is_unreadable(tmp_path):
    ext = module(tmp_path, returning(1, "f"))
    sound = package(tmp_path, "q", ext)
    wheel = package(tmp_path, "p", ext, extra={"p/libv.so": compile_library(tmp_path / "libv.so", "")})
    with zipfile.ZipFile(wheel) as archive:
        start = archive.getinfo("p/libv.so").header_offset + 30 + len("p/libv.so")
    data = bytearray(wheel.read_bytes())
    data[start : start + 8] = b"\xff" * 8
    wheel.write_bytes(data)
    (tmp_path / "r-1.0-py3-none-any.whl").write_text("not a zip")
    result = rocwheel("audit", "--json", tmp_path / "r-1.0-py3-none-any.whl", wheel, sound, code=1)
    whole, member, rest = json.loads(result.stdout)["artifacts"]
    assert codes(whole) == codes(member, "error") == ["unreadable"] and rest["ok"]
    assert member["findings"][0]["subject"] == "p/libv.so" and member["libraries"][0]["name"] == ext.name


def test_a_library_that_the_loader_refuses_is_an_error(tmp_path):
    library = compile_library(tmp_path / "libv.so", "int data = 1;")
    data = bytearray(library.read_bytes())
    headers = [64 + 56 * n for n in range(struct.unpack_from("<H", data, 56)[0])]
    last_load = [at for at in headers if struct.unpack_from("<I", data, at)[0] == 1][-1]
    struct.pack_into("<Q", data, last_load + 8, struct.unpack_from("<Q", data, last_load + 8)[0] + 8)
    library.write_bytes(data)
    assert "page-aligned" in python([], f"import ctypes; ctypes.CDLL({str(library)!r})", exits=1)
    assert {"unloadable-binary", "damaged-binary"} & set(
        codes(audit(package(tmp_path, "p", library)), "error")
    )


@pytest.mark.parametrize(
    "name", ["libEGL.so.1", "libvulkan.so.1", "libgbm.so.1", "libfabric.so.1", "libmlx5.so.1"]
)
def test_a_drivers_library_stays_on_the_host_or_is_warned_of(tmp_path, name):
    library = compile_library(tmp_path / "lib" / name, returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=library.parent))
    assert vendored(repair(wheel, "--verify", "none")) == []
    assert "host-driver-library" in codes(audit(wheel, "--policy", "manylinux"), "warning")


@pytest.mark.parametrize(("toolset", "warned"), [(16, True), (44, False)])
def test_a_cxx_runtime_older_than_the_modules_toolset(tmp_path, toolset, warned):
    def stamp(path, minor):
        data = bytearray(path.read_bytes())
        at = struct.unpack_from("<I", data, 60)[0] + 26
        data[at : at + 2] = 14, minor
        path.write_bytes(data)
        return path

    runtime = stamp(dll(tmp_path / "redist/msvcp140.dll", returning(1)), toolset)
    wheel = package(tmp_path, "p", stamp(pyd(tmp_path, calling("v"), needs=[runtime]), 44), tag=WINDOWS)
    assert ("old-cxx-runtime" in codes(audit(wheel, "--add-path", runtime.parent))) == warned


def test_windows_own_dlls_are_not_missing(tmp_path):
    ext = pyd(tmp_path, "int f(void) { return a() + b(); }", imports={"ACLUI.dll": ["a"], "query.dll": ["b"]})
    assert audit(package(tmp_path, "p", ext, tag=WINDOWS))["ok"]


def test_gfx_on_a_cpu_build_is_warned_of(tmp_path):
    wheel = package(tmp_path, "p", module(tmp_path, returning(1, "f")))
    assert "[no-device-code]" in rocwheel("repair", wheel, "--gfx", "gfx90a", cwd=tmp_path).stderr


def test_a_module_may_use_libm_without_linking_it(tmp_path):
    ext = module(
        tmp_path, "double cbrt(double); volatile double x = 27; int f(void) { return cbrt(x) + 0.5; }"
    )
    assert python(install(repair(package(tmp_path, "p", ext))), "import p.ext; print(p.ext.f())") == "3"


def test_compressed_bundles_count_towards_the_size_limit(tmp_path):
    plain = gpu.bundle({"gfx90a": gpu.code_object() + bytes(3_000_000)})
    wheel = package(tmp_path, "p", gpu.stand_in_fat_library(tmp_path / "libk.so", [gpu.compress(plain, 3)]))
    assert "--limit size" in rocwheel("audit", wheel, "--limit", "size=1000000", code=None).stderr
    assert audit(wheel, "--limit", "size=4000000")["gpus"] == ["gfx90a"]


def test_a_control_character_in_a_name_stays_text(tmp_path):
    library = compile_library(tmp_path / "gone/libv.so", returning(1), soname="lib\x1b[2J\nfake: line.so")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library]))
    for text in (refusal(wheel), rocwheel("audit", "-v", wheel).stdout):
        assert "fake: line" in text and "\x1b" not in text
        assert not [line for line in text.splitlines() if line.strip().startswith("fake")]


def test_a_macos_wheel_and_an_empty_policy_are_named_for_what_they_are(tmp_path):
    members = {"p/ext.cpython-311-darwin.so": b"\xcf\xfa\xed\xfe" + bytes(60)}
    assert "delocate" in refusal(make_wheel(tmp_path, "p", members, tag="cp311-cp311-macosx_11_0_arm64"))
    (tmp_path / "empty.toml").write_text("# nothing\n")
    assert "is empty" in rocwheel("policy", "check", tmp_path / "empty.toml", code=2).stderr

"""PE wheels, judged by pefile, delvewheel and Wine. Nothing here runs on Windows itself."""

import os
import re
import shutil
import struct
import sys

import pefile
import pytest
from support import gpu
from support.build import MINGW, calling, dll, pyd, returning, windows_program
from support.tools import WINDOWS_PYTHON, audit, lacking, refusal, repair, rocwheel, run, verify
from support.wheels import make_wheel, members, names, package, unzip, vendored
from test_policies import SOURCES

TAG = "cp311-abi3-win_amd64"
STATIC = ["--verify", "static"]


@pytest.fixture
def python(wine):
    if not WINDOWS_PYTHON.exists():
        lacking("a Windows Python")

    def execute(sites, text, **options):
        paths = ["Z:" + str(site) for site in sites]
        return wine(WINDOWS_PYTHON, "-B", "-c", f"import sys; sys.path[:0] = {paths!a}; {text}", **options)

    return execute


def imports(image):
    entries = getattr(image, "DIRECTORY_ENTRY_IMPORT", []) + getattr(
        image, "DIRECTORY_ENTRY_DELAY_IMPORT", []
    )
    return {
        entry.dll.decode(): [(symbol.name, symbol.ordinal, symbol.address) for symbol in entry.imports]
        for entry in entries
    }


def check_rewritten(old, new):
    """Only names changed: the same symbols at the same addresses, the same code, and a right checksum."""
    before, after = pefile.PE(data=old), pefile.PE(data=new)
    assert list(imports(before).values()) == list(imports(after).values())
    assert [re.sub(r"-[0-9a-f]{8}\.", ".", name.lower()) for name in imports(after)] == [
        name.lower() for name in imports(before)
    ]
    assert before.sections[0].get_data() == after.sections[0].get_data()
    assert after.OPTIONAL_HEADER.CheckSum == (
        after.generate_checksum() if before.OPTIONAL_HEADER.CheckSum else 0
    )
    assert {text for text in after.get_warnings() if "makes up" not in text} <= set(before.get_warnings())
    return after


def test_chain_with_a_delay_import_runs_with_the_originals_deleted(tmp_path, python):
    libs = tmp_path / "libs"
    dll(libs / "Late.DLL", returning(42, "late"))
    middle = dll(libs / "middle.dll", calling("late", "middle"), delayed={"late.dll": ["late"]})
    first = dll(libs / "first.dll", calling("middle", "first"), needs=[middle])
    ext = pyd(tmp_path, calling("first"), needs=[first])
    (tmp_path / "wrong").mkdir()
    (tmp_path / "wrong/first.dll").write_bytes(
        first.read_bytes().replace(b"PE\0\0\x64\x86", b"PE\0\0\x64\xaa")
    )
    wheel = repair(package(tmp_path, "p", ext, tag=TAG), "--add-path", f"{tmp_path}/wrong:{libs}", *STATIC)
    check_rewritten(
        first.read_bytes(), next(data for name, data in members(wheel).items() if "first-" in name)
    )
    assert rocwheel("needed", middle).stdout.split() == ["KERNEL32.dll", "late.dll", "msvcrt.dll"]
    shutil.rmtree(libs)
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "42"
    assert "opened 4 DLLs under Wine" in verify(wheel)["load"]["detail"]
    checks = verify(wheel, "--python", WINDOWS_PYTHON, "--run", "import p.ext; assert p.ext.f() == 42")
    assert checks["load"]["status"] == checks["run"]["status"] == "passed"
    assert "Wine is not installed" in verify(wheel, env={"PATH": ""})["load"]["detail"]
    again = repair(wheel, "--no-mangle-all", *STATIC, to=tmp_path / "again")
    assert vendored(again) == ["first.dll", "late.dll", "middle.dll"]
    assert python([unzip(again)], "import p.ext; print(p.ext.f())").stdout.strip() == "42"


def test_a_dll_that_does_not_load_fails_under_wine(tmp_path, wine):
    good, bad = dll(tmp_path / "é good.dll", ""), dll(tmp_path / "bad.dll", "int DllMain(void) { return 0; }")
    assert (
        "p/bad.dll does not load under Wine"
        in verify(package(tmp_path, "p", good, bad, tag=TAG), code=1)["load"]["detail"]
    )


def lld_link(folder, name, code, *flags):
    folder.mkdir(exist_ok=True)
    run(
        "clang-19",
        "--target=x86_64-pc-windows-msvc",
        "-x",
        "c",
        "-c",
        "-",
        "-o",
        folder / "code.obj",
        input=code,
    )
    run(
        "lld-link-19",
        "/dll",
        "/noentry",
        "/nodefaultlib",
        "/debug",
        f"/out:{folder / name}",
        folder / "code.obj",
        *flags,
    )
    return folder / name


@pytest.mark.parametrize("linker", ["mingw", "lld-link"])
def test_overlay_and_symbols_survive_a_new_section(tmp_path, wine, linker):
    libs = tmp_path / "libs"
    wanted = [f"{'dependency' * 4}{n}.dll" for n in range(20)]
    one = lld_link(
        libs, "one.dll", "".join(f"__declspec(dllexport) int v{n}(void) {{ return 1; }}" for n in range(20))
    )
    for n, name in enumerate(wanted):
        shutil.copy(one, libs / name)
        (libs / "x.def").write_text(f"LIBRARY {name}\nEXPORTS\nv{n}\n")
        run("llvm-dlltool-19", "-m", "i386:x86-64", "-d", libs / "x.def", "-l", libs / f"{n}.lib")
    code = (
        "".join(f"int v{n}(void);" for n in range(20))
        + "__declspec(dllexport) int f(void) { return "
        + "+".join(f"v{n}()" for n in range(20))
        + "; }"
    )
    if linker == "mingw":
        library = dll(tmp_path / "own/own.dll", code, needs=sorted(libs.glob("[0-9]*.lib")))
    else:  # A longer DOS stub leaves the header no room for another section.
        library = lld_link(tmp_path / "own", "own.dll", code, *libs.glob("[0-9]*.lib"))
        data = bytearray(library.read_bytes())
        linked = pefile.PE(data=bytes(data))
        start, end = linked.DOS_HEADER.e_lfanew, linked.sections[-1].get_file_offset() + 40
        gap = (linked.OPTIONAL_HEADER.SizeOfHeaders - end) // 8 * 8
        data[start : end + gap] = bytes(gap) + data[start:end]
        data[0x3C:0x40] = (start + gap).to_bytes(4, "little")
        library.write_bytes(data)
    library.write_bytes(library.read_bytes() + b"trailing bytes")
    wheel = repair(package(tmp_path, "p", library, tag=TAG), "--add-path", libs)
    result = unzip(wheel) / "p/own.dll"
    image = check_rewritten(library.read_bytes(), result.read_bytes())
    assert image.sections[-1].Name == b".rocwhl\0" and result.read_bytes().endswith(b"trailing bytes")
    if linker == "mingw":
        assert run(MINGW + "nm", result).stdout == run(MINGW + "nm", library).stdout != ""
    else:
        assert image.OPTIONAL_HEADER.SizeOfHeaders > pefile.PE(library).OPTIONAL_HEADER.SizeOfHeaders
        assert result.read_bytes()[image.DIRECTORY_ENTRY_DEBUG[0].struct.PointerToRawData :].startswith(
            b"RSDS"
        )


def test_delay_import_from_lld_link(tmp_path):
    v = lld_link(tmp_path / "libs", "v.dll", "__declspec(dllexport) " + returning(1))
    code = "void __delayLoadHelper2(void) {} __declspec(dllexport) " + calling("v")
    library = lld_link(tmp_path / "own", "own.dll", code, v.with_suffix(".lib"), "/delayload:v.dll")
    wheel = repair(package(tmp_path, "p", library, tag=TAG), "--add-path", v.parent, *STATIC)
    (entry,) = check_rewritten(library.read_bytes(), members(wheel)["p/own.dll"]).DIRECTORY_ENTRY_DELAY_IMPORT
    assert [entry.dll.decode()] == vendored(wheel) != ["v.dll"]


def test_load_flags_are_cleared_and_a_stale_signature_goes(tmp_path):
    v = lld_link(tmp_path / "libs", "v.dll", "__declspec(dllexport) " + returning(1))
    config = "__attribute__((aligned(8))) const unsigned short _load_config_used[128] = {256, [39] = 0x800};"
    library = lld_link(
        tmp_path / "own",
        "own.dll",
        config + "__declspec(dllexport) " + calling("v"),
        v.with_suffix(".lib"),
        "/release",
    )
    image = pefile.PE(data=library.read_bytes())
    image.OPTIONAL_HEADER.DATA_DIRECTORY[4].VirtualAddress, image.OPTIONAL_HEADER.DATA_DIRECTORY[4].Size = (
        library.stat().st_size,
        24,
    )
    library.write_bytes(image.write() + struct.pack("<IHH", 24, 0x200, 2) + b"stand-in signing")
    warnings = rocwheel(
        "repair",
        package(tmp_path, "p", library, tag=TAG),
        "-w",
        tmp_path / "out",
        "--add-path",
        v.parent,
        *STATIC,
    ).stderr
    data = members(next((tmp_path / "out").iterdir()))["p/own.dll"]
    after = check_rewritten(library.read_bytes(), data)
    at = after.DIRECTORY_ENTRY_LOAD_CONFIG.struct.get_file_offset() + 78
    assert library.read_bytes()[at : at + 2] == b"\0\x08" and data[at : at + 2] == b"\0\0"
    assert after.OPTIONAL_HEADER.DATA_DIRECTORY[4].Size == 0 and b"stand-in signing" not in data
    assert "signature no longer held and was removed" in warnings


def test_api_sets_are_the_systems_and_a_missing_export_is_reported(tmp_path):
    dll(tmp_path / "libs/v.dll", returning(1))
    wanted = {
        "ext-ms-win-ntuser-window-l1-1-0.dll": ["a"],
        "API-MS-WIN-core-x-l1-1-0.dll": ["b"],
        "v.dll": ["v", "group_gemm_ck"],
    }
    ext = pyd(tmp_path, "int f(void) { return a() + b() + v() + group_gemm_ck(); }", imports=wanted)
    (finding,) = audit(package(tmp_path, "p", ext, tag=TAG), "--add-path", tmp_path / "libs")["findings"]
    assert finding["message"] == "p/ext.pyd uses 1 symbol that v.dll does not export: group_gemm_ck"


def test_forwarded_exports_are_followed_and_keep_their_name(tmp_path, python):
    dll(tmp_path / "libs/real.dll", returning(9))
    (tmp_path / "front.def").write_text("EXPORTS\nv = real.v\n")
    dll(tmp_path / "libs/front.dll", "", flags=[tmp_path / "front.def"])
    wheel = repair(
        package(tmp_path, "p", pyd(tmp_path, calling("v"), imports={"front.dll": ["v"]}), tag=TAG),
        "--add-path",
        tmp_path / "libs",
        *STATIC,
    )
    assert vendored(wheel)[1] == "real.dll"
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "9"


def test_namespaces_lone_modules_and_every_form_of_init(tmp_path, python):
    v = dll(tmp_path / "libs/v.dll", returning(3))
    ext = pyd(tmp_path, calling("v"), needs=[v])
    layouts = {
        "a": {"ns/a/__init__.py": "", "ns/a/ext.pyd": ext},
        "b": {"ns/ext.pyd": ext},
        "c": {"ext.pyd": ext},
        "d": {"d-1.0.data/purelib/d/__init__.py": SOURCES[4], "d-1.0.data/purelib/d/ext.pyd": ext},
        "e": {"named/__init__.py": "", "named/ext.pyd": ext},
    }
    for (name, files), target in zip(
        layouts.items(), ("ns.a.ext", "ns.ext", "ext", "d.ext", "named.ext"), strict=True
    ):
        wheel = repair(
            make_wheel(tmp_path / name, name, files, tag=TAG),
            "--add-path",
            v.parent,
            "--namespace-pkg",
            "named",
            *STATIC,
        )
        assert "ns/__init__.py" not in names(wheel) and members(wheel).get("named/__init__.py", b"") == b""
        site = unzip(wheel)
        if name == "d":
            shutil.move(site / "d-1.0.data/purelib/d", site)
        assert python([site], f"import {target}; print({target}.f())").stdout.strip() == "3"


def test_dlls_and_programs_already_in_the_wheel(tmp_path, python, wine):
    outside = dll(tmp_path / "libs/outside.dll", returning(5))
    own = dll(tmp_path / "own.dll", calling("v", "own"), needs=[outside])
    tool = windows_program(
        tmp_path / "tool.exe",
        "int main() { return own() + v(); }",
        needs=[own],
        delayed={"outside.dll": ["v"]},
    )
    files = {"p/vendor/own.dll": own, "p/bin/tool.exe": tool}
    wheel = repair(
        package(tmp_path, "p", pyd(tmp_path, calling("own"), needs=[own]), extra=files, tag=TAG),
        "--add-path",
        outside.parent,
        *STATIC,
    )
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "5"
    wine(wheel.parent / "unzipped/p/bin/tool.exe", code=10)


@pytest.mark.parametrize("choice", ["bundled", "driver"])
def test_runtime_is_bundled_or_the_drivers_by_choice(tmp_path, python, choice):
    sdk = tmp_path / "sdk/bin"
    dll(sdk / "amd_comgr_3.dll", "")
    runtime = dll(sdk / "amdhip64_7.dll", 'const char* opens = "amd_comgr_3.dll";' + returning(1))
    system32 = os.path.join(os.environ["WINEPREFIX"], "drive_c/windows/system32")
    os.replace(dll(tmp_path / "amdhip64_7.dll", returning(2)), f"{system32}/amdhip64_7.dll")
    wheel = package(tmp_path, "p", pyd(tmp_path, calling("v"), needs=[runtime]), tag=TAG)
    summary = rocwheel(
        "repair",
        wheel,
        "-w",
        tmp_path / "out",
        "--windows-runtime",
        choice,
        *STATIC,
        env={"HIP_PATH": str(sdk.parent)},
    ).stdout
    (repaired,) = (tmp_path / "out").iterdir()
    assert f"amdhip64_7.dll (windows_runtime = {choice}" in summary
    assert vendored(repaired) == (["amd_comgr_3.dll", "amdhip64_7.dll"] if choice == "bundled" else [])
    assert python([unzip(repaired)], "import p.ext; print(p.ext.f())").stdout.strip() == (
        "1" if choice == "bundled" else "2"
    )


def test_lightweight_finds_the_sdk_and_linux_only_entries_are_not_demanded(tmp_path, python):
    library = dll(tmp_path / "sdk/bin/MIOpen.dll", returning(4))
    wheel = package(tmp_path, "p", pyd(tmp_path, calling("v"), needs=[library]), tag=TAG)
    assert vendored(repair(wheel, "--rocm-path", tmp_path / "sdk", *STATIC, to=tmp_path / "bundled")) == [
        "MIOpen.dll"
    ]
    site = unzip(repair(wheel, "--policy", "lightweight", *STATIC))
    assert (
        python([site], "import p.ext; print(p.ext.f())", env={"HIP_PATH": f"Z:{tmp_path}/sdk"}).stdout.strip()
        == "4"
    )
    assert "p needs MIOpen.dll" in python([site], "import p.ext", code=1).stderr


def test_device_code_is_read_and_pruned_in_place(tmp_path):
    objects = {target: gpu.code_object() + os.urandom(30_000) for target in ("gfx1100", "gfx1201")}
    data = ",".join(map(str, gpu.bundle(objects)))
    library = dll(
        tmp_path / "k.dll",
        f'__attribute__((section(".hip_fat"), aligned(4096))) const unsigned char code[] = {{{data}}};',
    )
    wheel = repair(package(tmp_path, "p", library, tag=TAG), "--gfx", "gfx1201", *STATIC)
    pruned = members(wheel)["p/k.dll"]
    assert (
        audit(wheel)["gpus"] == ["gfx1201"]
        and objects["gfx1201"] in pruned
        and objects["gfx1100"][-99:] not in pruned
    )
    check_rewritten(library.read_bytes(), pruned)


def test_delvewheels_flags(tmp_path):
    a, b, _ = (dll(tmp_path / "libs" / f"{name}.dll", returning(1, name)) for name in "abc")
    wheel = package(tmp_path, "p", pyd(tmp_path, "int f(void) { return a() + b(); }", needs=[a, b]), tag=TAG)

    def found(*flags, of=wheel):
        return [
            re.sub(r"-\w{8}", "-#", name)
            for name in vendored(repair(of, "--add-path", a.parent, *STATIC, *flags))
        ]

    assert found("--analyze-existing") == ["a-#.dll", "b-#.dll"]
    assert found("--no-mangle", "A.dll", "--include", "c.dll") == ["a.dll", "b-#.dll", "c.dll"]
    assert found("--exclude", "a.dll:b*") == []
    assert found(
        "--ignore-existing",
        "--policy",
        "manylinux",
        of=package(tmp_path, "q", tmp_path / "ext.pyd", extra={"q/x/a.dll": a}, tag=TAG),
    ) == ["b-#.dll"]
    assert "--custom-patch is not supported" in refusal(wheel, "--custom-patch", code=2)


@pytest.mark.parametrize("requirement", ["contourpy==1.1.1", "kiwisolver==1.4.5", "pyzmq==25.1.2"])
def test_msvc_wheels_against_delvewheel(tmp_path, download, requirement):
    wheel = download(requirement, "win_amd64")
    folder = unzip(wheel, tmp_path / "in")
    for binary in [*folder.rglob("*.pyd"), *folder.rglob("*.dll")]:
        assert (
            rocwheel("needed", binary).stdout
            == run(sys.executable, "-m", "delvewheel", "needed", binary).stdout
        )
    (tmp_path / "libs").mkdir()
    shutil.copy(WINDOWS_PYTHON.with_name("msvcp140.dll"), tmp_path / "libs")
    for library in folder.rglob("*.dll"):
        shutil.copy(library, tmp_path / "libs")
    # Taken out of the wheel, its DLLs have to be found and vendored again.
    kept = {
        name: data
        for name, data in members(wheel).items()
        if not name.endswith((".dll", "/", "RECORD", "DELVEWHEEL"))
    }
    name, version, tag = wheel.stem.split("-", 2)
    bare = make_wheel(tmp_path, name, kept, version=version, tag=tag)
    repaired = repair(bare, "--add-path", tmp_path / "libs", *STATIC)
    shown = run(
        sys.executable, "-m", "delvewheel", "show", bare, "--add-path", tmp_path / "libs"
    ).stdout.split("will not be copied")[0]
    theirs = {name.lower() for name in re.findall(r"(?m)^    (\S+\.dll) \(", shown)}
    ours = {
        library["name"].lower()
        for library in audit(bare, "--add-path", tmp_path / "libs")["libraries"]
        if library["action"] == "vendor"
    }
    assert ours == theirs != set()
    rewritten = [
        (kept[name], data)
        for name, data in members(repaired).items()
        if name.endswith(".pyd") and data != kept[name]
    ]
    assert rewritten
    for old, new in rewritten:
        check_rewritten(old, new)

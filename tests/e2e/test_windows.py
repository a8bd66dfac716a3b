"""PE wheels through both programs, judged by pefile, delvewheel and Wine. Nothing here runs on Windows itself."""

import os
import re
import shutil
import struct
import sys

import pefile
import pytest
from support import gpu
from support.build import MINGW, calling, dll, pyd, returning, windows_program
from support.tools import PROGRAM, WINDOWS_PYTHON, audit, only, refusal, repair, run, verify
from support.wheels import make_wheel, members, names, package, unzip, vendored
from support.windows import python, spell
from test_policies import SOURCES

TAG = "cp311-abi3-win_amd64"
STATIC = ["--verify", "static"]


pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("both")]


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


def test_chain_with_a_delay_import_runs_with_the_originals_deleted(awkward, both):
    libs = awkward / "libs"
    dll(libs / "Late.DLL", returning(42, "late"))
    middle = dll(libs / "middle.dll", calling("late", "middle"), delayed={"late.dll": ["late"]})
    first = dll(libs / "first.dll", calling("middle", "first"), needs=[middle])
    ext = pyd(awkward, calling("first"), needs=[first])
    (awkward / "wrong").mkdir()
    (awkward / "wrong/first.dll").write_bytes(
        first.read_bytes().replace(b"PE\0\0\x64\x86", b"PE\0\0\x64\xaa")
    )
    wheel = repair(package(awkward, "p", ext, tag=TAG), "--add-path", f"{awkward}/wrong:{libs}", *STATIC)
    check_rewritten(
        first.read_bytes(), next(data for name, data in members(wheel).items() if "first-" in name)
    )
    assert both("needed", middle).stdout.split() == ["KERNEL32.dll", "late.dll", "msvcrt.dll"]
    shutil.rmtree(libs)
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "42"
    assert "opened 4 DLLs under Wine" in verify(wheel)["load"]["detail"]
    checks = verify(wheel, "--python", WINDOWS_PYTHON, "--run", "import p.ext; assert p.ext.f() == 42")
    assert checks["load"]["status"] == checks["run"]["status"] == "passed"
    assert "Wine is not installed" in run(PROGRAM, "verify", wheel, env={"PATH": ""}).stdout
    again = repair(wheel, "--no-mangle-all", *STATIC, to=awkward / "again")
    assert vendored(again) == ["first.dll", "late.dll", "middle.dll"]
    assert python([unzip(again)], "import p.ext; print(p.ext.f())").stdout.strip() == "42"


def test_a_dll_that_does_not_load_fails_under_wine(awkward, wine):
    good, bad = dll(awkward / "é good.dll", ""), dll(awkward / "bad.dll", "int DllMain(void) { return 0; }")
    assert (
        "p/bad.dll does not load under Wine"
        in verify(package(awkward, "p", good, bad, tag=TAG), code=1)["load"]["detail"]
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
def test_overlay_and_symbols_survive_a_new_section(awkward, wine, linker):
    libs = awkward / "libs"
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
        library = dll(awkward / "own/own.dll", code, needs=sorted(libs.glob("[0-9]*.lib")))
    else:  # A longer DOS stub leaves the header no room for another section.
        library = lld_link(awkward / "own", "own.dll", code, *libs.glob("[0-9]*.lib"))
        data = bytearray(library.read_bytes())
        linked = pefile.PE(data=bytes(data))
        start, end = linked.DOS_HEADER.e_lfanew, linked.sections[-1].get_file_offset() + 40
        gap = (linked.OPTIONAL_HEADER.SizeOfHeaders - end) // 8 * 8
        data[start : end + gap] = bytes(gap) + data[start:end]
        data[0x3C:0x40] = (start + gap).to_bytes(4, "little")
        library.write_bytes(data)
    library.write_bytes(library.read_bytes() + b"trailing bytes")
    wheel = repair(package(awkward, "p", library, tag=TAG), "--add-path", libs)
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


def test_delay_import_from_lld_link(awkward):
    v = lld_link(awkward / "libs", "v.dll", "__declspec(dllexport) " + returning(1))
    code = "void __delayLoadHelper2(void) {} __declspec(dllexport) " + calling("v")
    library = lld_link(awkward / "own", "own.dll", code, v.with_suffix(".lib"), "/delayload:v.dll")
    wheel = repair(package(awkward, "p", library, tag=TAG), "--add-path", v.parent, *STATIC)
    (entry,) = check_rewritten(library.read_bytes(), members(wheel)["p/own.dll"]).DIRECTORY_ENTRY_DELAY_IMPORT
    assert [entry.dll.decode()] == vendored(wheel) != ["v.dll"]


def test_load_flags_are_cleared_and_a_stale_signature_goes(awkward, both):
    v = lld_link(awkward / "libs", "v.dll", "__declspec(dllexport) " + returning(1))
    config = "__attribute__((aligned(8))) const unsigned short _load_config_used[128] = {256, [39] = 0x800};"
    library = lld_link(
        awkward / "own",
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
    warnings = both(
        "repair",
        package(awkward, "p", library, tag=TAG),
        "-w",
        awkward / "out",
        "--add-path",
        v.parent,
        *STATIC,
    ).stderr
    data = members(only((awkward / "out").iterdir()))["p/own.dll"]
    after = check_rewritten(library.read_bytes(), data)
    at = after.DIRECTORY_ENTRY_LOAD_CONFIG.struct.get_file_offset() + 78
    assert library.read_bytes()[at : at + 2] == b"\0\x08" and data[at : at + 2] == b"\0\0"
    assert after.OPTIONAL_HEADER.DATA_DIRECTORY[4].Size == 0 and b"stand-in signing" not in data
    assert "signature no longer held and was removed" in warnings


def test_api_sets_are_the_systems_and_a_missing_export_is_reported(awkward):
    dll(awkward / "libs/v.dll", returning(1))
    wanted = {
        "ext-ms-win-ntuser-window-l1-1-0.dll": ["a"],
        "API-MS-WIN-core-x-l1-1-0.dll": ["b"],
        "v.dll": ["v", "group_gemm_ck"],
    }
    ext = pyd(awkward, "int f(void) { return a() + b() + v() + group_gemm_ck(); }", imports=wanted)
    (finding,) = audit(package(awkward, "p", ext, tag=TAG), "--add-path", awkward / "libs")["findings"]
    assert finding["message"] == "p/ext.pyd uses 1 symbol that v.dll does not export: group_gemm_ck"


def test_forwarded_exports_are_followed_and_keep_their_name(awkward):
    dll(awkward / "libs/real.dll", returning(9))
    (awkward / "front.def").write_text("EXPORTS\nv = real.v\n")
    dll(awkward / "libs/front.dll", "", flags=[awkward / "front.def"])
    wheel = repair(
        package(awkward, "p", pyd(awkward, calling("v"), imports={"front.dll": ["v"]}), tag=TAG),
        "--add-path",
        awkward / "libs",
        *STATIC,
    )
    assert vendored(wheel)[1] == "real.dll"
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "9"


def test_namespaces_lone_modules_and_every_form_of_init(awkward):
    v = dll(awkward / "libs/v.dll", returning(3))
    ext = pyd(awkward, calling("v"), needs=[v])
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
            make_wheel(awkward / name, name, files, tag=TAG),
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


def test_dlls_and_programs_already_in_the_wheel(awkward, wine):
    outside = dll(awkward / "libs/outside.dll", returning(5))
    own = dll(awkward / "own.dll", calling("v", "own"), needs=[outside])
    tool = windows_program(
        awkward / "tool.exe",
        "int main() { return own() + v(); }",
        needs=[own],
        delayed={"outside.dll": ["v"]},
    )
    files = {"p/vendor/own.dll": own, "p/bin/tool.exe": tool}
    wheel = repair(
        package(awkward, "p", pyd(awkward, calling("own"), needs=[own]), extra=files, tag=TAG),
        "--add-path",
        outside.parent,
        *STATIC,
    )
    assert python([unzip(wheel)], "import p.ext; print(p.ext.f())").stdout.strip() == "5"
    wine(wheel.parent / "unzipped/p/bin/tool.exe", code=10)


@pytest.mark.parametrize("choice", ["bundled", "driver"])
def test_runtime_is_bundled_or_the_drivers_by_choice(awkward, both, choice):
    sdk = awkward / "sdk/bin"
    dll(sdk / "amd_comgr_3.dll", "")
    runtime = dll(sdk / "amdhip64_7.dll", 'const char* opens = "amd_comgr_3.dll";' + returning(1))
    system32 = os.path.join(os.environ["WINEPREFIX"], "drive_c/windows/system32")
    os.replace(dll(awkward / "amdhip64_7.dll", returning(2)), f"{system32}/amdhip64_7.dll")
    wheel = package(awkward, "p", pyd(awkward, calling("v"), needs=[runtime]), tag=TAG)
    summary = both(
        "repair",
        wheel,
        "-w",
        awkward / "out",
        "--windows-runtime",
        choice,
        *STATIC,
        env={"HIP_PATH": str(sdk.parent)},
    ).stdout
    (repaired,) = (awkward / "out").iterdir()
    assert f"amdhip64_7.dll (windows_runtime = {choice}" in summary
    assert vendored(repaired) == (["amd_comgr_3.dll", "amdhip64_7.dll"] if choice == "bundled" else [])
    assert python([unzip(repaired)], "import p.ext; print(p.ext.f())").stdout.strip() == (
        "1" if choice == "bundled" else "2"
    )


def test_lightweight_finds_the_sdk_and_linux_only_entries_are_not_demanded(awkward):
    library = dll(awkward / "sdk/bin/MIOpen.dll", returning(4))
    wheel = package(awkward, "p", pyd(awkward, calling("v"), needs=[library]), tag=TAG)
    assert vendored(repair(wheel, "--rocm-path", awkward / "sdk", *STATIC, to=awkward / "bundled")) == [
        "MIOpen.dll"
    ]
    site = unzip(repair(wheel, "--policy", "lightweight", *STATIC))
    assert (
        python(
            [site], "import p.ext; print(p.ext.f())", env={"HIP_PATH": spell(awkward / "sdk")}
        ).stdout.strip()
        == "4"
    )
    assert "p needs MIOpen.dll" in python([site], "import p.ext", code=1).stderr


def test_device_code_is_read_and_pruned_in_place(awkward):
    objects = {target: gpu.code_object() + os.urandom(30_000) for target in ("gfx1100", "gfx1201")}
    data = ",".join(map(str, gpu.bundle(objects)))
    library = dll(
        awkward / "k.dll",
        f'__attribute__((section(".hip_fat"), aligned(4096))) const unsigned char code[] = {{{data}}};',
    )
    wheel = repair(package(awkward, "p", library, tag=TAG), "--gfx", "gfx1201", *STATIC)
    pruned = members(wheel)["p/k.dll"]
    assert (
        audit(wheel)["gpus"] == ["gfx1201"]
        and objects["gfx1201"] in pruned
        and objects["gfx1100"][-99:] not in pruned
    )
    check_rewritten(library.read_bytes(), pruned)


def test_delvewheels_flags(awkward):
    a, b, _ = (dll(awkward / "libs" / f"{name}.dll", returning(1, name)) for name in "abc")
    wheel = package(awkward, "p", pyd(awkward, "int f(void) { return a() + b(); }", needs=[a, b]), tag=TAG)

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
        of=package(awkward, "q", awkward / "ext.pyd", extra={"q/x/a.dll": a}, tag=TAG),
    ) == ["b-#.dll"]
    assert "--custom-patch is not supported" in refusal(wheel, "--custom-patch", code=2)


@pytest.mark.parametrize("requirement", ["contourpy==1.1.1", "kiwisolver==1.4.5", "pyzmq==25.1.2"])
def test_msvc_wheels_against_delvewheel(awkward, both, download, requirement):
    wheel = download(requirement, "win_amd64")
    folder = unzip(wheel, awkward / "in")
    for binary in [*folder.rglob("*.pyd"), *folder.rglob("*.dll")]:
        assert (
            both("needed", binary).stdout == run(sys.executable, "-m", "delvewheel", "needed", binary).stdout
        )
    (awkward / "libs").mkdir()
    shutil.copy(WINDOWS_PYTHON.with_name("msvcp140.dll"), awkward / "libs")
    for library in folder.rglob("*.dll"):
        shutil.copy(library, awkward / "libs")
    # Taken out of the wheel, its DLLs have to be found and vendored again.
    kept = {
        name: data
        for name, data in members(wheel).items()
        if not name.endswith((".dll", "/", "RECORD", "DELVEWHEEL"))
    }
    name, version, tag = wheel.stem.split("-", 2)
    bare = make_wheel(awkward, name, kept, version=version, tag=tag)
    # The only copy of the C++ runtime that is to be had here is older than one of these wheels' toolsets.
    (awkward / "old.toml").write_text('extends = "bundled"\nsilence = ["old-cxx-runtime"]')
    repaired = repair(bare, "--add-path", awkward / "libs", "--policy", awkward / "old.toml", *STATIC)
    shown = run(
        sys.executable, "-m", "delvewheel", "show", bare, "--add-path", awkward / "libs"
    ).stdout.split("will not be copied")[0]
    theirs = {name.lower() for name in re.findall(r"(?m)^    (\S+\.dll) \(", shown)}
    ours = {
        library["name"].lower()
        for library in audit(bare, "--add-path", awkward / "libs")["libraries"]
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

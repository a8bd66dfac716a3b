"""repair --split, judged by pip, uv and the real loader. The ROCm here is a stand-in, but for `small`'s."""

import json
import shutil
import sys

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support import gpu
from support.build import (
    calling,
    compile_library,
    compile_program,
    dll,
    module,
    pyd,
    returning,
    windows_program,
)
from support.machines import stand_in_machine
from support.sets import (
    check_as_pypi_does,
    installed,
    installer_command,
    payload,
    requirements,
    resolve,
    split,
    wheel_of,
)
from support.stand_in_rocm import CALL, GPUS, RESULTS, build_stand_in_rocm, noise, table_module
from support.tools import (
    PROGRAM,
    WINDOWS_PYTHON,
    audit,
    hiding,
    host_rocm,
    is_supplied,
    lacking,
    only,
    python,
    refusal,
    rejection,
    repair,
    rocwheel,
    run,
    verify,
)
from support.wheels import (
    TAG,
    install,
    manifest,
    members,
    metadata_file,
    names,
    package,
    rebuild,
    unzip,
)

ALL = ["--gfx", "gfx90a;gfx942;rdna3"]
UNCHECKED = ["--verify", "none"]


@pytest.fixture(scope="session")
def rocm(stand_in_rocm):
    return stand_in_rocm


@pytest.fixture(scope="session")
def ext(rocm):
    return only(rocm.parent.glob("ext.*"))


@pytest.fixture(scope="session")
def built(stand_in_wheel):
    return stand_in_wheel


def split_once(once, name, built, rocm, *flags):
    def make(folder):
        split(built, "--rocm-path", rocm, *flags, *UNCHECKED, to=folder)
        return folder

    return once(name, make)


@pytest.fixture(scope="session")
def house(once, built, rocm):
    return split_once(once, "split-house", built, rocm, "--gfx", "gfx90a;gfx942;rdna3;gfx90a+gfx942")


@pytest.fixture(scope="session")
def sites(once, house):
    """sites("gfx90a", "rdna3") is a folder in which p is installed with those extras."""

    def get(*labels):
        extras = ",".join(f"device-{label}" for label in labels)
        return once("split-site-" + extras, lambda folder: resolve(house, folder, f"p[{extras}]"))

    return get


def test_each_file_is_in_the_wheel_of_those_who_need_it(house, built):
    main, runtime, device = (wheel_of(house, name) for name in ("p", "p-rocm", "p-rocm-gfx942"))
    assert len(list(house.iterdir())) == 6 and main.name.split("-")[2:4] == built.name.split("-")[2:4]
    assert not [name for name in names(main) if ".libs/" in name]

    def stems(wheel):
        return {name.split("/")[2].split(".")[0].split("-")[0] for name in payload(wheel) if "/lib/" in name}

    assert stems(runtime) == {"libamdhip64", "libamd_comgr"}
    assert stems(device) == {
        "librocrand",
        "libhipblas",
        "librocblas",
        "rocblas",
        "librocfft",
        "rocfft_rtc_helper",
    }
    assert not [name for name in names(device) if "gfx90a" in name or "gfx1100" in name]
    everything = [name for wheel in house.iterdir() for name in names(wheel)]
    assert len(everything) == len(set(everything))

    version = runtime.name.split("-")[1]
    assert version.startswith("6.3.3.") and f"p-rocm=={version}" in requirements(main)
    assert requirements(device) == [f"p-rocm=={version}"]
    version = wheel_of(house, "p-rocm-gfx90a-gfx942").name.split("-")[1]
    assert f'p-rocm-gfx90a-gfx942=={version}; extra == "device-gfx90a-gfx942"' in requirements(main)
    assert sum('"device-all"' in line for line in requirements(main)) == 4
    by_name = [line for line in requirements(main) if '"device-gfx1100"' in line or '"device-gfx942"' in line]
    assert [line.split("==")[0] for line in by_name] == ["p-rocm-rdna3", "p-rocm-gfx942"]


def test_each_wheel_has_its_own_records_and_metadata_that_an_index_takes(divided):
    check_as_pypi_does(*divided.iterdir())
    for wheel in divided.glob("p_rocm*"):
        assert "-py3-none-manylinux" in wheel.name
        files = [name for name in payload(wheel) if "/installed/" not in name]
        if any("rocblas" in file for file in files):
            assert "License-File: vendored/rocblas/LICENSE.md" in metadata_file(wheel, "METADATA")
        sbom = metadata_file(wheel, "sboms/rocwheel.cdx.json")
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom) is None
        assert sorted(part["bom-ref"] for part in json.loads(sbom)["components"]) == sorted(files)
        assert manifest(wheel)["added"] == sorted(payload(wheel))


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_extra_brings_one_gpus_parts_and_nothing_else(tmp_path, divided, installer):
    assert max(wheel.stat().st_size for wheel in divided.iterdir()) <= 80_000
    site = resolve(divided, tmp_path, "p[device-gfx942]", installer=installer)
    wanted = ["p", "p-rocm", "p-rocm-gfx942", *(f"p-rocm-gfx942-part{n}" for n in (2, 3, 4))]
    assert installed(site) == wanted
    assert python(site, CALL) == RESULTS["gfx942"]
    # With one device wheel, the search paths are enough, and nothing is loaded before it is needed.
    assert python(site, "import p; print('librocblas' in open('/proc/self/maps').read())") == "False"
    slow = "import sys; print({'ctypes', 'glob', 're', 'typing'} & sys.modules.keys())"
    assert run(sys.executable, "-Sc", "import p; " + slow, cwd=site).stdout.strip() == "set()"


def test_a_device_wheel_is_removed_cleanly(tmp_path, house):
    run("uv", "venv", "--python", sys.executable, tmp_path)
    interpreter = tmp_path / "bin/python"
    run(*installer_command("uv", interpreter), "--find-links", house, "p[device-gfx90a,device-gfx942]")
    run("uv", "pip", "uninstall", "--python", interpreter, "p-rocm-gfx90a")
    assert run(interpreter, "-Bc", CALL).stdout.strip() == RESULTS["gfx942"]
    run("uv", "pip", "uninstall", "--python", interpreter, "p", "p-rocm", "p-rocm-gfx942")
    assert not list(tmp_path.glob("lib/*/site-packages/p*"))


@pytest.mark.parametrize(
    ("gpus", "variables", "chosen"),
    [
        ("", {}, "gfx90a"),
        ("gfx942", {}, "gfx942"),
        ("gfx1100", {}, "gfx1100"),
        ("gfx1036 gfx1100", {}, "gfx1100"),
        ("gfx942 gfx90a", {}, "gfx90a+gfx942"),
        ("gfx90a gfx942", {"HIP_VISIBLE_DEVICES": "1"}, "gfx942"),
        ("gfx90a gfx942", {"CUDA_VISIBLE_DEVICES": "1,7,0"}, "gfx942"),
        ("gfx90a gfx942", {"ROCR_VISIBLE_DEVICES": "GPU-00000000000000a2"}, "gfx942"),
        ("gfx90a gfx942 gfx1100", {"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, "gfx1100"),
        ("gfx942", {"HIP_VISIBLE_DEVICES": "-1"}, "gfx942"),
        ("gfx1103", {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, "gfx1100"),
        ("gfx908", {"HSA_OVERRIDE_GFX_VERSION_1": "9.0.10"}, "gfx90a"),
        ("gfx942", {"ROCWHEEL_DEVICE": "rdna3"}, "gfx1100"),
        ("", {"ROCWHEEL_DEVICE": "GFX1100"}, "gfx1100"),
        ("", {"ROCWHEEL_DEVICE": "gfx90a+gfx942"}, "gfx90a+gfx942"),
    ],
)
def test_import_chooses_by_the_gpus_present(tmp_path, sites, gpus, variables, chosen):
    machine = stand_in_machine(tmp_path, *gpus.split())
    strict = {"PYTHONWARNINGS": "error", **variables}
    assert python(sites("all"), CALL, wrapper=machine, env=strict) == RESULTS[chosen]


@pytest.mark.parametrize(
    ("gpus", "variables", "message"),
    [
        (
            "gfx1100",
            {},
            "gfx1100 (for a diagnosis: python -m _rocwheel_p). Run: pip install 'p[device-rdna3]'",
        ),
        ("gfx1201", {}, "no device wheel for this machine's gfx1201. It was built for gfx90a, gfx942, rdna3"),
        ("gfx1103", {}, "no device wheel for this machine's gfx1103"),
        ("", {"ROCWHEEL_DEVICE": "gfx90a"}, "Run: pip install 'p[device-gfx90a]'"),
        ("", {"ROCWHEEL_DEVICE": "big"}, "ROCWHEEL_DEVICE is 'big', but p has only these: gfx90a"),
        ("gfx942 gfx90a", {"PYTHONWARNINGS": "error"}, "Run: pip install 'p[device-gfx90a-gfx942]'"),
    ],
)
def test_import_says_what_to_install(tmp_path, sites, gpus, variables, message):
    machine = stand_in_machine(tmp_path, *gpus.split())
    assert message in python(sites("gfx942"), CALL, wrapper=machine, env=variables, exits=1)


def test_import_notices_a_wheel_that_is_absent_or_of_another_version(tmp_path, house, divided):
    site = unzip(wheel_of(house, "p"), tmp_path)
    assert "Run: pip install 'p-rocm==6.3.3." in python(site, CALL, exits=1)
    unzip(wheel_of(house, "p-rocm"), site)
    for other in divided.glob("p_rocm_gfx90a*"):
        unzip(other, site)
    assert "pip install 'p[device-gfx90a]'" in python(site, CALL, exits=1)


def test_a_file_that_fits_no_wheel_is_named_with_the_limit_that_takes_it(tmp_path):
    rocm = build_stand_in_rocm(tmp_path, code_size=50_000)
    flags = ["--rocm-path", rocm, *ALL, *UNCHECKED]
    wheel = package(tmp_path, "p", only(tmp_path.glob("ext.*")))
    message = refusal(wheel, "--split", *flags, "--max-size", "56kB", code=2)
    assert "p_rocm_gfx90a.libs/lib/librocrand-" in message and " kB when deflated" in message
    assert "Tensile" not in message and "p_rocm_rdna3.libs/lib/librocrand-" in message
    limit = int(message.split("Raise --max-size to ")[1].split(",")[0])
    sizes = [
        output["size"] for output in split(wheel, *flags, "--max-size", limit, to=tmp_path / "out").values()
    ]
    assert limit - 6000 < max(sizes) <= limit
    assert "--max-size allows 80 kB" in refusal(wheel, *flags, "--max-size", "80kB", code=2).replace(
        "80.0", "80"
    )


def test_the_advised_limit_takes_the_main_wheel_too(tmp_path):
    rocm = build_stand_in_rocm(tmp_path, code_size=5000, table_size=5000)
    flags = ["--rocm-path", rocm, *ALL, *UNCHECKED]
    wheel = package(tmp_path, "p", only(tmp_path.glob("ext.*")))
    message = refusal(wheel, "--split", *flags, "--max-size", "10kB", code=2)
    limit = int(message.split("Raise --max-size to ")[1].split(",")[0])
    outputs = split(wheel, *flags, "--max-size", limit, to=tmp_path / "out")
    assert max(output["size"] for output in outputs.values()) <= limit


def test_the_limit_holds_with_many_files_and_no_compression(tmp_path, built, rocm):
    crowded = shutil.copytree(rocm, tmp_path / "rocm")
    for n in range(200):
        (crowded / f"lib/rocblas/library/Small{n}_gfx942.dat").write_text("0" * 900)
    flags = ["--rocm-path", crowded, "--gfx", "gfx942", "-z0", "--max-size", "130kB", *UNCHECKED]
    assert max(output["size"] for output in split(built, *flags, to=tmp_path / "out").values()) <= 130_000


def test_the_main_wheel_is_divided_too_by_the_policys_limit(tmp_path, ext, rocm):
    tables = {f"p/table{n}.abi3.so": table_module(tmp_path, n, 50_000).read_bytes() for n in range(3)}
    stored = {name if "0" in name else f"p-1.0.data/platlib/{name}": table for name, table in tables.items()}
    built = package(tmp_path, "p", ext, extra={**stored, "p-1.0.dist-info/LICENSE": "Ours"})
    (tmp_path / "small.toml").write_text('extends = "bundled"\nmax_size = "110kB"\n')
    flags = ["--policy", tmp_path / "small.toml", "--gfx", "gfx1100", "--rocm-path", rocm, "--verify", "load"]
    outputs = split(built, *flags, to=tmp_path / "out")
    assert max(output["path"].stat().st_size for output in outputs.values()) <= 110_000
    assert metadata_file(outputs["p-part2"]["path"], "licenses/LICENSE") == "Ours"
    site = resolve(tmp_path / "out", tmp_path / "site", "p[device-all]")
    assert python(site, "from p import table0, table2; print(table0.f(), table2.f())") == "0 2"
    assert python(site, CALL) == RESULTS["gfx1100"]
    whole = repair(outputs["p"]["path"], *UNCHECKED, to=tmp_path / "whole")
    assert stored.items() <= members(whole).items() and not requirements(whole)
    for part in site.glob("p/*.part2"):
        part.unlink()
    assert "--force-reinstall --no-deps 'p-part2==1.0.0." in python(site, CALL, exits=1)


def test_other_pythons_versions_and_runs_share_the_same_bytes(tmp_path, divided, ext, rocm):
    wheels = [
        package(tmp_path, "p", ext, version="2.0", tag=f"cp3{minor}-abi3-{TAG.split('-')[2]}")
        for minor in (8, 9)
    ]
    moved = shutil.copytree(rocm, tmp_path / "rocm")
    flags = ["--rocm-path", moved, *ALL, "--max-size", "80kB", *UNCHECKED, "--no-cache", "-j1"]
    split(wheels, *flags, to=tmp_path / "out", env={"SOURCE_DATE_EPOCH": "1234567890"})
    assert len(list((tmp_path / "out").glob("p-2.0-*"))) == 2

    def shared(folder):
        return {wheel.name: wheel.read_bytes() for wheel in folder.glob("p_rocm*")}

    assert shared(tmp_path / "out") == shared(divided)
    # Whatever changes the bytes changes the version, since an index takes each file name once.
    (moved / "lib/rocblas/library/TensileManifest.txt").write_bytes(noise(25_000, "other"))
    split(wheels[0], *flags, to=tmp_path / "changed")
    (kept,) = shared(tmp_path / "changed").keys() & shared(divided).keys()
    assert kept.startswith("p_rocm-") and shared(tmp_path / "changed")[kept] == shared(divided)[kept]


def test_projects_share_one_runtime_in_one_process(tmp_path, rocm):
    def project(name, code, *libraries):
        needs = [rocm / "lib" / library for library in ("libamdhip64.so.6", *libraries)]
        return package(
            tmp_path, name, module(tmp_path / name, f"int f(void) {{ return {code}; }}", needs=needs)
        )

    wheels = [
        project("a", "100 * count() + bits()", "librocrand.so.1"),
        project("b", "100 * count() + blas()", "libhipblas.so.2"),
        project("c", "100 * count()"),
        project("d", "helped()", "librocfft.so.0"),
    ]
    flags = ["--runtime-name", "Team_ROCm", "--rocm-path", rocm, "--gfx", "gfx90a;gfx942", "--verify", "load"]
    outputs = split(wheels, *flags, to=tmp_path / "out")
    assert list(outputs) == ["a", "b", "c", "d", "team-rocm", "team-rocm-gfx90a", "team-rocm-gfx942"]
    # Only b's rocBLAS needs a recent glibc, but the others' users get it too.
    assert len({output["path"].name.split("-")[-1] for output in outputs.values()}) == 1
    site = resolve(tmp_path / "out", tmp_path / "site", "a[device-all]", "b", "c")
    code = "import os, c.ext, a.ext; del os.environ['ROCWHEEL_DEVICE']; import b.ext; print(a.ext.f(), b.ext.f(), c.ext.f())"
    assert python(site, code, env={"ROCWHEEL_DEVICE": "gfx942"}) == "102 206 300"
    # Across site folders, the links that one project makes must serve the others.
    sites = [install(outputs[name]["path"], tmp_path / f"site-{name}") for name in outputs]
    variables = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert python(sites, "import a, d.ext; print(d.ext.f())", env=variables) == "1"
    # One that needs nothing of a device wheel asks for none.
    assert (
        python(resolve(tmp_path / "out", tmp_path / "alone", "c"), "import c.ext; print(c.ext.f())") == "100"
    )
    apart = split(wheels[::2], "--rocm-path", rocm, *UNCHECKED, to=tmp_path / "apart")
    assert list(apart) == ["a", "a-rocm", "c", "c-rocm"]


def test_projects_on_different_libraries_of_one_name_cannot_share(tmp_path):
    def project(name, value):
        library = compile_library(tmp_path / name / "libv.so", returning(value))
        return package(
            tmp_path, name, module(tmp_path / name, calling("v"), needs=[library], rpath=library.parent)
        )

    flags = [project("b", 2), "--split", "--runtime-name", "both", "--no-mangle", "v"]
    assert "needs another libv.so than an earlier input" in refusal(project("a", 1), *flags, code=2)


def test_projects_on_different_releases_cannot_share(tmp_path):
    def project(name, major):
        lib = gpu.stand_in_root(tmp_path / name / "rocm", f"{major}.1.0") / "lib"
        ext = module(tmp_path / name, calling("count"), needs=[gpu.stand_in_runtime(lib, major)], rpath=lib)
        return package(tmp_path, name, ext)

    flags = [project("b", 6), "--split", "--runtime-name", "both"]
    assert "for ROCm 6.1.0 and an earlier input for 5.1.0" in refusal(project("a", 5), *flags, code=2)


def test_summary_and_dry_run_list_the_downloads_and_the_names_to_register(tmp_path, built, rocm, divided):
    flags = ["--rocm-path", rocm, *ALL, "--max-size", "80kB"]
    outputs = split(built, *flags, "--dry-run", to=tmp_path / "dry")
    assert not (tmp_path / "dry").exists()
    sizes = {wheel.name: wheel.stat().st_size for wheel in divided.iterdir()}
    assert {output["path"].name: output["size"] for output in outputs.values()} == sizes
    assert outputs["p"]["projects"] == list(outputs)[1:]
    roles = [outputs[name]["role"] for name in ("p", "p-rocm", "p-rocm-rdna3", "p-rocm-rdna3-part2")]
    assert roles == ["main", "runtime", "device", "part"]
    download = outputs["p"]["downloads"][2]
    assert (download["requirement"], download["gpus"]) == ("p[device-rdna3]", ["gfx1100"])
    assert download["size"] == sum(size for name, size in sizes.items() if "gfx9" not in name)
    text = rocwheel("repair", built, "--split", *flags, *UNCHECKED, "-w", tmp_path).stdout
    assert "Register" in text and " ".join(outputs["p"]["projects"]) in text and "p[device-gfx942]: " in text


def test_verify_and_audit_take_a_set_by_any_of_its_wheels(divided):
    main = wheel_of(divided, "p")
    for operands in ([wheel_of(divided, "p-rocm-gfx942-part2")], sorted(divided.iterdir())):
        (report,) = json.loads(rocwheel("audit", *operands, "--json").stdout)["artifacts"]
        assert report["artifact"] == main.name and report["gpus"] == list(GPUS) and report["ok"]
        assert report["size"]["packed"] == sum(wheel.stat().st_size for wheel in divided.iterdir())
    checked = json.loads(rocwheel("verify", main, "--verify", "load", "--json").stdout)
    assert [{**download, "artifact": str(main)} for download in report["downloads"]] == checked["downloads"]
    assert "p[device-gfx90a]: " in rocwheel("audit", main).stdout
    assert "p[device-gfx90a]: " in rocwheel("verify", main, "--verify", "static").stdout
    assert "gfx1030" in verify(main, "--verify", "static", "--gfx", "gfx1030", code=1)["static"]["detail"]


def test_verify_finds_a_fault_in_one_gpus_wheel(tmp_path, house):
    folder = shutil.copytree(house, tmp_path / "set")
    main, device = wheel_of(folder, "p"), wheel_of(folder, "p-rocm-rdna3")
    code = "import p.ext; assert p.ext.f() != 403, 'wrong'"
    check = verify(main, "--verify", "load", "--run", code, code=1)["run"]
    assert "[device-rdna3] " in check["detail"] and "wrong" in check["detail"]
    # The code may need its GPU, so where there is one, it runs with that GPU's wheel alone.
    machine = stand_in_machine(tmp_path / "sys", "gfx942")
    assert (
        "[device-gfx942, device-gfx90a-gfx942] the code ran"
        in run(*machine, PROGRAM, "verify", main, "--verify", "load", "--run", code).stdout
    )
    rebuild(device, folder, lambda files: files.pop(next(name for name in files if "librocrand" in name)))
    assert "librocrand" in verify(main, "--verify", "static", code=1)["static"]["detail"]
    assert not audit(main, code=None)["ok"]
    device.unlink()
    assert f"{device.name} of its set is not beside it" in rocwheel("verify", main, code=1).stderr
    assert verify(main, "--verify", "static", "--gfx", "gfx942")["static"]["status"] == "passed"
    main.unlink()
    assert "no main wheel beside it" in rocwheel("audit", wheel_of(folder, "p-rocm"), code=2).stderr


def test_nothing_is_committed_unless_every_wheel_passes(tmp_path, built, ext, rocm):
    broken = package(tmp_path, "q", ext, extra={"q/__init__.py": "raise SystemError('broken')"})
    flags = ["--split", "--runtime-name", "both", "--rocm-path", rocm, "--gfx", "gfx942", "--verify", "load"]
    checks = rejection(shutil.copy(built, tmp_path), broken, *flags)["checks"]
    assert [check["name"] for check in checks if check["status"] == "failed"] == ["load"]


def test_a_set_is_switched_back(tmp_path, built, divided, rocm):
    main = wheel_of(divided, "p")
    # One GPU's libraries come from the wheels beside it, and need no ROCm.
    one = repair(main, "--gfx", "gfx942", "--verify", "load", to=tmp_path / "one")
    assert python(install(one), CALL) == RESULTS["gfx942"]
    assert (
        metadata_file(one, "licenses/vendored/rocblas/LICENSE.md")
        and "extra: device" not in metadata_file(one, "METADATA").lower()
    )
    assert (
        "With --gfx for the GPUs of one device wheel"
        in rocwheel("repair", main, "-w", tmp_path, code=1).stderr
    )
    for policy in ("bundled", "lightweight"):
        flags = ["--policy", policy, "--rocm-path", rocm, *UNCHECKED]
        back, direct = (
            repair(main, *flags, to=tmp_path / policy),
            repair(built, *flags, *ALL, to=tmp_path / "direct"),
        )
        assert sorted(names(back)) == sorted(names(direct))
        assert metadata_file(back, "METADATA") == metadata_file(direct, "METADATA")
        assert python(install(back), CALL, env={"ROCM_PATH": str(rocm)}) == RESULTS["all"]


def test_a_set_is_split_again_for_the_same_gpus(tmp_path, house, rocm):
    split(sorted(house.iterdir()) * 2, "--rocm-path", rocm, *UNCHECKED, to=tmp_path)
    assert {wheel.name for wheel in tmp_path.iterdir()} == {wheel.name for wheel in house.iterdir()}


def test_a_bundled_wheel_is_split_with_no_rocm(tmp_path, built, rocm):
    split(repair(built, "--rocm-path", rocm, *UNCHECKED, to=tmp_path), *ALL, *UNCHECKED, to=tmp_path / "out")
    assert python(resolve(tmp_path / "out", tmp_path / "site", "p[device-rdna3]"), CALL) == RESULTS["gfx1100"]


def test_libraries_that_ctypes_opens_and_programs_find_the_device_wheel(tmp_path, rocm):
    needs = [rocm / "lib/librocrand.so.1"]
    library = compile_library(tmp_path / "libown.so", calling("bits"), needs=needs)
    program = compile_program(tmp_path / "tool", "int main() { return bits(); }", needs=needs)
    flags = [
        "--split",
        "--rocm-path",
        rocm,
        *ALL,
        "--include",
        "librocblas.so.4",
        *UNCHECKED,
        "-w",
        tmp_path / "out",
    ]
    rocwheel("repair", package(tmp_path, "p", library, program), *flags)
    run(resolve(tmp_path / "out", tmp_path / "one", "p[device-gfx942]") / "p/tool", code=2)
    code = "import ctypes, p; print(ctypes.CDLL(p.__path__[0] + '/libown.so').f(), ctypes.CDLL('librocblas.so.4').tables())"
    site = resolve(tmp_path / "out", tmp_path / "all", "p[device-all]")
    assert python(site, code, wrapper=stand_in_machine(tmp_path / "sys", "gfx1100")) == "4 3"


def test_added_files_and_variables_follow_the_libraries(tmp_path, built, rocm):
    (tmp_path / "tool").write_text("#!/bin/sh\necho ours")
    (tmp_path / "tool").chmod(0o755)
    (tmp_path / "mine.toml").write_text(
        'extends = "bundled"\n[environment]\nPATH = "{libs}/bin"\nROOT = "{libs}"\nTABLES = "{libs}/lib/rocblas/library"\n'
    )
    flags = ["--policy", tmp_path / "mine.toml", "--rocm-path", rocm, *ALL, *UNCHECKED]
    flags += [
        f"--add-data={tmp_path}/tool:{place}"
        for place in ("{libs}/bin/tool", "{libs}/lib/rocblas/library/t", "p/t")
    ]
    outputs = split(built, *flags, to=tmp_path / "out")
    assert "p/t" in names(outputs["p"]["path"])
    assert [name for name in names(outputs["p-rocm"]["path"]) if name.endswith(".libs/bin/tool")]
    sites = [install(output["path"], tmp_path / f"site-{name}") for name, output in outputs.items()]
    code = (
        CALL
        + "; import os; print(os.popen('tool').read(), os.listdir(os.environ['ROOT'] + '/bin'), len(os.listdir(os.environ['TABLES'])))"
    )
    assert python(sites, code, env={"ROCWHEEL_DEVICE": "gfx942"}).split() == ["207", "ours", "['tool']", "7"]


@pytest.mark.heavy
def test_device_code_is_read_once_however_many_gpus_there_are(tmp_path):
    code = {name: gpu.code_object(machine) + noise(2_000_000, name) for name, machine in GPUS.items()}
    library = gpu.stand_in_fat_library(
        tmp_path / "libv.so", [gpu.compress(gpu.bundle(code), 3)], returning(1)
    )
    ext = module(tmp_path, calling("v"), needs=[library], rpath=tmp_path)
    wheels = [package(tmp_path, "p", ext, tag=f"cp3{minor}-abi3-{TAG.split('-')[2]}") for minor in (8, 9)]
    counting = rf"""#include <sys/stat.h>
    #include <sys/syscall.h>
    #include <stdio.h>
    static _Atomic long total;
    long pread(int file, void* to, long size, long offset) {{
      struct stat status; fstat(file, &status);
      if (status.st_ino == {library.stat().st_ino}) total += size;
      return syscall(SYS_pread64, file, to, size, offset);
    }}
    long pread64(int file, void* to, long size, long offset) __attribute__((alias("pread")));
    __attribute__((destructor)) static void say(void) {{ fprintf(stderr, "read %ld\n", total); }}"""
    counter = {"LD_PRELOAD": str(compile_library(tmp_path / "libcount.so", counting))}
    flags = ["--split", *ALL, *UNCHECKED, "--no-cache", "-w", tmp_path / "out"]
    read = int(rocwheel("repair", *wheels, *flags, env=counter).stderr.split()[-1])
    assert 0.9 < read / library.stat().st_size < 1.2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runtime-name", "r"], "Add --split"),
        (["--split", "--runtime-name", "../r"], "not a project name"),
        (["--split", "--runtime-name", "P"], "would be called p too"),
        (["--split", "--no-python-loader"], "finds the others through Python"),
        (["--split", "--max-size", "large"], "write a size such as 100MiB"),
        (["--split", "--gfx", "gfx90a+gfx9z2"], '"gfx9z2" is not a GPU target'),
    ],
)
def test_what_cannot_be_split_is_refused(tmp_path, built, rocm, flags, message):
    assert message in refusal(shutil.copy(built, tmp_path), "--rocm-path", rocm, *flags, code=2)


def test_whole_wheels_for_different_gpus_get_names_or_a_warning(tmp_path, built, rocm):
    def warnings(gfx, *flags):
        return rocwheel(
            "repair", built, "--rocm-path", rocm, "--gfx", gfx, *UNCHECKED, "-w", tmp_path / "out", *flags
        ).stderr

    assert "is replaced" not in warnings("gfx90a;gfx942") + warnings("gfx942+gfx90a")
    assert "was made for gfx90a gfx942, and is replaced by one for rdna3" in warnings("rdna3")
    (tmp_path / "named.toml").write_text('extends = "bundled"\nlocal_version = "rocm{release}.{gfx}"\n')
    for gfx in ("gfx90a:xnack-;gfx942", "rdna3", ""):
        assert "is replaced" not in warnings(gfx, "--policy", tmp_path / "named.toml", "--tag-version")
    versions = {wheel.name.split("-")[1] for wheel in (tmp_path / "out").iterdir()}
    assert versions == {"1.0", "1.0+rocm6.3.gfx90a.xnack.off.gfx942", "1.0+rocm6.3.rdna3", "1.0+rocm6.3"}


def test_several_policies_write_to_one_folder(tmp_path, built, rocm):
    flags = [
        "--policy",
        "bundled",
        "--policy",
        "lightweight",
        "--one-folder",
        "--rocm-path",
        rocm,
        *UNCHECKED,
    ]
    assert (
        "an installer may take either" in rocwheel("repair", built, *flags, "-w", tmp_path / "rivals").stderr
    )
    assert "would both write it" in refusal(shutil.copy(built, tmp_path), *flags, "--no-update-tags", code=2)
    split(built, *flags, "--tag-version", "--gfx", "gfx942", to=tmp_path / "out")
    stems = sorted(
        "-".join(wheel.name.split("-")[:2]).split("-6.3.3.")[0] for wheel in (tmp_path / "out").iterdir()
    )
    assert stems == ["p-1.0+rocm6.3", "p-1.0+rocm6.3.lw", "p_rocm", "p_rocm_gfx942"]


@pytest.mark.heavy
def test_real_rocm_is_split_and_loaded_with_the_hosts_hidden(tmp_path, small):
    split(small, "--gfx", "gfx90a;gfx1030", "-z1", *UNCHECKED, to=tmp_path / "out")
    site = resolve(tmp_path / "out", tmp_path / "site", "small[device-all]")
    machine = [*hiding(host_rocm()), *stand_in_machine(tmp_path / "sys", "gfx1030")]
    mapped = python(site, "import small; print(open('/proc/self/maps').read())", wrapper=machine).split()
    (library,) = {path for path in mapped if "librocrand" in path}
    assert "/small_rocm_gfx1030-" in library
    with open(library, "rb") as file:
        content = file.read()
    assert b"amdhsa--gfx1030" in content and b"amdhsa--gfx90a" not in content


def test_on_windows_the_users_choice_or_the_one_device_wheel_decides(tmp_path, wine):
    if not is_supplied(WINDOWS_PYTHON.exists):
        lacking("a Windows Python")
    sdk = gpu.stand_in_root(tmp_path / "sdk") / "bin"
    dll(sdk / "amd_comgr_2.dll", "")
    runtime = dll(sdk / "amdhip64_6.dll", 'const char* opens = "amd_comgr_2.dll";' + returning(100))
    code = r"""#include <windows.h>
    int has(char* name) { char path[999]; GetModuleFileNameA(GetModuleHandleA("rocblas.dll"), path, 999);
      wsprintfA(strrchr(path, '\\'), "\\rocblas\\library\\Tensile_%s.dat", name); return GetFileAttributesA(path) != -1; }
    int tables(void) { return v() + has("gfx1100") + 2 * has("gfx1201"); }"""
    rocblas = dll(sdk / "rocblas.dll", code, needs=[runtime])
    (sdk / "rocblas/library").mkdir(parents=True)
    for name in ("gfx1100", "gfx1201"):
        (sdk / f"rocblas/library/Tensile_{name}.dat").write_text(name)
    ext = pyd(tmp_path, calling("tables"), needs=[rocblas])
    flags = ["--rocm-path", sdk.parent, "--gfx", "gfx1100;gfx1201", "--no-mangle-all", "--verify", "static"]
    outputs = split(package(tmp_path, "p", ext, tag="cp311-abi3-win_amd64"), *flags, to=tmp_path / "out")
    assert outputs["p-rocm"]["path"].name.endswith("-py3-none-win_amd64.whl")
    assert verify(outputs["p"]["path"], "--gfx", "gfx1201")["load"]["status"] == "passed"
    program = windows_program(tmp_path / "tool.exe", "int main() { return tables(); }", needs=[rocblas])
    with_program = package(tmp_path, "q", program, tag="cp311-abi3-win_amd64")
    assert "a Windows program needs it beside itself" in refusal(with_program, "--split", *flags, code=2)

    def call(sites, **options):
        paths = ["Z:" + str(site) for site in sites]
        return wine(WINDOWS_PYTHON, "-B", "-c", f"import sys; sys.path[:0] = {paths!a}; {CALL}", **options)

    for name in ("p", "p-rocm", "p-rocm-gfx1201"):
        site = unzip(outputs[name]["path"], tmp_path / "site")
    assert call([site]).stdout.strip() == "102"
    other = unzip(outputs["p-rocm-gfx1100"]["path"], tmp_path / "other")
    assert "Set ROCWHEEL_DEVICE to one of gfx1100, gfx1201" in call([site, other], code=1).stderr
    variables = {"ROCWHEEL_DEVICE": "gfx1100", "XDG_CACHE_HOME": "Z:" + str(tmp_path / "cache")}
    assert call([site, other], env=variables).stdout.strip() == "101"

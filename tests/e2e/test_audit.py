"""The audit: its inputs, its findings and its forms."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from jsonschema import validate
from support import gpu
from support.build import SUFFIX, calling, compile_library, module, returning
from support.tools import ROOT, audit, only, repair, rocwheel, run
from support.wheels import metadata_file, names, package, rebuild, unzip

HOSTILE = "lib\"><script>alert(1)<|*x*`'&amp;\\N\x1b[31m.so"


def ext_needing(folder, *libraries, code=None, **options):
    needs = [
        compile_library(folder / "gone" / name, "") if isinstance(name, str) else name for name in libraries
    ]
    return module(folder, code or returning(0, "f"), needs=needs, **options)


def fat(folder, version=4, *needs):
    return ext_needing(
        folder,
        *needs,
        code=gpu.fat_source(folder, [gpu.bundle({"gfx90a": gpu.code_object(version=version)})])
        + returning(0, "f"),
    )


def with_policy(folder, text):
    (folder / "mine.toml").write_text(f'extends = "bundled"\n{text}')
    return ["--policy", folder / "mine.toml"]


def in_rocm(folder, name, release="6.3.3"):
    library = compile_library(gpu.stand_in_root(folder / "rocm", release) / "lib" / name, "")
    return [ext_needing(folder, library)], {}, ["--rocm-path", folder / "rocm", "--policy", "bundled"]


def undefined(folder, bad):
    code = 'namespace at { int group_gemm_ck(int); } extern "C" int f() { return at::group_gemm_ck(1); }'
    library = compile_library(
        folder / "libt.so",
        code,
        compiler="g++",
        language="c++",
        flags=["-nostdlib"],
        needs=[compile_library(folder / "gone/libhipblas.so.3", "")],
    )
    weak = "int maybe(void) __attribute__((weak)); int hipblasCreate(void); int f(void) { return maybe() + hipblasCreate(); }"
    return [ext_needing(folder, "libhipblas.so.3", code=weak), *([library] if bad else [])], {}, []


def too_old(folder, bad):
    for name, version in (("new", "V_2"), ("old", "V_1")):
        (folder / "map").write_text(version + " { global: v; };")
        compile_library(folder / name / "libv.so", returning(1), flags=[f"-Wl,--version-script={folder}/map"])
    return (
        [ext_needing(folder, folder / "new/libv.so", code=calling("v"))],
        {},
        ["--add-path", folder / ("old" if bad else "new")],
    )


def own_library(folder, rpath):
    v = compile_library(folder / "libv.so", "")
    return [ext_needing(folder, v, rpath=rpath), v], {}, []


def copies(folder, bad):
    v = compile_library(folder / "libv.so.1", "")
    return [v], {"p/sub/libv.so.1": v} if bad else {}, []


def section(folder, name, data):
    (folder / "data").write_bytes(data)
    return ext_needing(
        folder, "libamdhip64.so.7", code=gpu.embedded(name, "blob", folder / "data") + returning(0, "f")
    )


# Each builds (binaries, other members, flags), with the fault if `bad`. The codes that are not here are raised, and
# not raised, beside the behaviour that they belong to; see test_every_code_is_tested_and_documented.
CASES = {
    "missing-library": lambda d, bad: ([ext_needing(d, "libgone.so" if bad else "libhipblas.so.3")], {}, []),
    "not-installed": lambda d, bad: ([ext_needing(d, *(["libhipblas.so.3"] if bad else []))], {}, []),
    "forbidden-library": lambda d, bad: (
        [ext_needing(d, compile_library(d / "libv.so", ""))],
        {},
        with_policy(d, f'[libraries.{"v" if bad else "w"}]\naction = "forbidden"'),
    ),
    "undefined-symbol": undefined,
    "missing-version": too_old,
    "missing-data": lambda d, bad: in_rocm(d, "librocblas.so.4" if bad else "libhipblas.so.2"),
    "damaged-binary": lambda d, bad: (
        [],
        {"p/libv.so": compile_library(d / "libv.so", "").read_bytes()[: 999 if bad else None]},
        [],
    ),
    "cuda-in-rocm": lambda d, bad: ([section(d, ".nv_fatbin" if bad else ".other", b"x")], {}, []),
    "missing-target": lambda d, bad: ([fat(d)], {}, ["--gfx", "gfx942" if bad else "gfx90a:xnack+"]),
    "code-too-new": lambda d, bad: ([fat(d, 6, "libamdhip64.so.5" if bad else "libamdhip64.so.7")], {}, []),
    "two-runtimes": lambda d, bad: (
        [ext_needing(d, "libamdhip64.so.6", *(["libamdhip64.so.7"] if bad else []))],
        {},
        [],
    ),
    "mixed-releases": lambda d, bad: (
        [ext_needing(d, "libamdhip64.so.7", "libhipblas.so.2" if bad else "libhipblas.so.3")],
        {},
        [],
    ),
    "build-path": lambda d, bad: (
        [ext_needing(d, runpath="/home/ci/build" if bad else "$ORIGIN/x:/opt/rocm/lib")],
        {},
        [],
    ),
    "executable-stack": lambda d, bad: ([ext_needing(d, flags=["-Wl,-z,execstack"] if bad else [])], {}, []),
    "duplicate-copy": copies,
    "unreachable-library": lambda d, bad: own_library(d, None if bad else "$ORIGIN"),
    "renamed-singleton": lambda d, bad: (
        [compile_library(d / ("libhsa-runtime64-0a1b2c3d.so.1" if bad else "libhsa-runtime64.so.1"), "")],
        {},
        [],
    ),
    "unknown-rocm-library": lambda d, bad: in_rocm(d, "librocnew.so" if bad else "librocrand.so.1"),
    "unknown-release": lambda d, bad: in_rocm(d, "librocrand.so.1", "9.9.0" if bad else "6.4.1"),
    "restricted-licence": lambda d, bad: in_rocm(
        d, "libhsa-amd-aqlprofile64.so.1" if bad else "librocrand.so.1"
    ),
    "unused-pattern": lambda d, bad: ([ext_needing(d, "libv.so")], {}, ["--exclude", "w" if bad else "v"]),
    "unread-device-code": lambda d, bad: (
        [section(d, ".hip_fatbin", b"junk" if bad else gpu.bundle({}))],
        {},
        [],
    ),
    "hidden-needs-ignored": lambda d, bad: (
        [ext_needing(d, gpu.stand_in_runtime(d / "lib"), runpath=d / "lib")],
        {},
        ["--policy", "manylinux" if bad else "bundled"],
    ),
    "unbundled-dlopen": lambda d, bad: (
        [ext_needing(d, code='const char* name = "libhipblas.so";' + returning(0, "f"))],
        {},
        [] if bad else ["--exclude", "hipblas"],
    ),
    "links-libpython": lambda d, bad: ([ext_needing(d, *(["libpython3.so"] if bad else []))], {}, []),
    "foreign-binary": lambda d, bad: (
        [compile_library(d / "libv.so", "", flags=["-nostdlib", *(["-m32"] if bad else [])])],
        {},
        [],
    ),
}


@pytest.mark.parametrize("code", CASES)
def test_finding_is_raised_only_when_due_and_can_be_silenced(tmp_path, code):
    for bad in (False, True):
        folder = tmp_path / str(bad)
        folder.mkdir()
        binaries, extra, flags = CASES[code](folder, bad)
        wheel = package(folder, "p", *binaries, extra=extra)
        findings = [finding for finding in audit(wheel, *flags)["findings"] if finding["code"] == code]
        assert len(findings) == bad, findings
    if code == "undefined-symbol":
        assert findings[0]["message"].endswith("that nothing defines: at::group_gemm_ck(int)")
    if findings[0]["severity"] == "error":
        rocwheel("audit", wheel, *flags, "--check", code=1)
    if "--policy" not in flags:
        assert code not in [
            finding["code"]
            for finding in audit(wheel, *flags, *with_policy(folder, f'silence = ["{code}"]'))["findings"]
        ]


def test_cuda_dependency_missing_member_and_size(tmp_path):
    def codes(wheel, *flags):
        return {finding["code"] for finding in audit(wheel, *flags)["findings"]}

    assert "cuda-in-rocm" in codes(package(tmp_path, "p", ext_needing(tmp_path, "libcudart.so.12")))
    ext = ext_needing(tmp_path)
    assert codes(package(tmp_path, "p", ext)) == set()
    assert codes(package(tmp_path, "p", ext, extra={"p/noise": os.urandom(101 << 20)}, level=0)) == {
        "too-large-for-pypi"
    }
    repaired = repair(
        package(tmp_path, "p", ext, extra={"p/py.typed": ""}),
        *with_policy(tmp_path, 'require_members = ["*/py.typed"]'),
    )
    assert codes(repaired) == set()
    without = rebuild(repaired, tmp_path / "without", lambda contents: contents.pop("p/py.typed"))
    assert codes(without) == {"missing-member"}


def test_every_code_is_tested_and_documented():
    codes = re.findall(r'\{"([a-z-]+)", Severity', (ROOT / "src/policy/codes.hpp").read_text())
    tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("*.py"))
    assert len(codes) > 25
    assert [
        code
        for code in codes
        if code not in tests or f"`{code}`" not in (ROOT / "docs/findings.md").read_text()
    ] == []


def test_small(small):
    report = audit(small)
    libraries = {library["name"].split(".")[0]: library for library in report["libraries"]}
    assert [libraries[name]["reach"] for name in ("librocrand", "libhsa-runtime64", "libamd_comgr")] == [
        "direct",
        "indirect",
        "hidden",
    ]
    assert report["gpus"] == ["gfx906:xnack-", "gfx90a", "gfx1030"] and report["ok"]
    assert (
        report["platform"]["tag"] == "manylinux_2_36_x86_64" and "@GLIBC_2.36" in report["platform"]["symbol"]
    )
    assert len(rocwheel("audit", small).stdout.splitlines()) <= 50
    assert (
        f"small/_ext{SUFFIX} -> libamdhip64.so.5 -> libamd_comgr.so.2 (dlopen) -> libLLVM-15.so.1"
        in rocwheel("audit", small, "--why", "LLVM*").stdout
    )
    validate(
        json.loads(rocwheel("audit", small, "--json").stdout),
        json.loads((ROOT / "docs/audit.schema.json").read_text()),
    )


def test_targets_and_sizes_agree_with_roc_obj_ls():
    library = "/usr/lib/x86_64-linux-gnu/librocrand.so.1"
    sizes = {}
    for target, size in re.findall(r"amdhsa--(\S+).*size=(\d+)", run("roc-obj-ls", library).stdout):
        sizes[target] = sizes.get(target, 0) + int(size)
    assert len(sizes) == 7
    assert audit(os.path.realpath(library))["device_code"][0]["targets"] == sizes


def test_estimates_are_close(small, bundled_small):
    estimates = audit(small)["size"]["estimates"]
    assert estimates["bundled"] == pytest.approx(bundled_small.stat().st_size, rel=0.2)
    assert estimates["lightweight"] < 100_000


def test_runs_nothing_and_names_packages_where_there_is_no_rocm(tmp_path):
    code = (
        f'__attribute__((constructor)) static void start(void) {{ creat("{tmp_path}/ran", 0644); }}'
        + returning(0, "f")
    )
    wheel = package(tmp_path, "p", ext_needing(tmp_path, "libhipblas.so.3", "libMIOpen.so.1", code=code))
    text = rocwheel("audit", wheel, "--check").stdout
    assert "ROCm 7 or 10" in text and re.search(r"libMIOpen.so.1 +direct +vendor +not here +miopen-hip", text)
    repair(wheel, "--policy", "lightweight", "--verify", "static")
    assert not (tmp_path / "ran").exists()


def test_libraries_of_another_rocm_on_this_machine_are_passed_over(tmp_path):
    newer = compile_library(
        tmp_path / "gone/libhsa-runtime64.so.1", returning(1, "hsa_new"), flags=["-Wl,--default-symver"]
    )
    older = compile_library(gpu.stand_in_root(tmp_path / "rocm", "6.0.0") / "lib/libhsa-runtime64.so.1", "")
    wheel = package(tmp_path, "p", ext_needing(tmp_path, newer, "libamdhip64.so.7", code=calling("hsa_new")))
    libraries = audit(wheel, "--check", "--rocm-path", older.parent)["libraries"]
    (hsa,) = [one for one in libraries if one["name"] == "libhsa-runtime64.so.1"]
    assert hsa["rocm"] and not hsa["root"]
    assert (hsa["reach"], hsa["action"], hsa["path"]) == ("direct", "vendor", None)
    message = rocwheel("repair", wheel, "--dry-run", "--rocm-path", older.parent, code=1).stderr
    assert "its file there is from ROCm 6.0.0" in message
    result = rocwheel(
        "repair", wheel, "-w", tmp_path / "out", "--policy", "lightweight", "--rocm-path", older.parent
    )
    assert result.stderr == "" and result.stdout.count("skipped  for the same reason") == 3


def test_generic_targets_and_bare_code_objects(tmp_path):
    libraries = [
        gpu.stand_in_fat_library(
            tmp_path / f"lib{n}.so", [gpu.bundle(dict.fromkeys(targets, gpu.code_object()))]
        )
        for n, targets in enumerate(
            [
                ["gfx11-generic", "gfx942:sramecc+", "gfx908"],
                ["gfx1100", "gfx1151", "gfx9-4-generic"],
                ["amdgcnspirv"],
            ]
        )
    ]
    report = audit(package(tmp_path, "p", *libraries, extra={"p/k/a.hsaco": gpu.code_object(0x3F | 0x200)}))
    assert report["gpus"] == ["gfx942:sramecc+", "gfx1100", "gfx1151"]
    assert report["device_code"][-1]["targets"] == {"gfx90a:xnack-": 128}


@pytest.mark.parametrize("kind", ["folder", "zip", "tar.gz", "tar.xz", "tar.zst", "conda", "deb", "rpm"])
def test_inputs(tmp_path, kind):
    tree = tmp_path / "tree"
    v = compile_library(
        tree / "usr/lib/libv.so.1.0",
        "",
        soname="libv.so.1",
        needs=[compile_library(tmp_path / "libhipblas.so.3", "")],
    )
    compile_library(tree / "usr/lib/libtop.so", "", needs=[v], runpath="$ORIGIN")
    (tree / "usr/lib/libv.so.1").symlink_to("/usr/lib/libv.so.1.0" if kind == "deb" else "libv.so.1.0")
    artifact = tree if kind == "folder" else tmp_path / f"p.{kind}"
    if kind.startswith("tar"):
        run("tar", "-caf", artifact, "-C", tree, ".")
    elif kind == "zip":
        shutil.make_archive(tmp_path / "p", "zip", tree)
    elif kind == "conda":
        run("tar", "-caf", tmp_path / "pkg-p.tar.zst", "-C", tree, "usr")
        with zipfile.ZipFile(artifact, "w") as archive:
            archive.writestr("metadata.json", "{}")
            archive.write(tmp_path / "pkg-p.tar.zst", "pkg-p.tar.zst")
    elif kind == "deb":
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(
            "Package: pp\nVersion: 1\nArchitecture: amd64\nMaintainer: m\nDescription: d\n"
        )
        run("dpkg-deb", "-b", tree, artifact)
    elif kind == "rpm":
        spec = f"Name: p\nVersion: 1\nRelease: 1\nSummary: s\nLicense: MIT\n%description\n%install\ncp -a {tree}/usr %{{buildroot}}\n%files\n/usr/lib/*\n"
        (tmp_path / "p.spec").write_text(spec)
        run(
            "rpmbuild",
            "-bb",
            "-D",
            f"_topdir {tmp_path}/rpm",
            "-D",
            f"_dbpath {tmp_path}/db",
            "-D",
            "__os_install_post %{nil}",
            tmp_path / "p.spec",
        )
        artifact = only(tmp_path.glob("rpm/RPMS/*/*.rpm"))
    report = audit(artifact)
    assert (
        json.loads(rocwheel("audit", artifact, "--why", "hipblas", "--json").stdout)["artifacts"][0][
            "chains"
        ][-1][-1]
        == "libhipblas.so.3"
    )
    assert report["rocm"]["release"] == "7" and report["ok"]
    assert "unreachable-library" not in [finding["code"] for finding in report["findings"]]


def test_names_from_an_artifact_stay_text(tmp_path):
    wheel = package(
        tmp_path, "p", ext_needing(tmp_path, compile_library(tmp_path / "libv.so", "", soname=HOSTILE))
    )
    assert audit(wheel)["findings"][0]["subject"] == HOSTILE
    assert "\x1b" not in rocwheel("audit", wheel).stdout + rocwheel("repair", wheel, code=1).stderr
    markdown = rocwheel("audit", wheel, "--format", "markdown").stdout
    assert "<" not in markdown and r"\|\*x\*\`" in markdown
    drawn = json.loads(run("dot", "-Tjson", input=rocwheel("audit", wheel, "--format", "dot").stdout).stdout)
    assert drawn["objects"][1]["_ldraw_"][-1]["text"] == HOSTILE.replace("\x1b", "\\x1b")
    html = rocwheel("audit", wheel, "--format", "html").stdout
    assert "<script" not in html and "alert(1)" in html


def test_diff(tmp_path):
    def release(version, library, targets):
        code = gpu.fat_source(tmp_path, [gpu.bundle(dict.fromkeys(targets, gpu.code_object()))]) + returning(
            0, "f"
        )
        return package(tmp_path, "p", ext_needing(tmp_path, library, code=code), version=version)

    pair = (
        release("1", "libhipblas.so.2", ["gfx906", "gfx90a"]),
        release("2", "libhipsparse.so.4", ["gfx90a", "gfx942", "gfx950"]),
    )
    diff = json.loads(rocwheel("audit", "--diff", *pair, "--json").stdout)
    assert diff["libraries"] == {"gained": ["hipsparse"], "lost": ["hipblas"]}
    assert diff["gpus"] == {"gained": ["gfx942", "gfx950"], "lost": ["gfx906"]}
    assert diff["size"] == {"old": pair[0].stat().st_size, "new": pair[1].stat().st_size}
    assert re.search(r"GPUs lost +gfx906\n +ROCm +6 -> 7", rocwheel("audit", "--diff", *pair).stdout)


def test_sbom_and_licences(bundled_small):
    text = metadata_file(bundled_small, "sboms/rocwheel.cdx.json")
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    components = {component["name"]: component for component in json.loads(text)["components"]}
    assert all(
        component.keys() >= {"version", "purl", "hashes", "licenses"} for component in components.values()
    )
    runtime = components["libamdhip64.so.5"]
    with zipfile.ZipFile(bundled_small) as archive:
        assert (
            subprocess.check_output("sha256sum", input=archive.read(runtime["bom-ref"])).decode()[:64]
            == runtime["hashes"][0]["content"]
        )
    assert runtime["licenses"] == [{"expression": "MIT"}] and runtime["purl"].startswith(
        "pkg:deb/debian/libamdhip64-5@5.2.3"
    )
    assert "small-1.0.dist-info/licenses/vendored/libamdhip64-5/copyright" in names(bundled_small)


@pytest.mark.parametrize(
    ("requirement", "release", "missing"),
    [
        ("jax-rocm7-plugin==0.10.2", "7", set()),
        ("jax-rocm60-plugin==0.5.0", "6", set()),
        (
            "openmm-hip-6==8.6.1",
            "6",
            {"libOpenMM.so", "libOpenMMAmoeba.so", "libOpenMMDrude.so", "libOpenMMRPMD.so"},
        ),
    ],
)
def test_published_wheels_against_readelf(tmp_path, download, requirement, release, missing):
    wheel = download(requirement, "manylinux_2_34_x86_64", "manylinux_2_28_x86_64", "manylinux_2_27_x86_64")
    report, folder = audit(wheel), unzip(wheel, tmp_path)
    own = [library for library in report["libraries"] if library["action"] == "own"]
    assert {folder / library["path"] for library in own} == set(folder.rglob("*.so"))
    for library in own:
        needs = [report["libraries"][need["library"]]["name"] for need in library["needs"]]
        assert needs == re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", folder / library["path"]).stdout)
    assert report["rocm"]["release"] == release
    assert report["platform"]["file"] in [library["path"] for library in own]
    assert {
        finding["subject"] for finding in report["findings"] if finding["code"] == "missing-library"
    } == missing
    assert report["ok"] == (not missing)
    with_code = {
        library["path"]
        for library in own
        if ".hip_fatbin" in run("readelf", "-SW", folder / library["path"]).stdout
    }
    assert {part["name"] for part in report["device_code"] if part["own"]} == with_code

"""Libraries that other installed distributions hold."""

import tomllib

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import audit, python, refusal, repair, rocwheel, verify
from support.wheels import install, make_wheel, metadata_file, package, vendored

COUNTER = "static int n; int v(void) { return ++n; }"


@pytest.fixture
def base(tmp_path):
    """The site folder of an installed `Base-Libs`, whose package and libv share one counter."""
    library = compile_library(tmp_path / "base/libv.so.1", COUNTER)
    members = {
        "base/__init__.py": "import ctypes; v = ctypes.CDLL(__path__[0] + '/my lib/libv.so.1').v",
        "base/my lib/libv.so.1": library,
    }
    return install(make_wheel(tmp_path, "Base_Libs", members), tmp_path / "env", installer="pip")


def plugin(folder, base, *, searches=True, **options):
    library = base / "base/my lib/libv.so.1"
    ext = module(folder, calling("v"), needs=[library], runpath=library.parent if searches else None)
    return package(folder, "p", ext, **options)


@pytest.mark.parametrize("searches", [True, False])
def test_from_shares_the_lenders_one_copy(tmp_path, base, searches):
    env = {"PYTHONPATH": str(base)}
    repaired = repair(plugin(tmp_path, base, searches=searches), "--from", "base.libs", env=env)
    assert vendored(repaired) == [] and "Requires-Dist: Base_Libs" in metadata_file(repaired, "METADATA")
    site = install(repaired)
    for order in ("p.ext, base", "base, p.ext"):
        assert python([site, base], f"import {order}; print(p.ext.f(), base.v(), p.ext.f())") == "1 2 3"
    assert "Install Base_Libs" in python(site, "import p.ext", exits=1)
    assert verify(repaired, env=env)["load"]["status"] == "passed"
    assert [finding["code"] for finding in audit(repaired, "--check")["findings"]][-1] == "borrowed-library"
    plain = repair(repaired, "--add-path", base / "base/my lib", to=tmp_path / "plain")
    assert vendored(plain) and "Requires-Dist" not in metadata_file(plain, "METADATA")


@pytest.mark.parametrize("metadata", ["", "Requires-Dist: base-libs\n"])
def test_the_traced_policy_borrows_what_the_wheel_does_not_declare(tmp_path, base, metadata):
    wheel, env = plugin(tmp_path, base, searches=False, metadata=metadata), {"PYTHONPATH": str(base)}
    traced = rocwheel("trace", wheel, "--run", "import base, p.ext", env=env).stdout
    assert ("providers" in tomllib.loads(traced)) == (not metadata)
    (tmp_path / "policy.toml").write_text(traced)
    repaired = repair(wheel, "--policy", tmp_path / "policy.toml", env=env)
    assert vendored(repaired) == [] and metadata_file(repaired, "METADATA").count("Requires-Dist") == 1
    assert python([install(repaired), base], "import p.ext, base; print(p.ext.f(), base.v())") == "1 2"


def test_from_can_be_a_setting_and_must_be_installed(tmp_path, base):
    wheel = plugin(tmp_path, base)
    (tmp_path / "pyproject.toml").write_text('[tool.rocwheel]\nfrom = ["base-libs"]')
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(base)}}
    repaired = repair(wheel, **options)
    assert vendored(repaired) == [] and audit(repaired, cwd=tmp_path)["ok"]
    said = rocwheel("audit", wheel, "--check", **options)
    assert "libv.so.1 comes from base" in said.stdout and said.stderr == ""
    assert "--python" in refusal(wheel, "--from", "base-libs", code=2)


@pytest.mark.parametrize(
    ("requirement", "policy", "borrows"),
    [
        ("base-libs>=1", "bundled", True),
        ("base-libs", "manylinux", False),
        ("base-libs; extra == 'x'", "bundled", False),
    ],
)
def test_a_required_distribution_lends_with_no_flag(tmp_path, base, requirement, policy, borrows):
    wheel = plugin(tmp_path, base, metadata=f"Requires-Dist: {requirement}\n")
    repaired = repair(wheel, "--policy", policy, env={"PYTHONPATH": str(base)})
    assert (vendored(repaired) == []) == borrows
    assert metadata_file(repaired, "METADATA").count("Requires-Dist") == 1


def test_only_the_flag_takes_rocm_out_of_a_bundled_wheel(tmp_path):
    runtime = gpu.stand_in_runtime(tmp_path / "lib")
    held = {"base/libamdhip64.so": runtime, "base/libamd_comgr.so.2": runtime.with_name("libamd_comgr.so.2")}
    site = install(make_wheel(tmp_path, "base", held), tmp_path / "env")
    ext = module(tmp_path, calling("count"), needs=[runtime], runpath=runtime.parent)
    wheel = package(tmp_path, "p", ext, metadata="Requires-Dist: base\n")
    options = {"env": {"PYTHONPATH": str(site)}}
    assert "libamdhip64.so.6" in vendored(repair(wheel, "--verify", "static", **options))
    for flags in (["--from", "base"], ["--policy", "lightweight"]):
        repaired = repair(wheel, *flags, "--verify", "static", **options)
        assert vendored(repaired) == []
        assert python([install(repaired, tmp_path / flags[1]), site], "import p.ext; print(p.ext.f())") == "1"


def test_vendoring_or_missing_what_a_distribution_owns_names_the_flag(tmp_path, base):
    said = rocwheel("repair", plugin(tmp_path, base), cwd=tmp_path).stderr
    assert "[owned-elsewhere]" in said and "--from Base_Libs" in said
    lost = plugin(tmp_path / "lost", base, searches=False)
    assert "--from Base_Libs" in refusal(lost, env={"PYTHONPATH": str(base)})


def test_libtorch_is_known_to_come_from_torch(tmp_path):
    library = compile_library(tmp_path / "gone/libtorch_cpu.so", returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library]))
    assert "libtorch_cpu.so comes from torch" in rocwheel("audit", wheel, "--check").stdout
    assert "--policy torch" in refusal(wheel)
    assert "--policy torch" in rocwheel("repair", wheel, "--add-path", library.parent, cwd=tmp_path).stderr

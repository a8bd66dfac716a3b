"""Wheels that hold builds for several GPU stacks, and open one at run time."""

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import audit, python, refused_for, repair, rocwheel, verify
from support.wheels import install, members, package

OPENS = "import ctypes\ndef use(name): return ctypes.CDLL(f'{__path__[0]}/libk_{name}.so').f()\n"


def codes(report):
    return sorted(finding["code"] for finding in report["findings"] if finding["severity"] == "error")


def stack(folder, name, value=1):
    return compile_library(folder / name.split(".so.")[-1] / "lib" / name, returning(value))


def for_rocm(folder, name, major, targets, function="f"):
    bundles = [gpu.bundle({target: gpu.code_object() for target in targets})]
    needs = [stack(folder, f"libamdhip64.so.{major}", major)]
    return gpu.stand_in_fat_library(folder / name, bundles, calling("v", function), needs=needs)


def for_cuda(folder, name, function="f", more=()):
    needs = [stack(folder, "libcudart.so.12"), *more]
    return compile_library(
        folder / name, calling("v", function), needs=needs, runpath="/usr/local/cuda/lib64"
    )


@pytest.fixture
def wheel(tmp_path):
    builds = [
        compile_library(tmp_path / "libk_cpu.so", returning(0, "f")),
        for_cuda(tmp_path, "libk_cuda.so"),
        for_rocm(tmp_path, "libk_rocm6.so", 6, ["gfx90a"]),
        for_rocm(tmp_path, "libk_rocm7.so", 7, ["gfx90a", "gfx950"]),
        compile_library(tmp_path / "libk_xpu.so", calling("v"), needs=[stack(tmp_path, "libsycl.so.8")]),
    ]
    return package(tmp_path, "p", *builds, extra={"p/__init__.py": OPENS})


def test_each_back_end_is_judged_and_reported_by_itself(wheel):
    report = audit(wheel, "--check", "--gfx", "gfx950")
    assert [(one["vendor"], one["release"], one["gpus"]) for one in report["back_ends"]] == [
        ("none", None, None),
        ("cuda", None, None),
        ("rocm", "6", ["gfx90a"]),
        ("rocm", "7", ["gfx90a", "gfx950"]),
        ("other", None, None),
    ]
    assert report["gpus"] == ["gfx90a", "gfx950"] and report["rocm"]["release"] is None
    assert rocwheel("audit", wheel).stdout.count("Back end") == 5
    assert set(codes(audit(wheel, "--gfx", "gfx1100"))) == {"missing-target"}


def test_import_demands_nothing_and_a_back_end_gets_its_own_rocm(tmp_path, wheel):
    repaired = repair(wheel, "--policy", "lightweight")
    for name in ("p/libk_cuda.so", "p/libk_xpu.so"):
        assert members(repaired)[name] == members(wheel)[name]
    site = install(repaired)
    assert python(site, "import p; print(p.use('cpu'))") == "0"
    assert "OSError: p needs libamdhip64.so.6" in python(site, "import p; p.use('rocm6')", exits=1)
    both = {"ROCM_PATH": f"{tmp_path}/6", "ROCM_HOME": f"{tmp_path}/7"}
    code = "import p; print(p.use('rocm7'), 'so.6' in ''.join(line for line in open('/proc/self/maps') if 'amdhip' in line))"
    assert python(site, code, env=both) == "7 False"
    assert audit(repaired, "--check")["ok"]


def test_extension_modules_are_alternatives_by_their_names(tmp_path):
    builds = [
        module(tmp_path, calling("v"), name=name, needs=[stack(tmp_path, library, 7)])
        for name, library in (("_ops_cuda", "libcudart.so.12"), ("_ops_rocm", "libamdhip64.so.7"))
    ]
    site = install(repair(package(tmp_path, "p", *builds), "--policy", "lightweight"))
    code = "import p._ops_rocm as ops; print(ops.f())"
    assert python(site, code, env={"ROCM_PATH": f"{tmp_path}/7"}) == "7"
    assert "ImportError: p needs libamdhip64.so.7" in python(site, code, exits=1)


def test_cuda_with_no_counterpart_or_beside_rocm_is_still_refused(tmp_path):
    rocm = for_rocm(tmp_path, "libk_rocm.so", 7, ["gfx90a"])
    stray = package(tmp_path, "p", rocm, for_cuda(tmp_path, "libother.so", "g"))
    assert refused_for(stray, "--policy", "lightweight", code=2) == {("cuda-in-rocm", "libcudart.so.12")}
    mixed = for_cuda(tmp_path, "libk_cuda.so", more=[tmp_path / "7/lib/libamdhip64.so.7"])
    assert codes(audit(package(tmp_path, "q", rocm, mixed))) == ["cuda-in-rocm"]

    policy = tmp_path / "mine.toml"
    policy.write_text('extends = "lightweight"\nback_ends = ["p/libother.so", "libk_*"]')
    assert [one["vendor"] for one in audit(stray, "--check", "--policy", policy)["back_ends"]] == [
        "rocm",
        "cuda",
    ]


def test_plug_ins_for_one_stack_load_together(tmp_path):
    plugins = [for_rocm(tmp_path, "libone.so", 7, ["gfx90a"]), for_rocm(tmp_path, "libtwo.so", 7, ["gfx942"])]
    report = audit(package(tmp_path, "p", *plugins))
    assert report["back_ends"] == [] and report["gpus"] == []
    unrelated = [for_rocm(tmp_path, f"libv{major}.so", major, ["gfx90a"], f"f{major}") for major in (6, 7)]
    assert codes(audit(package(tmp_path, "q", *unrelated))) == ["mixed-releases", "two-runtimes"]


def test_the_loaders_search_for_a_culprit_is_no_attempt_to_open_the_hosts_rocm(tmp_path):
    runtime = gpu.stand_in_runtime(gpu.stand_in_root(tmp_path / "rocm") / "lib")
    bundles = [gpu.bundle({"gfx90a": gpu.code_object()})]
    builds = [
        for_cuda(tmp_path, "libk_cuda.so"),
        gpu.stand_in_fat_library(tmp_path / "libk_rocm.so", bundles, calling("count"), needs=[runtime]),
    ]
    init = OPENS + "try: use('cuda')\nexcept OSError: pass"
    wheel = package(tmp_path, "k", *builds, extra={"k/__init__.py": init})
    bundled = repair(wheel, "--add-path", runtime.parent, "--verify", "none")
    load = verify(bundled, "--verify", "load", env={"LD_LIBRARY_PATH": str(runtime.parent)})["load"]
    assert load["status"] == "passed" and "asked for" not in load["detail"]

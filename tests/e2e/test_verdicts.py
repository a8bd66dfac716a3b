"""A finished wheel is judged by itself, whoever made it and whatever this machine has."""

import platform

import pytest
from support import gpu
from support.build import calling, compile_library, module, returning
from support.tools import audit, repair, rocwheel, verify
from support.wheels import PYTHON, package

FINISHED = f"{PYTHON}-manylinux_2_36_{platform.machine()}"


def codes(findings, severity="error"):
    return [finding["code"] for finding in findings if finding["severity"] == severity]


def linking(folder, *names, **options):
    needs = [compile_library(folder / "gone" / name, returning(1)) for name in names]
    return module(folder, calling("v"), needs=needs, **options)


@pytest.mark.parametrize(
    ("needs", "requirement", "policy", "kind"),
    [
        (["libhipblas.so.3"], "", "lightweight", "install"),
        (["libhipblas.so.3"], "rocm[libraries]==7.14.*", "rocm-sdk", "requirement"),
        (["libhiptensor.so.0"], "rocm[libraries]>=10; extra == 'with-rocm'", "rocm-sdk", "requirement"),
        (["libhipblas.so.3", "libgomp.so.1"], "torch>=2.4", "torch", "requirement"),
        (["libamdhip64.so.6", "libc10.so"], "", "torch", "requirement"),
    ],
)
def test_where_rocm_comes_from_is_inferred(tmp_path, needs, requirement, policy, kind):
    metadata = f"Requires-Dist: {requirement}\n" if requirement else ""
    wheel = package(tmp_path, "p", linking(tmp_path, *needs), tag=FINISHED, metadata=metadata)
    report = audit(wheel, "--check")
    assert (report["policy"], report["rocm"]["source"]["kind"]) == (policy, kind)
    assert "(inferred;" in rocwheel("audit", wheel).stdout
    assert verify(wheel, "--verify", "static")["static"]["status"] == "passed"


def test_a_wheel_that_holds_the_runtime_must_hold_the_rest_of_its_rocm(tmp_path):
    runtime = gpu.stand_in_runtime(tmp_path / "lib")
    held = [runtime, runtime.with_name("libamd_comgr.so.2")]
    whole = module(tmp_path / "a", calling("count"), needs=[runtime], rpath="$ORIGIN")
    assert (
        audit(package(tmp_path, "p", whole, *held, tag=FINISHED), "--check")["rocm"]["source"]["kind"]
        == "inside"
    )
    partial = linking(tmp_path, "librocrand.so.1")  # This machine has one, which the user's may not.
    assert codes(audit(package(tmp_path, "q", partial, *held, tag=FINISHED))["findings"]) == [
        "missing-library"
    ]


def test_the_machines_rocm_is_reported_and_counts_only_when_asked(tmp_path):
    newer = compile_library(tmp_path / "gone/librccl.so.1", returning(1, "ncclCommSplit"))
    wheel = package(tmp_path, "p", module(tmp_path, calling("ncclCommSplit"), needs=[newer]), tag=FINISHED)
    lib = gpu.stand_in_root(tmp_path / "rocm", "5.4.0") / "lib"
    needs = [
        compile_library(lib / "librocm_smi64.so.5", ""),
        compile_library(tmp_path / "os/libnuma.so.1", ""),
    ]
    compile_library(lib / "librccl.so.1", "", needs=needs, rpath=f"{lib}:{tmp_path}/os")

    without, here = audit(wheel, "--check"), audit(wheel, "--check", "--rocm-path", lib.parent)
    for key in ("findings", "gpus", "rocm", "platform", "policy"):
        assert without[key] == here[key]
    assert here["host"]["release"] == "5.4.0" and codes(here["host"]["findings"]) == ["undefined-symbol"]
    assert [library["from_host"] for library in here["libraries"] if "smi" in library["name"]] == [True]
    assert "on this machine, p/ext" in rocwheel("audit", wheel, "--rocm-path", lib.parent).stdout
    for flags in (["--host"], ["--policy", "lightweight"]):
        counted = audit(wheel, "--check", "--rocm-path", lib.parent, *flags, code=1)
        assert codes(counted["findings"]) == ["undefined-symbol"]


def test_a_library_that_only_this_machine_has_is_missing(tmp_path):
    wheel = package(tmp_path, "p", linking(tmp_path, "libv.so.1", runpath=tmp_path / "gone"), tag=FINISHED)
    (error,) = [
        finding for finding in audit(wheel, "--check", code=1)["findings"] if finding["severity"] == "error"
    ]
    assert (error["code"], error["subject"]) == ("missing-library", "libv.so.1") and "--from" in error["fix"]
    assert audit(wheel, "--check", "--exclude", "v")["ok"]


def test_a_search_path_into_a_required_distribution_allows_its_libraries(tmp_path):
    ext = linking(tmp_path, "libv.so.1", rpath="$ORIGIN/../base_libs/lib")
    assert audit(package(tmp_path, "p", ext, tag=FINISHED, metadata="Requires-Dist: base-libs\n"))["ok"]
    assert not audit(package(tmp_path, "q", ext, tag=FINISHED, metadata="Requires-Dist: numpy\n"))["ok"]


def test_a_library_out_of_reach_is_an_error_only_where_nothing_can_load_it_first(tmp_path):
    core = compile_library(tmp_path / "libcore.so", returning(1))
    plugin = compile_library(tmp_path / "libplugin.so", calling("v"), needs=[core])
    ext = module(tmp_path, calling("v"), needs=[core])
    preloading = {"p/__init__.py": "import ctypes; ctypes.CDLL(__path__[0] + '/libcore.so')"}
    assert audit(package(tmp_path, "p", core, plugin, tag=FINISHED))["ok"]
    assert audit(package(tmp_path, "p", core, ext, extra=preloading, tag=FINISHED))["ok"]
    assert codes(audit(package(tmp_path, "p", core, ext, tag=FINISHED))["findings"]) == ["missing-library"]


def test_audit_finds_what_static_finds(tmp_path):
    new = module(tmp_path, "int f(void) { return gettid(); }")
    sound = package(tmp_path, "p", new, tag=FINISHED)
    renamed = sound.with_name(sound.name.replace("-1.0-", "-2.0-"))
    renamed.write_bytes(sound.read_bytes())
    faulty = {
        package(tmp_path, "q", new, tag=FINISHED.replace("2_36", "2_17")): "false-tag",
        package(
            tmp_path, "r", new, tag=FINISHED, record=lambda text: text.replace("sha256=", "sha256=x")
        ): "bad-records",
        package(tmp_path, "s", module(tmp_path / "s", calling("nowhere")), tag=FINISHED): "undefined-symbol",
        renamed: "bad-records",
    }
    assert audit(sound, "--check")["ok"]
    for wheel, code in faulty.items():
        assert codes(audit(wheel, "--check", code=1)["findings"]) == [code]
        assert f"[{code}]" in verify(wheel, "--verify", "static", code=1)["static"]["detail"]


def test_one_cause_in_many_files_is_one_finding(tmp_path):
    library = compile_library(tmp_path / "libv.so", "", soname="", flags=["-Wl,-z,execstack"])
    wheel = package(tmp_path, "p", extra={f"p/lib{n}.so": library for n in range(12)})
    (finding,) = audit(wheel)["findings"]
    assert "12 files" in finding["message"] and len(finding["files"]) == 12


def test_the_summary_and_the_estimate_follow_gfx(tmp_path):
    objects = {
        target: gpu.code_object() + gpu.noise(target, 300_000) for target in ("gfx90a", "gfx942", "gfx1100")
    }
    bundles = [gpu.compress(gpu.bundle(objects), 3)] * 3
    library = gpu.stand_in_fat_library(tmp_path / "lib/libk.so.1", bundles, returning(1))
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=library.parent))
    flags = ["--gfx", "gfx942", "--verify", "static"]
    pruned = repair(wheel, *flags)
    estimate = audit(wheel, *flags[:2])["size"]["estimates"]["bundled"]
    assert estimate == pytest.approx(pruned.stat().st_size, rel=0.15)
    for again in (flags, ["--policy", "lightweight", *flags[2:]]):
        assert "gfx942" in rocwheel("repair", pruned, *again, "-w", tmp_path / "again").stdout

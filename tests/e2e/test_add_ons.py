"""Applications split into a base and add-ons, and the gate for their releases."""

import json
import os
import shutil
import struct

import pytest
from support import gpu
from support.build import calling, compile_library, compile_program, returning
from support.machines import stand_in_machine
from support.stand_in_rocm import RESULTS, TABLES, kernels
from support.tools import audit, linkage, refusal, repair, rocwheel, run, verify

GPUS = ["--gfx", "gfx90a;gfx942"]
LOADED = ["--verify", "load"]
BACK_END = "int f(void) { return helped() ? 100 * bits() + blas() : -1; }"
MAIN = r"""
void* dlopen(); void* dlsym();
int main() { void* gpu = dlopen("$ORIGIN/libback.so", 2); printf("%d\n", gpu ? ((int (*)()) dlsym(gpu, "f"))() : cpu()); }
"""


@pytest.fixture(scope="session")
def app(once, stand_in_rocm):
    """Its program prints 7 with no back end, and else which GPUs' files the back end finds."""

    def make(folder):
        lib = stand_in_rocm / "lib"
        needs = [lib / name for name in ("librocrand.so.1", "libhipblas.so.2", "librocfft.so.0")]
        back_end = gpu.stand_in_fat_library(
            folder / "libback.so.1", [kernels(20_000)], BACK_END, needs=needs, runpath=lib
        )
        cpu = compile_library(folder / "libcpu.so.1", returning(7, "cpu"))
        compile_program(folder / "app/main", MAIN, needs=[cpu], runpath=folder)
        shutil.copy(back_end, folder / "app")
        (folder / "app/libback.so").symlink_to("libback.so.1")
        return folder / "app"

    return once("application", make)


def split(app, folder, *flags):
    result = rocwheel("repair", app, "-w", folder, "--split", "--json", *LOADED, *flags)
    return json.loads(result.stdout)["outputs"]


def unpack(archive, folder):
    folder.mkdir(exist_ok=True)
    if archive.is_dir():
        shutil.copytree(archive, folder / "app", symlinks=True, dirs_exist_ok=True)
    elif archive.suffix == ".zip":
        run("unzip", "-qo", archive, "-d", folder)
    else:
        assert run("tar", "xf", archive, "-C", folder).stderr == ""
    return folder / "app"


def prints(folder):
    return run(folder / "main").stdout.strip()


@pytest.mark.parametrize("form", ["", "tar.zst", "zip"])
def test_the_base_runs_alone_and_with_each_add_on(tmp_path, app, form):
    out, end = tmp_path / "out", form and f".{form}"
    outputs = split(app, out, *GPUS, "--run-program", "main", *(["--archive", form] if form else []))
    assert sorted(path.name for path in out.iterdir()) == sorted(
        f"app{name}{end}" for name in ("", "-rocm-gfx90a", "-rocm-gfx942")
    )
    assert outputs[0]["glibc"].startswith("2.") and "[no add-on]" in outputs[0]["checks"][1]["detail"]
    for name in ("gfx90a", "gfx942"):
        top = unpack(out / f"app{end}", tmp_path / name)
        assert prints(top) == "7" and not list(top.rglob("lib[rha][!o]*")) + list(top.rglob("libroc[!w]*"))
        unpack(out / f"app-rocm-{name}{end}", tmp_path / name)
        assert prints(top) == RESULTS[name]
        assert audit(top, "--check")["gpus"] == [name] and list(top.rglob("licenses/vendored/*rocblas*"))
    assert audit(out / f"app{end}", "--check")["gpus"] == ["gfx90a", "gfx942"]
    checks = json.loads(rocwheel("verify", *out.iterdir(), *LOADED, "--json").stdout)["checks"]
    assert {check["artifact"] for check in checks} == {str(out / f"app{end}")}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 is shaken")
def test_the_guard_runs_before_a_stand_in_for_the_emulator_is_ready(tmp_path, app):
    hooks = """static int is_ready; long syscall(); __attribute__((constructor)) static void start(void) { is_ready = 1; }
      int open(char* path, int flags) { if (!is_ready) __builtin_trap(); return syscall(257, -100, path, flags); }"""
    emulator = compile_library(tmp_path / "libstand_in_emulator.so", hooks)
    split(app, tmp_path / "out", "--gfx", "gfx942", "--archive", "tar")
    unpack(tmp_path / "out/app.tar", tmp_path)
    top = unpack(tmp_path / "out/app-rocm-gfx942.tar", tmp_path)
    assert run(top / "main", env={"LD_PRELOAD": str(emulator)}).stdout.strip() == RESULTS["gfx942"]


def test_shaken_add_ons_give_the_same(tmp_path, app):
    outputs = split(app, tmp_path / "out", *GPUS, "--shake")
    assert "libcpu.so.1" in [saving["library"] for saving in outputs[0]["savings"]]
    for name in ("gfx90a", "gfx942"):
        assert prints(unpack(tmp_path / "out/app", tmp_path / name)) == "7"
        assert prints(unpack(tmp_path / f"out/app-rocm-{name}", tmp_path / name)) == RESULTS[name]


def test_parts_keep_to_the_limit(tmp_path, app):
    outputs = split(app, tmp_path / "out", "--gfx", "gfx942", "--archive", "tar.gz", "--max-size", "100kB")
    assert len(outputs) > 3 and all(output["size"] <= 100_000 for output in outputs)
    for archive in (tmp_path / "out").iterdir():
        top = unpack(archive, tmp_path / "user")
    assert prints(top) == RESULTS["gfx942"]


def test_an_add_on_of_another_build_is_refused(tmp_path, app):
    split(app, tmp_path / "out", *GPUS)
    shutil.rmtree(tmp_path / "out/app-rocm-gfx942")
    assert (
        "app-rocm-gfx942 of its set is not beside it"
        in rocwheel("verify", tmp_path / "out/app", code=1).stderr
    )
    shutil.copytree(tmp_path / "out/app-rocm-gfx90a", tmp_path / "out/app-rocm-gfx942", symlinks=True)
    assert "of another build" in verify(tmp_path / "out/app", *LOADED, code=1)["static"]["detail"]


def test_only_an_unpacked_whole_is_repaired_again(tmp_path, app):
    split(app, tmp_path / "out", *GPUS, "--archive", "tar")
    assert "lacks its GPU files" in refusal(tmp_path / "out/app.tar", code=2)
    unpack(tmp_path / "out/app.tar", tmp_path / "user")
    top = unpack(tmp_path / "out/app-rocm-gfx942.tar", tmp_path / "user")
    again = repair(top, *LOADED, to=tmp_path / "again")
    assert prints(again) == RESULTS["gfx942"] and not (again / "rocwheel-info/add-ons").exists()
    assert list(again.glob("rocwheel-info/licenses/vendored/*rocblas*"))


def test_a_program_that_links_rocm_needs_an_add_on(tmp_path, stand_in_rocm):
    lib = stand_in_rocm / "lib"
    code = 'int main() { printf("%d", bits()); }'
    compile_program(tmp_path / "app/main", code, needs=[lib / "librocrand.so.1"], runpath=lib)
    result = rocwheel("repair", tmp_path / "app", "-w", tmp_path / "out", "--split", *GPUS, *LOADED)
    assert "does not start without one" in result.stderr
    for name, bits in {"gfx90a": "1", "gfx942": "2"}.items():
        unpack(tmp_path / "out/app", tmp_path / name)
        assert prints(unpack(tmp_path / f"out/app-rocm-{name}", tmp_path / name)) == bits


def test_a_wheel_stays_a_wheel(stand_in_wheel, tmp_path):
    assert (
        "Drop --archive"
        in rocwheel("repair", stand_in_wheel, "--archive", "zip", "-w", tmp_path, code=2).stderr
    )


@pytest.fixture
def by_hand(tmp_path, stand_in_rocm):
    """An application that holds its own copy of ROCm, while the build machine has one too."""
    lib = shutil.copytree(stand_in_rocm / "lib", tmp_path / "old/lib")
    (lib / "libhipblas.so").symlink_to("libhipblas.so.2")
    compile_library(lib / "libback.so", calling("blas"), needs=[lib / "libhipblas.so.2"], runpath="$ORIGIN")
    return shutil.copytree(tmp_path / "old", tmp_path / "new", symlinks=True)


@pytest.mark.parametrize(
    ("lost", "code"),
    [
        (["libhipblas.so.2"], "missing-library"),
        (["libhipblas.so.2", "libamdhip64.so.6"], "missing-library"),
        (["rocblas"], "missing-data"),
    ],
)
def test_an_application_that_holds_rocm_is_judged_as_finished(by_hand, stand_in_rocm, lost, code):
    env = {"ROCM_PATH": str(stand_in_rocm)}
    audit(by_hand, "--check", env=env)
    run("rm", "-r", *lost, cwd=by_hand / "lib")
    assert code in [finding["code"] for finding in audit(by_hand, "--check", env=env, code=1)["findings"]]
    verify(by_hand, "--verify", "static", env=env, code=1)


def test_any_other_is_finished_if_the_user_says_so(tmp_path):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(1))
    compile_program(tmp_path / "app/main", "int main() {}", needs=[library], runpath=library.parent)
    audit(tmp_path / "app", "--check")
    audit(tmp_path / "app", "--check", "--finished", code=1)


def test_a_release_may_not_lose_what_it_needs(tmp_path, by_hand, stand_in_rocm):
    diff = ["audit", "--diff", "--check", tmp_path / "old", by_hand]
    rocwheel(*diff)
    run("find", by_hand, "!", "-type", "d", "!", "-name", "libback.so", "-delete")
    assert (
        "no longer holds, libhipblas.so.2"
        in rocwheel(*diff, env={"ROCM_PATH": str(stand_in_rocm)}, code=1).stdout
    )


def cuda_back_end(folder, *capabilities):
    """With a fat binary that has an empty code object for each."""
    entries = b"".join(struct.pack("<HHIQ12xI32x", 2, 0x101, 64, 0, number) for number in capabilities)
    folder.mkdir()
    table = folder.with_suffix(".bin")
    table.write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries)
    compile_library(folder / "libback.so", gpu.embedded(".nv_fatbin", "table", table))
    return folder


def test_a_release_may_not_lose_a_cuda_target(tmp_path):
    both, one = cuda_back_end(tmp_path / "both", 80, 90), cuda_back_end(tmp_path / "one", 90)
    rocwheel("audit", "--diff", "--check", one, both)
    said = rocwheel("audit", "--diff", "--check", both, one, code=1).stdout
    assert "sm_80" in said and "[lost-gpu]" in said


def test_the_added_libraries_search_no_folder_of_the_machine_that_built_rocwheel(tmp_path, app):
    (tmp_path / "policy.toml").write_text('extends = "bundled"\nenvironment.THREADS = { value = "4" }')
    split(app, tmp_path / "out", *GPUS, "--policy", tmp_path / "policy.toml")
    added = list((tmp_path / "out").rglob("librocwheel_*"))
    kinds = {path.stem.split("-")[0].removeprefix("librocwheel_") for path in added}
    assert kinds == {"add_ons", "environment"}
    assert not [path for path in added if {"RPATH", "RUNPATH"} & set(linkage(path))]


def test_a_mixed_folder_stops_with_the_cause(tmp_path, app):
    later = shutil.copytree(app, tmp_path / "later/app", symlinks=True)
    with (later / "libback.so.1").open("r+b") as file:
        file.seek(file.read().index(b"GCC: "))
        file.write(b"gcc")
    for source, folder in ((app, "1"), (later, "2")):
        split(source, tmp_path / folder, *GPUS, "--archive", "tar", "--max-size", "200kB")

    def unpack_all(pattern):
        return [unpack(archive, tmp_path / "home") for archive in sorted(tmp_path.glob(pattern))][-1]

    def stops(top, cause):
        assert cause in run(top / "main", code=127).stderr
        assert cause in rocwheel("verify", top, "--verify", "static", code=1).stderr

    unpack_all("1/app.tar")
    assert prints(unpack_all("1/*gfx942*")) == RESULTS["gfx942"]
    stops(unpack_all("2/app.tar"), "another release")
    assert prints(unpack_all("2/*gfx942*")) == RESULTS["gfx942"]
    stops(unpack_all("2/*gfx90a.tar"), "app-rocm-gfx90a-part2.tar")
    top = unpack_all("2/*gfx90a*")
    # The stand-in counts every table. Those of the earlier add-on remain, under another GPU's name.
    right = str(int(RESULTS["gfx90a"]) + TABLES["gfx942"])
    assert prints(top) == right and audit(top, "--check")["gpus"] == ["gfx90a"]
    assert run(*stand_in_machine(tmp_path / "right", "gfx90a"), top / "main").stdout.strip() == right
    assert (
        "Unpack app-rocm-gfx942.tar again"
        in run(*stand_in_machine(tmp_path / "wrong", "gfx942"), top / "main", code=127).stderr
    )

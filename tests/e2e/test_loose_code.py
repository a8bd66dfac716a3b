"""Device code outside .hip_fatbin, and code for one setting of a GPU's features."""

import gzip
import shutil

import pytest
from support import gpu
from support.build import compile_library, compile_program, module, returning
from support.tools import audit, refusal, repair, rocwheel, run, verify
from support.wheels import package

KERNEL = '#include <hip/hip_runtime.h>\nextern "C" __global__ void k(int* out) { *out = 1; }\n'
OPENS_HIP = 'void* dlopen(); int main() { return !dlopen("libamdhip64.so", 2); }'
FROM_HOST = ["--policy", "lightweight"]


@pytest.fixture(scope="session")
def kernels(once):
    """What hipcc --genco makes: one.fatbin for gfx906, and two.fatbin for gfx90a and gfx1030."""

    def make(folder):
        (folder / "k.hip").write_text(KERNEL)
        for name, targets in {"one": ["gfx906"], "two": ["gfx90a", "gfx1030"]}.items():
            flags = [f"--offload-arch={target}" for target in targets]
            run("hipcc", "--genco", *flags, folder / "k.hip", "-o", folder / f"{name}.fatbin")
        unbundle(folder / "one.fatbin", "gfx906", folder / "one.hsaco")
        return folder

    return once("genco", make)


def unbundle(bundle, target, output):
    flags = ["--unbundle", "--type=o", f"--targets=hipv4-amdgcn-amd-amdhsa--{target}"]
    run("clang-offload-bundler-19", *flags, f"--input={bundle}", f"--output={output}")
    return output.read_bytes()


def application(folder, kernels, packing):
    compile_program(folder / "render", OPENS_HIP)
    (folder / "lib").mkdir()
    for name in ("one.fatbin", "two.fatbin"):
        copy = shutil.copy(kernels / name, folder / "lib")
        if packing:
            run(packing, "-q", *["--rm"] * (packing == "zstd"), copy)
    return folder


def codes(report):
    return [finding["code"] for finding in report["findings"]]


@pytest.mark.parametrize("packing", [None, "zstd", "gzip"])
def test_kernel_files_say_which_gpus_and_are_pruned(tmp_path, kernels, packing):
    app = application(tmp_path / "app", kernels, packing)
    assert audit(app, "--check", "--gfx", "gfx906,gfx1030")["gpus"] == ["gfx906", "gfx90a", "gfx1030"]
    assert "missing-target" in codes(audit(app, "--check", "--gfx", "gfx942", code=1))
    pruned = repair(app, "--gfx", "gfx90a", "--verify", "static")
    (kept,) = (pruned / "lib").iterdir()
    plain = tmp_path / "plain"
    if packing == "zstd":
        run("zstd", "-d", kept, "-o", plain)
    else:
        plain.write_bytes(gzip.decompress(kept.read_bytes()) if packing else kept.read_bytes())
    assert unbundle(plain, "gfx90a", tmp_path / "a") == unbundle(
        kernels / "two.fatbin", "gfx90a", tmp_path / "b"
    )
    assert (b"gfx1030" in plain.read_bytes()) == (packing == "gzip")


@pytest.mark.parametrize("packing", [None, "zstd"])
def test_the_runtime_loads_each_kernel_file(tmp_path, kernels, packing):
    app = application(tmp_path / "app", kernels, packing)
    device = verify(app, *FROM_HOST, "--gfx", "gfx90a")["device"]
    assert device["status"] == "passed" and "loaded 1 code object" in device["detail"]
    sound = (kernels / "one.hsaco").read_bytes()
    (app / "lib/broken").write_bytes(sound[:64] + bytes(len(sound) - 64))
    if packing:
        run("zstd", "-q", "--rm", app / "lib/broken")
    assert "lib/broken" in verify(app, *FROM_HOST, "--gfx", "gfx906", code=1)["device"]["detail"]


@pytest.mark.parametrize("section", [".rodata", ".data"])
@pytest.mark.parametrize(("file", "gpus"), [("one.hsaco", ["gfx906"]), ("two.fatbin", ["gfx90a", "gfx1030"])])
def test_code_in_a_binarys_data_counts(tmp_path, kernels, section, file, gpus):
    code = gpu.embedded(section, "image", kernels / file, "a" if section == ".rodata" else "aw")
    wheel = package(tmp_path, "p", module(tmp_path, code + returning(0, "f")))
    assert audit(wheel, "--check", "--gfx", gpus[0])["gpus"] == gpus
    assert "the code objects in p/ext" in refusal(wheel, "--gfx", "gfx942")


def test_bytes_that_only_start_as_device_code_do_not_count(tmp_path):
    code = (
        'const char a[] = "__CLANG_OFFLOAD_BUNDLE__ is the magic, or else CCOB", b[] = "\\177ELF\\2\\1\\1@";'
    )
    extra = {
        "p/text.gz": gzip.compress(b"text"),
        "p/cut.zst": b"\x28\xb5\x2f\xfd\xff",
        "p/cut.gz": b"\x1f\x8b\x08\x08",
    }
    report = audit(package(tmp_path, "p", compile_library(tmp_path / "libv.so", code), extra=extra))
    assert report["gpus"] is None and report["findings"] == []


@pytest.mark.parametrize("member", ["p/fast_gfx906.hsaco", "p/libk.so"])
def test_beside_registered_kernels_it_is_assumed_optional_until_a_policy_says(tmp_path, kernels, member):
    is_file = member.endswith(".hsaco")
    registered = gpu.bundle({"gfx906": gpu.code_object(0x2F), "gfx90a": gpu.code_object()})
    code = "" if is_file else gpu.embedded(".rodata", "image", kernels / "one.hsaco")
    library = gpu.stand_in_fat_library(tmp_path / "libk.so", [registered], code)
    wheel = package(tmp_path, "p", library, extra={member: kernels / "one.hsaco"} if is_file else {})
    assert codes(audit(wheel, "--check", "--gfx", "gfx90a")) == ["assumed-optional-code"]
    for key, found in {"optional_kernels": [], "required_kernels": ["missing-target"]}.items():
        (tmp_path / "stated.toml").write_text(f'extends = "bundled"\n{key} = ["{member}"]')
        assert codes(audit(wheel, "--gfx", "gfx90a", "--policy", tmp_path / "stated.toml")) == found


def test_a_binary_for_each_gpu_serves_those_gpus_only(tmp_path):
    libraries = [
        gpu.stand_in_fat_library(tmp_path / f"libk_{target}.so", [gpu.bundle({target: gpu.code_object()})])
        for target in ("gfx90a", "gfx942")
    ]
    wheel = package(tmp_path, "p", *libraries)
    assert audit(wheel, "--check", "--gfx", "gfx90a,gfx942")["gpus"] == ["gfx90a", "gfx942"]
    assert codes(audit(wheel, "--gfx", "gfx1100")) == ["missing-target"]


@pytest.mark.parametrize(
    ("target", "is_usual"),
    [
        ("gfx90a:xnack+", False),
        ("gfx90a:sramecc-", False),
        ("gfx90a:xnack-", True),
        ("gfx906:sramecc-", True),
    ],
)
def test_code_for_one_setting_is_not_called_the_plain_gpu(tmp_path, target, is_usual):
    library = gpu.stand_in_fat_library(tmp_path / "libk.so", [gpu.bundle({target: gpu.code_object()})])
    wheel, plain = package(tmp_path, "p", library), target.partition(":")[0]
    report = audit(wheel)
    assert report["gpus"] == [target] and codes(report) == ["unusual-target"] * (not is_usual)
    assert codes(audit(wheel, "--gfx", plain)) == ["missing-target"] * (not is_usual)
    said = rocwheel(
        "repair", wheel, "--gfx", plain if is_usual else target, "--verify", "static", "-w", tmp_path / "out"
    )
    assert ["GPUs", target] in [line.split() for line in said.stdout.splitlines()]

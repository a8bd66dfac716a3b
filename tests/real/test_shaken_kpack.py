"""A trimmed kpack archive, as AMD's own reader and runtime of ROCm 7.14 find it."""

import hashlib
import json
import os
import shutil

import pytest
from support import kpack, rocm7
from support.build import compile_library, returning
from support.tools import only, python
from support.wheels import make_wheel, unzip

UNIT = """
#include <hip/hip_runtime.h>
__global__ void kernel_of_@(int* x) { *x = %d; }
extern "C" int run_@() {
  int *on_gpu, found = 0;
  hipMalloc(&on_gpu, 4);
  kernel_of_@<<<1, 1>>>(on_gpu);
  hipMemcpy(&found, on_gpu, 4, hipMemcpyDeviceToHost);
  return found;
}
"""
UNITS = {"first": 40, "unused": 100, "last": 2}
READ = """
import ctypes, hashlib, json
reader, archive, found = ctypes.CDLL({reader!r}), ctypes.c_void_p(), {{}}
assert reader.kpack_open({archive!r}, ctypes.byref(archive)) == 0
for key in {keys!r}:
    data, size = ctypes.c_void_p(), ctypes.c_size_t()
    if reader.kpack_get_kernel(archive, key.encode(), b"gfx942", ctypes.byref(data), ctypes.byref(size)) == 0:
        found[key] = hashlib.sha256(ctypes.string_at(data, size.value)).hexdigest()
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory, amds_runtime):
    """A shaken wheel that uses two of a library's three units, and all the entries that the archive had."""
    folder = tmp_path_factory.mktemp("kpack")
    root = shutil.copytree(amds_runtime, folder / "rocm", copy_function=os.link)
    for name, value in UNITS.items():
        (folder / f"{name}.hip").write_text(UNIT.replace("@", name) % value)
    flags = ["-w", "-O2", "-fPIC", "--offload-arch=gfx942", "--no-offload-compress", "-c"]
    rocm7.run("hipcc", *flags, *(f"{name}.hip" for name in UNITS), cwd=folder)
    needs = [*(str(folder / f"{name}.o") for name in UNITS), root / "lib/libamdhip64.so.7"]
    code = kpack.marker_source(folder, "solver")
    library = compile_library(root / "lib/librocalution.so.1", code, needs=needs, runpath="$ORIGIN")
    entries = {"other#0": b"of a library that is not shipped", **kpack.split(library, "solver", "gfx942")}
    (root / ".kpack").mkdir()
    (root / ".kpack/all_gfx942.kpack").write_bytes(kpack.archive("gfx942", entries))
    members = {
        "p/__init__.py": "import ctypes\nf = ctypes.CDLL(__path__[0] + '/libf.so').f\n",
        "p/libf.so": compile_library(
            folder / "libf.so", returning("run_first() + run_last()", "f"), needs=[library]
        ),
    }
    wheel = make_wheel(folder, "p", members, tag="py3-none-linux_x86_64")
    flags = ["--rocm-path", root, "--gfx", "gfx942", "-z1", "--verify", "none", "--shake"]
    return rocm7.repair(wheel, *flags, to=folder / "out", hidden=True), entries


def test_amds_reader_finds_the_live_entries_unchanged_and_no_other(packed, amds_runtime, tmp_path):
    wheel, entries = packed
    archive = only(unzip(wheel, tmp_path / "site").rglob("all_gfx942.kpack"))
    reader = only(amds_runtime.glob("lib/librocm_kpack*"))
    found = python([], READ.format(reader=str(reader), archive=bytes(archive), keys=list(entries)))
    assert json.loads(found) == {
        key: hashlib.sha256(entries[key]).hexdigest() for key in ("solver#0", "solver#2")
    }


@pytest.mark.parametrize("deferred", ["1", "0"])
def test_amds_runtime_launches_the_kernels_from_it(packed, emulator, tmp_path, deferred):
    code = f"import os; os.environ['HIP_ENABLE_DEFERRED_LOADING'] = '{deferred}'; import p; print(p.f())"
    assert rocm7.emulate(
        emulator, "gfx942", tmp_path, [unzip(packed[0], tmp_path / "site")], code
    ).split() == ["42"]


def test_the_checks_pass_on_the_virtual_gpu(packed):
    checks = rocm7.verify(packed[0], hidden=True)
    assert [checks[name]["status"] for name in ("static", "compile", "device")] == ["passed"] * 3, checks

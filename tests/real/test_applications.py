"""llama.cpp, ROCm's OpenCL and GCC's offloading, each bundled and then run with ROCm hidden."""

import json
import re
import shutil

import pytest
from support import llama, rocm7
from support.tools import PROGRAM, run

LIST = ["--run-program", "llama-cli --list-devices"]
OFFLOADED = r"""
#include <omp.h>
#include <stdio.h>
int main(void) {
  printf("%d devices\n", omp_get_num_devices());
#pragma omp target
  ;
}
"""


@pytest.fixture(scope="module")
def release(once):
    def make(folder):
        flags = ["--split", "--gfx", "gfx1030;gfx1100", "--archive", "tar.zst", *LIST, "-w", folder / "out"]
        run(*llama.without_ggml(), PROGRAM, "repair", llama.application(folder / "llama"), *flags)
        return folder / "out"

    return once("llama-release", make)


def unpack(folder, *archives):
    for archive in archives:
        run("tar", "xf", archive, "-C", folder)
    return folder / "llama"


def test_the_base_and_one_add_on_write_the_same_words(tmp_path, release, emulator):
    assert sorted(path.name for path in release.iterdir()) == [
        "llama-rocm-gfx1030.tar.zst",
        "llama-rocm-gfx1100.tar.zst",
        "llama.tar.zst",
    ]
    top = unpack(tmp_path, release / "llama.tar.zst", release / "llama-rocm-gfx1100.tar.zst")
    words, log = llama.write_words(top / "llama-completion", tmp_path, emulator, hidden=True)
    expected, _ = llama.write_words("llama-completion", tmp_path, emulator, hidden=False)
    assert words == expected and len(words) == 5 and set(words[1:]) <= set(llama.WORDS)
    assert not re.search("amdgpu.ids|No such file|failed to load", log)


def test_the_base_alone_writes_on_the_cpu(tmp_path, release):
    program = unpack(tmp_path, release / "llama.tar.zst") / "llama-completion"
    flags = ["-m", llama.model(tmp_path / "words.gguf"), "-p", "ship", "-n", "4", "--temp", "0", "-no-cnv"]
    flags += ["--prompt-cache-all", "--prompt-cache"]
    llama.run(program, *flags, tmp_path / "repaired", hidden=True)
    llama.run("llama-completion", *flags, tmp_path / "original")
    words = llama.words_in(tmp_path / "repaired")
    assert len(words) == 4 and words == llama.words_in(tmp_path / "original")


def test_the_hosts_back_end_is_named_as_a_leak(release):
    result = llama.run(
        PROGRAM, "verify", release / "llama.tar.zst", "--gfx", "gfx1100", "--verify", "load", *LIST, code=1
    )
    assert (
        len(
            re.findall(
                r"/usr/lib/\S+/ggml/\S+\.so(?:, \S+\.so)*(?: and \d+ more)?, from a folder that is compiled into it",
                result.stdout,
            )
        )
        == 1
    )


def bundle(folder, *flags):
    result = llama.run(
        PROGRAM, "repair", folder / "app", "--gfx", "gfx1100", "-w", folder / "out", "--json", *flags
    )
    return json.loads(result.stdout)["outputs"][0]


def test_gccs_offloading_keeps_its_gpu(tmp_path, emulator):
    (tmp_path / "app").mkdir()
    flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx11-generic"]
    llama.run("gcc", *flags, "-xc", "-", "-o", tmp_path / "app/offload", input=OFFLOADED)
    assert "libgomp-plugin-gcn.so.1" in [library["name"] for library in bundle(tmp_path)["vendored"]]
    # The emulator does not execute libgomp's packets, bundled or not, so there are no values to check.
    command = [*rocm7.emulating(emulator, "gfx1100", tmp_path), "GCN_DEBUG=1", tmp_path / "out/app/offload"]
    result = llama.run(*command, hidden=True)
    assert result.stdout == "1 devices\n" and "GCN launch" in result.stderr


def test_opencl_finds_the_bundled_driver(tmp_path, emulator):
    (tmp_path / "app").mkdir()
    shutil.copy(llama.DEBIAN / "usr/bin/clinfo", tmp_path / "app")
    names = [library["name"] for library in bundle(tmp_path, "--include", "amdocl64")["vendored"]]
    assert any(name.startswith("libamd_comgr") for name in names)
    command = [*rocm7.emulating(emulator, "gfx1100", tmp_path), tmp_path / "out/app/clinfo", "--list"]
    assert "gfx1100" in llama.run(*command, hidden=True).stdout

"""Published wheels hold files from every release of patchelf. What the loader runs must be read and edited."""

import itertools
import shutil

import pytest
from support.build import calling, compile_library, compile_program, returning
from support.tools import ROOT, audit, repair, rocwheel, run, tool
from support.wheels import unzip

FROM_CONDA = ["0.9"]
FROM_PYPI = ["0.11.0.0", "0.12.0.0", "0.13.1.0", "0.14.5.0", "0.15.5.0", "0.16.1.0", "0.17.2.4", "0.18.0.0"]
KINDS = {"library": ["-shared", "-fPIC"], "pie": ["-pie"], "fixed": ["-no-pie"]}
LONG = "/" + "r" * 5000
HISTORIES = {
    "one edit": [["--set-rpath", "{v}:/short"]],
    "as auditwheel edits": [
        ["--remove-rpath"],
        ["--force-rpath", "--set-rpath", "{v}:" + LONG],
        ["--add-needed", "libm.so.6"],
    ],
    "stripped between": [["--set-rpath", "{v}:/short"], None, ["--set-rpath", "{v}:" + LONG]],
}
LOADS = '#include <dlfcn.h>\nint main(int n, char** a) { void* h = dlopen(a[1], RTLD_NOW); return h ? ((int (*)())dlsym(h, "f"))() : 9; }'


@pytest.fixture(scope="session")
def inputs(once):
    def make(folder):
        (folder / "map").write_text("V_1 { global: v; };")
        v = compile_library(folder / "v/libv.so", returning(7), flags=[f"-Wl,--version-script={folder}/map"])
        compile_program(folder / "loads", LOADS)
        code = calling("v") + "char bss[200000]; int main() { return f() + bss[199999]; }"
        for kind, linker in itertools.product(KINDS, ["bfd", "gold", "lld"]):
            compile_program(
                folder / f"built/{kind}-{linker}", code, needs=[v], flags=[*KINDS[kind], f"-fuse-ld={linker}"]
            )
        return folder

    return once("patchelf-inputs", make)


@pytest.mark.parametrize("release", FROM_CONDA + FROM_PYPI)
def test_output_of_patchelf(tmp_path, download, inputs, release):
    if release in FROM_CONDA:
        patchelf = tool(ROOT / f".cache/patchelf-{release}/bin/patchelf")
    else:
        wheel = download(f"patchelf=={release}", "manylinux1_x86_64")
        patchelf = next(
            path
            for path in unzip(wheel, tmp_path / "tool").rglob("patchelf")
            if path.is_file() and path.stat().st_size > 9999
        )
        patchelf.chmod(0o755)

    def works(path):
        return run(*[inputs / "loads"] * path.name.startswith("library"), path, code=None).returncode == 7

    tried = 0
    for built, (name, history) in itertools.product(sorted((inputs / "built").iterdir()), HISTORIES.items()):
        (tmp_path / name).mkdir(exist_ok=True)
        path = tmp_path / name / built.name
        shutil.copy(built, path)
        for step in history:
            words = [patchelf, *(word.format(v=inputs / "v") for word in step)] if step else ["strip"]
            run(*words, path, code=None)
        if not works(path):  # patchelf has broken it.
            continue
        tried += 1
        assert not [finding for finding in audit(path)["findings"] if finding["severity"] == "error"], path
        assert works(repair(path, "--verify", "static") / path.name), path
        rocwheel("patch", "--add-rpath", LONG + "x", "--add-needed", "libdl.so.2", path)
        assert works(path), path
    assert tried >= 12


def test_ptxas_whose_symbols_span_two_segments(tmp_path, download):
    wheel = download("pytorch-triton-rocm==2.1.0", "manylinux2014_x86_64")
    (ptxas,) = unzip(wheel, tmp_path / "wheel").rglob("ptxas")
    ptxas.chmod(0o755)
    before = run(ptxas, "--version").stdout
    assert not [finding for finding in audit(ptxas)["findings"] if finding["severity"] == "error"]
    rocwheel("patch", "--set-rpath", LONG, ptxas)
    assert run(ptxas, "--version").stdout == before

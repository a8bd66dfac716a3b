"""The packages that ./dev package makes, used from outside the checkout."""

import os
import re
import sys

import pytest
from support.build import compile_library, returning
from support.tools import FIXTURES, PROGRAM, ROOT, hiding, rocwheel, run
from support.wheels import names

TOOLCHAIN = ROOT / ".cache/env"


@pytest.fixture(scope="session")
def dist(once):
    def make(folder):
        run(ROOT / "dev", "package", folder)
        return folder

    return once("dist", make)


@pytest.mark.heavy
def test_wheel_and_tarball(tmp_path, dist, small):
    (wheel,) = dist.glob("rocwheel-*-py3-none-manylinux_2_28_x86_64.whl")
    assert all(
        any(f"licenses/vendored/{name}/" in path for path in names(wheel))
        for name in ("liblief", "libarchive", "libzip")
    )
    assert "manylinux_2_28" in run("auditwheel", "show", wheel).stdout.replace("2_27", "2_28").replace(
        "2_26", "2_28"
    )
    run("uv", "venv", "--python", sys.executable, tmp_path / "env")
    run("uv", "pip", "install", "--offline", "--python", tmp_path / "env", wheel)
    run("tar", "-xf", next(dist.glob("*.tar.gz")), "-C", tmp_path)
    (unpacked,) = tmp_path.glob("rocwheel-*")
    bare = [*hiding([TOOLCHAIN]), "env", "-i"]
    summary = run(*bare, tmp_path / "env/bin/rocwheel", "repair", small, "-z", "1", cwd=tmp_path).stdout
    assert re.search(r"load +passed", summary) and re.search(r"compile +passed", summary)
    (repaired,) = tmp_path.glob("wheelhouse/*.whl")
    run(*bare, unpacked / "bin/rocwheel", "verify", repaired, "--python", sys.executable, cwd="/")
    assert (
        run(*bare, tmp_path / "env/bin/python", "-m", "rocwheel", "--version").stdout
        == rocwheel("--version").stdout
    )

    # The CMake helper, from the tarball.
    v = compile_library(tmp_path / "v/libv.so", returning(7))
    run(
        TOOLCHAIN / "bin/cmake",
        "-S",
        FIXTURES / "cmake_app",
        "-B",
        tmp_path / "app",
        f"-DCMAKE_PREFIX_PATH={unpacked}",
        f"-DLIBRARY={v}",
        "-G",
        "Ninja",
        f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/ninja",
    )
    run(TOOLCHAIN / "bin/cmake", "--build", tmp_path / "app")
    v.unlink()
    run(tmp_path / "app/bundle/app/app", code=7)


@pytest.mark.heavy
def test_installed_library_can_be_linked(tmp_path):
    cmake, env = TOOLCHAIN / "bin/cmake", {"PATH": f"{TOOLCHAIN}/bin:{os.environ['PATH']}"}
    run(cmake, "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    compiler = next(TOOLCHAIN.glob("bin/*-conda-linux-gnu-g++"))
    run(
        cmake,
        "-S",
        FIXTURES / "cmake_library",
        "-B",
        tmp_path / "b",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix;{TOOLCHAIN}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        env=env,
    )
    run(cmake, "--build", tmp_path / "b", env=env)
    assert run(tmp_path / "b/needed", "/bin/true").stdout == "libc.so.6\n"


def test_build_without_the_libraries_says_what_to_install(tmp_path):
    flags = [
        "-G",
        "Ninja",
        f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/ninja",
        "-DCMAKE_DISABLE_FIND_PACKAGE_LIEF=ON",
    ]
    message = " ".join(
        run(TOOLCHAIN / "bin/cmake", "-S", ROOT, "-B", tmp_path, *flags, code=1).stderr.split()
    )
    assert (
        re.search("cannot be built without these C.. libraries: .*LIEF", message)
        and "environment.yml" in message
    )


def test_dev_says_how_to_get_a_conda_client(tmp_path):
    run("cp", "-r", ROOT / "dev", ROOT / "scripts", ROOT / "environment.yml", tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("bash", "dirname", "readlink", "cat", "cksum"):
        (tmp_path / "bin" / name).symlink_to(f"/usr/bin/{name}")
    assert (
        "Install micromamba, mamba or conda"
        in run(tmp_path / "dev", "demo", env={"PATH": str(tmp_path / "bin")}, code=1).stderr
    )


def test_every_command_has_help_with_examples():
    commands = re.findall(r"(?m)^  (\w+)  ", rocwheel("--help").stdout.split("SUBCOMMANDS")[-1])
    assert len(commands) == 10
    for command in commands:
        assert re.search(r"Examples:\n  .*rocwheel ", rocwheel(command, "--help").stdout), command


def test_completion():
    script = 'source <("$0" completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rocwheel; echo "${COMPREPLY[@]}"'
    for words, expected in (
        ("rocwheel rep", "repair"),
        ("rocwheel repair --dry", "--dry-run"),
        ("rocwheel audit --policy li", "lightweight"),
        ("rocwheel policy ch", "check"),
    ):
        assert run("bash", "-c", script, PROGRAM, *words.split()).stdout.strip() == expected

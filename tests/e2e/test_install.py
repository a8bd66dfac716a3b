"""The packages that ./dev package makes, used from outside the checkout."""

import re
import sys

import pytest
from support import projects
from support.build import compile_library, returning
from support.tools import FIXTURES, PROGRAM, ROOT, hiding, only, python, rocwheel, run
from support.wheels import install, manifest, names

TOOLCHAIN = ROOT / ".cache/env"


@pytest.fixture(scope="session")
def dist(once):
    return once("dist", projects.make_packages)


@pytest.mark.heavy
def test_wheel_is_small_and_has_every_licence(dist):
    (wheel,) = dist.glob("*.whl")
    assert wheel.stat().st_size <= 11_000_000
    assert "rocwheel/py.typed" in names(wheel)
    linked = {re.search(r"/([^/]+)@", library["package"])[1] for library in manifest(wheel)["vendored"]}
    assert {"liblief", "libzip", "liblzma", "openssl"} <= linked
    folders = [f"licenses/vendored/{name}/" for name in linked - {"libgcc", "libstdcxx"}]
    folders += ["doc/rocwheel/gcc/COPYING3", "doc/rocwheel/gcc/RUNTIME.LIBRARY.EXCEPTION"]
    compiled_in = ("cli11", "libarchive", "libcapstone", "nlohmann_json", "tomlplusplus", "xxhash")
    folders += [f"doc/rocwheel/{name}/" for name in compiled_in]
    assert [folder for folder in folders if not any(folder in path for path in names(wheel))] == []


@pytest.mark.heavy
def test_hip_project_builds_through_the_back_end(tmp_path, dist):
    settings = ["-Ccmake.define.GPU_TARGETS=gfx90a", "-Crocwheel.policy=lightweight"]
    wheel = projects.build_with("build", projects.hip_project(tmp_path), dist, *settings)
    assert "manylinux" in wheel.name and manifest(wheel)["policy"]["name"] == "lightweight"
    assert int(python(install(wheel), "import montecarlo; print(montecarlo.rocrand_version())")) > 0


@pytest.mark.heavy
def test_wheel_and_tarball(tmp_path, dist, small):
    (wheel,) = dist.glob("rocwheel-*-py3-none-manylinux_2_28_x86_64.whl")
    assert "manylinux_2_28" in run("auditwheel", "show", wheel).stdout.replace("2_27", "2_28").replace(
        "2_26", "2_28"
    )
    run("uv", "venv", "--python", sys.executable, tmp_path / "env")
    run("uv", "pip", "install", "--offline", "--python", tmp_path / "env", wheel)
    run("tar", "-xf", only(dist.glob("*.tar.gz")), "-C", tmp_path)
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

    # Only the packages link libarchive statically, and each of its filters must have come along.
    compile_library(tmp_path / "tree/libw.so", returning(1))
    for suffix in ("gz", "bz2", "xz", "zst"):
        run("tar", "-caf", f"tree.tar.{suffix}", "tree", cwd=tmp_path)
        run(*bare, unpacked / "bin/rocwheel", "repair", f"tree.tar.{suffix}", cwd=tmp_path)
        assert "tree/libw.so" in run("tar", "-tf", f"wheelhouse/tree.tar.{suffix}", cwd=tmp_path).stdout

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
    assert {"repair", "audit", "verify", "patch", "completion"} <= set(commands)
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

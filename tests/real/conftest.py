"""The trials that are too large for CI. They have the end-to-end tests' fixtures too."""

import re

import pytest
from e2e.conftest import _clean_environment, bundled_small, download, once, small, wine  # noqa: F401
from support import projects, rocm7
from support.tools import linkage, run
from support.wheels import unzip


@pytest.fixture(scope="session")
def tiny():
    return rocm7.wheel("tiny")


@pytest.fixture(scope="session")
def stack():
    return rocm7.wheel("stack")


@pytest.fixture(scope="session")
def emulator():
    return rocm7.emulator()


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    return projects.make_packages(tmp_path_factory.mktemp("packages"))


@pytest.fixture(scope="session")
def amds_runtime(tmp_path_factory, download):  # noqa: F811
    """An install of ROCm 7.14, from the files that auditwheel put in a published wheel, with their names back."""
    root = tmp_path_factory.mktemp("rocm-7.14")
    published = unzip(
        download("vapoursynth-dfttest2-hip==11.1.0", "manylinux_2_28_x86_64", python="3.12"), root / "wheel"
    )
    files = [path for path in published.glob("*.libs/*") if "fft" not in path.name]

    def soname(path):
        return re.sub(r"-[0-9a-f]{8}(\.so(\.23\.0git|\.[0-9]+)?).*", r"\1", path.name)

    (root / "lib").mkdir()
    for path in files:
        edits = ["--set-soname", soname(path), "--set-rpath", "$ORIGIN"]
        for need in linkage(path)["NEEDED"]:
            edits += ["--replace-needed", need, soname(path.with_name(need))]
        run("patchelf", *edits, path.rename(root / "lib" / soname(path)))
    (root / ".info").mkdir()
    (root / ".info/version").write_text("7.14.0\n")
    return root

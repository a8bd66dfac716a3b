"""The trials that are too large for CI. They have the end-to-end tests' fixtures too."""

import pytest
from e2e.conftest import _clean_environment, bundled_small, download, once, small, wine  # noqa: F401
from support import projects, rocm7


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

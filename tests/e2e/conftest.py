import fcntl
import os
import sys

import pytest
from support import gpu
from support.tools import ROOT, repair, run


@pytest.fixture(autouse=True, scope="session")
def _clean_environment(tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(("ROCWHEEL_", "AUDITWHEEL_")) or name in (
            "LD_LIBRARY_PATH",
            "SOURCE_DATE_EPOCH",
            "CONDA_PREFIX",
            "HIP_PATH",
            "GITHUB_ACTIONS",
        ):
            del os.environ[name]
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """once(name, make) gives the path that make(folder) returned, made by whichever worker came first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def get(name, make):
        with (base / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.seek(0)
            if not (made := lock.read()):
                (base / name).mkdir(exist_ok=True)
                lock.write(made := str(make(base / name)))
        return base / made

    return get


@pytest.fixture(scope="session")
def small(once):
    return once("small", gpu.hip_wheel)


@pytest.fixture(scope="session")
def bundled_small(once, small):
    return once("bundled", lambda folder: repair(small, to=folder))


@pytest.fixture(scope="session")
def auditwheels_small(once, small):
    def make(folder):
        run(
            "auditwheel",
            "repair",
            small,
            "-w",
            folder,
            env={"PATH": f"{os.path.dirname(run('patchelf', '--version').args[0])}:/usr/bin"},
        )
        return next(folder.glob("*.whl"))

    return once("auditwheel", make)


@pytest.fixture(scope="session")
def wine(once):
    """Runs a Windows program. All tests share one prefix, which takes a while to make."""

    def make(folder):
        run("wineboot", "-i", env={"WINEPREFIX": str(folder), **quiet})
        return folder

    quiet = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    os.environ["WINEPREFIX"] = str(once("wine", make))
    return lambda *command, env=None, **options: run(
        "wine", *command, env={**quiet, **(env or {})}, input="", **options
    )


@pytest.fixture(scope="session")
def download():
    """download(requirement, *platforms) gives a published wheel, which is kept for later runs."""

    def get(requirement, *platforms, python="3.11"):
        folder = ROOT / ".cache/wheels" / requirement
        flags = [
            "--no-deps",
            "--only-binary=:all:",
            f"--python-version={python}",
            *(f"--platform={platform}" for platform in platforms),
        ]
        if not any(folder.glob("*.whl")):
            run(sys.executable, "-m", "pip", "download", *flags, "-d", folder, requirement)
        return next(folder.glob("*.whl"))

    return get

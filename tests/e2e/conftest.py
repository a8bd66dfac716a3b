import fcntl
import os
import sys

import pytest
from support import gpu, tools, windows
from support.sets import split
from support.stand_in_rocm import build_stand_in_rocm
from support.tools import ROOT, only, repair, run
from support.wheels import package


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
        return only(folder.glob("*.whl"))

    return once("auditwheel", make)


@pytest.fixture(scope="session")
def stand_in_rocm(once):
    return once("stand-in-rocm", build_stand_in_rocm)


@pytest.fixture(scope="session")
def stand_in_wheel(once, stand_in_rocm):
    """`p`, whose module tells which files of the stand-in ROCm it finds."""
    ext = only(stand_in_rocm.parent.glob("ext.*"))
    metadata = "Requires-Dist: gone; extra == 'x'\n"
    return once("stand-in-wheel", lambda folder: package(folder, "p", ext, metadata=metadata))


@pytest.fixture(scope="session")
def divided(once, stand_in_wheel, stand_in_rocm):
    """The folder of that wheel's set for three GPUs, in parts."""

    def make(folder):
        flags = ["--gfx", "gfx90a;gfx942;rdna3", "--max-size", "80kB", "--verify", "none"]
        split(stand_in_wheel, "--rocm-path", stand_in_rocm, *flags, to=folder)
        return folder

    return once("stand-in-set", make)


@pytest.fixture(scope="session")
def wine(once):
    """Runs a Windows program. All tests share one prefix, which takes a while to make."""

    def make(folder):
        run("wineboot", "-i", env={"WINEPREFIX": str(folder), **windows.QUIET})
        return folder

    windows.fix_addresses()
    os.environ["WINEPREFIX"] = str(once("wine", make))
    with windows.keeping_wine_up():
        yield windows.wine


@pytest.fixture(scope="session")
def windows_packages(once):
    return once("dist-windows", windows.make_packages)


@pytest.fixture(scope="session")
def windows_program(once, wine, windows_packages):
    """rocwheel.exe, from the zip."""
    return once("rocwheel for Windows é", lambda folder: windows.unpack_program(windows_packages, folder))


@pytest.fixture
def both(monkeypatch, windows_program):
    """From here on, repair(), audit() and the like run with both programs."""
    monkeypatch.setattr(tools, "rocwheel", windows.BothPrograms(windows_program))
    return tools.rocwheel


@pytest.fixture
def awkward(tmp_path):
    folder = tmp_path / "mes données 日本"
    folder.mkdir()
    return folder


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
        return only(folder.glob("*.whl"))

    return get

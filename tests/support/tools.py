"""Running rocwheel, and the programs that judge it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
PROGRAM = Path(os.environ.get("TEST_PROGRAM", ROOT / "build/bin/rocwheel"))
TOOLS = Path(sys.executable).parent
CONDA_ROCM = ROOT / ".cache/rocm-6.3"
LAZY_PYTHON = ROOT / ".cache/python-3.15/bin/python"
WINDOWS_PYTHON = ROOT / ".cache/python-windows/python.exe"


def lacking(what):
    """In CI a test that lacks its tool fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def only(paths):
    """The one path that a search gives. The first of several would depend on the order of a folder."""
    (path,) = paths
    return path


def is_supplied(is_there):
    """A run of chosen tests starts with no tools, and has them installed when a test first asks."""
    if not is_there() and os.environ.get("DEV_SUPPLIES_TOOLS"):
        subprocess.run(["flock", ROOT / ".cache", ROOT / "dev", "need", "test_tools"], check=True)
    return is_there()


def tool(name):
    return is_supplied(
        lambda: shutil.which(str(name), path=f"{TOOLS}:{os.environ.get('PATH', '')}")
    ) or lacking(name)


def run(*command, code=0, env=None, **options):
    """Runs a command, and checks its exit code unless `code` is None. `env` adds to ours."""
    words = [tool(command[0]), *map(str, command[1:])]
    result = subprocess.run(
        words, capture_output=True, text=True, errors="replace", env={**os.environ, **(env or {})}, **options
    )
    assert code in (None, result.returncode), (
        f"{' '.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
    )
    return result


def rocwheel(*arguments, **options):
    return run(PROGRAM, *arguments, **options)


def repair(artifact, *flags, to=None, **options):
    """Returns the output's path."""
    folder = to or Path(artifact).parent / "out"
    result = rocwheel("repair", artifact, "-w", folder, "--json", *flags, **options)
    return Path(json.loads(result.stdout)["outputs"][0]["output"])


def _refuse(artifact, *flags, code=1, **options):
    folder = Path(artifact).parent / "refused"
    result = rocwheel("repair", artifact, "-w", folder, *flags, code=code, **options)
    assert not folder.exists() or not list(folder.iterdir())
    return result


def refusal(artifact, *flags, **options):
    """Returns the message of a repair that must fail and leave nothing."""
    return _refuse(artifact, *flags, **options).stderr


def rejection(artifact, *flags, **options):
    """Returns the JSON document of such a repair."""
    return json.loads(_refuse(artifact, "--json", *flags, **options).stdout)


def refused_for(artifact, *flags, **options):
    """Returns the (code, subject) of each error that such a repair found."""
    findings = rejection(artifact, *flags, **options)["findings"]
    return {(one["code"], one["subject"]) for one in findings if one["severity"] == "error"}


def audit(artifact, *flags, **options):
    return json.loads(rocwheel("audit", artifact, "--json", *flags, **options).stdout)["artifacts"][0]


def verify(artifact, *flags, **options):
    """Returns the checks by name."""
    report = json.loads(rocwheel("verify", artifact, "--json", *flags, **options).stdout)
    assert report["ok"] == (options.get("code", 0) == 0)
    return {check["name"]: check for check in report["checks"]}


def statuses(checks):
    return " ".join(check["status"] for check in checks.values())


def python(site, code, *, wrapper=(), **options):
    """Runs code with `site`, a folder or a list of them, on the path. Returns what it printed."""
    path = ":".join(map(str, site)) if isinstance(site, list) else str(site)
    expected = options.pop("exits", 0)
    env = {"PYTHONPATH": path, **options.pop("env", {})}
    result = subprocess.run(
        [*map(str, wrapper), sys.executable, "-c", code],
        capture_output=True,
        text=True,
        env={**os.environ, **env},
    )
    assert result.returncode == expected, result.stderr
    return (result.stdout if expected == 0 else result.stderr).strip()


def call(library, function="f"):
    """What an `int f(void)` returns, in a process that loads that library alone."""
    return int(python([], f"import ctypes; print(ctypes.CDLL({str(library)!r}).{function}())"))


def readelf(path, *flags):
    result = run("readelf", "-W", *flags, path)
    assert result.stderr == ""
    return result.stdout


def linkage(path):
    """SONAME, NEEDED, RPATH and RUNPATH as readelf has them."""
    found = {"NEEDED": []}
    for tag, value in re.findall(r"\((NEEDED|SONAME|RPATH|RUNPATH)\) +[^[]*\[(.*)\]", readelf(path, "-d")):
        found[tag] = [*found[tag], value] if tag == "NEEDED" else value
    return found


def hiding(paths):
    """A command prefix under which these files are empty and these folders have nothing in them."""
    if run("unshare", "-rm", "true", code=None).returncode != 0:
        lacking("a mount namespace")
    script = 'while [ "$1" != -- ]; do if [ -d "$1" ]; then mount -t tmpfs none "$1"; else mount --bind /dev/null "$1"; fi || exit; shift; done; shift; exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, "sh", *paths, "--"]


def host_rocm():
    """Every ROCm library and data folder of this machine, and the LLVM under comgr."""
    patterns = ["libamd*", "libhip*", "libhsa*", "libroc[rsbft]*", "libMIOpen*", "libmigraphx*", "libLLVM*"]
    patterns += ["rocblas", "hipblaslt", "rocfft", "migraphx"]
    files = {
        path.resolve() for pattern in patterns for path in Path("/usr/lib").glob(f"*-linux-gnu/{pattern}")
    }
    return [*sorted(files), *Path("/opt").glob("rocm*")]


def peak_memory(*command):
    """Runs a command, and returns its peak resident size in MB."""
    # A child's peak starts at its parent's size, so a small process has to stand between.
    code = "import os, sys; _, status, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    code += "print(use.ru_maxrss); sys.exit(status != 0)"
    return int(run(sys.executable, "-Sc", code, *command).stdout.splitlines()[-1]) * 1024 / 1e6

"""The manual's first page, typed as it stands, in a new home folder. The upload goes to an index that the test starts."""

import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.tools import ROOT, run

PAGE = (ROOT / "docs/first-wheel.md").read_text()


@pytest.fixture
def index(tmp_path):
    """The address of a pypiserver that keeps its uploads in tmp_path/index."""
    run("uv", "venv", "--python", sys.executable, tmp_path / "server")
    run("uv", "pip", "install", "--python", tmp_path / "server", "pypiserver")
    (tmp_path / "index").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [tmp_path / "server/bin/pypi-server", "run", "-i", "127.0.0.1", "-p", str(port)]
    command += ["-a", ".", "-P", ".", "--disable-fallback", tmp_path / "index"]
    with subprocess.Popen(command) as server:
        while server.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        assert server.poll() is None
        yield f"http://127.0.0.1:{port}"
        server.terminate()


def test_first_page(tmp_path, packages, index):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    shutil.copytree(packages, checkout / "dist")
    first, *commands = re.findall(r"(?m)^\$ (.*)", PAGE)
    assert first == "./dev package"  # The fixture has run it.

    home = tmp_path / "home"
    home.mkdir()
    env = {
        "HOME": str(home),
        "PATH": f"{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin",
        "TWINE_REPOSITORY_URL": index,
        "TWINE_USERNAME": "tests",
        "TWINE_PASSWORD": "none",
    }
    output = run("bash", "-ec", "\n".join(commands), cwd=checkout, env=env).stdout

    (uploaded,) = (tmp_path / "index").iterdir()
    assert uploaded.read_bytes() == (home / "montecarlo/wheelhouse" / uploaded.name).read_bytes()
    assert uploaded.stat().st_size <= 100 * 2**20
    checks = r"(?m)^  (\w+) +(passed|failed|skipped) "
    assert set(re.findall(checks, output)) == set(re.findall(checks, PAGE))

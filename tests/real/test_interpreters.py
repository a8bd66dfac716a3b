"""The clean room holds under interpreters other than the tests' own."""

import platform

import pytest
from support.build import compile_library
from support.tools import ROOT, tool, verify
from support.wheels import package

USES = {
    "its own library": ("ctypes.CDLL(__path__[0] + '/libown.so')", 0),
    "the host's library": ("ctypes.CDLL(host + '/libv.so')", 1),
    "the host's module": ("sys.path.append(host); import helper", 1),
    "a module that it writes": (
        "open(host + '/made.py', 'w').close(); sys.path.append(host); import made",
        0,
    ),
}


@pytest.mark.parametrize("interpreter", ["python-3.9", "pypy-3.9"])
@pytest.mark.parametrize("use", USES)
def test_the_host_is_hidden(tmp_path, interpreter, use):
    host = compile_library(tmp_path / "host/libv.so", "").parent
    (host / "helper.py").touch()
    source, code = USES[use]
    init = {"p/__init__.py": f"import ctypes, sys; host = '{host}'; {source}"}
    own = compile_library(tmp_path / "libown.so", "")
    wheel = package(tmp_path, "p", own, extra=init, tag=f"py3-none-linux_{platform.machine()}")
    python = tool(ROOT / ".cache" / interpreter / "bin/python3")
    load = verify(wheel, "--verify", "load", "--python", python, code=code)["load"]
    assert (f"host's {host}" in load["detail"]) == bool(code)

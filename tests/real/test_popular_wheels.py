"""Wheels that millions use must pass audit and verify, and must work after a repair."""

import email
import sys
import tomllib
from pathlib import Path

import pytest
from support.tools import ROOT, audit, hiding, only, repair, run, tool, verify
from support.wheels import metadata_file

LIST = tomllib.loads(Path(__file__).with_name("popular_wheels.toml").read_text())


@pytest.fixture(scope="session")
def interpreter(once):
    """interpreter(release) gives a Python that has the wheels' requirements, and none of the tests' own."""

    def make(folder):
        run("uv", "venv", "--python", sys.executable, folder / "venv")
        python = folder / "venv/bin/python"
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *LIST["requirements"])
        return python

    return lambda release: (
        tool(ROOT / f".cache/python-{release}/bin/python") if release else once("users", make)
    )


def fetch(requirement, python):
    """The wheel that pip would choose for that interpreter. It is kept for later runs."""
    folder = ROOT / ".cache/wheels/popular" / requirement
    if not any(folder.glob("*.whl")):
        flags = ["--no-deps", "--only-binary=:all:", "-d", folder]
        run(sys.executable, "-m", "pip", "--python", python, "download", *flags, requirement)
    return only(folder.glob("*.whl"))


def use(wheel, python, works, site, hidden, **options):
    """Installs the wheel and runs its code, without the host's copy of the library `hidden`."""
    flags = ["--python", python, "--no-cache", "--offline", "--no-deps", "--target", site]
    run("uv", "pip", "install", *flags, wheel)
    wrapper = hiding([path.resolve() for path in Path("/usr/lib").glob(f"*/{hidden}")]) if hidden else []
    return run(
        *wrapper, python, "-c", f"SITE = {str(site)!r}\n{works}", env={"PYTHONPATH": str(site)}, **options
    )


def errors(wheel):
    return [found["code"] for found in audit(wheel, code=None)["findings"] if found["severity"] == "error"]


@pytest.mark.parametrize("requirement", LIST["wheels"])
def test_popular_wheel(tmp_path, interpreter, requirement):
    entry = LIST["wheels"][requirement]
    python = interpreter(entry.get("python"))
    wheel = fetch(requirement, python)
    policy = "manylinux"
    if "imported_by" in entry:
        assert errors(wheel) == []
        assert "[imported_by]" in verify(wheel, "--python", python, code=1)["load"]["detail"]
        policy = tmp_path / "stated.toml"
        lines = [f'{module} = "{importer}"' for module, importer in entry["imported_by"].items()]
        policy.write_text("\n".join(['extends = "manylinux"', "[imported_by]", *lines]))
        assert verify(wheel, "--python", python, "--policy", policy)["load"]["status"] == "passed"
    elif "lacks" in entry:
        assert entry["lacks"] in verify(wheel, "--python", python, code=1)["static"]["detail"]
        before = use(wheel, python, entry["works"], tmp_path / "before", entry["lacks"], code=1)
        assert entry["lacks"] in before.stderr
    elif "untagged" in entry:
        assert errors(wheel) == ["bad-records"]
        assert "WHEEL has no Tag" in verify(wheel, "--python", python, code=1)["static"]["detail"]
        assert "Tag" not in email.message_from_string(metadata_file(wheel, "WHEEL"))  # As pip reads it.
    else:
        assert errors(wheel) == []
        assert verify(wheel, "--python", python)["load"]["status"] == "passed"
    repaired = repair(wheel, "--policy", policy, "--python", python, to=tmp_path / "out")
    assert errors(repaired) == []
    use(repaired, python, entry["works"], tmp_path / "after", entry.get("lacks"))

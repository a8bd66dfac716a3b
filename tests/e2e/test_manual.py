"""The manual's commands and examples, as they are typed there."""

import re

import pytest
from support import gpu
from support.tools import PROGRAM, ROOT, rocwheel, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


@pytest.mark.heavy
def test_every_command_runs(tmp_path):
    wheel = gpu.hip_wheel(tmp_path / "dist", "demo")
    commands = re.findall(
        r'(?m)^(?: +- run: |repair-wheel-command = ")?(rocwheel [a-z]+ (?:.*"\$\w+".*|[^"\n]*))', MANUAL
    )
    commands = [command for command in commands if re.match("rocwheel (repair|audit|verify|policy)", command)]
    assert len(commands) > 15
    env = {
        "PATH": f"{PROGRAM.parent}:/usr/bin:/bin",
        "ROCWHEEL_PYTHON": run("python", "-V").args[0],
        "ROCWHEEL_ZIP_COMPRESSION_LEVEL": "1",
        "PYTORCH_ROCM_ARCH": "gfx90a;gfx1030",
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    for command in commands:
        run("bash", "-c", command.format(dest_dir="repaired", wheel=wheel), cwd=tmp_path, env=env)
    assert (tmp_path / "summary.md").read_text().startswith("## demo")


def test_toml_examples_are_valid(tmp_path, small):
    settings, policy, _ = re.findall(r"(?s)```toml\n(.*?)```", MANUAL)
    (tmp_path / "mine.toml").write_text(policy)
    rocwheel("policy", "check", tmp_path / "mine.toml")
    (tmp_path / "pyproject.toml").write_text(settings)
    assert "nothing for gfx942" in rocwheel("repair", small, "--dry-run", cwd=tmp_path, code=1).stderr


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_manual_names_every_flag_and_no_other():
    commands = ("repair", "audit", "verify", "show", "patch", "cache info")
    helps = "".join(rocwheel(*command.split(), "--help").stdout for command in commands)
    flags = set(re.findall(r"--[a-z][a-z-]+", helps))
    assert {flag for flag in flags if flag not in MANUAL} == set()
    typed = " ".join(re.findall(r"(?m)^(?:\$ )?rocwheel .*", MANUAL))
    assert set(re.findall(r" (--[a-z][a-z-]+)", typed)) <= flags | {"--version"}

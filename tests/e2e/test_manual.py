"""The manual's commands and examples, as they are typed there."""

import re
import shutil
import tomllib

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.util.helpers import prepare_command
from support import gpu
from support.tools import PROGRAM, ROOT, rocwheel, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)
RECIPES = (ROOT / "docs/recipes.md").read_text()


def blocks(language, text=MANUAL):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


@pytest.fixture(scope="module")
def demo(once):
    return once("demo", lambda folder: gpu.hip_wheel(folder, "demo"))


@pytest.fixture
def shell(tmp_path, demo):
    """Runs a command line in a project that has just built dist/demo-*.whl."""
    (tmp_path / "dist").mkdir()
    shutil.copy(demo, tmp_path / "dist")
    env = {
        "PATH": f"{PROGRAM.parent}:/usr/bin:/bin",
        "ROCWHEEL_PYTHON": run("python", "-V").args[0],
        "ROCWHEEL_ZIP_COMPRESSION_LEVEL": "1",
        "PYTORCH_ROCM_ARCH": "gfx90a;gfx1030",
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    return lambda command: run("bash", "-c", command, cwd=tmp_path, env=env)


@pytest.mark.heavy
def test_every_command_runs(tmp_path, shell):
    """The first page has a project of its own, and is followed in tests/real."""
    text = "".join(page.read_text() for page in PAGES if page.name != "first-wheel.md")
    commands = re.findall(r"(?m)^(?: +- run: )?(rocwheel (?:repair|audit|verify|policy) .*)", text)
    assert len(commands) > 15
    for command in dict.fromkeys(commands):
        shell(command)
    assert (tmp_path / "summary.md").read_text().startswith("## demo")


@pytest.mark.heavy
def test_cibuildwheel_finds_exactly_one_wheel(tmp_path, shell, demo):
    """tests/real takes every recipe through all of cibuildwheel's steps."""
    recipe = next(text for text in blocks("toml", RECIPES) if text.startswith("[tool.cibuildwheel"))
    (tmp_path / "pyproject.toml").write_text(recipe)
    arguments = CommandLineArguments.defaults()
    arguments.package_dir = tmp_path
    command = Options("linux", arguments, env={}).build_options("cp311-manylinux_x86_64").repair_command
    shell(prepare_command(command, wheel=demo, dest_dir=tmp_path / "repaired"))
    (wheel,) = (tmp_path / "repaired").iterdir()
    assert wheel.match("demo-1.0-cp*-manylinux*.whl")


def test_workflows_are_valid(tmp_path):
    for workflow in blocks("yaml"):
        (tmp_path / "workflow.yml").write_text(workflow)
        run("check-jsonschema", "--builtin-schema", "vendor.github-workflows", tmp_path / "workflow.yml")


def test_toml_examples_are_valid(tmp_path, small):
    examples = {text: tomllib.loads(text) for text in blocks("toml")}
    policies = [text for text, table in examples.items() if table.keys() & {"format", "extends"}]
    settings = [text for text, table in examples.items() if "rocwheel" in table.get("tool", {})]
    assert policies and settings
    for text in policies:
        (tmp_path / "mine.toml").write_text(text)
        rocwheel("policy", "check", tmp_path / "mine.toml")
    for text in settings:
        (tmp_path / "pyproject.toml").write_text(text)
        rocwheel("repair", small, "--dry-run", "--gfx", "gfx90a", cwd=tmp_path)
    (tmp_path / "pyproject.toml").write_text(next(text for text in settings if "gfx942" in text))
    assert "nothing for gfx942" in rocwheel("repair", small, "--dry-run", cwd=tmp_path, code=1).stderr


def test_links_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name}: {link}#{anchor}"


def test_manual_names_every_flag_and_no_other():
    commands = [
        *re.findall(r"(?m)^  (\w+)  ", rocwheel("--help").stdout.split("SUBCOMMANDS")[-1]),
        "cache info",
    ]
    helps = "".join(rocwheel(*command.split(), "--help").stdout for command in commands)
    flags = set(re.findall(r"--[a-z][a-z-]+", helps))
    assert {flag for flag in flags if flag not in MANUAL} == set()
    typed = "\n".join(re.findall(r"(?m)^(?:\$ )?rocwheel .*", MANUAL))
    typed = re.sub("'[^'\n]*'", "", typed)  # What is quoted is for another program.
    assert set(re.findall(r" (--[a-z][a-z-]+)", typed)) <= flags | {"--version"}

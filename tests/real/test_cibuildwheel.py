"""The manual's recipes, run by cibuildwheel's own code for Linux. Only the container is a stand-in."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path, PurePosixPath

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.platforms.linux import PythonConfiguration, build_in_container
from support import gpu
from support.tools import ROOT, run

RECIPES = re.findall(r"(?s)```toml\n(\[tool.cibuildwheel.*?)```", (ROOT / "docs/recipes.md").read_text())
EXPECTED = [
    ["demo-1.0"],
    ["demo-1.0", "demo_rocm-*", "demo_rocm_gfx1030-*", "demo_rocm_gfx906-*", "demo_rocm_gfx90a-*"],
    ["demo-1.0+rocm*[0-9]", "demo-1.0+rocm*.lw"],
]

# A back end that hands over a wheel which was built beforehand.
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """import pathlib, shutil
def build_wheel(folder, config_settings=None, metadata_directory=None):
    return pathlib.Path(shutil.copy(next(pathlib.Path().glob("*.whl")), folder)).name
"""


class StandInContainer:
    """Runs commands on this machine, with the paths that cibuildwheel makes up moved below `root`."""

    PATHS = re.compile(r"(?<![\w.-])/(project|output|tmp/cibuildwheel|constraints\.txt|cibuildwheel-ca)")
    image = "stand-in"

    def __init__(self, root, tools):
        self.root = root
        self.environment = {
            **os.environ,
            "PATH": f"{root}/bin:{tools}:/usr/bin:/bin",
            "PIPX_HOME": f"{root}/pipx",
            "PIPX_BIN_DIR": f"{root}/bin",
            "PIPX_MAN_DIR": f"{root}/man",
            "TMPDIR": str(root),
        }

    def moved(self, text):
        return self.PATHS.sub(rf"{self.root}/\1", str(text))

    def call(self, arguments, env=None, capture_output=False, cwd=None):
        variables = {name: self.moved(value) for name, value in (env or self.environment).items()}
        folder = cwd or (self.moved("/project") if (self.root / "project").exists() else self.root)
        command = ["env", *map(self.moved, arguments)]
        output = subprocess.PIPE if capture_output else None
        return subprocess.run(command, env=variables, cwd=folder, stdout=output, text=True, check=True).stdout

    def get_environment(self):
        return dict(self.environment)

    def environment_executor(self, command, environment):
        return self.call(command, environment, capture_output=True)

    def copy_into(self, source, destination):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, self.moved(destination))

    def copy_out(self, source, destination):
        shutil.copytree(self.moved(source), destination, dirs_exist_ok=True)

    def glob(self, folder, pattern):
        return [PurePosixPath(folder, path.name) for path in Path(self.moved(folder)).glob(pattern)]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A Python with the tools that the manylinux images have."""
    folder = tmp_path_factory.mktemp("image")
    run("uv", "venv", "--seed", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--python", folder, "build", "pipx")
    return folder


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return gpu.hip_wheel(tmp_path_factory.mktemp("demo"), "demo")


@pytest.mark.parametrize(
    ("recipe", "expected"), list(zip(RECIPES, EXPECTED, strict=True)), ids=["one", "split", "two"]
)
def test_recipe(tmp_path, monkeypatch, packages, image, demo, recipe, expected):
    source = tmp_path / "source"
    shutil.copytree(packages, source / "tools")
    shutil.copy(demo, source)
    (source / "backend.py").write_text(BACKEND)
    (source / "pyproject.toml").write_text(BUILD_SYSTEM + recipe)
    monkeypatch.chdir(source)
    (tmp_path / "root").mkdir()

    arguments = CommandLineArguments.defaults()
    arguments.output_dir = tmp_path / "wheelhouse"
    settings = {"CIBW_TEST_COMMAND": "python -c 'import demo; assert demo.rocrand_version() > 0'"}
    major, minor = sys.version_info[:2]
    build_in_container(
        options=Options("linux", arguments, env=settings),
        platform_configs=[
            PythonConfiguration(
                version=f"{major}.{minor}",
                identifier=f"cp{major}{minor}-manylinux_x86_64",
                path_str=str(image),
            )
        ],
        container=StandInContainer(tmp_path / "root", image / "bin"),
        container_project_path=PurePosixPath("/project"),
        container_package_dir=PurePosixPath("/project"),
        local_tmp_dir=tmp_path,
    )
    wheels = list(arguments.output_dir.iterdir())
    assert len(wheels) == len(expected)
    for pattern in expected:
        assert any(wheel.match(f"{pattern}-*-manylinux*.whl") for wheel in wheels), wheels

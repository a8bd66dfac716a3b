"""The build backend. Given a conda client, it fetches the toolchain and makes the self-contained wheel."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Whoever passes settings has a toolchain in mind, as package.py has."""
    has_conda = any(map(shutil.which, ("micromamba", "mamba", "conda")))
    if config_settings or not has_conda or sys.platform != "linux":
        return build.build_wheel(wheel_directory, config_settings, metadata_directory)
    # The installer isolates this process through these, and ./dev makes an environment of its own.
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["bash", "dev", "package", folder], env={"UNITY_BUILD": "true", **variables}, check=True
        )
        wheel = next(Path(folder).glob("*.whl"))
        shutil.copy(wheel, wheel_directory)
    return wheel.name

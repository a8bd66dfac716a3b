"""A PEP 517 back end that builds with another one, and then repairs and verifies the wheel.

[build-system]
requires = ["rocwheel", "scikit-build-core"]
build-backend = "rocwheel.build"

[tool.rocwheel]
backend = "scikit_build_core.build"
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Callable, Iterator

from rocwheel import _project
from rocwheel._options import as_flags
from rocwheel._program import run_for_json
from rocwheel._project import ConfigSettings, Settings
from rocwheel._results import Error, Output, read_output

# The hooks that are passed through, and the position of config_settings among the arguments of each.
_PASSED_THROUGH = {
    "get_requires_for_build_wheel": 0,
    "get_requires_for_build_sdist": 0,
    "get_requires_for_build_editable": 0,
    "prepare_metadata_for_build_editable": 1,
    "build_sdist": 1,
    "build_editable": 1,
}


def __getattr__(name: str) -> Callable[..., Any]:
    """Front ends ask which optional hooks exist, so we have one only if the wrapped back end does."""
    if name not in _PASSED_THROUGH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _reporting_errors():
        hook = getattr(_load_backend(), name)

    def pass_through(*arguments: Any, **keywords: Any) -> Any:
        positional = list(arguments)
        position = _PASSED_THROUGH[name]
        if position < len(positional):
            positional[position] = _project.for_backend(positional[position])
        if "config_settings" in keywords:
            keywords["config_settings"] = _project.for_backend(keywords["config_settings"])
        return hook(*positional, **keywords)

    return pass_through


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: ConfigSettings = None) -> str:
    """A repair changes tags, and may add requirements or a local version. So the metadata is known only
    once the wheel is built. That wheel is kept beside the metadata, and build_wheel hands it over."""
    with _reporting_errors():
        wheel = _make_wheel(_kept_folder(Path(metadata_directory), config_settings), config_settings)
    with zipfile.ZipFile(wheel) as archive:
        dist_info = _dist_info(archive)
        members = [name for name in archive.namelist() if name.startswith(f"{dist_info}/")]
        archive.extractall(metadata_directory, [name for name in members if name != f"{dist_info}/RECORD"])
    return dist_info


def build_wheel(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    with _reporting_errors(), tempfile.TemporaryDirectory(prefix="rocwheel-") as scratch:
        prepared = Path(metadata_directory) if metadata_directory else None
        kept = list(_kept_folder(prepared.parent, config_settings).glob("*.whl")) if prepared else []
        wheel = kept[0] if kept else _make_wheel(Path(scratch), config_settings)
        if prepared:
            _require_same_metadata(wheel, prepared)
        _deliver(wheel, Path(wheel_directory))
        return wheel.name


@contextlib.contextmanager
def _reporting_errors() -> Iterator[None]:
    """A traceback through a front end's own script would bury the message."""
    try:
        yield
    except Error as error:
        raise SystemExit(f"rocwheel: error: {error}") from error


def _load_backend() -> Any:
    name = _project.read_table().get("backend")
    if not isinstance(name, str) or not name or name.partition(":")[0] == __name__:
        raise Error(
            "pyproject.toml: [tool.rocwheel] must name the back end that builds the wheel, "
            'such as backend = "scikit_build_core.build", "setuptools.build_meta" or "mesonpy"'
        )
    module, _, attributes = name.partition(":")
    try:
        return functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise Error(
            f'pyproject.toml: the back end "{name}" cannot be loaded: {error}. '
            "Check its name, and list its package in the requires of [build-system]"
        ) from error


def _kept_folder(metadata_directory: Path, config_settings: ConfigSettings) -> Path:
    """Named after the settings, since a wheel that was built with other settings will not do."""
    digest = hashlib.sha256(json.dumps(dict(config_settings or {}), sort_keys=True).encode()).hexdigest()
    return metadata_directory / f"rocwheel-{digest[:16]}"


def _make_wheel(folder: Path, config_settings: ConfigSettings) -> Path:
    """Builds and repairs the project's wheel, and leaves it in `folder`."""
    settings = _project.for_repair(config_settings)
    repairs = _project.as_bool("rocwheel.repair", settings.pop("repair", True))
    lasting_folder = _lasting_folder(settings)
    if repairs and lasting_folder is None and _asks_for_several_wheels(settings):
        raise _several_wheels_error()

    with tempfile.TemporaryDirectory(prefix="rocwheel-") as scratch:
        wheel = Path(scratch, _load_backend().build_wheel(scratch, _project.for_backend(config_settings)))
        if not repairs:
            return _deliver(wheel, folder)
        flags = as_flags({**settings, "wheel-dir": lasting_folder or Path(scratch, "repaired")})
        outputs = [read_output(entry) for entry in run_for_json(["repair", str(wheel), *flags])["outputs"]]
        if len(outputs) > 1 and lasting_folder is None:
            raise _several_wheels_error()
        for output in outputs:
            _describe(output, output.path if lasting_folder else Path(output.path.name))
        own = next(output for output in outputs if output.role in ("whole", "main"))
        return _deliver(own.path, folder)


def _lasting_folder(settings: Settings) -> Path | None:
    """A relative `wheel-dir` will not do: front ends build in a copy of the project that they then delete."""
    folder = _project.look_up("wheel-dir", settings)
    return Path(folder) if isinstance(folder, str) and os.path.isabs(folder) else None


def _asks_for_several_wheels(settings: Settings) -> bool:
    """Asked before the build, which may take an hour."""
    policies = _project.look_up("policy", settings) or []
    several_policies = len(policies.split(",") if isinstance(policies, str) else policies) > 1
    return several_policies or _project.as_bool("split", _project.look_up("split", settings) or False)


def _several_wheels_error() -> Error:
    return Error(
        "these settings make several wheels, and a build back end can return only one. "
        'Name a folder for all of them by its absolute path, as in -Crocwheel.wheel-dir="$PWD/wheelhouse". '
        "Or ask for one wheel, with -Crocwheel.policy=NAME or -Crocwheel.split=false",
        2,
    )


def _describe(output: Output, name: Path) -> None:
    print(f"rocwheel: {name}  {output.size / 1e6:.1f} MB, policy {output.policy}")
    for check in output.checks:
        print(f"  {check.name:8}  {check.status:7}  {check.detail}")
    if output.projects:
        print(f"  Register these names before you publish it: {' '.join(output.projects)}")
    sys.stdout.flush()


def _dist_info(archive: zipfile.ZipFile) -> str:
    folders = (name.partition("/")[0] for name in archive.namelist())
    return next(folder for folder in folders if folder.endswith(".dist-info"))


def _require_same_metadata(wheel: Path, prepared: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        if archive.read(f"{_dist_info(archive)}/METADATA") != (prepared / "METADATA").read_bytes():
            raise Error(
                f"{wheel.name}: its metadata differs from what was prepared in {prepared}. "
                "Give both steps the same settings"
            )


def _deliver(wheel: Path, folder: Path) -> Path:
    """Copies a wheel into a folder, where it appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rocwheel-", dir=folder) as hidden:
        os.replace(shutil.copy(wheel, hidden), folder / wheel.name)
    return folder / wheel.name

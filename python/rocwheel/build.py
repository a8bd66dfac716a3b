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
import tarfile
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


def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    with _reporting_errors():
        name: str = _backend_hook("build_sdist")(sdist_directory, _project.for_backend(config_settings))
        _require_policies_inside(Path(sdist_directory, name))
    return name


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: ConfigSettings = None) -> str:
    """A repair changes tags, and may add requirements or a local version. So the metadata is known only
    once the wheel is built. That wheel is kept beside the metadata, and build_wheel hands it over."""
    with _reporting_errors():
        folder = _kept_folder(Path(metadata_directory), config_settings)
        # Only an installer asks an sdist for the metadata first.
        wheel = _make_wheel(folder, config_settings, installs_sdist=Path("PKG-INFO").is_file())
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
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise Error(
            f'pyproject.toml: the back end "{name}" cannot be loaded: {error}. '
            "Check its name, and list its package in the requires of [build-system]"
        ) from error


def _backend_hook(name: str) -> Any:
    hook = getattr(_load_backend(), name, None)
    if hook is None:
        raise Error(f"pyproject.toml: the back end in [tool.rocwheel] has no {name}. Check its name", 2)
    return hook


def _require_policies_inside(sdist: Path) -> None:
    """Without a file that its settings name, no installer could build from it."""
    with tarfile.open(sdist) as archive:
        held = {os.path.normpath(name.partition("/")[2]) for name in archive.getnames()}
    for policy in _project.as_list(_project.read_table().get("policy")):
        if os.path.isfile(policy) and not os.path.isabs(policy) and os.path.normpath(policy) not in held:
            sdist.unlink()
            raise Error(f"{sdist.name} lacks the policy {policy}. Add that to the files of the sdist")


def _for_one_install(settings: Settings) -> Settings:
    """An installer takes one wheel, and refuses it unless its version is the sdist's to the letter."""
    changes: Settings = {}
    if _project.as_bool("tag-version", _project.look_up("tag-version", settings) or False):
        print("rocwheel: the version gets no label, since it must stay that of the sdist", flush=True)
        changes["tag-version"] = False
    if _lasting_folder(settings) is None and _asks_for_several_wheels(settings):
        policies = _project.as_list(_project.look_up("policy", settings))
        changes.update({"split": False, "policy": policies[:1] or None, "max-size": "1000GB"})
    return changes


def _kept_folder(metadata_directory: Path, config_settings: ConfigSettings) -> Path:
    """Named after the settings, since a wheel that was built with other settings will not do."""
    digest = hashlib.sha256(json.dumps(dict(config_settings or {}), sort_keys=True).encode()).hexdigest()
    return metadata_directory / f"rocwheel-{digest[:16]}"


def _make_wheel(folder: Path, config_settings: ConfigSettings, *, installs_sdist: bool = False) -> Path:
    """Builds and repairs the project's wheel, and leaves it in `folder`."""
    settings = _project.for_repair(config_settings)
    repairs = _project.as_bool("rocwheel.repair", settings.pop("repair", True))
    if installs_sdist:
        settings.update(_for_one_install(settings))
    if not _project.look_up("rocm-path", settings):
        settings["rocm-path"] = _project.find_required_rocm()
    lasting_folder = _lasting_folder(settings)
    if repairs and lasting_folder is None and _asks_for_several_wheels(settings):
        raise _several_wheels_error()

    with tempfile.TemporaryDirectory(prefix="rocwheel-") as scratch:
        wheel = Path(scratch, _backend_hook("build_wheel")(scratch, _project.for_backend(config_settings)))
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
    several_policies = len(_project.as_list(_project.look_up("policy", settings))) > 1
    return several_policies or _project.as_bool("split", _project.look_up("split", settings) or False)


def _several_wheels_error() -> Error:
    return Error(
        "these settings make several wheels, and a build back end can return only one. "
        'Name a folder for all of them by its absolute path, as in -Crocwheel.wheel-dir="$PWD/wheelhouse". '
        "Or ask for one wheel, with -Crocwheel.policy=NAME or -Crocwheel.split=false",
        2,
    )


def _describe(output: Output, name: Path) -> None:
    lines = [f"rocwheel: {name}  {output.size / 1e6:.1f} MB, policy {output.policy}"]
    lines += [f"  {check.name:8}  {check.status:7}  {check.detail}" for check in output.checks]
    if output.projects:
        lines.append(f"  Register these names before you publish it: {' '.join(output.projects)}")
    encoding = sys.stdout.encoding or "utf-8"  # A pipe on Windows has a code page, which lacks most letters.
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)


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

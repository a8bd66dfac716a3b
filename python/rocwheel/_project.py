"""The settings of a project that builds through rocwheel.build."""

from __future__ import annotations

import difflib
import os
import re
import sys
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Union

from rocwheel._options import RepairOptions, flag_name
from rocwheel._results import Error

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ConfigSettings = Optional[Mapping[str, Union[str, List[str]]]]
Settings = Dict[str, Any]

PREFIX = "rocwheel."
TRUE_WORDS = ("true", "on", "yes", "1")
FALSE_WORDS = ("false", "off", "no", "0")


def _read_project(*keys: str) -> Settings:
    """A table of pyproject.toml. A front end calls each hook in the project's folder."""
    try:
        document = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise Error(f"pyproject.toml: this is not valid TOML in UTF-8: {error}", 2) from error
    except OSError as error:
        raise Error(f"pyproject.toml: it cannot be read: {error.strerror}", 2) from error
    table: Any = document
    for depth, key in enumerate(keys, 1):
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise Error(f"pyproject.toml: write [{'.'.join(keys[:depth])}] as a table", 2)
    return dict(table)


def read_table() -> Settings:
    return _read_project("tool", "rocwheel")


def find_required_rocm() -> str | None:
    """The site folder of AMD's packages, if the project is built with them.

    pip's isolated environment is a folder on sys.path, and no variable names it.
    """
    lines = _read_project("build-system").get("requires", [])
    is_named = any(re.match(r"(?i)\s*rocm([-_.]sdk|[^\w.-]|$)", str(line)) for line in lines)
    for site in map(os.path.abspath, sys.path):
        is_isolated = "pip-build-env-" in site
        if (is_named or is_isolated) and any(Path(site).glob("_rocm_sdk_core*")):
            return site
    return None


def for_backend(config_settings: ConfigSettings) -> ConfigSettings:
    """The config settings that are not ours. Some back ends refuse keys that they do not know."""
    if config_settings is None:
        return None
    return {key: value for key, value in config_settings.items() if not key.startswith(PREFIX)}


def for_repair(config_settings: ConfigSettings) -> Settings:
    """Our config settings, by the names of their flags."""
    known = [flag_name(keyword) for keyword in RepairOptions.__annotations__ if keyword != "dry_run"]
    known.append("repair")
    settings: Settings = {}
    for key, value in (config_settings or {}).items():
        if not key.startswith(PREFIX):
            continue
        name = flag_name(key[len(PREFIX) :])
        if name not in known:
            guesses = "".join(
                f' Did you mean "{PREFIX}{x}"?' for x in difflib.get_close_matches(name, known, 1)
            )
            raise Error(f'the config setting "{key}" is not a flag of rocwheel repair.{guesses}', 2)
        if not value:
            raise Error(f'the config setting "{key}" has no value. Write {key}=true, or {key}=VALUE', 2)
        settings[name] = value
    return settings


def look_up(name: str, settings: Settings) -> Any:
    """The value that the program will use: from config settings, the environment, or pyproject.toml."""
    if name in settings:
        return settings[name]
    return os.environ.get("ROCWHEEL_" + name.upper().replace("-", "_")) or read_table().get(name)


def as_list(value: object) -> list[str]:
    """The words of a setting that takes several. The program judges them."""
    if isinstance(value, list):
        return [str(item) for item in value]
    return str(value).split(",") if value else []


def as_bool(name: str, value: object) -> bool:
    word = str(value[-1] if value and isinstance(value, list) else value).lower()
    if word not in TRUE_WORDS + FALSE_WORDS:
        raise Error(f'the setting "{name}" is "{value}". Write true or false', 2)
    return word in TRUE_WORDS

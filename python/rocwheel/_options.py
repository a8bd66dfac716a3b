"""The commands' flags as keywords: `--wheel-dir` is `wheel_dir`, and `--from` is `from_`."""

from __future__ import annotations

import os
from typing import Any, Literal, Mapping, Sequence, TypedDict, Union

AnyPath = Union[str, "os.PathLike[str]"]
AnyPaths = Union[AnyPath, Sequence[AnyPath]]
Names = Union[str, Sequence[str]]

# These flags take one list. Any other is repeated for each of its values.
SEPARATORS = {"gfx": ",", "emulate": ",", "ldpaths": ":"}


class _SearchOptions(TypedDict, total=False):
    policy: AnyPaths | None
    gfx: Names | None
    rocm_path: AnyPath | None
    add_path: AnyPaths | None
    ldpaths: AnyPaths | None
    sysroot: AnyPath | None
    limit: Names | None
    jobs: int | None
    verbose: bool | None
    quiet: bool | None


class _CommonOptions(_SearchOptions, total=False):
    exclude: Names | None
    from_: Names | None
    allow_mixed_rocm: bool | None
    windows_runtime: Literal["bundled", "driver"] | None


class _RunOptions(TypedDict, total=False):
    python: AnyPath | None
    timeout: float | None
    emulate: Names | None
    emulator: AnyPath | None
    run_program: str | None
    virtual_gpu: bool | None


class _CheckOptions(_CommonOptions, _RunOptions, total=False):
    run: str | None
    require_gpu: bool | None
    install_requirements: bool | None


class TraceOptions(_SearchOptions, _RunOptions, total=False):
    """The flags of `rocwheel trace`."""


class VerifyOptions(_CheckOptions, total=False):
    """The flags of `rocwheel verify`."""

    verify: Literal["static", "load", "auto", "gpu"] | None


class _ShakingOptions(TypedDict, total=False):
    shake: bool | None
    keep_symbol: Names | None


class AuditOptions(_CommonOptions, _ShakingOptions, total=False):
    """The flags of `rocwheel audit` that decide what is found."""

    include: Names | None
    host: bool | None
    finished: bool | None
    python: AnyPath | None


class RepairOptions(_CheckOptions, _ShakingOptions, total=False):
    """The flags of `rocwheel repair`."""

    wheel_dir: AnyPath | None
    verify: Literal["none", "static", "load", "auto", "gpu"] | None
    dry_run: bool | None
    include: Names | None
    headers: bool | None
    add_data: Names | None
    split: bool | None
    archive: str | None
    max_size: int | str | None
    runtime_name: str | None
    auto_extra: bool | None
    debug_dir: AnyPath | None
    one_folder: bool | None
    tag_version: bool | None
    no_python_loader: bool | None
    clear_execstack: bool | None
    cache_dir: AnyPath | None
    cache_size: int | str | None
    no_cache: bool | None
    # As in auditwheel.
    plat: str | None
    only_plat: bool | None
    no_update_tags: bool | None
    lib_sdir: str | None
    strip: bool | None
    zip_compression_level: int | None
    disable_isa_ext_check: bool | None
    allow_pure_python_wheel: bool | None
    # As in delvewheel.
    no_mangle: Names | None
    no_mangle_all: bool | None
    ignore_existing: bool | None
    namespace_pkg: Names | None


def flag_name(keyword: str) -> str:
    return keyword.rstrip("_").replace("_", "-")


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """None leaves a flag out, so that the environment and pyproject.toml decide. False overrides them."""
    flags = []
    for keyword, value in options.items():
        name = flag_name(keyword)
        for word in _words(name, value):
            # After "=", a value may start with a dash, but cannot be empty.
            flags += [f"--{name}={word}"] if word else [f"--{name}", ""]
    return flags


def as_operands(artifacts: AnyPaths) -> list[str]:
    paths = [artifacts] if isinstance(artifacts, (str, os.PathLike)) else artifacts
    words = [os.fspath(path) for path in paths]
    return [os.path.join(".", word) if word.startswith("-") else word for word in words]


def _words(name: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, (int, float)):
        return [str(value)]
    if isinstance(value, (str, bytes, os.PathLike)):
        return [os.fsdecode(value)]
    words = [os.fsdecode(item) for item in value]
    return [SEPARATORS[name].join(words)] if name in SEPARATORS else words

"""The commands as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Mapping

from rocwheel._options import (
    AnyPath,
    AnyPaths,
    AuditOptions,
    RepairOptions,
    TraceOptions,
    VerifyOptions,
    as_flags,
    as_operands,
)
from rocwheel._program import run_for_json, run_for_text
from rocwheel._results import (
    AuditResult,
    DiffResult,
    Download,
    RepairResult,
    VerifyResult,
    read_all,
    read_artifact,
    read_checks,
    read_diff,
    read_output,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


def repair(artifacts: AnyPaths, **options: Unpack[RepairOptions]) -> RepairResult:
    """Bundles the libraries of one artifact or several, and verifies each result.

    The keywords are the flags of `rocwheel repair`, and are listed in RepairOptions.
    Raises Error if an artifact cannot be repaired, or if its result fails verification.
    """
    _check_keywords("repair", options, RepairOptions)
    document = run_for_json(["repair", *as_operands(artifacts), *as_flags(options)])
    return RepairResult(tuple(map(read_output, document["outputs"])), document["dry_run"], document)


def audit(
    artifacts: AnyPaths,
    *,
    check: bool = False,
    why: str | None = None,
    output: AnyPath | None = None,
    format: Literal["text", "json", "markdown", "dot", "html", "sarif"] | None = None,
    **options: Unpack[AuditOptions],
) -> AuditResult:
    """Reports what artifacts need, which GPUs they run on, and what is wrong with them.

    With `check`, a finding that is an error raises Error. With `output`, a report in `format` is also
    written to that file. The other keywords are the flags of `rocwheel audit`, listed in AuditOptions.
    """
    _check_keywords("audit", options, AuditOptions)
    if format is not None and output is None:
        raise TypeError("audit() writes a report in a format only to a file: name one with output=")
    command = ["audit", *as_operands(artifacts), *as_flags(options)]
    if output is not None:
        run_for_text([*command, *as_flags({"output": output, "format": format})])
    document = run_for_json([*command, *as_flags({"check": check})])
    answers = run_for_json([*command, *as_flags({"why": why})])["artifacts"] if why else []
    chains = tuple(tuple(chain) for answer in answers for chain in answer["chains"])
    kept_by = tuple(tuple(answer["kept_by"]) for answer in answers if answer.get("kept_by"))
    return AuditResult(tuple(map(read_artifact, document["artifacts"])), chains, document, kept_by)


def diff(
    old: AnyPath,
    new: AnyPath,
    *,
    check: bool = False,
    max_growth: float | str | None = None,
    **options: Unpack[AuditOptions],
) -> DiffResult:
    """Compares two releases, as `rocwheel audit --diff` does. `max_growth` is in per cent.

    With `check`, a regression or an error in the new release raises Error.
    """
    _check_keywords("diff", options, AuditOptions)
    flags = as_flags({"check": check, "max_growth": max_growth, **options})
    return read_diff(run_for_json(["audit", "--diff", *as_operands([old, new]), *flags]))


def verify(artifacts: AnyPaths, **options: Unpack[VerifyOptions]) -> VerifyResult:
    """Checks finished artifacts as their users' machines would.

    The keywords are the flags of `rocwheel verify`, and are listed in VerifyOptions.
    Raises Error if a check fails, or if a required one cannot run.
    """
    _check_keywords("verify", options, VerifyOptions)
    document = run_for_json(["verify", *as_operands(artifacts), *as_flags(options)])
    return VerifyResult(read_checks(document["checks"]), read_all(Download, document["downloads"]), document)


def trace(artifact: AnyPath, *, run: str | None = None, **options: Unpack[TraceOptions]) -> str:
    """Runs `run` or `run_program` with an unrepaired artifact, and returns a TOML policy for what it opened.

    The other keywords are the flags of `rocwheel trace`, and are listed in TraceOptions.
    Raises Error if the code does not run to its end.
    """
    _check_keywords("trace", options, TraceOptions)
    return run_for_text(["trace", *as_operands(artifact), *as_flags({"run": run, **options})])


def _check_keywords(function: str, options: Mapping[str, Any], known: type) -> None:
    for keyword in options:
        if keyword not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {keyword!r}")

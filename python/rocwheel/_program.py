"""Running the native program."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from rocwheel._results import Error, Finding, Json, read_all, read_checks

PROGRAM = (
    Path(__file__).resolve().parent / "bin" / ("rocwheel.exe" if sys.platform == "win32" else "rocwheel")
)
SECONDS_TO_CLEAN_UP = 10


def environment() -> dict[str, str]:
    """The program verifies with the interpreter that launched it, if that suits the wheel."""
    return {**os.environ, "ROCWHEEL_LAUNCHED_BY": sys.executable}


def _stop(process: subprocess.Popen[str]) -> None:
    """Lets it remove its partial output, which subprocess.run would not."""
    if sys.platform == "win32":
        # There, terminate() kills. If Ctrl+C is the cause, the program has had it too.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=SECONDS_TO_CLEAN_UP)
    process.terminate()
    process.communicate()


def run_for_text(arguments: Sequence[str]) -> str:
    """Returns the program's output, and logs its warnings. Raises Error if it fails."""
    with subprocess.Popen(
        [str(PROGRAM), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(),
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            output, messages = process.communicate()
        except BaseException:
            _stop(process)
            raise
    if process.returncode != 0:
        raise _failure(process.returncode, output, messages.strip())
    if messages:
        logging.getLogger("rocwheel").warning("%s", messages.rstrip())
    return output


def run_for_json(arguments: Sequence[str]) -> Json:
    document: Json = json.loads(run_for_text([*arguments, "--json"]))
    return document


def _failure(exit_code: int, output: str, messages: str) -> Error:
    try:
        document = json.loads(output)
    except ValueError:  # It was killed, or was not asked for JSON.
        document = {}
    entries = [*document.get("findings", []), *document.get("regressions", [])]
    entries += [finding for artifact in document.get("artifacts", []) for finding in artifact["findings"]]
    findings = read_all(Finding, entries)
    checks = read_checks(document.get("checks", []))

    # A failed `verify` or `audit --check` prints its usual report, in which the causes are listed.
    causes = [f"{finding.message} [{finding.code}]" for finding in findings if finding.severity == "error"]
    causes += [f"{check.name} failed: {check.detail}" for check in checks if check.status == "failed"]
    message = document.get("error", {}).get("message") or "\n".join(causes) or messages
    return Error(message or f"rocwheel ended with status {exit_code}", exit_code, findings, checks)

"""Why the package does not work on this machine, as a report to paste into a bug report."""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
from typing import Any

from . import gpus, installation, machine, trial
from .checks import Check

SETTINGS: dict[str, Any] = NotImplemented
STEERING = (
    "HIP_",
    "HSA_",
    "ROCR_",
    "ROCM_",
    "ROCWHEEL_DEVICE",
    "CUDA_VISIBLE",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
)


def _run_checks(loader: dict[str, Any]) -> list[Check]:
    """The first that fails is the likeliest cause of the rest."""
    wheels = installation.Installation(SETTINGS["distribution"], loader["sites"])
    imported, started, served, reported = trial.run(SETTINGS["loader"], has_runtime=bool(loader["runtimes"]))
    return [
        *machine.examine(SETTINGS, has_worked=started.status == "passed"),
        wheels.check_files(),
        wheels.check_stale(),
        imported,
        *wheels.check_kernels(SETTINGS["devices"], reported or [gpu.name for gpu in gpus.survey()[1]]),
        wheels.check_other_runtimes(SETTINGS),
        machine.explain_under_wsl(started, SETTINGS),
        served,
        wheels.check_leftovers(),
        *wheels.describe_shaking(),
    ]


def _make_report(loader: dict[str, Any]) -> dict[str, Any]:
    checks = _run_checks(loader)
    cause = next((check for check in checks if check.status == "failed"), None)
    return {
        "distribution": SETTINGS["distribution"],
        "version": SETTINGS["version"],
        "rocm": SETTINGS["release"] or None,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "variables": {name: value for name, value in sorted(os.environ.items()) if name.startswith(STEERING)},
        "gpus": [{"name": gpu.name, "hidden_by": gpu.hidden_by or None} for gpu in gpus.survey()[0]],
        "checks": [check._asdict() for check in checks],
        "ok": cause is None,
        "cause": cause.detail if cause else None,
        "fix": cause.fix if cause else None,
    }


def _as_text(report: dict[str, Any]) -> str:
    rocm = f" with ROCm {report['rocm']}" if report["rocm"] else ""
    lines = [
        f"{report['distribution']} {report['version']}{rocm}, Python {report['python']}, {report['system']}"
    ]
    lines += [f"  {name}={value}" for name, value in report["variables"].items()]
    lines += ["  {name:10}{status:9}{detail}".format(**check) for check in report["checks"]]
    if report["ok"]:
        lines.append("Nothing wrong was found.")
    else:
        lines += [f"Cause: {report['cause']}", f"Fix: {report['fix']}"]
    # A path or a message must not steer the terminal, or be lost to its encoding.
    text = "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def main(loader: dict[str, Any]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"python -m {SETTINGS['loader']}",
        description=f"Say what keeps {SETTINGS['distribution']} from working. Exit with 0 if nothing does.",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    as_json = parser.parse_args().json
    report = _make_report(loader)
    print(json.dumps(report, indent=2) if as_json else _as_text(report))
    return 0 if report["ok"] else 1

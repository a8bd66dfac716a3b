"""Carries the probe inside the user's interpreter: imports the wheel's modules, then hands over."""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import site
import sys
import traceback

with open(os.environ["ROCWHEEL_PROBE_JOB"], "rb") as job_file:
    FIELDS = [os.fsdecode(field) for field in job_file.read().split(b"\0")]


def values(key: str) -> list[str]:
    return [value for name, value in zip(FIELDS[::2], FIELDS[1::2]) if name == key]


def report(key: str, value: str) -> None:
    with open(os.environ["ROCWHEEL_PROBE_EVENTS"], "ab") as events:
        events.write(f"{key}\0{value.replace(chr(0), '')}\0".encode(errors="backslashreplace"))


def is_own(module: str) -> bool:
    """Whether it would lie in one of the wheel's regular packages. A namespace is shared with others."""
    steps = module.split(".")
    folders = [os.path.join(values("site")[0], *steps[: n + 1]) for n in range(len(steps))]
    return module in values("import") or any(
        glob.glob(glob.escape(folder) + "/__init__.*") for folder in folders
    )


def is_unmet(error: BaseException) -> bool:
    """Whether this environment lacks something, as opposed to the wheel being broken."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return not is_own(error.name)
    return hasattr(error, "rocwheel_unmet")


def attempt(step: str, code: str | None = None, module: str = "") -> None:
    report("step", step)
    try:
        if code is None:
            importlib.import_module(module)
            if module not in values("borrows"):
                report("imported", module)
        else:
            exec(compile(code, "<--run>", "exec"), {"__name__": "__main__"})
    except BaseException as error:
        if code is not None and isinstance(error, SystemExit) and not error.code:
            return
        traceback.print_exc()
        kind = "unmet" if code is None and is_unmet(error) else "fail"
        report(kind, f"{step}: {type(error).__name__}: {error}")


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1])
    folder = values("site")[0]
    sys.path[0] = folder
    site.addsitedir(folder)
    for code in values("code"):
        attempt("the --run code", code=code)
    for module in values("import"):
        attempt("import " + module, module=module)
    for loader in values("borrows") if not values("code") else []:
        if loader not in sys.modules and not values("import"):
            attempt("import " + loader, module=loader)
        for _, message in getattr(sys.modules.get(loader), "UNMET", [])[:1]:
            report("unmet", message)
    probe.rocwheel_probe_check()
    probe.rocwheel_probe_finish()


main()

"""Carries the probe inside the user's interpreter: imports the wheel's modules, then hands over."""

from __future__ import annotations

import ctypes
import glob
import importlib
import importlib.machinery
import os
import re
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
    starts = [os.path.join(SITE, *steps[: n + 1], "__init__") for n in range(len(steps))]
    files = [start + suffix for start in starts for suffix in importlib.machinery.all_suffixes()]
    return module in values("import") or any(map(os.path.isfile, files))


def requirements() -> list[str]:
    """Those that always apply, spelled as modules."""
    names = []
    for path in glob.glob(os.path.join(glob.escape(SITE), "*.dist-info", "METADATA")):
        with open(path, encoding="utf-8", errors="replace") as file:
            names += re.findall(r"(?im)^Requires-Dist: *([\w.-]+)(?!.*extra *==)", file.read())
    return [re.sub(r"[.-]", "_", name).lower() for name in names]


class Misses:
    """The last finder, which hears of each module that no other has."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.names.add(name.lower())


SITE = values("site")[0]
MISSES = Misses()


def unmet(error: BaseException) -> str | None:
    """What this environment lacks, if the error comes from that and not from a broken wheel."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return None if is_own(error.name) else str(error)
    if hasattr(error, "rocwheel_unmet"):
        return str(error)
    # C code puts an error of its own in place of Python's. NumPy's does so, declared or not.
    absent = [name for name in [*requirements(), "numpy"] if name in MISSES.names]
    return (
        f"it asked for {absent[0]}, which is not installed"
        if absent and isinstance(error, ImportError)
        else None
    )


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
        lines = traceback.format_exc().splitlines(keepends=True)
        sys.stderr.writelines(line for line in lines if "<frozen importlib" not in line)
        lack = unmet(error) if code is None else None
        report("fail" if lack is None else "unmet", f"{step}: {type(error).__name__}: {lack or error}")


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1])
    sys.path[0] = SITE
    site.addsitedir(SITE)
    sys.meta_path.append(MISSES)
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

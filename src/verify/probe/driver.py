"""Carries the probe inside the user's interpreter: imports the wheel's modules, then hands over."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import importlib
import importlib.machinery
import os
import re
import site
import sys
import traceback
from typing import Any


def read_fields(variable: str) -> list[str]:
    with open(os.environ[variable], "rb") as file:
        return [os.fsdecode(field) for field in file.read().split(b"\0")]


JOB = read_fields("ROCWHEEL_PROBE_JOB")


def values(key: str, fields: list[str] = JOB) -> list[str]:
    return [value for name, value in zip(fields[::2], fields[1::2]) if name == key]


def report(key: str, value: str) -> None:
    with open(os.environ["ROCWHEEL_PROBE_EVENTS"], "ab") as events:
        events.write(f"{key}\0{value.replace(chr(0), '')}\0".encode(errors="backslashreplace"))


def is_own(module: str) -> bool:
    """Whether it would lie in one of the wheel's regular packages. A namespace is shared with others."""
    steps = module.split(".")
    starts = [os.path.join(SITE, *steps[: n + 1], "__init__") for n in range(len(steps))]
    files = [start + suffix for start in starts for suffix in importlib.machinery.all_suffixes()]
    return module in values("import") + values("module") or any(map(os.path.isfile, files))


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


def note_other_distributions(event: str, arguments: tuple[Any, ...]) -> None:
    """Tells the guard what another distribution opens through ctypes, which is that one's own affair."""
    if event != "ctypes.dlopen" or not arguments[0]:
        return
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))]
    # These open a library for whoever calls them. A repair's loader may stand in front of ctypes.
    helpers = ("/ctypes/", "ctypeslib", "/_rocwheel_")
    caller = next((file for file in files if not any(helper in file for helper in helpers)), "")
    if os.path.isabs(caller) and caller != __file__ and not caller.startswith(SITE + os.sep):
        name = os.path.basename(os.fsdecode(arguments[0]))
        with contextlib.suppress(OSError):
            os.mkdir(os.path.join(os.environ["ROCWHEEL_PROBE_OTHERS"], name))


def is_loaded(library: str) -> bool:
    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def loaders_unmet() -> list[str]:
    """What the loaders that a repair added could not find."""
    loaders = [sys.modules.get(name) for name in values("borrows")]
    return [message for loader in loaders for _, message in getattr(loader, "UNMET", [])]


def causes(error: BaseException) -> list[BaseException]:
    """The error, and those that it was raised from or in the handling of."""
    chain = [error]
    while True:
        earlier = chain[-1].__cause__ or chain[-1].__context__
        if earlier is None or earlier in chain:
            return chain
        chain.append(earlier)


def unmet(error: BaseException) -> str | None:
    """What this environment lacks, if the error comes from that and not from a broken wheel."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return None if is_own(error.name) else str(error)
    # A package may wrap the loader's error in any way, so what the loaders sought in vain decides.
    lacks = [str(cause) for cause in causes(error) if hasattr(cause, "rocwheel_unmet")] + loaders_unmet()
    sought = {value.split("\n")[0] for value in values("sought", read_fields("ROCWHEEL_PROBE_EVENTS"))}
    lacks += [
        f"{library} is to come from outside, and this machine does not have it"
        for library in sorted(sought)
        if not is_loaded(library)
    ]
    # C code puts an error of its own in place of Python's. NumPy's does so, declared or not.
    if isinstance(error, ImportError):
        absent = [name for name in [*requirements(), "numpy"] if name in MISSES.names]
        lacks += [f"it asked for {name}, which is not installed" for name in absent]
    return lacks[0] if lacks else None


def is_from_ctypes(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return isinstance(error, OSError) and bool(frames) and frames[-1].filename == ctypes.__file__


def is_about_order(error: BaseException) -> bool:
    """Whether a package has looked at sys.modules, and refused because only another is meant to import it."""
    frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
    is_deliberate = type(error) is ImportError and error.name is None and len(causes(error)) == 1
    return is_deliberate and {"sys", "modules"} <= set(frame.f_code.co_names) and "import" in str(error)


def is_from_dlopen(error: BaseException) -> bool:
    return is_from_ctypes(error) or (isinstance(error, ImportError) and ".so" in (error.path or ""))


def describe(error: BaseException) -> str:
    """On one line. Where the package wraps the loader's error in its own, it is the loader's."""
    cause = next(filter(is_from_dlopen, reversed(causes(error))), error)
    return f"{type(cause).__name__}: {' '.join(str(cause).split())[:1000]}"


def print_traceback() -> None:
    lines = traceback.format_exc().splitlines(keepends=True)
    sys.stderr.writelines(line for line in lines if "<frozen importlib" not in line)


def run_code(code: str) -> None:
    report("step", "\nthe --run code")
    try:
        exec(compile(code, "<--run>", "exec"), {"__name__": "__main__"})
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            print_traceback()
            report("fail", f"\nthe --run code: {describe(error)}")


def import_module(module: str, *, is_entry: bool) -> bool:
    """An entry is what a user imports. Any other module may work only when its own package imports it."""
    report("step", f"\nimport {module}")
    try:
        importlib.import_module(module)
    except BaseException as error:
        lack = unmet(error)
        if is_entry and lack is not None:
            report("unmet", f"import {module}: {lack}")
        elif (is_entry and not is_about_order(error)) or (lack is None and is_from_ctypes(error)):
            print_traceback()
            report("import-error", f"{module}\n{describe(error)}")
        else:
            report("import-note", f"{module}\n{describe(error)}")
        return False
    if module not in values("borrows"):
        report("imported", module)
    return True


def import_all() -> None:
    entries = values("import") or values("borrows")
    failed = [entry for entry in entries if not import_module(entry, is_entry=True)]
    for module in values("module"):
        if module not in entries and not any(module.startswith(entry + ".") for entry in failed):
            import_module(module, is_entry=False)


def open_back_end(path: str) -> None:
    """As the package would, so that a repair's loader sees it. Any other error is for the probe to report."""
    for module in values("provider-module"):
        import_module(module, is_entry=False)
    report("step", f"{path}\ndlopen {path}")
    try:
        ctypes.CDLL(path)
    except OSError as error:
        if hasattr(error, "rocwheel_unmet"):
            report("unmet", str(error))


def judge_provider(description: str, folders: str, *libraries: str) -> bool:
    """Whether another wheel that is to lend these libraries is installed, and has them."""
    roots = [glob.escape(os.path.abspath(root)) for root in sys.path]
    patterns = [os.path.join(root, folder) for root in roots for folder in folders.split(":")]
    found = [folder for pattern in patterns for folder in glob.glob(pattern)]
    held = {name for folder in filter(os.path.isdir, found) for name in os.listdir(folder)}
    # PyTorch ships libfoo.so.6 as libfoo.so.
    lacking = [name for name in libraries if not held & {name, re.sub(r"\.so\..*", ".so", name)}]
    lacking = [name for name in lacking if not is_loaded(name)]
    # The wheel may put files of its own into the provider's folder.
    installed = [folder for folder in found if not folder.startswith(SITE + os.sep)]
    # Another build of it may be meant for another back end.
    if lacking and installed and not values("back-end"):
        report("provider-lacks", "\n".join([description, installed[0], *lacking]))
    elif lacking:
        report("unmet", f"{lacking[0]} is to come from {description}, which is not installed")
    return not lacking


def main() -> None:
    probe = ctypes.CDLL(sys.argv[1])
    sys.path[0] = SITE
    site.addsitedir(SITE)
    sys.meta_path.append(MISSES)
    if hasattr(sys, "addaudithook"):  # Since Python 3.8.
        sys.addaudithook(note_other_distributions)
    for code in values("code"):
        run_code(code)
    if not values("code"):
        import_all()
        provided = [judge_provider(*provider.split("\n")) for provider in values("provider")]
        for path in values("back-end") if all(provided) else []:
            open_back_end(path)
        for message in loaders_unmet()[:1]:
            report("unmet", message)
        # Without what the environment lacks, the libraries that were to be preloaded are not there either.
        is_stopped = values("borrows") and values("unmet", read_fields("ROCWHEEL_PROBE_EVENTS"))
        if all(provided) and not is_stopped:
            probe.rocwheel_probe_check()
    probe.rocwheel_probe_finish()


main()

"""Added by rocwheel: loads the libraries that this distribution's extension modules need.

A library that is already loaded is found by its name, wherever its file lies. ctypes, glob and re
are imported only where they are used, since they take longer than all the rest.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
SITE = os.path.dirname(os.path.abspath(__file__))
SYSTEM_SEARCH = "<loader>"
UNMET: list[tuple[dict[str, Any], str]] = []  # Each library that was not found, and what to say of it.
_handles: list[object] = []


def _add_folder(folder: str) -> None:
    if sys.platform == "win32":
        _handles.append(os.add_dll_directory(folder))


def _open(path: str) -> None:
    import ctypes

    _handles.append(ctypes.CDLL(path))


def _is_loaded(name: str) -> bool:
    import ctypes

    if sys.platform == "win32":
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(name))
    try:
        _handles.append(ctypes.CDLL(name, os.RTLD_NOLOAD))
    except OSError:
        return False
    return True


def _expand(patterns: list[str]) -> list[str]:
    """The folders that exist, in order; among those that one pattern matches, the newest first."""
    import glob
    import re

    folders = []
    for pattern in patterns:
        if pattern == SYSTEM_SEARCH:
            folders.append(pattern)
            continue
        roots = [SITE, *sys.path]
        if pattern.startswith("$"):
            variable, _, pattern = pattern[1:].partition("/")
            roots = [os.environ[variable]] if os.environ.get(variable) else []
        for root in roots:
            matches = glob.glob(os.path.join(glob.escape(os.path.abspath(root)), pattern))
            folders += sorted(matches, key=lambda path: [-int(n) for n in re.findall(r"[0-9]+", path)])
    return list(dict.fromkeys(folders))


def _bare(name: str) -> str:
    import re

    return re.sub(r"\.so\..*", ".so", name)


def _file_in(folder: str, name: str) -> str | None:
    if folder == SYSTEM_SEARCH:
        return name
    # PyTorch ships libfoo.so.6 as libfoo.so. In an install that name is a link, to any version.
    exact, bare = os.path.join(folder, name), os.path.join(folder, _bare(name))
    if os.path.isfile(exact):
        return exact
    return bare if os.path.isfile(bare) and not os.path.islink(bare) else None


def _load_from(folder: str, libraries: list[dict[str, Any]], errors: dict[str, str]) -> None:
    """Loads what this folder has, if it has anything that is still required."""
    files = {
        library["name"]: _file_in(folder, library["name"])
        for library in libraries
        if (library["required"] or folder != SYSTEM_SEARCH) and not _is_loaded(library["name"])
    }
    if not any(library["required"] and files.get(library["name"]) for library in libraries):
        return
    if folder != SYSTEM_SEARCH:
        _add_folder(folder)
    for name, path in files.items():
        try:
            if path:
                _open(path)
                errors[name] = f"{path} is another version"
        except OSError as error:
            if not str(error).startswith((name + ":", "Could not find module '" + name)):
                errors[name] = str(error)


def _explain(provider: dict[str, Any], library: dict[str, Any], folders: list[str], error: str) -> str:
    import glob

    places = [folder for folder in folders if folder != SYSTEM_SEARCH]
    if SYSTEM_SEARCH in folders:
        places += [
            *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
            *glob.glob("/usr/lib/*-gnu"),
            "/usr/lib64",
        ]
    pattern = glob.escape(_bare(library["name"])) + ".[0-9]"
    others = [
        path for place in places if place for path in glob.glob(os.path.join(glob.escape(place), pattern))
    ]
    others = [path for path in others if os.path.basename(path) != library["name"]]
    origin = [f"ROCm {SETTINGS['release']}"] if SETTINGS["release"] and library["package"] else []
    origin += [f"package {library['package']}"] if library["package"] else []
    cause = error or (f"only another version was found: {others[0]}" if others else "it was not found")
    needed = library["name"] + (f" ({', '.join(origin)})" if origin else "")
    needs = f"{SETTINGS['distribution']} needs {needed} from {provider['description']}"
    index = f" The index is {provider['index']}" if provider["index"] else ""
    return f"{needs}, but {cause}. {provider['advice']}.{index}"


def _unmet(message: str, kind: type[Exception] = ImportError) -> Exception:
    error = kind(message)
    error.__dict__["rocwheel_unmet"] = True  # Tells rocwheel verify that this machine is what falls short.
    return error


def _obstacle(module: str) -> str:
    messages = [
        text for library, text in UNMET if module in library["modules"] and not _is_loaded(library["name"])
    ]
    back_ends = [back_end for back_end in SETTINGS["back_ends"] if module in back_end["modules"]]
    return next(filter(None, [*messages, *map(_prepare, back_ends)]), "")


def check(module: str) -> None:
    if _obstacle(module):
        raise _unmet(_obstacle(module))


class _Guard:
    """Fails the import of just those modules that lack a library. The rest of the package may be of use."""

    def find_spec(self, name: str, *_: object) -> Any:
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader) if _obstacle(name) else None

    def create_module(self, spec: Any) -> None:
        raise _unmet(_obstacle(spec.name))

    def exec_module(self, module: object) -> None:
        """Never reached, but Python asks that a loader have it."""


def _borrow(provider: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Loads a provider's libraries. Returns those that it could not, as UNMET has them."""
    waiting = [library for library in provider["libraries"] if library["required"]]
    if provider["module"]:
        try:
            importlib.import_module(provider["module"])
        except ModuleNotFoundError as error:
            needs = f"{SETTINGS['distribution']} needs {provider['description']}"
            return [(library, f"{needs}, but {error}. {provider['advice']}.") for library in waiting]
    folders = _expand(provider["folders"])
    errors: dict[str, str] = {}
    while waiting:  # One library may need another that comes later, or from a later folder.
        for folder in folders:
            _load_from(folder, provider["libraries"], errors)
        still = [library for library in waiting if not _is_loaded(library["name"])]
        if len(still) == len(waiting):
            break
        waiting = still
    return [
        (library, _explain(provider, library, folders, errors.get(library["name"], "")))
        for library in waiting
    ]


def _prepare(back_end: dict[str, Any]) -> str:
    """Loads what a back end borrows. Returns what it lacks, if anything."""
    messages = [message for provider in back_end["providers"] for _, message in _borrow(provider)]
    return messages[0] if messages else ""


def _prepare_when_opened() -> None:
    """Only the package knows which back end it will open, and a process can hold only one ROCm."""
    import ctypes

    by_path = {
        os.path.realpath(os.path.join(_site_of(file), file)): back_end
        for back_end in SETTINGS["back_ends"]
        for file in back_end["files"]
    }
    open_library = ctypes.CDLL.__init__

    def prepare_and_open(self: ctypes.CDLL, name: Any, *args: Any, **kwargs: Any) -> None:
        back_end = by_path.get(os.path.realpath(os.fsdecode(name))) if name else None
        lack = _prepare(back_end) if back_end else ""
        try:
            open_library(self, name, *args, **kwargs)
        except OSError as error:
            if not lack:
                raise
            raise _unmet(lack, OSError) from error

    ctypes.CDLL.__init__ = prepare_and_open  # type: ignore[method-assign]


def _site_of(path: str) -> str:
    """The site folder that holds an installed file, which may be in another wheel of a set."""
    sites = (os.path.abspath(site) for site in [SITE, *sys.path])
    return next((site for site in sites if os.path.exists(os.path.join(site, path))), SITE)


def _without_spaces(folder: str) -> str:
    """Another name for a folder, for a list of options that is split at every space."""
    if sys.platform == "win32" or len(folder.split()) == 1:
        return folder
    return f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"


def _set_variable(variable: dict[str, Any]) -> None:
    site = variable.get("site") or _site_of(variable["marker"])
    is_options = variable["appends"] and not variable["is_path_list"]
    value = variable["value"].replace("{site}", _without_spaces(site) if is_options else site)
    own = os.environ.get(variable["name"], "")
    if not own:
        os.environ[variable["name"]] = value
    elif variable["appends"] and value not in own:
        os.environ[variable["name"]] = f"{own} {value}" if is_options else value + os.pathsep + own


def _load() -> None:
    for module in SETTINGS["first_imports"]:
        importlib.import_module(module).amend(SETTINGS)  # It may make the paths absolute, and add to them.
    for variable in SETTINGS["variables"]:
        _set_variable(variable)
    for folder in SETTINGS["folders"]:
        _add_folder(os.path.normpath(os.path.join(SITE, folder)))
    for provider in SETTINGS["providers"]:
        UNMET.extend(_borrow(provider))
    for back_end in SETTINGS["back_ends"]:
        if back_end["at_import"]:
            _prepare(back_end)
    if SETTINGS["back_ends"]:
        _prepare_when_opened()
    if UNMET and not SETTINGS["has_modules"]:
        raise _unmet(UNMET[0][1])
    if UNMET or any(back_end["modules"] for back_end in SETTINGS["back_ends"]):
        sys.meta_path.insert(0, _Guard())
    for path in SETTINGS["preloads"]:
        # A process must not get a second runtime, and what is preloaded may need what is unmet.
        if not UNMET and not _is_loaded(os.path.basename(path)):
            _open(os.path.normpath(os.path.join(_site_of(path), path)))


_load()

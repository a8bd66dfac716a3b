"""Added by rocwheel: loads the libraries that this distribution's extension modules need.

A library that is already loaded is found by its name, wherever its file lies. glob and re are
imported only where they are used, since they take longer than all the rest. Where there is a
support package, running this module with python -m diagnoses the install.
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
LONGEST_VARIABLE = 32_000  # On Windows.
UNMET: list[tuple[dict[str, Any], str]] = []  # Each library that was not found, and what to say of it.
# The settings of every such module in the process, by its distribution.
LOADERS: dict[str, dict[str, Any]] = sys.__dict__.setdefault("_rocwheel_loaders", {})
_handles: list[object] = []


def _list_sites() -> list[str]:
    """sys.path may hold anything, and a relative entry leads nowhere once the working folder is deleted."""
    sites = [SITE]
    for entry in sys.path:
        try:
            sites += [os.path.abspath(entry)] if isinstance(entry, str) and "\0" not in entry else []
        except OSError:
            continue
    return list(dict.fromkeys(sites))


def _naming_diagnosis(message: str) -> str:
    """A command that mends it stays at the end, from where it is copied."""
    cause, run, command = message.partition(". Run: ")
    hint = f" (for a diagnosis: python -m {__name__})" if SETTINGS["support"] else ""
    return f"{cause}{hint}{run}{command}"


def _add_folder(folder: str) -> None:
    """An import and ctypes search the added folders, and a plain LoadLibrary searches PATH.

    A frozen program may have no such folder, since its DLLs are beside it.
    """
    if sys.platform != "win32" or not os.path.isdir(folder):
        return
    _handles.append(os.add_dll_directory(folder))
    if len(os.environ.get("PATH", "")) + len(folder) < LONGEST_VARIABLE:
        _set_variable({"name": "PATH", "value": "{site}", "site": folder, "appends": 1, "is_path_list": 1})


def _open(path: str) -> None:
    import ctypes

    _handles.append(ctypes.CDLL(path))


def is_loaded(path: str) -> bool:
    import ctypes

    name = os.path.basename(path)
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
        roots = _list_sites()
        if pattern.startswith("$"):
            variable, _, pattern = pattern[1:].partition("/")
            # What another package has set leads into that package's own files.
            root = "" if f"_ROCWHEEL_SET_{variable}" in os.environ else os.environ.get(variable, "")
            roots = [os.path.abspath(root)] if os.path.isdir(root) else []
        for root in roots:
            matches = glob.glob(os.path.join(glob.escape(root), pattern))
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
        if (library["required"] or folder != SYSTEM_SEARCH) and not is_loaded(library["name"])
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


def _ask_neighbours(question: str, *arguments: str) -> str:
    """What another package in this process has to do with a failure; "" if nothing."""
    if not SETTINGS["support"] or not SETTINGS["shared"]:
        return ""
    answer: str = getattr(importlib.import_module(SETTINGS["support"] + ".neighbours"), question)(
        SETTINGS, *arguments
    )
    return answer


def _explain_series(provider: dict[str, Any]) -> str:
    """What to say if the provider is of another series than the one that this package was built on."""
    name, series = provider["module"], provider["series"]
    version = str(getattr(sys.modules.get(name), "__version__", series))
    if not series or version.replace("+", ".").split(".")[:2] == series.split("."):
        return ""
    built = f"{SETTINGS['distribution']} was built on {name} {series}, and this is {name} {version}"
    return f"{built}. Install {name}=={series}.*, or a build of {SETTINGS['distribution']} for this {name}"


def _add_blame(error: Exception, blame: str) -> None:
    if blame and not hasattr(error, "rocwheel_blame"):
        error.__dict__["rocwheel_blame"] = blame
        error.args = (f"{error}. {blame}",)
        if isinstance(error, ImportError):
            error.msg = error.args[0]


def _name_shaking(error: Exception) -> None:
    """Says so if the symbol that was not found is one that --shake took from this package."""
    name = str(error).partition("undefined symbol: ")[2].partition(",")[0]
    if not name or not SETTINGS["shaking_record"]:
        return
    if "removed" not in SETTINGS:
        import contextlib
        import glob
        import json

        SETTINGS["removed"] = {}
        for path in glob.glob(os.path.join(glob.escape(SITE), SETTINGS["shaking_record"])):
            with contextlib.suppress(OSError, ValueError, KeyError), open(path, "rb") as file:
                for library in json.load(file)["shaken"]:
                    SETTINGS["removed"].update(dict.fromkeys(library["removed_exports"], library["name"]))
    if name in SETTINGS["removed"]:
        removal = (
            f"rocwheel --shake removed it from the {SETTINGS['removed'][name]} of {SETTINGS['distribution']}"
        )
        _add_blame(error, f"{removal}, whose makers can keep it with --keep-symbol {name}")


def _name_neighbour(error: Exception, *, is_ours: bool) -> None:
    """The system's loader says what it missed, and not which package's library is in the way."""
    _name_shaking(error)
    _add_blame(
        error,
        "".join(map(_explain_series, SETTINGS["providers"])) or _ask_neighbours("explain_own_failure")
        if is_ours
        else _ask_neighbours("explain_other_failure", str(error)),
    )


def _refuse_unfit_copy(kind: type[Exception]) -> None:
    """Another package's copy of a library would load without complaint, and crash at its first kernel."""
    if any(other["is_unfit"] for other in LOADERS.values() if other is not SETTINGS):
        blame = _ask_neighbours("find_unfit_copy")
        if blame:
            raise kind(blame)


def _refuse_older_runtime(path: str, kind: type[Exception], *, is_ours: bool) -> None:
    """An older HIP loads on the HSA runtime of a newer one without complaint, and then finds no GPU."""
    is_pythons_own = "lib-dynload" in path  # The explanation itself imports some of these.
    if is_pythons_own or not SETTINGS["shared"] or not os.path.exists("/proc/self/maps"):
        return
    with open("/proc/self/maps", "rb") as maps:
        endings = {rest[:2].rstrip(b". \n") for rest in maps.read().split(b"/libamdhip64.so.")[1:]}
    majors = {int(ending) for ending in endings if ending.isdigit()}
    if len(majors) > 1:
        question = "explain_own_older_runtime" if is_ours else "explain_other_older_runtime"
        blame = _ask_neighbours(question, path, str(min(majors)))
        if blame:
            raise kind(blame)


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
    blame = _ask_neighbours("explain_own_failure") if error else ""
    if blame:
        return f"{needs}, but {error}. {blame}"
    index = f" The index is {provider['index']}" if provider["index"] else ""
    return f"{needs}, but {cause}. {provider['advice']}.{index}"


def _error(message: str, kind: type[Exception] = ImportError) -> Exception:
    error = kind(_naming_diagnosis(message))
    error.__dict__["rocwheel_cause"] = message
    if all(message != lack["message"] for lack in SETTINGS["lacks"]):
        # Tells rocwheel verify that this machine is what falls short.
        error.__dict__["rocwheel_unmet"] = True
    return error


def _lacked_wheel(kind: str, name: str) -> str:
    """What to say of one of the "modules" or "files" that needs another wheel of the set, and lacks it."""
    return next((lack["message"] for lack in SETTINGS["lacks"] if name in lack[kind]), "")


def _lacked_library(kind: str, name: str) -> str:
    """The same for a provider's library, which may have been loaded since."""
    return next(
        (text for library, text in UNMET if name in library[kind] and not is_loaded(library["name"])), ""
    )


def _lack_of(kind: str, name: str) -> str:
    back_ends = (back_end for back_end in SETTINGS["back_ends"] if name in back_end[kind])
    return (
        _lacked_wheel(kind, name)
        or _lacked_library(kind, name)
        or next(filter(None, map(_prepare, back_ends)), "")
    )


def list_troubles() -> list[str]:
    """For the diagnosis. One back end that has its libraries is enough, and only that one is loaded."""
    troubles = [lack["message"] for lack in SETTINGS["lacks"]] + [message for _, message in UNMET]
    if SETTINGS["back_ends"] and all(map(_prepare, SETTINGS["back_ends"])):
        troubles.append(_prepare(SETTINGS["back_ends"][-1]))
    return troubles + list(SETTINGS["warnings"])


def _watch_extension_modules() -> None:
    """Fails the import of just those modules that lack a library. The rest of the package may be of use.

    A finder would not do: Python holds its global import lock while it asks one, and a provider may have
    to be imported.
    """
    create_module = importlib.machinery.ExtensionFileLoader.create_module
    own = set(SETTINGS["all_modules"])

    def prepare_and_create(self: Any, spec: Any) -> Any:
        if spec.name in own:
            lack = _lack_of("modules", spec.name)
            if lack:
                raise _error(lack)
            _refuse_unfit_copy(ImportError)
        try:
            module = create_module(self, spec)
        except ImportError as error:
            if error.path == spec.origin:  # The module's own code did not raise it.
                _name_neighbour(error, is_ours=spec.name in own)
            raise
        _refuse_older_runtime(spec.origin, ImportError, is_ours=spec.name in own)
        return module

    importlib.machinery.ExtensionFileLoader.create_module = prepare_and_create  # type: ignore[method-assign]


def _offer_pip_folders(provider: dict[str, Any], folders: list[str]) -> None:
    """Code may open any DLL of AMD's packages by name, unless its ROCm has come from elsewhere."""
    starts = tuple(_expand(provider["pip_folders"]))
    in_packages = [folder for folder in folders if folder.startswith(starts)]
    if SYSTEM_SEARCH not in folders or any(folder in os.environ.get("PATH", "") for folder in in_packages):
        for folder in in_packages:
            _add_folder(os.path.normpath(folder))


def _borrow(provider: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Loads a provider's libraries. Returns those that it could not, as UNMET has them."""
    waiting = [library for library in provider["libraries"] if library["required"]]
    if provider["module"]:
        try:
            importlib.import_module(provider["module"])
        except ModuleNotFoundError as error:
            needs = f"{SETTINGS['distribution']} needs {provider['description']}"
            return [(library, f"{needs}, but {error}. {provider['advice']}.") for library in waiting]
    if provider["demands_series"] and _explain_series(provider):
        raise _error(_explain_series(provider))
    folders = _expand(provider["folders"])
    SETTINGS["lenders"] += folders
    errors: dict[str, str] = {}
    while waiting:  # One library may need another that comes later, or from a later folder.
        for folder in folders:
            _load_from(folder, provider["libraries"], errors)
        still = [library for library in waiting if not is_loaded(library["name"])]
        if len(still) == len(waiting):
            break
        waiting = still
    if sys.platform == "win32":
        _offer_pip_folders(provider, folders)
    return [
        (library, _explain(provider, library, folders, errors.get(library["name"], "")))
        for library in waiting
    ]


def _prepare(back_end: dict[str, Any]) -> str:
    """Loads what a back end borrows. Returns what it lacks, if anything."""
    messages = [message for provider in back_end["providers"] for _, message in _borrow(provider)]
    return messages[0] if messages else ""


def _is_called_by_own_code() -> bool:
    """What this package merely imports is not its own."""
    frame: Any = sys._getframe(2)
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if str(frame.f_globals.get("__name__")).partition(".")[0] in SETTINGS["tops"]:
            return True
        frame = frame.f_back
    return False


def _watch_ctypes() -> None:
    """Only the package knows which of its libraries it will open, and a process can hold only one ROCm."""
    watched = [*SETTINGS["back_ends"], *SETTINGS["lacks"], *(library for library, _ in UNMET)]
    files = {*SETTINGS["libraries"], *(file for entry in watched for file in entry["files"])}
    if not files and not SETTINGS["aliases"] and "ctypes" not in sys.modules:
        return  # It is slow to import, and only another package's failure could be explained.
    try:
        import ctypes
    except ImportError:  # This Python was built without it.
        return

    by_path = {os.path.realpath(locate(file)): file for file in files}
    by_name = {os.path.basename(file): file for file in files & set(SETTINGS["included"])}
    open_library = ctypes.CDLL.__init__

    def open_file(self: ctypes.CDLL, name: Any, file: str, *args: Any, **kwargs: Any) -> None:
        if _lacked_wheel("files", file):  # It might open with another GPU's libraries, and crash later.
            raise _error(_lacked_wheel("files", file), OSError)
        lack = _lack_of("files", file)
        if file:
            _refuse_unfit_copy(OSError)
        try:
            open_library(self, name, *args, **kwargs)
        except OSError as error:
            if lack:
                raise _error(lack, OSError) from error
            _name_neighbour(error, is_ours=bool(file))
            raise
        _refuse_older_runtime(os.fsdecode(name or ""), OSError, is_ours=bool(file))

    def prepare_and_open(self: ctypes.CDLL, name: Any, *args: Any, **kwargs: Any) -> None:
        path = os.fsdecode(name or "")
        alias = SETTINGS["aliases"].get(path)
        if not alias or not _is_called_by_own_code():
            file = by_path.get(os.path.realpath(path), "") if os.path.isfile(path) else by_name.get(path, "")
            try:
                open_file(self, name, file, *args, **kwargs)
                return
            except OSError:
                if not alias:
                    raise
        open_file(self, locate(SETTINGS["moved"].get(alias, alias)), alias, *args, **kwargs)

    ctypes.CDLL.__init__ = prepare_and_open  # type: ignore[method-assign]


def _watch_lookups() -> None:
    try:
        import ctypes
    except ImportError:
        return
    find_function = ctypes.CDLL.__getitem__

    def find_or_explain(self: ctypes.CDLL, name: Any) -> Any:
        try:
            return find_function(self, name)
        except AttributeError as error:
            _name_shaking(error)
            raise

    ctypes.CDLL.__getitem__ = find_or_explain  # type: ignore[method-assign, assignment, unused-ignore]


def _site_of(path: str) -> str:
    """The site folder that holds an installed file, which may be in another wheel of a set."""
    return next((site for site in SETTINGS["sites"] if os.path.exists(os.path.join(site, path))), SITE)


def locate(path: str) -> str:
    """The name of a library that is not installed stays as it is, for the system's loader to find."""
    whole = os.path.normpath(os.path.join(_site_of(path), path))
    return whole if "/" in path or os.path.exists(whole) else path


def _preload(path: str) -> None:
    """A frozen program has only the DLLs that its maker found, and may have them beside it."""
    if sys.platform == "win32" and not os.path.exists(locate(path)) and hasattr(sys, "frozen"):
        path = os.path.basename(path)
        if not os.path.exists(locate(path)):
            return
    _open(locate(path))


def _without_spaces(folder: str) -> str:
    """Another name for a folder, for a list of options that is split at every space."""
    if sys.platform == "win32" or len(folder.split()) == 1:
        return folder
    return f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"


def _users_value(name: str) -> str:
    """Without what an import in a parent process put there, which may be for another GPU or install."""
    value, record = os.environ.get(name, ""), f"_ROCWHEEL_SET_{name}"
    seen = sys.__dict__.setdefault("_rocwheel_variables", set())
    if name in seen:
        return value
    seen.add(name)
    for added in filter(None, reversed(os.environ.pop(record, "").split("\t"))):
        for gap in (os.pathsep, " "):
            value = (gap + value + gap).replace(gap + added + gap, gap, 1)[1:-1]
    return value


def _refuse_other_setter(variable: dict[str, Any], value: str, present: str) -> None:
    """A process has one environment. With another package's value, this one would use the wrong files."""
    name = variable["name"]
    other = next(
        (other for other in LOADERS.values() if other is not SETTINGS and name in other["set"]), None
    )
    if variable["appends"]:
        # The headers that come first serve all, as long as they are of one major release.
        majors = {settings["release"].partition(".")[0] for settings in (SETTINGS, other or SETTINGS)}
        conflicts = not variable["is_path_list"] and len(majors - {""}) > 1
    else:
        conflicts = (
            not variable["is_shared"]
            and present != value
            and os.environ.get(f"_ROCWHEEL_SET_{name}") == present
        )
    if conflicts:
        setter = f"the package {other['distribution']}" if other else "another package"
        raise ImportError(
            f"{SETTINGS['distribution']} needs its own value of {name}, but {setter} has set it to "
            f"{present}. Use the two in separate processes"
        )


def _set_variable(variable: dict[str, Any]) -> None:
    name, site = variable["name"], variable.get("site") or _site_of(variable["marker"])
    is_options = variable["appends"] and not variable["is_path_list"]
    value = variable["value"].replace("{site}", _without_spaces(site) if is_options else site)
    own = _users_value(name)
    _refuse_other_setter(variable, value, own)
    gap = os.pathsep if variable["is_path_list"] else " "
    has_it = gap + value + gap in gap + own + gap
    if own and (not variable["appends"] or has_it):
        os.environ[name] = own
        return
    os.environ[name] = value if not own else f"{own} {value}" if is_options else value + os.pathsep + own
    record = f"_ROCWHEEL_SET_{name}"
    os.environ[record] = "\t".join(filter(None, [os.environ.get(record), value]))
    SETTINGS["set"].append(name)


def _ask_support() -> None:
    """Each module may make the paths absolute, add to them, and say what is lacking."""
    SETTINGS.update(sites=_list_sites(), lacks=[], warnings=[], included=list(SETTINGS["preloads"]))
    SETTINGS.update(moved={}, lenders=[], set=[], is_unfit=False, device=None, locate=locate)
    LOADERS[SETTINGS["distribution"]] = SETTINGS
    for module in SETTINGS["first_imports"]:
        try:
            importlib.import_module(module).amend(SETTINGS)
        except ImportError as error:
            SETTINGS["lacks"].append({"message": str(error)})
            raise _error(str(error)) from None


def _stop_if_nothing_works() -> None:
    """Otherwise each lack waits until something that depends on it is imported or opened."""
    lacks = [lack["message"] for lack in SETTINGS["lacks"]] + [message for _, message in UNMET]
    if not lacks or SETTINGS["all_modules"]:
        return
    if all(_lacked_wheel("files", file) or _lacked_library("files", file) for file in SETTINGS["libraries"]):
        raise _error(lacks[0])


def _refuse_incomplete_freeze() -> None:
    """Nuitka forgets where this package was installed, so the flag names a file that is written here."""
    is_standalone = getattr(globals().get("__compiled__"), "standalone", False)
    if (
        not is_standalone
        or not SETTINGS["needs_freezing_help"]
        or os.path.exists(f"{SITE}/{__name__}.frozen")
    ):
        return
    line = f"from {SETTINGS['support']}.nuitka_plugin import Plugin"
    cache = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    path = os.path.join(cache, "rocwheel-nuitka", f"plugin{__name__}.py")
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(line + "\n")
    except OSError:
        path = "FILE"
    raise ImportError(
        f"{SETTINGS['distribution']} was frozen without the libraries and data that it opens by name. "
        f"Run Nuitka again with --user-plugin={path} where that file holds this one line: {line}"
    )


def _load() -> None:
    _refuse_incomplete_freeze()
    _ask_support()
    for variable in SETTINGS["variables"]:
        _set_variable(variable)
    for folder in SETTINGS["folders"]:
        _add_folder(os.path.normpath(os.path.join(SITE, folder)))
    for provider in SETTINGS["providers"]:
        UNMET.extend(_borrow(provider))
    for back_end in SETTINGS["back_ends"]:
        if back_end["at_import"]:
            _prepare(back_end)
    _stop_if_nothing_works()
    if SETTINGS["shaking_record"]:
        _watch_lookups()
    _watch_ctypes()
    _watch_extension_modules()
    for path in SETTINGS["preloads"]:
        # A process must not get a second runtime.
        if not any(
            path.endswith(file) for library, _ in UNMET for file in library["files"]
        ) and not is_loaded(path):
            _preload(path)
    for message in SETTINGS["warnings"]:
        import warnings

        warnings.warn(_naming_diagnosis(message), RuntimeWarning, stacklevel=1)


if __name__ != "__main__":
    _load()
elif SETTINGS["support"]:
    SETTINGS["sites"] = _list_sites()
    sys.exit(importlib.import_module(SETTINGS["support"] + ".diagnosis").main(SETTINGS))
else:
    sys.exit(f"{SETTINGS['distribution']} has no diagnosis, since it was not repaired for ROCm")

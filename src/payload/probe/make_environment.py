"""Makes the virtual environment in which the artifact is checked, and leaves the interpreter's own as it is.

It is that environment as `pip install` would leave it: with the wheel, and without what the wheel replaces.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import sysconfig
from os.path import basename, dirname, isdir, isfile, islink, join, lexists, normpath, realpath
from urllib.parse import unquote

from rocwheel_distributions import find, list_distributions, list_files, list_replaced, read
from rocwheel_protocol import HERE, Job, asked, extend_job

PREFIX = realpath(sys.argv[1])
WHEELS = join(PREFIX, "lib/python/site-packages")  # Where a wheel has been unpacked.
SCRIPTS, PYTHON = join(PREFIX, "bin"), join(PREFIX, "bin/python")
PACKAGES = sysconfig.get_path("purelib", "posix_prefix", {"base": PREFIX})
PYTHONPATH = [os.path.abspath(folder) for folder in os.environ.get("PYTHONPATH", "").split(":") if folder]
# How a script names its interpreter. An installer leaves a long or odd path to the shell.
SHEBANG = re.compile(r"#!(/\S*/|/bin/sh\n'''exec' .*/)python")


def write(path: str, text: str) -> None:
    if lexists(path):
        os.remove(path)  # The file may have another name.
    with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o755), "wb") as file:
        file.write(os.fsencode(text))


def write_script(path: str, text: str) -> None:
    write(path, "#!" + ("/usr/bin/env python" if " " in PYTHON else PYTHON) + text[text.find("\n") :])


def show(file: str, place: str) -> None:
    """Python code is copied, since it often starts from its real path."""
    if lexists(place) or not os.path.exists(file) or not realpath(place).startswith(PREFIX + os.sep):
        return
    os.makedirs(dirname(place), exist_ok=True)
    if dirname(place) == SCRIPTS and SHEBANG.match(read(file, 1024)):
        run = f"sys.path[0] = {dirname(file)!a}\nrunpy.run_path({file!a}, run_name=__name__)\n"
        write_script(place, f"#!python\nimport runpy, sys\n{run}")
    else:
        (shutil.copy if file.endswith(".py") else os.symlink)(file, place)


def show_interpreter() -> None:
    os.makedirs(WHEELS, exist_ok=True)
    show(WHEELS, PACKAGES)
    show(join(PREFIX, "lib"), join(PREFIX, "lib64"))
    for name in ["python", "python3", basename(dirname(PACKAGES))]:
        show(realpath(sys.executable), join(SCRIPTS, name))
    home = vars(sys).get("_home") or dirname(realpath(sys.executable))
    write(join(PREFIX, "pyvenv.cfg"), f"home = {home}\ninclude-system-site-packages = false\n")
    # By its name it comes before those of the wheel.
    start = f"import sys; sys.dont_write_bytecode = True; sys.path.append({HERE!a}); import rocwheel_site\n"
    write(join(PACKAGES, "!rocwheel.pth"), start)


def show_distributions(records: dict[str, list[str]]) -> None:
    """One that shares a folder with the wheel gets real folders, so that ".." leads to the wheel's files."""
    own, links = set(os.listdir(WHEELS)), []
    for info, paths in records.items():
        # The interpreter finds these where they are, and in its own order.
        paths = [path for path in paths if not re.match(r"([^/]*\.(py|pth|\w+-info/.*)|.*\.pyc)$", path)]
        tops = {path.partition("/")[0] for path in paths}
        for path in paths if tops & own else [path for path in paths if path.startswith("../")]:
            show(normpath(join(dirname(info), path)), normpath(join(WHEELS, path)))
        earlier = [folder for folder in PYTHONPATH if folder != dirname(info)]
        tops -= {top for top in tops for folder in earlier if isfile(join(folder, top, "__init__.py"))}
        links += [(join(dirname(info), top), join(WHEELS, top)) for top in tops if asked(Job.distribution)]
    for file, place in links:
        show(file, place)


def show_rest(folder: str, place: str, replaced: list[str]) -> None:
    """Shows all that `place` does not have yet."""
    for name in os.listdir(folder):
        file, own = join(folder, name), join(place, name)
        within = [path for path in replaced if f"{path}/".startswith(f"{file}/")]
        if not within and not lexists(own):
            show(file, own)
        elif isdir(file) and not islink(own) and file != dirname(os.__file__):
            show_rest(file, own, within)


def install_scripts() -> None:
    for path in find(SCRIPTS, "*"):
        if read(path, 8) == "#!python":
            write_script(path, read(path))
    for path in find(WHEELS, "*.dist-info/entry_points.txt"):
        sections = "".join(re.findall(r"(?ms)^\[(?:console|gui)_scripts](.*?)(?=^\[|\Z)", read(path)))
        for name, module, call in re.findall(r"(?m)^\s*(\w[\w.+-]*) *= *([\w.]+) *: *([\w.]+)", sections):
            start = f"#!python\nimport sys\nfrom {module} import {call.partition('.')[0]}\n"
            write_script(join(SCRIPTS, name), f"{start}if __name__ == '__main__':\n    sys.exit({call}())\n")


def describe(records: dict[str, list[str]], replaced: list[str]) -> None:
    """Tells the checks where the distributions are."""
    for folder in (folder for folder in sys.path[1:] if folder not in replaced or folder in PYTHONPATH):
        extend_job(Job.folder, [folder])
        if folder not in PYTHONPATH:
            extend_job(Job.path_file, [path for path in find(folder, "*.pth") if path not in replaced])
    # That of pip's build isolation has made this path, and cannot run again.
    extend_job(Job.replaced, replaced + [join(folder, "sitecustomize.py") for folder in PYTHONPATH])
    for info, paths in records.items():
        libraries = [realpath(join(dirname(info), path)) for path in paths if ".so" in path]
        extend_job(Job.owned, [path for path in libraries if not path.startswith(dirname(info) + os.sep)])
        origin = json.loads(read(join(info, "direct_url.json")) or "{}")
        if origin.get("dir_info", {}).get("editable"):
            extend_job(Job.owned, [realpath(unquote(origin["url"].partition("://")[2]))])


def main() -> None:
    first: dict[str, str] = {}
    for name, info in list_distributions():
        first.setdefault(name, info)
    records = {info: list_files(info) for name, info in first.items() if name not in asked(Job.distribution)}
    replaced = list_replaced()
    describe(records, replaced)
    if isfile(join(PREFIX, "pyvenv.cfg")):  # An earlier room has made it.
        return
    show_interpreter()
    install_scripts()
    show_distributions(records)
    if not islink(PACKAGES):  # The wheel's data has files for it.
        show_rest(WHEELS, PACKAGES, [])
    if isdir(join(sys.prefix, "conda-meta")):  # Its packages have files all over it, which no RECORD lists.
        show_rest(sys.prefix, PREFIX, [path for path in replaced if "/site-packages/" not in path])


main()

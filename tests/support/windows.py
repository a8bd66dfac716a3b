"""The Windows program under Wine, and running it beside the Linux one."""

import ctypes
import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import tools
from support.tools import ROOT, WINDOWS_PYTHON, is_supplied, lacking, only, run, tool

QUIET = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml=", "LC_ALL": "C.UTF-8"}


def wine(*command, env=None, **options):
    return run("wine", *command, env={**QUIET, **(env or {})}, input="", **options)


def fix_addresses():
    """Debian's Wine has no preloader, and exits at once if a random heap lies where Windows has its shared page."""
    addr_no_randomize = 0x40000
    ctypes.CDLL(None).personality(addr_no_randomize)


@contextmanager
def keeping_wine_up():
    """Wine stops its server when no program runs, and takes seconds to start it again."""
    with subprocess.Popen(
        [tool("wine"), "cmd"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **QUIET},
    ) as shell:
        shell.stdout.readline()
        yield
        shell.stdin.write(b"exit\r\n")
        shell.stdin.close()
        shell.wait()


def spell(word):
    """With each absolute path in it as Windows writes it."""
    if isinstance(word, Path):
        return ("Z:" if word.is_absolute() else "") + str(word).replace("/", "\\")
    return re.sub(r"(?:^|(?<=:))/[^:]*", lambda path: spell(Path(path[0])), str(word))


def python(sites, text, **options):
    if not is_supplied(WINDOWS_PYTHON.exists):
        lacking("a Windows Python")
    code = f"import sys; sys.path[:0] = {list(map(spell, sites))!a}; {text}"
    return wine(WINDOWS_PYTHON, "-X", "utf8", "-B", "-c", code, **options)


def make_packages(folder):
    """The folder with the wheel and the zip. TEST_WINDOWS_PACKAGES names one that has them already."""
    if os.environ.get("TEST_WINDOWS_PACKAGES"):
        return Path(os.environ["TEST_WINDOWS_PACKAGES"])
    run(ROOT / "dev", "package", "windows", folder)
    return folder


def unpack_program(packages, folder):
    run("unzip", "-q", only(packages.glob("*.zip")), "-d", folder)
    return only(folder.glob("*/bin/rocwheel.exe"))


def read_tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def verdict(output):
    """What both programs must say alike. Only the Windows one can drive a GPU runtime."""
    report = json.loads(output)
    parts = report.get("outputs") or report.get("artifacts") or [report]
    checks = [check for part in parts for check in part.get("checks", [])]
    findings = [finding for part in parts for finding in part.get("findings", [])]
    statuses = [
        (check["name"], check["status"]) for check in checks if check["name"] not in ("compile", "launch")
    ]
    return statuses, [(finding["code"], finding["subject"]) for finding in findings]


class BothPrograms:
    """Stands in for tools.rocwheel. Each command runs with the Linux program, whose result is returned, and with
    the Windows one, which must end the same, judge the same and write the same bytes."""

    def __init__(self, program):
        self.program = program

    def on_windows(self, *arguments, env=None, **options):
        variables = {name: spell(value) for name, value in (env or {}).items()}
        return wine(self.program, *map(spell, arguments), env=variables, **options)

    def __call__(self, *arguments, **options):
        ours = run(tools.PROGRAM, *arguments, **options)
        words = list(arguments)
        if "-w" in words:
            at = words.index("-w") + 1
            folder = Path(words[at])
            words[at] = folder.with_name(folder.name + " by Windows")
        theirs = self.on_windows(*words, **{**options, "code": ours.returncode})
        if "-w" in words:
            assert read_tree(words[at]) == read_tree(folder)
        if "--json" in words:
            assert verdict(theirs.stdout) == verdict(ours.stdout)
        elif words[0] == "needed":
            assert theirs.stdout == ours.stdout
        return ours

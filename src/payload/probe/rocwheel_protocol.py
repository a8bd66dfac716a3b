"""The files through which the driver hears the verifier and answers it, as protocol.hpp defines them."""

from __future__ import annotations

import os
import re
import types

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "protocol.hpp"), encoding="utf-8") as header:
    _DEFINITION = header.read()


def _read_keys(kind: str) -> types.SimpleNamespace:
    body = _DEFINITION.partition(f"enum class {kind} ")[2].partition("\n};")[0]
    names = re.findall(r"(?m)^  (\w+),", body)
    return types.SimpleNamespace(**{name: chr(ord("A") + index) for index, name in enumerate(names)})


Job, Event = _read_keys("Job"), _read_keys("Event")
# Taken at once, since the artifact's code may change the environment.
FOLDER = os.environ.get(re.findall(r'kFolderVariable = "(\w+)"', _DEFINITION)[0], HERE)
SIGNALS = {role: int(number) for role, number in re.findall(r"k(\w+)Signal = (\d+)", _DEFINITION)}
_JOB: dict[str, list[str]] = {}
for _folder in {HERE, FOLDER}:
    with open(os.path.join(_folder, "job"), "rb") as file:
        for _pair in os.fsdecode(file.read()).split("\0"):
            _JOB.setdefault(_pair[:1], []).append(_pair[1:])


def asked(key: str) -> list[str]:
    return _JOB.get(key, [])


def extend_job(key: str, values: list[str]) -> None:
    with open(os.path.join(HERE, "job"), "ab") as job:
        job.writelines(os.fsencode(f"{key}{value}\0") for value in values)


def report(key: str, *fields: str) -> None:
    value = "\n".join(fields).replace("\0", "")
    with open(os.path.join(FOLDER, "events"), "ab") as events:
        events.write(f"{key}{value}\0".encode(errors="backslashreplace"))


SITE = os.path.abspath(asked(Job.site)[0])
TOP = os.path.realpath(f"{SITE}/../../.." if asked(Job.distribution) else SITE)  # With a wheel's scripts.

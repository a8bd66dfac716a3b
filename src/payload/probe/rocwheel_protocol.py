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
# Taken at once, since the artifact's code may change the environment. A child may even be given none of it.
_VARIABLES = re.findall(r'k(\w+)Variable = "(\w+)"', _DEFINITION)
PATHS = {role: os.environ.get(name, os.path.join(HERE, name)) for role, name in _VARIABLES}
SIGNALS = {role: int(number) for role, number in re.findall(r"k(\w+)Signal = (\d+)", _DEFINITION)}


def _values_in(path: str, key: str) -> list[str]:
    with open(path, "rb") as file:
        pairs = [os.fsdecode(pair) for pair in file.read().split(b"\0")]
    return [pair[1:] for pair in pairs if pair.startswith(key)]


def asked(key: str) -> list[str]:
    return _values_in(PATHS["Job"], key)


def reported(key: str) -> list[str]:
    return _values_in(PATHS["Events"], key)


def report(key: str, *fields: str) -> None:
    value = "\n".join(fields).replace("\0", "")
    with open(PATHS["Events"], "ab") as events:
        events.write(f"{key}{value}\0".encode(errors="backslashreplace"))


SITE, TOP = os.path.abspath(asked(Job.site)[0]), os.path.realpath((asked(Job.scratch) or asked(Job.site))[0])

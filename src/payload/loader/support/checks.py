"""One line of the diagnosis."""

from __future__ import annotations

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    status: str  # "passed", "failed" or "skipped"
    detail: str
    fix: str = ""  # A command, wherever one can mend it.

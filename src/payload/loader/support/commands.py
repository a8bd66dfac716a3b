"""The commands that the import and the diagnosis advise."""

import sys


def pip(verb: str, *requirements: str) -> str:
    quote = '"' if sys.platform == "win32" else "'"
    return f"pip {verb} " + " ".join(quote + requirement + quote for requirement in requirements)


def reinstall(*pins: str) -> str:
    return pip("install --force-reinstall --no-deps", *pins)

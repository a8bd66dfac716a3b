"""Bundle, audit and verify the ROCm libraries of a wheel. The work is done by a native program."""

from pathlib import Path

PROGRAM = Path(__file__).resolve().parent / "bin" / "rocwheel"
CMAKE_PREFIX = PROGRAM.parent.parent

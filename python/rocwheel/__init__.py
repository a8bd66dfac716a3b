"""Bundle, audit and verify the ROCm libraries of a wheel. The work is done by a native program.

>>> import rocwheel
>>> result = rocwheel.repair("dist/demo-1.0-cp311-cp311-linux_x86_64.whl", gfx=["gfx90a", "gfx942"])
>>> [output.path for output in result.outputs]
"""

from rocwheel._commands import audit, diff, repair, trace, verify
from rocwheel._options import AuditOptions, RepairOptions, TraceOptions, VerifyOptions
from rocwheel._program import PROGRAM
from rocwheel._results import (
    Artifact,
    AuditResult,
    BackEnd,
    Check,
    DiffResult,
    Download,
    Error,
    ExternalLibrary,
    Finding,
    Library,
    Output,
    RepairResult,
    Saving,
    VendoredLibrary,
    VerifyResult,
)

CMAKE_PREFIX = PROGRAM.parent.parent

__all__ = [
    "CMAKE_PREFIX",
    "PROGRAM",
    "Artifact",
    "AuditOptions",
    "AuditResult",
    "BackEnd",
    "Check",
    "DiffResult",
    "Download",
    "Error",
    "ExternalLibrary",
    "Finding",
    "Library",
    "Output",
    "RepairOptions",
    "RepairResult",
    "Saving",
    "TraceOptions",
    "VendoredLibrary",
    "VerifyOptions",
    "VerifyResult",
    "audit",
    "diff",
    "repair",
    "trace",
    "verify",
]

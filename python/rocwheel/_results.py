"""What the commands return and raise. Each class follows an object of the program's JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, Literal, Sequence, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Json = Dict[str, Any]
Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with an artifact, or worth knowing. `code` is stable.

    `files` lists the files that share it, if there are several. It is `from_host` if only a library of the
    auditing machine shows it.
    """

    code: str
    severity: Literal["error", "warning", "note"]
    subject: str
    message: str
    fix: str
    details: tuple[str, ...]
    files: tuple[str, ...]
    from_host: bool


@dataclass(frozen=True)
class Check:
    """One check of a verification. A skipped check has proved nothing, and `detail` says why.

    An `emulated` one ran under AMD's emulator, and on no real GPU.
    """

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    artifact: Path | None
    emulated: bool


class Error(Exception):
    """A command failed. `exit_code` is 1 for an error or a failed check, 2 for bad usage or a refusal
    by the policy, 3 for a required check that could not run, and negative for a signal."""

    def __init__(
        self, message: str, exit_code: int = 1, findings: Sequence[Finding] = (), checks: Sequence[Check] = ()
    ) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.findings = tuple(findings)
        self.checks = tuple(checks)


@dataclass(frozen=True)
class VendoredLibrary:
    """`path` is its place in the output, and `origin` the file that it was copied from."""

    name: str
    path: str
    origin: str
    rule: str
    rocm: bool
    size: int


@dataclass(frozen=True)
class ExternalLibrary:
    name: str
    action: str
    rule: str


@dataclass(frozen=True)
class Download:
    """What pip fetches for one `requirement` of a split set, such as "pkg[device-gfx942]"."""

    requirement: str
    gpus: tuple[str, ...]
    size: int
    wheels: tuple[str, ...]


@dataclass(frozen=True)
class Saving:
    """What `shake` drops or blanks of one library, in bytes before compression.

    `stays_whole` and `keeps_exports` give the reason, if it does. `rules_off` names the rules for it that
    were confirmed only on other releases of ROCm.
    """

    library: str
    dropped: bool
    host_size: int
    device_size: int
    data_size: int
    removed_exports: int
    stays_whole: str | None
    keeps_exports: str | None
    rules_off: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    """A file or folder that `repair` wrote, or under `dry_run` would write.

    Only the main wheel of a split set has `downloads`, and the other `projects` to register with the index.
    """

    path: Path
    input: Path
    policy: str
    size: int
    changed: bool
    rocm: str | None
    vendored: tuple[VendoredLibrary, ...]
    external: tuple[ExternalLibrary, ...]
    plan: tuple[str, ...] = field(repr=False)
    checks: tuple[Check, ...]
    role: Literal["whole", "main", "runtime", "device", "part", "selector"]
    downloads: tuple[Download, ...]
    projects: tuple[str, ...]
    savings: tuple[Saving, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class RepairResult:
    outputs: tuple[Output, ...]
    dry_run: bool
    json: Json = field(repr=False)


@dataclass(frozen=True)
class Library:
    """A binary of the artifact, or one that it leads to. `path` is None if it was not found."""

    name: str
    path: str | None
    rocm: bool
    action: str
    rule: str
    package: str | None
    size: int
    needs: tuple[str, ...]
    from_host: bool


@dataclass(frozen=True)
class BackEnd:
    """One of several builds of which the package opens one at run time. `vendor` is "none" for the CPU."""

    files: tuple[str, ...]
    vendor: Literal["none", "rocm", "cuda", "other"]
    rocm: str | None
    gpus: tuple[str, ...] | None
    cuda_targets: tuple[str, ...]


@dataclass(frozen=True)
class Artifact:
    """The audit of one artifact. `gpus` is None if nothing in it is built for particular GPUs.

    Only a finished artifact has a `rocm_source`, and `host_findings`: those that this machine's libraries
    show, which do not count towards `ok`. `savings` and `shaken_size` are the estimate that `shake` asks for.
    """

    name: str
    ok: bool
    policy: str
    rocm: str | None
    gpus: tuple[str, ...] | None
    platform: str
    size: int
    unpacked_size: int
    libraries: tuple[Library, ...] = field(repr=False)
    findings: tuple[Finding, ...]
    downloads: tuple[Download, ...]
    rocm_source: Literal["inside", "requirement", "install"] | None
    cuda_targets: tuple[str, ...]
    back_ends: tuple[BackEnd, ...]
    host_findings: tuple[Finding, ...]
    savings: tuple[Saving, ...] = field(default=(), repr=False)
    shaken_size: int | None = None


@dataclass(frozen=True)
class AuditResult:
    """`chains` answers `why`: each is a list of names from a binary of an artifact to that library.

    With `shake`, `kept_by` has the steps from a root to that library or symbol, where an artifact keeps it.
    """

    artifacts: tuple[Artifact, ...]
    chains: tuple[tuple[str, ...], ...]
    json: Json = field(repr=False)
    kept_by: tuple[tuple[str, ...], ...] = ()

    @property
    def ok(self) -> bool:
        return all(artifact.ok for artifact in self.artifacts)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for artifact in self.artifacts for finding in artifact.findings)


@dataclass(frozen=True)
class DiffResult:
    """`regressions` are the ways in which the new artifact serves fewer users than the old one."""

    gpus_gained: tuple[str, ...]
    gpus_lost: tuple[str, ...]
    libraries_gained: tuple[str, ...]
    libraries_lost: tuple[str, ...]
    old_size: int
    new_size: int
    regressions: tuple[Finding, ...]
    json: Json = field(repr=False)


@dataclass(frozen=True)
class VerifyResult:
    checks: tuple[Check, ...]
    downloads: tuple[Download, ...]
    json: Json = field(repr=False)


def _read(kind: type[Record], entry: Json, **others: Any) -> Record:
    """Each field is the key of its name, unless `others` gives it. A list becomes a tuple."""
    known = {**entry, **others}
    values = {each.name: known[each.name] for each in fields(kind)}
    return kind(
        **{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
    )


def read_all(kind: type[Record], entries: Sequence[Json]) -> tuple[Record, ...]:
    return tuple(_read(kind, entry) for entry in entries)


def read_checks(entries: Sequence[Json], artifact: str | None = None) -> tuple[Check, ...]:
    def read(entry: Json) -> Check:
        path = entry.get("artifact", artifact)
        return _read(Check, entry, artifact=Path(path) if path else None)

    return tuple(map(read, entries))


def read_output(entry: Json) -> Output:
    return _read(
        Output,
        entry,
        path=Path(entry["output"]),
        input=Path(entry["input"]),
        vendored=read_all(VendoredLibrary, entry["vendored"]),
        external=read_all(ExternalLibrary, entry["external"]),
        checks=read_checks(entry["checks"], entry["output"]),
        downloads=read_all(Download, entry["downloads"]),
        savings=read_all(Saving, entry["savings"]),
    )


def read_artifact(entry: Json) -> Artifact:
    libraries = entry["libraries"]
    source = entry["rocm"]["source"]

    def read_library(library: Json) -> Library:
        return _read(
            Library, library, needs=[libraries[need["library"]]["name"] for need in library["needs"]]
        )

    return _read(
        Artifact,
        entry,
        name=entry["artifact"],
        rocm=entry["rocm"]["release"],
        platform=entry["platform"]["tag"],
        size=entry["size"]["packed"],
        unpacked_size=entry["size"]["unpacked"],
        libraries=tuple(map(read_library, libraries)),
        findings=read_all(Finding, entry["findings"]),
        downloads=read_all(Download, entry["downloads"]),
        rocm_source=source["kind"] if source else None,
        back_ends=tuple(_read(BackEnd, each, rocm=each["release"]) for each in entry["back_ends"]),
        host_findings=read_all(Finding, entry["host"]["findings"]) if entry["host"] else (),
        savings=read_all(Saving, entry["shaking"]["savings"]) if entry["shaking"] else (),
        shaken_size=entry["shaking"]["size"] if entry["shaking"] else None,
    )


def read_diff(document: Json) -> DiffResult:
    return DiffResult(
        gpus_gained=tuple(document["gpus"]["gained"]),
        gpus_lost=tuple(document["gpus"]["lost"]),
        libraries_gained=tuple(document["libraries"]["gained"]),
        libraries_lost=tuple(document["libraries"]["lost"]),
        old_size=document["size"]["old"],
        new_size=document["size"]["new"],
        regressions=read_all(Finding, document["regressions"]),
        json=document,
    )

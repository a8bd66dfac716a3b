"""The diagnosis of what is installed, from the records that installers keep."""

from __future__ import annotations

import base64
import csv
import glob
import hashlib
import json
import os
import re
from typing import Any

from . import commands
from .checks import Check


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _abridge(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if len(items) > 3 else "")


class Distribution:
    def __init__(self, info: str) -> None:
        name, _, self.version = os.path.basename(info)[: -len(".dist-info")].partition("-")
        self.name, self.info, self.site = _normal(name), info, os.path.dirname(info)
        self.pin = f"{self.name}=={self.version}"
        try:
            self.manifest: dict[str, Any] = json.loads(self._read("rocwheel.json"))
        except ValueError:
            self.manifest = {}

    def _read(self, name: str) -> str:
        try:
            with open(os.path.join(self.info, name), encoding="utf-8", errors="replace") as file:
                return file.read()
        except OSError:
            return ""

    def list_record(self) -> list[list[str]]:
        """Without scripts and the like, which some installs move after they have written RECORD."""
        rows = csv.reader(self._read("RECORD").splitlines())
        return [row for row in rows if len(row) == 3 and not row[0].startswith("..")]

    def list_set(self) -> dict[str, dict[str, Any]]:
        """The other wheels of its set, by their pins."""
        wheels = self.manifest.get("set", {}).get("wheels", [])
        return {"{}=={}".format(_normal(w["file"].split("-")[0]), w["file"].split("-")[1]): w for w in wheels}

    def find_damage(self) -> list[str]:
        damage = []
        for path, digest, _ in self.list_record():
            algorithm, _, expected = digest.partition("=")
            if algorithm not in hashlib.algorithms_guaranteed or path.endswith(".pyc"):
                continue
            found = hashlib.new(algorithm)
            try:
                with open(os.path.join(self.site, path), "rb") as file:
                    for block in iter(lambda: file.read(1 << 20), b""):
                        found.update(block)
            except OSError as error:
                damage.append(
                    f"{path} is missing" if isinstance(error, FileNotFoundError) else f"{path} cannot be read"
                )
                continue
            if base64.urlsafe_b64encode(found.digest()).decode().rstrip("=") != expected:
                damage.append(f"{path} is changed")
        return damage


def _list_distributions(sites: list[str]) -> list[Distribution]:
    return [
        Distribution(info) for site in sites for info in sorted(glob.glob(glob.escape(site) + "/*.dist-info"))
    ]


def find_owner(path: str, sites: list[str]) -> str:
    """The distribution that installed the file with this real path; for a wheel of a set, the main one."""
    installed = _list_distributions(sites)
    for found in installed:
        for row in found.list_record():
            if path.endswith(os.path.normpath(row[0])) and os.path.exists(os.path.join(found.site, row[0])):
                return next((main for main in installed if found.pin in main.list_set()), found).name
    return ""


class Installation:
    def __init__(self, distribution: str, sites: list[str]) -> None:
        self.name, self.all = distribution, _list_distributions(sites)
        self.main = next((found for found in self.all if found.name == distribution), None)
        self.wanted = self.main.list_set() if self.main else {}
        self.own = [found for found in self.all if found is self.main or found.pin in self.wanted]
        wanted_by_any = {pin for found in self.all for pin in found.list_set()}
        self.unwanted = [
            found
            for found in self.all
            if found.manifest.get("set", {}).get("is_companion") and found.pin not in wanted_by_any
        ]

    def check_files(self) -> Check:
        if not self.main or not self.main.list_record():
            return Check("files", "skipped", "no installer has left a RECORD")
        damage = {found.pin: found.find_damage() for found in self.own}
        damaged = [pin for pin, faults in damage.items() if faults]
        if damaged:
            faults = [fault for pin in damaged for fault in damage[pin]]
            return Check("files", "failed", _abridge(faults), commands.reinstall(*damaged))
        return Check(
            "files", "passed", f"as RECORD has them, in {_abridge([found.name for found in self.own])}"
        )

    def _list_stale(self) -> dict[str, dict[str, Any]]:
        """For each wheel of the set that is installed only in another version, its record."""
        names = {found.name for found in self.all} - {found.name for found in self.own}
        return {pin: wheel for pin, wheel in self.wanted.items() if pin.split("==")[0] in names}

    def check_stale(self) -> Check:
        stale = self._list_stale()
        if not self.main or not stale:
            return Check("stale", "passed", "no wheel is of another release")
        extras = ",".join(
            dict.fromkeys(f"device-{wheel['device']}" for wheel in stale.values() if wheel["device"])
        )
        wanted = f"{self.name}[{extras}]" if extras else self.name
        detail = f"another release left a stale {_abridge([pin.split('==')[0] for pin in stale])}"
        return Check("stale", "failed", detail, commands.pip("install", f"{wanted}=={self.main.version}"))

    def describe_shaking(self) -> list[Check]:
        """Nothing for a package that lost no export."""
        shaken = self.main.manifest.get("shaken", []) if self.main else []
        names = [library["name"] for library in shaken if library["removed_exports"]]
        advice = "A call of one gives 'undefined symbol', and needs a build with --keep-symbol"
        detail = f"{_abridge(names)} lost the functions that the package does not name. {advice}"
        return [Check("shaken", "passed", detail)] if names else []

    def check_kernels(self, devices: dict[str, Any], gpus: list[str]) -> list[Check]:
        """Nothing, unless it borrows libraries whose kernels come in a package for each GPU."""
        if not devices:
            return []
        names = {found.name for found in self.all}
        packages = {gpu: devices["package"].replace("{gfx}", gpu) for gpu in gpus if gpu.startswith("gfx")}
        if not packages:
            return [Check("kernels", "skipped", "no GPU was found")]
        present = [package for package in packages.values() if package in names]
        if present:
            return [Check("kernels", "passed", f"{_abridge(present)} is installed")]
        gpu, package = next(iter(packages.items()))
        has_extra = f"device-{gpu}" in devices["extras"]
        wanted = f"{self.name}[device-{gpu}]" if has_extra else devices["requirement"].replace("{gfx}", gpu)
        index = f" --extra-index-url {devices['index']}" if devices["index"] else ""
        detail = (
            f"{devices['library']} has no kernels for {gpu}: the extra device-{gpu} brings them, in {package}"
        )
        return [Check("kernels", "failed", detail, commands.pip("install", wanted) + index)]

    def check_leftovers(self) -> Check:
        needed = {pin.split("==")[0] for pin in self.wanted}
        runtimes = [pin.split("==")[0] for pin, wheel in self.wanted.items() if not wheel["is_own"]]
        starts = (f"{self.name}-rocm", f"{self.name}-part", *runtimes)
        left = [
            found for found in self.unwanted if found.name.startswith(starts) and found.name not in needed
        ]
        if not left:
            return Check("leftovers", "passed", "no wheel is left over")
        fix = commands.pip("uninstall --yes", *(found.name for found in left))
        # An old part may list files that are another wheel's by now, and takes them along.
        paths = {row[0] for found in left for row in found.list_record()}
        harmed = [found.pin for found in self.own if any(row[0] in paths for row in found.list_record())]
        fix += f" && {commands.reinstall(*harmed)}" if harmed else ""
        return Check(
            "leftovers", "failed", f"nothing needs {_abridge([found.name for found in left])} any more", fix
        )

    def check_other_runtimes(self, settings: dict[str, Any]) -> Check:
        if not settings["bundles_runtime"]:
            return Check("rivals", "skipped", "it brings no HIP runtime")
        pattern = re.compile(
            r"(^|/)(lib)?(" + "|".join(map(re.escape, settings["runtime_stems"])) + r")[^/]*\.(so|dll)[^/]*$"
        )
        rivals = [
            found.name
            for found in self.all
            if found not in self.own + self.unwanted
            and not (
                settings["release"] and found.manifest.get("rocm", {}).get("release") == settings["release"]
            )
            and any(pattern.search(row[0]) for row in found.list_record())
        ]
        if not rivals:
            return Check("rivals", "passed", "no other package has another HIP runtime")
        detail = f"{_abridge(rivals)} has another HIP runtime, and a process that imports both can crash"
        fix = commands.pip("uninstall", *rivals) + "  # or keep the two in environments apart"
        return Check("rivals", "failed", detail, fix)

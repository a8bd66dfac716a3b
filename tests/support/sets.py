"""Splitting wheels, installing the sets as users do, and machines with stand-in GPUs."""

import csv
import email
import json
import re
import shlex
import sys
import zipfile
from pathlib import Path

from packaging.metadata import Metadata
from packaging.utils import canonicalize_name, parse_wheel_filename

from support.tools import rocwheel, run
from support.wheels import metadata_file, names


def outputs_of(result):
    """The entries of `repair --json`, by project, with `path` and the first of each name."""
    outputs = {}
    for output in json.loads(result.stdout)["outputs"]:
        path = Path(output["output"])
        outputs.setdefault(path.name.split("-")[0].replace("_", "-"), {**output, "path": path})
    return outputs


def split(wheels, *flags, to, **options):
    wheels = wheels if isinstance(wheels, list) else [wheels]
    return outputs_of(rocwheel("repair", *wheels, "--split", "-w", to, "--json", *flags, **options))


def wheel_of(folder, project):
    (wheel,) = folder.glob(project.replace("-", "_") + "-*.whl")
    return wheel


def requirements(wheel):
    return email.message_from_string(metadata_file(wheel, "METADATA")).get_all("Requires-Dist", [])


def payload(wheel):
    return [name for name in names(wheel) if ".dist-info/" not in name]


class Environment:
    """A virtual environment that pip or uv looks after."""

    def __init__(self, folder, installer):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.python, self.installer = folder / "bin/python", installer
        (self.site,) = folder.glob("lib/*/site-packages")

    def manage(self, verb, *arguments):
        if self.installer == "uv":
            return run("uv", "pip", verb, "--python", self.python, "--no-cache", "--offline", *arguments)
        flags = ["--yes"] if verb == "uninstall" else ["--no-compile"]
        return run(sys.executable, "-m", "pip", "--python", self.python, verb, *flags, *arguments)

    def install(self, index, *arguments):
        self.manage("install", "--no-index", "--find-links", index, *arguments)

    def call(self, source, **options):
        return run(self.python, "-Bc", source, **options)

    def follow_advice(self, index, source):
        """Runs the pip command that the import prints, if it prints one. Returns whether it did."""
        commands = re.findall(r"Run: pip install (.*)", self.call(source, code=None).stderr)
        if commands:
            self.install(index, *shlex.split(commands[-1]))
        return bool(commands)

    def files(self):
        found = (path for path in self.site.rglob("*") if path.is_file() and ".dist-info/" not in str(path))
        return {str(path.relative_to(self.site)): path.read_bytes() for path in found}


def installer_command(installer, python=sys.executable):
    if installer == "uv":
        return ["uv", "pip", "install", "--python", python, "--no-cache", "--offline", "--no-index"]
    return [sys.executable, "-m", "pip", "install", "--no-index", "--no-compile"]


def resolve(folder, site, *requirements, installer="uv", flags=()):
    """Installs by name from a folder, so that the installer follows the requirements itself."""
    run(*installer_command(installer), "--find-links", folder, "--target", site, *flags, *requirements)
    return site


def installed(site):
    return sorted(path.name.split("-")[0].replace("_", "-") for path in Path(site).glob("*.dist-info"))


def check_as_pypi_does(*wheels):
    """The rules by which PyPI takes an upload, with its default size limit."""
    for wheel in wheels:
        name, version, _, tags = parse_wheel_filename(wheel.name)
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        size = wheel.stat().st_size
        assert (
            size <= 100 << 20 and not version.local and wheel.name.startswith(info.removesuffix(".dist-info"))
        )
        assert all(tag.platform.startswith(("manylinux", "musllinux", "win")) for tag in tags)
        with zipfile.ZipFile(wheel) as archive:
            files = [entry for entry in archive.infolist() if not entry.is_dir()]
            assert sum(entry.file_size for entry in files) <= max(64 << 20, 50 * size)
            rows = csv.reader(archive.read(f"{info}/RECORD").decode().splitlines())
            assert sorted(row[0] for row in rows) == sorted(entry.filename for entry in files)
            metadata = Metadata.from_email(archive.read(f"{info}/METADATA"), validate=True)
            assert (canonicalize_name(metadata.name), metadata.version) == (name, version)
            assert not [requirement for requirement in metadata.requires_dist or [] if requirement.url]
            assert all(archive.getinfo(f"{info}/licenses/{file}") for file in metadata.license_files or [])

"""Making wheels, and taking them apart."""

import base64
import hashlib
import io
import json
import platform
import sys
import zipfile
from pathlib import Path

from support.tools import run

PYTHON = "cp{0}{1}-cp{0}{1}".format(*sys.version_info)
TAG = f"{PYTHON}-linux_{platform.machine()}"


class Pipe(io.BytesIO):
    """zipfile writes data descriptors to what it cannot seek in."""

    def seek(self, *_):
        raise OSError


def record_row(path, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    path = '"' + path.replace('"', '""') + '"' if "," in path or '"' in path else path
    return f"{path},sha256={digest},{len(data)}\n"


def make_wheel(
    folder,
    name,
    members,
    *,
    tag=TAG,
    version="1.0",
    info=None,
    metadata="",
    record=None,
    streamed=False,
    level=6,
):
    """`members` maps paths to text, bytes or files. `record` may change RECORD's text."""
    info = info or f"{name}-{version}.dist-info"
    pythons, abi, platforms = tag.split("-")[-3:]
    tags = "".join(
        f"Tag: {python}-{abi}-{one}\n" for python in pythons.split(".") for one in platforms.split(".")
    )
    members = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: false\n{tags}",
        **members,
    }
    output = Pipe() if streamed else io.BytesIO()
    rows = []
    with zipfile.ZipFile(output, "w") as archive:

        def write(path, data, mode=0o644):
            entry = zipfile.ZipInfo(path, (2024, 1, 2, 3, 4, 6))
            entry.external_attr = (0o40755 if path.endswith("/") else 0o100000 | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, level)

        for path, content in members.items():
            data = (
                content.read_bytes()
                if isinstance(content, Path)
                else content.encode()
                if isinstance(content, str)
                else content
            )
            write(path, data, content.stat().st_mode & 0o777 if isinstance(content, Path) else 0o644)
            rows.append(record_row(path, data))
        text = "".join(rows) + f"{info}/RECORD,,\n"
        write(f"{info}/RECORD", record(text) if record else text)
    wheel = Path(folder) / f"{name}-{version}-{tag}.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    wheel.write_bytes(output.getvalue())
    return wheel


def package(folder, name, *binaries, extra=None, **options):
    """A wheel with one package that holds these files."""
    members = {f"{name}/__init__.py": "", **{f"{name}/{binary.name}": binary for binary in binaries}}
    return make_wheel(folder, name, {**members, **(extra or {})}, **options)


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def names(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def vendored(wheel):
    return sorted(
        name.split(".libs/", 1)[1] for name in names(wheel) if ".libs/" in name and not name.endswith("/")
    )


def metadata_file(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(
            next(path for path in archive.namelist() if path.endswith(f".dist-info/{name}"))
        ).decode()


def manifest(wheel):
    return json.loads(metadata_file(wheel, "rocwheel.json"))


def rebuild(wheel, folder, change):
    """A copy of the wheel, with a right RECORD, after `change` has been at its members."""
    contents = members(wheel)
    info = next(name for name in contents if name.endswith(".dist-info/RECORD")).removesuffix("/RECORD")
    del contents[f"{info}/RECORD"]
    change(contents)
    name, version, tag = wheel.stem.split("-", 2)
    return make_wheel(folder, name, contents, tag=tag, version=version, info=info, level=1)


def install(wheel, site=None, *, installer="uv"):
    site = site or wheel.parent / "site"
    if installer == "uv":
        run(
            "uv",
            "pip",
            "install",
            "--python",
            sys.executable,
            "--no-cache",
            "--offline",
            "--no-deps",
            "--target",
            site,
            wheel,
        )
    else:
        run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", site, wheel)
    return site


def unzip(wheel, folder=None):
    folder = folder or wheel.parent / "unzipped"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder

"""The build back end of a source package whose wheel is empty, and requires this machine's device wheels."""

from __future__ import annotations

import base64
import hashlib
import os
import zipfile

from . import choice, gpus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS: dict[str, Any] = NotImplemented
PACKAGE = SETTINGS["project"].replace("-", "_")


def _choose() -> list[dict[str, Any]]:
    wheels, name = SETTINGS["devices"], os.environ.get(choice.VARIABLE)
    # An install outlasts the variables that hide a GPU, and the user's lack of permission.
    present = [gpu for gpu in gpus.survey()[0] if os.path.exists(gpu.render_device)]
    served = [gpu for gpu in present if choice.best_for([gpu], wheels)]
    waiting = [gpu for gpu in served if not gpu.is_integrated] or served
    chosen = list(filter(None, [choice.named(name, wheels)])) if name else []
    while waiting and not name:
        chosen += filter(None, [choice.best_for(waiting, wheels)])
        waiting = [gpu for gpu in waiting if gpu.name not in chosen[-1]["gpus"]]
    if chosen:
        return chosen
    cause = (
        f"has no device wheel for {name or gpus.list_names(present)}"
        if name or present
        else "found no AMD GPU here"
    )
    extras = "".join(
        f"\n  {SETTINGS['distribution']}[device-{wheel['label']}]" for wheel in [*wheels, {"label": "all"}]
    )
    raise SystemExit(
        f"{SETTINGS['distribution']}[device-auto] {cause}. Install one of these instead:{extras}"
    )


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    version = SETTINGS["version"]
    info = f"{PACKAGE}-{version}.dist-info"
    requirements = "".join(f"Requires-Dist: {wheel['pin']}\n" for wheel in _choose())
    identity = f"Name: {SETTINGS['project']}\nVersion: {version}\n"
    layout = "Root-Is-Purelib: true\nTag: py3-none-any\n"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\n{identity}{requirements}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: rocwheel\n{layout}",
    }
    rows = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        rows += f"{path},sha256={digest},{len(text)}\n"
    name = f"{PACKAGE}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as archive:
        for path, text in {**files, f"{info}/RECORD": f"{rows}{info}/RECORD,,\n"}.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return name

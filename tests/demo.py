"""Builds a HIP extension, audits it, bundles it, tries it on a virtual GPU, and shows a broken one fail."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import damage, gpu
from support.tools import PROGRAM, ROOT, only


def show(*arguments, exits=0):
    print(f"\n$ rocwheel {shlex.join(arguments)}", flush=True)
    if (code := subprocess.run([PROGRAM, *arguments]).returncode) != exits:
        sys.exit(code or 1)


if __name__ == "__main__":
    folder = ROOT / "build/demo"
    shutil.rmtree(folder, ignore_errors=True)
    print("Building fixtures/extension.hip with hipcc, into build/demo ...", flush=True)
    wheel = gpu.hip_wheel(folder, "demo").name
    os.chdir(folder)
    show("audit", wheel)
    show("repair", wheel, "--gfx", "auto", "--run", "import demo; print('rocRAND', demo.rocrand_version())")
    show("repair", wheel, "--policy", "lightweight", "-w", "lightweight")
    print(
        "\nThe same wheel with its code objects damaged. Its links and tables are still right ...", flush=True
    )
    broken = damage.damaged(only(Path("lightweight").glob("*.whl")), Path("damaged"))
    show("verify", str(broken), "--gfx", "gfx90a", exits=1)

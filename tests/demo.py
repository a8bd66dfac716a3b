"""Builds a HIP extension, audits it, bundles it, and imports the result."""

import os
import shlex
import shutil
import subprocess

from support import gpu
from support.tools import PROGRAM, ROOT


def show(*arguments):
    print(f"\n$ rocwheel {shlex.join(arguments)}", flush=True)
    subprocess.run([PROGRAM, *arguments], check=True)


if __name__ == "__main__":
    folder = ROOT / "build/demo"
    shutil.rmtree(folder, ignore_errors=True)
    print("Building fixtures/extension.hip with hipcc, into build/demo ...", flush=True)
    wheel = gpu.hip_wheel(folder, "demo").name
    os.chdir(folder)
    show("audit", wheel)
    show("repair", wheel, "--gfx", "auto", "--run", "import demo; print('rocRAND', demo.rocrand_version())")
    show("repair", wheel, "--policy", "lightweight", "-w", "lightweight")

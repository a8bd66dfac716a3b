import os
import sys

from rocwheel import PROGRAM


def main() -> None:
    # The program looks at its own name, to stand in for patchelf, and verifies with this interpreter first.
    name = "patchelf" if os.path.basename(sys.argv[0]) == "patchelf" else "rocwheel"
    os.execve(PROGRAM, [name, *sys.argv[1:]], {**os.environ, "ROCWHEEL_LAUNCHED_BY": sys.executable})


if __name__ == "__main__":
    main()

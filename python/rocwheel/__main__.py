import os
import sys

from rocwheel._program import PROGRAM, environment


def main() -> None:
    # The program looks at its own name, to stand in for patchelf.
    name = "patchelf" if os.path.basename(sys.argv[0]) == "patchelf" else "rocwheel"
    os.execve(PROGRAM, [name, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()

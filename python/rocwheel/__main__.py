import os
import signal
import subprocess
import sys

from rocwheel._program import PROGRAM, environment


def main() -> None:
    if sys.platform == "win32":
        # There, exec does not wait. Ctrl+C reaches the program too, which cleans up and ends.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([str(PROGRAM), *sys.argv[1:]], env=environment())
        sys.exit(status - 2**32 if status >= 2**31 else status)
    # The program looks at its own name, to stand in for patchelf.
    name = "patchelf" if os.path.basename(sys.argv[0]) == "patchelf" else "rocwheel"
    os.execve(PROGRAM, [name, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()

"""AMD's own GoogleTest programs under the emulator: a seeded sample of their tests, and what those call."""

import collections
import dataclasses
import itertools
import json
import os
import random
import re
import subprocess
import time
from pathlib import Path

from support import rocm7
from support.build import compile_library
from support.tools import linkage, only, run

SAMPLED = re.compile(r"(rocblas|rocsparse|rocsolver|rocfft|rocrand)_")
# It only loads rocBLAS's kernels for every data type ahead of their use, which takes the emulator minutes.
SKIPPED_CALL = "rocblas_initialize"
# Each function sets its byte of a file if the call comes from the program, and goes on to the real one.
RECORDER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#define HIDDEN __attribute__((visibility("hidden")))
static const char* const names[] = {NAMES};
enum { count = sizeof names / sizeof *names };
HIDDEN void* real[count];
HIDDEN char* called;
HIDDEN unsigned long program;
__attribute__((constructor)) static void start(void) {
  // The emulator replaces libc's open and mmap, and has not started yet.
  long file = syscall(SYS_open, "called", O_RDWR);
  called = (char*)syscall(SYS_mmap, 0L, (long)count, PROT_WRITE, MAP_SHARED, file, 0L);
  program = getauxval(AT_PHDR);
  for (int i = 0; i < count; ++i) real[i] = dlsym(RTLD_NEXT, names[i]);
}
#define RECORD(name, i) asm(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name ":" \
  "mov (%rsp), %r11; sub program(%rip), %r11; shr $30, %r11; jnz 1f;" \
  "mov called(%rip), %r11; movb $1, " #i "(%r11); 1: jmp *real + 8 * " #i "(%rip); .popsection");
"""


@dataclasses.dataclass(frozen=True)
class Suite:
    """Some `routines` are drawn from `pool`. Each gets one data type, and at most `each` of its small tests.

    A test belongs to a routine if `pattern`, with the routine in place of @, matches its line in the listing.
    The pattern's groups are the test's data type and its sizes.
    """

    program: str
    pool: str
    pattern: str
    routines: int
    each: int
    largest: int = 70
    longest_silence: int = 60  # In seconds.


class Program:
    def __init__(self, root, suite, emulating, folder, seed):
        (self.path,) = root.glob(f"usr/libexec/rocm/*/{suite.program}")
        self.root, self.suite, self.emulating, self.folder = root, suite, emulating, folder
        self.random = random.Random(f"{seed} {suite.program}")
        self.routines = self.random.sample(suite.pool.split(), suite.routines)
        self.mounts = ["--ro-bind", self.path.parent, self._inside(self.path.parent)]
        for data in root.glob(f"usr/share/{self.path.parent.name}/data/*.data"):
            self.mounts += ["--ro-bind", self._shorten(data), self._inside(data)]
        symbols = run("nm", "-D", "--undefined-only", "--without-symbol-versions", self.path)
        self.imports = [name for name in re.findall(r" U (\w+)", symbols.stdout) if name != SKIPPED_CALL]

    def _inside(self, path):
        return Path("/", path.relative_to(self.root))

    def _shorten(self, data):
        """A copy with only the routines' quick tests, since a program takes minutes to read them all.

        A sample record stands between two signatures, and the tests' records follow.
        """
        with data.open("rb") as file:
            header = re.match(rb"(?is)(roc[a-z]+\0)(.*?)\1", file.read(4096))
            file.seek(header.end())
            wanted = re.compile("\0({})\0".format("|".join(self.routines)).encode())
            records = collections.defaultdict(list)
            while record := file.read(len(header[2])):
                if b"quick\0" in record and (routine := wanted.search(b"\0" + record)):
                    records[routine[1]].append(record)
        chosen = [self.random.sample(some, min(len(some), 2000)) for some in records.values()]
        (self.folder / data.name).write_bytes(header[0] + b"".join(b"".join(some) for some in chosen))
        return self.folder / data.name

    def _command(self, preload="", libraries=None):
        """With `libraries`, the root's own ROCm is hidden."""
        skip = compile_library(self.folder / "libskip.so", f"void {SKIPPED_CALL}(void) {{}}")
        variables = [f"{word} {skip} {preload}" if "LD_PRELOAD=" in word else word for word in self.emulating]
        variables += ["GTEST_LISTENER=PASS_LINE_IN_LOG", "OMP_NUM_THREADS=1"]
        variables += [f"LD_LIBRARY_PATH={libraries}"] if libraries else []
        entering = [*rocm7.entering(hidden=bool(libraries), root=self.root), *self.mounts]
        return [*map(str, [*entering, *variables, self._inside(self.path)])]

    def choose_tests(self):
        lines, group = [], ""
        for line in run(*self._command(), "--gtest_list_tests", cwd=self.folder).stdout.splitlines():
            if line.startswith("  "):
                lines.append(group + line.strip())
            else:
                group = line.partition(" ")[0]
        chosen = []
        for routine in self.routines:
            by_type = collections.defaultdict(list)
            for found in filter(None, map(re.compile(self.suite.pattern.replace("@", routine)).match, lines)):
                sizes = [int(number) for number in re.findall(r"\d+", found[2])]
                # A first size below one tests a refusal or a quick return.
                is_empty = re.match(r"\D*(0|(_n|-)\d)", found[2])
                if not sizes or (8 <= max(sizes) <= self.suite.largest and not is_empty):
                    by_type[found[1]].append(found.string.partition(" ")[0])
            tests = by_type[self.random.choice(sorted(by_type))] if by_type else []
            chosen += self.random.sample(tests, min(len(tests), self.suite.each))
        return chosen

    def _run_until_silent(self, command, tests):
        with (self.folder / "log").open("w+", errors="replace") as log:
            words = [*command, "--gtest_filter=" + ":".join(sorted(tests))]
            with subprocess.Popen(words, stdout=log, stderr=log, cwd=self.folder) as program:
                while program.poll() is None:
                    if time.time() - os.fstat(log.fileno()).st_mtime > self.suite.longest_silence:
                        program.kill()
                    time.sleep(0.2)
            log.seek(0)
            return log.read()

    def run_tests(self, tests, **options):
        """The tests that passed, and all that was printed.

        The emulator sometimes stalls or crashes, and the rest then run in a new process. If it does so twice in
        one test, that routine is given up.
        """
        command, waiting, outputs, interrupted = self._command(**options), set(tests), [], set()
        while waiting:
            outputs.append(self._run_until_silent(command, waiting))
            started = re.findall(r"\[ RUN +\] (\S+)", outputs[-1])
            ended = re.findall(r"\[ +(?:OK|FAILED|SKIPPED) +\] ([^\s,]+)", outputs[-1])
            if not waiting & set(started):
                break
            waiting -= set(ended)
            if started[-1] in interrupted & waiting:
                waiting = {
                    test for test in waiting if not test.startswith(started[-1].partition(".")[0] + ".")
                }
            interrupted.add(started[-1])
        output = "".join(outputs)
        return set(re.findall(r"\[ +OK \] (\S+)", output)) & set(tests), output

    def record(self, tests):
        """Runs the tests on the root's libraries. Gives those that passed, and the entry points they called."""
        names = [name for name in self.imports if SAMPLED.search(name)]
        code = RECORDER.replace("NAMES", ", ".join(f'"{name}"' for name in names))
        code += "".join(f"RECORD({name}, {index})\n" for index, name in enumerate(names))
        (self.folder / "called").write_bytes(bytes(len(names)))
        passed, output = self.run_tests(tests, preload=compile_library(self.folder / "librecord.so", code))
        called = list(itertools.compress(names, (self.folder / "called").read_bytes()))
        assert called, output[-3000:]
        return passed, called

    def shake_for(self, called, gpu, release):
        """The folder of the libraries, shaken for a user of just these entry points.

        The program binds all its imports at once. So it gets each library through a small one with the usual
        name, which defines what was removed as functions that abort.
        """
        needs = [name for name in linkage(self.path)["NEEDED"] if re.match("lib(roc|amd|hip)", name)]
        files = {name: next(self.root.glob(f"usr/lib/*-gnu/{name}")) for name in needs}
        used = [*called, *(name for name in self.imports if re.match("_*(hip|rsmi|roctx)", name))]
        code = "".join(f"void {name}(void);" for name in used) + f"void* used[] = {{{', '.join(used)}}};"
        user = compile_library(self.folder / "user/libuser.so", code, needs=map(str, files.values()))
        flags = ["--gfx", gpu, "--shake", "--verify", "none"]
        output = rocm7.repair(user.parent, *flags, to=self.folder / "out", root=self.root)
        manifest = json.loads(only(output.rglob("rocwheel.json")).read_text())
        assert manifest["rocm"]["release"].startswith(f"{release}."), "that release's rules were off"
        (libraries,) = {path.parent for path in output.rglob("libamdhip64.so*")}
        for name, original in files.items():
            if not (libraries / name).exists():
                shaken = sorted(libraries.glob(name.partition(".")[0] + "[-.]*"))
                removed = (_list_exports(original) & set(self.imports)) - _list_exports(*shaken)
                code = "".join(
                    f'void {one}(void) {{ puts("{one} is gone"); fflush(0); abort(); }}' for one in removed
                )
                compile_library(libraries / name, code, needs=map(str, shaken), runpath="$ORIGIN")
        return libraries


def _list_exports(*paths):
    flags = ["-D", "--defined-only", "--without-symbol-versions", "-j"]
    return {name for path in paths for name in run("nm", *flags, path).stdout.split()}

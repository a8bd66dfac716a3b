"""Random programs on three libraries, whose functions reach each other in every way that the analysis must follow.

Each function holds a number of its own, its mark, and prints it when it runs. So the program's output says which
functions are live, and a library's bytes say which were kept.
"""

import random
import re

from support.build import compile_library, compile_program

PRELUDE = r"""
#include <cstdio>
#include <dlfcn.h>
#include <map>
#include <stdexcept>
#include <string>
#define HIDDEN __attribute__((visibility("hidden")))
#define APART __attribute__((noinline))
static volatile int zero = 0;
typedef int (*Function)();
APART static int nothing() { return zero; }
"""

# For each way: what stands before the caller, and the expression by which it calls CALLEE. "@" is its number.
WAYS = {
    "call": ("", "CALLEE()"),
    "address": ("", "[] { volatile Function f = CALLEE; return f(); }()"),
    "table": ("static Function const table@[] = {nothing, nothing, CALLEE};", "table@[zero + 2]()"),
    "exported table": ("Function table@[] = {nothing, CALLEE};", "table@[zero + 1]()"),
    "thread-local": ("static thread_local volatile Function local@ = CALLEE;", "local@()"),
    "virtual": (
        "namespace { struct B@ { virtual int f() = 0; }; struct D@ : B@ { int f() override { return CALLEE(); } }; }",
        "[] { D@ d; B@* volatile b = &d; return b->f(); }()",
    ),
    "virtual bases": (
        "struct V@ { virtual int f() = 0; int v; }; struct L@ : virtual V@ { virtual int l() { return 1; } };"
        "struct R@ { virtual int r() { return 2; } }; struct D@ : R@, L@ { int f() override { return CALLEE(); } };",
        "[] { D@ d; V@* volatile v = &d; return v->f(); }()",
    ),
    "handler": (
        "struct E@ : std::exception { const char* what() const noexcept override { CALLEE(); return nullptr; } };"
        "APART static void raise@() { if (!zero) throw E@(); }",
        "[] { try { raise@(); } catch (const E@& e) { return int(!e.what()); } return 0; }()",
    ),
    "clean-up": (
        "struct G@ { ~G@() { CALLEE(); } }; APART static void raise@() { if (!zero) throw 1; }"
        "APART static void guarded@() { G@ g; raise@(); }",
        "[] { try { guarded@(); } catch (int) {} return 0; }()",
    ),
    "cold case": (
        "__attribute__((cold)) APART static int cold@() { return CALLEE(); }"
        "APART static int choose@(int n) { switch (n) { case 0: return nothing() + 3; case 1: return nothing() * 5;"
        "case 2: return nothing() - 7; case 3: return nothing() ^ 9; case 4: return cold@() + 1;"
        "case 5: return nothing() | 11; case 6: return nothing() << 2; default: return 0; } }",
        "choose@(zero + 4)",
    ),
    "ifunc": (
        'static int chosen@() { return CALLEE(); } extern "C" HIDDEN Function resolve@() { return chosen@; }'
        'static int indirect@() __attribute__((ifunc("resolve@")));',
        "indirect@()",
    ),
    "static map": (
        "static const std::map<int, Function> map@ = {{0, CALLEE}, {1, nothing}};",
        "map@.at(int(zero))()",
    ),
    "falling through": (
        'extern "C" HIDDEN int first@(); asm(".pushsection .text; first@: .cfi_startproc; xor %eax, %eax; .cfi_endproc;'
        '.p2align 4; .cfi_startproc; jmp CALLEE@PLT; .cfi_endproc; .popsection");',
        "first@()",
    ),
    "data in code": (
        'extern "C" HIDDEN int mixed@(); asm(".pushsection .text; mixed@: .cfi_startproc; jmp 1f; .byte 0x48, 0xb8;'
        '1: jmp CALLEE@PLT; .byte 0x90, 0x90, 0x90; ret; .cfi_endproc; .popsection");',
        "mixed@()",
    ),
    "no frame": (
        'extern "C" HIDDEN int bare@(); asm(".pushsection .text; bare@: jmp CALLEE@PLT; .popsection");',
        "bare@()",
    ),
    "table of distances": (
        'extern "C" HIDDEN int far@(); asm(".pushsection .text; far@: .cfi_startproc; lea 2f(%rip), %rdx;'
        "movslq 4(%rdx), %rax; add %rdx, %rax; jmp *%rax; .cfi_endproc; 0: .cfi_startproc; ret; .cfi_endproc;"
        "1: .cfi_startproc; jmp CALLEE@PLT; .cfi_endproc; .section .rodata; .p2align 2; 2: .long 0b - 2b, 1b - 2b;"
        '.popsection");',
        "far@()",
    ),
    "biased table": (
        'extern "C" { HIDDEN extern Function const biased@[]; Function const biased@[] = {CALLEE}; HIDDEN int bias@(); }'
        'asm(".pushsection .text; bias@: .cfi_startproc; lea biased@-6400(%rip), %rax; jmp *6400(%rax); .cfi_endproc;'
        '.popsection");',
        "bias@()",
    ),
    "dlsym": ("", 'Function(dlsym(RTLD_DEFAULT, "CALLEE"))()'),
}
NAMES = ["rocalution", "hiptensor", "origami"]  # Only ROCm's libraries are shaken.
LIBRARIES, FUNCTIONS = len(NAMES), 60
TOOLCHAINS = [("g++", "bfd"), ("clang++-19", "lld"), ("g++", "lld"), ("clang++-19", "bfd"), ("g++", "gold")]
CHOICES = [
    ["-O0", "-O1", "-O2", "-O3", "-Os"],
    ["-fplt", "-fno-plt"],
    ["-Wl,-z,lazy", "-Wl,-z,now"],
    ["-fcf-protection=none", "-fcf-protection=full"],
    ["-fno-function-sections", "-ffunction-sections"],
    ["-Wl,-O0", "-Wl,-Bsymbolic", "-Wl,-Bsymbolic-functions"],
]


def mark(number):
    return 0x5A170000 + number


def spell(way, number, callee):
    """What stands before the caller, and its call. No two uses in a file may have the same number."""
    return tuple(re.sub("@(?!PLT)", str(number), text).replace("CALLEE", callee) for text in WAYS[way])


def _function(rng, number, callees, is_exported):
    before, calls = "", []
    for callee in callees:
        ways = [way for way in WAYS if way != "dlsym" or is_exported[callee]]
        support, call = spell(rng.choice(ways), callee, f"f{callee}")
        before += support + "\n"
        calls.append(f"sum += {call};")
    body = f'int sum = 0; volatile int mark = {mark(number)}; printf("%d\\n", mark); {" ".join(calls)}'
    return f'{before}extern "C" APART __attribute__((used)) int f{number}() {{ {body} return sum; }}\n'


def program(folder, seed):
    """Builds `folder`/app/program, on libraries in `folder`/lib.

    A function has at most one caller, so each reference is the only thing that keeps its callee. The caller has a lower
    number, and so lies in the same library or an earlier one.
    """
    rng = random.Random(seed)
    numbers, entries = range(LIBRARIES * FUNCTIONS), range(6)
    callers = {number: rng.randrange(number) for number in numbers[len(entries) :] if rng.random() < 0.85}
    is_exported = [
        number in entries
        or callers.get(number, number) // FUNCTIONS != number // FUNCTIONS
        or rng.random() < 0.3
        for number in numbers
    ]
    built = []
    for library in reversed(range(LIBRARIES)):
        own = range(library * FUNCTIONS, (library + 1) * FUNCTIONS)
        code = PRELUDE
        for number in range(own.start, LIBRARIES * FUNCTIONS):
            code += f'extern "C" {"" if is_exported[number] else "HIDDEN"} int f{number}();\n'
        code += "".join(
            _function(rng, number, [callee for callee in callers if callers[callee] == number], is_exported)
            for number in own
        )
        code += f"__attribute__((destructor)) static void finish() {{ f{rng.choice(own[-9:])}(); }}\n"
        compiler, linker = TOOLCHAINS[(seed + library) % len(TOOLCHAINS)]
        flags = [f"-fuse-ld={linker}", *map(rng.choice, CHOICES)]
        path = folder / f"lib/lib{NAMES[library]}.so"
        built.append(
            compile_library(
                path, code, needs=built, runpath=path.parent, flags=flags, compiler=compiler, language="c++"
            )
        )
    code = "int main() {" + "".join(f"f{number}();" for number in entries) + "return 0; }"
    return compile_program(folder / "app/program", code, needs=built[::-1], runpath=folder / "lib")

"""Debian's own programs, bundled and shaken, on real jobs. The installed program gives the expected result."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from support.build import compile_library
from support.tools import readelf, rocwheel, run, tool

# Each job is a shell script, in which the program's name runs the copy that is under test.
JOBS = {
    # C++ that throws across libraries.
    "qpdf": """
        qpdf --static-id --static-aes-iv --linearize --encrypt a b 256 -- graph.pdf locked.pdf
        qpdf --password=a --decrypt --static-id --qdf locked.pdf -
        qpdf --password=wrong --check locked.pdf; head -c 3000 graph.pdf >cut.pdf; qpdf --check cut.pdf
        qpdf --json graph.pdf""",
    "pdftoppm": "pdftoppm -png graph.pdf; pdftoppm -jpeg graph.pdf; pdftoppm -tiff -r 20 graph.pdf a; cat a-1.tif",
    "gdb": """
        gdb -nx -batch -ex 'print 1/0' -ex 'list twice' -ex 'disassemble twice' -ex 'print 1.5l * 3' \
          -ex 'ptype absent' -ex 'python import json; print(json.dumps([2 ** 70]))' plug.so""",
    "llc-19": """
        llc-19 -O3 loop.ll -o -; llc-19 -mtriple=aarch64 -filetype=obj loop.ll -o -
        llc-19 -mtriple=amdgcn -mcpu=gfx942 loop.ll -o -; llc-19 words.txt -o -""",
    "apt-cache": """
        for words in 'show bash' 'depends --installed gdb' 'search debugger' 'show ?('; do
          apt-cache -o Dir::State::lists=$PWD -o Dir::Cache=/dev/null $words
        done""",
    # Plug-ins from outside the bundle.
    "sqlite3": """
        sqlite3 :memory: '.load ./plug' 'create virtual table t using fts5(w)' '.import words.txt t' \
          "select count(*), json_group_array(rowid) from t where t match 'NEAR(wheel ship, 1)'"
        sqlite3 :memory: 'select absent'""",
    "gawk": r"""
        gawk -M -v PREC=300 -l ordchr '{ n[$1]++ } END { print ord("a"), n["ship"] ^ 40; printf "%.80f\n", atan2(0, -1) }' words.txt""",
    # Hand-written assembly, some of it with tables among the code or with no unwind tables.
    "openssl": """
        for sum in sha1 sha256 sha512 sha3-256 md5; do openssl dgst -$sum words.txt; done
        for cipher in aes-256-cbc aes-128-ctr chacha20 camellia-128-cbc; do openssl enc -$cipher -pbkdf2 -nosalt -k a -in words.txt; done
        openssl dgst -provider legacy -md4 words.txt
        openssl ecparam -genkey -name prime256v1 -out key; openssl dgst -sign key -out signed words.txt
        openssl dgst -prverify key -signature signed words.txt""",
    "cjpeg": "cjpeg noise.ppm; cjpeg -progressive -dct float -sample 2x1 noise.ppm; cjpeg -arithmetic noise.ppm; cjpeg words.txt",
    "x264": """
        x264 --quiet --threads 2 --input-res 64x64 --frames 9 --preset slow -o - noise.yuv 2>log; grep -v fps log >&2
        x264 --quiet --demuxer lavf --vf resize:64,64 -o - noise.ppm 2>log; grep -v fps log >&2""",
    "xz": "xz -9e -c words.txt; xz -T2 --block-size=9000 --x86 --lzma2 -C sha256 -c words.txt | xz -d; xz -d <words.txt",
    "gpgv": """
        release=$(ls /var/lib/apt/lists/*InRelease | head -1) keys=/usr/share/keyrings/debian-archive-keyring.gpg
        gpgv --keyring $keys --output - $release; sed s/main/mean/ $release | gpgv --keyring $keys""",
    # IFUNC, in libatomic. Its data is random, and its last line is a time.
    "mmmulti": """
        mmmulti -m -T set -s 20000 -M 50 -t 2 2>log; awk '/sums/ { $0 = $2 == $3 } 1' log
        mmmulti -c -T map -s 20000 -M 50 -t 2 -u 5 2>log; grep -E 'keys|values' log; grep status log >&2""",
    # Interpreters, with tables of functions.
    "jq": r"""
        head -20 words.txt | jq -Rn '[inputs | gsub("(?<v>[aeiou])"; "\(.v | ascii_upcase)")] | group_by(.[:4]) | map(length | sqrt)'
        jq -n 'error("e")'""",
    "xsltproc": "xsltproc --nonet --novalid sort.xsl graph.svg; xsltproc --nonet sort.xsl words.txt",
    "gvpr": """
        echo 'digraph { a -> b -> c; a -> c [w=2]; subgraph s { d } }' >g.dot
        gvpr -c 'N { label = sprintf("%s %.3f", toupper(name), sqrt(degree)) } E [w == "2"] { color = "red" }' g.dot; gvpr 'N {' g.dot""",
    # None of these calls dlopen, so their libraries lose exports too.
    "fc-scan": "fc-scan $(fc-list -f '%{file} ' | xargs -n1 | sort | head -5); fc-scan words.txt",
    "readelf": "objcopy --compress-debug-sections=zstd plug.so z.so; readelf -a -w z.so; readelf --ctf=.text z.so",
    "dpkg-deb": """
        mkdir -p p/DEBIAN; cp words.txt p; printf 'Package: a1\\nVersion: 1\\nArchitecture: all\\n' >p/DEBIAN/control
        for method in xz zstd gzip; do SOURCE_DATE_EPOCH=1 dpkg-deb -Z$method -b p a.deb; cat a.deb; dpkg-deb -c a.deb; done""",
    "git": """
        git init -q -b main r && cd r && cp ../words.txt . && git add . && git write-tree
        git grep -cP '(?<=ship )wh\\w+'; git diff --cached --stat; cd ..; rm -rf r""",
}
PLUG_IN = """
int sqlite3_libversion_number(void);
int twice(int n) { return 2 * n; }
int sqlite3_plug_init(void) { return twice(sqlite3_libversion_number() < 3000000); }
"""
LOOP = """
define float @sum(ptr %p, i32 %n) {
start: br label %loop
loop: %i = phi i32 [0, %start], [%j, %loop] %s = phi float [0.0, %start], [%t, %loop]
  %at = getelementptr float, ptr %p, i32 %i %x = load float, ptr %at %t = fadd float %s, %x %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n br i1 %more, label %loop, label %end
end: ret float %t }
"""
SORT = """<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform" xmlns:m="http://exslt.org/math">
<template match="/"><for-each select="//*[@x]"><sort select="@y" data-type="number"/><number format="I"/>
<value-of select="concat(., format-number(m:sqrt(@x), '0.00'))"/></for-each></template></stylesheet>"""


@pytest.fixture(scope="module")
def inputs(once):
    def make(folder):
        seeded, words = random.Random(26), ["ship", "the", "wheel", "to", "every", "user", "and", "card"]
        (folder / "words.txt").write_text(
            "".join(" ".join(seeded.choices(words, k=6)) + "\n" for _ in range(900))
        )
        (folder / "noise.ppm").write_bytes(b"P6 99 99 255\n" + seeded.randbytes(99 * 99 * 3))
        (folder / "noise.yuv").write_bytes(
            bytes(i * i // 999 % 200 + seeded.randrange(9) for i in range(60000))
        )
        (folder / "loop.ll").write_text(LOOP)
        (folder / "sort.xsl").write_text(SORT)
        (folder / "plug.c").write_text(PLUG_IN)
        compile_library(folder / "plug.so", "", flags=["-g", folder / "plug.c"])
        for form in ("pdf", "svg"):
            run(
                "dot",
                f"-T{form}",
                "-o",
                folder / f"graph.{form}",
                input="digraph { " + " -> ".join(words) + " }",
            )
        return folder

    return once("program-inputs", make)


@pytest.fixture(scope="module")
def shaken(once):
    """shaken(name) gives the bundled copy of an installed program, and the summary of its repair."""

    def make(name, folder):
        (folder / "app").mkdir()
        shutil.copy(tool(name), folder / "app" / name)
        (folder / "policy.toml").write_text('extends = "bundled"\n[libraries.atomic]\naction = "vendor"\n')
        flags = [
            "--shake",
            "--policy",
            folder / "policy.toml",
            "--verify",
            "none",
            "--json",
            "-w",
            folder / "out",
        ]
        (folder / "summary").write_text(rocwheel("repair", folder / "app", *flags).stdout)
        return folder / "summary"

    def get(name):
        (summary,) = json.loads(once(f"shaken-{name}", lambda folder: make(name, folder)).read_text())[
            "outputs"
        ]
        return Path(summary["output"], name), summary

    return get


def do_job(name, command, inputs, folder, **env):
    """All that the job prints, with each exit status."""
    shutil.copytree(inputs, folder)
    script = f'{name}() {{ (exec -a {name} {command} "$@"); echo "status $?" >&2; }}\n{{ {JOBS[name]}\n}} >out 2>errors'
    run("bash", "-c", script, cwd=folder, env=env, input="")
    return (folder / "out").read_bytes(), (folder / "errors").read_text()


@pytest.mark.parametrize("name", JOBS)
def test_it_does_the_same(shaken, inputs, tmp_path, name):
    program, summary = shaken(name)
    assert sum(saving["host_size"] for saving in summary["savings"]) > 0
    expected = do_job(name, tool(name), inputs, tmp_path / "installed")
    assert len(expected[0]) > 40 and "status 0" in expected[1]
    assert do_job(name, program, inputs, tmp_path / "lazy") == expected
    assert do_job(name, program, inputs, tmp_path / "bound", LD_BIND_NOW="1") == expected


def list_executed(profiles):
    """For each file, the addresses of the instructions that Callgrind saw run."""
    executed = {}
    for profile in profiles:
        for line in profile.read_text().splitlines():
            if line.startswith("ob="):
                addresses = executed.setdefault(Path(line[3:]).resolve(), set())
            elif line.startswith("0x"):
                addresses.add(int(line.split()[0], 16))
    return executed


def read_code(path):
    """The address of .text, and its bytes."""
    found = re.search(r" \.text +PROGBITS +(\w+) (\w+) (\w+)", readelf(path, "-S"))
    address, offset, size = (int(field, 16) for field in found.groups())
    return address, path.read_bytes()[offset : offset + size]


@pytest.mark.parametrize("name", ["qpdf", "jq", "cjpeg", "gpgv", "gvpr", "fc-scan"])
def test_nothing_that_a_profiler_saw_run_is_dead(shaken, inputs, tmp_path, name):
    """From main to exit: before and after those, the initialisers and finalisers of dead libraries run too."""
    flags = "--dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no --skip-plt=no"
    flags += f" --zero-before='(below main)' --dump-before=exit --callgrind-out-file={tmp_path}/profile-%p"
    do_job(name, f"{tool('valgrind')} -q --tool=callgrind {flags} {tool(name)}", inputs, tmp_path / "job")
    executed = list_executed(tmp_path.glob("profile-*.1"))
    program, summary = shaken(name)
    places = {
        Path(library["origin"]).resolve(): program.parent / library["path"] for library in summary["vendored"]
    }
    dropped = [saving["library"] for saving in summary["savings"] if saving["dropped"]]
    assert not [path for path in executed if path.name.startswith(tuple(dropped))]
    compared = 0
    for original in executed.keys() & places.keys():
        (start, before), (_, after) = read_code(original), read_code(places[original])
        offsets = [address - start for address in executed[original] if 0 <= address - start < len(before)]
        assert [hex(start + at) for at in offsets if before[at] != after[at]] == [], original
        compared += len(offsets) if before != after else 0
    assert compared > 1000

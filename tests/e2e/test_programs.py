"""Programs in an artifact: running them, their plug-ins, and the variables that they need."""

import shutil
import sys

import pytest
from support import gpu
from support.build import compile_library, compile_program, returning
from support.tools import call, linkage, refusal, refused_for, repair, rocwheel, run, verify
from support.wheels import install, make_wheel

ECHO = r"""
int printf(const char*, ...); char* getcwd(char*, long);
int main(int count, char** words) {
  printf("in %s:", getcwd(0, 0));
  for (int i = 1; i < count; i++) printf(" <%s>", words[i]);
  return count > 1 && !strcmp(words[1], "fail");
}
"""
SHOW = r"""
int printf(const char*, ...); char* getenv(const char*);
int main(int count, char** words) { for (int i = 1; i < count; i++) printf("%s\n", getenv(words[i]) ?: "unset"); }
"""
# It tries a folder that is compiled in, and then its own.
PLUG_INS = r"""
void* dlopen(const char*, int);
int load(void) { return dlopen(FOLDER "/libplug.so", 2) || dlopen("$ORIGIN/libplug.so", 2); }
"""
VARIABLES = """format = 1
extends = "bundled"
add_data = ["db:{libs}/db"]
[environment]
DB = "{libs}/db"
PATH = "{libs}/db"
THREADS = { value = "4" }
"""


def test_a_program_runs_in_the_users_folder_with_its_words(tmp_path):
    compile_program(tmp_path / "app/bin/echo", ECHO)
    output = repair(tmp_path / "app", "--archive", "tar.gz")
    for name in ("echo", "bin/echo", "./app/bin/echo"):
        check = verify(output, "--run-program", rf"""{name} 'a b' c\ d "" $HOME""", cwd=tmp_path)["run"]
        assert check["status"] == "passed" and "GPU: the program ran to its end" in check["detail"]
        assert f"in {tmp_path}: <a b> <c d> <> <$HOME>" in check["detail"]
    assert "exited with 1" in verify(output, "--run-program", "echo fail", code=1)["run"]["detail"]
    assert "it has app/bin/echo" in rocwheel("verify", output, "--run-program", "ls", code=2).stderr
    assert "close every quote" in rocwheel("verify", output, "--run-program", "echo 'a", code=2).stderr


def test_linking_a_program_claims_nothing_of_its_plug_ins(tmp_path):
    compile_program(tmp_path / "app/echo", ECHO)
    detail = verify(tmp_path / "app")["load"]["detail"]
    assert "no leak" not in detail and "--run-program" in detail


@pytest.mark.heavy
def test_a_program_gets_the_virtual_gpu_and_code_does_on_request(tmp_path, bundled_small):
    source = tmp_path / "devices.hip"
    source.write_text(
        "#include <hip/hip_runtime.h>\n__global__ void k() {}\n"
        "int main() { hipDeviceProp_t p; return hipGetDeviceProperties(&p, 0) || puts(p.gcnArchName) < 0; }"
    )
    (tmp_path / "app").mkdir()
    run("hipcc", "--offload-arch=gfx90a", source, "-o", tmp_path / "app/devices")
    flags = ["--verify", "load", "--run-program", "devices"]
    detail = verify(repair(tmp_path / "app", "--verify", "none"), *flags)["run"]["detail"]
    assert detail.startswith("virtual gfx90a") and "no kernel was executed" in detail and "| gfx90a" in detail

    code = ["--verify", "load", "--gfx", "gfx90a", "--run", "import os; assert os.path.exists('/dev/kfd')"]
    assert verify(bundled_small, *code, code=1)["run"]["status"] == "failed"
    assert verify(bundled_small, *code, "--virtual-gpu")["run"]["detail"].startswith("virtual gfx90a")


def plug_in_application(folder, *, holds_copy):
    plug_in = compile_library(folder / "host/libplug.so", returning(1))
    code = f'#define FOLDER "{plug_in.parent}"\n{PLUG_INS}'
    core = compile_library(folder / "app/libcore.so", code)
    compile_program(folder / "app/main", "int main() { return !load(); }", needs=[core], runpath="$ORIGIN")
    if holds_copy:
        shutil.copy(plug_in, folder / "app")
    return folder / "app"


def test_a_compiled_in_folder_is_a_leak_though_the_artifact_has_the_plug_in(tmp_path):
    app = plug_in_application(tmp_path, holds_copy=True)
    said = refusal(app, "--run-program", "main")
    assert f"{tmp_path}/host/libplug.so, from a folder that is compiled into it" in said
    assert "--include" not in said
    repair(app, "--run-program", "main", "--exclude", "libplug.so")
    shutil.rmtree(tmp_path / "host")
    repair(app, "--run-program", "main")


def test_a_compiled_in_folder_is_one_cause_for_all_its_plug_ins(tmp_path):
    plug_ins = [compile_library(tmp_path / f"host/lib{name}.so", returning(1)) for name in "abc"]
    opens = " + ".join(f'!dlopen("{path}", 2)' for path in plug_ins)
    compile_program(tmp_path / "app/main", f"void* dlopen(); int main() {{ return {opens}; }}")
    command = [tmp_path / "app", "--run-program", "main"]
    (line,) = (line for line in refusal(*command).splitlines() if "--exclude" in line)
    repair(*command, *line[line.index("--exclude") :].split())


def test_the_advice_on_a_plug_in_works(tmp_path):
    app = plug_in_application(tmp_path, holds_copy=False)
    policy = rocwheel("trace", app, "--run-program", "main").stdout
    assert f"#   {tmp_path}/host/libplug.so" in policy and "dlopen" not in policy
    assert f"--add-data {tmp_path}/host/libplug.so:DEST" in refusal(app, "--run-program", "main")
    output = repair(app, "--add-data", f"{tmp_path}/host/libplug.so:libplug.so")
    shutil.rmtree(tmp_path / "host")
    run(output / "main")


def test_trace_sees_what_the_program_itself_opens(tmp_path):
    lib = compile_library(tmp_path / "lib/libextra.so.1", returning(1)).parent
    code = 'void* dlopen(); int main() { return !dlopen("libextra.so.1", 2); }'
    compile_program(tmp_path / "app/main", code, runpath=lib)
    (tmp_path / "traced.toml").write_text(rocwheel("trace", tmp_path / "app", "--run-program", "main").stdout)
    output = repair(tmp_path / "app", "--policy", tmp_path / "traced.toml", "--run-program", "main")
    shutil.rmtree(lib)
    run(output / "main")


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "db").mkdir()
    (tmp_path / "db/table").write_text("1")
    (tmp_path / "policy.toml").write_text(VARIABLES)
    return ["--policy", tmp_path / "policy.toml"]


def test_a_program_has_its_variables_wherever_it_is(tmp_path, variables):
    compile_program(tmp_path / "app/bin/show", SHOW)
    result = rocwheel("repair", tmp_path / "app", "-w", tmp_path / "out", *variables)
    assert "nothing sets" not in result.stderr
    moved = shutil.move(tmp_path / "out/app", tmp_path / "élse where")
    (tmp_path / "link").symlink_to(moved / "bin/show")
    database = f"{moved}/app.libs/db"

    def shown(**env):
        return run(
            tmp_path / "link", "DB", "THREADS", "PATH", env={"PATH": "/bin", **env}
        ).stdout.splitlines()

    assert shown() == [database, "4", f"{database}:/bin"]
    assert shown(DB="mine", THREADS="1")[:2] == ["mine", "1"]
    inherited = {"DB": "/old", "_ROCWHEEL_SET_DB": "/old", "PATH": "/old:/bin", "_ROCWHEEL_SET_PATH": "/old"}
    assert shown(**inherited) == shown()


def test_variables_are_set_before_any_initialiser_and_go_with_the_next_repair(tmp_path, variables):
    code = 'char* getenv(); int seen; __attribute__((constructor)) void look() { seen = atoi(getenv("THREADS") ?: "0"); }'
    inner = compile_library(tmp_path / "lib/libinner.so", code)
    outer = "extern int seen; int f() { return seen; }"
    compile_library(tmp_path / "app/libouter.so", outer, needs=[inner], runpath=inner.parent)
    output = repair(tmp_path / "app", *variables)
    assert call(output / "libouter.so") == 4
    again = repair(output, to=tmp_path / "again")
    assert call(again / "libouter.so") == 0 and not list(again.rglob("librocwheel*"))
    assert not [name for name in linkage(again / "libouter.so")["NEEDED"] if "rocwheel" in name]


def test_a_program_in_a_wheel_has_its_variables(tmp_path, variables):
    library = compile_library(tmp_path / "lib/libv.so.1", returning(1))
    program = compile_program(tmp_path / "show", SHOW, needs=[library], runpath=library.parent)
    members = {"p/__init__.py": "", "p/bin/inside": program, "p-1.0.data/scripts/show": program}
    wheel = repair(make_wheel(tmp_path, "p", members), *variables, "--run-program", "show DB")
    site = install(wheel)
    for command in ([site / "p/bin/inside"], [sys.executable, site / "bin/show"]):
        assert run(*command, "DB", env={"PYTHONPATH": str(site)}).stdout == f"{site}/p.libs/db\n"


def offloading_program(folder, *, machine, registers=True):
    """With stand-ins for libgomp, its plug-in and the HSA runtime."""
    lib = gpu.stand_in_root(folder / "rocm") / "lib"
    compile_library(lib / "libhsa-runtime64.so.1", returning(1))
    opens = 'void* dlopen(); int {}(void) {{ return !dlopen("{}", 2); }}'
    compile_library(
        lib / "libgomp-plugin-gcn.so.1", opens.format("start", "libhsa-runtime64.so.1"), runpath=lib
    )
    code = opens.format("GOMP_offload_register_ver", "libgomp-plugin-gcn.so.1")
    gomp = compile_library(lib / "libgomp.so.1", code, runpath=lib)
    (folder / "image").write_bytes(gpu.code_object(machine) if machine else b"PTX")
    main = "int main() { return %s; }" % ("GOMP_offload_register_ver()" if registers else "0")
    compile_program(
        folder / "app/main",
        gpu.embedded(".rodata", "image", folder / "image") + main,
        needs=[gomp],
        runpath=lib,
    )
    return folder / "app"


def test_offloading_brings_its_plug_in_and_runtime(tmp_path):
    app = offloading_program(tmp_path, machine=0x3F)
    assert refused_for(app, "--gfx", "gfx942") == {("missing-target", "main")}
    output = repair(app, "--gfx", "gfx90a", "--verify", "load")
    shutil.rmtree(tmp_path / "rocm")
    run(output / "main")
    assert list(output.rglob("libhsa-runtime64.so.1"))


@pytest.mark.parametrize("options", [{"machine": None}, {"machine": 0x3F, "registers": False}])
def test_openmp_that_does_not_offload_to_amd_brings_neither(tmp_path, options):
    output = repair(offloading_program(tmp_path, **options), "--verify", "static")
    assert not list(output.rglob("libhsa*")) and not list(output.rglob("*plugin*"))


def test_the_opencl_driver_brings_comgr_and_is_found(tmp_path):
    lib = gpu.stand_in_root(tmp_path / "rocm") / "lib"
    compile_library(lib / "libamd_comgr.so.2", returning(1))
    compile_library(lib / "libamdocl64.so", 'const char* opens = "libamd_comgr.so.2";')
    compile_program(tmp_path / "app/show", SHOW)
    output = repair(tmp_path / "app", "--rocm-path", lib.parent, "--include", "amdocl64", "--verify", "load")
    assert (output / "app.libs/libamd_comgr.so.2").exists()
    assert run(output / "show", "OCL_ICD_FILENAMES").stdout == f"{output}/app.libs/libamdocl64.so\n"

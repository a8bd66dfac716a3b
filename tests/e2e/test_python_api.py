"""rocwheel.repair, rocwheel.audit, rocwheel.diff and rocwheel.verify."""

import importlib
import pickle
import re
import sys
import tomllib

import pytest
from support.build import calling, compile_library, module, returning
from support.projects import stage_python_package, wheel_with_back_ends
from support.tools import ROOT, rocwheel, run
from support.wheels import package, vendored


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return stage_python_package(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def api(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield importlib.import_module("rocwheel")
    for name in [name for name in sys.modules if name.partition(".")[0] == "rocwheel"]:
        del sys.modules[name]


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """It needs libv.so, which is in the folder "my libs"."""
    monkeypatch.chdir(tmp_path)
    library = compile_library(tmp_path / "my libs/libv.so", returning(7))
    return package(tmp_path / "-dépôt", "p", module(tmp_path, calling("v"), needs=[library]))


def test_repair_then_audit_and_verify(api, wheel, tmp_path):
    result = api.repair(f"-dépôt/{wheel.name}", add_path=[tmp_path / "my libs"], wheel_dir=tmp_path / "out")
    (output,) = result.outputs
    assert [output.path] == list(tmp_path.glob("out/*")) and output.size == output.path.stat().st_size
    assert [library.path for library in output.vendored] == [f"p.libs/{vendored(output.path)[0]}"]
    assert {check.name: check.status for check in output.checks}["load"] == "passed"

    audit = api.audit(output.path, check=True, why="v", format="html", output="audit.html")
    assert audit.ok and audit.artifacts[0].gpus is None and audit.artifacts[0].platform in output.path.name
    assert audit.chains[0][-1] in [need for library in audit.artifacts[0].libraries for need in library.needs]
    assert (tmp_path / "audit.html").read_text().startswith("<!doctype html>")

    checks = api.verify([output.path], run="import p.ext\nassert p.ext.f() == 7", timeout=60.5).checks
    assert {check.name: check.status for check in checks}["run"] == "passed"


def test_one_exception_carries_findings_and_checks(api, wheel):
    for call in (lambda: api.repair(wheel), lambda: api.audit(wheel, check=True)):
        with pytest.raises(api.Error, match=r"libv\.so") as caught:
            call()
        error = pickle.loads(pickle.dumps(caught.value))
        assert error.exit_code == 1
        assert ("missing-library", "libv.so") in [(one.code, one.subject) for one in error.findings]
    assert not api.audit(wheel).ok

    for call in (api.verify, lambda path: api.repair(path, add_path="my libs", run="1 / 0")):
        with pytest.raises(api.Error) as caught:
            call(wheel)
        assert "failed" in [check.status for check in caught.value.checks]

    with pytest.raises(api.Error, match=r"^absent\.whl: there is no such file") as caught:
        api.audit("absent.whl")
    assert caught.value.exit_code == 2
    with pytest.raises(TypeError, match="'gpus'"):
        api.repair(wheel, gpus=["gfx90a"])


def test_none_leaves_a_setting_and_false_overrides_it(api, wheel, tmp_path, caplog):
    (tmp_path / "pyproject.toml").write_text('[tool.rocwheel]\nadd-path = "my libs"\nno-update-tags = true\n')
    assert api.repair(wheel, dry_run=True, no_update_tags=None).outputs[0].path.name == wheel.name
    result = api.repair(wheel, dry_run=True, no_update_tags=False, exclude="absent")
    assert "manylinux" in result.outputs[0].path.name and not (tmp_path / "wheelhouse").exists()
    assert "absent" in caplog.text


def test_a_list_of_gpus_is_one_flag(api, small):
    with pytest.raises(api.Error) as caught:
        api.audit(small, gfx=["gfx942", "gfx90a"], check=True)
    assert {finding.code for finding in caught.value.findings if finding.severity == "error"} == {
        "missing-target"
    }


def test_split_set(api, wheel):
    result = api.repair(wheel, add_path="my libs", split=True, max_size=10**6, runtime_name="ours")
    outputs = {output.role: output for output in result.outputs}
    assert outputs.keys() == {"main", "runtime"} and outputs["main"].projects == ("ours",)
    (download,) = outputs["main"].downloads
    assert sorted(download.wheels) == sorted(output.path.name for output in result.outputs)
    assert download.size == sum(output.size for output in result.outputs)
    assert api.audit(outputs["main"].path).artifacts[0].downloads == (download,)
    assert api.verify(outputs["main"].path, verify="static").downloads == (download,)


def test_audit_of_a_finished_wheel(api, tmp_path):
    wheel = wheel_with_back_ends(tmp_path)
    (artifact,) = api.audit(wheel, check=True).artifacts
    assert artifact.rocm_source == "install" and artifact.gpus == ("gfx90a", "gfx950")
    assert [(one.vendor, one.rocm) for one in artifact.back_ends] == [
        ("none", None),
        ("rocm", "6"),
        ("rocm", "7"),
    ]
    assert artifact.findings == () and all(finding.from_host for finding in artifact.host_findings)
    assert api.audit(wheel, host=True).findings == artifact.host_findings != ()
    with pytest.raises(api.Error, match="absent-dist"):
        api.audit(wheel, from_="absent-dist", python=sys.executable)


def test_trace(api, tmp_path):
    plugin = compile_library(tmp_path / "libs/libplugin.so", returning(1))
    source = 'void* dlopen(const char*, int); int v(void) { return dlopen("libplugin.so", 2) != 0; }'
    library = compile_library(plugin.parent / "libv.so", source, runpath="$ORIGIN")
    wheel = package(tmp_path, "p", module(tmp_path, calling("v"), needs=[library], runpath=plugin.parent))
    policy = tomllib.loads(api.trace(wheel, run="import p.ext; assert p.ext.f()"))
    assert policy["catalogue"]["v"]["dlopen"][0]["names"] == ["libplugin.so"]
    with pytest.raises(api.Error, match="did not run to its end"):
        api.trace(wheel, run="1 / 0")


def test_every_flag_is_a_keyword(api):
    reports = {"check", "why", "output", "format", "diff", "max-growth"}
    for command, options, others in (
        ("repair", api.RepairOptions, set()),
        ("verify", api.VerifyOptions, set()),
        ("trace", api.TraceOptions, {"run"}),
        ("audit", api.AuditOptions, reports),
    ):
        flags = set(
            re.findall(r"(?m)^ {1,12}(?:-\w, +)?--([a-z][a-z-]+)", rocwheel(command, "--help").stdout)
        )
        keywords = {keyword.rstrip("_").replace("_", "-") for keyword in options.__annotations__}
        assert flags - {"help", "json", "version"} <= keywords | others, command


@pytest.mark.heavy
def test_mypy_accepts_the_manuals_script_and_refuses_wrong_ones(site, tmp_path):
    script = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())[1]
    (tmp_path / "right.py").write_text(script)
    mistakes = [
        "repair('a', gpus='gfx90a')",
        "repair('a', verify='all')",
        "audit('a').outputs",
        "verify('a', jobs='2')",
    ]
    (tmp_path / "wrong.py").write_text(
        "import rocwheel\n" + "".join(f"rocwheel.{line}\n" for line in mistakes)
    )
    # On PYTHONPATH it counts as installed, so that mypy reads it only if it has py.typed.
    errors = run(
        "mypy", "--strict", "right.py", "wrong.py", cwd=tmp_path, env={"PYTHONPATH": str(site)}, code=1
    )
    assert re.findall(r"(?m)^(\S+): error", errors.stdout) == [f"wrong.py:{line}" for line in (2, 3, 4, 5)]


def test_diff(api, wheel, tmp_path):
    old = package(tmp_path, "p", module(tmp_path / "old", returning(0, "f")), version="0.9")
    new = api.repair(wheel, add_path="my libs", verify="none").outputs[0].path
    assert api.diff(old, new, check=True).libraries_gained == ("v",)
    with pytest.raises(api.Error, match="it grew from") as caught:
        api.diff(old, new, check=True, max_growth=10)
    assert [finding.code for finding in caught.value.findings] == ["grown-too-much"]

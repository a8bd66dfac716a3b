"""rocwheel.build, called hook by hook as front ends call it. test_install.py runs a whole front end."""

import shutil
import subprocess
import sys
import tarfile

import pytest
from pyproject_hooks import BuildBackendHookCaller, HookMissing
from support.build import compile_library, returning
from support.projects import setuptools_project, stage_python_package
from support.tools import python, run
from support.wheels import install, members, metadata_file, names, vendored

BORROWING_POLICY = """
extends = "bundled"
local_version = "mine"
[libraries.v]
provider = "base"
[providers.base]
folders = ["base"]
requires = "base>=2"
"""


@pytest.fixture(autouse=True)
def _rocwheel_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(stage_python_package(tmp_path / "site")))


def hooks_of(project):
    return BuildBackendHookCaller(str(project), "rocwheel.build")


def failure_of(capfd, hook, *arguments):
    with pytest.raises(subprocess.CalledProcessError):
        hook(*arguments)
    message = capfd.readouterr().err
    assert "\nTraceback" not in message
    return message


def test_wheel_is_repaired_and_verified(tmp_path, capfd):
    hooks = hooks_of(setuptools_project(tmp_path))
    name = hooks.build_wheel(tmp_path / "dist", {"rocwheel.run": "import seven; assert seven.f() == 7"})
    assert [path.name for path in (tmp_path / "dist").iterdir()] == [name] and "manylinux" in name
    assert "run       passed" in capfd.readouterr().out

    message = failure_of(capfd, hooks.build_wheel, tmp_path / "bad", {"rocwheel.run": "1 / 0"})
    assert "failed verification" in message and not (tmp_path / "bad").exists()

    unrepaired = hooks.build_wheel(tmp_path / "plain", {"rocwheel.repair": "false"})
    assert vendored(tmp_path / "plain" / unrepaired) == []

    shutil.rmtree(tmp_path / "outside")
    assert python(install(tmp_path / "dist" / name), "import seven; print(seven.f())") == "7"


def test_prepared_metadata_is_the_wheels(tmp_path, capfd):
    project = setuptools_project(tmp_path, 'policy = "mine.toml"\ntag-version = true\nverify = "static"\n')
    (project / "mine.toml").write_text(BORROWING_POLICY)
    hooks = hooks_of(project)
    prepared = tmp_path / "metadata" / hooks.prepare_metadata_for_build_wheel(tmp_path / "metadata")
    assert prepared.name == "seven-1.0+mine.dist-info"

    other = {"rocwheel.tag-version": "false"}
    assert "metadata differs" in failure_of(capfd, hooks.build_wheel, tmp_path / "dist", other, prepared)

    (project / "ext.c").write_text("#error the wheel is built only once")
    wheel = tmp_path / "dist" / hooks.build_wheel(tmp_path / "dist", None, prepared)
    assert "Requires-Dist: base>=2" in metadata_file(wheel, "METADATA")
    files = {
        str(path.relative_to(prepared.parent)): path.read_bytes()
        for path in prepared.rglob("*")
        if path.is_file()
    }
    assert files == {
        name: data
        for name, data in members(wheel).items()
        if ".dist-info/" in name and not name.endswith("RECORD")
    }


def test_sdists_and_editable_installs_pass_through(tmp_path):
    hooks = hooks_of(setuptools_project(tmp_path))
    with tarfile.open(tmp_path / "dist" / hooks.build_sdist(tmp_path / "dist")) as sdist:
        assert "seven-1.0/ext.c" in sdist.getnames()
    editable = tmp_path / "dist" / hooks.build_editable(tmp_path / "dist")
    assert not any("rocwheel" in name or ".libs" in name for name in names(editable))


def test_hooks_and_settings_are_the_wrapped_back_ends(tmp_path):
    (tmp_path / "site/wrapped.py").write_text(
        "class hooks:\n    def get_requires_for_build_wheel(config_settings): return list(config_settings)\n"
    )
    (tmp_path / "pyproject.toml").write_text('\ufeff[tool.rocwheel]\r\nbackend = "wrapped:hooks"\r\n')
    hooks = hooks_of(tmp_path)
    assert hooks.get_requires_for_build_wheel({"rocwheel.gfx": "auto", "theirs": "1"}) == ["theirs"]
    assert hooks.get_requires_for_build_sdist() == []
    with pytest.raises(HookMissing):
        hooks.build_editable(tmp_path)


def test_several_wheels_need_a_folder(tmp_path, capfd):
    project = setuptools_project(tmp_path, 'policy = ["bundled", "manylinux"]\nverify = "static"\n')
    hooks = hooks_of(project)
    for settings in (
        {},
        {"rocwheel.wheel-dir": "all"},
        {"rocwheel.policy": "bundled", "rocwheel.split": "true"},
    ):
        assert "absolute path" in failure_of(capfd, hooks.build_wheel, tmp_path / "dist", settings)
    assert not (project / "build").exists()

    name = hooks.build_wheel(tmp_path / "dist", {"rocwheel.wheel-dir": str(tmp_path / "all")})
    assert (tmp_path / "dist" / name).read_bytes() == (tmp_path / "all/bundled" / name).read_bytes()
    assert (tmp_path / "all/manylinux" / name).exists()


def test_front_end_gets_the_main_wheel_of_a_split_set(tmp_path, capfd):
    hooks = hooks_of(setuptools_project(tmp_path, 'split = true\nverify = "static"\n'))
    name = hooks.build_wheel(tmp_path / "dist", {"rocwheel.wheel-dir": str(tmp_path / "all")})
    assert name.startswith("seven-1.0-") and len(list(tmp_path.glob("all/seven_rocm-*.whl"))) == 1
    assert "before you publish it: seven-rocm" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("table", "settings", "advice"),
    [
        ("", {}, "must name the back end"),
        ("backend = setuptools", {}, "not valid TOML in UTF-8: Invalid value (at line 2"),
        ('backend = ".relative"', {}, "cannot be loaded"),
        ('backend = "json"', {}, "has no build_wheel"),
        ('backend = "json"\npolicy = 3\nsplit = []\ntag-version = {}', {}, "has no build_wheel"),
        ("[[tool.rocwheel.backend]]", {}, "must name the back end"),
        ('backend = "rocwheel.build"', {}, "must name the back end"),
        ('backend = "absent.build"', {}, "list its package in the requires"),
        ('backend = "setuptools.build_meta"', {"rocwheel.gxf": "auto"}, 'Did you mean "rocwheel.gfx"?'),
        ('backend = "setuptools.build_meta"', {"rocwheel.strip": ""}, "has no value"),
        ('backend = "setuptools.build_meta"', {"rocwheel.repair": "perhaps"}, "Write true or false"),
    ],
)
def test_bad_settings_are_refused_before_the_build(tmp_path, capfd, table, settings, advice):
    (tmp_path / "pyproject.toml").write_text(f"[tool.rocwheel]\n{table}\n")
    assert advice in failure_of(capfd, hooks_of(tmp_path).build_wheel, tmp_path / "dist", settings)


@pytest.mark.parametrize("text", ["tool = 1", "[tool]\nrocwheel = true", "[[tool.rocwheel]]"])
def test_a_table_that_is_none_is_refused(tmp_path, capfd, text):
    (tmp_path / "pyproject.toml").write_text(text)
    assert "as a table" in failure_of(capfd, hooks_of(tmp_path).build_wheel, tmp_path / "dist")


@pytest.mark.parametrize(
    "settings", ['tag-version = true\npolicy = "hip-nvidia"', 'split = true\nmax-size = "1kB"']
)
def test_pip_installs_from_the_sdist(tmp_path, settings):
    hooks_of(setuptools_project(tmp_path, settings)).build_sdist(tmp_path / "dist")
    flags = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--find-links", tmp_path / "dist"]
    run(sys.executable, "-m", "pip", "install", *flags, "--target", tmp_path / "installed", "seven")
    shutil.rmtree(tmp_path / "outside")
    assert python(tmp_path / "installed", "import seven; print(seven.f())") == "7"


def test_an_sdist_that_lacks_its_policy_is_refused(tmp_path, capfd):
    project = setuptools_project(tmp_path, 'policy = "mine.toml"')
    (project / "mine.toml").write_text('extends = "bundled"')
    assert "lacks the policy mine.toml" in failure_of(capfd, hooks_of(project).build_sdist, tmp_path / "dist")
    assert list((tmp_path / "dist").iterdir()) == []
    (project / "MANIFEST.in").write_text("include mine.toml")
    hooks_of(project).build_sdist(tmp_path / "dist")


def test_a_rocm_that_is_a_build_requirement_is_found_on_sys_path(tmp_path):
    project = setuptools_project(tmp_path, 'verify = "static"')
    lib = compile_library(tmp_path / "site/_rocm_sdk_core/lib/librocm-core.so", returning(7)).parent
    (project / "setup.py").write_text(
        "from setuptools import Extension, setup\n"
        f"setup(packages=['seven'], ext_modules=[Extension('seven.ext', ['ext.c'], libraries=['rocm-core'], library_dirs=[{str(lib)!r}])])"
    )
    settings = project / "pyproject.toml"
    settings.write_text(settings.read_text().replace('"setuptools"]', '"setuptools", "rocm[devel]"]'))
    assert vendored(tmp_path / "dist" / hooks_of(project).build_wheel(tmp_path / "dist")) == [
        "librocm-core.so"
    ]

"""Each front end with each back end, in isolated environments, from the packaged wheel."""

import shutil

import pytest
from support import projects
from support.tools import hiding, host_rocm, python
from support.wheels import install


@pytest.mark.parametrize("front_end", projects.FRONT_ENDS)
def test_hip_project(tmp_path, packages, front_end):
    settings = ["-Ccmake.define.GPU_TARGETS=gfx90a", "-Crocwheel.gfx=auto"]
    wheel = projects.build_with(front_end, projects.hip_project(tmp_path), packages, *settings)
    code = "import montecarlo; print(montecarlo.rocrand_version())"
    assert "manylinux" in wheel.name and int(python(install(wheel), code, wrapper=hiding(host_rocm()))) > 0


@pytest.mark.parametrize("front_end", projects.FRONT_ENDS)
@pytest.mark.parametrize("make_project", [projects.setuptools_project, projects.meson_project])
def test_c_project(tmp_path, packages, make_project, front_end):
    wheel = projects.build_with(front_end, make_project(tmp_path), packages)
    shutil.rmtree(tmp_path / "outside")
    assert "manylinux" in wheel.name and python(install(wheel), "import seven; print(seven.f())") == "7"

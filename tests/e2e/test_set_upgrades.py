"""A set from release to release, with real pip and uv. The ROCm is a stand-in.

fixtures/first_set_layout is a set that rocwheel 0.1.0 wrote, and must never be written anew. Its input was the
module of support/stand_in_rocm.py with two tables, and its flags --gfx 'gfx942;gfx1100' --max-size 42kB.
"""

import os
import platform
import random
import shutil

import pytest
from support.build import calling, compile_library, module, returning
from support.sets import Environment, installed, payload, requirements, resolve, split, wheel_of
from support.stand_in_rocm import CALL, GPUS, RESULTS, noise, table_module
from support.tools import FIXTURES, audit, only, python, refusal, repair, rocwheel, verify
from support.wheels import install, members, metadata_file, package

UNCHECKED = ["--verify", "none"]
FIRST_LAYOUT = FIXTURES / "first_set_layout"
needs_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the wheels are for x86-64")


def publish(folder, rocm, version, *flags, tables=None):
    """Repairs a release of `p` into a folder of its own, and returns that and the warnings."""
    built = package(folder, "p", only(rocm.parent.glob("ext.*")), version=version, extra=tables)
    return folder / version, rocwheel("repair", built, *UNCHECKED, "-w", folder / version, *flags).stderr


def publish_random_release(folder, rocm, version, chance):
    own_rocm = shutil.copytree(rocm, folder / f"rocm-{version}")
    for table in sorted(own_rocm.glob("lib/rocblas/library/*")):
        if chance.random() < 0.4:
            table.write_bytes(noise(chance.randrange(100, 45_000), table.name))
    for n in chance.sample(range(6), chance.randrange(4)):
        (own_rocm / f"lib/rocblas/library/More{n}_gfx942.dat").write_bytes(noise(chance.randrange(40_000), n))
    sizes = [chance.randrange(1000, 50_000) for _ in range(chance.choice([0, 4]))]
    tables = {
        f"p/table{n}.abi3.so": table_module(folder / f"built-{version}", n, size)
        for n, size in enumerate(sizes)
    }
    gpus = ["gfx942", *chance.sample(["gfx90a", "gfx1100"], chance.randrange(3))]
    flags = ["--rocm-path", own_rocm, "--gfx", ";".join(chance.sample(gpus, len(gpus)))]
    flags += chance.choice(
        [[], ["--split"], *(["--split", "--max-size", f"{size}kB"] for size in (75, 90, 130))]
    )
    features = ["--shake", "--strip", *(["--auto-extra"] if "--split" in flags else [])]
    flags += [flag for flag in features if chance.random() < 0.5]
    return publish(folder, rocm, version, *flags, tables=tables)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("RELEASES", "6"))))
def test_an_upgrade_or_a_downgrade_ends_as_a_fresh_install_does(tmp_path, stand_in_rocm, installer, seed):
    chance = random.Random(seed)
    releases = {version: publish_random_release(tmp_path, stand_in_rocm, version, chance) for version in "12"}
    environment = Environment(tmp_path / "venv", installer)
    for version in "121":
        index, wanted = releases[version][0], f"p[device-gfx942]=={version}"
        fresh = Environment(tmp_path / f"fresh-{version}", "uv")
        fresh.install(index, wanted)
        environment.install(index, wanted)
        for removes_leftovers in (False, True):
            leftovers = set(installed(environment.site)) - set(installed(fresh.site))
            if removes_leftovers and leftovers:
                environment.manage("uninstall", *leftovers)
            assert not environment.follow_advice(index, CALL)
            assert fresh.files().items() <= environment.files().items()
            result = environment.call(CALL)
            assert (result.stdout, result.stderr) == (fresh.call(CALL).stdout, "")
        assert environment.files().keys() == fresh.files().keys()


def test_no_vendored_path_is_in_two_projects_whatever_the_limit(tmp_path, stand_in_rocm):
    owners = {
        path: wheel.name.split("-")[0] for wheel in FIRST_LAYOUT.glob("p_rocm*") for path in payload(wheel)
    }
    for version, limit in enumerate(("60kB", "70kB", "80kB", "100kB", "1MB")):
        flags = ["--rocm-path", stand_in_rocm, "--split", "--gfx", "gfx942", "--max-size", limit]
        for wheel in publish(tmp_path, stand_in_rocm, str(version), *flags)[0].glob("p_rocm*"):
            project = wheel.name.split("-")[0]
            assert {owners.setdefault(path, project) for path in payload(wheel)} == {project}
    assert {"p_rocm_gfx942_part2", "p_rocm_gfx942_part4"} <= set(owners.values())


def test_adding_a_gpu_changes_no_other_wheel_and_breaks_no_install(tmp_path, stand_in_rocm):
    environment, earlier = Environment(tmp_path / "venv", "pip"), {}
    for version, gpus in enumerate(["gfx942", "gfx90a;gfx942", "gfx942;rdna3;gfx90a"], 1):
        flags = ["--rocm-path", stand_in_rocm, "--split", "--gfx", gpus, "--max-size", "80kB"]
        index, _ = publish(tmp_path, stand_in_rocm, str(version), *flags)
        wheels = {wheel.name: wheel.read_bytes() for wheel in index.glob("p_rocm*")}
        assert earlier.items() < wheels.items()
        earlier = wheels
        environment.install(index, "--upgrade", "p" if version > 1 else "p[device-gfx942]")
        assert environment.call(CALL).stdout.strip() == RESULTS["gfx942"]


def test_the_order_of_the_inputs_changes_no_byte(tmp_path):
    """The two reach one library under two names, and need one more each."""
    shared = compile_library(tmp_path / "libv.so.1", returning(1), soname="")
    (tmp_path / "libv.so").symlink_to(shared)

    def project(name, needed):
        own = compile_library(tmp_path / f"lib{name}.so", returning(2, name))
        flags = [f"-L{tmp_path}", f"-l:{needed}"]
        ext = module(tmp_path / name, calling("v"), needs=[own], flags=flags, rpath=tmp_path)
        return package(tmp_path, name, ext)

    wheels, results = [project("b", "libv.so"), project("a", "libv.so.1")], []
    for folder, order in (("one", wheels), ("other", wheels[::-1])):
        split(order, "--runtime-name", "both", *UNCHECKED, to=tmp_path / folder)
        results.append({wheel.name: wheel.read_bytes() for wheel in (tmp_path / folder).iterdir()})
    assert results[0] == results[1]


@pytest.mark.parametrize("vendors", [True, False])
def test_own_modules_survive_the_way_into_parts_and_back(tmp_path, stand_in_rocm, vendors):
    tables = {f"p/table{n}.abi3.so": table_module(tmp_path, n, 50_000) for n in range(3)}
    flags = ["--rocm-path", stand_in_rocm, *([] if vendors else ["--policy", "lightweight"])]
    whole, _ = publish(tmp_path, stand_in_rocm, "1", *flags, tables=tables)
    parts, _ = publish(tmp_path, stand_in_rocm, "2", *flags, "--split", "--max-size", "110kB", tables=tables)
    environment = Environment(tmp_path / "venv", "pip")
    use = "from p import table0, table1, table2; print(table0.f(), table1.f(), table2.f())"
    for index, version in ((whole, 1), (parts, 2), (whole, 1)):
        environment.install(index, f"p=={version}")
        assert environment.call(use).stdout == "0 1 2\n"
    environment.manage("uninstall", "p-part2")
    assert environment.call(use).stdout == "0 1 2\n"
    if vendors:
        assert "imported 5 modules" in verify(wheel_of(parts, "p"), "--verify", "load")["load"]["detail"]
        joined = members(repair(wheel_of(parts, "p"), *UNCHECKED, to=tmp_path / "joined"))
        assert all(joined[path] == table.read_bytes() for path, table in tables.items())


@pytest.mark.parametrize("name", ["table.bin", "libtable.so"])
def test_a_file_that_no_forwarder_can_stand_for_never_leaves(tmp_path, stand_in_rocm, name):
    content = noise(150_000, 0) if name.endswith(".bin") else table_module(tmp_path, 0, 150_000)
    built = package(tmp_path, "p", stand_in_rocm.parent / "ext.abi3.so", extra={f"p/{name}": content})
    assert f"p/{name}" in refusal(
        built, "--rocm-path", stand_in_rocm, "--split", "--max-size", "130kB", code=2
    )


def test_a_part_of_another_build_is_not_accepted(tmp_path, stand_in_rocm):
    def build(seed):
        tables = {
            f"p/table{n}.abi3.so": table_module(tmp_path / str(seed), n, 60_000 + seed) for n in range(2)
        }
        flags = ["--rocm-path", stand_in_rocm, "--split", "--gfx", "gfx942", "--max-size", "100kB"]
        return publish(tmp_path / str(seed), stand_in_rocm, "1", *flags, tables=tables)[0]

    ours, theirs = build(10), build(20)
    part, stranger = wheel_of(ours, "p-part2"), wheel_of(theirs, "p-part2")
    assert part.name != stranger.name and payload(part)[0] == payload(stranger)[0]
    site = resolve(ours, tmp_path / "site", "p[device-all]")
    install(stranger, site)
    assert f"--no-deps 'p-part2=={part.name.split('-')[1]}'" in python(site, CALL, exits=1)
    shutil.copy(stranger, part)
    assert "p_part2" in rocwheel("verify", wheel_of(ours, "p"), "--verify", "static", code=1).stdout
    message = rocwheel("repair", wheel_of(ours, "p"), "-w", tmp_path / "joined", code=1).stderr
    assert "holds the files of another build" in message


@needs_x86_64
def test_a_set_of_the_first_layout_is_audited_verified_and_joined(tmp_path):
    main = wheel_of(FIRST_LAYOUT, "p")
    report = audit(main)
    assert report["ok"] and report["gpus"] == list(GPUS)[1:]
    checks = verify(main, "--verify", "load")
    assert [checks[name]["status"] for name in ("static", "load")] == ["passed", "passed"]
    whole = repair(main, "--gfx", "gfx1100", "--verify", "load", to=tmp_path)
    assert python(install(whole), CALL) == RESULTS["gfx1100"]
    assert [members(whole)[f"p/table{n}.bin"] for n in range(2)] == [noise(13_000, n) for n in range(2)]
    assert not requirements(whole) and metadata_file(whole, "licenses/vendored/rocblas/LICENSE.md")


@needs_x86_64
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_set_of_the_first_layout_upgrades_safely(tmp_path, stand_in_rocm, installer):
    environment = Environment(tmp_path / "venv", installer)
    environment.install(FIRST_LAYOUT, "p[device-gfx942]")
    flags = ["--rocm-path", stand_in_rocm, "--split", "--gfx", "gfx942", "--max-size", "150kB"]
    index, _ = publish(tmp_path, stand_in_rocm, "2", *flags)
    environment.install(index, "--upgrade", "p[device-gfx942]")
    environment.manage("uninstall", "p-part2", "p-rocm-gfx942-part3")
    assert environment.files().keys() == {path for wheel in index.iterdir() for path in payload(wheel)}
    assert environment.call(CALL).stdout.strip() == RESULTS["gfx942"]

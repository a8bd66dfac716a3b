"""Published wheels that reach ROCm through another distribution, bundled by the policy that `trace` prints."""

import pytest
from support import rocm7
from support.wheels import unzip

PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in (34, 28)]
HIP_PYTHON = """
import array, ctypes
from rocm.bindings import hip, hiprtc
def call(error, *results):
    assert int(error) == 0, error
    return results[0] if results else None
source = b'extern "C" __global__ void square(int* x) { x[threadIdx.x] *= x[threadIdx.x]; }'
program = call(*hiprtc.hiprtcCreateProgram(source, b"square", 0, [], []))
call(*hiprtc.hiprtcCompileProgram(program, 1, [b"--offload-arch=gfx942"]))
code = bytearray(call(*hiprtc.hiprtcGetCodeSize(program)))
call(*hiprtc.hiprtcGetCode(program, code))
kernel = call(*hip.hipModuleGetFunction(call(*hip.hipModuleLoadData(code)), b"square"))
values = array.array("i", [1, 2, 3, 4])
memory = call(*hip.hipMalloc(16))
call(*hip.hipMemcpy(memory, values, 16, hip.hipMemcpyKind.hipMemcpyHostToDevice))
call(*hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, None, None, (memory,)))
call(*hip.hipMemcpy(values, memory, 16, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
assert list(values) == [1, 4, 9, 16], values
"""
# A spring of stiffness 100 that is stretched by 0.5 holds 12.5.
OPENMM = """
import openmm
system, spring = openmm.System(), openmm.HarmonicBondForce()
system.addParticle(1), system.addParticle(1), spring.addBond(0, 1, 1, 100), system.addForce(spring)
context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatform("HIP"))
context.setPositions([(0, 0, 0), (1.5, 0, 0)])
energy = context.getState(energy=True).getPotentialEnergy()._value
assert abs(energy - 12.5) < 1e-4, energy
"""
# For each wheel: what it requires, and code that raises unless it computes right values.
WHEELS = {
    "rocm-bindings-hip==10.0.0.0.1.2": (["rocm-bindings-core==10.0.0.0.1.2"], HIP_PYTHON),
    "openmm-hip-7==8.6.1": (["openmm==8.6.1", "numpy>=2.3,<2.6"], OPENMM),
}


@pytest.mark.parametrize("name", WHEELS)
def test_the_traced_policy_gives_a_wheel_that_computes_with_rocm_hidden(tmp_path, download, emulator, name):
    requirements, code = WHEELS[name]
    site = tmp_path / "site"
    for requirement in requirements:
        unzip(download(requirement, *PLATFORMS, python="3.14"), site)
    wheel, env = download(name, *PLATFORMS, python="3.14"), {"PYTHONPATH": str(site)}
    flags = ["--emulate", "gfx942", "--emulator", emulator, "--run", code, "--timeout", "900"]
    (tmp_path / "policy.toml").write_text(rocm7.rocwheel("trace", wheel, *flags, env=env).stdout)
    flags = ["--policy", tmp_path / "policy.toml", "--gfx", "gfx942", "-z", "1"]
    unzip(rocm7.repair(wheel, *flags, to=tmp_path / "out", env=env), site)
    assert rocm7.emulate(emulator, "gfx942", tmp_path, [site], code + "print('right')") == "right\n"

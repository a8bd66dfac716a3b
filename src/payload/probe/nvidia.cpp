// HIP on NVIDIA is a set of inline functions over CUDA, so its binding is the CUDA driver and NVRTC.

#include <array>

#include "probe.hpp"

namespace rocwheel::probe {
namespace {

int select_device(const Library& cuda, int index, Device& device) {
  constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  auto* const attribute = cuda.get<int(int*, int, int)>("cuDeviceGetAttribute");
  int handle = 0, major = 0, minor = 0;
  void* context = nullptr;
  std::array<char, 256> name = {};
  int error = cuda.get<int(int*, int)>("cuDeviceGet")(&handle, index);
  if (error == 0) error = cuda.get<abi::GetName>("cuDeviceGetName")(name.data(), name.size() - 1, handle);
  if (error == 0) error = attribute(&major, kCapabilityMajor, handle);
  if (error == 0) error = attribute(&minor, kCapabilityMinor, handle);
  if (error == 0) error = cuda.get<int(void**, int)>("cuDevicePrimaryCtxRetain")(&context, handle);
  if (error == 0) error = cuda.get<int(void*)>("cuCtxSetCurrent")(context);
  device = {name.data(), "sm_" + std::to_string(major * 10 + minor)};
  return error;
}

Runtime bind_runtime() {
  const Library cuda{name_of_cuda_driver(), open_library(name_of_cuda_driver())};
  if (cuda.handle == nullptr) throw Obstacle("no GPU: NVIDIA's driver (" + cuda.path + ") is not installed");
  Runtime runtime;
  runtime.initialise = cuda.get<abi::Init>("cuInit");
  runtime.count_gpus = cuda.get<abi::GetNumber>("cuDeviceGetCount");
  runtime.select = [cuda](int index, Device& device) { return select_device(cuda, index, device); };
  runtime.version = [cuda] {
    int version = 0;
    cuda.get<abi::GetNumber>("cuDriverGetVersion")(&version);
    return "CUDA driver " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  };
  runtime.error_name = [cuda](int error) {
    const char* name = nullptr;
    cuda.get<int(int, const char**)>("cuGetErrorName")(error, &name);
    return name != nullptr ? name : "CUDA error " + std::to_string(error);
  };
  runtime.explain_absence = [](int error) {
    constexpr int kStubLibrary = 34;
    return error == abi::kNoDevice || error == kStubLibrary
               ? "no GPU is visible. Check CUDA_VISIBLE_DEVICES and the driver"
               : "";
  };
  runtime.load_module = cuda.get<abi::LoadModule>("cuModuleLoadData");
  runtime.get_function = cuda.get<abi::GetFunction>("cuModuleGetFunction");
  runtime.allocate = cuda.get<abi::Allocate>("cuMemAlloc_v2");
  runtime.to_device = cuda.get<abi::Copy>("cuMemcpyHtoD_v2");
  runtime.to_host = cuda.get<abi::Copy>("cuMemcpyDtoH_v2");
  runtime.fill = cuda.get<abi::Fill>("cuMemsetD32_v2");
  runtime.launch = cuda.get<abi::Launch>("cuLaunchKernel");
  runtime.synchronise = cuda.get<abi::Synchronise>("cuCtxSynchronize");
  return runtime;
}

std::optional<Compiler> find_compiler() {
  const std::vector<Library> loaded = definers_of("nvrtcCreateProgram");
  if (loaded.empty()) return std::nullopt;
  return Compiler{loaded.front(), "nvrtc", "CUBIN"};
}

}  // namespace

const Platform kNvidia = {
    bind_runtime, find_compiler,
    "there is no NVRTC with which to build the test kernel. Add it with --include nvrtc"};

}  // namespace rocwheel::probe

#include <array>
#include <set>

#include "probe.hpp"

namespace rocwheel::probe {
namespace {

Library find_runtime() {
  const std::vector<Library> loaded = definers_of("hipInit");
  if (loaded.empty()) throw Obstacle("the artifact loads no HIP runtime");
  return loaded.front();
}

std::string explain_absence(int error) {
  if (error == abi::kInsufficientDriver)
    return "the amdgpu driver is too old for this ROCm. Upgrade the driver";
  if (error != abi::kNoDevice && error != abi::kInvalidDevice) return "";
  return explain_lack_of_gpu();
}

Runtime bind_runtime() {
  const Library hip = find_runtime();
  Runtime runtime;
  runtime.initialise = hip.get<abi::Init>("hipInit");
  runtime.count_gpus = hip.get<abi::GetNumber>("hipGetDeviceCount");
  runtime.select = [hip](int index, Device& device) {
    // The plain name keeps the layout from before 6.0.
    auto* const newer = hip.find<abi::GetProperties>("hipGetDevicePropertiesR0600");
    alignas(16) std::array<char, abi::kPropertiesRoom> properties = {};
    std::array<char, 256> name = {};
    int error = hip.get<abi::SetDevice>("hipSetDevice")(index);
    if (error == 0) error = hip.get<abi::GetName>("hipDeviceGetName")(name.data(), name.size() - 1, index);
    if (error == 0)
      error = (newer != nullptr ? newer : hip.get<abi::GetProperties>("hipGetDeviceProperties"))(
          properties.data(), index);
    device = {name.data(), &properties.at(newer != nullptr ? abi::kTargetOffsetR0600 : abi::kTargetOffset)};
    return error;
  };
  runtime.version = [hip] {
    int version = 0;
    hip.get<abi::GetNumber>("hipRuntimeGetVersion")(&version);
    return "HIP " + std::to_string(version / 10'000'000) + "." + std::to_string(version / 100'000 % 100);
  };
  runtime.error_name = [hip](int error) {
    return std::string(hip.get<abi::GetErrorName>("hipGetErrorName")(error));
  };
  runtime.explain_absence = explain_absence;
  runtime.load_module = hip.get<abi::LoadModule>("hipModuleLoadData");
  runtime.get_function = hip.get<abi::GetFunction>("hipModuleGetFunction");
  runtime.allocate = hip.get<abi::Allocate>("hipMalloc");
  runtime.to_device = hip.get<abi::Copy>("hipMemcpyHtoD");
  runtime.to_host = hip.get<abi::Copy>("hipMemcpyDtoH");
  runtime.fill = hip.get<abi::Fill>("hipMemsetD32");
  runtime.launch = hip.get<abi::Launch>("hipModuleLaunchKernel");
  runtime.synchronise = hip.get<abi::Synchronise>("hipDeviceSynchronize");
  runtime.get_attributes = hip.find<abi::GetAttributes>("hipFuncGetAttributes");
  return runtime;
}

void open_compiler_beside(const std::filesystem::path& runtime) {
  std::set<std::string> found;
  std::error_code unreadable;
  for (const auto& file : std::filesystem::directory_iterator(runtime.parent_path(), unreadable)) {
    const std::string name = file.path().filename().string();
    const bool is_dll =
        name.starts_with("hiprtc") && name.ends_with(".dll") && !name.starts_with("hiprtc-builtins");
    if (is_dll || name.starts_with("libhiprtc.so")) found.insert(file.path().string());
  }
  if (!found.empty()) open_library(*found.begin());
}

/// Up to ROCm 6 the runtime exports the compiler's calls itself. Later ones have libhiprtc beside them.
std::optional<Compiler> find_compiler() {
  if (definers_of("hiprtcCreateProgram").empty()) open_compiler_beside(find_runtime().path);
  const std::vector<Library> loaded = definers_of("hiprtcCreateProgram");
  if (loaded.empty()) return std::nullopt;
  return Compiler{loaded.front(), "hiprtc", "Code"};
}

}  // namespace

const Platform kAmd = {bind_runtime, find_compiler, "there is no hiprtc with which to build the test kernel"};

}  // namespace rocwheel::probe

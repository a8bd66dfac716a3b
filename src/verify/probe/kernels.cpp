// The test kernels, and the one launch sequence that serves both platforms.

#include <array>
#include <fstream>
#include <sstream>

#include "probe.hpp"

namespace rocwheel::probe {
namespace {

constexpr const char* kSource = R"(
extern "C" __global__ void rocwheel_empty() {}
extern "C" __global__ void rocwheel_compute(unsigned* values) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = values[i] * 3u + i;
}
)";
constexpr unsigned kBlocks = 16, kThreads = 64;

unsigned input_at(unsigned i) { return i * 2654435761U + 1; }

void launch_on(const Runtime& runtime, const Compiler& compiler, int index) {
  Device device;
  const std::string where = "GPU " + std::to_string(index);
  const auto call = [&](const std::string& step, const std::function<int()>& action) {
    report("step", step + " on " + where);
    const int error = action();
    if (error == 0) return;
    const bool no_code = error == abi::kNoBinaryForGpu || error == abi::kInvalidDeviceFunction ||
                         error == abi::kInvalidKernelFile || error == abi::kInvalidImage;
    const std::string advice = ". The runtime has no code for this GPU (" + device.target +
                               "). Build for that target, with a release that supports it";
    throw Verdict("fail", step + " on " + where + ": " + runtime.error_name(error) + (no_code ? advice : ""));
  };
  call("select the device", [&] { return runtime.select(index, device); });
  report("target", device.target);
  const std::string code = compile_kernels(compiler, device.target);

  void* module = nullptr;
  void* function = nullptr;
  void* memory = nullptr;
  std::array<unsigned, std::size_t{kBlocks} * kThreads> values = {};
  for (unsigned i = 0; i < values.size(); ++i) values.at(i) = input_at(i);
  std::array<void*, 1> parameters = {static_cast<void*>(&memory)};
  call("load the code object", [&] { return runtime.load_module(&module, code.data()); });
  call("find the empty kernel", [&] { return runtime.get_function(&function, module, "rocwheel_empty"); });
  call("launch the empty kernel",
       [&] { return runtime.launch(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr); });
  call("wait for the empty kernel", runtime.synchronise);
  call("allocate memory", [&] { return runtime.allocate(&memory, sizeof values); });
  call("copy the input", [&] { return runtime.to_device(memory, values.data(), sizeof values); });
  call("find the computing kernel",
       [&] { return runtime.get_function(&function, module, "rocwheel_compute"); });
  call("launch the computing kernel", [&] {
    return runtime.launch(function, kBlocks, 1, 1, kThreads, 1, 1, 0, nullptr, parameters.data(), nullptr);
  });
  call("wait for the computing kernel", runtime.synchronise);
  values.fill(0);
  call("copy the result", [&] { return runtime.to_host(values.data(), memory, sizeof values); });
  for (unsigned i = 0; i < values.size(); ++i) {
    if (values.at(i) == input_at(i) * 3 + i) continue;
    throw Verdict("fail", where + " computed a wrong value: element " + std::to_string(i) + " is " +
                              std::to_string(values.at(i)) + ", not " + std::to_string(input_at(i) * 3 + i));
  }
  report("device", device.name + " (" + device.target + "), " + runtime.version() + ": " +
                       std::to_string(values.size()) + " values right");
}

}  // namespace

std::string compile_kernels(const Compiler& compiler, const std::string& target) {
  report("step", "compile the test kernel for " + target);
  const Library& library = compiler.library;
  void* program = nullptr;
  const auto fetch = [&](const std::string& what) {
    std::size_t size = 0;
    if (library.get<abi::GetSize>(compiler.prefix + "Get" + what + "Size")(program, &size) != 0)
      return std::string();
    std::string bytes(size + 1, '\0');
    library.get<abi::GetBytes>(compiler.prefix + "Get" + what)(program, bytes.data());
    return bytes.erase(size);
  };
  // With a target given, hiprtc does not ask for a GPU.
  const std::string option =
      (compiler.prefix == "nvrtc" ? "--gpu-architecture=" : "--offload-arch=") + target;
  const char* options = option.c_str();
  int error = library.get<abi::CreateProgram>(compiler.prefix + "CreateProgram")(
      &program, kSource, "rocwheel.cu", 0, nullptr, nullptr);
  if (error == 0)
    error = library.get<abi::CompileProgram>(compiler.prefix + "CompileProgram")(program, 1, &options);
  if (error == 0) return fetch(compiler.code_word);
  const auto name = library.find<abi::GetErrorName>(compiler.prefix + "GetErrorString");
  throw Verdict("fail", compiler.prefix + " cannot compile for " + target + ": " +
                            (name != nullptr ? name(error) : std::to_string(error)) +
                            (program != nullptr ? "\n" + fetch("ProgramLog").substr(0, 2000) : ""));
}

void look_up_bundles(const Pairs& job) {
  constexpr std::size_t kTable = 4096;  // As much as the runtime shows to comgr.
  const std::vector<std::string> bundles = job.all("bundle");
  const std::vector<Library> loaded = definers_of("amd_comgr_lookup_code_object");
  if (bundles.empty() || loaded.empty()) return;
  const Library& comgr = loaded.front();
  std::ifstream tables(job.last("tables-file"), std::ios::binary);
  std::string table(kTable, '\0');
  std::size_t found = 0;
  report("step", "look up code objects through comgr");
  for (const std::string& bundle : bundles) {  // Its name, then its targets, a line each.
    tables.read(table.data(), kTable);
    abi::Data data = {};
    comgr.get<abi::CreateData>("amd_comgr_create_data")(abi::kFatBinary, &data);
    comgr.get<abi::SetData>("amd_comgr_set_data")(data, table.size(), table.data());
    std::istringstream lines(bundle);
    std::string name;
    std::getline(lines, name);
    for (std::string target; std::getline(lines, target); ++found) {
      const std::string isa = "amdgcn-amd-amdhsa--" + target;
      abi::CodeObjectQuery query = {isa.c_str(), 0, 0};
      if (comgr.get<abi::LookUp>("amd_comgr_lookup_code_object")(data, &query, 1) != 0 || query.size == 0) {
        throw Verdict("fail", "comgr finds no code for " + target.append(" in ").append(name) +
                                  ", though its table lists some");
      }
    }
    comgr.get<abi::ReleaseData>("amd_comgr_release_data")(data);
  }
  report("looked-up", std::to_string(found));
}

void launch_everywhere(const Platform& platform) {
  report("step", "start the runtime");
  const Runtime runtime = platform.bind_runtime();
  int count = 0;
  const int error = runtime.start(&count);
  if (error != 0 || count == 0) {
    const std::string absence = runtime.explain_absence(error != 0 ? error : abi::kNoDevice);
    throw absence.empty() ? Verdict("fail", "the runtime does not start: " + runtime.error_name(error))
                          : Verdict("skip", absence);
  }
  const Compiler compiler = platform.find_compiler();
  for (int index = 0; index < count; ++index) launch_on(runtime, compiler, index);
}

}  // namespace rocwheel::probe

// The test kernels, and the calls to the run-time compiler and comgr.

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
constexpr const char* kIncludes = "#include <hip/hip_runtime.h>\n#include <stddef.h>\n";

}  // namespace

std::string compile_kernels(const Compiler& compiler, const std::string& target, bool headers) {
  begin_step("compile the test kernel for " + target);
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
  const std::string source = std::string(headers ? kIncludes : "") + kSource;
  int error = library.get<abi::CreateProgram>(compiler.prefix + "CreateProgram")(
      &program, source.c_str(), "rocwheel.cu", 0, nullptr, nullptr);
  if (error == 0)
    error = library.get<abi::CompileProgram>(compiler.prefix + "CompileProgram")(program, 1, &options);
  if (error == 0) return fetch(compiler.code_word);
  const auto name = library.find<abi::GetErrorName>(compiler.prefix + "GetErrorString");
  throw Fault(compiler.prefix + " cannot compile for " + target + ": " +
              (name != nullptr ? name(error) : std::to_string(error)) +
              (program != nullptr ? "\n" + fetch("ProgramLog").substr(0, 2000) : ""));
}

void look_up_bundles(const Pairs<Job>& job) {
  const std::vector<std::string> bundles = job.all(Job::bundle);
  const std::vector<Library> loaded = definers_of("amd_comgr_lookup_code_object");
  if (bundles.empty() || loaded.empty()) return;
  const Library& comgr = loaded.front();
  const std::string tables = read_file(job.last(Job::tables_file));
  const char* table = tables.data();
  std::size_t found = 0;
  begin_step("look up code objects through comgr");
  for (const std::string& bundle : bundles) {  // Its name, then its targets, a line each.
    abi::Data data = {};
    comgr.get<abi::CreateData>("amd_comgr_create_data")(abi::kFatBinary, &data);
    comgr.get<abi::SetData>("amd_comgr_set_data")(data, kBundleTable,
                                                  std::exchange(table, table + kBundleTable));
    std::istringstream lines(bundle);
    std::string name;
    std::getline(lines, name);
    for (std::string target; std::getline(lines, target); ++found) {
      const std::string isa = "amdgcn-amd-amdhsa--" + target;
      abi::CodeObjectQuery query = {isa.c_str(), 0, 0};
      if (comgr.get<abi::LookUp>("amd_comgr_lookup_code_object")(data, &query, 1) != 0 || query.size == 0) {
        throw Fault("comgr finds no code for " + target.append(" in ").append(name) +
                    ", though its table lists some");
      }
    }
    comgr.get<abi::ReleaseData>("amd_comgr_release_data")(data);
  }
  report(Event::looked_up, std::to_string(found));
}

}  // namespace rocwheel::probe

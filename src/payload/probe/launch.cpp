// What is done on a GPU, be it real, emulated or virtual, and on either platform: the test kernels, then the
// artifact's own code, then its libraries.

#include <array>
#include <deque>
#include <filesystem>
#include <set>

#include "probe.hpp"

namespace rocwheel::probe {
namespace {

constexpr unsigned kBlocks = 16, kThreads = 64, kValues = kBlocks * kThreads,
                   kBytes = kValues * sizeof(unsigned);

unsigned input_at(unsigned i) { return i * 2654435761U + 1; }

bool means_no_code(int error) {
  return error == abi::kNoBinaryForGpu || error == abi::kInvalidDeviceFunction ||
         error == abi::kInvalidKernelFile || error == abi::kInvalidImage;
}

/// Kernels that are known to be good, on one GPU.
struct TestKernels {
  const Runtime& runtime;
  std::string target, where;
  bool executes;

  void compute(const std::string& code) const {
    void *module = nullptr, *empty = nullptr, *computing = nullptr, *memory = nullptr;
    call("load the code object", runtime.load_module, &module, code.data());
    call("find the empty kernel", runtime.get_function, &empty, module, "rocwheel_empty");
    call("find the computing kernel", runtime.get_function, &computing, module, "rocwheel_compute");
    if (!executes) return;
    std::vector<unsigned> values(kValues), right(kValues);
    for (unsigned i = 0; i < kValues; ++i) {
      values[i] = input_at(i);
      right[i] = input_at(i) * 3 + i;
    }
    std::array<void*, 1> parameters = {static_cast<void*>(&memory)};
    call("launch the empty kernel", runtime.launch, empty, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    call("wait for the empty kernel", runtime.synchronise);
    call("allocate memory", runtime.allocate, &memory, kBytes);
    call("copy the input", runtime.to_device, memory, values.data(), kBytes);
    call("launch the computing kernel", runtime.launch, computing, kBlocks, 1, 1, kThreads, 1, 1, 0, nullptr,
         parameters.data(), nullptr);
    expect("the computing kernel", memory, right);
  }

  /// Without a compiler, the only code that is known to be good is the runtime's own.
  void fill() const {
    void* memory = nullptr;
    call("allocate memory", runtime.allocate, &memory, kBytes);
    call("fill memory", runtime.fill, memory, input_at(1), kValues);
    expect("the filling", memory, std::vector(kValues, input_at(1)));
  }

  void expect(const std::string& work, const void* memory, const std::vector<unsigned>& right) const {
    call("wait for " + work, runtime.synchronise);
    begin_step("copy the result on " + where);
    if (executes) runtime.compare(where, memory, right);
  }

  template <class Function, class... Arguments>
  void call(const std::string& step, Function* function, Arguments... arguments) const {
    begin_step(step + " on " + where);
    const int error = function(arguments...);
    if (error == 0) return;
    const std::string advice = ". The runtime has no code for this GPU (" + target +
                               "). Build for that target, with a release that supports it";
    throw Fault(step + " on " + where + ": " + runtime.error_name(error) +
                (means_no_code(error) ? advice : ""));
  }
};

int start(const Runtime& runtime, bool is_real) {
  int count = 0;
  int error = runtime.initialise(0);
  if (error == 0) error = runtime.count_gpus(&count);
  if (error == 0 && count != 0) return count;
  const int cause = error != 0 ? error : abi::kNoDevice;
  if (is_real && !runtime.explain_absence(cause).empty()) throw Obstacle(runtime.explain_absence(cause));
  throw Fault("the runtime does not start: " + runtime.error_name(cause));
}

Device select(const Runtime& runtime, int index) {
  Device device;
  begin_step("select GPU " + std::to_string(index));
  runtime.check("select GPU " + std::to_string(index), runtime.select(index, device));
  return device;
}

void try_test_kernels(const Platform& platform, const Runtime& runtime, int index, bool executes) {
  const Device device = select(runtime, index);
  report(Event::target, device.target);
  const TestKernels kernels{runtime, device.target, "GPU " + std::to_string(index), executes};
  if (const std::optional<Compiler> compiler = platform.find_compiler()) {
    kernels.compute(compile_kernels(*compiler, device.target));
  } else {
    kernels.fill();
  }
  const std::string outcome = executes ? ": " + std::to_string(kValues) + " values right" : "";
  report(Event::device, device.name + " (" + device.target + "), " + runtime.version() + outcome);
}

std::vector<RegisteredKernel> kernels_of(const std::string& path) {
  std::vector<RegisteredKernel> kernels;
  const char* file = nullptr;
  bool is_wanted = false;
  for (const RegisteredKernel& kernel : *Library{"the probe"}.get<ListKernels>(kListKernels)()) {
    std::error_code absent;
    if (kernel.file != file) is_wanted = std::filesystem::equivalent(kernel.file, path, absent);
    file = kernel.file;
    if (is_wanted) kernels.push_back(kernel);
  }
  return kernels;
}

/// The runtime loads a bundle's code object when it is first asked about one of its kernels.
void resolve_kernels(const Runtime& runtime, const std::string& path) {
  const std::vector<RegisteredKernel> kernels = kernels_of(path);
  std::set<const void*> wrappers;
  alignas(16) std::array<char, abi::kAttributesRoom> attributes = {};
  for (const RegisteredKernel& kernel : kernels) {
    if (wrappers.insert(kernel.wrapper).second)
      begin_step("load the code object of " + path + " that holds " + kernel.name, path);
    runtime.check(std::string("the kernel ") + kernel.name,
                  runtime.get_attributes(attributes.data(), kernel.handle));
  }
  report(Event::code_objects, std::to_string(wrappers.size()));
  report(Event::kernels, std::to_string(kernels.size()));
}

/// For device code that no loaded binary registers: a program's, a file's, or CUDA's.
void load_image(const Runtime& runtime, const std::string& copy) {
  // The runtime may go on reading it.
  static std::deque<std::string> images;
  void* module = nullptr;
  runtime.check("the runtime refuses it",
                runtime.load_module(&module, images.emplace_back(read_file(copy)).data()));
  report(Event::code_objects, "1");
}

void prove_artifact(const Runtime& runtime, const Pairs<Job>& job) {
  std::set<std::string> faulty;
  for (const std::string& path : job.all(Job::kernels_of)) {
    if (runtime.get_attributes == nullptr) break;
    attempt("load the device code of " + path, path, [&] { resolve_kernels(runtime, path); });
  }
  for (const std::string& image : job.all(Job::image)) {
    const std::pair<std::string, std::string> fields = cut_field(image);  // The copy, and where it came from.
    const std::string& path = fields.second;
    if (faulty.contains(path)) continue;
    if (!attempt("load the device code of " + path, path, [&] { load_image(runtime, fields.first); }))
      faulty.insert(path);
  }
  call_libraries(runtime, job);
}

}  // namespace

void Runtime::check(const std::string& call, int error) const {
  if (error != 0) throw Fault(call + ": " + error_name(error));
}

void launch(const Platform& platform, const Pairs<Job>& job) {
  begin_step("start the runtime");
  const Runtime runtime = platform.bind_runtime();
  const int count = start(runtime, job.contains(Job::real));
  if (job.contains(Job::test_kernels)) {
    for (int index = 0; index < count; ++index)
      try_test_kernels(platform, runtime, index, job.contains(Job::executes));
  }
  report(Event::ready, runtime.version());
  if (!job.contains(Job::prove_on)) return;
  const Device device = select(runtime, std::stoi(job.last(Job::prove_on)));
  if (!job.contains(Job::test_kernels)) report(Event::target, device.target);
  prove_artifact(runtime, job);
}

}  // namespace rocwheel::probe

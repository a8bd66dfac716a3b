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

class TestKernels {
 public:
  TestKernels(const Runtime& runtime, const Device& device, int index)
      : runtime_(runtime), device_(device), where_("GPU " + std::to_string(index)) {}

  void load(const Compiler& compiler) {
    const std::string code = compile_kernels(compiler, device_.target);
    void* module = nullptr;
    call("load the code object", [&] { return runtime_.load_module(&module, code.data()); });
    call("find the empty kernel", [&] { return runtime_.get_function(&empty_, module, "rocwheel_empty"); });
    call("find the computing kernel",
         [&] { return runtime_.get_function(&computing_, module, "rocwheel_compute"); });
  }

  void run() const {
    void* memory = nullptr;
    std::vector<unsigned> values(kValues), right(kValues);
    for (unsigned i = 0; i < kValues; ++i) {
      values[i] = input_at(i);
      right[i] = input_at(i) * 3 + i;
    }
    std::array<void*, 1> parameters = {static_cast<void*>(&memory)};
    call("launch the empty kernel",
         [&] { return runtime_.launch(empty_, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr); });
    call("wait for the empty kernel", runtime_.synchronise);
    call("allocate memory", [&] { return runtime_.allocate(&memory, kBytes); });
    call("copy the input", [&] { return runtime_.to_device(memory, values.data(), kBytes); });
    call("launch the computing kernel", [&] {
      return runtime_.launch(computing_, kBlocks, 1, 1, kThreads, 1, 1, 0, nullptr, parameters.data(),
                             nullptr);
    });
    call("wait for the computing kernel", runtime_.synchronise);
    runtime_.compare(where_, memory, right);
  }

  /// Without a compiler, the only code that is known to be good is the runtime's own.
  void fill(bool executes) const {
    void* memory = nullptr;
    call("allocate memory", [&] { return runtime_.allocate(&memory, kBytes); });
    call("fill memory", [&] { return runtime_.fill(memory, input_at(1), kValues); });
    call("wait for the filling", runtime_.synchronise);
    if (executes) runtime_.compare(where_, memory, std::vector(kValues, input_at(1)));
  }

 private:
  void call(const std::string& step, const std::function<int()>& action) const {
    begin_step(step + " on " + where_);
    const int error = action();
    if (error == 0) return;
    const std::string advice = ". The runtime has no code for this GPU (" + device_.target +
                               "). Build for that target, with a release that supports it";
    throw Fault(step + " on " + where_ + ": " + runtime_.error_name(error) +
                (means_no_code(error) ? advice : ""));
  }

  const Runtime& runtime_;
  const Device& device_;
  std::string where_;
  void* empty_ = nullptr;
  void* computing_ = nullptr;
};

int start(const Runtime& runtime, bool is_real) {
  int count = 0;
  const int error = runtime.start(&count);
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
  TestKernels kernels(runtime, device, index);
  if (const std::optional<Compiler> compiler = platform.find_compiler()) {
    kernels.load(*compiler);
    if (executes) kernels.run();
  } else {
    kernels.fill(executes);
  }
  const std::string outcome = executes ? ": " + std::to_string(kValues) + " values right" : "";
  report(Event::device, device.name + " (" + device.target + "), " + runtime.version() + outcome);
}

std::vector<RegisteredKernel> kernels_of(const std::string& path) {
  auto* const get = reinterpret_cast<GetRegisteredKernel*>(find_symbol(nullptr, kGetRegisteredKernel));
  std::vector<RegisteredKernel> kernels;
  const char* file = nullptr;
  bool is_wanted = false;
  RegisteredKernel kernel = {};
  for (std::size_t index = 0; get != nullptr && get(index, &kernel); ++index) {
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

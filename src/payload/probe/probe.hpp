#pragma once

// What runs inside the child. It finds the runtimes by the symbols that they define, not by their names,
// so it uses the ones that the artifact really loaded, whatever a repair tool has called them.

#include <cmath>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "hip_abi.hpp"
#include "protocol.hpp"

namespace rocwheel::probe {

std::string read_file(const std::filesystem::path& path);
void report(Event event, const std::string& value);

/// Says what is about to be done, and to which file, so that a crash or a hang can be laid at its door.
void begin_step(const std::string& step, const std::string& file = "");

/// The step has failed.
class Fault : public std::runtime_error {
  using runtime_error::runtime_error;
};

/// This machine cannot make the check.
class Obstacle : public std::runtime_error {
  using runtime_error::runtime_error;
};

/// Does one step, and reports a fault in it instead of passing it on. True if there was none.
bool attempt(const std::string& step, const std::string& file, const std::function<void()>& work);

struct Library;

// What the probe asks of the system that it runs on. linux/ and windows/ define these.

/// Null if it does not load.
void* open_library(const std::string& path_or_name);
/// With a null library, it looks in the global scope, where the system has one.
void* find_symbol(void* library, const char* name);
/// The loaded files that themselves define `symbol`.
std::vector<Library> definers_of(const char* symbol);
/// Gets the job's libraries into the process by any means, for what comes after. False if one is refused.
bool open_libraries(const Pairs<Job>& job);

std::filesystem::path path_in_variable(const char* name);

/// Why HIP may have found no GPU.
std::string explain_lack_of_gpu();
const char* name_of_cuda_driver();

// The same on every system.

struct Library {
  std::string path;
  void* handle = nullptr;

  template <class Function>
  [[nodiscard]] Function* find(const std::string& name) const {
    return reinterpret_cast<Function*>(find_symbol(handle, name.c_str()));
  }

  template <class Function>
  [[nodiscard]] Function* get(const std::string& name) const {
    if (auto* function = find<Function>(name)) return function;
    throw Fault(path + " does not export " + name);
  }
};

struct Device {
  std::string name, target;
};

/// The calls that a launch takes. Those that return an int return the runtime's error code.
struct Runtime {
  abi::Init* initialise = nullptr;
  abi::GetNumber* count_gpus = nullptr;
  std::function<int(int index, Device& device)> select;
  std::function<std::string()> version;
  std::function<std::string(int error)> error_name;
  /// What an error from the first two means for the user.
  std::function<std::string(int error)> explain_absence;
  abi::LoadModule* load_module = nullptr;
  abi::GetFunction* get_function = nullptr;
  abi::Allocate* allocate = nullptr;
  abi::Copy *to_device = nullptr, *to_host = nullptr;
  abi::Fill* fill = nullptr;  ///< Sets words with a kernel of the runtime's own.
  abi::Launch* launch = nullptr;
  abi::Synchronise* synchronise = nullptr;
  /// Loads the code of a kernel that a binary registered. Null on a platform whose kernels are not noted.
  abi::GetAttributes* get_attributes = nullptr;

  /// Throws a Fault that names `call` unless `error` is 0.
  void check(const std::string& call, int error) const;

  /// Throws a Fault that names `who` unless the GPU's memory holds the right values.
  template <class Number>
  void compare(const std::string& who, const void* memory, const std::vector<Number>& right) const {
    std::vector<Number> found(right.size());
    check("copy the result", to_host(found.data(), memory, found.size() * sizeof(Number)));
    for (std::size_t i = 0; i < right.size(); ++i) {
      if (std::abs(static_cast<double>(found[i] - right[i])) < 1e-3) continue;
      throw Fault(who + " computed a wrong value: element " + std::to_string(i) + " is " +
                  std::to_string(found[i]) + ", not " + std::to_string(right[i]));
    }
  }
};

struct Compiler {
  Library library;
  std::string prefix;     ///< "hiprtc" or "nvrtc".
  std::string code_word;  ///< What it calls a code object.
};

/// HIP's two platforms.
struct Platform {
  Runtime (*bind_runtime)();
  std::optional<Compiler> (*find_compiler)();
  const char* without_compiler;  ///< What to say if there is none.
};

extern const Platform kAmd, kNvidia;

/// The code object of the test kernels. With `headers`, their source includes HIP's.
std::string compile_kernels(const Compiler& compiler, const std::string& target, bool headers = false);
void look_up_bundles(const Pairs<Job>& job);
void launch(const Platform& platform, const Pairs<Job>& job);
/// Makes one small call into each ROCm library that the job names.
void call_libraries(const Runtime& runtime, const Pairs<Job>& job);

}  // namespace rocwheel::probe

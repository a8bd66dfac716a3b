#pragma once

#include <cstddef>

namespace rocwheel::probe {

/// A kernel that a binary has registered with the HIP runtime.
struct RegisteredKernel {
  const char* file;     ///< The path of the binary; "" for the program.
  const void* wrapper;  ///< Stands for the bundle that holds it.
  const void* handle;   ///< What the binary launches it by.
  const char* name;
};

/// Gives the kernel with this index; false past the last.
using GetRegisteredKernel = bool(std::size_t index, RegisteredKernel* kernel);
inline constexpr const char* kGetRegisteredKernel = "rocwheel_registered_kernel";

}  // namespace rocwheel::probe

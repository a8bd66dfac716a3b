#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace rocwheel {

/// The values are the program's exit codes.
enum class Failure : std::uint8_t { error = 1, refused = 2, unavailable = 3 };

/// The one exception type. Its message names the file, the cause and what to do.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message) : std::runtime_error(message), failure_(failure) {}
  [[nodiscard]] Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

/// The machine failed, as with a full disk. It says nothing about the file that was being read, so code that
/// catches Error to call a file damaged must let it pass.
class MachineError : public Error {
 public:
  explicit MachineError(const std::string& message) : Error(Failure::error, message) {}
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Failure::error, fmt::format(format, std::forward<Args>(args)...));
}

/// Bad usage, or something that the policy does not allow.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Failure::refused, fmt::format(format, std::forward<Args>(args)...));
}

/// Fails with "PATH: cannot ACTION: <errno's text>" and, for the usual causes, advice.
[[noreturn]] void fail_with_errno(const std::string& path, std::string_view action);

}  // namespace rocwheel

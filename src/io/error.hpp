#pragma once

#include <fmt/format.h>

#include "rocwheel/rocwheel.hpp"

namespace rocwheel {

/// A file or a request is at fault.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The machine failed, as with a full disk. It says nothing about the file that was being read.
class MachineError : public Error {
 public:
  explicit MachineError(const std::string& message) : Error(Failure::error, message) {}
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(Failure::error, fmt::format(format, std::forward<Args>(args)...));
}

/// Bad usage, or something that the policy does not allow.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(Failure::refused, fmt::format(format, std::forward<Args>(args)...));
}

/// Fails with "PATH: cannot ACTION: <errno's text>" and, for the usual causes, advice.
[[noreturn]] void fail_with_errno(const std::string& path, std::string_view action);

namespace io {

struct Limit {
  std::uint64_t Limits::* field;
  std::string_view name, unit;
};
inline constexpr Limit kMemberLimit = {&Limits::members, "members", "members"},
                       kSizeLimit = {&Limits::size, "size", "unpacked bytes"},
                       kDepthLimit = {&Limits::depth, "depth", "levels of nesting"},
                       kGraphLimit = {&Limits::graph, "graph", "edges in its dependency graph"};

/// Fails, naming `subject` and the flag that raises the limit, if `value` is over it.
void check_limit(const Limits& limits, const Limit& limit, const std::string& subject, std::uint64_t value);

}  // namespace io

}  // namespace rocwheel

#include "io/error.hpp"

#include <cerrno>
#include <system_error>

#include "io/files.hpp"

namespace rocwheel {

void fail_with_errno(const std::string& path, std::string_view action) {
  const int code = errno;
  std::string_view advice;
  if (io::means_no_room(code)) {
    advice = ". Free some space there, or choose another folder (TMPDIR holds the scratch files)";
  } else if (code == EACCES || code == EROFS || code == EPERM) {
    advice = ". Check its permissions, or choose another place";
  } else if (code == ENOENT || code == ENOTDIR) {
    advice = ". Check the path";
  } else if (code == EBUSY) {
    advice = ". Close the program that has it open";
  }
  throw MachineError(
      fmt::format("{}: cannot {}: {}{}", path, action, std::generic_category().message(code), advice));
}

namespace io {

static void check_limit(const std::string& subject, std::uint64_t value, std::uint64_t limit,
                        std::string_view name, std::string_view unit) {
  if (value <= limit) return;
  fail("{}: it exceeds the limit of {} {}. If you trust it, raise the limit with --limit {}=N", subject,
       limit, unit, name);
}

void check_members(const Limits& limits, const std::string& subject, std::uint64_t value) {
  check_limit(subject, value, limits.members, "members", "members");
}

void check_size(const Limits& limits, const std::string& subject, std::uint64_t value) {
  check_limit(subject, value, limits.size, "size", "unpacked bytes");
}

void check_depth(const Limits& limits, const std::string& subject, std::uint64_t value) {
  check_limit(subject, value, limits.depth, "depth", "levels of nesting");
}

void check_graph(const Limits& limits, const std::string& subject, std::uint64_t value) {
  check_limit(subject, value, limits.graph, "graph", "edges in its dependency graph");
}

}  // namespace io

}  // namespace rocwheel

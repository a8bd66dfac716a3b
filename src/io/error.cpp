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

void io::check_limit(const Limits& limits, const Limit& limit, const std::string& subject,
                     std::uint64_t value) {
  if (value <= limits.*limit.field) return;
  fail("{}: it exceeds the limit of {} {}. If you trust it, raise the limit with --limit {}=N", subject,
       limits.*limit.field, limit.unit, limit.name);
}

}  // namespace rocwheel

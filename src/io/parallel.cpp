#include "io/parallel.hpp"

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/path.hpp"
#include "io/system.hpp"
#include "io/text.hpp"

namespace rocwheel::io {
namespace {

/// The cores that one cgroup's quota pays for, in either version of the interface; 0 for no limit.
std::uint64_t quota_of(const std::string& folder) {
  const std::string text = read_if_present(folder + "/cpu.max") +
                           read_if_present(folder + "/cpu.cfs_quota_us") +
                           read_if_present(folder + "/cpu.cfs_period_us");
  const Strings fields = words(text, " \n");
  if (fields.size() < 2) return 0;
  const std::uint64_t period = parse_number(fields[1]).value_or(0);
  return period == 0 ? 0 : (parse_number(fields[0]).value_or(0) + period - 1) / period;
}

}  // namespace

unsigned available_cores(const std::string& root) {
  std::uint64_t cores = allowed_cores();
  for (const std::string& line : words(read_if_present(root + "/proc/self/cgroup"), "\n")) {
    const Strings fields = split(line, ":");
    if (fields.size() != 3 || (!fields[1].empty() && !has(split(fields[1], ","), "cpu"))) continue;
    const std::string mount = root + (fields[1].empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (std::string group = fields[2];; group = parent_of(group)) {
      if (const std::uint64_t quota = quota_of(mount + group); quota != 0) cores = std::min(cores, quota);
      if (group.size() <= 1) break;
    }
  }
  return static_cast<unsigned>(std::max<std::uint64_t>(cores, 1));
}

void parallel_for(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next{0};
  std::mutex mutex;
  std::exception_ptr failure;
  std::size_t failed_at = count;
  const ScopeLink* scope = innermost_scope();
  const auto drain = [&] {
    innermost_scope() = scope;
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        throw_if_interrupted();
        work(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < failed_at) failure = std::current_exception();
        failed_at = std::min(failed_at, index);
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::size_t i = 1; i < std::min<std::size_t>(jobs, count); ++i) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

const ScopeLink*& innermost_scope() {
  thread_local const ScopeLink* link = nullptr;
  return link;
}

}  // namespace rocwheel::io

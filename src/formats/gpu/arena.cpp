#include "formats/gpu/arena.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>

#include "io/bytes.hpp"
#include "io/parallel.hpp"
#include "io/system.hpp"

namespace rocwheel::gpu {
namespace {

class Arena {
 public:
  struct Lease {
    std::size_t task;
    std::span<char> memory;
  };

  Arena(const std::vector<std::size_t>& needs, std::size_t size)
      : size_(size), start_(io::map_memory(size).data()) {
    for (std::size_t task = 0; task < needs.size(); ++task) waiting_.emplace(needs[task], task);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { io::unmap_memory({start_, size_}); }

  /// Gives `done` back and takes the next task in one step, so that a large gap goes to a large task.
  /// Nothing once no task is left.
  std::optional<Lease> next(const std::optional<Lease>& done) {
    std::unique_lock lock(mutex_);
    if (done) leased_.erase(static_cast<std::size_t>(done->memory.data() - start_));
    changed_.notify_all();
    changed_.wait(lock, [&] { return waiting_.empty() || waiting_.begin()->first <= largest_gap().size; });
    if (waiting_.empty()) return std::nullopt;
    const io::Range gap = largest_gap();
    const auto [need, task] = *std::prev(waiting_.upper_bound(gap.size));
    waiting_.erase(std::prev(waiting_.upper_bound(gap.size)));
    // Against an end of the arena where the gap touches one, which keeps the free space in one piece.
    const std::size_t offset = gap.offset != 0 && gap.end() == size_ ? size_ - need : gap.offset;
    leased_[offset] = need;
    return Lease{task, {start_ + offset, need}};
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    waiting_.clear();
    changed_.notify_all();
  }

 private:
  [[nodiscard]] io::Range largest_gap() const {
    io::Range largest;
    std::size_t free = 0;
    const auto consider = [&](std::size_t end) {
      if (end - free > largest.size) largest = {free, end - free};
    };
    for (const auto& [offset, size] : leased_) {
      consider(offset);
      free = offset + size;
    }
    consider(size_);
    return largest;
  }

  std::size_t size_;
  char* start_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<std::size_t, std::size_t> waiting_;  ///< Need to task.
  std::map<std::size_t, std::size_t> leased_;        ///< Offset to size.
};

}  // namespace

void run_in_arena(const std::vector<std::size_t>& needs, std::size_t budget, unsigned jobs,
                  const std::function<void(std::size_t, std::span<char>)>& work) {
  if (needs.empty()) return;
  std::vector<std::size_t> largest(std::min<std::size_t>(std::max(jobs, 1U), needs.size()));
  std::ranges::partial_sort_copy(needs, largest, std::greater{});
  const std::size_t useful = std::accumulate(largest.begin(), largest.end(), std::size_t{0});
  Arena arena(needs, std::clamp(budget, largest.front(), useful));
  io::parallel_for(largest.size(), jobs, [&](std::size_t) {
    try {
      for (auto lease = arena.next(std::nullopt); lease; lease = arena.next(lease))
        work(lease->task, lease->memory);
    } catch (...) {
      arena.abandon();
      throw;
    }
  });
}

}  // namespace rocwheel::gpu

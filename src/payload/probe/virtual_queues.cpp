// A queue is a ring of 64-byte AQL packets (HSA's system architecture specification, 2.9). The low byte of a
// packet is its type, and its last eight bytes name a signal to decrement when it is done. AMD's signals
// (amd_hsa_signal.h) may also name an event, on which a thread sleeps in the driver.

#include "virtual_queues.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace rocwheel::probe {
namespace {

constexpr std::uint64_t kPacketSize = 64, kCompletionSignalAt = 56;
constexpr std::uint64_t kSignalValueAt = 8, kSignalMailboxAt = 16, kSignalEventAt = 24;
constexpr std::uint8_t kInvalidPacket = 1;

template <class Number>
std::atomic_ref<Number> at(std::uint64_t address) {
  return std::atomic_ref(*reinterpret_cast<Number*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// IDs index pages of a fixed size, so they are used again.
template <class Map>
std::uint32_t lowest_free(const Map& used, std::uint32_t id) {
  for (auto entry = used.lower_bound(id); entry != used.end() && entry->first == id; ++entry) ++id;
  return id;
}

}  // namespace

std::uint32_t VirtualQueues::create_queue(const CreateQueue& queue) {
  std::call_once(started_, [this] { std::thread(&VirtualQueues::serve, this).detach(); });
  const std::scoped_lock lock(mutex_);
  return queues_.emplace(lowest_free(queues_, 0), queue).first->first;
}

void VirtualQueues::destroy_queue(std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  queues_.erase(id);
}

std::uint32_t VirtualQueues::create_event(bool auto_reset) {
  const std::scoped_lock lock(mutex_);
  return events_.emplace(lowest_free(events_, 1), Event{auto_reset, false}).first->first;
}

void VirtualQueues::destroy_event(std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  events_.erase(id);
  changed_.notify_all();
}

void VirtualQueues::set_event(std::uint32_t id, bool signalled) {
  const std::scoped_lock lock(mutex_);
  if (events_.contains(id)) events_[id].signalled = signalled;
  changed_.notify_all();
}

bool VirtualQueues::wait(const std::vector<std::uint32_t>& ids, bool for_all, std::uint32_t milliseconds) {
  std::unique_lock lock(mutex_);
  const auto has_fired = [&](std::uint32_t id) { return !events_.contains(id) || events_[id].signalled; };
  const auto is_over = [&] {
    return for_all ? std::ranges::all_of(ids, has_fired) : std::ranges::any_of(ids, has_fired);
  };
  // An event wakes one waiter. The runtime looks at its signal after each wait, so a short one loses nothing.
  constexpr std::uint32_t kLongestWait = 20;
  if (!changed_.wait_for(lock, std::chrono::milliseconds(std::min(milliseconds, kLongestWait)), is_over))
    return false;
  for (const std::uint32_t id : ids) {
    if (events_.contains(id) && events_[id].auto_reset) events_[id].signalled = false;
  }
  return true;
}

void VirtualQueues::complete(std::uint64_t signal) {
  // The runtime may free the signal as soon as its value changes.
  const bool has_event = at<std::uint64_t>(signal + kSignalMailboxAt) != 0;
  const std::uint32_t event = at<std::uint32_t>(signal + kSignalEventAt);
  --at<std::int64_t>(signal + kSignalValueAt);
  if (has_event && events_.contains(event)) events_[event].signalled = true;
  changed_.notify_all();
}

bool VirtualQueues::acknowledge_next(const CreateQueue& queue) {
  const std::uint64_t index = at<std::uint64_t>(queue.read_index);
  const std::uint64_t packet = queue.ring + index * kPacketSize % queue.ring_size;
  if (index >= at<std::uint64_t>(queue.write_index) || at<std::uint8_t>(packet) == kInvalidPacket)
    return false;
  const std::uint64_t signal = at<std::uint64_t>(packet + kCompletionSignalAt);
  at<std::uint8_t>(packet) = kInvalidPacket;
  at<std::uint64_t>(queue.read_index) = index + 1;
  if (signal != 0) complete(signal);
  return true;
}

void VirtualQueues::serve() {
  while (true) {
    std::this_thread::sleep_for(std::chrono::microseconds(300));
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, queue] : queues_) {
      while (acknowledge_next(queue)) continue;
    }
  }
}

}  // namespace rocwheel::probe

#pragma once

// The virtual GPU's queues and events. A thread acknowledges each packet, and executes none.

#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "driver_abi.hpp"

namespace rocwheel::probe {

class VirtualQueues {
 public:
  /// Each returns the ID of what it made.
  std::uint32_t create_queue(const CreateQueue& queue);
  std::uint32_t create_event(bool auto_reset);

  void destroy_queue(std::uint32_t id);
  void destroy_event(std::uint32_t id);
  void set_event(std::uint32_t id, bool signalled);
  /// False if the time ran out.
  bool wait(const std::vector<std::uint32_t>& ids, bool for_all, std::uint32_t milliseconds);

 private:
  struct Event {
    bool auto_reset = false;
    bool signalled = false;
  };

  [[noreturn]] void serve();
  bool acknowledge_next(const CreateQueue& queue);
  void complete(std::uint64_t signal);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::uint32_t, CreateQueue> queues_;
  std::map<std::uint32_t, Event> events_;
  std::once_flag started_;
};

}  // namespace rocwheel::probe

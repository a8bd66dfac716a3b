#pragma once

// The virtual GPU's queues and events. A thread acknowledges each packet, and executes none.

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace rocwheel::probe {

struct Queue {
  std::uint64_t ring = 0;  ///< The addresses are this process's own.
  std::uint64_t packets = 0;
  std::uint64_t read_index = 0;
  std::uint64_t write_index = 0;
};

class VirtualQueues {
 public:
  /// Each returns the ID of what it made.
  std::uint32_t create_queue(const Queue& queue);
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
  bool acknowledge_next(const Queue& queue);
  void complete(std::uint64_t signal);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::uint32_t, Queue> queues_;
  std::map<std::uint32_t, Event> events_;
  std::once_flag started_;
};

}  // namespace rocwheel::probe

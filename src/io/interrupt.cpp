#include "io/interrupt.hpp"

#include <atomic>

#include "io/error.hpp"

namespace rocwheel::io {
namespace {

std::atomic<int> received{0};  // A signal handler has nowhere else to write.

}  // namespace

void note_signal(int number) { received.store(number, std::memory_order_relaxed); }

int pending_signal() { return received.load(std::memory_order_relaxed); }

void throw_if_interrupted() {
  if (pending_signal() != 0) throw MachineError(fmt::format("interrupted by signal {}", pending_signal()));
}

}  // namespace rocwheel::io

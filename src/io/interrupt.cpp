#include "rocwheel/io/interrupt.hpp"

#include <atomic>
#include <csignal>

#include "rocwheel/io/error.hpp"

namespace rocwheel::io {
namespace {

std::atomic<int> received{0};  // A signal handler has nowhere else to write.

void note_signal(int number) { received.store(number, std::memory_order_relaxed); }
void ignore_signal(int /*number*/) {}

void handle(int number, void (*handler)(int)) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;  // nohup's choice stands.
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) handle(number, note_signal);
  // An empty handler, unlike SIG_IGN, is not inherited by the programs that we run.
  for (const int number : {SIGPIPE, SIGXFSZ}) handle(number, ignore_signal);
}

int pending_signal() { return received.load(std::memory_order_relaxed); }

void throw_if_interrupted() {
  if (pending_signal() != 0) throw MachineError(fmt::format("interrupted by signal {}", pending_signal()));
}

}  // namespace rocwheel::io

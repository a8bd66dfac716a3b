// GCC 15's runtime starts a thread, and then reads its handle from a record that the thread frees when it
// ends. A short thread can get there first, and joining it then ends the program. The linker sends every
// start here, where the thread is held back until its handle has been read.

#include <memory>
#include <mutex>

namespace {

using ThreadFunction = void* (*)(void*);

struct ThreadStart {
  ThreadFunction function;
  void* argument;
};

std::mutex& start_mutex() {
  static std::mutex mutex;
  return mutex;
}

void* run_once_started(void* record) {
  const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(record));
  {
    const std::scoped_lock lock(start_mutex());
  }
  return start->function(start->argument);
}

}  // namespace

int create_thread(void** handle, ThreadFunction function, void* argument) asm("__real___gthr_win32_create");
int create_held_thread(void** handle, ThreadFunction function,
                       void* argument) asm("__wrap___gthr_win32_create");

int create_held_thread(void** handle, ThreadFunction function, void* argument) {
  const std::scoped_lock lock(start_mutex());
  auto* start = new ThreadStart{function, argument};
  const int failure = create_thread(handle, run_once_started, start);
  if (failure != 0) delete start;
  return failure;
}

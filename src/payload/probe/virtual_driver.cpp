// The virtual GPU: a preloaded stand-in for the amdgpu kernel driver, and for nothing above it.
//
// The file guard opens two empty files in place of /dev/kfd and the DRM render node. This library answers
// ioctl and mmap on them. All memory is a range of one sparse file.

#include <dlfcn.h>
#include <linux/ioctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <string>

#include "driver_abi.hpp"
#include "rules.hpp"
#include "virtual_queues.hpp"

namespace rocwheel::probe {
namespace {

constexpr U64 kAddressSpace = U64{1} << 47U;
// Offsets in the file. An old runtime takes the low half of the doorbells' for a place within their page.
constexpr U64 kDoorbellsAt = 0, kEventsAt = 1U << 16U, kAlignment = 1U << 20U;

template <class Record>
Record& record_at(U64 address) {
  return *reinterpret_cast<Record*>(address);  // NOLINT(performance-no-int-to-ptr)
}

class Driver {
 public:
  Driver() {
    if (ftruncate(memory_, static_cast<off_t>(kAddressSpace)) == 0) report_pair(Event::virtual_gpu, "", "");
  }

  [[nodiscard]] int memory() const { return memory_; }
  /// Returns 0 or an errno.
  int kfd(Kfd call, U64 argument);

 private:
  void allocate(Allocate& request) {
    const std::scoped_lock lock(mutex_);
    request.handle = request.offset = next_offset_;
    sizes_[next_offset_] = request.size;
    next_offset_ += (request.size / kAlignment + 1) * kAlignment;
  }

  void free(U64 handle) {
    const std::scoped_lock lock(mutex_);
    if (const auto size = sizes_.extract(handle)) {
      fallocate(memory_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(handle),
                static_cast<off_t>(size.mapped()));
    }
  }

  void wait(WaitEvents& request) {
    std::vector<U32> ids;
    for (U64 i = 0; i < request.count; ++i)
      ids.push_back(record_at<EventData>(request.events + i * sizeof(EventData)).id);
    request.result = queues_.wait(ids, request.for_all != 0, request.milliseconds) ? 0 : 1;
  }

  int memory_ = memfd_create("virtual-gpu", MFD_CLOEXEC);
  VirtualQueues queues_;
  std::mutex mutex_;
  std::map<U64, U64> sizes_;  ///< Of each allocation, by its offset.
  U64 next_offset_ = kAlignment;
};

void describe_apertures(List& list) {
  constexpr U64 kLds = U64{1} << 48U, kScratch = U64{2} << 48U, kLast = 0xFFFFFFFF;
  // The caller makes room for every node of the topology. One is the CPU, and the GPUs' IDs are consecutive.
  const U32 gpus = list.count > 1 ? list.count - 1 : 1;
  for (U32 i = 0; i < gpus && i < list.count; ++i) {
    record_at<Apertures>(list.items + i * sizeof(Apertures)) = {.lds = kLds,
                                                                .lds_end = kLds + kLast,
                                                                .scratch = kScratch,
                                                                .scratch_end = kScratch + kLast,
                                                                .memory = 0x4000,
                                                                .memory_end = kAddressSpace - 1,
                                                                .gpu = kVirtualGpuId + i};
  }
  list.count = gpus;
}

int Driver::kfd(Kfd call, U64 argument) {
  switch (call) {
    case Kfd::get_version:
      record_at<Version>(argument) = {1, 13};
      return 0;
    case Kfd::get_apertures:
      describe_apertures(record_at<List>(argument));
      return 0;
    case Kfd::available_memory:
      record_at<U64>(argument) = kVirtualMemory;
      return 0;
    case Kfd::allocate:
      allocate(record_at<Allocate>(argument));
      return 0;
    case Kfd::free:
      free(record_at<U64>(argument));
      return 0;
    case Kfd::map:
    case Kfd::unmap:
      record_at<Map>(argument).done = record_at<Map>(argument).count;
      return 0;
    case Kfd::create_queue:
      record_at<CreateQueue>(argument).id = queues_.create_queue(record_at<CreateQueue>(argument));
      record_at<CreateQueue>(argument).doorbell = kDoorbellsAt;  // Nothing listens, so all queues share one.
      return 0;
    case Kfd::destroy_queue:
      queues_.destroy_queue(record_at<U32>(argument));
      return 0;
    case Kfd::create_event: {
      auto& event = record_at<CreateEvent>(argument);
      event.id = event.slot = event.trigger = queues_.create_event(event.auto_reset != 0);
      event.page = kEventsAt;
      return 0;
    }
    case Kfd::destroy_event:
      queues_.destroy_event(record_at<U32>(argument));
      return 0;
    case Kfd::set_event:
    case Kfd::reset_event:
      queues_.set_event(record_at<U32>(argument), call == Kfd::set_event);
      return 0;
    case Kfd::wait_events:
      wait(record_at<WaitEvents>(argument));
      return 0;
    case Kfd::get_clock_counters: {
      const auto now = static_cast<U64>(std::chrono::steady_clock::now().time_since_epoch().count());
      record_at<Clocks>(argument) = {.gpu = now, .cpu = now, .system = now, .frequency = std::nano::den};
      return 0;
    }
    case Kfd::set_xnack: {  // A negative mode asks which one is on.
      int& mode = record_at<int>(argument);
      const bool is_on = rules().value(Rule::gpu_xnack) != nullptr;
      if (mode >= 0 && (mode != 0) != is_on) return EPERM;
      mode = is_on ? 1 : 0;
      return 0;
    }
    case Kfd::set_memory_policy:
    case Kfd::update_queue:
    case Kfd::set_scratch:
    case Kfd::get_tile_config:
    case Kfd::set_trap_handler:
    case Kfd::acquire_vm:
    case Kfd::set_cu_mask:
    case Kfd::allocate_gws:
    case Kfd::enable_runtime:
      return 0;
  }
  return EINVAL;
}

void answer_query(const DrmQuery& request) {
  std::memset(&record_at<char>(request.answer), 0, request.size);
  if (request.query == kIsWorking) record_at<U32>(request.answer) = 1;
  if (request.query == kDevice && request.size >= sizeof(DrmDevice)) {
    const unsigned long family = std::strtoul(rules().value(Rule::gpu_family), nullptr, 10);
    record_at<DrmDevice>(request.answer) = {.family = static_cast<U32>(family),
                                            .counter_khz = 100'000,
                                            .first_address = 0x200000,
                                            .last_address = kAddressSpace,
                                            .alignment = 4096};
  }
}

void describe_version(DrmVersion& version) {
  constexpr std::string_view kName = "amdgpu";
  version.major = 3;
  version.minor = 57;
  for (auto& [size, text] : version.name_date_and_description) {
    if (text != nullptr) kName.copy(text, size);
    size = kName.size();
  }
}

int answer_drm(Drm call, U64 argument) {
  switch (call) {
    case Drm::version:
      describe_version(record_at<DrmVersion>(argument));
      return 0;
    case Drm::query:
      answer_query(record_at<DrmQuery>(argument));
      return 0;
    case Drm::get_client:
      return 0;
  }
  return EINVAL;
}

/// It is made at the first use, and outlives every thread.
Driver& driver() {
  static auto* const only = new Driver;
  return *only;
}

bool is_device(int file) {
  struct stat opened = {};
  if (file < 0 || fstat(file, &opened) != 0 || opened.st_size != 0) return false;
  const auto is_same = [&](const char* path) {
    struct stat device = {};
    return stat(path, &device) == 0 && device.st_ino == opened.st_ino && device.st_dev == opened.st_dev;
  };
  return rules().find(Rule::gpu_device, is_same) != nullptr;
}

/// The management libraries keep a lock for each card in shared memory, and a real card's must not be taken.
std::string shared_memory_path(const char* name) {
  return std::string(rules().value(Rule::virtual_root)) + "/dev/shm/" + name;
}

}  // namespace

ROCWHEEL_HOOK(long, shm_open, const char* name, int flags, unsigned mode) {
  return syscall(SYS_openat, AT_FDCWD, shared_memory_path(name).c_str(), flags | O_CLOEXEC, mode);
}

ROCWHEEL_HOOK(long, shm_unlink, const char* name) { return unlink(shared_memory_path(name).c_str()); }

ROCWHEEL_HOOK(long, ioctl, int file, unsigned long request, U64 argument) {
  const unsigned long family = _IOC_TYPE(request);
  if ((family != 'K' && family != 'd') || !is_device(file))
    return syscall(SYS_ioctl, file, request, argument);
  const auto number = static_cast<std::uint8_t>(_IOC_NR(request));
  const int error = family == 'K' ? driver().kfd(Kfd{number}, argument) : answer_drm(Drm{number}, argument);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

ROCWHEEL_HOOK(long, mmap, void* at, U64 size, int access, int flags, int file, U64 offset) {
  const long backing = is_device(file) ? driver().memory() : file;
  return syscall(SYS_mmap, at, size, long{access}, long{flags}, backing, offset);
}

ROCWHEEL_EXPORT decltype(hook_mmap) hook_mmap64 asm("mmap64") __attribute__((alias("mmap")));

}  // namespace rocwheel::probe

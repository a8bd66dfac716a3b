#pragma once

// The records and numbers of the kernel's kfd_ioctl.h, drm.h and amdgpu_drm.h, so that the virtual driver
// builds without those. A record is declared as far as it is used. A test checks each against the real
// headers.

#include <array>
#include <cstdint>
#include <utility>

namespace rocwheel::probe {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

// clang-format off
struct Version { U32 major, minor; };
struct CreateQueue { U64 ring, write_index, read_index, doorbell; U32 ring_size, gpu, type, percentage, priority, id; };
struct Clocks { U64 gpu, cpu, system, frequency; };
struct CreateEvent { U64 page; U32 trigger, type, auto_reset, node, id, slot; };
struct WaitEvents { U64 events; U32 count, for_all, milliseconds, result; };
struct EventData { std::array<U64, 5> details; U32 id, padding; };
struct List { U64 items; U32 count; };
struct Apertures { U64 lds, lds_end, scratch, scratch_end, memory, memory_end; U32 gpu, padding; };
struct Allocate { U64 address, size, handle, offset; };
struct Map { U64 handle, gpus; U32 count, done; };
struct DrmVersion { int major, minor, patch; std::array<std::pair<std::size_t, char*>, 3> name_date_and_description; };
struct DrmQuery { U64 answer; U32 size, query; };
struct DrmDevice { std::array<U32, 4> chip; U32 family, engines, arrays; U32 counter_khz; std::array<U64, 14> unused; U64 first_address, last_address; U32 alignment; };
// clang-format on

enum class Kfd : std::uint8_t {
  get_version = 0x01,
  create_queue = 0x02,
  destroy_queue = 0x03,
  set_memory_policy = 0x04,
  get_clock_counters = 0x05,
  update_queue = 0x07,
  create_event = 0x08,
  destroy_event = 0x09,
  set_event = 0x0A,
  reset_event = 0x0B,
  wait_events = 0x0C,
  set_scratch = 0x11,
  get_tile_config = 0x12,
  set_trap_handler = 0x13,
  get_apertures = 0x14,
  acquire_vm = 0x15,
  allocate = 0x16,
  free = 0x17,
  map = 0x18,
  unmap = 0x19,
  set_cu_mask = 0x1A,
  allocate_gws = 0x1E,
  set_xnack = 0x21,
  available_memory = 0x23,
  enable_runtime = 0x25,
};

enum class Drm : std::uint8_t { version = 0x00, get_client = 0x05, query = 0x45 };

/// What a DrmQuery asks.
inline constexpr U32 kIsWorking = 0x00, kDevice = 0x16;

}  // namespace rocwheel::probe

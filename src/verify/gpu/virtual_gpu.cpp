// The files by which the amdgpu driver describes a machine with one processor and one GPU. The calls on its
// devices are answered by probe/virtual_driver.cpp.

#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {
namespace {

using probe::kVirtualGpuId, probe::kVirtualMemory;
using Properties = std::vector<std::pair<std::string_view, std::uint64_t>>;

constexpr unsigned kAmd = 0x1002, kRenderMinor = 128;

std::string as_text(const Properties& properties) {
  std::string text;
  for (const auto& [name, value] : properties) text += fmt::format("{} {}\n", name, value);
  return text;
}

unsigned value_for(const policy::VerificationFacts::PerGpu& values, const gpu::Target& target) {
  for (const auto& [glob, value] : values) {
    if (io::matches_glob(glob, target.processor)) return value;
  }
  return 0;
}

Properties describe_gpu(const gpu::Target& target) {
  // The bits are those of the kernel's kfd_sysfs.h.
  constexpr unsigned kDoorbellType2 = 2U << 12U, kDoubleMap = 1U << 14U, kSramEcc = 1U << 26U;
  constexpr unsigned kFirstRdna = 100'000, kEngines = 4;
  const policy::VerificationFacts::VirtualGpu& facts = verification_facts().virtual_gpu;
  const unsigned number = driver_number_of(target.processor);
  const bool is_rdna = number >= kFirstRdna;
  const unsigned units = value_for(facts.compute_units, target);
  const unsigned simds_per_unit = is_rdna ? 2 : 4;
  return {{"cpu_cores_count", 0},
          {"simd_count", units * simds_per_unit},
          {"mem_banks_count", 1},
          {"caches_count", 2},
          {"io_links_count", 1},
          {"simd_id_base", 0x80001000},
          {"max_waves_per_simd", is_rdna ? 16 : 8},
          {"lds_size_in_kb", value_for(facts.lds_kib, target)},
          {"wave_front_size", is_rdna ? 32 : 64},
          {"array_count", kEngines},
          {"simd_arrays_per_engine", 1},
          {"cu_per_simd_array", units / kEngines},
          {"simd_per_cu", simds_per_unit},
          {"max_slots_scratch_cu", 32},
          {"gfx_target_version", number},
          {"vendor_id", kAmd},
          {"device_id", 0xFFFE},  // No card has it, so the runtime goes by the number above.
          {"domain", 0},
          {"location_id", 0xFE00},
          {"hive_id", 0},
          {"drm_render_minor", kRenderMinor},
          {"num_cp_queues", 24},
          {"max_engine_clk_fcompute", 1000},
          {"fw_version", 1000},
          {"capability", kDoorbellType2 | kDoubleMap | (target.sramecc == '-' ? 0 : kSramEcc)},
          {"family_id", value_for(facts.family, target)},
          {"unique_id", kVirtualGpuId},
          {"num_xcc", 1}};
}

void write_node(const std::string& topology, unsigned index, const Properties& properties) {
  constexpr unsigned kPciExpress = 2;
  const std::string node = fmt::format("{}/nodes/{}/", topology, index);
  const bool is_gpu = index != 0;
  io::write_file(node + "gpu_id", fmt::format("{}\n", is_gpu ? kVirtualGpuId : 0));
  io::write_file(node + "name", is_gpu ? "virtual GPU\n" : "\n");
  io::write_file(node + "properties", as_text(properties));
  io::write_file(
      node + "mem_banks/0/properties",
      as_text(
          {{"heap_type", index}, {"size_in_bytes", kVirtualMemory}, {"width", 256}, {"mem_clk_max", 1000}}));
  io::write_file(node + "io_links/0/properties", as_text({{"type", kPciExpress},
                                                          {"node_from", index},
                                                          {"node_to", 1 - index},
                                                          {"weight", 20},
                                                          {"min_bandwidth", 0},
                                                          {"max_bandwidth", 0},
                                                          {"flags", 1}}));
}

void write_topology(const std::string& topology, const gpu::Target& target) {
  io::write_file(topology + "/generation_id", "1\n");
  io::write_file(topology + "/system_properties",
                 as_text({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}));
  write_node(topology, 0,
             {{"cpu_cores_count", io::available_cores()},
              {"simd_count", 0},
              {"mem_banks_count", 1},
              {"io_links_count", 1},
              {"gfx_target_version", 0}});
  write_node(topology, 1, describe_gpu(target));
  constexpr unsigned kGpuDataCache = 9;
  for (const unsigned level : {1U, 2U}) {
    io::write_file(fmt::format("{}/nodes/1/caches/{}/properties", topology, level - 1),
                   as_text({{"level", level},
                            {"size", level == 1 ? 16 : 4096},
                            {"cache_line_size", 64},
                            {"type", kGpuDataCache}}));
  }
}

/// What the management libraries, which RCCL starts, read of a card.
void write_card(const std::string& folder) {
  const Strings nodes = {"card0", fmt::format("renderD{}", kRenderMinor)};
  for (const std::string& node : nodes) {
    const std::string device = fmt::format("{}/sys/class/drm/{}/device/", folder, node);
    io::write_file(device + "vendor", fmt::format("{:#x}\n", kAmd));
    for (const std::string& name : nodes) io::make_folders(io::join_path(device + "drm", name));
  }
  io::make_folders(folder + "/dev/shm");
}

}  // namespace

unsigned driver_number_of(const std::string& processor) {
  // After "gfx" come the major in decimal, and one hexadecimal digit each for the minor and the stepping.
  const std::string name = processor.substr(0, processor.find('-'));
  if (!name.starts_with("gfx") || name.size() < 6) return 0;
  const std::uint64_t major = io::parse_number(name.substr(3, name.size() - 5)).value_or(0);
  const std::uint64_t rest = io::parse_number(name.substr(name.size() - 2), 16).value_or(0);
  return static_cast<unsigned>(major * 10000 + rest / 16 * 100 + rest % 16);
}

Gpu make_virtual_gpu(const gpu::Target& target, const std::string& folder) {
  Gpu gpu{.kind = GpuKind::virtual_gpu,
          .target = target,
          .preload = "rocwheel-virtual-gpu.so",
          .variables = verification_facts().virtual_gpu.variables};
  gpu.variables.emplace_back(target.xnack == '+' ? "HSA_XNACK=1" : "HSA_XNACK=0");
  Pairs<Rule>& rules = gpu.rules;
  rules.add(Rule::virtual_root, folder);
  // Everything by which a real GPU could be reached leads into the folder, even where that has nothing.
  for (const char* path :
       {"/dev/kfd", "/dev/dxg", "/dev/dri*", "/dev/accel*", "/sys/devices/virtual/kfd*", "/sys/class/kfd*",
        "/sys/class/drm*", "/sys/dev/char/226:*", "/sys/module/amdgpu*"})
    rules.add(Rule::virtual_path, path);
  for (const char* driver : {"/sys/devices/virtual/kfd/kfd", "/sys/class/kfd/kfd"})
    write_topology(folder + driver + "/topology", target);
  write_card(folder);
  io::write_file(folder + "/sys/module/amdgpu/initstate", "live\n");
  for (const std::string& device :
       {folder + "/dev/kfd", fmt::format("{}/dev/dri/renderD{}", folder, kRenderMinor)}) {
    io::write_file(device, "");
    rules.add(Rule::gpu_device, device);
  }
  rules.add(Rule::gpu_family, std::to_string(value_for(verification_facts().virtual_gpu.family, target)));
  if (target.xnack == '+') rules.add(Rule::gpu_xnack);
  return gpu;
}

}  // namespace rocwheel::verify

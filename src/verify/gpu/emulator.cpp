// AMD's emulator, rocjitsu: a library to preload, and a JSON file for each GPU that it can play.

#include <nlohmann/json.hpp>

#include "scan/python/interpreter.hpp"
#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {
namespace {

const policy::VerificationFacts::Emulator& emulator_facts() { return verification_facts().emulator; }

Strings list_prefixes(const Options& options) {
  if (!options.emulator.empty()) return {io::absolute_path(options.emulator)};
  Strings prefixes;
  for (const scan::Install& install : list_installs(options)) add_once(prefixes, install.root);
  for (const std::string& site : scan::list_site_folders(options.python, std::nullopt)) {
    for (const std::string& pattern : emulator_facts().pip_folders)
      append(prefixes, io::expand_glob(site, pattern));
  }
  add_once(prefixes, "/usr");
  return prefixes;
}

std::string find_prefix(const Options& options) {
  const Strings prefixes = list_prefixes(options);
  for (const std::string& prefix : prefixes) {
    if (io::is_file(io::join_path(prefix, emulator_facts().library))) return prefix;
  }
  throw Error(
      Failure::unavailable,
      fmt::format("--emulate needs AMD's emulator, rocjitsu, and there is no {} in {}. {}, or name its "
                  "prefix with --emulator",
                  emulator_facts().library, io::join(prefixes, ", "), emulator_facts().advice));
}

/// Those for one GPU on its own, by the driver's number for it. Where a GPU has several, it is one that is
/// made to stand in for the driver.
std::map<unsigned, std::string> read_configurations(const std::string& folder) {
  using Pointer = nlohmann::json::json_pointer;
  std::map<unsigned, std::string> found;
  for (const std::string& path : io::expand_glob(folder, "*.json")) {
    const auto file = nlohmann::json::parse(io::without_bom(io::read_if_present(path)), nullptr, false, true);
    const auto number_at = [&](const char* place) {
      const Pointer pointer(place);
      return file.contains(pointer) && file.at(pointer).is_number_unsigned()
                 ? file.at(pointer).get<unsigned>()
                 : 0U;
    };
    const unsigned gpu = number_at("/vm/gpu/device/gfx_target_version");
    if (gpu == 0 || number_at("/vm/gpu/num_gpus") > 1 || file.contains("dbt_guest")) continue;
    if (!found.contains(gpu) || number_at("/vm/gpu/device/drm_render_minor") != 0) found[gpu] = path;
  }
  return found;
}

gpu::Targets parse_emulated(const Strings& list) {
  gpu::Targets targets;
  for (const gpu::Choice& choice : gpu::parse_choices(io::join(list, ","))) {
    if (choice.gpus.size() != 1)
      refuse("--emulate {}: this is a family. Name one of its GPUs, such as {}", choice.name,
             choice.gpus[0].id());
    add_once(targets, choice.gpus[0]);
  }
  return targets;
}

Gpu make_emulated_gpu(const gpu::Target& target, const std::string& library, const std::string& configuration,
                      const std::string& folder) {
  Gpu gpu{.kind = GpuKind::emulated,
          .target = target,
          .preload = library,
          .variables = emulator_facts().variables};
  // Without this file it would look for a daemon that others share.
  io::write_file(folder + "/config_path", configuration + "\n");
  gpu.variables.push_back("ROCJITSU_RUNTIME_DIR=" + folder);
  // Programs look for these before they start the runtime, and the emulator has neither.
  io::write_file(folder + "/sys/module/amdgpu/initstate", "live\n");
  io::write_file(folder + "/dev/kfd", "");
  gpu.rules.add(Rule::virtual_root, folder);
  gpu.rules.add(Rule::virtual_path, "/sys/module/amdgpu/initstate");
  gpu.rules.add(Rule::virtual_to_look_at, "/dev/kfd");
  if (target.xnack == '+') gpu.variables.emplace_back("HSA_XNACK=1");
  return gpu;
}

}  // namespace

std::vector<Gpu> make_emulated_gpus(const Options& options, const std::string& folder) {
  const gpu::Targets targets = parse_emulated(options.emulate);
  const std::string prefix = find_prefix(options);
  const std::string place = io::join_path(prefix, emulator_facts().configurations);
  const std::map<unsigned, std::string> configurations = read_configurations(place);
  Strings known;
  for (const auto& [number, path] : configurations)
    known.push_back(fmt::format("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100));
  std::vector<Gpu> gpus;
  for (const gpu::Target& target : targets) {
    const auto found = configurations.find(driver_number_of(target.processor));
    if (found == configurations.end()) {
      throw Error(Failure::unavailable,
                  fmt::format("--emulate {}: the emulator has no configuration for it in {}. It has {}",
                              target.id(), place, known.empty() ? "none" : io::join(known, ", ")));
    }
    gpus.push_back(make_emulated_gpu(target, io::join_path(prefix, emulator_facts().library), found->second,
                                     fmt::format("{}/{}", folder, gpus.size())));
  }
  return gpus;
}

std::string find_missing_instruction(const std::string& output) {
  // It has no other way to say so than the text of an exception that nothing catches.
  constexpr std::string_view kWords = "Unimplemented instruction: ";
  const std::size_t at = output.rfind(kWords);
  return at == std::string::npos ? "" : io::split(output.substr(at + kWords.size()), "\n")[0];
}

}  // namespace rocwheel::verify

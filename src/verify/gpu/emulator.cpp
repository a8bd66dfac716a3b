// AMD's emulator, rocjitsu: a library to preload, and a JSON file for each GPU that it can play.

#include <nlohmann/json.hpp>

#include "scan/python/interpreter.hpp"
#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {
namespace {

const policy::VerificationFacts::Emulator& emulator_facts() { return verification_facts().emulator; }

Strings list_prefixes(const Options& options) {
  if (!options.emulator.empty()) return {io::absolute_path(options.emulator)};
  std::vector<scan::Install> installs = scan::installs_from_environment();
  if (!options.scan.rocm_path.empty())
    installs.insert(installs.begin(), scan::open_install(options.scan.rocm_path));
  append(installs, scan::installs_in_usual_places(""));
  Strings prefixes;
  for (const scan::Install& install : installs) add_once(prefixes, install.root);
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

/// Those for one GPU on its own. Where a GPU has several, it is one that is made to stand in for the driver.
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

}  // namespace

Emulator::Emulator(const Options& options) : targets_(parse_emulated(options.emulate)) {
  const std::string prefix = find_prefix(options);
  const std::string folder = io::join_path(prefix, emulator_facts().configurations);
  library_ = io::join_path(prefix, emulator_facts().library);
  configurations_ = read_configurations(folder);
  Strings known;
  for (const auto& [number, path] : configurations_)
    known.push_back(fmt::format("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100));
  for (const gpu::Target& target : targets_) {
    if (configurations_.contains(driver_number_of(target.processor))) continue;
    throw Error(Failure::unavailable,
                fmt::format("--emulate {}: the emulator has no configuration for it in {}. It has {}",
                            target.id(), folder, known.empty() ? "none" : io::join(known, ", ")));
  }
}

Gpu Emulator::make_gpu(const gpu::Target& target, const std::string& folder) const {
  Gpu gpu{.kind = GpuKind::emulated,
          .target = target,
          .preload = library_,
          .variables = emulator_facts().variables};
  // Without this file it would look for a daemon that others share.
  io::write_file(folder + "/config_path", configurations_.at(driver_number_of(target.processor)) + "\n");
  gpu.variables.push_back("ROCJITSU_RUNTIME_DIR=" + folder);
  // Programs look for these before they start the runtime, and the emulator has neither.
  io::write_file(folder + "/sys/module/amdgpu/initstate", "live\n");
  io::write_file(folder + "/dev/kfd", "");
  gpu.file_rules.add(Rule::virtual_root, folder);
  gpu.file_rules.add(Rule::virtual_path, "/sys/module/amdgpu/initstate");
  gpu.file_rules.add(Rule::virtual_to_look_at, "/dev/kfd");
  if (target.xnack == '+') gpu.variables.emplace_back("HSA_XNACK=1");
  return gpu;
}

std::string Emulator::missing_instruction(const std::string& output) {
  // It has no other way to say so than the text of an exception that nothing catches.
  constexpr std::string_view kWords = "Unimplemented instruction: ";
  const std::size_t at = output.rfind(kWords);
  return at == std::string::npos ? "" : io::split(output.substr(at + kWords.size()), "\n")[0];
}

}  // namespace rocwheel::verify

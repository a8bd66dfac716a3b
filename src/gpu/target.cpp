#include "rocwheel/gpu/target.hpp"

#include <array>

#include "rocwheel/io/error.hpp"

namespace rocwheel::gpu {
namespace {

struct Processor {
  std::string_view name;
  std::uint8_t machine;      ///< EF_AMDGPU_MACH, from LLVM's ELF.h.
  std::string_view generic;  ///< The generic target that also runs on it.
  std::string_view family;
};

constexpr auto kProcessors = std::to_array<Processor>({
    {"gfx700", 0x22, "", ""},
    {"gfx701", 0x23, "", ""},
    {"gfx702", 0x24, "", ""},
    {"gfx801", 0x28, "", ""},
    {"gfx802", 0x29, "", ""},
    {"gfx803", 0x2a, "", ""},
    {"gfx805", 0x3c, "", ""},
    {"gfx810", 0x2b, "", ""},
    {"gfx900", 0x2c, "gfx9-generic", "vega"},
    {"gfx902", 0x2d, "gfx9-generic", "vega"},
    {"gfx904", 0x2e, "gfx9-generic", "vega"},
    {"gfx906", 0x2f, "gfx9-generic", "vega"},
    {"gfx908", 0x30, "", "cdna1"},
    {"gfx909", 0x31, "gfx9-generic", "vega"},
    {"gfx90a", 0x3f, "", "cdna2"},
    {"gfx90c", 0x32, "gfx9-generic", "vega"},
    {"gfx940", 0x40, "", "cdna3"},
    {"gfx941", 0x4b, "", "cdna3"},
    {"gfx942", 0x4c, "gfx9-4-generic", "cdna3"},
    {"gfx950", 0x4f, "gfx9-4-generic", "cdna4"},
    {"gfx1010", 0x33, "gfx10-1-generic", "rdna1"},
    {"gfx1011", 0x34, "gfx10-1-generic", "rdna1"},
    {"gfx1012", 0x35, "gfx10-1-generic", "rdna1"},
    {"gfx1013", 0x42, "gfx10-1-generic", "rdna1"},
    {"gfx1030", 0x36, "gfx10-3-generic", "rdna2"},
    {"gfx1031", 0x37, "gfx10-3-generic", "rdna2"},
    {"gfx1032", 0x38, "gfx10-3-generic", "rdna2"},
    {"gfx1033", 0x39, "gfx10-3-generic", "rdna2"},
    {"gfx1034", 0x3e, "gfx10-3-generic", "rdna2"},
    {"gfx1035", 0x3d, "gfx10-3-generic", "rdna2"},
    {"gfx1036", 0x45, "gfx10-3-generic", "rdna2"},
    {"gfx1100", 0x41, "gfx11-generic", "rdna3"},
    {"gfx1101", 0x46, "gfx11-generic", "rdna3"},
    {"gfx1102", 0x47, "gfx11-generic", "rdna3"},
    {"gfx1103", 0x44, "gfx11-generic", "rdna3"},
    {"gfx1150", 0x43, "gfx11-generic", "rdna3.5"},
    {"gfx1151", 0x4a, "gfx11-generic", "rdna3.5"},
    {"gfx1152", 0x55, "gfx11-generic", "rdna3.5"},
    {"gfx1153", 0x58, "gfx11-generic", "rdna3.5"},
    {"gfx1200", 0x48, "gfx12-generic", "rdna4"},
    {"gfx1201", 0x4e, "gfx12-generic", "rdna4"},
    {"gfx1250", 0x49, "", ""},
    {"gfx1251", 0x5a, "", ""},
    {"gfx9-generic", 0x51, "", ""},
    {"gfx9-4-generic", 0x5f, "", ""},
    {"gfx10-1-generic", 0x52, "", ""},
    {"gfx10-3-generic", 0x53, "", ""},
    {"gfx11-generic", 0x54, "", ""},
    {"gfx12-generic", 0x59, "", ""},
});

const Processor* find_processor(std::string_view name) {
  const auto* found = std::ranges::find(kProcessors, name, &Processor::name);
  return found == kProcessors.end() ? nullptr : found;
}

/// Whether `name` has the form of a GPU's name. One that is newer than the table still works.
bool is_gpu_name(std::string_view name) {
  return name.starts_with("gfx") && name.size() == (name.starts_with("gfx1") ? 7U : 6U) &&
         io::parse_number(name.substr(3), 16);
}

/// The GPUs of "gfx110x", "gfx11xx" or "rdna3".
Targets family_members(std::string_view family) {
  const auto same = [](char pattern, char actual) { return pattern == 'x' || pattern == actual; };
  Targets members;
  for (const Processor& processor : kProcessors) {
    const bool by_digits = family.starts_with("gfx") && family.ends_with('x') &&
                           std::ranges::equal(family, processor.name, same);
    if (by_digits || (!family.empty() && processor.family == family))
      members.push_back({std::string(processor.name)});
  }
  return members;
}

/// The targets that `text`, which starts with "gfx", starts by naming. MIOpen appends a count in hex with
/// no separator (gfx90a6e), so the end of the name comes from the table and not from the text.
Targets targets_at(std::string_view text) {
  for (const Processor& processor : kProcessors) {
    if (!text.starts_with(processor.name) &&
        !text.starts_with(io::replace_all(std::string(processor.name), "-", "_"))) {
      continue;
    }
    Target target{std::string(processor.name)};
    const std::string_view rest = text.substr(std::min(text.size(), processor.name.size() + 1));
    if (rest.starts_with("xnack+") || rest.starts_with("xnack-")) target.xnack = rest[5];
    return {target};
  }
  return family_members(text.substr(0, text.starts_with("gfx1") ? 7 : 6));
}

}  // namespace

std::string Target::id() const {
  std::string text = processor;
  if (sramecc != 0) text.append(":sramecc").push_back(sramecc);
  if (xnack != 0) text.append(":xnack").push_back(xnack);
  return text;
}

std::optional<Target> parse_target(std::string_view id) {
  const Strings fields = io::split(id, ":");
  Target target{fields[0]};
  const bool generic =
      target.processor.starts_with("gfx") && target.is_generic() &&
      std::ranges::all_of(target.processor, [](char c) { return c == '-' || io::is_alphanumeric(c); });
  if (!is_gpu_name(target.processor) && !generic && target.processor != kSpirv) return std::nullopt;
  for (std::size_t i = 1; i < fields.size(); ++i) {
    if (fields[i] == "xnack+" || fields[i] == "xnack-") {
      target.xnack = fields[i].back();
    } else if (fields[i] == "sramecc+" || fields[i] == "sramecc-") {
      target.sramecc = fields[i].back();
    } else {
      return std::nullopt;
    }
  }
  return target;
}

std::optional<Target> target_of_flags(std::uint32_t flags, unsigned code_object_version) {
  const auto* processor = std::ranges::find(kProcessors, flags & 0xFFU, &Processor::machine);
  if (processor == kProcessors.end()) return std::nullopt;
  Target target{std::string(processor->name)};
  if (code_object_version >= 4) {  // Two bits each: unsupported, any, off, on.
    constexpr std::array<char, 4> settings = {0, 0, '-', '+'};
    target.xnack = settings.at(flags >> 8U & 3U);
    target.sramecc = settings.at(flags >> 10U & 3U);
  }
  return target;
}

bool serves(const Target& code, const Target& gpu) {
  if (code.processor == kSpirv) return true;
  const auto agree = [](char a, char b) { return a == 0 || b == 0 || a == b; };
  if (!agree(code.xnack, gpu.xnack) || !agree(code.sramecc, gpu.sramecc)) return false;
  if (code.processor == gpu.processor) return true;
  if (!code.is_generic()) return false;
  const Processor* known = find_processor(gpu.processor);
  if (known != nullptr && find_processor(code.processor) != nullptr) return known->generic == code.processor;
  // One of the two is newer than the table. Within a generation, assume that it serves.
  const std::string generation = code.processor.substr(0, code.processor.find('-'));
  return gpu.processor.starts_with(generation) && gpu.processor.size() == generation.size() + 2;
}

bool any_serves(const Targets& code, const Target& gpu) {
  return std::ranges::any_of(code, [&](const Target& target) { return serves(target, gpu); });
}

Targets gpus_of(const Target& target) {
  Targets gpus;
  for (const Processor& processor : kProcessors) {
    if (processor.generic == target.processor)
      gpus.push_back({std::string(processor.name), target.sramecc, target.xnack});
  }
  return gpus.empty() ? Targets{target} : gpus;
}

void tidy(Targets& targets) {
  std::ranges::sort(targets, [](const Target& a, const Target& b) {
    return a.processor.size() != b.processor.size() ? a.processor.size() < b.processor.size() : a < b;
  });
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
}

Strings ids_of(const Targets& targets) {
  Strings ids;
  for (const Target& target : targets) ids.push_back(target.id());
  return ids;
}

bool Choice::served_by(const Targets& code) const {
  return std::ranges::any_of(gpus, [&](const Target& gpu) { return any_serves(code, gpu); });
}

Choices parse_choices(std::string_view list) {
  Choices choices;
  for (const std::string& item : io::words(io::lower(list), ";, \t\r\n")) {
    // AMD's package families end in a market, as in gfx94X-dcgpu.
    std::string name = item;
    for (const std::string_view market : {"-all", "-dcgpu", "-dgpu", "-igpu"})
      name = io::replace_all(name, market, "");
    const std::optional<Target> target = parse_target(name);
    const Targets gpus = target ? gpus_of(*target) : family_members(name);
    if (gpus.empty()) {
      Strings known;
      for (const Processor& processor : kProcessors) known.emplace_back(processor.name);
      refuse(
          "\"{}\" is not a GPU target. Write one such as gfx90a or gfx942:xnack-, or a family such as "
          "gfx110X or rdna3{}",
          item, io::did_you_mean(item, known));
    }
    choices.push_back({item, gpus});
  }
  return choices;
}

bool wanted(const Target& code, const Choices& choices) {
  return std::ranges::any_of(choices, [&](const Choice& choice) { return choice.served_by({code}); });
}

Targets targets_in_path(std::string_view path) {
  const std::string text = io::lower(path);
  // The last mention decides: a file for one GPU may lie in the folder of its family.
  for (std::size_t at = text.rfind("gfx"); at != std::string::npos;
       at = at == 0 ? std::string::npos : text.rfind("gfx", at - 1)) {
    Targets targets = targets_at(std::string_view(text).substr(at));
    if (!targets.empty()) return targets;
  }
  return {};
}

}  // namespace rocwheel::gpu

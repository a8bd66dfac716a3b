#include "formats/gpu/target.hpp"

#include <array>

#include "io/error.hpp"
#include "policy/processors.hpp"

namespace rocwheel::gpu {
namespace {

using policy::Processor;

const Processor* find_processor(std::string_view name) {
  return find_by(policy::processors(), name, &Processor::name);
}

/// Whether `name` has the form of a GPU's name. One that the table lacks is served by its own code alone.
bool is_gpu_name(std::string_view name) {
  return name.starts_with("gfx") && name.size() == (name.starts_with("gfx1") ? 7U : 6U) &&
         io::parse_number(name.substr(3), 16);
}

/// The GPUs of "gfx110x", "gfx11xx" or "rdna3".
Targets family_members(std::string_view family) {
  const auto same = [](char pattern, char actual) { return pattern == 'x' || pattern == actual; };
  Targets members;
  for (const Processor& processor : policy::processors()) {
    const bool by_digits = family.starts_with("gfx") && family.ends_with('x') &&
                           std::ranges::equal(family, processor.name, same);
    if (by_digits || (!family.empty() && processor.family == family)) members.push_back({processor.name});
  }
  return members;
}

/// The targets that `text`, which starts with "gfx", starts by naming. MIOpen appends a count in hex with
/// no separator (gfx90a6e), so the end of the name comes from the table and not from the text.
Targets targets_at(std::string_view text) {
  Target target;
  for (const Processor& processor : policy::processors()) {
    const bool matches =
        text.starts_with(processor.name) || text.starts_with(io::replace_all(processor.name, "-", "_"));
    if (matches && processor.name.size() > target.processor.size()) target.processor = processor.name;
  }
  if (target.processor.empty()) return family_members(text.substr(0, text.starts_with("gfx1") ? 7 : 6));
  const std::string_view rest = text.substr(std::min(text.size(), target.processor.size() + 1));
  if (rest.starts_with("xnack+") || rest.starts_with("xnack-")) target.xnack = rest[5];
  return {target};
}

/// "gfx90a+gfx942" gives "gfx90a;gfx942".
std::string without_joins(std::string entry) {
  for (std::size_t at = entry.find('+'); at != std::string::npos; at = entry.find('+', at + 1)) {
    // In "gfx90a:xnack++gfx942" the first sign is a feature's.
    const std::size_t start = entry.substr(0, at).find_last_of(":+-;");
    const bool ends_feature = start != std::string::npos && entry[start] == ':';
    if (!ends_feature) entry[at] = ';';
  }
  return entry;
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
  if (!is_gpu_name(target.processor) && !generic && target.processor != kSpirv &&
      find_processor(target.processor) == nullptr)
    return std::nullopt;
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
  const auto processor = std::ranges::find(policy::processors(), flags & 0xFFU, &Processor::machine);
  if (processor == policy::processors().end() || processor->machine == 0) return std::nullopt;
  Target target{processor->name};
  if (code_object_version >= 4) {  // Two bits each: unsupported, any, off, on.
    constexpr std::array<char, 4> settings = {0, 0, '-', '+'};
    target.xnack = settings.at(flags >> 8U & 3U);
    target.sramecc = settings.at(flags >> 10U & 3U);
  } else if ((flags & 0x100U) != 0) {  // One bit, for on.
    target.xnack = '+';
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
  return known != nullptr && known->generic == code.processor;
}

bool any_serves(const Targets& code, const Target& gpu) {
  return std::ranges::any_of(code, [&](const Target& target) { return serves(target, gpu); });
}

Targets gpus_of(const Target& target) {
  Targets gpus;
  for (const Processor& processor : policy::processors()) {
    if (processor.generic == target.processor) gpus.push_back({processor.name, target.sramecc, target.xnack});
  }
  return gpus.empty() ? Targets{target} : gpus;
}

Target as_usually_set(Target gpu) {
  const Processor* known = find_processor(gpu.processor);
  if (gpu.sramecc == 0 && known != nullptr && known->has_ecc) gpu.sramecc = '+';
  if (gpu.xnack == 0) gpu.xnack = '-';
  return gpu;
}

Targets in_order(Targets targets) {
  std::ranges::sort(targets, [](const Target& a, const Target& b) {
    return a.processor.size() != b.processor.size() ? a.processor.size() < b.processor.size() : a < b;
  });
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
  return targets;
}

Strings ids_of(const Targets& targets) { return list_of(targets, &Target::id); }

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
      const Strings known = list_of(policy::processors(), &Processor::name);
      refuse(
          "\"{}\" is not a GPU target. Write one such as gfx90a or gfx942:xnack-, or a family such as "
          "gfx110X or rdna3{}",
          item, io::did_you_mean(item, known));
    }
    if (gpus[0].is_generic()) {
      refuse(
          "the HIP runtime loads {} code on no GPU that rocwheel knows of. Name the GPUs, or pair them with "
          "it under [processors] in a policy file",
          item);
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

Choices GpuList::choices() const {
  Choices all;
  for (const Choices& entry : entries) append(all, entry);
  return all;
}

GpuList parse_gpu_list(std::string_view text) {
  GpuList list{.is_automatic = io::lower(io::trim(text)) == "auto"};
  if (list.is_automatic) return list;
  for (const std::string& entry : io::words(text, ";, \t\r\n")) {
    if (Choices choices = parse_choices(without_joins(entry)); !choices.empty())
      list.entries.push_back(std::move(choices));
  }
  return list;
}

GpuList list_apart(const Choices& choices) {
  return {.entries = list_of(choices, [](const Choice& choice) { return Choices{choice}; })};
}

Strings names_of(const Choices& choices) { return list_of(choices, &Choice::name); }

bool is_wanted(const Targets& targets, const Choices& gpus) {
  return gpus.empty() || targets.empty() ||
         std::ranges::any_of(targets, [&](const Target& target) { return wanted(target, gpus); });
}

Strings processors_of(const Targets& targets) {
  Strings names;
  for (const Target& target : targets) add_once(names, target.processor);
  return names;
}

}  // namespace rocwheel::gpu

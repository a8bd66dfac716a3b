#include "audit/targets.hpp"
#include "policy/requirement.hpp"
#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

/// A line that says less stays, with the new one beside it. Installers meet both.
void require(const Planning& planning, const std::string& line, Plan& plan) {
  const std::optional<policy::Requirement> wanted = policy::parse_requirement(line);
  if (!wanted) refuse("\"{}\" is not a requirement. Correct the provider's \"requires\" and \"pin\"", line);
  add_once(plan.requirements, line);
  for (const policy::Requirement& declared : planning.declarations.requirements) {
    if (declared.implies(*wanted)) add_once(plan.already_declared, line);
  }
}

/// Whether the wheel has its own word on which version of this distribution it needs.
bool declares_version(const Planning& planning, const std::string& name) {
  return std::ranges::any_of(planning.declarations.requirements, [&](const policy::Requirement& declared) {
    return declared.name == name && !declared.clauses.empty();
  });
}

std::string with_pin(const Planning& planning, const policy::Provider& provider, std::string line) {
  const io::Version& release = planning.graph.release;
  const std::optional<policy::Requirement> wanted = policy::parse_requirement(line);
  // A major that comes from a library's name is HIP's, which later releases of ROCm share.
  const bool has_release = release.size() >= 2 && release >= provider.since;
  if (!wanted || declares_version(planning, wanted->name) || (!has_release && provider.series.empty()))
    return line;
  const std::string pin =
      !provider.series.empty()
          ? policy::fill_release("=={release}.*", provider.series)
          : policy::fill_release(release < provider.early_pin_before ? provider.early_pin : provider.pin,
                                 release);
  const bool needs_comma = !wanted->clauses.empty() && !pin.empty() && !pin.starts_with(',');
  return line.insert(std::min(line.find(';'), line.size()), (needs_comma ? "," : "") + pin);
}

/// The GPUs that were chosen, or else those that the artifact's own code is for.
Strings list_processors(const Planning& planning) {
  gpu::Targets gpus;
  for (const gpu::Choice& choice : planning.options.gpus) append(gpus, choice.gpus);
  if (planning.options.gpus.empty()) {
    for (const gpu::Target& target : audit::list_own_targets(planning.graph))
      append(gpus, gpu::gpus_of(target));
  }
  gpus = gpu::in_order(gpus);
  std::erase_if(gpus,
                [](const gpu::Target& gpu) { return gpu.processor == gpu::kSpirv || gpu.is_generic(); });
  return gpu::processors_of(gpus);
}

void offer_devices(const Planning& planning, const policy::Provider& provider, Plan& plan) {
  Strings names = list_processors(planning);
  const auto has_package = [&](const std::string& name) {
    return provider.device_gpus.empty() || io::matches_any(provider.device_gpus, name);
  };
  const Strings lacking(std::ranges::stable_partition(names, has_package).begin(), names.end());
  names.resize(names.size() - lacking.size());
  if (!lacking.empty()) {
    plan.warnings.push_back(fmt::format(
        "{} have no kernels for {}, so the wheel gets no extra for that. Bundle ROCm for such a GPU",
        provider.description, io::join(lacking, ", ")));
  }
  names.emplace_back("all");
  for (const std::string& name : names) {
    const std::string extra = "device-" + name;
    const auto is_in_extra = [&](const policy::Requirement& declared) {
      return io::contains(declared.marker, '"' + extra + '"');
    };
    if (std::ranges::any_of(planning.declarations.requirements, is_in_extra)) continue;
    plan.extras[extra] = {
        with_pin(planning, provider, io::replace_all(provider.device_requirement, "{gfx}", name))};
  }
  const std::string index = provider.index.empty() ? "" : " --extra-index-url " + provider.index;
  plan.notes.push_back(
      fmt::format("its users get the libraries' kernels only with an extra: pip install {}{}",
                  io::shell_word(fmt::format("{}[device-{}]", planning.artifact.name(), names[0])), index));
}

}  // namespace

void plan_requirements(const Planning& planning, Plan& plan) {
  const io::Version& release = planning.graph.release;
  for (auto& [name, borrowed] : plan.loader.borrowed) {
    const policy::Provider& provider = borrowed.provider;
    const bool exists = policy::Condition{.since = provider.since}.holds(release, false);
    if (!exists) {
      plan.warnings.push_back(fmt::format(
          "it was built for ROCm {}, but {} begin with {}. Build against that, or choose another policy",
          io::format_version(release), provider.description, io::format_version(provider.since)));
    }
    if (provider.requirement.empty()) continue;
    const std::string line = with_pin(planning, provider, provider.requirement);
    require(planning, line, plan);
    borrowed.demands_series = !provider.series.empty() && line != provider.requirement;
    if (!provider.device_requirement.empty() &&
        policy::Condition{.since = provider.device_since}.holds(release, false)) {
      offer_devices(planning, provider, plan);
    } else if (!provider.index.empty()) {
      plan.notes.push_back(
          fmt::format("pip finds {} only with --extra-index-url {}", provider.requirement, provider.index));
    }
  }
}

}  // namespace rocwheel::plan

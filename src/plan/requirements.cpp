#include "policy/requirement.hpp"
#include "steps.hpp"

namespace rocwheel::plan {
namespace {

std::vector<policy::Requirement> declared_requirements(const Planning& inputs) {
  std::vector<policy::Requirement> declared;
  for (const std::string& line : inputs.declarations.requirements) {
    if (auto requirement = policy::parse_requirement(line)) declared.push_back(std::move(*requirement));
  }
  return declared;
}

/// A line that says less stays, with the new one beside it. Installers meet both.
void require(const Planning& inputs, const std::string& line, Plan& plan) {
  const std::optional<policy::Requirement> wanted = policy::parse_requirement(line);
  if (!wanted) refuse("\"{}\" is not a requirement. Correct the provider's \"requires\" and \"pin\"", line);
  add_once(plan.requirements, line);
  for (const policy::Requirement& declared : declared_requirements(inputs)) {
    if (declared.implies(*wanted)) add_once(plan.already_declared, line);
  }
}

/// With the pin, unless the wheel has its own word on the version.
std::string pinned_requirement(const Planning& inputs, const policy::Provider& provider) {
  const std::optional<policy::Requirement> wanted = policy::parse_requirement(provider.requirement);
  for (const policy::Requirement& declared : declared_requirements(inputs)) {
    if (wanted && declared.name == wanted->name && !declared.clauses.empty() && !declared.is_optional())
      return provider.requirement;
  }
  const std::size_t marker = std::min(provider.requirement.find(';'), provider.requirement.size());
  const std::string separator =
      wanted && !wanted->clauses.empty() && !provider.pin.empty() && !provider.pin.starts_with(',') ? ","
                                                                                                    : "";
  return std::string(provider.requirement)
      .insert(marker, separator + policy::fill_release(provider.pin, inputs.graph.release));
}

}  // namespace

void plan_requirements(const Planning& inputs, Plan& plan) {
  const io::Version& release = inputs.graph.release;
  for (const auto& [name, borrowed] : plan.loader.borrowed) {
    const policy::Provider& provider = borrowed.provider;
    const bool exists = policy::Condition{.since = provider.since}.holds(release, false);
    if (!exists) {
      plan.warnings.push_back(fmt::format(
          "it was built for ROCm {}, but {} begin with {}. Build against that, or choose another policy",
          io::format_version(release), provider.description, io::format_version(provider.since)));
    }
    // A major that comes from a library's name is HIP's, which later releases of ROCm share.
    const bool pins = exists && release.size() >= 2;
    if (!provider.requirement.empty())
      require(inputs, pins ? pinned_requirement(inputs, provider) : provider.requirement, plan);
  }
}

}  // namespace rocwheel::plan

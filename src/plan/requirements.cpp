#include "steps.hpp"

namespace rocwheel::plan {
namespace {

/// "Torch >= 2" and "torch" name the same thing; "rocm" and "rocm[libraries]" do not.
std::string subject_of(const std::string& requirement) {
  const std::string text = io::replace_all(requirement, " ", "");
  return archive::normalise_name(text.substr(0, text.find_first_of("=<>!~(;@")));
}

void require(const Planning& inputs, const std::string& requirement, Plan& plan) {
  add_once(plan.requirements, requirement);
  for (const std::string& line : inputs.declarations.requirements) {
    if (!io::contains(line, ";") && subject_of(line) == subject_of(requirement))
      add_once(plan.already_declared, requirement);
  }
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
      require(inputs, provider.requirement + (pins ? policy::fill_release(provider.pin, release) : ""), plan);
  }
}

}  // namespace rocwheel::plan

#include "checks.hpp"
#include "rocwheel/audit/targets.hpp"

namespace rocwheel::audit {
namespace {

void check_part(const Coverage& part, const gpu::Choices& gpus, const gpu::Targets& served_by_any,
                Findings& findings) {
  Strings lacking;
  bool another_serves = part.back_end.has_value();
  for (const gpu::Choice& choice : gpus) {
    if (choice.served_by(part.targets())) continue;
    lacking.push_back(choice.name);
    another_serves = another_serves && choice.served_by(served_by_any);
  }
  if (lacking.empty()) return;
  const std::string message =
      fmt::format("{} has nothing for {}; it has {}", part.name, io::join(lacking, ", "),
                  io::join(gpu::ids_of(part.targets()), ", "));
  if (part.binding && another_serves) {
    findings.push_back(
        {policy::code::kUnservedTarget, part.owner, message, "That GPU needs another of the back ends"});
  } else if (part.binding) {
    findings.push_back({policy::code::kMissingTarget, part.owner, message,
                        "Take the target out of --gfx, or use a build that has it"});
  } else if (part.form == Coverage::Form::data) {
    findings.push_back({policy::code::kUntunedTarget, part.owner, message,
                        part.dispensable ? "The library that links it uses its own kernels there"
                                         : "The library tunes itself on first use there"});
  }
}

/// Where --gfx auto went by the libraries: the GPUs that some of them have code for, and others lack.
void report_unserved(const std::vector<Coverage>& parts, const gpu::Choices& gpus, Findings& findings) {
  gpu::Targets unserved;
  for (const Coverage& part : parts) {
    if (part.own) return;
    for (const gpu::Target& target : part.binding ? part.targets() : gpu::Targets{}) {
      for (const gpu::Target& gpu : gpu::gpus_of({target.processor})) {
        if (!gpu::wanted(gpu, gpus)) unserved.push_back(gpu);
      }
    }
  }
  gpu::tidy(unserved);
  if (unserved.empty()) return;
  Strings details;
  for (const Coverage& part : parts) {
    gpu::Targets lacking = unserved;
    std::erase_if(lacking, [&](const gpu::Target& gpu) { return gpu::any_serves(part.targets(), gpu); });
    if (part.binding && !lacking.empty())
      details.push_back(fmt::format("{} lacks {}", part.name, io::join(gpu::ids_of(lacking), " ")));
  }
  findings.push_back({policy::code::kUnservedTarget, "auto",
                      fmt::format("--gfx auto leaves out {}, which not all of the libraries have code for",
                                  io::join(gpu::ids_of(unserved), ", ")),
                      "Name the targets to choose for yourself", details});
}

}  // namespace

void check_targets(const Examination& subject, Findings& findings) {
  const std::vector<Coverage> parts = list_coverage(subject.graph);
  const gpu::Targets served =
      subject.gpus.empty() ? gpu::Targets{} : common_gpus(parts).value_or(gpu::Targets{});
  for (const Coverage& part : parts) check_part(part, subject.gpus, served, findings);
  if (subject.gpus_are_automatic) report_unserved(parts, subject.gpus, findings);
  const bool asks_for_gpus = !subject.gpus.empty() || subject.gpus_are_automatic;
  if (asks_for_gpus && parts.empty() && !uses_rocm(subject)) {
    findings.push_back({policy::code::kNoDeviceCode, "gfx",
                        "--gfx names GPUs, but the artifact holds no device code and links no ROCm library",
                        "Check that the build really used HIP, and was not a CPU build"});
  }
}

}  // namespace rocwheel::audit

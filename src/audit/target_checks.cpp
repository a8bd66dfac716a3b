#include "audit/checks.hpp"
#include "audit/targets.hpp"
#include "policy/releases.hpp"

namespace rocwheel::audit {
namespace {

std::string advise_on_target(const Coverage& part, const std::string& gpu, bool lacks_setting) {
  if (lacks_setting)
    return "Its code is for a setting of xnack or sramecc that GPUs do not usually have. Build it without "
           "the setting, or name that in --gfx";
  if (part.is_from_pip)
    return io::replace_all(policy::releases().pip_device_advice, "{gfx}", gpu) +
           ", or take the target out of --gfx";
  return std::string("Take the target out of --gfx, or use a build that has it") +
         (part.form == Coverage::Form::code_objects
              ? ". If the GPU does without this code, list it under optional_kernels in a policy"
              : "");
}

/// A GPU that is named without a setting of XNACK or SRAM ECC is the one that users have.
bool is_served(const gpu::Choice& choice, const gpu::Targets& code) {
  return std::ranges::any_of(
      choice.gpus, [&](const gpu::Target& gpu) { return gpu::any_serves(code, gpu::as_usually_set(gpu)); });
}

void check_part(const Coverage& part, const gpu::Choices& gpus, const gpu::Targets& served_by_any,
                Findings& findings) {
  Strings lacking;
  std::string processor;
  bool lacks_setting = false;
  bool another_serves = part.back_end.has_value();
  for (const gpu::Choice& choice : gpus) {
    if (is_served(choice, part.targets())) continue;
    lacks_setting = lacks_setting || choice.served_by(part.targets());
    lacking.push_back(choice.name);
    processor = choice.gpus[0].processor;
    another_serves = another_serves && is_served(choice, served_by_any);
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
                        advise_on_target(part, processor, lacks_setting)});
  } else if (part.form == Coverage::Form::data) {
    findings.push_back({policy::code::kUntunedTarget, part.owner, message,
                        part.dispensable ? "What links it has to do without it there"
                                         : "The library tunes itself on first use there"});
  }
}

/// Without --gfx, nothing says that the user meant this.
void report_unusual(const gpu::Targets& served, Findings& findings) {
  const gpu::Targets unusual = list_where(served, [&](const gpu::Target& gpu) {
    return !gpu::any_serves(served, gpu::as_usually_set({gpu.processor}));
  });
  if (unusual.empty()) return;
  findings.push_back({policy::code::kUnusualTarget, unusual[0].processor,
                      fmt::format("the code for {} does not load on that GPU as it is usually set",
                                  io::join(gpu::ids_of(unusual), ", ")),
                      "Build it without the setting, or name the setting in --gfx"});
}

void report_assumed_optional(const scan::Graph& graph, const gpu::Choices& gpus, const gpu::Targets& served,
                             Findings& findings) {
  const auto is_claimed = [&](const gpu::Choice& choice) {
    return served.empty() || is_served(choice, served);
  };
  gpu::Choices claimed = list_where(gpus, is_claimed);
  if (gpus.empty()) {
    for (const gpu::Target& gpu : served) claimed.push_back({gpu.id(), {gpu}});
  }
  Strings names, lacking;
  for (const auto& [name, targets] : list_assumed_optional(graph)) {
    for (const gpu::Choice& choice : claimed) {
      if (is_served(choice, targets)) continue;
      if (names.empty() || names.back() != name) names.push_back(name);
      add_once(lacking, choice.name);
    }
  }
  if (names.empty()) return;
  findings.push_back(
      {policy::code::kAssumedOptionalCode, names[0],
       fmt::format("not all device code that the artifact loads by itself is there for {}: {}. It is assumed "
                   "to do without on those GPUs",
                   io::abridge(lacking, 8), io::abridge(names, 3)),
       "Build it for them too. Or list it under optional_kernels or required_kernels in a policy"});
}

/// Where --gfx auto went by the libraries: the GPUs that some of them have code for, and others lack.
void report_unserved(const std::vector<Coverage>& parts, const gpu::Choices& gpus, Findings& findings) {
  gpu::Targets unserved;
  for (const Coverage& part : parts) {
    if (part.own) return;
    if (!part.binding) continue;
    for (const gpu::Target& target : part.targets()) {
      for (const gpu::Target& gpu : gpu::gpus_of({target.processor})) {
        if (!gpu::wanted(gpu, gpus)) unserved.push_back(gpu);
      }
    }
  }
  unserved = gpu::in_order(unserved);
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

void check_targets(const Examination& examination, Findings& findings) {
  const std::vector<Coverage> parts = list_coverage(examination.graph);
  const gpu::Targets served = common_gpus(parts).value_or(gpu::Targets{});
  for (const Coverage& part : parts) check_part(part, examination.gpus, served, findings);
  if (examination.gpus.empty() || examination.gpus_are_automatic) report_unusual(served, findings);
  report_assumed_optional(examination.graph, examination.gpus, served, findings);
  if (examination.gpus_are_automatic) report_unserved(parts, examination.gpus, findings);
  const bool asks_for_gpus = !examination.gpus.empty() || examination.gpus_are_automatic;
  if (asks_for_gpus && parts.empty() && !uses_rocm(examination.graph, examination.policy)) {
    findings.push_back({policy::code::kNoDeviceCode, "gfx",
                        "--gfx names GPUs, but the artifact holds no device code and links no ROCm library",
                        "Check that the build really used HIP, and was not a CPU build"});
  }
}

}  // namespace rocwheel::audit

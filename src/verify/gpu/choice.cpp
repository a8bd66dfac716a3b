#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {
namespace {

/// Of several GPUs that would do, the first that everything has code for, with the features that this takes.
gpu::Target pick(const gpu::Targets& gpus, const gpu::Targets& common) {
  for (const gpu::Target& gpu : gpus) {
    const gpu::Targets fitting = list_where(common, [&](const gpu::Target& served) {
      return served.processor == gpu.processor && gpu::serves(served, gpu);
    });
    if (fitting.empty()) continue;
    const gpu::Target& usual = *std::ranges::max_element(
        fitting, {}, [&](const gpu::Target& one) { return gpu::serves(one, gpu::as_usually_set(gpu)); });
    return {gpu.processor, gpu.sramecc != 0 ? gpu.sramecc : usual.sramecc,
            gpu.xnack != 0 ? gpu.xnack : usual.xnack};
  }
  return gpus[0];
}

/// GPUs with a name of four digits differ from their family in the last. The older ones each stand alone.
std::string family_of(const gpu::Target& gpu) { return gpu.processor.substr(0, 6); }

gpu::Targets list_own_targets(const InstalledArtifact& installed) {
  gpu::Targets own;
  for (const scan::Node* node : installed.own_code()) append(own, audit::list_targets(*node));
  for (const audit::Coverage& part : installed.coverage()) {
    if (part.binding && part.form == audit::Coverage::Form::code_objects && own.empty()) own = part.targets();
  }
  std::erase_if(own, [](const gpu::Target& target) { return target.processor == gpu::kSpirv; });
  return gpu::in_order(own);
}

}  // namespace

gpu::Targets choose_virtual_gpus(const InstalledArtifact& installed) {
  const gpu::Targets common = audit::common_gpus(installed.coverage()).value_or(gpu::Targets{});
  gpu::Targets chosen;
  for (const gpu::Choice& choice : installed.options.gpus) add_once(chosen, pick(choice.gpus, common));
  if (!chosen.empty()) return chosen;
  Strings families;
  for (const gpu::Target& target : list_own_targets(installed)) {
    const gpu::Targets gpus = gpu::gpus_of(target);
    if (gpus.empty()) continue;
    const gpu::Target gpu = pick(gpus, common);
    if (!has(families, family_of(gpu))) chosen.push_back(gpu);
    families.push_back(family_of(gpu));
  }
  // Where one GPU is enough, the first is taken.
  std::ranges::stable_partition(chosen, [&](const gpu::Target& gpu) { return gpu::any_serves(common, gpu); });
  if (!chosen.empty()) return chosen;
  gpu::Targets candidates = {{verification_facts().usual_gpu}};
  candidates.insert(candidates.end(), common.rbegin(), common.rend());
  return {pick(candidates, common)};
}

}  // namespace rocwheel::verify

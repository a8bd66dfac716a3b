#include "audit/judging_policy.hpp"
#include "io/log.hpp"
#include "report/repair.hpp"
#include "sets/check/checks.hpp"
#include "sets/read/device_wheels.hpp"
#include "verify/proofs.hpp"

namespace rocwheel::api {

bool VerifyResult::failed() const {
  return std::ranges::any_of(verdicts, [](const Verdict& verdict) { return verdict.result.failed(); });
}

bool VerifyResult::ok() const {
  return std::ranges::all_of(verdicts, [](const Verdict& verdict) { return verdict.result.ok(); });
}

VerifyResult verify(const VerifyRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  const Inputs& inputs = request.inputs;
  const verify::RememberedProofs proofs(request.checks.level >= verify::Level::load);
  VerifyResult result;
  for (const std::string& path : sets::list_main_paths(inputs)) {
    const archive::Artifact artifact = archive::open_artifact(path, inputs.search.limits);
    if (artifact.kind == archive::Kind::package)
      refuse("{}: a system package can be audited but not verified. Unpack it, and verify the folder", path);
    const std::optional<scan::Manifest> manifest = scan::read_manifest(artifact);
    const policy::Policy loaded = audit::load_judging_policy(manifest, inputs.policy);
    const policy::KnownProcessors known(loaded.processors);
    verify::Options options{request.checks, gpu::parse_gpu_list(inputs.gfx).choices(), {inputs.search}};
    verify::validate(options);
    scan::InstalledProviders providers(inputs.policy.borrow_from, request.checks.python, artifact);
    const policy::Policy policy =
        audit::choose_judging_policy(artifact, manifest, loaded, inputs, providers).policy;
    if (manifest) options.pruned_for = manifest->gpus;
    if (manifest && scan::heads_set(manifest)) {
      sets::WheelSet set(artifact, *manifest, inputs);
      result.verdicts.push_back({path, policy.name, verify_set(set, policy, options),
                                 set.list_downloads(set.list_installs(options.gpus))});
    } else {
      const std::vector<archive::Artifact> devices = sets::open_device_wheels(artifact, inputs.search.limits);
      for (const archive::Artifact& device : devices) options.siblings.push_back(&device);
      result.verdicts.push_back({path, policy.name, verify::verify(artifact, policy, options)});
    }
  }
  result.json = report::verdicts_as_json(result.verdicts, result.ok());
  return result;
}

}  // namespace rocwheel::api

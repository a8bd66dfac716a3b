#include "audit_policy.hpp"
#include "set_checks.hpp"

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
  pipeline::validate(request.checks);
  verify::validate_emulation(pipeline::complete(request.checks, inputs, {}));
  VerifyResult result;
  for (const std::string& path : pipeline::list_main_paths(inputs)) {
    const archive::Artifact artifact = pipeline::open_artifact(path, inputs);
    if (artifact.kind == archive::Kind::package)
      refuse("{}: a system package can be audited but not verified. Unpack it, and verify the folder", path);
    const std::optional<bundle::Manifest> manifest = bundle::read_manifest(artifact);
    const gpu::Choices gpus = pipeline::read_gpus_to_judge(manifest, inputs).choices();
    const verify::Options options = pipeline::complete(request.checks, inputs, gpus);
    pipeline::Lenders lenders(inputs.policy.borrow_from, request.checks.python, artifact);
    const policy::Policy policy = pipeline::choose_audit_policy(artifact, manifest, inputs, lenders).policy;
    if (manifest && pipeline::heads_set(manifest)) {
      pipeline::WheelSet set(artifact, *manifest, inputs);
      result.verdicts.push_back({path, policy.name, pipeline::verify_set(set, policy, options),
                                 set.list_downloads(set.list_installs(gpus))});
    } else {
      verify::Options own = options;
      if (manifest) own.pruned_for = manifest->gpus;
      result.verdicts.push_back({path, policy.name, verify::verify(artifact, policy, own)});
    }
  }
  return result;
}

}  // namespace rocwheel::api

#include "request.hpp"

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
  const gpu::Choices gpus = io::lower(inputs.gfx) == "auto" ? gpu::Choices{} : gpu::parse_choices(inputs.gfx);
  pipeline::validate(request.checks);
  VerifyResult result;
  for (const std::string& path : inputs.paths) {
    const archive::Artifact artifact = pipeline::open_artifact(path, inputs);
    if (artifact.kind == archive::Kind::package)
      refuse("{}: a system package can be audited but not verified. Unpack it, and verify the folder", path);
    const policy::Policy policy = pipeline::policy_for(bundle::read_manifest(artifact), inputs.policy);
    result.verdicts.push_back(
        {path, policy.name,
         verify::verify(artifact, policy, pipeline::complete(request.checks, inputs, gpus))});
  }
  return result;
}

}  // namespace rocwheel::api

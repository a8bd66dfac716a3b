#include "commands.hpp"
#include "rocwheel/io/log.hpp"

namespace rocwheel::cli {

int verify(const Arguments& arguments) {
  const archive::Artifact artifact = open_input(arguments.operands[0], arguments);
  if (artifact.kind == archive::Kind::package)
    refuse("{}: a system package can be audited but not verified. Unpack it, and verify the folder",
           artifact.path);
  const policy::Policy policy = policy_for(bundle::read_manifest(artifact), arguments);
  const gpu::Choices gpus =
      io::lower(arguments.gfx) == "auto" ? gpu::Choices{} : gpu::parse_choices(arguments.gfx);
  const verify::Result result = verify::verify(artifact, policy, verify_options(arguments, gpus));
  const std::vector<report::Check> checks = describe_checks(result);
  print(arguments.json ? report::checks_as_json(checks, result.ok())
                       : io::printable(fmt::format("{}  policy {}", artifact.path, policy.name)) + "\n" +
                             report::checks_as_text(checks, io::wants_colour(1)));
  if (!result.failed() && !result.ok())
    io::log_error("a required check could not run: " + io::join(result.not_run, ", "));
  return result.failed() ? 1 : result.ok() ? 0 : static_cast<int>(Failure::unavailable);
}

}  // namespace rocwheel::cli

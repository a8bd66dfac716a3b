#include "commands.hpp"
#include "rocwheel/io/log.hpp"

namespace rocwheel::cli {

int verify(const Arguments& arguments) {
  const gpu::Choices gpus =
      io::lower(arguments.gfx) == "auto" ? gpu::Choices{} : gpu::parse_choices(arguments.gfx);
  std::vector<report::Verdict> verdicts;
  bool failed = false;
  bool ok = true;
  for (const std::string& path : arguments.operands) {
    const archive::Artifact artifact = open_input(path, arguments);
    if (artifact.kind == archive::Kind::package)
      refuse("{}: a system package can be audited but not verified. Unpack it, and verify the folder", path);
    const policy::Policy policy = policy_for(bundle::read_manifest(artifact), arguments);
    const verify::Result result = verify::verify(artifact, policy, verify_options(arguments, gpus));
    verdicts.push_back({artifact.path, describe_checks(result)});
    if (!arguments.json) {
      print(io::printable(fmt::format("{}  policy {}", artifact.path, policy.name)) + "\n" +
            report::checks_as_text(verdicts.back().checks, io::wants_colour(1)));
    }
    if (!result.failed() && !result.ok())
      io::log_error("a required check could not run: " + io::join(result.not_run, ", "));
    failed = failed || result.failed();
    ok = ok && result.ok();
  }
  if (arguments.json) print(report::checks_as_json(verdicts, ok));
  return failed ? 1 : ok ? 0 : static_cast<int>(Failure::unavailable);
}

}  // namespace rocwheel::cli

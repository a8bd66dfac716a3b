// The two commands that run an artifact: verify and trace.

#include "cli/command_line.hpp"
#include "io/log.hpp"
#include "io/system.hpp"
#include "report/repair.hpp"
#include "verify/trace/trace.hpp"

namespace rocwheel::cli {
namespace {

int run_verify(const api::RepairRequest& request, bool json) {
  const api::VerifyResult result = api::verify({request.inputs, request.checks});
  for (const api::VerifyResult::Verdict& verdict : result.verdicts) {
    if (!json)
      print(io::printable(fmt::format("{}  policy {}", verdict.artifact, verdict.policy)) +
            report::describe_if_unverified(verdict.result.checks) + "\n" +
            report::downloads_as_text(verdict.downloads) +
            report::checks_as_text(verdict.result.checks, io::wants_colour(1)));
    Strings names;
    for (const verify::Kind kind : verdict.result.not_run) names.emplace_back(to_string(kind));
    if (!verdict.result.failed() && !names.empty())
      io::log_error("a required check could not run: " + io::join(names, ", "));
  }
  if (json) print(result.json);
  if (result.ok()) return 0;
  return static_cast<int>(result.failed() ? Failure::error : Failure::unavailable);
}

int run_trace(const api::RepairRequest& request, const std::string& name) {
  if (io::host_is_windows()) refuse("trace watches Linux's loader, and so needs rocwheel on Linux");
  if (!request.checks.has_something_to_run())
    refuse("trace needs --run CODE or --run-program 'PROGRAM ARGS', to use the artifact as its users will");
  const api::Inputs& inputs = request.inputs;
  const archive::Artifact artifact = archive::open_artifact(inputs.paths[0], inputs.search.limits);
  if (artifact.kind == archive::Kind::package)
    refuse("{}: a system package cannot be run. Unpack it, and trace the folder", artifact.path);
  const policy::Policy policy = policy::load(name);
  const policy::KnownProcessors known(policy.processors);
  const verify::Trace trace = verify::trace(
      artifact, policy, {request.checks, gpu::parse_gpu_list(inputs.gfx).choices(), {inputs.search}});
  const bool is_builtin = has(policy::builtin_names(), io::lower(name));
  print(verify::trace_as_policy(trace, policy, is_builtin ? policy.name : io::real_path(name)));
  if (trace.trouble.empty()) return 0;
  io::log_error("the code did not run to its end, so the trace may lack something: " + trace.trouble);
  return static_cast<int>(Failure::error);
}

}  // namespace

void add_verify(CommandLine& line) {
  Command& checks =
      line.add("verify", "Check that a finished wheel works as it would on a user's machine",
               "  rocwheel verify wheelhouse/pkg-*.whl\n"
               "  rocwheel verify wheelhouse/pkg-*.whl --require-gpu --run 'import pkg; pkg.test()'");
  checks.operands("ARTIFACT", "Wheels, tarballs, zip files, folders or binaries, from any tool",
                  Command::kAnyNumber);
  checks.add_json_flag();
  checks.add_flags_of(policy::kVerify);
  checks.run = [&] { return run_verify(checks.request, checks.json); };

  const auto name = std::make_shared<std::string>("bundled");
  Command& traces =
      line.add("trace", "Run an unrepaired wheel, and print a policy for the files that it opened",
               "  rocwheel trace dist/pkg-*.whl --run 'import pkg; pkg.test()' > policy.toml");
  traces.operands("ARTIFACT", "A wheel, tarball, zip file or folder", 1);
  traces.add({"--policy", "NAME|FILE", policy::text(*name),
              "The policy to compare with and extend (default: bundled)"});
  traces.add_flags_of(policy::kTrace);
  traces.run = [&traces, name] { return run_trace(traces.request, *name); };
}

}  // namespace rocwheel::cli

#include "verify/trace.hpp"

#include "check_flags.hpp"
#include "gpu/gpu_list.hpp"
#include "io/system.hpp"
#include "pipeline/request.hpp"
#include "rocwheel/io/files.hpp"
#include "shared_flags.hpp"

namespace rocwheel::cli {
namespace {

struct TraceFlags {
  std::string path, gfx;
  std::string policy = "bundled";
  SearchFlags search;
  CheckFlags checks;
};

int run_trace(const TraceFlags& flags) {
  if (io::host_is_windows()) refuse("trace watches Linux's loader, and so needs rocwheel on Linux");
  if (!flags.checks.options.has_something_to_run())
    refuse("trace needs --run CODE or --run-program 'PROGRAM ARGS', to use the artifact as its users will");
  const api::Inputs inputs{.paths = {flags.path}, .search = flags.search.read()};
  const archive::Artifact artifact = pipeline::open_artifact(flags.path, inputs);
  if (artifact.kind == archive::Kind::package)
    refuse("{}: a system package cannot be run. Unpack it, and trace the folder", flags.path);
  const policy::Policy policy = pipeline::load_policy(flags.policy, {});
  const gpu::Choices gpus = gpu::parse_gpu_list(flags.gfx).choices();
  const verify::Trace trace =
      verify::trace(artifact, policy, pipeline::complete(flags.checks.read(), inputs, gpus));
  const bool is_builtin = has(policy::builtin_names(), io::lower(flags.policy));
  print(verify::trace_as_policy(trace, policy, is_builtin ? policy.name : io::real_path(flags.policy)));
  if (trace.trouble.empty()) return 0;
  io::log_error("the code did not run to its end, so the trace may lack something: " + trace.trouble);
  return static_cast<int>(Failure::error);
}

}  // namespace

void add_trace(CommandLine& line) {
  const auto flags = std::make_shared<TraceFlags>();
  Command& command =
      line.add("trace", "Run an unrepaired wheel, and print a policy for the files that it opened",
               "  rocwheel trace dist/pkg-*.whl --run 'import pkg; pkg.test()' > policy.toml");
  command.option("ARTIFACT", flags->path, "", "A wheel, tarball, zip file or folder")->required();
  command.option("--policy", flags->policy, "NAME|FILE",
                 "The policy to compare with and extend (default: bundled)");
  command.setting("--gfx", flags->gfx, "LIST", "The virtual GPUs to run on, where there is no real one");
  flags->checks.declare_running(command);
  flags->search.declare(command);
  command.on_run([flags] { return run_trace(*flags); });
}

}  // namespace rocwheel::cli

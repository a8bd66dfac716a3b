#include "check_flags.hpp"
#include "pipeline/request.hpp"
#include "shared_flags.hpp"

namespace rocwheel::cli {
namespace {

struct VerifyFlags {
  InputFlags inputs;
  CheckFlags checks;
};

int run_verify(const VerifyFlags& flags, const Command& command) {
  const api::VerifyRequest request{flags.inputs.read(command), flags.checks.read()};
  const api::VerifyResult result = api::verify(request);
  std::vector<report::Verdict> verdicts;
  for (const api::VerifyResult::Verdict& verdict : result.verdicts) {
    verdicts.push_back(
        {verdict.artifact, pipeline::describe_checks(verdict.result, request.checks), verdict.downloads});
    if (!flags.inputs.json) {
      print(io::printable(fmt::format("{}  policy {}", verdict.artifact, verdict.policy)) + "\n" +
            report::downloads_as_text(verdict.downloads) +
            report::checks_as_text(verdicts.back().checks, io::wants_colour(1)));
    }
    if (!verdict.result.failed() && !verdict.result.ok())
      io::log_error("a required check could not run: " + io::join(verdict.result.not_run, ", "));
  }
  if (flags.inputs.json) print(report::checks_as_json(verdicts, result.ok()));
  if (result.ok()) return 0;
  return static_cast<int>(result.failed() ? Failure::error : Failure::unavailable);
}

}  // namespace

void CheckFlags::declare(Command& command) {
  declare_running(command);
  command.toggle("--install-requirements", options.install_requirements,
                 "Check in a new environment, with the wheel's requirements installed by pip or uv");
  command.toggle("--require-gpu", require_gpu, "Exit with 3 if no kernel could be launched on a real GPU");
}

void CheckFlags::declare_running(Command& command) {
  command.list_under(heading::kChecks);
  command.setting("--python", options.python, "EXE",
                  "The interpreter to use. Its environment supplies the wheel's dependencies");
  command.setting("--run", options.code, "CODE", "Python code to run with the artifact installed");
  command.setting("--run-program", options.program, "'PROGRAM ARGS'",
                  "A program of the artifact to run, on the real, emulated or virtual GPU");
  command.toggle("--virtual-gpu", options.runs_on_virtual_gpu,
                 "Give --run and --run-program the virtual GPU");
  command.setting("--emulate", options.emulate, "GFX,...", "Run kernels on these GPUs, under AMD's emulator");
  command.setting("--emulator", options.emulator, "DIR", "Where the emulator is installed (default: in ROCm)",
                  SettingKind::path);
  command
      .setting("--timeout", options.timeout_seconds, "S",
               "The time limit for each check, in seconds (default: 300)", SettingKind::number)
      ->check(CLI::Range(0.001, 1e6));
}

verify::Options CheckFlags::read() const {
  using verify::Level;
  const std::map<std::string, Level> levels = {{"none", Level::none},
                                               {"static", Level::static_only},
                                               {"load", Level::load},
                                               {"auto", Level::automatic},
                                               {"gpu", Level::gpu}};
  verify::Options result = options;
  result.level = require_gpu ? Level::gpu : levels.at(level);
  return result;
}

void add_verify(CommandLine& line) {
  const auto flags = std::make_shared<VerifyFlags>();
  Command& command =
      line.add("verify", "Check that a finished wheel works as it would on a user's machine",
               "  rocwheel verify wheelhouse/pkg-*.whl\n  rocwheel verify wheelhouse/pkg-*.whl --require-gpu "
               "--run 'import pkg; pkg.test()'");
  command.operands("ARTIFACT", flags->inputs.paths,
                   "Wheels, tarballs, zip files, folders or binaries, from any tool", Command::kAnyNumber);
  flags->inputs.declare(command, InputFlags::Purpose::judge);
  flags->checks.declare(command);
  command
      .option("--verify", flags->checks.level, "LEVEL",
              "static, load, auto (default: every check that can run here) or gpu")
      ->transform(CLI::IsMember({"static", "load", "auto", "gpu"}, CLI::ignore_case));
  flags->inputs.search.declare(command);
  command.on_run([flags, &command] { return run_verify(*flags, command); });
}

}  // namespace rocwheel::cli

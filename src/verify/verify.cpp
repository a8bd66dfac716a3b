#include "checks.hpp"
#include "room.hpp"

namespace rocwheel::verify {
namespace {

Check skipped(const std::string& name, const std::string& reason) { return {name, Status::skipped, reason}; }

/// The checks that run the artifact's code, in order.
void run_checks(const Subject& subject, const Strings& wanted, Result& result) {
  const auto set = [&](const Check& check) {
    *std::ranges::find(result.checks, check.name, &Check::name) = check;
  };
  if (subject.graph.format == scan::Format::pe) {
    for (const std::string& name : wanted) {
      const bool needs_gpu_stack = name == "compile" || name == "launch";
      set(needs_gpu_stack ? skipped(name, "a Windows runtime cannot be driven from Linux")
                          : check_under_wine(subject, name));
    }
    return;
  }
  const Host host = inspect_host(subject);
  if (!host.obstacle.empty()) {
    for (const std::string& name : wanted) set(skipped(name, host.obstacle));
    return;
  }
  Room room(subject, host.python);
  const std::map<std::string, Check (*)(const Subject&, Room&)> checks = {
      {"load", check_load}, {"compile", check_compile}, {"launch", check_launch}, {"run", check_run}};
  for (const std::string& name : wanted)
    set(room.is_usable() ? checks.at(name)(subject, room) : skipped(name, "the artifact did not load"));
}

}  // namespace

std::string_view to_string(Status status) {
  return status == Status::passed ? "passed" : status == Status::failed ? "failed" : "skipped";
}

std::string quote_output(const std::string& output) {
  constexpr std::ptrdiff_t kLines = 12;
  Strings lines = io::words(io::replace_all(output, "\t", "  "), "\r\n");
  lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), kLines));
  std::string text;
  for (const std::string& line : lines) text += "\n  | " + line.substr(0, 500);
  return text;
}

bool Result::failed() const {
  return std::ranges::find(checks, Status::failed, &Check::status) != checks.end();
}

Result verify(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options) {
  Result result;
  for (const char* name : {"static", "load", "compile", "launch"})
    result.checks.push_back(skipped(name, "not asked for"));
  result.checks.push_back(skipped("run", "no --run code was given"));
  if (options.level == Level::none) return result;

  scan::Options sealed = options.scan;
  sealed.sealed = true;
  const scan::Graph graph = scan::Scanner(artifact, sealed).scan(policy);
  const Subject subject{artifact, graph, policy, options};
  result.checks[0] = check_static(subject);
  if (options.level == Level::static_only) return result;

  Strings wanted = options.level == Level::load ? Strings{"load"} : Strings{"load", "compile", "launch"};
  if (options.level == Level::automatic && !policy.use_catalogue) {
    wanted = {"load"};
    result.checks[2].detail = result.checks[3].detail =
        fmt::format("the policy \"{}\" has no ROCm knowledge; ask with --policy bundled", policy.name);
  }
  if (!options.code.empty()) wanted.emplace_back("run");
  run_checks(subject, wanted, result);
  for (const Check& check : result.checks) {
    const bool required = (check.name == "load" && options.level == Level::load) ||
                          (check.name == "launch" && options.level == Level::gpu) ||
                          (check.name == "run" && !options.code.empty());
    if (required && check.status == Status::skipped) result.not_run.push_back(check.name);
  }
  return result;
}

}  // namespace rocwheel::verify

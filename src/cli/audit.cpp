#include "rocwheel/report/audit.hpp"

#include "rocwheel/io/files.hpp"
#include "rocwheel/io/scratch.hpp"
#include "shared_flags.hpp"

namespace rocwheel::cli {
namespace {

struct AuditFlags {
  InputFlags inputs;
  std::string why, format = "text", output;
  bool check = false, diff = false;
};

void declare(AuditFlags& flags, Command& command) {
  flags.inputs.declare(command, InputFlags::Purpose::judge);
  command.setting("--include", flags.inputs.include, "LIB", "Count a system library as vendored");
  command.option("--why", flags.why, "LIB", "Show the chains that lead to a library");
  command.flag("--check", flags.check, "Exit with 1 if there is an error");
  command.flag("--diff", flags.diff, "Compare two artifacts");
  command.option("--format", flags.format, "FORM", "The form of the report")
      ->transform(CLI::IsMember({"text", "json", "markdown", "dot", "html"}, CLI::ignore_case));
  command.option("-o,--output", flags.output, "FILE", "Write the report here");
}

std::string render(const report::Reports& reports, const std::string& format, const AuditFlags& flags,
                   int verbosity) {
  const bool json = format == "json";
  if (flags.diff)
    return json ? report::diff_as_json(reports[0], reports[1])
                : report::diff_as_text(reports[0], reports[1], format == "markdown");
  if (json)
    return flags.why.empty() ? report::audit_as_json(reports) : report::why_as_json(reports, flags.why);
  if (format == "dot") return report::audit_as_dot(reports);
  if (format == "html") return report::audit_as_html(reports);
  const report::TextStyle style{flags.output.empty() && io::wants_colour(1), verbosity > 0};
  Strings parts;
  for (const audit::Report& one : reports) {
    parts.push_back(!flags.why.empty()     ? report::why_as_text(one, flags.why)
                    : format == "markdown" ? report::audit_as_markdown(one)
                                           : report::audit_as_text(one, style));
  }
  return io::join(parts, "\n");
}

int run_audit(const AuditFlags& flags, const Command& command, int verbosity) {
  const std::string format = flags.inputs.json ? "json" : flags.format;
  if (flags.diff && flags.inputs.paths.size() != 2)
    refuse("--diff takes two artifacts: rocwheel audit --diff OLD NEW");
  if (flags.diff && (format == "dot" || format == "html"))
    refuse("--diff has no {} form. Use text, json or markdown", format);
  if (!flags.why.empty() && format != "text" && format != "json")
    refuse("--why has no {} form. Use text or json", format);
  for (const std::string& path : flags.inputs.paths) {
    if (!flags.output.empty() && io::real_path(path) == io::real_path(flags.output))
      refuse("-o {}: that is the input. Name another file", path);
  }
  const api::AuditResult result =
      api::audit({.inputs = flags.inputs.read(command), .estimate_sizes = flags.why.empty() && !flags.diff});
  const std::string text = render(result.reports, format, flags, verbosity);
  if (flags.output.empty() || flags.output == "-" || flags.output == "/dev/stdout") {
    print(text);
  } else if (io::exists(flags.output) && !io::is_file(flags.output)) {
    refuse("-o {}: this is not a regular file. Name a file, or redirect the output", flags.output);
  } else {
    io::replace_file(io::real_path(flags.output), *io::from_bytes(flags.output, text));
  }
  return flags.check && !result.ok() ? 1 : 0;
}

}  // namespace

void add_audit(CommandLine& line) {
  const auto flags = std::make_shared<AuditFlags>();
  Command& command = line.add(
      "audit", "Say what an artifact needs, which GPUs it runs on, and what is wrong with it",
      "  rocwheel audit dist/*.whl\n  rocwheel audit --why comgr dist/*.whl\n"
      "  rocwheel audit --format html -o audit.html wheelhouse/*.whl\n  rocwheel audit --diff old.whl "
      "new.whl");
  command.operands("ARTIFACT", flags->inputs.paths, "Wheels, archives, packages, folders or binaries",
                   Command::kAnyNumber);
  declare(*flags, command);
  command.on_run([flags, &command, &line] { return run_audit(*flags, command, line.verbosity()); });
}

}  // namespace rocwheel::cli

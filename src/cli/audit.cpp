#include "report/audit.hpp"

#include <charconv>
#include <cmath>

#include "cli/command_line.hpp"
#include "commands/audit.hpp"
#include "io/log.hpp"
#include "io/scratch.hpp"

namespace rocwheel::cli {
namespace {

struct AuditFlags {
  std::string why, format = "text", output, max_growth;
  bool check = false, diff = false, host = false, finished = false;
};

void declare(AuditFlags& flags, Command& command) {
  using policy::text, policy::toggle;
  const Strings formats = {"text", "json", "markdown", "html", "dot", "sarif"};
  const auto choose = [&flags, formats](std::size_t index) { flags.format = formats[index]; };
  command.add({"--format", "FORMAT", policy::one_of(formats, choose),
               "text (default), json, markdown, html, dot or sarif"});
  command.add({"-o,--output", "FILE", text(flags.output), "Write the report to this file"});
  command.add({"--why", "LIB", text(flags.why),
               "Show the chains that lead to this library, or with --shake to this symbol"});
  command.add({"--diff", "", toggle(flags.diff), "Compare two artifacts: an old release and a new one"});
  command.add(
      {"--check", "", toggle(flags.check), "Exit with 1 if there is an error, or with --diff a regression"});
  command.add({"--finished", "", toggle(flags.finished),
               "Judge it as users get it, and not as a repair here would see it"});
  command.add({"--host", "", toggle(flags.host),
               "Count the faults that this machine's libraries show in a finished artifact"});
  command.add({"--max-growth", "PERCENT", text(flags.max_growth),
               "With --diff, how much larger the new one may be, such as 10%"});
  command.add_json_flag();
  command.add_flags_of(policy::kAudit);
}

std::optional<double> max_growth(const AuditFlags& flags) {
  if (flags.max_growth.empty()) return std::nullopt;
  if (!flags.diff) refuse("--max-growth compares two releases: rocwheel audit --diff OLD NEW --check");
  std::string_view number = flags.max_growth;
  if (number.ends_with('%')) number.remove_suffix(1);
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error != std::errc{} || end != number.end() || !std::isfinite(percent) || percent < 0)
    refuse("--max-growth {}: write a percentage of the old size, such as 10%", flags.max_growth);
  return percent;
}

void refuse_bad_combinations(const AuditFlags& flags, const Strings& paths, const std::string& format) {
  if (flags.diff && paths.size() != 2) refuse("--diff takes two artifacts: rocwheel audit --diff OLD NEW");
  if (flags.diff && (format == "dot" || format == "html"))
    refuse("--diff cannot be written as {}. Use text, json, markdown or sarif", format);
  if (!flags.why.empty() && format != "text" && format != "json")
    refuse("--why cannot be written as {}. Use text or json", format);
  for (const std::string& path : paths) {
    if (!flags.output.empty() && io::real_path(path) == io::real_path(flags.output))
      refuse("-o {}: that is the input. Name another file", path);
  }
}

std::string render(const report::Reports& reports, const std::string& format, const AuditFlags& flags,
                   int verbosity) {
  if (format == "json")
    return flags.why.empty() ? report::audit_as_json(reports) : report::why_as_json(reports, flags.why);
  if (format == "dot") return report::audit_as_dot(reports);
  if (format == "html") return report::audit_as_html(reports);
  if (format == "sarif") return report::audit_as_sarif(reports, std::string(api::version()));
  const report::TextStyle style{flags.output.empty() && io::wants_colour(1), verbosity > 0};
  Strings parts;
  for (const audit::Report& one : reports) {
    if (!flags.why.empty()) {
      parts.push_back(report::why_as_text(one, flags.why));
    } else {
      parts.push_back(format == "markdown" ? report::audit_as_markdown(one)
                                           : report::audit_as_text(one, style));
    }
  }
  return io::join(parts, "\n");
}

/// What is written, and the reports whose findings decide --check.
struct Rendering {
  std::string text;
  report::Reports judged;
};

/// Only the new release is judged, so that the old one's errors cannot block the release that mends them.
Rendering render_diff(const report::Reports& reports, const std::string& format,
                      std::optional<double> most_growth) {
  const audit::Report& old = reports.front();
  const audit::Report& current = reports.back();
  const audit::Findings regressions = report::find_regressions(old, current, most_growth);
  report::Reports judged = {current};
  judged[0].findings.insert(judged[0].findings.begin(), regressions.begin(), regressions.end());
  if (format == "sarif") return {report::audit_as_sarif(judged, std::string(api::version())), judged};
  if (format == "json") return {report::diff_as_json(old, current, regressions), judged};
  return {report::diff_as_text(old, current, format == "markdown", regressions), judged};
}

void write_report(const std::string& text, const std::string& output) {
  if (output.empty() || output == "-" || output == "/dev/stdout") {
    print(text);
  } else if (io::exists(output) && !io::is_file(output)) {
    refuse("-o {}: this is not a regular file. Name a file, or redirect the output", output);
  } else {
    io::replace_file(io::real_path(output), *io::from_bytes(output, text));
  }
}

/// On stderr, where GitHub's runner reads them too, so that the report on stdout stays valid.
void annotate(const report::Reports& reports, int verbosity) {
  if (io::environment("GITHUB_ACTIONS") != "true") return;
  const policy::Severity least = verbosity < 0 ? policy::Severity::error : policy::Severity::warning;
  for (const audit::Report& one : reports) fmt::print(stderr, "{}", report::audit_as_annotations(one, least));
}

int run_audit(const AuditFlags& flags, const Command& command, int verbosity) {
  const std::string format = command.json ? "json" : flags.format;
  refuse_bad_combinations(flags, command.request.inputs.paths, format);
  const std::optional<double> most_growth = max_growth(flags);
  const report::Reports reports = commands::make_reports({.inputs = command.request.inputs,
                                                          .estimate_sizes = flags.why.empty() && !flags.diff,
                                                          .counts_host = flags.host,
                                                          .python = command.request.checks.python,
                                                          .why_live = flags.why,
                                                          .is_finished = flags.finished,
                                                          .in_depth = format == "html"});
  const Rendering rendering = flags.diff ? render_diff(reports, format, most_growth)
                                         : Rendering{render(reports, format, flags, verbosity), reports};
  write_report(rendering.text, flags.output);
  annotate(rendering.judged, verbosity);
  const bool fails_check = flags.check && !std::ranges::all_of(rendering.judged, &audit::Report::ok);
  return fails_check || !std::ranges::all_of(reports, &audit::Report::was_read) ? 1 : 0;
}

}  // namespace

void add_audit(CommandLine& line) {
  const auto flags = std::make_shared<AuditFlags>();
  Command& command =
      line.add("audit", "Report what a wheel needs, which GPUs it runs on, and what is wrong with it",
               "  rocwheel audit dist/*.whl\n  rocwheel audit --why comgr dist/*.whl\n"
               "  rocwheel audit --format html -o audit.html wheelhouse/*.whl\n"
               "  rocwheel audit --diff old.whl new.whl --check --max-growth 10%");
  command.operands("ARTIFACT", "Wheels, archives, packages, folders or binaries", Command::kAnyNumber);
  declare(*flags, command);
  command.run = [flags, &command, &line] { return run_audit(*flags, command, line.verbosity()); };
}

}  // namespace rocwheel::cli

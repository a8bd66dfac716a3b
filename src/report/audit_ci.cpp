// Findings for CI systems: SARIF 2.1.0 for code scanning, and GitHub Actions' workflow commands.

#include "io/hash.hpp"
#include "io/system.hpp"
#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

std::string path_of(const audit::Report& report) {
  const std::string path = io::normal_path(report.path);
  return path.empty() ? report.artifact : path;
}

/// Code scanning knows an alert by its path and subject. With a version in either, each release would close
/// every alert and open it anew.
std::string without_version(const audit::Report& report, const std::string& text) {
  const std::string& name = report.artifact;
  for (std::size_t at = name.find_first_of("-_"); at != std::string::npos;
       at = name.find_first_of("-_", at + 1)) {
    const std::string rest = name.substr(at + 1);
    if (name.ends_with(".whl") && name[at] == '-')
      return io::replace_all(text, name.substr(0, name.find('-', at + 1)), name.substr(0, at));
    const std::size_t start = rest.starts_with('v') ? 1 : 0;
    const std::size_t end = rest.find_last_not_of('.', rest.find_first_not_of("0123456789.", start) - 1) + 1;
    if (!name.ends_with(".whl") && io::parse_version(rest.substr(start)).size() >= 2)
      return io::replace_all(text, name.substr(0, at + 1 + end), name.substr(0, at));
  }
  return text;
}

std::string uri_of(const audit::Report& report) {
  std::string path = without_version(report, path_of(report));
  if (io::host_is_windows()) path = io::replace_all(path, "\\", "/");
  std::string uri = io::percent_escaped(
      path, [](char c) { return !io::is_alphanumeric(c) && !io::contains("/-._~", {&c, 1}); });
  if (!io::is_absolute(path)) return uri;
  return (path.starts_with('/') ? "file://" : "file:///") + uri;
}

std::string in_full(const audit::Finding& finding) {
  Strings lines = {(finding.from_host ? "on the auditing machine, " : "") + finding.message};
  append(lines, finding.details);
  if (!finding.fix.empty()) lines.push_back(finding.fix);
  return io::join(list_of(lines, io::printable), "\n");
}

/// Even in plain text, SARIF reads {0} as a placeholder and [a](b) as a link.
Json sarif_message(const std::string& text) {
  const std::string literal = io::replace_all(io::replace_all(text, "{", "{{"), "}", "}}");
  return {{"text", io::replace_all(literal, "](", "] (")}};
}

Json sarif_rule(const policy::Code& code) {
  return {{"id", code.name},
          {"shortDescription", {{"text", io::replace_all(std::string(code.name), "-", " ")}}},
          {"help", {{"text", fmt::format("See {} in rocwheel's docs/findings.md.", code.name)}}},
          {"defaultConfiguration", {{"level", to_string(code.severity)}}}};
}

Json sarif_result(const audit::Report& report, const audit::Finding& finding) {
  // Code scanning wants a line, even of a binary file.
  Json location = {{"physicalLocation",
                    {{"artifactLocation", {{"uri", uri_of(report)}}}, {"region", {{"startLine", 1}}}}}};
  location["logicalLocations"].push_back({{"name", io::printable(finding.subject)}, {"kind", "module"}});
  // It would otherwise tell findings apart by that line's content, which is the same for all.
  const std::string identity =
      fmt::format("{} {}", finding.code.name, without_version(report, finding.subject));
  return {
      {"ruleId", finding.code.name},
      {"level", to_string(finding.code.severity)},
      {"message", sarif_message(in_full(finding))},
      {"locations", Json::array({location})},
      {"partialFingerprints", {{"primaryLocationLineHash", io::hex(io::sha256(identity)).substr(0, 16)}}}};
}

/// Graphviz reads backslash sequences and HTML entities inside a quoted string.
std::string quoted(const std::string& text) {
  const std::string plain = io::replace_all(io::replace_all(io::printable(text), "\\", "\\\\"), "&", "&amp;");
  return '"' + io::replace_all(plain, "\"", "\\\"") + '"';
}

}  // namespace

std::string audit_as_sarif(const Reports& reports, const std::string& version) {
  Json rules = Json::array();
  Json results = Json::array();
  Json artifacts = Json::array();
  const auto add_new = [](Json& list, const Json& item) {
    if (!has(list, item)) list.push_back(item);
  };
  for (const audit::Report& report : reports) {
    add_new(artifacts, {{"location", {{"uri", uri_of(report)}}}});
    for (const audit::Finding& finding : report.findings) {
      add_new(rules, sarif_rule(finding.code));
      results.push_back(sarif_result(report, finding));
    }
  }
  const Json driver = {{"name", "rocwheel"}, {"version", version}, {"rules", rules}};
  const Json run = {{"tool", {{"driver", driver}}}, {"artifacts", artifacts}, {"results", results}};
  const Json log = {
      {"$schema",
       "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Json::array({run})}};
  return log.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string audit_as_annotations(const audit::Report& report, policy::Severity least) {
  const auto property = [](const std::string& text) {
    return io::percent_escaped(io::printable(text), [](char c) { return io::contains("%:,", {&c, 1}); });
  };
  std::string lines;
  for (const audit::Finding& finding : report.findings) {
    if (finding.code.severity > least) continue;
    lines += fmt::format(
        "::{} file={},title={}::{}\n",
        finding.code.severity == policy::Severity::note ? "notice" : to_string(finding.code.severity),
        property(path_of(report)), property(fmt::format("{} in {}", finding.code.name, report.artifact)),
        io::percent_escaped(in_full(finding), [](char c) { return c == '%' || c == '\n'; }));
  }
  return lines;
}

std::string audit_as_dot(const Reports& reports) {
  std::string text;
  for (const audit::Report& report : reports) {
    text += fmt::format("digraph {} {{\n  rankdir=LR;\n  node [shape=box, style=filled, fillcolor=white];\n",
                        quoted(report.artifact));
    for (std::size_t i = 0; i < report.libraries.size(); ++i) {
      const audit::Library& library = report.libraries[i];
      if (library.is_system()) continue;
      const char* fill = library.path.empty()                       ? "mistyrose"
                         : library.is_own                           ? "lightblue"
                         : library.action == policy::Action::vendor ? "palegreen"
                                                                    : "white";
      text += fmt::format("  n{} [label={}, fillcolor={}];\n", i, quoted(library.name), fill);
      for (const audit::Library::Need& need : library.needs) {
        if (report.libraries[need.library].is_system()) continue;
        text += fmt::format("  n{} -> n{}{};\n", i, need.library,
                            need.link == scan::Link::needed
                                ? ""
                                : fmt::format(" [style=dashed, label={}]", to_string(need.link)));
      }
    }
    text += "}\n";
  }
  return text;
}

}  // namespace rocwheel::report

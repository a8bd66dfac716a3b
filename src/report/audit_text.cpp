#include <set>

#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

constexpr std::size_t kMostLines = 16;

/// Each library is shown once, at the shallowest place where it is needed.
class TreeWriter {
 public:
  TreeWriter(const audit::Report& report, const TextStyle& style) : report_(report), style_(style) {
    std::vector<std::size_t> level = audit::list_root_indices(report.libraries);
    // The artifact's own code comes before the helper programs and forwarders that were bundled for it.
    std::set<std::size_t> helpers;
    for (const audit::Library& library : report.libraries) {
      for (const audit::Library::Need& need : library.needs) {
        if (need.link == scan::Link::companion) helpers.insert(need.library);
      }
    }
    std::ranges::stable_partition(level, [&](std::size_t root) {
      return !helpers.contains(root) && !report.libraries[root].is_forwarder;
    });
    const std::vector<std::size_t> roots = level;
    std::set<std::size_t> seen(level.begin(), level.end());
    for (std::size_t next = 0; next < level.size(); ++next) {
      const std::size_t from = level[next];
      for (const audit::Library::Need& need : report.libraries[from].needs) {
        const bool shown = style.everything || !report.libraries[need.library].is_system();
        if (!shown || !seen.insert(need.library).second) continue;
        children_[from].push_back(&need);
        level.push_back(need.library);
      }
    }
    for (const std::size_t root : roots) {
      if (!style.everything && !children_.contains(root) && roots.size() > 1) continue;
      lines.push_back("  " + io::printable(report.libraries[root].path));
      write(root, "  ");
    }
  }

  Strings lines;

 private:
  void write(std::size_t parent, const std::string& indent) {
    const auto& children = children_[parent];
    for (const audit::Library::Need* need : children) {
      const audit::Library& library = report_.libraries[need->library];
      const bool last = need == children.back();
      Strings notes = {library.path.empty() ? "not found" : std::string(to_string(need->found_by))};
      if (need->link != scan::Link::needed) notes.emplace(notes.begin(), to_string(need->link));
      if (library.from_host) notes.emplace_back("this machine");
      if (style_.everything && !library.path.empty()) notes.push_back(library.path);
      lines.push_back(
          fmt::format("{}{} {} {}", indent, last ? "└─" : "├─", io::printable(library.name),
                      paint(io::printable("[" + io::join(notes, ", ") + "]"), Colour::dim, style_.colour)));
      write(need->library, indent + (last ? "   " : "│  "));
    }
  }

  const audit::Report& report_;
  const TextStyle& style_;
  std::map<std::size_t, std::vector<const audit::Library::Need*>> children_;
};

std::string cut_short(Strings lines, const TextStyle& style) {
  if (!style.everything && lines.size() > kMostLines) {
    const std::size_t more = lines.size() - kMostLines + 1;
    lines.resize(kMostLines - 1);
    lines.push_back(fmt::format("  ... and {} more lines; -v shows all", more));
  }
  return lines.empty() ? "" : io::join(lines, "\n") + "\n";
}

Rows target_rows(const audit::Report& report) {
  Rows rows;
  for (const audit::Coverage& part : report.coverage)
    rows.push_back({part.name, io::join(gpu::ids_of(part.targets()), " ")});
  return rows;
}

Rows size_rows(const audit::Report& report) {
  Strings by_target, estimates;
  const auto totals = report.bytes_by_target();
  for (const gpu::Target& target : all_targets(report))
    by_target.push_back(target.id() + " " + io::format_size(totals.at(target)));
  for (const auto& [policy, size] : report.estimates)
    estimates.push_back(policy + " " + (size ? io::format_size(*size) : "unknown"));
  Rows rows;
  if (!by_target.empty()) rows.push_back({"By target", io::join(by_target, ", ")});
  if (!estimates.empty())
    rows.push_back(
        {report.host ? "Repaired on this machine, about" : "Repaired, about", io::join(estimates, ", ")});
  if (report.shaking && report.shaking->size)
    rows.push_back({"With --shake, about", io::format_size(*report.shaking->size)});
  return rows;
}

Rows finding_rows(const audit::Findings& findings) {
  Rows rows = {{"Severity", "Code", "Finding", "Fix"}};
  for (const audit::Finding& finding : findings) {
    rows.push_back({std::string(to_string(finding.code.severity)), std::string(finding.code.name),
                    finding.message, finding.fix});
  }
  return rows;
}

std::string findings_as_text(const audit::Findings& findings, const TextStyle& style) {
  std::string text;
  std::size_t hidden = 0;
  for (audit::Finding finding : findings) {
    const bool is_minor = finding.code.severity == policy::Severity::note &&
                          finding.code != policy::code::kBorrowedLibrary &&
                          finding.code != policy::code::kRunTimeHeaders;
    if (is_minor && !style.everything) {
      ++hidden;
      continue;
    }
    if (!style.everything) finding.details.clear();
    const std::string severity(to_string(finding.code.severity));
    text += fmt::format("  {}: {}\n",
                        paint(severity, finding.is_error() ? Colour::red : Colour::yellow, style.colour),
                        io::replace_all(io::printable_lines(finding.text()), "\n", "\n  "));
  }
  return hidden == 0 ? text : text + fmt::format("  {}; -v shows them\n", io::count_of(hidden, "note"));
}

std::string chain_as_text(const Strings& chain, const std::string& name) {
  if (chain.empty())
    return io::printable(name) +
           " is not reachable, or is not the name of a library or of a mangled export.\n";
  std::string text = fmt::format("With --shake, {} stays because of:\n", io::printable(name));
  for (const std::string& step : chain) text += "  " + io::printable(step) + "\n";
  return text;
}

}  // namespace

std::string audit_as_text(const audit::Report& report, const TextStyle& style) {
  std::string text =
      paint(io::printable(report.artifact), Colour::bold, style.colour) + "\n" + as_columns(headline(report));
  const auto section = [&](const std::string& title, const std::string& body) {
    if (!body.empty()) text += "\n" + paint(title, Colour::bold, style.colour) + "\n" + body;
  };
  const Rows libraries = rocm_rows(report);
  section("ROCm libraries", libraries.size() > 1 ? as_columns(libraries) : "");
  section("Dependencies", cut_short(TreeWriter(report, style).lines, style));
  section("Device code", cut_short(io::words(as_columns(target_rows(report)), "\n"), style));
  section("Sizes", as_columns(size_rows(report)));
  if (report.shaking)
    section("With --shake: " + describe_total(report.shaking->savings),
            as_columns(saving_rows(report.shaking->savings)));
  section("Findings", findings_as_text(report.findings, style));
  if (report.host) section(describe_host(*report.host), findings_as_text(report.host->findings, style));
  return text;
}

std::string audit_as_markdown(const audit::Report& report) {
  std::string text = fmt::format("## {}\n\n", markdown_text(report.artifact));
  Rows facts = headline(report);
  append(facts, size_rows(report));
  for (const Strings& row : facts) text += fmt::format("- **{}:** {}\n", row[0], markdown_text(row[1]));
  text += '\n';
  const auto section = [&](std::string_view title, const Rows& rows) {
    if (rows.size() > 1) text += fmt::format("### {}\n\n{}", title, markdown_table(rows));
  };
  Rows targets = {{"Part", "Targets"}};
  append(targets, target_rows(report));
  section("Findings", finding_rows(report.findings));
  if (report.host) section(describe_host(*report.host), finding_rows(report.host->findings));
  section("ROCm libraries", rocm_rows(report));
  section("Device code", targets);
  Rows savings = {{"Library", "Saved", "How"}};
  if (report.shaking) append(savings, saving_rows(report.shaking->savings));
  section("With --shake", savings);
  return text;
}

std::string why_as_text(const audit::Report& report, const std::string& library) {
  std::string text;
  for (const std::vector<std::size_t>& chain : audit::explain(report, library)) {
    std::string line = report.libraries[chain[0]].path;
    for (std::size_t i = 1; i < chain.size(); ++i) {
      const auto need =
          std::ranges::find(report.libraries[chain[i - 1]].needs, chain[i], &audit::Library::Need::library);
      line +=
          fmt::format(" -> {}{}", report.libraries[chain[i]].name,
                      need->link == scan::Link::needed ? "" : fmt::format(" ({})", to_string(need->link)));
    }
    const audit::Library& goal = report.libraries[chain.back()];
    text += io::printable(fmt::format("{}  [{}: {}]", line, goal.describe_action(), goal.rule)) + "\n";
  }
  if (report.shaking) return text + chain_as_text(report.shaking->chain, library);
  return text.empty() ? io::printable(fmt::format("Nothing in {} needs {}.", report.artifact, library)) + "\n"
                      : text;
}

}  // namespace rocwheel::report

// One page with no scripts and no outside resources. Its policy header forbids both.

#include <ranges>

#include "io/embedded.hpp"
#include "report/audit.hpp"
#include "report/phrases.hpp"
#include "report/sketch.hpp"

namespace rocwheel::report {

io::EmbeddedFiles embedded_files();

std::string html_text(const std::string& text) {
  std::string html;
  for (const char c : io::printable(text))
    html += io::contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return html;
}

namespace {

using policy::Severity;

/// The first row holds the titles.
std::string html_table(const Rows& rows) {
  std::string html = "<table>";
  for (const Strings& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", html_text(cell));
    html += "</tr>\n";
  }
  return rows.size() > 1 ? html + "</table>" : "";
}

/// A list that opens on a click.
std::string folded_list(const std::string& summary, const Strings& items) {
  std::string html = "<details><summary>" + html_text(summary) + "</summary><ul>";
  for (const std::string& item : items) html += "<li>" + html_text(item) + "</li>";
  return html + "</ul></details>";
}

struct PageVerdict {
  std::string_view css_class;
  std::string words;
};

PageVerdict verdict_of(const audit::Report& report) {
  const std::size_t errors = report.count(Severity::error);
  const std::size_t warnings = report.count(Severity::warning);
  if (errors != 0) return {"bad", "✗ " + io::count_of(errors, "error")};
  if (warnings != 0) return {"fair", "No errors, " + io::count_of(warnings, "warning")};
  return {"good", "✓ No errors"};
}

PageVerdict verdict_of(const Reports& reports) {
  const auto count_with = [&](Severity severity) {
    return std::ranges::count_if(reports,
                                 [&](const audit::Report& report) { return report.count(severity) != 0; });
  };
  if (const auto failed = count_with(Severity::error); failed != 0)
    return {"bad", fmt::format("✗ Errors in {} of {}", failed, reports.size())};
  if (const auto warned = count_with(Severity::warning); warned != 0)
    return {"fair", fmt::format("No errors; warnings in {} of {}", warned, reports.size())};
  return {"good", "✓ No errors"};
}

std::string banner(const PageVerdict& verdict, const std::string& title) {
  return fmt::format("<header class=\"verdict {}\"><strong>{}</strong><h1>{}</h1></header>\n",
                     verdict.css_class, verdict.words, html_text(title));
}

std::string index_of(const Reports& reports) {
  std::string html = banner(verdict_of(reports), io::count_of(reports.size(), "artifact")) + "<nav>";
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const audit::Report& report = reports[i];
    const PageVerdict verdict = verdict_of(report);
    Strings facts = {io::format_size(report.size != 0 ? report.size : report.unpacked_size)};
    if (!report.release.empty()) facts.push_back("ROCm " + io::format_version(report.release));
    if (report.gpus)
      facts.push_back(report.gpus->empty() ? "no GPU" : io::join(gpu::ids_of(*report.gpus), " "));
    html += fmt::format(
        "<p><b class=\"{}\">{}</b><span><a href=\"#artifact-{}\">{}</a><br><small>{}</small></span></p>\n",
        verdict.css_class, verdict.words, i + 1, html_text(report.artifact),
        html_text(io::join(facts, " · ")));
  }
  return html + "</nav>\n";
}

/// The first finding is shown in full, and the others on a click. A fix that they share is given once.
std::string findings_box(const audit::Findings& alike) {
  const audit::Finding& first = alike[0];
  const std::string_view origin = first.from_host ? " <mark>this machine</mark>" : "";
  std::string html =
      fmt::format(R"(<div class="finding {0}"><b>{0}</b> <code>{1}</code>{2} {3})",
                  to_string(first.code.severity), first.code.name, origin, html_text(first.message));
  html += "<p><small>" + html_text(first.fix) + "</small></p>";
  if (!first.details.empty()) html += folded_list("Details", first.details);
  Strings others;
  for (const audit::Finding& other : alike | std::views::drop(1)) {
    others.push_back(other.fix == first.fix ? other.message : other.message + ". " + other.fix);
    append(others, other.details);
  }
  if (!others.empty()) html += folded_list(fmt::format("{} more like this", alike.size() - 1), others);
  return html + "</div>\n";
}

/// A box for each code.
std::string findings_as_html(const audit::Findings& findings) {
  std::vector<audit::Findings> groups;
  for (const audit::Finding& finding : findings) {
    const auto group = std::ranges::find_if(groups, [&](const audit::Findings& alike) {
      return alike[0].code == finding.code && alike[0].from_host == finding.from_host;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(finding);
  }
  std::string html;
  for (const audit::Findings& group : groups) html += findings_box(group);
  return html;
}

std::string stack_of(const audit::BackEnd& back_end) {
  using Vendor = scan::BackEnd::Vendor;
  if (back_end.vendor == Vendor::rocm) return "ROCm " + io::format_version(back_end.release);
  if (back_end.vendor == Vendor::cuda) return "CUDA";
  return back_end.vendor == Vendor::other ? "another vendor" : "no GPU";
}

/// Those for ROCm come first, from the oldest release.
Rows back_end_rows(const audit::Report& report) {
  std::vector<audit::BackEnd> back_ends = report.back_ends;
  std::ranges::stable_sort(back_ends, {}, [](const audit::BackEnd& back_end) {
    return std::pair(back_end.vendor != scan::BackEnd::Vendor::rocm, back_end.release);
  });
  Rows rows = {{"Files", "For", "GPUs"}};
  for (const audit::BackEnd& back_end : back_ends) {
    const Strings names = list_of(back_end.files, io::file_name);
    const Strings targets = back_end.gpus ? gpu::ids_of(*back_end.gpus) : back_end.cuda_targets;
    rows.push_back({io::abridge(names, 4), stack_of(back_end), io::join(targets, " ")});
  }
  return rows;
}

std::string describe_origin(const audit::Report& report, const audit::Library& library) {
  if (library.is_own) return "inside the artifact";
  if (library.action == policy::Action::vendor)
    return report.host ? "missing from the artifact" : "copied in by a repair";
  if (library.action == policy::Action::forbidden) return "forbidden by the policy";
  if (library.action == policy::Action::drop) return "not needed";
  if (library.is_system()) return "the user's system";
  return report.source.provider.empty() ? "outside the artifact"
                                        : "outside the artifact: " + report.source.provider;
}

/// As in the other forms, but with a phrase in place of the policy's one word.
Rows library_rows(const audit::Report& report) {
  constexpr std::size_t kAction = 2;
  Rows rows = rocm_rows(report);
  rows[0][kAction] = "Comes from";
  auto row = rows.begin();
  for (const audit::Library& library : report.libraries) {
    if (library.is_rocm) (*++row)[kAction] = describe_origin(report, library);
  }
  return rows;
}

Rows licence_rows(const audit::Report& report) {
  Rows rows = {{"Library", "Version", "Licence", "Texts that ship with it"}};
  for (const audit::Licensed& library : report.licences) {
    Strings texts;
    for (const std::string& path : library.texts) add_once(texts, io::file_name(path));
    const std::string unnamed = texts.empty() ? "unknown" : "see its texts";
    add_once(rows, Strings{library.name, library.version, library.licence.empty() ? unnamed : library.licence,
                           texts.empty() ? "none found" : io::abridge(texts, 4)});
  }
  return rows;
}

std::string shaking_as_html(const audit::ShakingEstimate& shaking) {
  std::string words = describe_total(shaking.savings) + ".";
  if (shaking.size) words += fmt::format(" The output would be about {}.", io::format_size(*shaking.size));
  Rows rows = {{"Library", "Saved", "How"}};
  append(rows, saving_rows(shaking.savings));
  return "<p>" + html_text(words) + "</p>" + html_table(rows);
}

/// One row of the table of device code.
struct MatrixRow {
  Strings names;
  audit::Coverage total;
};

/// Many files of the artifact with the same targets share a row.
std::vector<MatrixRow> matrix_rows(const audit::Report& report) {
  constexpr std::size_t kMostAlike = 6;
  std::map<gpu::Targets, std::size_t> counts;
  for (const audit::Coverage& part : report.coverage) counts[part.targets()] += part.own ? 1 : 0;
  std::vector<MatrixRow> rows;
  std::map<gpu::Targets, std::size_t> shared_rows;
  for (const audit::Coverage& part : report.coverage) {
    std::size_t index = rows.size();
    if (part.own && counts[part.targets()] > kMostAlike)
      index = shared_rows.try_emplace(part.targets(), index).first->second;
    if (index == rows.size()) rows.emplace_back();
    rows[index].names.push_back(part.name);
    for (const auto& [target, bytes] : part.bytes) rows[index].total.bytes[target] += bytes;
  }
  return rows;
}

/// With many targets the sizes move into tooltips, so that the table fits the page. A gap is not marked if
/// the artifact runs on that GPU anyway, as with another back end or device wheel.
std::string matrix_cell(const audit::Report& report, const audit::Coverage& part, const gpu::Target& target,
                        bool compact) {
  if (!gpu::any_serves(part.targets(), target)) {
    if (report.gpus && gpu::any_serves(*report.gpus, target)) return R"(<td class="spared">–</td>)";
    return fmt::format(R"(<td class="no">{}</td>)", compact ? "–" : "none");
  }
  const std::string size = part.bytes.contains(target) ? io::format_size(part.bytes.at(target)) : "served";
  return fmt::format(R"(<td class="yes" title="{}">{}</td>)", size, compact ? "✓" : size);
}

std::string matrix(const audit::Report& report) {
  constexpr std::size_t kMostWithSizes = 8;
  if (report.coverage.empty()) return "";
  const gpu::Targets targets = all_targets(report);
  const bool compact = targets.size() > kMostWithSizes;
  std::string html = fmt::format(R"(<table class="{}"><tr><th></th>)", compact ? "compact" : "roomy");
  for (const gpu::Target& target : targets) html += "<th><span>" + html_text(target.id()) + "</span></th>";
  for (const MatrixRow& row : matrix_rows(report)) {
    const std::string name = row.names.size() == 1
                                 ? html_text(row.names[0])
                                 : folded_list(io::count_of(row.names.size(), "file"), row.names);
    html += "</tr>\n<tr><td>" + name + "</td>";
    for (const gpu::Target& target : targets) html += matrix_cell(report, row.total, target, compact);
  }
  return html + "</tr></table>";
}

using Bars = std::vector<std::pair<std::string, std::uint64_t>>;

std::string chart(const std::string& title, Bars bars) {
  constexpr std::size_t kMostBars = 12;
  if (bars.empty()) return "";
  std::ranges::stable_sort(bars, std::greater{}, &Bars::value_type::second);
  std::string html = fmt::format(
      "<h3>{}{}</h3><table class=\"chart\">", title,
      bars.size() > kMostBars ? fmt::format(": the largest {} of {}", kMostBars, bars.size()) : "");
  bars.resize(std::min(bars.size(), kMostBars));
  for (const auto& [name, size] : bars) {
    html += fmt::format(
        "<tr><td>{}</td><td>{}</td><td><div class=\"bar\" style=\"width:{:.1f}%\"></div></td></tr>\n",
        html_text(name), io::format_size(size),
        100.0 * static_cast<double>(size) / static_cast<double>(bars[0].second + 1));
  }
  return html + "</table>";
}

std::string charts(const audit::Report& report) {
  Bars libraries, targets, estimates;
  for (const audit::Library& library : report.libraries) {
    if (library.size != 0 && (library.is_own || library.action == policy::Action::vendor))
      libraries.emplace_back(library.module.empty() ? library.name : library.module,
                             library.size + library.data_size);
  }
  for (const auto& [target, bytes] : report.bytes_by_target()) targets.emplace_back(target.id(), bytes);
  for (const auto& [policy, size] : report.estimates) {
    if (size) estimates.emplace_back(policy, *size);
  }
  return chart("By library", libraries) + chart("By target", targets) +
         chart("Estimate after repair, by policy", estimates);
}

std::string article(const audit::Report& report, std::size_t number) {
  std::string html =
      fmt::format("<article id=\"artifact-{}\">{}<dl>", number, banner(verdict_of(report), report.artifact));
  for (const Strings& row : headline(report, /*lists_back_ends=*/false))
    html += fmt::format("<dt>{}</dt><dd>{}</dd>", html_text(row[0]), html_text(row[1]));
  html += "</dl>\n";
  const auto section = [&](std::string_view name, std::string_view title, const std::string& body) {
    if (!body.empty())
      html += fmt::format("<section class=\"{}\"><h2>{}</h2><div>{}</div></section>\n", name, title, body);
  };
  section("findings", "Findings", findings_as_html(report.findings));
  if (report.host) section("host", describe_host(*report.host), findings_as_html(report.host->findings));
  section("back-ends", "Back ends", html_table(back_end_rows(report)));
  section("graph", "Dependencies", graph_as_html(report));
  section("libraries", "ROCm libraries", html_table(library_rows(report)));
  section("matrix", "Device code", matrix(report));
  section("sizes", "Sizes", charts(report));
  if (report.shaking) section("shaking", "What --shake would save", shaking_as_html(*report.shaking));
  section("licences", "Licences of the vendored libraries", html_table(licence_rows(report)));
  return html + "</article>\n";
}

}  // namespace

std::string audit_as_html(const Reports& reports) {
  std::string body = reports.size() > 1 ? index_of(reports) : "";
  for (std::size_t i = 0; i < reports.size(); ++i) body += article(reports[i], i + 1);
  return io::replace_all(std::string(io::content_of(embedded_files(), "page.html")), "@BODY@", body);
}

}  // namespace rocwheel::report

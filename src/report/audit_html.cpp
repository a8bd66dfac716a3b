// One page with no scripts and no outside resources. Its policy header forbids both.

#include "phrases.hpp"
#include "rocwheel/io/embedded.hpp"
#include "rocwheel/report/audit.hpp"

namespace rocwheel::report {

io::EmbeddedFiles embedded_files();

namespace {

std::string escaped(const std::string& text) {
  std::string html;
  for (const char c : io::printable(text))
    html += io::contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return html;
}

std::string table(const Rows& rows) {
  std::string html = "<table>";
  for (const Strings& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  return rows.size() > 1 ? html + "</table>" : "";
}

/// A library's column is its longest distance from a root, so that arrows point to the right.
std::map<std::size_t, std::size_t> assign_columns(const audit::Report& report) {
  std::map<std::size_t, std::size_t> columns;
  std::vector<std::size_t> finished;
  const std::function<void(std::size_t)> visit = [&](std::size_t index) {
    if (report.libraries[index].action == "system" || !columns.emplace(index, 0).second) return;
    for (const audit::Library::Need& need : report.libraries[index].needs) visit(need.library);
    finished.push_back(index);
  };
  for (std::size_t i = 0; i < report.libraries.size(); ++i) visit(i);
  std::vector<bool> placed(report.libraries.size());
  std::ranges::reverse(finished);
  for (const std::size_t from : finished) {
    placed[from] = true;
    for (const audit::Library::Need& need : report.libraries[from].needs) {
      if (columns.contains(need.library) && !placed[need.library])
        columns[need.library] = std::max(columns[need.library], columns[from] + 1);
    }
  }
  return columns;
}

std::string graph_as_svg(const audit::Report& report) {
  constexpr std::size_t kWidth = 180, kHeight = 26, kColumn = 224, kRow = 40, kLongestLabel = 24;
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> places;
  std::map<std::size_t, std::size_t> heights;
  std::size_t width = 0, height = 0;
  for (const auto& [index, column] : assign_columns(report)) {
    // Odd columns sit half a row lower, so that an arrow which skips a column passes between its boxes.
    const auto [x, y] =
        places[index] = {column * kColumn + 2, heights[column]++ * kRow + column % 2 * kRow / 2 + 2};
    width = std::max(width, x + kWidth + 2);
    height = std::max(height, y + kHeight + 2);
  }
  std::string edges, boxes;
  for (const auto& [index, place] : places) {
    const audit::Library& library = report.libraries[index];
    const auto [x, y] = place;
    for (const audit::Library::Need& need : library.needs) {
      if (!places.contains(need.library) || need.library == index) continue;
      const auto [to_x, to_y] = places.at(need.library);
      edges += fmt::format("<path class=\"{}\" d=\"M{} {}C{} {} {} {} {} {}\"/>\n",
                           need.link == "needed" ? "edge" : "edge hidden", x + kWidth, y + kHeight / 2,
                           x + kWidth + 30, y + kHeight / 2, std::max<std::size_t>(to_x, 30) - 30,
                           to_y + kHeight / 2, to_x, to_y + kHeight / 2);
    }
    const std::string label =
        library.name.size() > kLongestLabel ? library.name.substr(0, kLongestLabel - 1) + "…" : library.name;
    boxes += fmt::format(
        R"(<g class="node {}"><title>{}</title><rect x="{}" y="{}" width="{}" height="{}" rx="5"/><text x="{}" y="{}">{}</text></g>)",
        library.path.empty() ? "absent" : library.action,
        escaped(fmt::format("{}: {} ({})", library.name, library.action, library.rule)), x, y, kWidth,
        kHeight, x + 7, y + 17, escaped(label));
  }
  if (places.empty()) return "";
  return fmt::format(
      R"(<p class="legend"><span class="own">in the artifact</span> <span class="vendor">vendored</span> )"
      R"(<span class="external">outside</span> <span class="absent">not found</span> dashed: opened at run time</p>)"
      R"(<svg role="img" aria-label="dependency graph" width="{}" height="{}">{}{}</svg>)",
      width, height, edges, boxes);
}

std::string matrix(const audit::Report& report) {
  const gpu::Targets targets = all_targets(report);
  std::string html = "<table><tr><th></th>";
  for (const gpu::Target& target : targets) html += "<th>" + escaped(target.id()) + "</th>";
  for (const audit::Coverage& part : report.coverage) {
    html += "</tr>\n<tr><td>" + escaped(part.name) + "</td>";
    for (const gpu::Target& target : targets) {
      const bool served = gpu::any_serves(part.targets(), target);
      html += fmt::format("<td class=\"{}\">{}</td>", served ? "yes" : "no",
                          part.bytes.contains(target) ? io::format_size(part.bytes.at(target))
                          : served                    ? "served"
                                                      : "none");
    }
  }
  return report.coverage.empty() ? "" : html + "</tr></table>";
}

std::string chart(const std::string& title, std::vector<std::pair<std::string, std::uint64_t>> bars) {
  std::ranges::stable_sort(bars, std::greater{}, [](const auto& bar) { return bar.second; });
  if (bars.empty()) return "";
  std::string html = fmt::format("<h3>{}</h3><table class=\"chart\">", title);
  for (std::size_t i = 0; i < std::min<std::size_t>(bars.size(), 20); ++i) {
    html += fmt::format(
        "<tr><td>{}</td><td>{}</td><td><div class=\"bar\" style=\"width:{:.1f}%\"></div></td></tr>\n",
        escaped(bars[i].first), io::format_size(bars[i].second),
        100.0 * static_cast<double>(bars[i].second) / static_cast<double>(bars[0].second + 1));
  }
  return html + "</table>";
}

std::string charts(const audit::Report& report) {
  std::vector<std::pair<std::string, std::uint64_t>> libraries, targets, estimates;
  for (const audit::Library& library : report.libraries) {
    if (library.size != 0 && (library.action == "own" || library.action == "vendor"))
      libraries.emplace_back(library.name, library.size + library.data_size);
  }
  for (const auto& [target, bytes] : report.bytes_by_target()) targets.emplace_back(target.id(), bytes);
  for (const auto& [policy, size] : report.estimates) {
    if (size) estimates.emplace_back(policy, *size);
  }
  return chart("By library", libraries) + chart("By target", targets) +
         chart("Estimate after repair, by policy", estimates);
}

std::string article(const audit::Report& report) {
  std::string html = "<article><h1>" + escaped(report.artifact) + "</h1><dl>";
  for (const Strings& row : headline(report))
    html += fmt::format("<dt>{}</dt><dd>{}</dd>", row[0], escaped(row[1]));
  html += "</dl>\n";
  const auto section = [&](std::string_view name, std::string_view title, const std::string& body) {
    if (!body.empty())
      html += fmt::format("<section class=\"{}\"><h2>{}</h2>{}</section>\n", name, title, body);
  };
  std::string findings;
  for (const audit::Finding& finding : report.findings) {
    findings += fmt::format(
        "<p class=\"finding {0}\"><b>{0}</b> <code>{1}</code> {2}<br><small>{3}</small></p>\n",
        to_string(finding.code.severity), finding.code.name, escaped(finding.message), escaped(finding.fix));
  }
  section("findings", "Findings", findings);
  section("libraries", "ROCm libraries", table(rocm_rows(report)));
  section("graph", "Dependencies", graph_as_svg(report));
  section("matrix", "Device code", matrix(report));
  section("sizes", "Sizes", charts(report));
  return html + "</article>\n";
}

}  // namespace

std::string audit_as_html(const Reports& reports) {
  std::string body;
  for (const audit::Report& report : reports) body += article(report);
  return io::replace_all(std::string(io::content_of(embedded_files(), "page.html")), "@BODY@", body);
}

}  // namespace rocwheel::report

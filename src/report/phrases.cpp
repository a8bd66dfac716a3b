#include "phrases.hpp"

#include <ranges>

#include "downloads.hpp"

namespace rocwheel::report {

std::string dump(const Json& body) {
  Json whole = {{"format", 1}};
  whole.update(body);
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string describe_release(const io::Version& release) {
  if (release.empty()) return "release unknown";
  if (release.size() == 1) {
    const bool is_shared =
        std::ranges::count(policy::releases().hip_majors | std::views::values, release[0]) != 0;
    return is_shared ? fmt::format("HIP {}, by the libraries' names: {}", release[0],
                                   policy::releases().describe_hip_major(release[0]))
                     : fmt::format("{}.x, by the libraries' names", release[0]);
  }
  const auto drivers = policy::releases().drivers_for(release);
  if (!drivers) return io::format_version(release) + "; its drivers are not in rocwheel's table";
  return fmt::format("{}; amdgpu driver {} (supported: {} to {})", io::format_version(release), drivers->own,
                     drivers->oldest, drivers->newest);
}

std::string describe_findings(const audit::Report& report) {
  using policy::Severity;
  return fmt::format("{}, {}, {}", io::count_of(report.count(Severity::error), "error"),
                     io::count_of(report.count(Severity::warning), "warning"),
                     io::count_of(report.count(Severity::note), "note"));
}

Rows headline(const audit::Report& report) {
  if (!report.was_read) return {{"Findings", describe_findings(report)}};
  const bool uses_rocm = std::ranges::any_of(report.libraries, &audit::Library::is_rocm);
  std::string gpus = "any: nothing in it is built for particular GPUs";
  if (report.gpus)
    gpus = report.gpus->empty() ? "none: its parts have no GPU in common"
                                : io::join(gpu::ids_of(*report.gpus), " ");
  const std::string reason = report.compatibility.reason();
  const std::string unpacked = io::format_size(report.unpacked_size);
  Rows rows = {
      {"ROCm", uses_rocm ? describe_release(report.release) : "none is linked"},
      {"GPUs", gpus},
      {"Platform", report.compatibility.tag.text() + (reason.empty() ? "" : ": " + reason)},
      {"Size", report.size == 0 ? unpacked
                                : fmt::format("{} ({} unpacked)", io::format_size(report.size), unpacked)}};
  append(rows, download_rows(report.downloads));
  rows.push_back({"Findings", describe_findings(report)});
  return rows;
}

Rows rocm_rows(const audit::Report& report) {
  Rows rows = {{"Library", "Need", "Policy " + report.policy, "Size", "Package"}};
  for (const audit::Library& library : report.libraries) {
    if (!library.is_rocm) continue;
    rows.push_back({library.name, library.reach.empty() ? "-" : library.reach, library.action,
                    library.path.empty() ? "not here" : io::format_size(library.size + library.data_size),
                    library.package});
  }
  return rows;
}

gpu::Targets all_targets(const audit::Report& report) {
  gpu::Targets targets;
  for (const auto& [target, bytes] : report.bytes_by_target()) targets.push_back(target);
  gpu::tidy(targets);
  return targets;
}

std::string as_columns(const Rows& rows) {
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], io::printable(row[i]).size());
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("  {:{}}", io::printable(row[i]), widths[i]);
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string markdown_text(const std::string& text) {
  std::string escaped;
  for (const char c : io::printable(text)) {
    if (c == '<' || c == '>' || c == '&') {
      escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else {
      escaped.append(io::contains("\\`*_[]|~#!$@", {&c, 1}) ? "\\" : "").push_back(c);
    }
  }
  return io::replace_all(escaped, "://", "\\://");
}

std::string markdown_table(const Rows& rows) {
  std::string text;
  for (const Strings& row : rows) {
    for (const std::string& cell : row) text += "| " + markdown_text(cell) + " ";
    text += "|\n";
    if (&row == rows.data()) text += io::join(Strings(row.size() + 1, "|"), "---") + "\n";
  }
  return text + "\n";
}

std::string paint(const std::string& text, Colour colour, bool enabled) {
  return enabled ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text) : text;
}

}  // namespace rocwheel::report

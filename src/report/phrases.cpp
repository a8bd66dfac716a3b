#include "report/phrases.hpp"

#include "report/repair.hpp"

namespace rocwheel::report {
namespace {

std::string describe_rocm(const audit::Report& report) {
  if (!report.uses_rocm) return "none is linked";
  if (report.release.empty() && !report.back_ends.empty()) return "each back end has its own";
  if (report.release.size() == 1 && !report.release_evidence.empty())
    return fmt::format("{}.x, since {}", report.release[0], report.release_evidence);
  const bool is_for_windows = report.architecture.starts_with("win");
  const scan::ReleaseClaim& hint = report.compiled_by;
  if (report.release.size() >= 2 || hint.release.empty())
    return describe_release(report.release, is_for_windows);
  return fmt::format("{}; perhaps {}, by {}", describe_release(report.release, is_for_windows),
                     io::format_version(hint.release), hint.evidence);
}

std::string describe_source(const audit::RocmSource& source) {
  using Kind = audit::RocmSource::Kind;
  std::string text = "inside the artifact";
  if (source.kind == Kind::requirement) text = "a requirement: " + source.provider;
  if (source.kind == Kind::install) text = "the user's install";
  return text + (source.is_inferred ? " (inferred; --policy overrides this)" : "");
}

std::string describe_gpus(const std::optional<gpu::Targets>& gpus, const Strings& cuda_targets) {
  Strings parts;
  if (gpus)
    parts.push_back(gpus->empty() ? "none: its parts have no GPU in common"
                                  : io::join(gpu::ids_of(*gpus), " "));
  if (!cuda_targets.empty()) parts.push_back("CUDA " + io::join(cuda_targets, " "));
  return parts.empty() ? "any: nothing in it is built for particular GPUs" : io::join(parts, "; ");
}

std::string describe_back_end(const audit::BackEnd& back_end) {
  using Vendor = scan::BackEnd::Vendor;
  const Strings names = list_of(back_end.files, io::file_name);
  std::string stack = "no GPU stack";
  if (back_end.vendor == Vendor::other) stack = "another vendor's, left as it is";
  if (back_end.vendor == Vendor::cuda)
    stack = (back_end.cuda_targets.empty() ? "CUDA" : describe_gpus({}, back_end.cuda_targets)) +
            ", left as it is";
  if (back_end.vendor == Vendor::rocm) {
    stack = back_end.release.empty() ? "ROCm" : "ROCm " + io::format_version(back_end.release);
    if (back_end.gpus) stack += " for " + describe_gpus(back_end.gpus, {});
  }
  return fmt::format("{}: {}", io::abridge(names, 4), stack);
}

std::string describe_findings(const audit::Report& report) {
  using policy::Severity;
  return fmt::format("{}, {}, {}", io::count_of(report.count(Severity::error), "error"),
                     io::count_of(report.count(Severity::warning), "warning"),
                     io::count_of(report.count(Severity::note), "note"));
}

}  // namespace

std::string dump(const Json& body) {
  Json whole = {{"format", 1}};
  whole.update(body);
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string describe_release(const io::Version& release, bool is_for_windows) {
  if (release.empty()) return "release unknown";
  if (release.size() == 1) {
    const bool is_shared = has(values_of(policy::releases().hip_majors), release[0]);
    return is_shared ? fmt::format("HIP {}, by the libraries' names: {}", release[0],
                                   policy::releases().describe_hip_major(release[0]))
                     : fmt::format("{}.x, by the libraries' names", release[0]);
  }
  if (is_for_windows) return io::format_version(release);
  const auto drivers = policy::releases().drivers_for(release);
  if (!drivers) return io::format_version(release) + "; its drivers are not in rocwheel's table";
  if (drivers->oldest.empty())
    return fmt::format("{}; amdgpu driver {} (which others it supports is unknown)",
                       io::format_version(release), drivers->own);
  return fmt::format("{}; amdgpu driver {} (supported: {} to {})", io::format_version(release), drivers->own,
                     drivers->oldest, drivers->newest);
}

std::string describe_host(const audit::HostView& host) {
  const std::string rocm = host.release.empty() ? "" : " and its ROCm " + io::format_version(host.release);
  return fmt::format("With this machine{} (counts only with --host)", rocm);
}

Rows headline(const audit::Report& report, bool lists_back_ends) {
  if (!report.was_read) return {{"Findings", describe_findings(report)}};
  Rows rows = {{"ROCm", describe_rocm(report)}};
  if (report.source.kind != audit::RocmSource::Kind::none)
    rows.push_back({"ROCm from", describe_source(report.source)});
  rows.push_back({"GPUs", describe_gpus(report.gpus, report.cuda_targets)});
  for (const audit::BackEnd& back_end : report.back_ends) {
    if (lists_back_ends) rows.push_back({"Back end", describe_back_end(back_end)});
  }
  const std::string reason = report.compatibility.reason();
  rows.push_back({"Platform", report.compatibility.tag.text() + (reason.empty() ? "" : ": " + reason)});
  const std::string unpacked = io::format_size(report.unpacked_size);
  rows.push_back({"Size", report.size == 0
                              ? unpacked
                              : fmt::format("{} ({} unpacked)", io::format_size(report.size), unpacked)});
  append(rows, download_rows(report.downloads));
  rows.push_back({"Findings", describe_findings(report)});
  return rows;
}

Rows rocm_rows(const audit::Report& report) {
  Rows rows = {{"Library", "Need", "Policy " + report.policy, "Size", "Package"}};
  for (const audit::Library& library : report.libraries) {
    if (!library.is_rocm) continue;
    const std::string size =
        library.path.empty() ? "not here" : io::format_size(library.size + library.data_size);
    rows.push_back({library.name, library.is_root ? "-" : library.describe_reach(), library.describe_action(),
                    size + (library.from_host ? " (this machine)" : ""), library.package});
  }
  return rows;
}

gpu::Targets all_targets(const audit::Report& report) {
  return gpu::in_order(keys_of(report.bytes_by_target()));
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

Rows download_rows(const std::vector<audit::Download>& downloads) {
  Rows rows;
  for (const audit::Download& download : downloads) {
    rows.push_back({rows.empty() ? "Downloads" : "",
                    fmt::format("{}: {} in {}", download.requirement, io::format_size(download.size),
                                io::count_of(download.wheels.size(),
                                             download.wheels[0].ends_with(".whl") ? "wheel" : "file"))});
  }
  return rows;
}

Json download_as_json(const audit::Download& download) {
  return {{"requirement", download.requirement},
          {"gpus", download.gpus},
          {"size", download.size},
          {"wheels", download.wheels}};
}

std::string downloads_as_text(const std::vector<audit::Download>& downloads) {
  return as_columns(download_rows(downloads));
}

}  // namespace rocwheel::report

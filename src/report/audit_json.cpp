#include <array>

#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

Json need_as_json(const audit::Library::Need& need) {
  return {{"library", need.library},
          {"link", to_string(need.link)},
          {"found_by", or_null(std::string(to_string(need.found_by)))},
          {"required", need.required}};
}

Json library_as_json(const audit::Library& library) {
  return {{"name", library.name},
          {"path", or_null(library.path)},
          {"rocm", library.is_rocm},
          {"root", library.is_root},
          {"reach", or_null(library.describe_reach())},
          {"action", library.describe_action()},
          {"rule", library.rule},
          {"package", or_null(library.package)},
          {"pip_package", or_null(library.pip)},
          {"size", library.size},
          {"data_size", library.data_size},
          {"needs", array_of(library.needs, need_as_json)},
          {"from_host", library.from_host}};
}

Json sizes_as_json(const std::map<gpu::Target, std::uint64_t>& bytes) {
  Json sizes = Json::object();
  for (const auto& [target, size] : bytes) sizes[target.id()] = size;
  return sizes;
}

Json coverage_as_json(const audit::Coverage& part) {
  return {{"name", part.name},
          {"kind", std::array{"binary", "data", "code objects"}.at(static_cast<std::size_t>(part.form))},
          {"own", part.own},
          {"binding", part.binding},
          {"bundles", part.bundles},
          {"compressed", part.compressed},
          {"targets", sizes_as_json(part.bytes)}};
}

Json source_as_json(const audit::RocmSource& source) {
  constexpr std::array kKinds = {"", "inside", "requirement", "install"};
  if (source.kind == audit::RocmSource::Kind::none) return {};
  return {{"kind", kKinds.at(static_cast<std::size_t>(source.kind))},
          {"provider", or_null(source.provider)},
          {"inferred", source.is_inferred}};
}

Json back_end_as_json(const audit::BackEnd& back_end) {
  constexpr std::array kVendors = {"none", "rocm", "cuda", "other"};
  return {{"files", back_end.files},
          {"vendor", kVendors.at(static_cast<std::size_t>(back_end.vendor))},
          {"release", or_null(io::format_version(back_end.release))},
          {"gpus", back_end.gpus ? Json(gpu::ids_of(*back_end.gpus)) : Json()},
          {"cuda_targets", back_end.cuda_targets}};
}

Json host_as_json(const std::optional<audit::HostView>& host) {
  if (!host) return {};
  return {{"release", or_null(io::format_version(host->release))},
          {"counts", host->counts},
          {"findings", array_of(host->findings, finding_as_json)}};
}

Json shaking_as_json(const std::optional<audit::ShakingEstimate>& shaking) {
  if (!shaking) return {};
  return {{"size", shaking->size ? Json(*shaking->size) : Json()},
          {"savings", array_of(shaking->savings, saving_as_json)}};
}

Json report_as_json(const audit::Report& report) {
  Json estimates = Json::object();
  for (const auto& [policy, size] : report.estimates) estimates[policy] = size ? Json(*size) : Json();
  const scan::Compatibility& platform = report.compatibility;
  Json driver;
  if (report.drivers)
    driver = {{"release", report.drivers->own},
              {"oldest", or_null(report.drivers->oldest)},
              {"newest", or_null(report.drivers->newest)}};
  return {{"artifact", report.artifact},
          {"policy", report.policy},
          {"ok", report.ok()},
          {"rocm",
           {{"release", or_null(io::format_version(report.release))},
            {"compiler_release", or_null(io::format_version(report.compiled_by.release))},
            {"driver", driver},
            {"source", source_as_json(report.source)}}},
          {"gpus", report.gpus ? Json(gpu::ids_of(*report.gpus)) : Json()},
          {"platform",
           {{"tag", platform.tag.text()},
            {"file", or_null(platform.forced_by_file)},
            {"symbol", or_null(platform.forced_by)}}},
          {"size",
           {{"packed", report.size},
            {"unpacked", report.unpacked_size},
            {"by_target", sizes_as_json(report.bytes_by_target())},
            {"estimates", estimates}}},
          {"libraries", array_of(report.libraries, library_as_json)},
          {"device_code", array_of(report.coverage, coverage_as_json)},
          {"cuda_targets", report.cuda_targets},
          {"back_ends", array_of(report.back_ends, back_end_as_json)},
          {"host", host_as_json(report.host)},
          {"findings", array_of(report.findings, finding_as_json)},
          {"downloads", array_of(report.downloads, download_as_json)},
          {"shaking", shaking_as_json(report.shaking)}};
}

}  // namespace

Json finding_as_json(const audit::Finding& finding) {
  return {{"code", finding.code.name},
          {"severity", to_string(finding.code.severity)},
          {"subject", finding.subject},
          {"message", finding.message},
          {"fix", finding.fix},
          {"details", finding.details},
          // Empty unless it stands for the same finding in several members.
          {"files", finding.files},
          {"from_host", finding.from_host}};
}

std::string audit_as_json(const Reports& reports) {
  return dump({{"artifacts", array_of(reports, report_as_json)}});
}

std::string why_as_json(const Reports& reports, const std::string& library) {
  Json list = Json::array();
  for (const audit::Report& report : reports) {
    Json chains = Json::array();
    for (const std::vector<std::size_t>& chain : audit::explain(report, library)) {
      chains.push_back(list_of(chain, [&](std::size_t index) { return report.libraries[index].name; }));
    }
    list.push_back({{"artifact", report.artifact}, {"chains", chains}});
    if (report.shaking) list.back()["kept_by"] = report.shaking->chain;
  }
  return dump({{"artifacts", list}});
}

}  // namespace rocwheel::report

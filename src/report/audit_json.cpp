#include <array>

#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

Json library_as_json(const audit::Library& library) {
  Json needs = Json::array();
  for (const audit::Library::Need& need : library.needs) {
    needs.push_back({{"library", need.library},
                     {"link", to_string(need.link)},
                     {"found_by", or_null(std::string(to_string(need.found_by)))},
                     {"required", need.required}});
  }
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
          {"needs", needs},
          {"from_host", library.from_host}};
}

Json sizes_as_json(const std::map<gpu::Target, std::uint64_t>& bytes) {
  Json sizes = Json::object();
  for (const auto& [target, size] : bytes) sizes[target.id()] = size;
  return sizes;
}

Json source_as_json(const audit::RocmSource& source) {
  constexpr std::array kKinds = {"", "inside", "requirement", "install"};
  if (source.kind == audit::RocmSource::Kind::none) return {};
  return {{"kind", kKinds.at(static_cast<std::size_t>(source.kind))},
          {"provider", or_null(source.provider)},
          {"inferred", source.is_inferred}};
}

Json back_ends_as_json(const std::vector<audit::BackEnd>& back_ends) {
  constexpr std::array kVendors = {"none", "rocm", "cuda", "other"};
  Json list = Json::array();
  for (const audit::BackEnd& back_end : back_ends) {
    list.push_back({{"files", back_end.files},
                    {"vendor", kVendors.at(static_cast<std::size_t>(back_end.vendor))},
                    {"release", or_null(io::format_version(back_end.release))},
                    {"gpus", back_end.gpus ? Json(gpu::ids_of(*back_end.gpus)) : Json()},
                    {"cuda_targets", back_end.cuda_targets}});
  }
  return list;
}

Json host_as_json(const std::optional<audit::HostView>& host) {
  if (!host) return {};
  return {{"release", or_null(io::format_version(host->release))},
          {"counts", host->counts},
          {"findings", findings_as_json(host->findings)}};
}

Json shaking_as_json(const std::optional<audit::ShakingEstimate>& shaking) {
  if (!shaking) return {};
  return {{"size", shaking->size ? Json(*shaking->size) : Json()},
          {"savings", savings_as_json(shaking->savings)}};
}

Json report_as_json(const audit::Report& report) {
  Json libraries = Json::array(), parts = Json::array(), estimates = Json::object();
  for (const audit::Library& library : report.libraries) libraries.push_back(library_as_json(library));
  for (const audit::Coverage& part : report.coverage) {
    parts.push_back(
        {{"name", part.name},
         {"kind", std::array{"binary", "data", "code objects"}.at(static_cast<std::size_t>(part.form))},
         {"own", part.own},
         {"binding", part.binding},
         {"bundles", part.bundles},
         {"compressed", part.compressed},
         {"targets", sizes_as_json(part.bytes)}});
  }
  for (const auto& [policy, size] : report.estimates) estimates[policy] = size ? Json(*size) : Json();
  const scan::Compatibility& platform = report.compatibility;
  Json driver;
  if (report.drivers)
    driver = {{"release", report.drivers->own},
              {"oldest", or_null(report.drivers->oldest)},
              {"newest", or_null(report.drivers->newest)}};
  return {{"artifact", report.artifact},
          {"policy", report.policy},
          {"ok", report.count(policy::Severity::error) == 0},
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
          {"libraries", libraries},
          {"device_code", parts},
          {"cuda_targets", report.cuda_targets},
          {"back_ends", back_ends_as_json(report.back_ends)},
          {"host", host_as_json(report.host)},
          {"findings", findings_as_json(report.findings)},
          {"downloads", downloads_as_json(report.downloads)},
          {"shaking", shaking_as_json(report.shaking)}};
}

}  // namespace

Json findings_as_json(const audit::Findings& findings) {
  Json list = Json::array();
  for (const audit::Finding& finding : findings) {
    list.push_back({{"code", finding.code.name},
                    {"severity", to_string(finding.code.severity)},
                    {"subject", finding.subject},
                    {"message", finding.message},
                    {"fix", finding.fix},
                    {"details", finding.details},
                    {"files", finding.files},
                    {"from_host", finding.from_host}});
  }
  return list;
}

std::string audit_as_json(const Reports& reports) {
  Json list = Json::array();
  for (const audit::Report& report : reports) list.push_back(report_as_json(report));
  return dump({{"artifacts", list}});
}

std::string why_as_json(const Reports& reports, const std::string& library) {
  Json list = Json::array();
  for (const audit::Report& report : reports) {
    Json chains = Json::array();
    for (const std::vector<std::size_t>& chain : audit::explain(report, library)) {
      Json& names = chains.emplace_back(Json::array());
      for (const std::size_t index : chain) names.push_back(report.libraries[index].name);
    }
    list.push_back({{"artifact", report.artifact}, {"chains", chains}});
    if (report.shaking) list.back()["kept_by"] = report.shaking->chain;
  }
  return dump({{"artifacts", list}});
}

}  // namespace rocwheel::report

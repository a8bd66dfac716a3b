#include "audit/report.hpp"

#include <deque>
#include <set>

#include "scan/back_ends.hpp"

namespace rocwheel::audit {
namespace {

Library describe(const policy::Policy& policy, const std::string& name, const policy::Decision& decision) {
  Library library{.name = name, .action = decision.action, .rule = decision.rule};
  const policy::Library* known = policy.find_library(name);
  library.is_rocm = known != nullptr ? known->is_rocm() : decision.is_rocm();
  if (known != nullptr) {
    library.package = known->package;
    library.pip = known->pip;
  }
  return library;
}

/// Lists what the shipped files lead to. It goes on through ROCm libraries that stay outside, since those are
/// needed all the same, but not through the system's.
class Lister {
 public:
  explicit Lister(const Examination& examination) : examination_(examination) {
    for (const scan::Node& node : examination.graph.nodes) {
      if (node.shipped) index_of(node.id);
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      for (const scan::Edge& edge : examination.graph.nodes[pending_.front()].edges) {
        if (!edge.target && !edge.required) continue;
        const std::size_t index = edge.target ? index_of(*edge.target) : index_of_missing(edge);
        libraries[by_node_.at(pending_.front())].needs.push_back(
            {index, edge.need.link, edge.found_by, edge.required});
      }
    }
  }

  std::vector<Library> libraries;

 private:
  std::size_t index_of(scan::NodeId id) {
    const auto [entry, is_new] = by_node_.try_emplace(id, libraries.size());
    if (!is_new) return entry->second;
    const scan::Node& node = examination_.graph.nodes[id];
    Library& library = libraries.emplace_back(describe(examination_.policy, node.name, node.decision));
    library.path = node.is_own() ? node.member : node.location.path;
    library.is_root = node.is_root;
    library.is_forwarder = node.is_forwarder();
    library.size = node.binary->source->size();
    for (const scan::DataFile& file : node.data_files()) library.data_size += file.content->size();
    library.is_own = node.is_own();
    library.module = node.module;
    if (!node.module.empty()) {  // Whatever library it is named after.
      library.is_rocm = false;
      library.package = library.pip = "";
    }
    if (node.is_own()) {
      library.rule = "in the artifact";
    } else if (!node.shipped && node.decision.action == policy::Action::vendor) {
      library.action = policy::Action::external;
      library.rule = "needed only by libraries that stay outside";
    }
    if (node.shipped || library.is_rocm) pending_.push_back(id);
    return entry->second;
  }

  std::size_t index_of_missing(const scan::Edge& edge) {
    const auto [entry, is_new] = by_name_.try_emplace(edge.need.name, libraries.size());
    if (is_new) libraries.push_back(describe(examination_.policy, edge.need.name, edge.decision));
    return entry->second;
  }

  const Examination& examination_;
  std::map<scan::NodeId, std::size_t> by_node_;
  std::map<std::string, std::size_t> by_name_;
  std::deque<scan::NodeId> pending_;
};

void mark_reach(std::vector<Library>& libraries) {
  std::set<std::size_t> linked, direct;
  std::vector<std::size_t> pending = list_root_indices(libraries);
  for (std::size_t next = 0; next < pending.size(); ++next) {
    const Library& from = libraries[pending[next]];
    for (const Library::Need& need : from.needs) {
      if (need.link == scan::Link::dlopen || need.link == scan::Link::companion ||
          libraries[need.library].is_root)
        continue;
      if (linked.insert(need.library).second) pending.push_back(need.library);
      if (from.is_own && !from.is_rocm) direct.insert(need.library);
    }
  }
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (!libraries[i].is_root)
      libraries[i].reach = linked.contains(i) ? Library::Reach::indirect : Library::Reach::hidden;
    if (direct.contains(i)) libraries[i].reach = Library::Reach::direct;
  }
}

RocmSource find_source(const policy::Policy& policy) {
  const policy::Rule* rule = policy.rule_for_group(policy::group::kRocm);
  if (rule == nullptr || rule->action != policy::Action::external) return {RocmSource::Kind::inside};
  if (rule->provider.empty()) return {RocmSource::Kind::install, "a ROCm install"};
  const policy::Provider& provider = policy.providers.at(rule->provider);
  return {provider.uses_host() ? RocmSource::Kind::install : RocmSource::Kind::requirement,
          provider.description.empty() ? rule->provider : provider.description};
}

/// The CUDA targets that all of these files have, of those that have any.
Strings common_cuda_targets(const scan::Graph& graph, const scan::LoadGroup& files) {
  std::optional<Strings> common;
  for (const scan::NodeId id : files) {
    const Strings targets = gpu::cuda_target_ids(graph.nodes[id].binary->device.fat_binaries);
    if (targets.empty() || !graph.nodes[id].is_own()) continue;
    if (!common) common = targets;
    std::erase_if(*common, [&](const std::string& target) { return !has(targets, target); });
  }
  return common.value_or(Strings{});
}

std::vector<BackEnd> list_back_ends(const scan::Graph& graph, const std::vector<Coverage>& coverage) {
  std::vector<BackEnd> back_ends;
  for (const scan::BackEnd& found : graph.back_ends) {
    BackEnd back_end{.vendor = found.vendor,
                     .release = found.release,
                     .cuda_targets = common_cuda_targets(graph, scan::list_reached(graph, found))};
    for (const scan::NodeId id : found.roots) back_end.files.push_back(graph.nodes[id].member);
    if (found.vendor == scan::BackEnd::Vendor::rocm)
      back_end.gpus = common_gpus_with(coverage, back_ends.size());
    back_ends.push_back(std::move(back_end));
  }
  return back_ends;
}

std::vector<Library> list_libraries(const Examination& examination) {
  std::vector<Library> libraries = Lister(examination).libraries;
  mark_reach(libraries);
  return libraries;
}

}  // namespace

std::vector<std::size_t> list_root_indices(const std::vector<Library>& libraries) {
  return list_where(list_indices(libraries.size()), [&](std::size_t i) { return libraries[i].is_root; });
}

std::size_t Report::count(policy::Severity severity) const {
  return static_cast<std::size_t>(
      std::ranges::count(findings, severity, [](const Finding& finding) { return finding.code.severity; }));
}

std::map<gpu::Target, std::uint64_t> Report::bytes_by_target() const {
  std::map<gpu::Target, std::uint64_t> totals;
  for (const Coverage& part : coverage) {
    for (const auto& [target, bytes] : part.bytes) totals[target] += bytes;
  }
  return totals;
}

Report make_report(const Examination& examination, scan::Compatibility compatibility) {
  Report report{.artifact = io::file_name(io::normal_path(examination.artifact.path)),
                .policy = examination.policy.name,
                .architecture = examination.graph.architecture,
                .size = examination.artifact.stored_size,
                .unpacked_size = examination.artifact.unpacked_size()};
  if (report.artifact.empty()) report.artifact = examination.artifact.name();
  report.path = examination.artifact.path;
  report.release = examination.graph.release;
  if (!examination.graph.is_windows()) report.drivers = policy::releases().drivers_for(report.release);
  report.compatibility = std::move(compatibility);
  report.libraries = list_libraries(examination);
  report.coverage = list_coverage(examination.graph);
  report.gpus = common_gpus(report.coverage);
  report.findings = examine(examination);
  const scan::Graph& graph = examination.graph;
  report.uses_rocm =
      may_use_rocm(graph, examination.policy) || std::ranges::any_of(report.libraries, &Library::is_rocm);
  if (graph.built_for.release == graph.release) report.release_evidence = graph.built_for.evidence;
  report.compiled_by = graph.compiled_by;
  if (report.uses_rocm && examination.question == Question::finished)
    report.source = find_source(examination.policy);
  report.back_ends = list_back_ends(graph, report.coverage);
  report.cuda_targets = common_cuda_targets(graph, scan::list_core(graph));
  return report;
}

void add_host_view(const Examination& with_host, bool counts, Report& report) {
  HostView view{.counts = counts};
  for (const scan::Node& node : with_host.graph.nodes) {
    if (node.decision.is_rocm() && node.install && view.release.empty()) view.release = node.install->release;
  }
  std::vector<Library> libraries = list_libraries(with_host);
  for (Library& library : libraries) {
    const bool is_indirect = !has(report.libraries, library.name, &Library::name);
    library.from_host = !library.is_own && (is_indirect || !library.path.empty());
  }
  report.libraries = std::move(libraries);
  for (Finding finding : examine(with_host)) {
    const auto is_same = [&](const Finding& known) {
      return known.code == finding.code && known.subject == finding.subject;
    };
    if (std::ranges::any_of(report.findings, is_same)) continue;
    finding.from_host = true;
    view.findings.push_back(std::move(finding));
  }
  if (counts) append(report.findings, std::exchange(view.findings, {}));
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) { return finding.code.severity; });
  report.host = std::move(view);
}

std::vector<std::vector<std::size_t>> explain(const Report& report, const std::string& pattern) {
  std::vector<std::vector<std::size_t>> chains;
  const auto is_goal = [&](std::size_t index) {
    const Library& library = report.libraries[index];
    return policy::pattern_covers(pattern, library.name) || io::lower(pattern) == library.package;
  };
  for (const std::size_t root : list_root_indices(report.libraries)) {
    // One chain for each library that asks for the goal.
    std::map<std::size_t, std::vector<std::size_t>> ways = {{root, {root}}};
    if (is_goal(root)) chains.push_back({root});
    for (std::deque<std::size_t> pending = {root}; !pending.empty(); pending.pop_front()) {
      for (const Library::Need& need : report.libraries[pending.front()].needs) {
        std::vector<std::size_t> way = ways.at(pending.front());
        if (has(way, need.library)) continue;
        way.push_back(need.library);
        if (is_goal(need.library)) add_once(chains, way);
        if (ways.emplace(need.library, way).second) pending.push_back(need.library);
      }
    }
  }
  return chains;
}

}  // namespace rocwheel::audit

#include "rocwheel/audit/report.hpp"

#include <deque>
#include <set>
#include <utility>

#include "checks.hpp"
#include "rocwheel/io/path.hpp"
#include "scan/load_groups.hpp"

namespace rocwheel::audit {
namespace {

Library describe(const policy::Policy& policy, const std::string& name, const policy::Decision& decision) {
  Library library{.name = name, .action = std::string(to_string(decision.action)), .rule = decision.rule};
  const policy::Library* known = policy.find_library(name);
  library.is_rocm = known != nullptr ? known->is_rocm() : decision.is_rocm();
  library.treatment = decision.action;
  library.is_system = decision.action == policy::Action::system;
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
  explicit Lister(const Examination& subject) : subject_(subject) {
    for (scan::NodeId id = 0; id < subject.graph.nodes.size(); ++id) {
      if (subject.graph.nodes[id].shipped) index_of(id);
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      for (const scan::Edge& edge : subject.graph.nodes[pending_.front()].edges) {
        if (!edge.target && !edge.required) continue;
        const std::size_t index = edge.target ? index_of(*edge.target) : index_of_missing(edge);
        libraries[by_node_.at(pending_.front())].needs.push_back(
            {.library = index,
             .link = std::string(to_string(edge.need.link)),
             .how = edge.how,
             .required = edge.required,
             .kind = edge.need.link});
      }
    }
  }

  std::vector<Library> libraries;

 private:
  std::size_t index_of(scan::NodeId id) {
    const auto [entry, is_new] = by_node_.try_emplace(id, libraries.size());
    if (!is_new) return entry->second;
    const scan::Node& node = subject_.graph.nodes[id];
    Library& library = libraries.emplace_back(describe(subject_.policy, node.name, node.decision));
    library.path = node.is_own() ? node.member : node.location.path;
    library.is_root = node.is_root;
    library.is_forwarder = node.is_forwarder();
    library.size = node.binary->source->size();
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& file : set.files) library.data_size += file.content->size();
    }
    library.is_own = node.is_own();
    library.module = node.module;
    if (!node.module.empty()) {  // Whatever library it is named after.
      library.is_rocm = false;
      library.package = library.pip = "";
    }
    if (node.is_own()) {
      library.action = "own";
      library.rule = "in the artifact";
      library.is_system = false;
    } else if (!node.shipped && node.decision.action == policy::Action::vendor) {
      library.action = "external";
      library.treatment = policy::Action::external;
      library.rule = "needed only by libraries that stay outside";
    }
    if (node.shipped || library.is_rocm) pending_.push_back(id);
    return entry->second;
  }

  std::size_t index_of_missing(const scan::Edge& edge) {
    const auto [entry, is_new] = by_name_.try_emplace(edge.need.name, libraries.size());
    if (is_new) libraries.push_back(describe(subject_.policy, edge.need.name, edge.decision));
    return entry->second;
  }

  const Examination& subject_;
  std::map<scan::NodeId, std::size_t> by_node_;
  std::map<std::string, std::size_t> by_name_;
  std::deque<scan::NodeId> pending_;
};

void mark_reach(std::vector<Library>& libraries) {
  std::set<std::size_t> linked, direct;
  std::deque<std::size_t> pending;
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (libraries[i].is_root) pending.push_back(i);
  }
  for (; !pending.empty(); pending.pop_front()) {
    const Library& from = libraries[pending.front()];
    for (const Library::Need& need : from.needs) {
      if (need.kind == scan::Link::dlopen || need.kind == scan::Link::companion ||
          libraries[need.library].is_root)
        continue;
      if (linked.insert(need.library).second) pending.push_back(need.library);
      if (from.is_own && !from.is_rocm) direct.insert(need.library);
    }
  }
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (!libraries[i].is_root) libraries[i].reach = linked.contains(i) ? "indirect" : "hidden";
    if (direct.contains(i)) libraries[i].reach = "direct";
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
    const Strings& targets = graph.nodes[id].binary->device.cuda_targets;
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

std::vector<Library> list_libraries(const Examination& subject) {
  std::vector<Library> libraries = Lister(subject).libraries;
  mark_reach(libraries);
  return libraries;
}

}  // namespace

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

Report make_report(const Examination& subject, scan::Compatibility compatibility) {
  Report report{.artifact = io::file_name(io::normal_path(subject.artifact.path)),
                .policy = subject.policy.name,
                .architecture = subject.graph.architecture,
                .size = subject.artifact.stored_size};
  if (report.artifact.empty()) report.artifact = subject.artifact.name();
  for (const archive::Member& member : subject.artifact.members)
    report.unpacked_size += member.content->size();
  report.path = subject.artifact.path;
  report.release = subject.graph.release;
  report.drivers = policy::releases().drivers_for(report.release);
  report.compatibility = std::move(compatibility);
  report.libraries = list_libraries(subject);
  report.coverage = list_coverage(subject.graph);
  report.gpus = common_gpus(report.coverage);
  report.findings = examine(subject);
  const scan::Graph& graph = subject.graph;
  report.uses_rocm =
      uses_rocm(subject) || std::ranges::any_of(report.libraries, &Library::is_rocm) ||
      std::ranges::any_of(graph.nodes, [](const scan::Node& node) { return !node.mentions.empty(); });
  if (graph.built_for.release == graph.release) report.release_evidence = graph.built_for.evidence;
  report.compiled_by = graph.compiled_by;
  if (report.uses_rocm && subject.question == Question::finished) report.source = find_source(subject.policy);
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
    const bool is_indirect =
        std::ranges::find(report.libraries, library.name, &Library::name) == report.libraries.end();
    library.from_host = !library.is_own && (is_indirect || !library.path.empty());
  }
  report.libraries = std::move(libraries);
  for (Finding finding : examine(with_host)) {
    if (std::ranges::find(report.findings, finding.message, &Finding::message) != report.findings.end())
      continue;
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
  for (std::size_t root = 0; root < report.libraries.size(); ++root) {
    if (!report.libraries[root].is_root) continue;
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

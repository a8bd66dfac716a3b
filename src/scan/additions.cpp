// The libraries that the user adds. A pattern that covers a library in the graph has already changed its
// fate. Any other names a new one.

#include <filesystem>

#include "io/files.hpp"
#include "scan/loader/walk.hpp"

namespace rocwheel::scan {
namespace {

bool is_file_name(const std::string& pattern) {
  return (io::contains(pattern, ".so") || policy::is_windows_name(pattern)) && !io::is_glob(pattern);
}

/// Returns the stems of the libraries in the graph that `pattern` covers.
std::set<std::string> include_known(Survey& survey, const std::string& pattern) {
  Graph& graph = survey.builder.graph();
  std::set<std::string> stems;
  for (const Node& node : graph.nodes) {
    const policy::LibraryQuery subject{node.name, node.is_own() ? "" : node.location.path};
    if (node.decision.action != policy::Action::vendor || !survey.context.policy.covers(pattern, subject))
      continue;
    stems.insert(policy::stem_of(node.name));
    // A system library's name must go on meaning the system's copy to the rest of the process.
    const bool by_name =
        !io::is_glob(pattern) && !survey.context.loader.is_system(node.name) && !node.is_own();
    const bool is_other_name = by_name && is_file_name(pattern) && !io::has_folder(pattern);
    graph.included.push_back({.need = {is_other_name ? pattern : node.name, Link::included},
                              .decision = node.decision,
                              .required = by_name,
                              .target = node.id});
  }
  return stems;
}

/// One of the artifact's binaries for each way of searching that they have, in the order of their paths.
std::vector<Loaded> list_requesters(const Graph& graph) {
  std::map<Location, NodeId> by_path;
  for (const NodeId id : graph.ids_where(&Node::is_own)) by_path[graph.nodes[id].location] = id;
  std::set<std::pair<Location, Strings>> ways;
  std::vector<Loaded> requesters;
  for (const auto& [location, id] : by_path) {
    const Binary* binary = graph.nodes[id].binary.get();
    if (ways.emplace(folder_of(location), binary->search_path()).second)
      requesters.push_back({.node = id, .binary = binary, .origin = folder_of(location)});
  }
  return requesters;
}

/// The first whose own search path has the library, else the first that finds it at all.
const Loaded& choose_requester(Survey& survey, const std::vector<Loaded>& requesters,
                               const std::string& name) {
  const Loaded* fallback = nullptr;
  for (const Loaded& requester : requesters) {
    Edge trial{.need = {name, Link::included}, .decision = survey.builder.decide(name)};
    if (!survey.finder.find(requester, trial)) continue;
    if (trial.found_by == SearchRule::rpath || trial.found_by == SearchRule::runpath) return requester;
    if (fallback == nullptr) fallback = &requester;
  }
  return fallback != nullptr ? *fallback : requesters.front();
}

/// The files that `pattern` stands for, from any of the requesters.
Strings names_included(const Process& process, const std::vector<Loaded>& requesters,
                       const std::string& pattern) {
  const Survey& survey = process.survey();
  if (io::has_folder(pattern) && survey.context.tree.host().is_file(pattern))
    return {io::absolute_path(pattern)};
  if (is_file_name(pattern)) return {pattern};
  Strings globs = {pattern};
  append(globs, survey.context.loader.spell(pattern));
  for (const std::string& glob : globs) {
    Strings names;
    for (const Loaded& requester : requesters) append(names, process.match(requester, glob));
    if (!names.empty()) return names;
  }
  return {};
}

/// A program or library among the files that the user adds is repaired as the artifact's own are.
void add_binary(Survey& survey, DataFile& file) {
  Tree& tree = survey.context.tree;
  const Graph& graph = survey.builder.graph();
  if (!elf::has_magic(file.content->peek(0, 4)) ||
      architecture_by_header(*file.content) != graph.architecture)
    return;
  const Location path{Space::host, std::filesystem::absolute(file.content->name()).generic_string()};
  const Location real = tree.resolve(path).value_or(path);
  const std::shared_ptr<const Binary> binary = tree.binary_at(real);
  if (!binary || binary->needs.empty()) return;

  const NodeId id = survey.builder.node_for({path, real, binary}, file.path);
  Node& node = survey.builder.node(id);
  file.is_binary = true;
  node.destinations.push_back(file.path);
  if (node.destinations.size() > 1) return;
  node.companion_path = io::file_name(file.path);
  node.decision.action = policy::Action::vendor;
  node.decision.rule = "added as " + file.path;
  survey.builder.graph().included.push_back(
      {.need = {node.name, Link::included}, .decision = node.decision, .required = false, .target = id});

  Process process(survey);
  process.load(id, folder_of(binary->is_program ? real : path), nullptr);
  finish_loading(process, 0);
}

}  // namespace

void follow_includes(Survey& survey) {
  Graph& graph = survey.builder.graph();
  if (graph.nodes.empty() && survey.context.options.architecture.empty()) return;
  // A wheel with no binary opens its libraries through the interpreter, which has no search path.
  const Binary interpreter{.source = io::from_bytes(survey.context.artifact.path, "")};
  const std::vector<Loaded> requesters =
      graph.nodes.empty() ? std::vector{Loaded{.binary = &interpreter}} : list_requesters(graph);
  for (const std::string& pattern : survey.context.policy.include) {
    std::set<std::string> stems = include_known(survey, pattern);
    if (!stems.empty() && !io::is_glob(pattern)) continue;
    Process process(survey);
    for (const std::string& name : names_included(process, requesters, pattern)) {
      if (!stems.insert(policy::stem_of(name)).second) continue;
      const std::size_t first = process.files().size();
      Edge edge = process.resolve(choose_requester(survey, requesters, name),
                                  {.need = {name, Link::included}, .required = false});
      finish_loading(process, first);
      edge.required = true;  // It is opened under this name.
      if (edge.target && edge.decision.action == policy::Action::vendor)
        graph.included.push_back(std::move(edge));
    }
  }
}

void follow_added_binaries(Survey& survey, std::vector<DataSet>& added) {
  for (DataSet& set : added) {
    for (DataFile& file : set.files) add_binary(survey, file);
  }
}

}  // namespace rocwheel::scan

#include "scan/loader/process.hpp"

#include "io/interrupt.hpp"

namespace rocwheel::scan {
namespace {

/// 0 for a name without one.
unsigned major_in_name(const std::string& name) {
  const std::size_t at = name.find(".so.");
  const io::Version version =
      at == std::string::npos ? io::Version{} : io::parse_version(name.substr(at + 4));
  return version.empty() ? 0 : version[0];
}

/// Spack makes a library's whole path its SONAME. The link that has only the major tells what that was
/// before.
std::string recover_soname(const Tree& tree, const Found& found) {
  if (io::is_plain_name(found.binary->soname)) return found.binary->soname;
  std::string name = io::file_name(found.path.path);
  const std::string link = fmt::format("{}.so.{}", name.substr(0, name.find(".so.")), major_in_name(name));
  return tree.resolve(folder_of(found.path) / link) == found.real ? link : name;
}

}  // namespace

Strings Process::match(const Loaded& requester, const std::string& pattern) const {
  GraphBuilder& builder = survey_.builder;
  const Strings names = survey_.finder.match(requester, pattern, builder.decide(pattern));
  const auto is_for_other_hip = [&](const std::string& name) {
    const auto is_rival = [&](const std::string& other) {
      return other != name && policy::stem_of(other) == policy::stem_of(name);
    };
    if (std::ranges::none_of(names, is_rival)) return false;
    Edge trial{.need = {name, Link::included}, .decision = builder.decide(name)};
    const std::optional<Found> found = survey_.finder.find(requester, trial);
    const unsigned wanted = found ? builder.wanted_hip_major(found->real) : 0;
    if (wanted == 0) return false;
    if (trial.decision.library != nullptr) {
      const std::vector<unsigned> majors = majors_of(*trial.decision.library, name);
      if (!majors.empty()) return !has(majors, wanted);
    }
    const unsigned major = builder.hip_major_of(found->binary->soname, *found->binary);
    return major != 0 && major != wanted;
  };
  // The link that has no version says which one a linker takes.
  std::set<std::tuple<bool, std::string, bool, std::int64_t, std::string>> ranked;
  for (const std::string& name : names) {
    ranked.emplace(is_for_other_hip(name), policy::stem_of(name), !name.ends_with(".so"),
                   -std::int64_t{major_in_name(name)}, name);
  }
  return list_of(ranked, [](const auto& entry) { return std::get<4>(entry); });
}

const Loaded* Process::find_loaded(const std::string& name) const {
  const auto known = by_name_.find(survey_.context.loader.fold(name));
  return known == by_name_.end() ? nullptr : known->second;
}

const Loaded* Process::find_same_stem(const std::string& name) const {
  const std::string stem = policy::stem_of(name);
  return find_where(files_, [&](const Loaded& file) {
    return policy::stem_of(survey_.builder.node(file.node).name) == stem;
  });
}

std::size_t Process::inherited_search_below(const Loaded* parent, const Location& origin,
                                            const Binary& binary) {
  const auto number = [&](std::size_t above, const Location& folder, Strings entries) {
    auto& known = survey_.inherited_searches;
    return known.try_emplace({above, folder, std::move(entries)}, known.size() + 1).first->second;
  };
  if (parent == nullptr) return number(0, origin, {binary.is_program ? "program" : "library"});
  const Binary& above = *parent->binary;
  const bool adds_nothing = !above.rpath && !above.runpath;
  const Loaded* grandparent = parent->parent;
  const bool repeats = grandparent != nullptr && grandparent->origin == parent->origin &&
                       grandparent->binary->rpath == above.rpath &&
                       grandparent->binary->runpath == above.runpath;
  if (adds_nothing || repeats) return parent->inherited_search;
  return number(parent->inherited_search, parent->origin,
                {above.rpath.value_or(""), above.runpath.value_or("")});
}

const Loaded& Process::load(NodeId node, const Location& origin, const Loaded* parent) {
  const auto [entry, is_new] = by_node_.try_emplace(node);
  if (!is_new) return *entry->second;
  const Binary& binary = *survey_.builder.node(node).binary;
  const Loaded& file =
      files_.emplace_back(Loaded{.node = node,
                                 .binary = &binary,
                                 .origin = origin,
                                 .parent = parent,
                                 .depth = parent == nullptr ? 0 : parent->depth + 1,
                                 .inherited_search = inherited_search_below(parent, origin, binary)});
  entry->second = &file;
  io::check_limit(survey_.context.options.limits, io::kDepthLimit, binary.source->name(), file.depth);
  for (const std::string& name : survey_.context.loader.names_of(survey_.builder.node(node)))
    by_name_.emplace(name, &file);
  survey_.loaded_anywhere.insert(node);
  return file;
}

/// Does again what an earlier process did for this need. False if the result could be another here.
bool Process::repeat(const Loaded& file, const Survey::Binding& binding) {
  if (const auto loaded = by_name_.find(binding.name); loaded != by_name_.end())
    return binding.target == loaded->second->node;
  if (!binding.searched) return false;
  if (binding.target) by_name_.emplace(binding.name, &load(*binding.target, binding.origin, &file));
  return true;
}

void Process::link(const Loaded& file) {
  io::throw_if_interrupted();
  const std::vector<Need>& needs = file.binary->needs;
  std::vector<Survey::Binding>& bindings = survey_.bindings[{file.node, file.origin, file.inherited_search}];
  bindings.resize(needs.size());
  const Node& node = survey_.builder.node(file.node);
  const bool is_sites = !node.is_own() && node.decision.cause == policy::Cause::host_driver;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    // The ROCm that this machine's MPI was built for says nothing of the artifact, or of the user's MPI.
    if (is_sites && survey_.builder.decide(needs[i].name).is_rocm()) continue;
    if (!bindings[i].name.empty() && repeat(file, bindings[i])) continue;
    const std::size_t loaded_before = files_.size();
    Edge edge = resolve(file, {.need = needs[i], .required = !needs[i].optional});
    const bool brought_in = files_.size() > loaded_before;
    bindings[i] = {.name = survey_.context.loader.fold(needs[i].name),
                   .target = edge.target,
                   .origin = brought_in ? files_.back().origin : Location{},
                   .searched = brought_in || !edge.target};
    survey_.builder.record(file.node, std::move(edge));
  }
}

const Loaded* Process::search(const Loaded& requester, Edge& edge) {
  const std::string name = edge.need.name;
  const bool opened = edge.need.link == Link::dlopen;
  const bool is_included_name = edge.need.link == Link::included && !io::contains(name, "/");
  Strings candidates;
  if ((opened || is_included_name) && survey_.finder.completes_name(name)) {
    // The first place that has the library decides, with or without the link that has this name.
    candidates = match(requester, name + "*");
    std::erase_if(candidates, [&](const std::string& other) {
      return other != name && !io::matches_glob(name + ".[0-9]*", other);
    });
  }
  add_once(candidates, name);
  for (const std::string& candidate : candidates) {
    edge.need.name = candidate;
    const std::optional<Found> found = survey_.finder.find(requester, edge);
    edge.need.name = name;
    if (!found) continue;
    const std::string& soname = found->binary->soname;
    std::string known_as = (opened || candidate != name) && !soname.empty() ? soname : name;
    if (edge.need.link != Link::included && is_build_path(known_as))
      known_as = recover_soname(survey_.context.tree, *found);
    const NodeId id = survey_.builder.node_for(*found, known_as);
    const Loaded& file = load(id, folder_of(found->path), &requester);
    by_name_.emplace(survey_.context.loader.fold(name), &file);
    return &file;
  }
  return nullptr;
}

Edge Process::resolve(const Loaded& requester, Edge edge) {
  io::throw_if_interrupted();
  io::check_limit(survey_.context.options.limits, io::kGraphLimit, requester.binary->source->name(),
                  ++survey_.edges_resolved);
  edge.decision = survey_.builder.decide(edge.need.name);
  if (edge.need.link == Link::included || edge.decision.action == policy::Action::system ||
      !survey_.builder.graph().is_left_alone(survey_.builder.node(requester.node)))
    return bind(requester, std::move(edge));

  // Another vendor's back end gets what the artifact holds. The rest is between it and the user's machine.
  if (survey_.finder.holds(edge.need.name)) edge = bind(requester, std::move(edge));
  edge.required = false;
  edge.decision = {.action = policy::Action::external,
                   .rule = "another vendor's back end is left as it is",
                   .group = edge.decision.group,
                   .library = edge.decision.library,
                   .cause = policy::Cause::other_back_end};
  return edge;
}

Edge Process::bind(const Loaded& requester, Edge edge) {
  const std::string name = edge.need.name;
  const bool opened = edge.need.link == Link::dlopen;
  const bool is_system = edge.decision.action == policy::Action::system;
  // What a library may open from the user's machine is not ours to follow.
  if (opened && (is_system || edge.decision.group == policy::group::kHost)) return edge;
  if (is_system && !survey_.context.loader.finds_system_libraries()) return edge;

  const Loaded* target = find_loaded(name);
  // A second name for a loaded library must reach that same file, whatever the host has under the name.
  if (target == nullptr && opened && survey_.finder.completes_name(name)) target = find_same_stem(name);
  if (target != nullptr) {
    edge.found_by = SearchRule::already_loaded;
  } else {
    target = search(requester, edge);
  }
  if (target == nullptr) return edge;
  edge.target = target->node;
  const bool is_linked = !opened && edge.need.link != Link::included;
  const Node& found = survey_.builder.node(target->node);
  edge.decision =
      is_linked ? survey_.builder.decide(is_build_path(name) ? found.name : name, found.id) : found.decision;
  return edge;
}

}  // namespace rocwheel::scan

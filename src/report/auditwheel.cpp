#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

/// The libraries that a repair would vendor, with where they are; "" if they were not found.
std::map<std::string, std::string> list_external(const scan::Graph& graph) {
  std::map<std::string, std::string> libraries;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const scan::Node* target = graph.target_of(edge);
    if (edge.decision.action != policy::Action::vendor || (target != nullptr && target->is_own())) return;
    libraries[edge.need.name] = target != nullptr ? target->location.path : "";
  });
  return libraries;
}

std::string overall_tag(const scan::Graph& graph, const scan::Compatibility& found, bool check_isa) {
  const bool plain = !list_external(graph).empty() || (check_isa && found.isa_level != 0);
  return plain && graph.format == scan::Format::elf ? "linux_" + graph.architecture : found.tag.text();
}

Json list_upgrades(const scan::Graph& graph, const scan::Compatibility& found, const std::string& overall) {
  const policy::Platforms& facts = policy::platforms();
  Json upgrades = Json::object();
  const auto first = facts.architectures.find(graph.architecture);
  if (graph.libc != "glibc" || first == facts.architectures.end()) return upgrades;
  const policy::PlatformTag reached = policy::parse_platform_tag(overall);
  for (const unsigned minor : facts.tags) {
    const policy::PlatformTag tag{"manylinux", {2, minor}, graph.architecture};
    if (minor < first->second || (!reached.version.empty() && tag.version >= reached.version)) continue;
    Strings libraries = keys_of(list_external(graph));
    graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
      if (facts.libraries.contains(edge.need.name) && facts.libraries.at(edge.need.name) > minor)
        add_once(libraries, edge.need.name);
    });
    std::ranges::sort(libraries);
    Json entry = Json::object();
    if (!libraries.empty()) entry["libs_to_eliminate"] = libraries;
    for (const auto& [library, symbols] : found.risky_symbols) {
      for (const auto& [symbol, since] : symbols) {
        if (since == 0 || since > minor) entry["blacklisted_symbols"][library].push_back(symbol);
      }
    }
    if (!entry.empty()) upgrades[tag.text()] = entry;
  }
  return upgrades;
}

}  // namespace

std::string show_as_text(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa) {
  std::string text = io::printable(fmt::format("{} is consistent with the following platform tag: \"{}\".",
                                               wheel, overall_tag(graph, found, check_isa))) +
                     "\n";
  Rows versions, external;
  for (const auto& [library, names] : found.versions) versions.push_back({library, io::join(names, " ")});
  for (const auto& [name, path] : list_external(graph))
    external.push_back({name, path.empty() ? "not found" : path});
  if (!versions.empty()) text += "\nSymbol versions that it needs from the system:\n" + as_columns(versions);
  if (!found.reason().empty())
    text += "\n" +
            io::printable(fmt::format("The best tag after a repair is {}, because {}.", found.tag.text(),
                                      found.reason())) +
            "\n";
  if (check_isa && found.isa_level != 0)
    text += io::printable(fmt::format("{} needs an x86-64-v{} CPU.", found.isa_file, found.isa_level)) + "\n";
  if (!external.empty()) text += "\nLibraries that a repair would vendor:\n" + as_columns(external);
  return text;
}

std::string show_as_json(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa) {
  Json external = Json::object(), versions = Json::object();
  for (const auto& [name, path] : list_external(graph)) external[name] = or_null(path);
  std::map<std::string, Strings> needed;
  graph.for_each_shipped_edge([&](const scan::Node& node, const scan::Edge& edge) {
    if (!node.is_own() || io::matches_any(policy::platforms().loaders, edge.need.name)) return;
    for (const std::string& version : edge.need.versions) add_once(needed[edge.need.name], version);
  });
  for (auto& [library, names] : needed) {
    std::ranges::sort(names);
    versions[library] = names;
  }
  const auto uses = [&](const std::string& prefix) {
    return std::ranges::any_of(found.unportable_symbols,
                               [&](const std::string& name) { return name.starts_with(prefix); });
  };
  const std::string overall = overall_tag(graph, found, check_isa);
  return dump({{"version", 1},
               {"wheel", wheel},
               {"pure", false},
               {"overall_tag", overall},
               {"sym_tag", found.versions_tag.text()},
               {"pyfpe", uses("PyFPE_")},
               {"ucs2", uses("PyUnicodeUCS2_")},
               {"unsupported_isa", check_isa && found.isa_level != 0},
               {"versioned_symbols", versions},
               {"external_libs", external},
               {"policy_upgrades", list_upgrades(graph, found, overall)}});
}

std::string show_error_as_json(const std::string& wheel, const std::string& error, bool pure) {
  return dump(pure ? Json{{"version", 1}, {"wheel", wheel}, {"pure", true}}
                   : Json{{"version", 1}, {"wheel", wheel}, {"error", error}});
}

std::string lddtree_as_json(const std::string& folder, const scan::Graph& graph) {
  const auto path_of = [&](const scan::Node& node) {
    return node.is_own() ? io::join_path(folder, node.member) : node.location.path;
  };
  const auto needed_by = [](const scan::Node& node) {
    return list_of(node.binary->needs, &scan::Need::name);
  };
  Json libraries = Json::object();
  for (const scan::Node& node : graph.nodes) {
    for (const scan::Edge& edge : node.edges) {
      if (libraries.contains(edge.need.name)) continue;
      const scan::Node* target = graph.target_of(edge);
      const Json path = target != nullptr ? Json(path_of(*target)) : Json();
      libraries[edge.need.name] = {{"soname", edge.need.name},
                                   {"path", path},
                                   {"realpath", path},
                                   {"needed", target != nullptr ? needed_by(*target) : Strings{}},
                                   {"found_by", or_null(std::string(to_string(edge.found_by)))}};
    }
  }
  const scan::Node& root = graph.nodes.at(0);
  const Strings search_path = root.binary->search_path();
  const auto interpreter =
      graph.format == scan::Format::elf ? elf::File(root.binary->source).linkage().interpreter : std::nullopt;
  return dump({{"interpreter", or_null(interpreter.value_or(""))},
               {"libc", or_null(root.binary->libc)},
               {"path", path_of(root)},
               {"realpath", path_of(root)},
               {"needed", needed_by(root)},
               {"rpath", root.binary->runpath ? Strings{} : search_path},
               {"runpath", root.binary->runpath ? search_path : Strings{}},
               {"libraries", libraries}});
}

}  // namespace rocwheel::report

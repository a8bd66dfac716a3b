#include "sets/place/chooser.hpp"

#include <nlohmann/json.hpp>

#include "audit/targets.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

/// Lists what the system's loader would miss, or take from the wrong device wheel, if the search paths did
/// not lead to the right folders.
class CrossWheelLinks {
 public:
  explicit CrossWheelLinks(const Chooser& chooser) : chooser_(chooser), graph_(chooser.graph) {
    for (const plan::Binary& binary : chooser.plan.binaries) paths_[binary.node] = binary.path;
    for (const scan::Node& node : graph_.nodes) {
      if (node.is_own() && !node.binary->is_program) add_all_from(node.id);
    }
    for (const scan::Edge& edge : graph_.included) {
      if (edge.target) add_all_from(*edge.target);
    }
  }

  /// From site-packages, dependencies first.
  [[nodiscard]] Strings in_load_order() const {
    const auto is_linked = [&](const scan::Edge& edge) {
      return leads_to_library(edge) && edge.need.link == scan::Link::needed;
    };
    Strings paths;
    for (const scan::NodeId target : targets_) {
      for (const scan::NodeId id : graph_.closure(target, is_linked)) {
        if (targets_.contains(id)) add_once(paths, chooser_.artifact.installed_path(paths_.at(id)));
      }
    }
    append(paths, forwarders_);
    return paths;
  }

 private:
  [[nodiscard]] bool leads_to_library(const scan::Edge& edge) const {
    return graph_.ships(edge) && paths_.contains(*edge.target);
  }

  [[nodiscard]] bool crosses(const std::string& from, const std::string& to) const {
    return chooser_.layout.holds(from) != chooser_.layout.holds(to);
  }

  void add_all_from(scan::NodeId root) {
    if (!paths_.contains(root)) return;
    for (const scan::NodeId id :
         graph_.closure(root, [&](const auto& edge) { return leads_to_library(edge); })) {
      for (const scan::Edge& edge : graph_.nodes[id].edges) {
        if (leads_to_library(edge) && edge.need.link != scan::Link::companion)
          add_edge(id, edge, *edge.target);
      }
    }
  }

  void add_edge(scan::NodeId from, const scan::Edge& edge, scan::NodeId to) {
    if (!crosses(paths_.at(from), paths_.at(to))) return;
    targets_.insert(to);
    for (const plan::Forwarder& forwarder : chooser_.plan.forwarders) {
      if (chooser_.layout.holds(forwarder.path) && io::file_name(forwarder.path) == edge.need.name)
        add_once(forwarders_, forwarder.path);
    }
  }

  const Chooser& chooser_;
  const scan::Graph& graph_;
  std::map<scan::NodeId, std::string> paths_;
  std::set<scan::NodeId> targets_;
  Strings forwarders_;
};

nlohmann::json describe_folder(const WheelFolder& folder, const scan::Graph& graph) {
  Strings markers;
  for (std::size_t part = 0; part < folder.parts.size(); ++part) markers.push_back(folder.marker(part));
  return {{"label", folder.device.label},
          {"pin", folder.pin()},
          {"folder", folder.name},
          {"project", folder.project},
          {"markers", markers},
          {"programs", folder.programs},
          {"data_owners", folder.data_owners},
          {"gpus", list_processors(folder.device, graph)}};
}

/// The files of each of the main wheel's own parts, by the pin that installs them.
std::map<std::string, Strings> list_own_parts(const Chooser& chooser) {
  const archive::Wheel& main = *chooser.plan.wheel;
  std::map<std::string, Strings> files;
  for (const OwnPart& part : chooser.own_parts) {
    files[part.pin()] = {part.marker(main)};
    for (const std::string& path : part.paths) files[part.pin()].push_back(main.installed_path(path));
  }
  return files;
}

/// The modules that can be imported, and the files that are opened or preloaded, which need one of `files`.
nlohmann::json list_dependants(const Chooser& chooser, const std::set<scan::NodeId>& files) {
  const scan::Graph& graph = chooser.graph;
  const auto depends = [&](scan::NodeId root) {
    // What the code opens by name, it may be able to do without.
    const auto is_needed = [&](const scan::Edge& edge) {
      return graph.ships(edge) && edge.need.link == scan::Link::needed;
    };
    return std::ranges::any_of(graph.closure(root, is_needed),
                               [&](scan::NodeId id) { return files.contains(id); });
  };
  Strings modules, paths;
  for (const plan::Binary& binary : chooser.plan.binaries) {
    const std::string& module = graph.nodes[binary.node].module;
    if (!depends(binary.node)) continue;
    paths.push_back(chooser.artifact.installed_path(binary.path));
    if (!module.empty()) modules.push_back(module);
  }
  for (const plan::Forwarder& forwarder : chooser.plan.forwarders) {
    if (depends(forwarder.node)) paths.push_back(chooser.artifact.installed_path(forwarder.path));
  }
  return {{"modules", modules}, {"files", paths}};
}

/// Whether one of the project's own programs needs a library of another wheel.
bool has_dependent_program(const scan::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const scan::Node& node) {
    return node.is_own() && node.binary->is_program && plan::reaches_vendored(graph, node.id);
  });
}

}  // namespace

Strings list_processors(const Device& device, const scan::Graph& graph) {
  std::vector<audit::Coverage> parts = audit::list_coverage(graph);
  std::erase_if(parts, [](const audit::Coverage& part) { return part.own; });
  const gpu::Targets common = audit::common_gpus(parts).value_or(gpu::Targets{});
  gpu::Targets gpus;
  for (const gpu::Choice& choice : device.gpus) {
    // If the libraries have no member of a family in common, each may still serve one.
    append(gpus, choice.served_by(common) ? audit::list_served(choice, common) : choice.gpus);
  }
  return gpu::processors_of(gpus);
}

std::vector<scan::Manifest::Set::Device> record_devices(const Layout& layout, const scan::Graph& graph) {
  std::vector<scan::Manifest::Set::Device> records;
  for (const WheelFolder& folder : layout.devices)
    records.push_back(
        {folder.device.label, gpu::names_of(folder.device.gpus), list_processors(folder.device, graph)});
  return records;
}

repair::Modules make_chooser(const Chooser& chooser) {
  const Layout& layout = chooser.layout;
  const scan::Graph& graph = chooser.graph;
  const std::set<scan::NodeId> device_files = find_device_files(graph);
  const std::vector<scan::NodeId> vendored = graph.ids_where(&scan::Node::is_vendored);
  nlohmann::json devices = nlohmann::json::array();
  for (std::size_t i = 0; !device_files.empty() && i < layout.devices.size(); ++i)
    devices.push_back(describe_folder(layout.devices[i], graph));
  const nlohmann::json settings = {
      {"distribution", io::project_name(chooser.artifact.name())},
      {"runtime", describe_folder(vendored.empty() ? WheelFolder{} : layout.runtime, graph)},
      {"devices", devices},
      {"dependants",
       {{"runtime", list_dependants(chooser, {vendored.begin(), vendored.end()})},
        {"device", list_dependants(chooser, device_files)}}},
      {"own_parts", list_own_parts(chooser)},
      {"has_programs", !graph.is_windows() && has_dependent_program(graph)},
      {"crossings", graph.is_windows() ? Strings{} : CrossWheelLinks(chooser).in_load_order()}};
  return {{"chooser.py", repair::fill_settings("chooser.py", settings)},
          {"choice.py", repair::read_template("choice.py")},
          {"links.py", repair::read_template("links.py")}};
}

}  // namespace rocwheel::sets

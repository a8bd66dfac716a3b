#include "chooser.hpp"

#include <nlohmann/json.hpp>

#include "io/project_name.hpp"
#include "rocwheel/audit/targets.hpp"
#include "rocwheel/io/embedded.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::bundle {
io::EmbeddedFiles embedded_files();
}

namespace rocwheel::split {
namespace {

/// Lists what the system's loader would miss, or take from the wrong device wheel, if the search paths did
/// not lead to the right folders.
class CrossWheelLinks {
 public:
  explicit CrossWheelLinks(const Chooser& chooser) : chooser_(chooser), graph_(chooser.graph) {
    for (const plan::Binary& binary : chooser.plan.binaries) paths_[binary.node] = binary.path;
    for (scan::NodeId id = 0; id < graph_.nodes.size(); ++id) {
      if (graph_.nodes[id].is_own() && !graph_.nodes[id].binary->is_program) add_all_from(id);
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
    return graph_.ships(edge) && edge.target && paths_.contains(*edge.target);
  }

  [[nodiscard]] bool crosses(const std::string& from, const std::string& to) const {
    const Layout& layout = chooser_.layout;
    return layout.holds(from) != layout.holds(to) ||
           (layout.is_for_device(to) && !layout.is_for_device(from));
  }

  void add_all_from(scan::NodeId root) {
    if (!paths_.contains(root)) return;
    for (const scan::NodeId id :
         graph_.closure(root, [&](const auto& edge) { return leads_to_library(edge); })) {
      for (const scan::Edge& edge : graph_.nodes[id].edges) {
        if (edge.target && leads_to_library(edge) && edge.need.link != scan::Link::companion)
          add_edge(id, edge, *edge.target);
      }
    }
  }

  void add_edge(scan::NodeId from, const scan::Edge& edge, scan::NodeId to) {
    if (!crosses(paths_.at(from), paths_.at(to))) return;
    targets_.insert(to);
    const std::string second_name = io::join_path(chooser_.plan.libs_folder, edge.need.name);
    const std::vector<plan::Forwarder>& forwarders = chooser_.plan.forwarders;
    if (std::ranges::find(forwarders, second_name, &plan::Forwarder::path) != forwarders.end())
      add_once(forwarders_, second_name);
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
          {"markers", markers},
          {"gpus", list_served(folder.device, graph)}};
}

}  // namespace

std::string chooser_module(const std::string& distribution) {
  std::string name = "_rocwheelset_" + archive::normalise_name(distribution);
  std::erase_if(name, [](char c) { return c != '_' && !io::is_alphanumeric(c); });
  return name;
}

Strings list_served(const Device& device, const scan::Graph& graph) {
  std::vector<audit::Coverage> parts = audit::list_coverage(graph);
  std::erase_if(parts, [](const audit::Coverage& part) { return part.own; });
  const std::optional<gpu::Targets> common = audit::common_gpus(parts);
  Strings processors;
  for (const gpu::Choice& choice : device.gpus) {
    // If the libraries have no member of a family in common, each may still serve one.
    const bool narrows = common && choice.served_by(*common);
    for (const gpu::Target& gpu : choice.gpus) {
      if (!narrows || gpu::any_serves(*common, gpu)) add_once(processors, gpu.processor);
    }
  }
  return processors;
}

std::string make_chooser(const Chooser& chooser) {
  const Layout& layout = chooser.layout;
  const bool needs_device = std::ranges::any_of(
      chooser.plan.binaries, [&](const plan::Binary& binary) { return layout.is_for_device(binary.path); });
  nlohmann::json devices = nlohmann::json::array();
  for (std::size_t i = 0; needs_device && i < layout.devices.size(); ++i)
    devices.push_back(describe_folder(layout.devices[i], chooser.graph));
  nlohmann::json own_parts = nlohmann::json::object();
  for (const OwnPart& part : chooser.own_parts)
    own_parts[part.pin()] = chooser.plan.wheel->installed_path(*part.paths.begin());
  std::set<std::string> programs, data_owners;
  for (const WheelFolder* folder : layout.folders()) {
    if (!folder->is_runtime() && folder != &layout.devices[0]) continue;
    for (const std::string& path : folder->programs) programs.insert(io::join_path(folder->name, path));
    for (const std::string& path : folder->data_owners) data_owners.insert(io::join_path(folder->name, path));
  }

  const nlohmann::json settings = {
      {"distribution", io::project_name(chooser.artifact.name())},
      {"variable", kDeviceVariable},
      {"runtime", describe_folder(layout.runtime, chooser.graph)},
      {"devices", devices},
      {"own_parts", own_parts},
      {"crossings", chooser.graph.is_windows() ? Strings{} : CrossWheelLinks(chooser).in_load_order()},
      {"programs", programs},
      {"data_owners", data_owners}};
  // Strings, lists and objects are spelled the same in JSON and Python.
  return io::replace_all(std::string(io::content_of(bundle::embedded_files(), "chooser.py")),
                         "NotImplemented",
                         settings.dump(4, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace rocwheel::split

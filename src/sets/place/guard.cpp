// On Linux the guard is code, which compares the stamps and names what is wrong. On Windows it is a DLL that
// exports one name for this build, and the add-ons' own DLLs import that name.
#include "formats/pe/tester.hpp"
#include "io/hash.hpp"
#include "repair/plan/added_libraries.hpp"
#include "sets/place/application.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

std::string name_build(const scan::Graph& graph) {
  io::Digest digest;
  for (const scan::Node& node : graph.nodes) {
    if (node.is_own()) digest.update(io::fingerprint(*node.binary->source, 1));
  }
  return "add_on_is_of_this_release_" + io::hex(digest.finish()).substr(0, 16);
}

/// It goes wherever a DLL of the add-ons is, or finds the others.
std::vector<plan::GeneratedFile> make_guard_dlls(const PreparedInput& input,
                                                 const plan::Placement& placement) {
  const plan::SetLinks::Guard guard = plan_guard(input, placement);
  if (guard.users.empty()) return {};
  std::set<std::string> folders;
  for (const scan::NodeId id : find_add_on_files(input.graph)) {
    if (placement.binaries.contains(id)) folders.insert(io::parent_of(placement.binaries.at(id)));
    if (!placement.copies.contains(id)) continue;
    for (const std::string& copy : placement.copies.at(id)) folders.insert(io::parent_of(copy));
  }
  std::vector<plan::GeneratedFile> files;
  for (const std::string& folder : folders)
    files.push_back(
        {io::join_path(folder, io::file_name(guard.path)), pe::make_stand_in_dll({guard.symbol})});
  return files;
}

}  // namespace

plan::SetLinks::Guard plan_guard(const PreparedInput& input, const plan::Placement& placement) {
  const scan::Graph& graph = input.graph;
  const std::set<scan::NodeId> add_on_files = find_add_on_files(graph);
  if (add_on_files.empty()) return {};
  if (graph.is_windows() ? graph.architecture != "win_amd64" : !plan::can_add_libraries(graph)) {
    refuse(
        "{}: on {}, this rocwheel cannot keep an add-on from running with another release's base. Repair it "
        "with rocwheel for that platform, or drop --split",
        input.artifact.path, graph.architecture);
  }
  // The next release overwrites it, whatever that is called.
  plan::SetLinks::Guard guard{io::join_path(
      placement.libs_folder, graph.is_windows() ? "rocwheel_add_ons.dll" : "librocwheel_add_ons.so")};
  if (graph.is_windows()) guard.symbol = name_build(graph);
  for (const auto& [id, path] : placement.binaries) {
    const scan::Node& node = graph.nodes[id];
    const bool can_link = node.is_own() && !node.binary->needs.empty() && !graph.is_left_alone(node);
    if (can_link && (!graph.is_windows() || add_on_files.contains(id))) guard.users.insert(id);
  }
  return guard;
}

std::vector<plan::GeneratedFile> make_guard(const PreparedSet& set, const plan::Placement& placement,
                                            const std::vector<ApplicationPart>& parts,
                                            const std::vector<Stamp>& stamps) {
  using environment::Kind;
  const PreparedInput& input = set.inputs[0];
  if (input.graph.is_windows()) return make_guard_dlls(input, placement);
  const plan::SetLinks::Guard guard = plan_guard(input, placement);
  if (guard.users.empty()) return {};
  const auto from_top = [&](const std::string& path) { return io::relative_path(input.artifact.top, path); };
  std::vector<plan::Setting> settings;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const ApplicationPart& part = parts[i];
    if (part.install && part.number == 0) {
      const Strings gpus = set.layout.devices.empty()
                               ? Strings{}
                               : list_processors(set.layout.devices[*part.install].device, input.graph);
      settings.push_back({Kind::add_on, stamps[i].archive,
                          from_top(scan::add_on_folder(input.artifact, part.suffix.substr(1))),
                          io::join(gpus, " ")});
    }
    settings.push_back({part.install ? Kind::add_on_part : Kind::base_part, stamps[i].archive,
                        from_top(stamps[i].path), stamps[i].digest});
  }
  return {{guard.path, plan::make_add_on_guard(from_top(placement.libs_folder), settings)}};
}

}  // namespace rocwheel::sets

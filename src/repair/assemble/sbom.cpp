#include <nlohmann/json.hpp>

#include "formats/elf/debug.hpp"
#include "io/hash.hpp"
#include "repair/assemble/assemble.hpp"

namespace rocwheel::repair {
namespace {

using Json = nlohmann::ordered_json;

Json component(const std::string& type, const std::string& name, const std::string& path,
               const scan::Provenance& from, const policy::Library* library, const archive::Ledger& ledger) {
  Json entry = {{"type", type}, {"bom-ref", path}, {"name", name}};
  if (!from.version.empty()) entry["version"] = from.version;
  if (!from.package.empty()) entry["purl"] = from.package;
  if (ledger.contains(path))
    entry["hashes"] = {{{"alg", "SHA-256"}, {"content", io::hex(ledger.at(path).sha256)}}};
  // Only the catalogue's are known to be SPDX expressions.
  if (library != nullptr && !library->licence.empty()) {
    entry["licenses"] = {{{"expression", from.licence}}};
  } else if (!from.licence.empty() || !from.licence_texts.empty()) {
    const std::string named =
        from.licence.empty() ? "See licenses/vendored/" + from.licence_texts.begin()->first : from.licence;
    entry["licenses"] = {{{"license", {{"name", named}}}}};
  }
  entry["properties"] = {{{"name", "rocwheel:path"}, {"value", path}},
                         {{"name", "rocwheel:origin"}, {"value", from.origin}}};
  return entry;
}

/// What was done to a binary, and how to find its debug data.
Json with_changes(Json entry, const scan::Node& node, const plan::Binary& binary) {
  const auto add = [&](std::string_view name, const std::string& value) {
    entry["properties"].push_back({{"name", fmt::format("rocwheel:{}", name)}, {"value", value}});
  };
  const std::string id =
      node.binary->format == scan::Format::elf ? elf::read_build_id(elf::File(node.binary->source)) : "";
  if (!id.empty()) add("build-id", id);
  if (binary.stripped) add("stripped", "true");
  if (!binary.shaken) return entry;
  add("shaken", "true");
  entry["pedigree"] = {
      {"notes", "rocwheel --shake removed the code and data that this artifact cannot reach."}};
  return entry;
}

}  // namespace

std::string make_sbom(const archive::Artifact& artifact, const scan::Graph& graph, const plan::Plan& plan,
                      const scan::Provenances& provenances, const archive::Ledger& ledger,
                      const std::string& tool_version) {
  Json root = {{"type", "library"}, {"bom-ref", "artifact"}, {"name", artifact.name()}};
  if (plan.wheel) {
    root["version"] = plan.wheel->name.version;
    root["purl"] = fmt::format("pkg:pypi/{}@{}", io::project_name(artifact.name()),
                               io::replace_all(plan.wheel->name.version, "+", "%2B"));
  }
  std::map<scan::NodeId, std::string> references;
  for (const plan::Binary& binary : plan.binaries)
    references[binary.node] = graph.nodes[binary.node].is_own() ? "artifact" : binary.path;
  Json components = Json::array();
  std::map<std::string, Strings> dependencies = {{"artifact", {}}};
  for (const plan::Binary& binary : plan.binaries) {
    const scan::NodeId id = binary.node;
    const std::string& reference = references.at(id);
    const scan::Node& node = graph.nodes[id];
    if (!node.is_own())
      components.push_back(with_changes(
          component("library", node.name, reference, provenances.at(id), node.decision.library, ledger), node,
          binary));
    Strings& needs = dependencies[reference];
    for (const scan::Edge& edge : node.edges) {
      if (graph.ships(edge) && references.contains(*edge.target) &&
          references.at(*edge.target) != reference) {
        add_once(needs, references.at(*edge.target));
      }
    }
  }
  for (const plan::Data& data : plan.data) {
    const bool is_vendored = data.owner && provenances.contains(*data.owner);
    const scan::Provenance from = is_vendored ? provenances.at(*data.owner) : scan::Provenance{};
    const policy::Library* library = is_vendored ? graph.nodes[*data.owner].decision.library : nullptr;
    components.push_back(component("file", data.file->path, data.path, from, library, ledger));
  }
  Json edges = Json::array();
  for (const auto& [reference, needs] : dependencies)
    edges.push_back({{"ref", reference}, {"dependsOn", needs}});
  const Json tool = {{"type", "application"}, {"name", "rocwheel"}, {"version", tool_version}};
  const Json sbom = {{"bomFormat", "CycloneDX"},
                     {"specVersion", "1.6"},
                     {"version", 1},
                     {"metadata", {{"component", root}, {"tools", {{"components", Json::array({tool})}}}}},
                     {"components", components},
                     {"dependencies", edges}};
  return sbom.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rocwheel::repair

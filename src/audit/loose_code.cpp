#include "audit/targets.hpp"
#include "scan/inventory.hpp"

namespace rocwheel::audit {
namespace {

using scan::Necessity;

/// The path with a star for each GPU that it names.
std::string family_name(std::string path) {
  for (std::size_t at = io::lower(path).find("gfx"); at != std::string::npos;
       at = io::lower(path).find("gfx", at + 1)) {
    const gpu::Targets named = gpu::targets_in_path(path.substr(at, path.find("gfx", at + 1) - at));
    if (named.size() == 1) path.replace(at, named[0].processor.size(), "*");
  }
  return path;
}

bool is_projects_own(const scan::Node& node) {
  return node.is_own() && !node.decision.is_rocm() && node.companion_path.empty();
}

std::vector<scan::DeviceFile> list_pieces(const scan::Graph& graph) {
  std::vector<scan::DeviceFile> pieces;
  for (const scan::DeviceFile* file : scan::list_kernel_files(graph)) pieces.push_back(*file);
  for (const scan::Node& node : graph.nodes) {
    // Its size is in the binary's own part.
    if (is_projects_own(node) && is_one_per_gpu(node) && !node.back_end)
      pieces.push_back({.member = node.member,
                        .targets = node.binary->device.listing.targets(),
                        .is_loadable = true,
                        .necessity = node.necessity});
  }
  return pieces;
}

bool has_code_in_binaries(const scan::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const scan::Node& node) {
    const scan::DeviceCode& device = node.binary->device;
    return is_projects_own(node) && !is_one_per_gpu(node) &&
           (device.section || !device.kpack.empty() || !node.embedded_code.empty());
  });
}

bool is_unstated(const scan::DeviceFile& piece) {
  return piece.is_loadable && piece.necessity == Necessity::unstated;
}

/// The innermost folder that holds all of the pieces that the policy says nothing of.
std::string folder_of_unstated(const std::vector<scan::DeviceFile>& pieces) {
  std::optional<std::string> folder;
  for (const scan::DeviceFile& piece : pieces) {
    if (!is_unstated(piece)) continue;
    if (!folder) folder = io::parent_of(piece.member);
    while (!folder->empty() && !io::is_within(*folder, piece.member)) folder = io::parent_of(*folder);
  }
  return folder.value_or("");
}

Coverage start_part(const std::string& name, bool binding) {
  return {.name = name, .own = true, .binding = binding, .form = Coverage::Form::code_objects};
}

}  // namespace

bool is_one_per_gpu(const scan::Node& node) {
  return !gpu::targets_in_path(io::file_name(node.label())).empty();
}

Coverage cover_embedded_code(const scan::Node& node) {
  const bool is_all_it_has = !node.binary->device.section && !is_one_per_gpu(node);
  Coverage part = start_part(
      "the code objects in " + node.label(),
      node.necessity == Necessity::required || (node.necessity == Necessity::unstated && is_all_it_has));
  part.bytes = node.embedded_code;
  part.owner = node.label();
  part.back_end = node.back_end;
  return part;
}

std::vector<Coverage> cover_kernel_files(const scan::Graph& graph) {
  const std::vector<scan::DeviceFile> pieces = list_pieces(graph);
  const bool are_all_there_is = !has_code_in_binaries(graph);
  const std::string common_folder = folder_of_unstated(pieces);
  std::map<std::pair<std::string, bool>, Coverage> parts;
  for (const scan::DeviceFile& piece : pieces) {
    const bool is_required = piece.necessity == Necessity::required;
    const bool binding = is_required || (are_all_there_is && is_unstated(piece));
    if (!binding && piece.size == 0) continue;
    const std::string folder = binding ? common_folder : io::parent_of(piece.member);
    const std::string name = is_required ? family_name(piece.member) : folder + "/";
    Coverage& part = parts.try_emplace({name, binding}, start_part(name, binding)).first->second;
    for (const gpu::Target& target : piece.targets) part.bytes[target] += piece.size / piece.targets.size();
  }
  return values_of(parts);
}

std::map<std::string, gpu::Targets> list_assumed_optional(const scan::Graph& graph) {
  std::map<std::string, gpu::Targets> families;
  for (const scan::DeviceFile& piece : list_pieces(graph)) {
    if (is_unstated(piece) && !piece.targets.empty())
      append(families[family_name(piece.member)], piece.targets);
  }
  for (const scan::Node& node : graph.nodes) {
    const Coverage part = cover_embedded_code(node);
    if (!part.bytes.empty() && !part.binding && node.necessity == Necessity::unstated &&
        !is_one_per_gpu(node))
      families[node.member] = part.targets();
  }
  return families;
}

}  // namespace rocwheel::audit

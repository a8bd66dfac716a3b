#include "sets/place/own_parts.hpp"

#include "io/hash.hpp"

namespace rocwheel::sets {
namespace {

/// With paths below dist-info/licenses. Older tools put the texts beside METADATA.
std::vector<archive::Member> list_own_licences(const archive::Wheel& main,
                                               const std::vector<archive::Member>& members) {
  std::map<std::string, archive::Member> found;
  for (const archive::Member& member : members) {
    if (member.type != archive::Member::Type::file || !io::is_within(main.dist_info, member.path)) continue;
    const std::string name = io::relative_path(main.dist_info, member.path);
    if (io::is_within("licenses", name)) {
      found[io::relative_path("licenses", name)] = member;
    } else if (io::matches_any({"licen[cs]e*", "copying*", "notice*"}, io::lower(name))) {
      found.emplace(name, member);
    }
  }
  std::vector<archive::Member> licences;
  for (const auto& [name, member] : found) licences.emplace_back(member).path = name;
  return licences;
}

/// Whether a forwarder serves all who use the file. It has no symbols to link against, and no versions.
bool can_leave(const PreparedInput& input, const scan::Node& node) {
  if (!node.is_own() || node.binary->is_program || input.graph.is_windows() ||
      !io::is_within("", node.location.path))
    return false;
  const bool is_link_name = node.module.empty() && io::matches_glob("lib*.so", node.name);
  const bool has_needed_versions = input.graph.has_shipped_edge(
      [&](const scan::Edge& edge) { return edge.target == node.id && !edge.need.versions.empty(); });
  return !has_needed_versions && (!is_link_name || input.policy.merge_duplicates);
}

constexpr std::uint64_t kRoomForForwarder = 2 * io::kKiB;

struct OwnFiles {
  std::vector<Item> movable = {};
  std::uint64_t taken = 0;                   ///< By those that must stay.
  const archive::Member* largest = nullptr;  ///< Of those.
  std::uint64_t licences_size = 0;
};

OwnFiles sort_own_files(const PreparedInput& input, const archive::Wheel& main,
                        const std::vector<archive::Member>& members) {
  std::set<std::string> movable;
  for (const scan::Node& node : input.graph.nodes) {
    if (can_leave(input, node))
      movable.insert(archive::restated_path(node.member, *input.artifact.wheel, main));
  }
  OwnFiles files;
  for (const archive::Member& licence : list_own_licences(main, members))
    files.licences_size += room_for(licence);
  for (const archive::Member& member : members) {
    if (movable.contains(member.path)) {
      files.movable.push_back(item_for(member));
      continue;
    }
    files.taken += room_for(member);
    if (files.largest == nullptr || room_for(member) > room_for(*files.largest)) files.largest = &member;
  }
  return files;
}

}  // namespace

std::string OwnPart::marker(const archive::Wheel& main) const {
  return io::join_path(plan::support_package(main.name.distribution), marker_name(name));
}

void forward_to_parts(const PreparedInput& input, const std::vector<OwnPart>& parts, plan::Plan& plan) {
  for (plan::Binary& binary : plan.binaries) {
    for (const OwnPart& part : parts) {
      const std::string path = binary.path + part.suffix;
      if (!part.paths.contains(archive::restated_path(path, *input.artifact.wheel, *plan.wheel))) continue;
      plan.forwarders.push_back({binary.path, binary.node, io::file_name(path), "$ORIGIN", "--max-size"});
      binary.path = path;
    }
  }
}

std::vector<OwnPart> divide_own_files(const PreparedSet& set, const PreparedInput& input,
                                      const archive::Wheel& main,
                                      const std::vector<archive::Member>& members) {
  const std::uint64_t limit = set.max_size.value_or(UINT64_MAX);
  auto [items, taken, largest, licences_size] = sort_own_files(input, main, members);
  if (largest != nullptr && taken > limit) {
    refuse(
        "{}: the files that must stay in it take {}, which is above {}. The largest is {} ({}). Only a Linux "
        "library that nobody links against can go into a part, since pip would lose any other file on an "
        "upgrade. Raise --max-size, or publish such files as a project of their own",
        main.name.file_name(), io::format_size(taken), io::format_size(limit), largest->path,
        io::format_size(room_for(*largest)));
  }
  taken += kRoomForForwarder * list_overflow(items, capacity_of(limit), taken).size();
  items = list_overflow(std::move(items), capacity_of(limit), taken);
  for (Item& item : items) item.owner_size = licences_size;
  refuse_too_large(items, limit);
  std::vector<OwnPart> parts;
  for (const std::vector<std::size_t>& indices : divide(items, capacity_of(limit))) {
    OwnPart part{name_of_part(io::project_name(main.name.distribution), parts.size() + 1), main.name};
    part.name.distribution = archive::normalise_name(part.project);
    part.suffix = "." + part.project.substr(part.project.rfind('-') + 1);
    for (const std::size_t index : indices) part.paths.insert(items[index].path + part.suffix);
    std::vector<archive::Member> renamed = members;
    for (archive::Member& member : renamed) {
      if (part.paths.contains(member.path + part.suffix)) member.path += part.suffix;
    }
    // Another build of the same release must not pass for this one, on an index or in a site folder.
    const std::string digest = make_own_wheel(set, part, main, renamed).digest();
    part.name.version = make_version(io::parse_version(main.name.version),
                                     io::sha256(std::to_string(set.packer->level()) + digest));
    parts.push_back(std::move(part));
  }
  return parts;
}

std::uint64_t least_limit_for_own_files(const PreparedInput& input, const archive::Wheel& main,
                                        const std::vector<archive::Member>& members) {
  OwnFiles files = sort_own_files(input, main, members);
  for (Item& item : files.movable) item.owner_size = files.licences_size;
  const std::uint64_t main_size = kRoomForEmptyWheel + files.taken + kRoomForForwarder * files.movable.size();
  return std::max(main_size, least_limit_for(files.movable));
}

SetWheel make_own_wheel(const PreparedSet& set, const OwnPart& part, const archive::Wheel& main,
                        const std::vector<archive::Member>& members) {
  SetWheel wheel{.project = part.project,
                 .name = part.name,
                 .summary = "Files of " + io::project_name(main.name.distribution),
                 .licences = list_own_licences(main, members),
                 .manifest = set.start_manifest()};
  for (const archive::Member& member : members) {
    if (part.paths.contains(member.path))
      wheel.files.emplace_back(member).path = archive::restated_path(member.path, main, wheel.identity());
  }
  wheel.files.push_back({part.marker(main), io::from_bytes(part.marker(main), "")});
  for (const archive::Member& file : wheel.files) wheel.manifest.added.push_back(file.path);
  return wheel;
}

}  // namespace rocwheel::sets

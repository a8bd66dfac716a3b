#include "own_parts.hpp"

#include "bundle/metadata.hpp"
#include "io/project_name.hpp"
#include "layout.hpp"
#include "packing.hpp"
#include "plan/module_names.hpp"
#include "rocwheel/io/error.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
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

}  // namespace

std::string OwnPart::marker(const archive::Wheel& main) const {
  return io::join_path(plan::support_package(main.name.distribution), marker_name(name));
}

bool can_leave(const archive::Wheel& main, const archive::Member& member) {
  return member.type == archive::Member::Type::file && !member.path.ends_with(".py") &&
         !io::is_within(main.dist_info, member.path) &&
         has(Strings{"", "platlib", "purelib"}, main.scheme_of(member.path));
}

std::vector<OwnPart> divide_own_files(const PreparedSet& set, const archive::Wheel& main,
                                      const std::vector<archive::Member>& members) {
  const std::uint64_t limit = set.max_size.value_or(UINT64_MAX);
  std::uint64_t licences_size = 0;
  for (const archive::Member& licence : list_own_licences(main, members)) licences_size += room_for(licence);
  std::vector<Item> items;
  std::uint64_t taken = 0;
  const archive::Member* largest = nullptr;
  for (const archive::Member& member : members) {
    if (can_leave(main, member)) {
      items.push_back(item_for(member));
      continue;
    }
    taken += room_for(member);
    if (largest == nullptr || room_for(member) > room_for(*largest)) largest = &member;
  }
  if (largest != nullptr && taken > limit) {
    refuse(
        "{}: its Python sources, metadata and files outside site-packages must stay in it, and take {}, "
        "which is above {}. The "
        "largest is {} ({}). Raise --max-size",
        main.name.file_name(), io::format_size(taken), io::format_size(limit), largest->path,
        io::format_size(room_for(*largest)));
  }
  items = list_overflow(std::move(items), capacity_of(limit), taken);
  for (Item& item : items) item.owner_size = licences_size;
  refuse_too_large(items, limit);
  std::vector<OwnPart> parts;
  for (const std::vector<std::size_t>& indices : divide(items, capacity_of(limit))) {
    OwnPart part{name_of_part(io::project_name(main.name.distribution), parts.size() + 1), main.name};
    part.name.distribution = archive::normalise_name(part.project);
    for (const std::size_t index : indices) part.paths.insert(items[index].path);
    // Another build of the same release must not pass for this one, on an index or in a site folder.
    const std::string digest = make_own_wheel(set, part, main, members).digest();
    part.name.version = make_version(io::parse_version(main.name.version),
                                     io::sha256(std::to_string(set.packer->level()) + digest));
    parts.push_back(std::move(part));
  }
  return parts;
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
      wheel.files.emplace_back(member).path = bundle::restated_path(member.path, main, wheel.identity());
  }
  wheel.files.push_back({part.marker(main), io::from_bytes(part.marker(main), "")});
  for (const archive::Member& file : wheel.files) wheel.manifest.added.push_back(file.path);
  return wheel;
}

}  // namespace rocwheel::split


#include "formats/archive/artifact.hpp"
#include "io/interrupt.hpp"
#include "io/path.hpp"

namespace rocwheel::archive {
namespace {

using Index = std::map<std::string, const Member*>;

void check_name(const Artifact& artifact, const std::string& name, const io::Limits& limits) {
  const Strings steps = io::split(name, "/\\");
  const bool drive = name.size() >= 2 && name[1] == ':' && io::is_alphanumeric(name[0]);
  if (name.starts_with('/') || name.starts_with('\\') || drive)
    refuse_member(artifact, name, "has an absolute path");
  if (has(steps, "..")) refuse_member(artifact, name, "has a path that escapes the archive");
  if (artifact.kind != Kind::package) {
    if (io::contains(name, "\\")) refuse_member(artifact, name, "has a backslash in its path");
    if (io::printable(name) != name)
      refuse_member(artifact, name, "has a control character or invalid UTF-8 in its name");
  }
  io::check_limit(limits, io::kDepthLimit, fmt::format("{}: {}", artifact.path, name.substr(0, 100)),
                  steps.size());
}

/// Follows the link step by step, through other links, since ".." after a link leaves from its target.
void check_link(const Artifact& artifact, const Member& link, const Index& index, const io::Limits& limits) {
  Strings remaining = {io::file_name(link.path)};
  std::string here = io::parent_of(link.path);
  for (std::uint64_t followed = 0; !remaining.empty();) {
    here = io::normal_path(io::join_path(here, remaining.back()));
    remaining.pop_back();
    if (!io::is_within("", here))
      refuse_member(artifact, link.path, "is a link that leads outside the archive");
    const auto found = index.find(here);
    if (found == index.end() || found->second->type != Member::Type::link) continue;
    io::check_limit(limits, io::kDepthLimit, fmt::format("{}: the link {}", artifact.path, link.path),
                    ++followed);
    const std::string target = found->second->content->peek(0, 4096);
    if (target.starts_with('/'))
      refuse_member(artifact, link.path, "is a link that leads outside the archive");
    const Strings steps = io::words(target, "/");
    remaining.insert(remaining.end(), steps.rbegin(), steps.rend());
    here = io::parent_of(here);
  }
}

}  // namespace

void refuse_member(const Artifact& artifact, const std::string& member, std::string_view cause) {
  fail(
      "{}: the member \"{}\" {}. The archive is refused; build it again, or get it from a source that you "
      "trust",
      artifact.path, io::printable(member), cause);
}

void check_members(const io::Limits& limits, Artifact& artifact) {
  for (Member& member : artifact.members) {
    io::throw_if_interrupted();
    check_name(artifact, member.path, limits);
    const std::string written = std::exchange(member.path, io::normal_path(member.path));
    if (member.path.empty() && member.type != Member::Type::folder)
      refuse_member(artifact, written, "has no name");
  }
  std::erase_if(artifact.members, [](const Member& member) { return member.path.empty(); });

  // System packages are never unpacked here, and rightly hold links to "/" and names that differ by case.
  const bool strict = artifact.kind != Kind::package;
  Index index;
  std::map<std::string, const Member*> folded;
  for (const Member& member : artifact.members) {
    const bool is_folder = member.type == Member::Type::folder;
    const auto [same, is_new] = index.emplace(member.path, &member);
    if (!is_new && (!is_folder || same->second->type != Member::Type::folder)) {
      refuse_member(artifact, member.path, "is there twice");
    }
    if (is_folder || !strict) continue;
    if (const auto [other, unique] = folded.emplace(io::lower(member.path), &member); !unique) {
      refuse_member(artifact, member.path,
                    fmt::format("differs only by case from \"{}\"", other->second->path));
    }
  }
  for (const Member& member : artifact.members) {
    io::throw_if_interrupted();
    for (std::string above = io::parent_of(member.path); !above.empty(); above = io::parent_of(above)) {
      const auto found = folded.find(io::lower(above));
      if (found != folded.end()) {
        refuse_member(artifact, member.path,
                      fmt::format("lies below \"{}\", which is not a folder", found->second->path));
      }
    }
    if (strict && member.type == Member::Type::link) check_link(artifact, member, index, limits);
  }
}

}  // namespace rocwheel::archive

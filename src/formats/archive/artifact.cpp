#include "formats/archive/artifact.hpp"

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/path.hpp"

namespace rocwheel::archive {
namespace {

bool ends_with_any(const std::string& path, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(
      endings, [name = io::lower(path)](std::string_view ending) { return name.ends_with(ending); });
}

Kind kind_of(const std::string& path) {
  if (ends_with_any(path, {".whl"})) return Kind::wheel;
  if (ends_with_any(path, {".zip"})) return Kind::zip;
  if (ends_with_any(path, {".conda", ".deb", ".rpm"})) return Kind::package;
  if (ends_with_any(path, {".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".tar.bz2"}))
    return Kind::tar;
  return Kind::binary;
}

void read_folder(const std::string& folder, std::uint64_t depth, const io::Limits& limits,
                 Artifact& artifact) {
  io::check_limit(limits, io::kDepthLimit, artifact.path, depth);
  const std::string here = io::join_path(artifact.stored_at, folder);
  std::optional<Strings> names = io::read_folder(here);
  if (!names) fail_with_errno(here, "read this folder");
  std::ranges::sort(*names);
  for (const std::string& name : *names) {
    io::throw_if_interrupted();
    const std::string path = io::join_path(here, name);
    Member member{io::join_path(folder, name), io::from_bytes(path, ""), io::permissions_of(path) & 0777U};
    if (io::link_status_of(path).type == io::FileStatus::Type::link) {
      member.type = Member::Type::link;
      member.replace(io::read_link(path));
    } else if (io::is_folder(path)) {
      member.type = Member::Type::folder;
    } else if (io::is_file(path)) {
      member.content = io::open_file(path);
    } else {
      io::log_warning(path + ": left out, because it is not a file, folder or link");
      continue;
    }
    artifact.members.push_back(member);
    io::check_limit(limits, io::kMemberLimit, artifact.path, artifact.members.size());
    if (member.type == Member::Type::folder) read_folder(member.path, depth + 1, limits, artifact);
  }
}

std::string common_top(const std::vector<Member>& members) {
  std::string top = members.empty() ? "" : io::split(members[0].path, "/")[0];
  const auto below = [&](const Member& member) {
    return io::is_within(top, member.path) && (member.path != top || member.type == Member::Type::folder);
  };
  return std::ranges::all_of(members, below) ? top : "";
}

}  // namespace

void Member::replace(io::SourcePtr other) {
  if (other == content) return;
  content = std::move(other);
  identity.clear();
  crc.reset();
  deflated.reset();
}

void Member::replace(std::string text) { replace(io::from_bytes(path, std::move(text))); }

std::string Artifact::name() const {
  if (wheel) return wheel->name.distribution;
  std::string text = io::file_name(io::normal_path(io::absolute_path(path)));
  if (kind == Kind::folder) return text;
  if (kind == Kind::binary) return text.substr(0, text.find('.', 1));
  text = text.substr(0, text.rfind('.'));
  return ends_with_any(text, {".tar"}) ? text.substr(0, text.size() - 4) : text;
}

std::uint64_t Artifact::unpacked_size() const {
  return total_of(members, [](const Member& member) { return member.content->size(); });
}

std::string Artifact::metadata_folder() const {
  return wheel ? wheel->dist_info : io::join_path(top, "rocwheel-info");
}

std::string Artifact::installed_path(const std::string& member) const {
  return wheel ? wheel->installed_path(member) : member;
}

const Member* Artifact::find(const std::string& member) const {
  return find_by(members, member, &Member::path);
}

Member* Artifact::find(const std::string& member) { return find_by(members, member, &Member::path); }

Strings Artifact::read_header(std::string_view file, std::string_view key) const {
  const Member* member = find(io::join_path(metadata_folder(), file));
  return member == nullptr ? Strings{} : Headers(member->content->text()).get(key);
}

Artifact open_zip(const std::string& path, const io::SourcePtr& bytes, const io::Limits& limits) {
  const Kind kind = ends_with_any(path, {".whl"}) ? Kind::wheel : Kind::zip;
  Artifact artifact{.kind = kind, .path = path, .stored_size = bytes->size()};
  read_zip(bytes, limits, artifact);
  check_members(limits, artifact);
  if (artifact.kind == Kind::zip) {
    artifact.top = common_top(artifact.members);
    return artifact;
  }
  // Installers ignore folders, and write a link's target as the content of a plain file.
  std::erase_if(artifact.members, [](const Member& member) { return member.type == Member::Type::folder; });
  for (Member& member : artifact.members) member.type = Member::Type::file;
  artifact.wheel = identify_wheel(path, list_of(artifact.members, &Member::path));
  return artifact;
}

Artifact open_artifact(const std::string& path, const io::Limits& limits, const std::string& stored_at) {
  const std::string& place = stored_at.empty() ? path : stored_at;
  if (!io::exists(place)) refuse("{}: there is no such file or folder. Check the path", path);
  Artifact artifact{
      .kind = io::is_folder(place) ? Kind::folder : kind_of(path), .path = path, .stored_at = place};
  if (artifact.kind == Kind::wheel || artifact.kind == Kind::zip) {
    artifact = open_zip(path, io::open_file(place), limits);
    artifact.stored_at = place;
  } else if (artifact.kind == Kind::folder) {
    read_folder("", 0, limits, artifact);
  } else if (artifact.kind == Kind::binary) {
    artifact.members.push_back(
        {io::file_name(path), io::open_file(place), io::permissions_of(place) & 0777U});
  } else {
    const io::SourcePtr file = io::open_file(place);
    artifact.stored_size = file->size();
    read_stream(file, limits, artifact);
    check_members(limits, artifact);
    artifact.top = common_top(artifact.members);
  }
  return artifact;
}

std::map<std::string, std::string> follow_links(const std::vector<Member>& members) {
  constexpr int kMostSteps = 40;  // As in Linux.
  std::map<std::string, std::string> targets;
  for (const Member& member : members) {
    if (member.type != Member::Type::link) continue;
    const std::string text = member.content->text();
    targets[member.path] =
        io::normal_path(text.starts_with('/') ? text : io::join_path(io::parent_of(member.path), text));
  }
  std::map<std::string, std::string> ends = targets;
  for (auto& [link, end] : ends) {
    for (int step = 0; step < kMostSteps; ++step) {
      std::string start = end;  // A folder on the way may be a link too.
      while (io::contains(start, "/") && start != "/" && !targets.contains(start))
        start = io::parent_of(start);
      if (!targets.contains(start)) break;
      end = io::normal_path(targets.at(start) + end.substr(start.size()));
    }
  }
  return ends;
}

}  // namespace rocwheel::archive

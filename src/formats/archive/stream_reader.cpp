// Tarballs and system packages, through libarchive.

#include "formats/archive/artifact.hpp"
#include "formats/archive/entries.hpp"
#include "io/path.hpp"
#include "io/scratch.hpp"

namespace rocwheel::archive {
namespace {

/// A .conda or .deb file wraps one tarball that holds the files. Null for any other archive.
io::SourcePtr open_payload(const io::SourcePtr& file, const io::Limits& limits) {
  const std::string name = io::lower(file->name());
  if (!name.ends_with(".conda") && !name.ends_with(".deb")) return nullptr;
  Entries entries(file, Entries::Names::composed);
  for (std::uint64_t seen = 1; archive_entry* entry = entries.next(); ++seen) {
    io::check_limit(limits, io::kMemberLimit, file->name(), seen);
    if (!io::matches_any({"data.tar*", "pkg-*.tar*"}, text_of(archive_entry_pathname(entry)))) continue;
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    io::check_limit(limits, io::kSizeLimit, file->name(), size);
    return std::make_shared<io::Spool>()->keep(file->name(), size,
                                               [&](const io::Sink& sink) { entries.copy_content(sink); });
  }
  fail("{}: the package holds no tarball of files. If it was downloaded or copied, get it again",
       file->name());
}

}  // namespace

void read_stream(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact) {
  const io::SourcePtr payload = open_payload(file, limits);
  Entries entries(payload ? payload : file, Entries::Names::as_written);
  const auto spool = std::make_shared<io::Spool>();
  std::map<std::string, std::size_t> files;
  std::uint64_t total = 0;
  while (archive_entry* entry = entries.next()) {
    Member member{text_of(archive_entry_pathname(entry)), nullptr, archive_entry_perm(entry) & 0777U};
    if (artifact.kind == Kind::package && member.path.starts_with('/')) member.path.erase(0, 1);
    const std::string name = artifact.path + ": " + member.path;
    const std::string twin = text_of(archive_entry_hardlink(entry));
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    io::check_limit(limits, io::kMemberLimit, artifact.path, artifact.members.size() + 1);
    io::check_limit(limits, io::kSizeLimit, name, std::max(size, total += size));
    const auto copy = [&] {
      return spool->keep(name, size, [&](const io::Sink& sink) { entries.copy_content(sink); });
    };

    if (!twin.empty()) {  // tar stores the content with the first name, and cpio with the last.
      const auto first = files.find(io::normal_path(twin));
      if (first == files.end())
        refuse_member(artifact, member.path, "is a hard link that leads outside the archive");
      if (size != 0) artifact.members[first->second].content = copy();
      member.content = artifact.members[first->second].content;
      io::check_limit(limits, io::kSizeLimit, name, total += member.content->size());
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
      member.content = copy();
      files[io::normal_path(member.path)] = artifact.members.size();
    } else if (archive_entry_filetype(entry) == AE_IFLNK || archive_entry_filetype(entry) == AE_IFDIR) {
      member.type = archive_entry_filetype(entry) == AE_IFLNK ? Member::Type::link : Member::Type::folder;
      member.replace(text_of(archive_entry_symlink(entry)));
    } else {
      refuse_member(artifact, member.path, "is a device or a pipe");
    }
    artifact.newest_time = std::max<std::int64_t>(artifact.newest_time, archive_entry_mtime(entry));
    artifact.members.push_back(std::move(member));
  }
}

}  // namespace rocwheel::archive

// Tarballs and system packages, through libarchive.

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <map>

#include "readers.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/interrupt.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/io/scratch.hpp"
#include "utf8_locale.hpp"

namespace rocwheel::archive {
namespace {

/// One pass over an archive of any kind.
class Entries {
 public:
  explicit Entries(io::SourcePtr file) : file_(std::move(file)) {
    archive_read_support_filter_gzip(handle_.get());
    archive_read_support_filter_bzip2(handle_.get());
    archive_read_support_filter_xz(handle_.get());
    archive_read_support_filter_lzma(handle_.get());
    archive_read_support_filter_zstd(handle_.get());
    archive_read_support_filter_rpm(handle_.get());
    archive_read_support_format_tar(handle_.get());
    archive_read_support_format_ar(handle_.get());
    archive_read_support_format_cpio(handle_.get());
    archive_read_support_format_zip(handle_.get());
    archive_read_set_seek_callback(handle_.get(), seek);
    check(archive_read_open(handle_.get(), this, nullptr, refill, nullptr));
  }

  /// Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    check(status);
    return entry;
  }

  void copy_content(const io::Sink& sink) {
    while (const la_ssize_t count = archive_read_data(handle_.get(), output_.data(), output_.size())) {
      if (count < 0) check(ARCHIVE_FATAL);
      sink({output_.data(), static_cast<std::size_t>(count)});
    }
  }

 private:
  static la_ssize_t refill(::archive* /*handle*/, void* state, const void** buffer) {
    auto& self = *static_cast<Entries*>(state);
    try {
      self.input_ = self.file_->peek(self.position_, 256 * io::kKiB);
    } catch (const Error&) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.position_ += self.input_.size();
    *buffer = self.input_.data();
    return static_cast<la_ssize_t>(self.input_.size());
  }

  static la_int64_t seek(::archive* /*handle*/, void* state, la_int64_t offset, int whence) {
    auto& self = *static_cast<Entries*>(state);
    const std::uint64_t base = whence == SEEK_SET   ? 0
                               : whence == SEEK_CUR ? self.position_
                                                    : self.file_->size();
    self.position_ = base + static_cast<std::uint64_t>(offset);
    return static_cast<la_int64_t>(self.position_);
  }

  void check(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= ARCHIVE_WARN) return;
    const char* cause = archive_error_string(handle_.get());
    fail("{}: cannot read this archive: {}. If it was downloaded or copied, get it again", file_->name(),
         cause != nullptr ? cause : "it is cut short");
  }

  Utf8Locale locale_;
  io::SourcePtr file_;
  std::uint64_t position_ = 0;
  std::string input_, output_ = std::string(256 * io::kKiB, '\0');
  std::exception_ptr failure_;
  std::unique_ptr<::archive, int (*)(::archive*)> handle_{archive_read_new(), archive_read_free};
};

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

/// A .conda or .deb file wraps one tarball that holds the files. Null for any other archive.
io::SourcePtr open_payload(const io::SourcePtr& file, const io::Limits& limits) {
  const std::string name = io::lower(file->name());
  if (!name.ends_with(".conda") && !name.ends_with(".deb")) return nullptr;
  Entries entries(file);
  for (std::uint64_t seen = 1; archive_entry* entry = entries.next(); ++seen) {
    limits.check_members(file->name(), seen);
    if (!io::matches_any({"data.tar*", "pkg-*.tar*"}, text_of(archive_entry_pathname(entry)))) continue;
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    limits.check_size(file->name(), size);
    return std::make_shared<io::Spool>()->keep(file->name(), size,
                                               [&](const io::Sink& sink) { entries.copy_content(sink); });
  }
  fail("{}: the package holds no tarball of files. If it was downloaded or copied, get it again",
       file->name());
}

}  // namespace

void read_stream(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact) {
  const io::SourcePtr payload = open_payload(file, limits);
  Entries entries(payload ? payload : file);
  const auto spool = std::make_shared<io::Spool>();
  std::map<std::string, std::size_t> files;
  std::uint64_t total = 0;
  while (archive_entry* entry = entries.next()) {
    Member member{text_of(archive_entry_pathname(entry)), nullptr, archive_entry_perm(entry) & 0777U};
    if (artifact.kind == Kind::package && member.path.starts_with('/')) member.path.erase(0, 1);
    const std::string name = artifact.path + ": " + member.path;
    const std::string twin = text_of(archive_entry_hardlink(entry));
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    limits.check_members(artifact.path, artifact.members.size() + 1);
    limits.check_size(name, std::max(size, total += size));
    const auto copy = [&] {
      return spool->keep(name, size, [&](const io::Sink& sink) { entries.copy_content(sink); });
    };

    if (!twin.empty()) {  // tar stores the content with the first name, and cpio with the last.
      const auto first = files.find(io::normal_path(twin));
      if (first == files.end())
        refuse_member(artifact, member.path, "is a hard link that leads outside the archive");
      if (size != 0) artifact.members[first->second].content = copy();
      member.content = artifact.members[first->second].content;
      limits.check_size(name, total += member.content->size());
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

void unpack(const Artifact& artifact, const std::string& folder) {
  // Only names that passed our own checks are written, whatever libarchive finds in the file.
  std::map<std::string, const Member*> expected;
  for (const Member& member : artifact.members) expected[member.path] = &member;
  Entries entries(io::open_file(artifact.stored_at));
  while (archive_entry* entry = entries.next()) {
    const std::string name = io::normal_path(text_of(archive_entry_pathname(entry)));
    const auto known = expected.extract(name);
    if (known.empty() && archive_entry_filetype(entry) == AE_IFDIR) continue;
    if (known.empty())
      refuse_member(artifact, name, "is seen by libarchive but not in the archive's directory");
    const Member& member = *known.mapped();
    const std::string path = io::normal_path(io::join_path(folder, artifact.installed_path(name)));
    io::make_folders(member.type == Member::Type::folder ? path : io::parent_of(path));
    if (member.type == Member::Type::link) {
      if (symlink(member.content->text().c_str(), path.c_str()) != 0) fail_with_errno(path, "make this link");
    } else if (archive_entry_hardlink(entry) != nullptr) {
      io::write_file(path, *member.content, member.mode | 0600U);
    } else if (member.type == Member::Type::file) {
      const io::Descriptor output(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, member.mode | 0600U);
      std::uint64_t at = 0;
      entries.copy_content([&](std::string_view bytes) {
        at += bytes.size();
        if (at > member.content->size()) refuse_member(artifact, name, "is larger than it claims");
        output.write_sparsely_at(at - bytes.size(), bytes);
      });
    }
  }
}

}  // namespace rocwheel::archive

// Puts an archive's members on disk. libarchive must see the same members as our own reader did, and only
// names that passed our checks are written.

#include "formats/archive/unpack.hpp"

#include <libdeflate.h>

#include "formats/archive/entries.hpp"
#include "io/hash.hpp"
#include "io/parallel.hpp"
#include "io/path.hpp"

namespace rocwheel::archive {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

std::string name_of(archive_entry* entry) { return io::normal_path(text_of(archive_entry_pathname(entry))); }

/// Gives a member's bytes to a sink.
using Content = std::function<void(const io::Sink&)>;

class Unpacker {
 public:
  Unpacker(const Artifact& artifact, std::string folder, InflatedFiles* inflated)
      : artifact_(artifact),
        folder_(std::move(folder)),
        inflated_(inflated),
        contents_(artifact.members.size()) {
    for (std::size_t i = 0; i < artifact.members.size(); ++i) {
      const Member& member = artifact.members[i];
      // Two members of a wheel can be installed at one path. As with pip, the later one stays.
      const auto [earlier, is_new] = owners_.try_emplace(path_of(member), i);
      if (!is_new) earlier->second = i;
      if (member.type == Member::Type::folder) {
        io::make_folders(path_of(member));
      } else {
        stored_order_.push_back(i);
      }
    }
    std::ranges::stable_sort(stored_order_, {},
                             [&](std::size_t i) { return artifact.members[i].stored_offset; });
  }

  /// Each member's content on disk; null for one that is not there as a file of its own.
  std::vector<io::SourcePtr> run(unsigned jobs) {
    const bool is_zip = artifact_.kind == Kind::wheel || artifact_.kind == Kind::zip;
    Entries entries(io::open_file(artifact_.stored_at),
                    is_zip ? Entries::Names::composed : Entries::Names::as_written);
    walk(entries, [&](std::size_t index, archive_entry* entry) {
      if (is_zip) return;
      // libarchive has no content for a second name of a file.
      const bool has_content =
          archive_entry_hardlink(entry) == nullptr && archive_entry_filetype(entry) == AE_IFREG;
      write(index, [&](const io::Sink& sink) {
        has_content ? entries.copy_content(sink) : artifact_.members[index].content->stream(sink);
      });
    });
    if (is_zip) write_side_by_side(jobs);
    return std::move(contents_);
  }

 private:
  [[nodiscard]] std::string path_of(const Member& member) const {
    return io::normal_path(io::join_path(folder_, artifact_.installed_path(member.path)));
  }

  /// Whether libarchive's entry is the member that we read at the same position. It may have composed an
  /// accent, so names with more than ASCII are not compared.
  [[nodiscard]] bool is_at(std::size_t position, archive_entry* entry) const {
    if (position == stored_order_.size()) return false;
    const std::string& ours = artifact_.members[stored_order_[position]].path;
    const std::string theirs = name_of(entry);
    return ours == theirs ||
           (!is_ascii(ours) && !is_ascii(theirs) && archive_entry_filetype(entry) != AE_IFDIR);
  }

  /// Gives `visit` each entry, with the index of its member.
  void walk(Entries& entries, const std::function<void(std::size_t, archive_entry*)>& visit) const {
    std::size_t position = 0;
    while (archive_entry* entry = entries.next()) {
      if (is_at(position, entry)) {
        visit(stored_order_[position++], entry);
      } else if (archive_entry_filetype(entry) != AE_IFDIR) {
        refuse_member(artifact_, name_of(entry), "is seen by libarchive but not in the archive's directory");
      }
    }
    if (position != stored_order_.size()) {
      refuse_member(artifact_, artifact_.members[stored_order_[position]].path,
                    "is in the archive's directory but not seen by libarchive");
    }
  }

  /// Only a zip file can be read from the middle. The largest members come first, so that none is left to the
  /// end.
  void write_side_by_side(unsigned jobs) {
    std::vector<std::size_t> order = stored_order_;
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t i) { return artifact_.members[i].content->size(); });
    io::parallel_for(order.size(), jobs, [&](std::size_t i) {
      write(order[i], [&](const io::Sink& sink) { stream_checked(artifact_.members[order[i]], sink); });
    });
  }

  /// A deflated member checks its own CRC.
  void stream_checked(const Member& member, const io::Sink& sink) const {
    std::uint32_t crc = 0;
    member.content->stream([&](std::string_view bytes) {
      if (!member.deflated) crc = libdeflate_crc32(crc, bytes.data(), bytes.size());
      sink(bytes);
    });
    if (!member.deflated && member.crc.value_or(crc) != crc)
      refuse_member(artifact_, member.path, "does not match the checksum in its zip records");
  }

  void write(std::size_t index, const Content& content) {
    const Member& member = artifact_.members[index];
    const std::string path = path_of(member);
    if (owners_.at(path) != index) return;
    io::make_folders(io::parent_of(path));
    if (member.type == Member::Type::link) {
      io::make_link(member.content->text(), path);
      return;
    }
    if (io::is_file(path)) io::remove_path(path);  // Another wheel of the same install had it.
    const auto inflate = [&] { return write_content(member, path, content); };
    const std::string sha256 = inflated_ != nullptr ? inflated_->supply(member, path, inflate) : inflate();
    const io::SourcePtr file = io::open_file(path);
    contents_[index] = io::with_sha256(io::slice(file, {0, file->size()}, member.content->name()), sha256);
  }

  /// Returns the SHA-256.
  [[nodiscard]] std::string write_content(const Member& member, const std::string& path,
                                          const Content& content) const {
    io::Descriptor output(path, io::Descriptor::Access::create, member.mode | 0600U);
    io::Digest digest;
    io::QuickDigest quick;
    std::uint64_t at = 0;
    content([&](std::string_view bytes) {
      if (!io::fits(at, bytes.size(), member.content->size()))
        refuse_member(artifact_, member.path, "is larger than it claims");
      output.write_sparsely_at(at, bytes);
      member.written ? quick.update(bytes) : digest.update(bytes);
      at += bytes.size();
    });
    if (at != member.content->size()) refuse_member(artifact_, member.path, "is smaller than it claims");
    output.close();
    if (member.written && quick.finish() != member.written->quick)
      refuse_member(artifact_, member.path, "does not read back as it was written");
    return member.written ? member.written->sha256 : digest.finish();
  }

  const Artifact& artifact_;
  std::string folder_;
  InflatedFiles* inflated_;
  std::vector<io::SourcePtr> contents_;
  std::map<std::string, std::size_t> owners_;
  std::vector<std::size_t> stored_order_;  ///< Of the members that are not folders.
};

}  // namespace

void unpack(const Artifact& artifact, const std::string& folder, unsigned jobs) {
  Unpacker(artifact, folder, nullptr).run(jobs);
}

std::string InflatedFiles::supply(const Member& member, const std::string& path,
                                  const std::function<std::string()>& inflate) {
  constexpr std::uint64_t kSmallestKept = 64 * io::kKiB;
  if (!member.deflated || member.content->size() < kSmallestKept) return inflate();
  // All that inflating it would be checked against.
  const std::string claims =
      fmt::format("{} {} {} {} {}", member.path, member.mode, member.content->size(), member.crc.value_or(0),
                  io::hex(member.written.value_or(Checksums{}).quick));
  const std::string link = folder_ / io::hex(io::sha256(claims + io::fingerprint(*member.deflated, 1)));
  std::unique_lock lock(mutex_);
  File& file = files_[link];
  file.is_used = true;
  lock.unlock();
  if (!file.sha256.empty() && io::status_of(link) == file.status && io::add_name(link, path))
    return file.sha256;
  file.sha256 = inflate();
  file.status = io::status_of(path);
  io::remove_path(link);
  io::add_name(path, link);
  return file.sha256;
}

void InflatedFiles::drop_unused() {
  for (auto& [link, file] : files_) {
    if (!std::exchange(file.is_used, false)) io::remove_path(link);
  }
}

Artifact read_back(const Artifact& artifact, const std::string& folder, unsigned jobs,
                   InflatedFiles* inflated) {
  const std::vector<io::SourcePtr> contents = Unpacker(artifact, folder, inflated).run(jobs);
  Artifact unpacked = artifact;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    if (contents[i]) unpacked.members[i].content = contents[i];
  }
  return unpacked;
}

}  // namespace rocwheel::archive

// Reads a zip file record by record. libzip, which writes our zip files, does not tell where a member's
// bytes lie or how its local header differs from the central one, and both are needed: the one to inflate
// members in parallel, the other to apply PyPI's rules and to name the member whose records disagree.

#include <libdeflate.h>

#include <mutex>

#include "formats/archive/artifact.hpp"
#include "formats/archive/zip_file.hpp"
#include "io/hash.hpp"
#include "io/inflate.hpp"
#include "io/scratch.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::uint64_t kOverflow = 0xFFFFFFFF;  // The real value is in the zip64 extra field.
constexpr std::uint64_t kStored = 0, kDeflated = 8;
constexpr std::uint64_t kEncrypted = 1, kDescriptor = 8;

/// A deflated member. Its start is inflated on demand; a read further in spools all of it, once.
class DeflatedSource final : public io::Source {
 public:
  DeflatedSource(io::SourcePtr packed, std::uint64_t size, std::uint32_t crc,
                 std::shared_ptr<io::Spool> spool)
      : Source(packed->name(), size), packed_(std::move(packed)), crc_(crc), spool_(std::move(spool)) {}

  void stream(const io::Sink& sink) const override {
    std::uint32_t crc = 0;
    std::uint64_t seen = 0;
    const auto take = [&](std::string_view bytes) {
      seen += bytes.size();
      if (seen > size()) return false;
      crc = libdeflate_crc32(crc, bytes.data(), bytes.size());
      sink(bytes);
      return true;
    };
    const std::uint64_t used =
        io::inflate(*packed_, io::Codec::deflate, take, std::min(size() + 512, 256 * io::kKiB));
    if (seen != size() || crc != crc_ || used != packed_->size()) damaged();
  }

  [[nodiscard]] std::string sha256() const override {
    const std::scoped_lock lock(mutex_);
    return spooled_ ? spooled_->sha256() : Source::sha256();
  }

 private:
  [[noreturn]] void damaged() const {
    fail("{}: its content does not match the size and checksum in its zip records. Get a fresh copy", name());
  }

  void fill(std::uint64_t offset, std::span<char> out) const override {
    std::unique_lock lock(mutex_);
    if (!spooled_ && offset + out.size() <= 4 * io::kKiB && offset + out.size() < size()) {
      const std::string start = io::inflate_start(*packed_, io::Codec::deflate, offset + out.size());
      if (start.size() != offset + out.size()) damaged();
      start.copy(out.data(), out.size(), offset);
    } else if (!spooled_ && out.size() == size()) {
      stream([&](std::string_view bytes) { out = out.subspan(bytes.copy(out.data(), out.size())); });
    } else {
      if (!spooled_) spooled_ = spool_->keep(name(), size(), [&](const io::Sink& sink) { stream(sink); });
      lock.unlock();
      spooled_->read_into(offset, out);
    }
  }

  io::SourcePtr packed_;
  std::uint32_t crc_;
  std::shared_ptr<io::Spool> spool_;
  mutable std::mutex mutex_;
  mutable io::SourcePtr spooled_;
};

/// The fields that the local and the central header share. In the central one they lie 2 bytes later.
struct Header {
  std::uint64_t flags, method, time, crc, packed_size, size, name_size, extra_size;
  std::string name = {};

  static Header decode(std::string_view record, std::size_t at) {
    return {io::load(record, at, 2),      io::load(record, at + 2, 2),  io::load(record, at + 4, 4),
            io::load(record, at + 8, 4),  io::load(record, at + 12, 4), io::load(record, at + 16, 4),
            io::load(record, at + 20, 2), io::load(record, at + 22, 2)};
  }
};

class ZipReader {
 public:
  ZipReader(io::SourcePtr file, const io::Limits& limits, Artifact& artifact)
      : file_(std::move(file)), limits_(limits), artifact_(artifact) {}

  void read() {
    const auto [directory, count] = find_directory();
    io::check_limit(limits_, io::kMemberLimit, artifact_.path, count);
    std::uint64_t at = directory.offset;
    for (std::uint64_t i = 0; i < count; ++i) at += read_member(at);
    if (at != directory.end()) damaged("its central directory holds more or fewer members than it claims");

    std::ranges::sort(extents_, {}, [](const auto& extent) { return extent.first.offset; });
    std::uint64_t end = 0;
    for (const auto& [range, index] : extents_) {
      const std::string& name = artifact_.members[index].path;
      if (range.offset < end || range.end() > directory.offset)
        refuse_member(artifact_, name, "overlaps another record");
      if (range.offset > end) fault(name, "has stray bytes before it");
      end = range.end();
    }
    if (end != directory.offset)
      artifact_.framing_faults.emplace_back("there are stray bytes before the central directory");
  }

 private:
  [[noreturn]] void damaged(std::string_view what) const {
    fail("{}: not a usable zip file: {}. If it was downloaded or copied, get it again", artifact_.path, what);
  }

  void fault(const std::string& member, std::string_view what) {
    if (artifact_.framing_faults.size() < 100)
      artifact_.framing_faults.push_back(fmt::format("{} {}", member, what));
  }

  std::pair<io::Range, std::uint64_t> find_directory() {
    constexpr std::uint64_t kEndSize = 22;
    const std::uint64_t start = file_->size() - std::min<std::uint64_t>(file_->size(), kEndSize + UINT16_MAX);
    const std::string tail = file_->peek(start, file_->size());
    const std::size_t at =
        tail.size() < kEndSize ? std::string::npos : tail.rfind("PK\5\6", tail.size() - kEndSize);
    if (at == std::string::npos) damaged("it has no end record");
    if (at + kEndSize + io::load(tail, at + 20, 2) != tail.size()) {
      artifact_.framing_faults.emplace_back("there are stray bytes after the end record");
    }
    io::Range directory{io::load(tail, at + 16, 4), io::load(tail, at + 12, 4)};
    std::uint64_t count = io::load(tail, at + 10, 2);
    std::uint64_t end = start + at;
    if (const std::string locator = end >= 20 ? file_->read(end - 20, 20) : "";
        locator.starts_with("PK\6\7")) {
      end = io::load(locator, 8, 8);
      const std::string record = file_->read(end, 56);
      if (!record.starts_with("PK\6\6")) damaged("its zip64 end record is missing");
      directory = {io::load(record, 48, 8), io::load(record, 40, 8)};
      count = io::load(record, 32, 8);
    }
    if (directory.offset > end || directory.size != end - directory.offset) {
      damaged("its central directory is not where its end record says");
    }
    return {directory, count};
  }

  /// Replaces each overflowed value from the zip64 field. Returns that field's size, or 0 if it is absent.
  std::size_t widen(const std::string& member, std::string_view extra,
                    std::initializer_list<std::uint64_t*> values) {
    while (extra.size() >= 4 && io::load(extra, 0, 2) != 1) {
      extra.remove_prefix(std::min<std::size_t>(extra.size(), 4 + io::load(extra, 2, 2)));
    }
    if (extra.size() < 4) return 0;
    const std::string_view field = extra.substr(4, io::load(extra, 2, 2));
    std::size_t used = 0;
    for (std::uint64_t* value : values) {
      if (*value != kOverflow) continue;
      if (used + 8 > field.size()) refuse_member(artifact_, member, "has a zip64 field that is too short");
      *value = io::load(field, used, 8);
      used += 8;
    }
    if (used == 0 && field.size() != 16) fault(member, "has a zip64 field that nothing refers to");
    return field.size();
  }

  /// Checks the local header and any descriptor against `central`. Returns where the data is.
  io::Range read_local(const Header& central, std::uint64_t offset) {
    const std::string record = file_->peek(offset, 30);
    if (record.size() < 30 || !record.starts_with("PK\3\4"))
      refuse_member(artifact_, central.name, "has no local header");
    Header local = Header::decode(record, 6);
    const std::string rest = file_->read(offset + 30, local.name_size + local.extra_size);
    const bool wide =
        widen(central.name, rest.substr(local.name_size), {&local.size, &local.packed_size}) != 0;
    const io::Range data{offset + 30 + rest.size(), central.packed_size};
    if (!io::fits(data.offset, data.size, file_->size()))
      refuse_member(artifact_, central.name, "passes the end of the file");
    std::uint64_t end = data.end();
    if ((local.flags & kDescriptor) != 0) {
      fault(central.name, "uses a data descriptor");
      const std::string descriptor = file_->read(end, 28);  // The central directory always follows.
      const std::size_t at = descriptor.starts_with("PK\7\10") ? 4 : 0;
      const std::size_t width = wide || std::max(central.size, data.size) >= kOverflow ? 8 : 4;
      local.crc = io::load(descriptor, at, 4);
      local.packed_size = io::load(descriptor, at + 4, width);
      local.size = io::load(descriptor, at + 4 + width, width);
      end += at + 4 + 2 * width;
    }
    if (rest.substr(0, local.name_size) != central.name || local.method != central.method ||
        local.crc != central.crc || local.size != central.size || local.packed_size != central.packed_size) {
      refuse_member(artifact_, central.name, "has a local header that disagrees with the central directory");
    }
    extents_.emplace_back(io::Range{offset, end - offset}, artifact_.members.size());
    return data;
  }

  /// Returns the size of the central header at `at`.
  std::uint64_t read_member(std::uint64_t at) {
    const std::string record = file_->peek(at, 46);
    if (record.size() < 46 || !record.starts_with("PK\1\2")) damaged("its central directory is cut short");
    Header header = Header::decode(record, 8);
    const std::uint64_t comment_size = io::load(record, 32, 2);
    const std::string rest = file_->read(at + 46, header.name_size + header.extra_size);
    header.name = rest.substr(0, header.name_size);
    std::uint64_t offset = io::load(record, 42, 4);
    widen(header.name, rest.substr(header.name_size), {&header.size, &header.packed_size, &offset});
    if (comment_size != 0) fault(header.name, "has a comment");
    if ((header.flags & kEncrypted) != 0) refuse_member(artifact_, header.name, "is encrypted");
    if (header.method != kStored && header.method != kDeflated) {
      refuse_member(artifact_, header.name,
                    fmt::format("uses compression method {}, not store or deflate", header.method));
    }
    if (header.method == kStored && header.size != header.packed_size) {
      refuse_member(artifact_, header.name, "is stored, but its two sizes disagree");
    }
    io::check_limit(limits_, io::kSizeLimit, fmt::format("{}: {}", artifact_.path, header.name),
                    std::max(header.size, total_ += header.size));

    Member member{header.name,
                  io::slice(file_, read_local(header, offset), artifact_.path + ": " + header.name)};
    member.crc = static_cast<std::uint32_t>(header.crc);
    member.stored_offset = offset;
    if (header.method == kDeflated) {
      member.deflated = member.content;
      member.content = std::make_shared<DeflatedSource>(member.deflated, header.size, *member.crc, spool_);
    }
    const auto mode = static_cast<unsigned>(io::load(record, 40, 2));
    if ((mode & 0777U) != 0) member.mode = mode & 0777U;
    if ((mode & kUnixType) == kUnixLink) member.type = Member::Type::link;
    if (header.name.ends_with('/')) member.type = Member::Type::folder;
    artifact_.members.push_back(std::move(member));
    artifact_.newest_time = std::max(artifact_.newest_time, from_dos_time(header.time));
    return 46 + rest.size() + comment_size;
  }

  io::SourcePtr file_;
  const io::Limits& limits_;
  Artifact& artifact_;
  std::shared_ptr<io::Spool> spool_ = std::make_shared<io::Spool>();
  std::vector<std::pair<io::Range, std::size_t>> extents_;
  std::uint64_t total_ = 0;
};

}  // namespace

void read_zip(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact) {
  ZipReader(file, limits, artifact).read();
}

}  // namespace rocwheel::archive

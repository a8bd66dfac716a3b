#pragma once

// A wheel's size is known only once its files are deflated. So they are deflated first, into a scratch file,
// then divided among wheels by their exact sizes, and at last copied into those wheels as they are.

#include "formats/archive/writer.hpp"

namespace rocwheel::sets {

class Packer {
 public:
  Packer(archive::WriteOptions options, io::Limits limits) : options_(std::move(options)), limits_(limits) {}

  /// Gives each member its deflated bytes, unless it has them. Equal members are deflated once, in this call
  /// or in an earlier one. Returns the checksums of those that had none, by path.
  archive::Ledger pack(std::vector<archive::Member>& members);

  [[nodiscard]] int level() const { return options_.level; }

 private:
  /// A member's identity, or else its content.
  using Key = std::pair<std::string, io::SourcePtr>;
  struct Packed {
    archive::Written written;
    std::optional<std::uint32_t> crc;
    io::SourcePtr deflated;
  };

  void deflate(const std::vector<archive::Member*>& members);
  static Key key_of(const archive::Member& member);

  archive::WriteOptions options_;
  io::Limits limits_;
  std::map<Key, Packed> packed_;
};

/// The most that a packed member adds to a wheel, with its zip records and its lines in RECORD, the manifest
/// and the bill of materials.
std::uint64_t room_for(const archive::Member& member);
/// The part of that which is for a path of this length.
std::uint64_t room_for_path(std::size_t length);

/// The most that a wheel of a set takes before it holds any file.
inline constexpr std::uint64_t kRoomForEmptyWheel = 5 * io::kKiB;

/// What such a wheel of `limit` bytes has left for files.
inline std::uint64_t capacity_of(std::uint64_t limit) { return limit - std::min(limit, kRoomForEmptyWheel); }

struct Item {
  std::string path = {};
  std::uint64_t size = 0;
  std::string owner = {};        ///< Its library.
  std::uint64_t owner_size = 0;  ///< Of the library's licences and records, which a part needs only once.
  std::uint64_t packed = 0, unpacked = 0;  ///< Of its content alone.
};

/// Without an owner.
Item item_for(const archive::Member& member);

/// The indices of each part's items. Files are kept apart if together they would deflate so well that PyPI
/// refuses their wheel.
std::vector<std::vector<std::size_t>> divide(const std::vector<Item>& items,
                                             std::optional<std::uint64_t> capacity);

/// The items that are left when a wheel takes the smallest that it can. `taken` bytes of it are in use
/// already.
std::vector<Item> list_overflow(std::vector<Item> items, std::uint64_t capacity, std::uint64_t taken);

/// All that a packed member puts into a wheel, for a digest.
std::string describe_packed(const archive::Member& member);

/// The lowest limit under which each of the items fits a wheel by itself.
std::uint64_t least_limit_for(const std::vector<Item>& items);

/// Refuses the items that fit no wheel of `limit` bytes, all at once. The limit that it advises is no lower
/// than `least_advised`.
void refuse_too_large(std::vector<Item> items, std::uint64_t limit, std::uint64_t least_advised = 0);

}  // namespace rocwheel::sets

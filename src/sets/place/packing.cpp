#include "sets/place/packing.hpp"

#include <set>

#include "audit/findings.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"

namespace rocwheel::sets {
namespace {

/// It stays readable once its folder is gone.
archive::Artifact open_scratch_zip(const std::string& path, const io::Limits& limits) {
  const io::Range whole{0, io::open_file(path)->size()};
  return archive::open_zip(path, io::from_descriptor(path, io::take_scratch_file(path, path), whole), limits);
}

std::uint64_t packed_size(const archive::Member& member) {
  constexpr std::uint64_t kBytesPerByteOfFraming = 512;
  const std::uint64_t plain = member.content->size();
  return member.deflated ? member.deflated->size() : plain + plain / kBytesPerByteOfFraming;
}

/// PyPI takes such a wheel for a zip bomb. Tables of kernels can deflate that well, once they are by
/// themselves.
bool unpacks_too_far(std::uint64_t packed, std::uint64_t unpacked) {
  // Both leave room for licences and records.
  constexpr std::uint64_t kAlwaysTaken = audit::kPypiAlwaysUnpacks - 4 * io::kMiB;
  constexpr std::uint64_t kHighestRatio = audit::kPypiHighestRatio - 5;
  return unpacked > kAlwaysTaken && unpacked / kHighestRatio > packed;
}

struct Part {
  std::uint64_t size = 0;
  std::uint64_t packed = 0, unpacked = 0;
  std::set<std::string> owners = {};
  std::vector<std::size_t> items = {};

  [[nodiscard]] std::uint64_t size_with(const Item& item) const {
    return size + item.size + (owners.contains(item.owner) ? 0 : item.owner_size);
  }

  [[nodiscard]] bool is_spoilt_by(const Item& item) const {
    return !items.empty() && !unpacks_too_far(packed, unpacked) &&
           unpacks_too_far(packed + item.packed, unpacked + item.unpacked);
  }

  void add(const Item& item, std::size_t index) {
    size = size_with(item);
    packed += item.packed;
    unpacked += item.unpacked;
    owners.insert(item.owner);
    items.push_back(index);
  }
};

std::uint64_t size_of_wheel_for(const Item& item) { return Part{}.size_with(item) + kRoomForEmptyWheel; }

}  // namespace

Packer::Key Packer::key_of(const archive::Member& member) {
  return {member.identity, member.identity.empty() ? member.content : nullptr};
}

void Packer::deflate(const std::vector<archive::Member*>& members) {
  archive::Contents distinct;
  std::map<Key, std::string> names;
  for (const archive::Member* member : members) {
    const std::string name = std::to_string(names.size());
    if (!packed_.contains(key_of(*member)) && names.emplace(key_of(*member), name).second)
      distinct.members.emplace_back(*member).path = name;
  }
  if (names.empty()) return;
  const io::ScratchFolder scratch;
  const archive::Ledger written = archive::write_zip(scratch / "packed.zip", distinct, options_);
  const archive::Artifact zip = open_scratch_zip(scratch / "packed.zip", limits_);
  std::map<std::string, const archive::Member*> stored;
  for (const archive::Member& member : zip.members) stored[member.path] = &member;
  for (const auto& [key, name] : names)
    packed_[key] = {written.at(name), stored.at(name)->crc, stored.at(name)->deflated};
}

archive::Ledger Packer::pack(std::vector<archive::Member>& members) {
  std::vector<archive::Member*> waiting;
  for (archive::Member& member : members) {
    if (!member.deflated && member.type == archive::Member::Type::file) waiting.push_back(&member);
  }
  deflate(waiting);
  archive::Ledger ledger;
  for (archive::Member* member : waiting) {
    const Packed& packed = packed_.at(key_of(*member));
    ledger[member->path] = packed.written;
    member->content = io::with_sha256(member->content, packed.written.sha256);
    member->crc = packed.crc;
    member->deflated = packed.deflated;
  }
  return ledger;
}

std::uint64_t room_for_path(std::size_t length) {
  // The path stands in two zip records, in RECORD, twice in the manifest, and in the bill of materials.
  constexpr std::uint64_t kMentions = 6;
  return kMentions * length;
}

std::uint64_t room_for(const archive::Member& member) {
  constexpr std::uint64_t kFixedFields = 300;
  // Where files are not deflated, the manifest and the bill of materials may not be either.
  constexpr std::uint64_t kPlainRecords = 1000;
  const bool is_stored = packed_size(member) >= member.content->size();
  return packed_size(member) + room_for_path(member.path.size()) + kFixedFields +
         (is_stored ? kPlainRecords : 0);
}

Item item_for(const archive::Member& member) {
  return {.path = member.path,
          .size = room_for(member),
          .packed = packed_size(member),
          .unpacked = member.content->size()};
}

std::vector<std::vector<std::size_t>> divide(const std::vector<Item>& items,
                                             std::optional<std::uint64_t> capacity) {
  // First fit, largest first, which takes at most 11/9 of the fewest parts possible, and one more.
  std::vector<std::size_t> order = list_indices(items.size());
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return items[index].size; });
  std::vector<Part> parts;
  for (const std::size_t index : order) {
    const Item& item = items[index];
    const auto found = std::ranges::find_if(parts, [&](const Part& part) {
      return !capacity || (part.size_with(item) <= *capacity && !part.is_spoilt_by(item));
    });
    (found != parts.end() ? *found : parts.emplace_back()).add(item, index);
  }
  for (Part& part : parts) std::ranges::sort(part.items);
  return list_of(parts, &Part::items);
}

std::vector<Item> list_overflow(std::vector<Item> items, std::uint64_t capacity, std::uint64_t taken) {
  Part all{.size = taken};
  for (const Item& item : items) all.add(item, 0);
  if (all.size <= capacity && !unpacks_too_far(all.packed + taken, all.unpacked)) return {};
  std::ranges::stable_sort(items, {}, &Item::size);
  Part kept{.size = taken, .packed = taken};
  std::vector<Item> overflow;
  for (const Item& item : items) {
    if (kept.size_with(item) <= capacity && !kept.is_spoilt_by(item)) {
      kept.add(item, 0);
    } else {
      overflow.push_back(item);
    }
  }
  return overflow;
}

std::string describe_packed(const archive::Member& member) {
  return fmt::format("{} {} {} {}\n", member.path, member.mode, packed_size(member),
                     io::hex(member.content->sha256()));
}

std::uint64_t least_limit_for(const std::vector<Item>& items) {
  std::uint64_t least = 0;
  for (const Item& item : items) least = std::max(least, size_of_wheel_for(item));
  return least;
}

void refuse_too_large(std::vector<Item> items, std::uint64_t limit, std::uint64_t least_advised) {
  std::erase_if(items, [&](const Item& item) { return size_of_wheel_for(item) <= limit; });
  if (items.empty()) return;
  std::ranges::stable_sort(items, std::greater{}, size_of_wheel_for);
  Strings names;
  for (const Item& item : items)
    names.push_back(fmt::format("{} ({} when deflated)", item.path, io::format_size(item.packed)));
  refuse(
      "no wheel of at most {} can hold {}, and a file cannot be divided. Raise --max-size to {}, "
      "name fewer GPUs in an entry of --gfx, or try --strip or -z 9",
      io::format_size(limit), io::abridge(names, 10), std::max(least_limit_for(items), least_advised));
}

}  // namespace rocwheel::sets

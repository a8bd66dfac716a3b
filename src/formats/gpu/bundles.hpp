#pragma once

// Device code as clang lays it out. A section holds one bundle per translation unit, each on a 4 KiB
// boundary. A plain bundle is a table of (offset, size, ID) entries followed by their code objects; a
// compressed one ("CCOB") is a header and a stream that unpacks to a plain bundle.

#include "formats/gpu/target.hpp"
#include "io/inflate.hpp"

namespace rocwheel::gpu {

struct Entry {
  std::string id;
  std::optional<Target> target;  ///< None for the host's entry, and for an ID that we cannot read.
  io::Range range;               ///< Within the plain bundle.
};

struct Bundle {
  io::Range range;                   ///< Within the section.
  unsigned compression_version = 0;  ///< 0 for a plain bundle.
  io::Codec codec = io::Codec::zstd;
  std::uint64_t header_size = 0;  ///< Before the compressed stream.
  std::uint64_t plain_size = 0;
  std::vector<Entry> entries;

  /// The bytes of the file that an entry accounts for: its size, or its share of a compressed bundle.
  [[nodiscard]] std::uint64_t stored_size(const Entry& entry) const;
};

struct Listing {
  std::vector<Bundle> bundles;
  std::string obstacle;  ///< Why the rest of the section could not be listed; "" if all of it was.

  /// Every target that some bundle has.
  [[nodiscard]] Targets targets() const;
  /// What the compressed bundles say that they unpack to. No more than that is ever unpacked.
  [[nodiscard]] std::uint64_t unpacked_size() const;
};

bool has_bundle_magic(std::string_view head);

/// Reads the tables alone, and no code. Those of compressed bundles are unpacked on `jobs` threads.
Listing list_bundles(const io::SourcePtr& section, unsigned jobs = 1);

/// The bundle that `bytes` start with, whatever follows it; nothing if there is none.
std::optional<Bundle> read_first_bundle(const io::SourcePtr& bytes);

/// The start of a bundle's plain form.
std::string read_plain_start(const io::SourcePtr& section, const Bundle& bundle, std::uint64_t length);

struct CodeObject {
  std::optional<Target> target;
  unsigned version = 0;
};

/// Reads the ELF header of a bare code object; nothing if `head` starts something else.
std::optional<CodeObject> identify_code_object(std::string_view head);

/// The version of the first code object in the bundle; 0 if it has none.
unsigned code_object_version(const io::SourcePtr& section, const Bundle& bundle);

/// A library hands its bundles to the runtime through a section of 24-byte records, the wrappers. Gives the
/// offset there of each one's pointer.
std::vector<std::uint64_t> list_wrappers(const io::Source& section);

}  // namespace rocwheel::gpu

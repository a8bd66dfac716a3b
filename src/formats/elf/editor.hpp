#pragma once

// Editing never moves code or data. It patches a few words and, when new strings or entries need room, adds
// one segment, to which notes and the loader's tables may move; see tail.hpp.

#include <map>
#include <string>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

struct Edit {
  /// What the result must read back as. Start from the file's own.
  Linkage linkage;
  /// Old to new names of needed libraries, so that version needs and filters follow. The version needs of a
  /// library that is neither renamed nor still needed are dropped, and its symbols lose their versions.
  std::map<std::string, std::string> renamed = {};
  /// The alignment of an appended segment; 0 for the largest that the file or its machine uses.
  std::uint64_t page_size = 0;
  /// Old to new names of undefined symbols, which lose their versions.
  std::map<std::string, std::string> renamed_imports = {};
};

/// The edited file, as a splice of the old one; the old one itself if nothing changes. The result is
/// read back before it is returned.
io::SourcePtr rewrite(const File& file, const Edit& edit);

/// Files above this size get no second opinion, because LIEF holds a file in memory twice over.
inline constexpr std::uint64_t kSecondOpinionLimit = 16 * io::kMiB;

/// Fails unless LIEF reads the same linkage from `file` as we do. False if the file is too large to ask.
bool confirm_with_lief(const File& file);

/// A library with no code that is called `name` and needs `target`. dlopen of the one name then gives
/// the symbols of the other file, without a second copy of it.
std::string make_forwarder(const Identity& like, const std::string& name, const std::string& target,
                           const std::string& search_path);

/// As `rewrite`, and the result's header table ends with `spare_segments` more entries of type PT_NULL.
io::SourcePtr rewrite_with_room(const File& file, const Edit& edit, std::size_t spare_segments);

}  // namespace rocwheel::elf

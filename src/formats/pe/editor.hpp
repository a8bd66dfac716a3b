#pragma once

// An edit changes the name pointer of import descriptors and nothing that code refers to. New names go
// into the padding of a data section or, failing that, into a new last section, ahead of any overlay.
// The checksum is set right if the file had one, and a signature, which no longer holds, is removed.

#include <map>

#include "formats/pe/file.hpp"

namespace rocwheel::pe {

struct Edit {
  /// Old names, in lower case, to new names.
  std::map<std::string, std::string> renamed = {};
  /// DependentLoadFlags can confine a DLL's search to System32, away from its vendored neighbours.
  bool clear_load_flags = false;
};

/// The edited file, as a splice of the old one; the old one itself if nothing changes.
io::SourcePtr rewrite(const File& file, const Edit& edit);

/// The file with one more import, in a new table in a new last section.
io::SourcePtr add_import(const File& file, const std::string& library, const std::string& symbol);
/// Undoes `add_import`.
io::SourcePtr drop_import(const File& file, const std::string& library);

/// The file with `content` laid over its bytes at `offset`.
io::SourcePtr overwrite(const File& file, std::uint64_t offset, const io::SourcePtr& content);

/// The names in the import and delay-import tables, as the editor reads them.
Strings imported_names(const File& file);

/// Fails if LIEF reads an import or export from `file` that we do not. On Windows there is no LIEF to ask.
void confirm_with_lief(const File& file);

}  // namespace rocwheel::pe

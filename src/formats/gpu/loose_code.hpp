#pragma once

// Device code that no binary registers: files such as `hipcc --genco` writes, and the same as arrays in a
// binary's data. The artifact's code hands these to hipModuleLoad itself.

#include <map>

#include "formats/gpu/bundles.hpp"
#include "io/scratch.hpp"

namespace rocwheel::gpu {

/// What a zstd or gzip file unpacks to, if that is a code object or a bundle; else null.
io::SourcePtr unpack_code_file(const io::SourcePtr& file, const io::Limits& limits, io::Spool& spool);

/// Whether it is a linked code object or a bundle of such, as opposed to the compiler's input.
bool is_loadable(const io::SourcePtr& code);

/// The bytes of the loadable code objects and bundles that lie anywhere in `data`, for each target.
std::map<Target, std::uint64_t> find_embedded_code(const io::SourcePtr& data);

/// `file` with only the entries that serve `choices`, and packed as it was. `plain` is its bundle. Returns
/// `file` itself if it cannot be pruned.
io::SourcePtr prune_code_file(const io::SourcePtr& file, const io::SourcePtr& plain, const Choices& choices,
                              io::Spool& spool);

}  // namespace rocwheel::gpu

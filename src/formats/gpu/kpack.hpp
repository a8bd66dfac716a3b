#pragma once

// AMD's kpack splitter moves a binary's code objects into archives, one for each GPU, which several binaries
// may share. An archive is a header, a count of zstd frames, each frame after its size, and an index in
// MessagePack. The index gives a frame's ordinal for each entry, whose key is "NAME#UNIT": the name that the
// binary's marker holds, and the number that the unit's record holds.

#include <functional>
#include <optional>

#include "io/source.hpp"

namespace rocwheel::gpu {

inline constexpr std::string_view kKpackMarkerSection = ".rocm_kpack_ref";

/// The archives that a kpack marker names, such as "../.kpack/blas_@GFXARCH@.kpack".
Strings read_kpack_marker(const io::Source& marker);
/// The name in a binary's marker. Nothing if it has none.
std::optional<std::string> read_kpack_name(const io::Source& marker);

/// The unit's number in a record of .hipFatBinSegment. Nothing unless the splitter has rewritten the record.
std::optional<std::uint64_t> read_kpack_unit(std::string_view record);

using KpackFilter = std::function<bool(const std::string& name, std::uint64_t unit)>;

/// The archive with only the entries that `is_wanted` accepts. One that is not in the known form in every
/// respect, or that loses nothing, is given back as it is.
io::SourcePtr trim_kpack(const io::SourcePtr& archive, const KpackFilter& is_wanted);

}  // namespace rocwheel::gpu

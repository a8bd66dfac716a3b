#pragma once

#include "rocwheel/archive/artifact.hpp"

namespace rocwheel::archive {

/// Each fills in the members of an artifact whose path is set.
void read_zip(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact);
void read_stream(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact);

/// Puts the members' names in normal form, and refuses those that are unsafe or ambiguous.
void check_members(const io::Limits& limits, Artifact& artifact);

[[noreturn]] void refuse_member(const Artifact& artifact, const std::string& member, std::string_view cause);

}  // namespace rocwheel::archive

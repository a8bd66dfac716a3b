#pragma once

#include "rocwheel/archive/writer.hpp"

namespace rocwheel::bundle {

/// Brings WHEEL, METADATA and the names of the dist-info and data folders from one identity to another.
/// `added` and `removed` are Requires-Dist lines.
void restate(std::vector<archive::Member>& members, const archive::Wheel& from, const archive::Wheel& to,
             const Strings& added, const Strings& removed);

/// A member's path once the wheel has its new identity.
std::string restated_path(const std::string& path, const archive::Wheel& from, const archive::Wheel& to);

archive::LateMember make_record(const archive::Wheel& wheel);

std::string licence_folder(const std::string& metadata_folder);

}  // namespace rocwheel::bundle

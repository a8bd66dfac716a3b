#pragma once

#include "formats/archive/writer.hpp"

namespace rocwheel::repair {

/// Lines of METADATA, by key.
using MetadataLines = std::map<std::string, Strings>;

struct MetadataEdit {
  MetadataLines added = {}, removed = {};
  std::string metadata_version = {};  ///< "" to leave it.
};

/// Brings WHEEL, METADATA and the names of the dist-info and data folders from one identity to another.
void restate(std::vector<archive::Member>& members, const archive::Wheel& from, const archive::Wheel& to,
             const MetadataEdit& edit);

/// License-File, with paths below licenses/, came with this version. PyPI refuses the key in an older one.
inline constexpr std::string_view kLicenceFilesVersion = "2.4";

archive::LateMember make_record(const archive::Wheel& wheel);

std::string licence_folder(const std::string& metadata_folder);

}  // namespace rocwheel::repair

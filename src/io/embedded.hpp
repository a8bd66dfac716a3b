#pragma once

#include <span>
#include <string_view>

namespace rocwheel::io {

/// A file that the build compiled into the program; see cmake/Embed.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

/// The content of the file called `name`; empty if there is none.
inline std::string_view content_of(EmbeddedFiles files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.content;
  }
  return {};
}

}  // namespace rocwheel::io

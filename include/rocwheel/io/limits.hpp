#pragma once

#include <cstdint>
#include <string>

namespace rocwheel::io {

/// Bounds on what an artifact may ask of us, each well above what real wheels bring.
struct Limits {
  std::uint64_t members = 500'000;
  std::uint64_t size = 64'000'000'000;  ///< Of all members, unpacked.
  std::uint64_t depth = 128;        ///< Of folders, of links to links, and of libraries that need libraries.
  std::uint64_t graph = 1'000'000;  ///< Edges between libraries.

  /// Applies "members=2000000" or "size=200GB".
  void set(const std::string& assignment);

  /// Each fails, naming `subject` and the flag that raises the limit, if `value` is over it.
  void check_members(const std::string& subject, std::uint64_t value) const;
  void check_size(const std::string& subject, std::uint64_t value) const;
  void check_depth(const std::string& subject, std::uint64_t value) const;
  void check_graph(const std::string& subject, std::uint64_t value) const;
};

}  // namespace rocwheel::io

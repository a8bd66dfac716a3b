#pragma once

// A compiler builds a string that it has to copy, such as a std::string, from immediates and vector
// constants. The file then holds no such string, but it does hold its pieces: runs of 8 bytes, then one of 4,
// then one of
// 2. Where the compiler lets its own pieces overlap, they hold these too.

#include <cstdint>
#include <string_view>
#include <vector>

namespace rocwheel::shake {

class Pieces {
 public:
  static constexpr std::size_t kWidest = 8;
  /// For each piece of the names, whether a file holds it.
  using Seen = std::vector<bool>;

  explicit Pieces(const std::vector<std::string_view>& names);

  void search(std::string_view bytes, Seen& seen) const;
  /// Whether all the pieces of one of the names were seen. A last odd byte is not looked for.
  [[nodiscard]] bool spell(std::string_view name, const Seen& seen) const;

 private:
  std::vector<std::uint64_t> pieces_;  ///< In ascending order.
  std::vector<bool> filter_;           ///< By their hashes.
};

}  // namespace rocwheel::shake

#include "shake/analysis/pieces.hpp"

#include <algorithm>

#include "io/bytes.hpp"

namespace rocwheel::shake {
namespace {

constexpr unsigned kPieceHashBits = 24;

std::size_t hash_piece(std::uint64_t piece) { return piece * 0x9E3779B97F4A7C15U >> (64 - kPieceHashBits); }

template <class Test>
bool all_pieces(std::string_view name, const Test& test) {
  for (std::size_t width = Pieces::kWidest; width >= 2; width /= 2) {
    for (; name.size() >= width; name.remove_prefix(width)) {
      if (!test(io::load(name, 0, width))) return false;
    }
  }
  return true;
}

}  // namespace

Pieces::Pieces(const std::vector<std::string_view>& names) : filter_(std::size_t{1} << kPieceHashBits) {
  for (const std::string_view name : names) {
    all_pieces(name, [&](std::uint64_t piece) {
      pieces_.push_back(piece);
      filter_[hash_piece(piece)] = true;
      return true;
    });
  }
  std::ranges::sort(pieces_);
  pieces_.erase(std::ranges::unique(pieces_).begin(), pieces_.end());
  pieces_.shrink_to_fit();
}

void Pieces::search(std::string_view bytes, Seen& seen) const {
  seen.resize(pieces_.size());
  std::uint64_t last_bytes = 0;
  std::size_t run = 0;
  for (const char letter : bytes) {
    const auto byte = static_cast<unsigned char>(letter);
    last_bytes = last_bytes >> 8U | std::uint64_t{byte} << 56U;
    run = byte > ' ' && byte <= '~' ? run + 1 : 0;
    for (std::size_t width = 2; width <= std::min(run, kWidest); width *= 2) {
      const std::uint64_t piece = last_bytes >> 8 * (kWidest - width);
      if (!filter_[hash_piece(piece)]) continue;
      const auto found = std::ranges::lower_bound(pieces_, piece);
      if (found != pieces_.end() && *found == piece) seen[found - pieces_.begin()] = true;
    }
  }
}

bool Pieces::spell(std::string_view name, const Seen& seen) const {
  return all_pieces(name, [&](std::uint64_t piece) {
    const auto index = static_cast<std::size_t>(std::ranges::lower_bound(pieces_, piece) - pieces_.begin());
    return index < seen.size() && seen[index];
  });
}

}  // namespace rocwheel::shake

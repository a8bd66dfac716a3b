#include "formats/archive/worth.hpp"

#include <array>
#include <cstdint>
#include <cstring>

#include "io/bytes.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::size_t kBlock = 8 * io::kKiB;
constexpr std::size_t kReach = 32 * io::kKiB;  // As far as deflate looks back.

/// Judges the blocks of a text in order, each by samples of four bytes.
class Sampler {
 public:
  explicit Sampler(std::string_view text) : text_(text) {}

  bool is_worth_deflating(std::size_t start, std::size_t end) {
    const std::size_t limit = end - (sizeof(std::uint32_t) - 1);
    return has_patterns(start, limit) || has_long_repeats(start, limit);
  }

 private:
  struct Sighting {
    std::uint32_t word = 0, place = 0;
  };

  /// Whether short strings recur, or some byte values are much more common than others. In zstd's output,
  /// about a tenth of the blocks pass. Lower bars double that for 0.4 % of the size.
  bool has_patterns(std::size_t start, std::size_t limit) {
    constexpr std::size_t kStride = 7;  // A prime, so that it sees every field of a table's records.
    constexpr std::size_t kLeastRepeats = 10;
    std::array<std::uint32_t, 256> counts = {};
    std::size_t samples = 0, equal_pairs = 0, repeats = 0;
    for (std::size_t at = start; at < limit; at += kStride, ++samples) {
      equal_pairs += counts[static_cast<unsigned char>(text_[at])]++;
      repeats += note(at);
      if (repeats == kLeastRepeats) return true;
    }
    const std::size_t equal_pairs_in_noise = samples * samples / 2 / 256;
    return equal_pairs > equal_pairs_in_noise + equal_pairs_in_noise / 3;
  }

  /// A stride meets a single long repeat only if it divides the distance. The places of one byte value are
  /// the same in a repeat as in its original.
  bool has_long_repeats(std::size_t start, std::size_t limit) {
    constexpr char kAnchor = '\x35';
    constexpr std::size_t kLeastRepeats = 4;
    const std::string_view searched = text_.substr(0, limit);
    std::size_t repeats = 0;
    for (std::size_t at = searched.find(kAnchor, start); at != searched.npos;
         at = searched.find(kAnchor, at + 1))
      repeats += note(at);
    return repeats >= kLeastRepeats;
  }

  /// 1 if the word at `at` was seen before it, within deflate's reach.
  std::size_t note(std::size_t at) {
    std::uint32_t word = 0;
    std::memcpy(&word, &text_[at], sizeof word);
    Sighting& last = sightings_[word * 0x9E3779B1U >> 19U];
    const bool repeats = last.word == word && at - last.place - 1 < kReach;
    last = {word, static_cast<std::uint32_t>(at)};
    return repeats ? 1 : 0;
  }

  std::string_view text_;
  std::array<Sighting, 8192> sightings_ = {};
};

}  // namespace

std::vector<Run> split_by_worth(std::string_view plain) {
  if (plain.size() < kReach) return {{plain, true}};
  std::vector<Run> runs;
  Sampler sampler(plain);
  for (std::size_t start = 0, end = 0; start < plain.size(); start = end) {
    end = plain.size() - start < 2 * kBlock ? plain.size() : start + kBlock;
    const std::string_view block = plain.substr(start, end - start);
    const bool worth = sampler.is_worth_deflating(start, end);
    if (runs.empty() || runs.back().worth_deflating != worth) {
      runs.push_back({block, worth});
    } else {
      runs.back().bytes = {runs.back().bytes.data(), runs.back().bytes.size() + block.size()};
    }
  }
  return runs;
}

}  // namespace rocwheel::archive

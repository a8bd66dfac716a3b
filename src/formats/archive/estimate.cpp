#include "formats/archive/compressor.hpp"
#include "formats/archive/writer.hpp"

namespace rocwheel::archive {

std::uint64_t estimate_deflated_size(const io::Source& content) {
  constexpr std::uint64_t kSample = 96 * io::kKiB;  // Three of deflate's windows.
  Compressor compressor(WriteOptions().level);
  // Data folders hold a thousand small files, and one sample of each is plenty.
  const std::uint64_t fewest = content.size() < 4 * io::kMiB ? 1 : 3;
  const std::uint64_t samples = std::clamp<std::uint64_t>(content.size() / (8 * io::kMiB), fewest, 48);
  double plain = 0;
  double packed = 0;
  for (std::uint64_t i = 0; i < samples; ++i) {
    const std::string bytes = content.peek(content.size() / (2 * samples) * (2 * i + 1), kSample);
    plain += static_cast<double>(bytes.size());
    packed += static_cast<double>(compressor.deflate(bytes, true).size());
  }
  return plain == 0 ? 0 : static_cast<std::uint64_t>(static_cast<double>(content.size()) * packed / plain);
}

}  // namespace rocwheel::archive

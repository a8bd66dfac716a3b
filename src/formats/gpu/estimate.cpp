// What pruning would leave of compressed bundles, without pruning them.
//
// Code objects for several GPUs repeat each other, so each one that is added takes less than the one before.
// Two points of that curve are cheap to learn: the whole bundle's size, and how far into the stream its first
// code object reaches. A power law through them gives the rest, to within a tenth on ROCm 7's libraries.

#include <cmath>

#include "formats/gpu/layout.hpp"
#include "formats/gpu/prune.hpp"

namespace rocwheel::gpu {
namespace {

double share(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// The share of the stream that the first `length` plain bytes take.
double measure_start(const io::SourcePtr& section, const Bundle& bundle, std::uint64_t length) {
  // zstd reads a whole block at once, and the next as soon as that is given out. So this stops just short.
  constexpr std::uint64_t kBlock = 128 * io::kKiB, kPiece = 4 * io::kKiB;
  const std::uint64_t blocks = std::min(io::align_up(length, kBlock), bundle.plain_size);
  const io::SourcePtr stream =
      io::slice(section, {bundle.range.offset + bundle.header_size, bundle.range.size - bundle.header_size});
  std::uint64_t seen = 0;
  const auto count = [&](std::string_view bytes) {
    seen += bytes.size();
    return seen + kPiece < blocks;
  };
  return share(io::inflate(*stream, bundle.codec, count, kPiece), stream->size()) * share(length, blocks);
}

double measure_exponent(const io::SourcePtr& section, const Bundle& bundle) {
  std::uint64_t first_end = bundle.plain_size;
  for (const Entry& entry : bundle.entries) {
    if (entry.range.size != 0) first_end = std::min(first_end, entry.range.end());
  }
  if (first_end == bundle.plain_size) return 1;
  return std::log(measure_start(section, bundle, first_end)) / std::log(share(first_end, bundle.plain_size));
}

}  // namespace

std::vector<BundleSample> sample_bundles(const io::SourcePtr& section, const Listing& listing) {
  constexpr std::uint64_t kSamples = 16;
  std::uint64_t total = 0;
  for (const Bundle& bundle : listing.bundles)
    total += bundle.compression_version == 0 ? 0 : bundle.range.size;
  // The samples are evenly spaced over the bytes, so each bundle counts by its size.
  const auto samples_before = [&](std::uint64_t offset) {
    return (2 * kSamples * offset + total) / (2 * total);
  };
  std::uint64_t passed = 0;
  std::vector<BundleSample> taken;
  for (const Bundle& bundle : listing.bundles) {
    if (bundle.compression_version == 0) continue;
    const std::uint64_t samples = samples_before(passed + bundle.range.size) - samples_before(passed);
    passed += bundle.range.size;
    if (samples != 0)
      taken.push_back({bundle, share(samples * total, kSamples), measure_exponent(section, bundle)});
  }
  return taken;
}

std::uint64_t estimate_repacked(const std::vector<BundleSample>& samples, const Choices& choices) {
  double size = 0;
  for (const auto& [bundle, bytes, exponent] : samples) {
    const double kept =
        drops_from(bundle, choices) ? share(lay_out(bundle, choices).size, bundle.plain_size) : 1;
    size += bytes * std::min(1.0, std::pow(kept, exponent));
  }
  return static_cast<std::uint64_t>(size);
}

}  // namespace rocwheel::gpu

#include "io/hash.hpp"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>

#include "io/parallel.hpp"
#include "io/text.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rocwheel::io {
namespace {

std::string bytes_of(XXH128_hash_t hash) { return encode(hash.low64, 8) + encode(hash.high64, 8); }

}  // namespace

Digest::Digest(const std::string& algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Fetched once: a look-up by name for each member would have the threads meet inside OpenSSL.
  static const EVP_MD* const usual = EVP_MD_fetch(nullptr, "sha256", nullptr);
  const EVP_MD* method = algorithm == "sha256" ? usual : EVP_get_digestbyname(algorithm.c_str());
  if (method == nullptr || !context_ || EVP_DigestInit_ex(context_.get(), method, nullptr) != 1) {
    fail("the hash \"{}\" is not available in this OpenSSL", algorithm);
  }
}

void Digest::update(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
  unsigned length = 0;
  EVP_DigestFinal_ex(context_.get(), digest.data(), &length);
  return {digest.begin(), digest.begin() + length};
}

struct QuickDigest::State : XXH3_state_t {};

QuickDigest::QuickDigest() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

void QuickDigest::update(std::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string QuickDigest::finish() { return bytes_of(XXH3_128bits_digest(state_.get())); }

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.update(bytes);
  return digest.finish();
}

std::string hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::as_bytes(std::span(bytes)), ""));
}

std::string base64url(std::string_view bytes) {
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  std::vector<unsigned char> output(bytes.size() * 2 + 5);
  const int length = EVP_EncodeBlock(output.data(), input.data(), static_cast<int>(input.size()));
  std::string text(output.begin(), output.begin() + length);
  std::erase(text, '=');
  return replace_all(replace_all(text, "+", "-"), "/", "_");
}

std::string fingerprint(const Source& source, unsigned jobs) { return fingerprint_each({&source}, jobs)[0]; }

Strings fingerprint_each(const std::vector<const Source*>& sources, unsigned jobs) {
  constexpr std::uint64_t kBlock = 256 * kKiB;  // Stays in the core's cache between read and hash.
  constexpr std::uint64_t kStretch = 16 * kMiB;
  struct Stretch {
    std::size_t source;
    Range range;
    std::string digest = {};
  };
  std::vector<Stretch> stretches;
  Strings results;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::uint64_t size = sources[i]->size();
    results.push_back(encode(size, 8));
    for (std::uint64_t at = 0; at < size; at += kStretch)
      stretches.push_back({i, {at, std::min(kStretch, size - at)}});
  }
  parallel_for(stretches.size(), jobs, [&](std::size_t index) {
    Stretch& stretch = stretches[index];
    std::string block;
    Digest digest;
    for (std::uint64_t at = stretch.range.offset; at < stretch.range.end(); at += block.size()) {
      block.resize(std::min(kBlock, stretch.range.end() - at));
      sources[stretch.source]->read_into(at, block);
      digest.update(bytes_of(XXH3_128bits(block.data(), block.size())));
    }
    stretch.digest = digest.finish();
  });
  for (const Stretch& stretch : stretches) results[stretch.source] += stretch.digest;
  for (std::string& result : results) result = hex(sha256(result));
  return results;
}

}  // namespace rocwheel::io

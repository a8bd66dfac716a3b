#include "rocwheel/io/hash.hpp"

#include <openssl/evp.h>

#include <array>

#include "rocwheel/io/parallel.hpp"
#include "rocwheel/io/text.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rocwheel::io {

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

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.update(bytes);
  return digest.finish();
}

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string base64url(std::string_view bytes) {
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  std::vector<unsigned char> output(bytes.size() * 2 + 5);
  const int length = EVP_EncodeBlock(output.data(), input.data(), static_cast<int>(input.size()));
  std::string text(output.begin(), output.begin() + length);
  std::erase(text, '=');
  return replace_all(replace_all(text, "+", "-"), "/", "_");
}

std::string fingerprint(const Source& source, unsigned jobs) {
  constexpr std::uint64_t kBlock = 256 * kKiB;  // Stays in the core's cache between read and hash.
  constexpr std::uint64_t kStretch = 16 * kMiB;
  Strings stretches((source.size() + kStretch - 1) / kStretch);
  parallel_for(stretches.size(), jobs, [&](std::size_t index) {
    const std::uint64_t end = std::min(source.size(), (index + 1) * kStretch);
    std::string block;
    Digest digest;
    for (std::uint64_t at = index * kStretch; at < end; at += block.size()) {
      block.resize(std::min(kBlock, end - at));
      source.read_into(at, block);
      const XXH128_hash_t hash = XXH3_128bits(block.data(), block.size());
      digest.update(encode(hash.low64, 8) + encode(hash.high64, 8));
    }
    stretches[index] = digest.finish();
  });
  return hex(sha256(encode(source.size(), 8) + join(stretches, "")));
}

}  // namespace rocwheel::io

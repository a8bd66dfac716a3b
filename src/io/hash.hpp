#pragma once

#include <memory>

#include "io/source.hpp"

struct evp_md_ctx_st;

namespace rocwheel::io {

class Digest {
 public:
  /// `algorithm` is one of hashlib's names, such as "sha256" or "md5".
  explicit Digest(const std::string& algorithm = "sha256");
  void update(std::string_view bytes);
  /// The raw digest.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// XXH3-128. It runs at the speed of memory, and guards against accidents, not against a forger.
class QuickDigest {
 public:
  QuickDigest();
  void update(std::string_view bytes);
  /// The 16 raw bytes.
  std::string finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

std::string sha256(std::string_view bytes);
std::string hex(std::string_view bytes);
/// URL-safe and unpadded, as RECORD has it.
std::string base64url(std::string_view bytes);

/// 64 hex digits that identify the content: a SHA-256 over the XXH3-128 of each block. It runs at
/// the speed of memory on all cores, and guards against accidents, not against a forger.
std::string fingerprint(const Source& source, unsigned jobs);
/// The same for each of many sources, with the threads shared among them.
std::vector<std::string> fingerprint_each(const std::vector<const Source*>& sources, unsigned jobs);

}  // namespace rocwheel::io

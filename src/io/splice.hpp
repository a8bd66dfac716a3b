#pragma once

#include <map>

#include "io/source.hpp"

namespace rocwheel::io {

/// An output file as a list of pieces: ranges of sources, a few new bytes, and zeros. Nothing is read
/// until the result is, and the result is a Source, so edits compose and can be re-read before writing.
class Splice {
 public:
  void append(const SourcePtr& source, Range range);
  void append(const SourcePtr& source) { append(source, {0, source->size()}); }
  void append(std::string bytes);
  void append_zeros(std::uint64_t count);
  /// Appends zeros until the size is `size`.
  void pad_to(std::uint64_t size);
  /// Lays `bytes` over what has been appended. Two patches must be the same range or not touch at all.
  void patch(std::uint64_t offset, std::string bytes);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] SourcePtr finish(std::string name) const;

  struct Piece {
    std::uint64_t position;  ///< Where it starts in the output.
    SourcePtr source;        ///< Null for zeros.
    Range range;
  };

 private:
  std::vector<Piece> pieces_;
  std::map<std::uint64_t, std::string> patches_;
  std::uint64_t size_ = 0;
};

/// `base` with `content` laid over it.
SourcePtr replace_bytes(const SourcePtr& base, std::uint64_t offset, const SourcePtr& content);

/// A digest of how `edited` is made from `base`. With a fingerprint of `base` it identifies the edited
/// content, and only the bytes that do not come from `base` are read.
std::string digest_edits(const Source& edited, const Source& base);

}  // namespace rocwheel::io

#include "io/splice.hpp"

#include <algorithm>

#include "io/hash.hpp"

namespace rocwheel::io {
namespace {

class SplicedSource final : public Source {
 public:
  SplicedSource(std::string name, std::uint64_t size, std::vector<Splice::Piece> pieces)
      : Source(std::move(name), size), pieces_(std::move(pieces)) {}

  [[nodiscard]] const std::vector<Splice::Piece>& pieces() const { return pieces_; }

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override {
    auto piece = std::prev(std::ranges::upper_bound(pieces_, offset, {}, &Splice::Piece::position));
    for (; !out.empty(); ++piece) {
      const std::uint64_t skip = offset - piece->position;
      const std::span<char> part = out.first(std::min<std::uint64_t>(out.size(), piece->range.size - skip));
      if (piece->source) {
        piece->source->read_into(piece->range.offset + skip, part);
      } else {
        std::ranges::fill(part, '\0');
      }
      offset += part.size();
      out = out.subspan(part.size());
    }
  }

  std::vector<Splice::Piece> pieces_;
};

void trace_range(const Source* source, Range range, const Source& base, Digest& digest) {
  const auto* spliced = source == &base ? nullptr : dynamic_cast<const SplicedSource*>(source);
  if (spliced == nullptr) {
    const bool is_new = source != nullptr && source != &base;
    digest.update((is_new              ? "new"
                   : source == nullptr ? "nil"
                                       : "old") +
                  encode(is_new ? 0 : range.offset, 8) + encode(range.size, 8));
    for (std::uint64_t at = range.offset; is_new && at < range.end(); at += kMiB)
      digest.update(source->read(at, std::min(kMiB, range.end() - at)));
    return;
  }
  for (const Splice::Piece& piece : spliced->pieces()) {
    const std::uint64_t start = std::max(range.offset, piece.position);
    const std::uint64_t end = std::min(range.end(), piece.position + piece.range.size);
    if (start < end)
      trace_range(piece.source.get(), {piece.range.offset + start - piece.position, end - start}, base,
                  digest);
  }
}

}  // namespace

std::string digest_edits(const Source& edited, const Source& base) {
  Digest digest;
  trace_range(&edited, {0, edited.size()}, base, digest);
  return hex(digest.finish());
}

void Splice::append(const SourcePtr& source, Range range) {
  if (!fits(range.offset, range.size, source->size())) {
    fail(
        "{}: a range of {} bytes at offset {:#x} passes its end. It is truncated or damaged; get a fresh "
        "copy",
        source->name(), range.size, range.offset);
  }
  if (range.size != 0) pieces_.push_back({size_, source, range});
  size_ += range.size;
}

void Splice::append(std::string bytes) { append(from_bytes("", std::move(bytes))); }

void Splice::append_zeros(std::uint64_t count) {
  if (count != 0) pieces_.push_back({size_, nullptr, {0, count}});
  size_ += count;
}

void Splice::pad_to(std::uint64_t size) { append_zeros(size - std::min(size, size_)); }

void Splice::patch(std::uint64_t offset, std::string bytes) { patches_[offset] = std::move(bytes); }

SourcePtr Splice::finish(std::string name) const {
  SourcePtr base = std::make_shared<SplicedSource>(name, size_, pieces_);
  if (patches_.empty()) return base;
  Splice patched;
  for (const auto& [offset, bytes] : patches_) {
    if (offset < patched.size() || !fits(offset, bytes.size(), size_)) {
      fail(
          "{}: the table at offset {:#x} overlaps another or passes the end of the file, so it cannot be "
          "edited. Link it again",
          name, offset);
    }
    patched.append(base, {patched.size(), offset - patched.size()});
    patched.append(bytes);
  }
  patched.append(base, {patched.size(), size_ - patched.size()});
  return std::make_shared<SplicedSource>(std::move(name), size_, std::move(patched.pieces_));
}

SourcePtr replace_bytes(const SourcePtr& base, std::uint64_t offset, const SourcePtr& content) {
  Splice result;
  result.append(base, {0, offset});
  result.append(content);
  result.append(base, {result.size(), base->size() - result.size()});
  return result.finish(base->name());
}

}  // namespace rocwheel::io

#pragma once

#include <zlib-ng.h>

#include <memory>
#include <optional>
#include <string>

struct libdeflate_compressor;

namespace rocwheel::archive {

/// One thread's means of deflating chunks so that they can be joined into one stream.
///
/// libdeflate always ends with a final block. For every chunk but the last, that block's BFINAL bit is
/// cleared and an empty stored block added, which pads to a whole byte.
class Compressor {
 public:
  explicit Compressor(int level);
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() { zng_inflateEnd(&inflater_); }

  /// What will not compress is stored; see worth.hpp.
  std::string deflate(std::string_view plain, bool last);

 private:
  /// In bits.
  struct Block {
    std::size_t start, end;
  };
  void deflate_run(std::string_view plain, bool last, std::string& stream);
  std::optional<Block> search_final_block(std::string_view deflated, std::string_view plain);
  Block walk_to_final_block(std::string_view deflated, std::size_t plain_size);
  /// Inflates the one block at bit `start` into `output_`. Returns where it ends, if it is a valid block.
  std::optional<std::size_t> try_block(std::string_view deflated, std::size_t start,
                                       std::string_view history);
  void start_inflating(std::string_view input);
  [[nodiscard]] std::size_t bits_taken() const;

  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor_;
  zng_stream inflater_ = {};
  std::string output_;
};

}  // namespace rocwheel::archive

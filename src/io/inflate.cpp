#include "io/inflate.hpp"

#include <zlib-ng.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "io/interrupt.hpp"

namespace rocwheel::io {
namespace {

struct Progress {
  std::size_t taken = 0, given = 0;
  bool done = false, broken = false;
};

using Step = std::function<Progress(std::string_view input, std::string& output)>;

Step zlib_step(int window_bits) {
  const std::shared_ptr<zng_stream> stream(new zng_stream{}, [](zng_stream* used) {
    zng_inflateEnd(used);
    delete used;
  });
  if (zng_inflateInit2(stream.get(), window_bits) != Z_OK) throw std::bad_alloc();
  return [stream](std::string_view input, std::string& output) {
    stream->next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    stream->avail_in = static_cast<std::uint32_t>(input.size());
    stream->next_out = reinterpret_cast<std::uint8_t*>(output.data());
    stream->avail_out = static_cast<std::uint32_t>(output.size());
    const int status = zng_inflate(stream.get(), Z_NO_FLUSH);
    return Progress{input.size() - stream->avail_in, output.size() - stream->avail_out,
                    status == Z_STREAM_END, status != Z_OK && status != Z_STREAM_END};
  };
}

Step zstd_step() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  return [context](std::string_view input, std::string& output) {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context.get(), &out, &in);
    return Progress{in.pos, out.pos, status == 0, ZSTD_isError(status) != 0};
  };
}

}  // namespace

std::uint64_t inflate(const Source& source, Codec codec, const Reader& reader, std::size_t step) {
  const Step advance =
      codec == Codec::zstd ? zstd_step() : zlib_step(codec == Codec::zlib ? MAX_WBITS : -MAX_WBITS);
  // zstd gives nothing until it has a whole block.
  const std::size_t input_step = codec == Codec::zstd ? std::max<std::size_t>(step, 64 * kKiB) : step;
  std::string input;
  std::string output(step, '\0');
  std::string_view pending;
  for (std::uint64_t used = 0;;) {
    throw_if_interrupted();
    if (pending.empty()) pending = input = source.peek(used, input_step);
    const Progress progress = advance(pending, output);
    if (progress.broken || (!progress.done && progress.taken == 0 && progress.given == 0)) {
      fail("{}: its compressed data is damaged or cut short near byte {}. Get a fresh copy", source.name(),
           used);
    }
    pending.remove_prefix(progress.taken);
    used += progress.taken;
    if (progress.given != 0 && !reader(std::string_view(output).substr(0, progress.given))) return used;
    if (progress.done) return used;
  }
}

std::string inflate_start(const Source& source, Codec codec, std::size_t length) {
  std::string start;
  const auto take = [&](std::string_view bytes) {
    start += bytes.substr(0, length - start.size());
    return start.size() < length;
  };
  inflate(source, codec, take, std::clamp<std::size_t>(length, 512, 64 * kKiB));
  return start;
}

}  // namespace rocwheel::io

#include "formats/gpu/codecs.hpp"

#define ZSTD_STATIC_LINKING_ONLY  // For contexts in the caller's memory.
#include <zstd.h>

#define ZLIB_CONST
#include <zlib-ng.h>

#include <bit>

#include "io/interrupt.hpp"

namespace rocwheel::gpu {
namespace {

constexpr std::size_t kStep = 128 * io::kKiB;  // One block of zstd.
constexpr std::size_t kCacheLine = 64;
constexpr int kZstdLevel = 6;
constexpr int kLongWindowLog = 25;
constexpr std::uint64_t kLargestWindow = std::uint64_t{1} << ZSTD_WINDOWLOG_LIMIT_DEFAULT;

[[noreturn]] void fail_as_damaged(const io::Source& stream, std::uint64_t at) {
  fail("{}: the compressed data of a bundle is damaged or cut short near byte {}. Get a fresh copy",
       stream.name(), at);
}

void unpack_zstd(const io::Source& stream, std::uint64_t length, std::span<char> memory,
                 const io::Sink& sink) {
  const std::span<char> input = memory.first(kStep);
  const std::span<char> output = memory.subspan(kStep, kStep);
  ZSTD_DStream* context = ZSTD_initStaticDStream(&memory[2 * kStep], memory.size() - 2 * kStep);
  ZSTD_inBuffer in{input.data(), 0, 0};
  for (std::uint64_t taken = 0; length != 0;) {
    io::throw_if_interrupted();
    if (in.pos == in.size) {
      in = {input.data(), std::min<std::uint64_t>(kStep, stream.size() - taken), 0};
      stream.read_into(taken, input.first(in.size));
      taken += in.size;
    }
    ZSTD_outBuffer out{output.data(), std::min<std::uint64_t>(kStep, length), 0};
    const std::size_t status = ZSTD_decompressStream(context, &out, &in);
    length -= out.pos;
    const bool ended = status == 0 || (in.size == 0 && out.pos == 0);
    if (ZSTD_isError(status) != 0 || (ended && length != 0)) fail_as_damaged(stream, taken);
    sink({output.data(), out.pos});
  }
}

void unpack_zlib(const io::Source& stream, std::uint64_t length, const io::Sink& sink) {
  io::inflate(stream, io::Codec::zlib, [&](std::string_view bytes) {
    bytes = bytes.substr(0, length);
    sink(bytes);
    length -= bytes.size();
    return length != 0;
  });
  if (length != 0) fail_as_damaged(stream, stream.size());
}

using ZstdParameters = std::unique_ptr<ZSTD_CCtx_params, std::size_t (*)(ZSTD_CCtx_params*)>;

ZstdParameters choose_parameters(const Layout& layout) {
  ZstdParameters parameters(ZSTD_createCCtxParams(), ZSTD_freeCCtxParams);
  if (!parameters) throw std::bad_alloc();
  ZSTD_CCtxParams_init_advanced(parameters.get(), ZSTD_getParams(kZstdLevel, layout.size, 0));
  if (layout.stretches.size() < 2) return parameters;
  // Code objects for related targets repeat each other at long distances. Within one, looking that far
  // takes twice the time and gains nothing. zstd estimates its memory only from values that are set.
  const int window_log =
      std::clamp(static_cast<int>(std::bit_width(layout.size)), ZSTD_WINDOWLOG_MIN + 3, kLongWindowLog);
  for (const auto& [name, value] : {std::pair{ZSTD_c_windowLog, window_log},
                                    {ZSTD_c_enableLongDistanceMatching, 1},
                                    {ZSTD_c_ldmHashLog, window_log - 7},
                                    {ZSTD_c_ldmHashRateLog, 7},
                                    {ZSTD_c_ldmBucketSizeLog, 3},
                                    {ZSTD_c_ldmMinMatch, 64}}) {
    ZSTD_CCtxParams_setParameter(parameters.get(), name, value);
  }
  return parameters;
}

class ZstdPacker final : public Packer {
 public:
  ZstdPacker(const Layout& layout, std::span<char> memory, io::Sink sink)
      : output_(memory.first(kStep)),
        context_(ZSTD_initStaticCStream(&memory[kStep], memory.size() - kStep)),
        sink_(std::move(sink)) {
    ZSTD_CCtx_setParametersUsingCCtxParams(context_, choose_parameters(layout).get());
    ZSTD_CCtx_setPledgedSrcSize(context_, layout.size);
  }

  void write(std::string_view bytes) override {
    for (ZSTD_inBuffer in{bytes.data(), bytes.size(), 0}; in.pos < in.size;) advance(in, ZSTD_e_continue);
  }

  void finish() override {
    ZSTD_inBuffer nothing{};
    for (bool more = true; more;) more = advance(nothing, ZSTD_e_end) != 0;
  }

 private:
  std::size_t advance(ZSTD_inBuffer& in, ZSTD_EndDirective directive) {
    ZSTD_outBuffer out{output_.data(), output_.size(), 0};
    const std::size_t left = ZSTD_compressStream2(context_, &out, &in, directive);
    if (ZSTD_isError(left) != 0) fail("zstd failed: {}. Please report this", ZSTD_getErrorName(left));
    sink_({output_.data(), out.pos});
    return left;
  }

  std::span<char> output_;
  ZSTD_CStream* context_;
  io::Sink sink_;
};

class ZlibPacker final : public Packer {
 public:
  ZlibPacker(std::span<char> memory, io::Sink sink) : output_(memory), sink_(std::move(sink)) {
    if (zng_deflateInit(&stream_, Z_BEST_COMPRESSION) != Z_OK) throw std::bad_alloc();
  }
  ~ZlibPacker() override { zng_deflateEnd(&stream_); }

  void write(std::string_view bytes) override { feed(bytes, Z_NO_FLUSH); }
  void finish() override { feed({}, Z_FINISH); }

 private:
  void feed(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<const std::uint8_t*>(bytes.data());
    stream_.avail_in = static_cast<std::uint32_t>(bytes.size());
    for (stream_.avail_out = 0; stream_.avail_out == 0;) {
      stream_.next_out = reinterpret_cast<std::uint8_t*>(output_.data());
      stream_.avail_out = static_cast<std::uint32_t>(output_.size());
      zng_deflate(&stream_, flush);
      sink_({output_.data(), output_.size() - stream_.avail_out});
    }
  }

  zng_stream stream_ = {};
  std::span<char> output_;
  io::Sink sink_;
};

}  // namespace

std::size_t memory_to_unpack(io::Codec codec, std::string_view head) {
  if (codec == io::Codec::zlib) return 0;
  ZSTD_frameHeader frame = {};
  // A header that cannot be read, or that asks for too much, is refused when it is unpacked.
  ZSTD_getFrameHeader(&frame, head.data(), head.size());
  const std::uint64_t window =
      std::min<std::uint64_t>({frame.windowSize, frame.frameContentSize, kLargestWindow});
  return io::align_up(2 * kStep + ZSTD_estimateDStreamSize(std::max<std::uint64_t>(window, kStep)),
                      kCacheLine);
}

void unpack(const io::Source& stream, io::Codec codec, std::uint64_t length, std::span<char> memory,
            const io::Sink& sink) {
  if (codec == io::Codec::zstd) {
    unpack_zstd(stream, length, memory, sink);
  } else {
    unpack_zlib(stream, length, sink);
  }
}

std::size_t Packer::memory_needed(io::Codec codec, const Layout& layout) {
  if (codec == io::Codec::zlib) return kStep;
  return io::align_up(kStep + ZSTD_estimateCStreamSize_usingCCtxParams(choose_parameters(layout).get()),
                      kCacheLine);
}

std::unique_ptr<Packer> Packer::make(io::Codec codec, const Layout& layout, std::span<char> memory,
                                     io::Sink sink) {
  if (codec == io::Codec::zlib) return std::make_unique<ZlibPacker>(memory, std::move(sink));
  return std::make_unique<ZstdPacker>(layout, memory, std::move(sink));
}

std::string Packer::settings() {
  return fmt::format("zstd {} level {} window {}, zlib-ng {}", ZSTD_versionString(), kZstdLevel,
                     kLongWindowLog, zlibng_version());
}

}  // namespace rocwheel::gpu

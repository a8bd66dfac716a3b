#pragma once

// Unpacks and packs a bundle's stream in memory that the caller provides. A bundle can need 128 MiB of
// window, and to get that from the kernel anew for each would take about as long as the unpacking.

#include <memory>
#include <span>

#include "formats/gpu/layout.hpp"

namespace rocwheel::gpu {

/// The memory that `unpack` needs for a stream that starts with `head`; a multiple of 64.
std::size_t memory_to_unpack(io::Codec codec, std::string_view head);

/// Passes the first `length` bytes that `stream` unpacks to. Fails if there are fewer.
void unpack(const io::Source& stream, io::Codec codec, std::uint64_t length, std::span<char> memory,
            const io::Sink& sink);

class Packer {
 public:
  /// A multiple of 64.
  static std::size_t memory_needed(io::Codec codec, const Layout& layout);
  /// It must be given exactly the bytes of `layout`.
  static std::unique_ptr<Packer> make(io::Codec codec, const Layout& layout, std::span<char> memory,
                                      io::Sink sink);
  /// Everything besides the content that decides the packed bytes.
  static std::string settings();

  Packer() = default;
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  virtual ~Packer() = default;

  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

}  // namespace rocwheel::gpu

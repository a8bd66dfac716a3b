#pragma once

// Deflates a series of sources on several threads, within one source too.
//
// Each source is cut into chunks of a fixed size, so the output does not depend on the number of threads.
// A chunk is deflated on its own, in a form that can be joined to the next; see compressor.hpp.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "formats/archive/cache.hpp"
#include "io/hash.hpp"

namespace rocwheel::archive {

/// The chunks that were deflated for earlier outputs. The variants of one build differ in a binary's search
/// path, and so in only its first and last chunks.
class KnownChunks {
 public:
  /// What `deflate` gives, or once gave, for these bytes.
  std::string supply(std::string_view plain, bool last, const std::function<std::string()>& deflate);

 private:
  io::Spool spool_;
  std::mutex mutex_;
  std::map<std::pair<std::string, bool>, io::SourcePtr> chunks_;
};

class Deflater {
 public:
  static constexpr std::uint64_t kChunk = 2 * io::kMiB;

  /// Everything besides the content that decides the deflated bytes.
  static std::string settings(int level);

  struct Input {
    io::SourcePtr source;
    KnownChunks* known = nullptr;  ///< It must serve one level only.
  };
  Deflater(std::vector<Input> inputs, int level, unsigned jobs);
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater();

  struct Chunk {
    std::string deflated;
    std::uint64_t plain_size = 0;
    std::optional<Checksums> checksums;  ///< With the last chunk of a source.
  };
  /// The next chunk, in order. Throws what a worker threw.
  Chunk next();

 private:
  struct Sums;
  struct Task;
  void work();
  std::optional<Task> take_task();
  std::optional<Checksums> sum_in_turn(const Task& task, std::string_view plain);

  std::vector<Input> inputs_;
  int level_;
  std::uint64_t window_;  ///< How many plain bytes may be ahead of the reader.

  std::mutex mutex_;
  std::condition_variable room_, ready_, turn_;
  std::size_t source_ = 0;
  std::uint64_t offset_ = 0, ahead_ = 0;
  std::shared_ptr<Sums> sums_;
  std::deque<std::optional<Chunk>> slots_;  ///< One for each task that was taken and not yet read.
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace rocwheel::archive

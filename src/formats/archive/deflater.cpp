#include "formats/archive/deflater.hpp"

#include <libdeflate.h>

#include "formats/archive/compressor.hpp"
#include "formats/archive/worth.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::size_t kMostSlots = 256;

}  // namespace

std::string KnownChunks::supply(std::string_view plain, bool last,
                                const std::function<std::string()>& deflate) {
  io::QuickDigest digest;
  digest.update(plain);
  const std::pair key(digest.finish(), last);
  std::unique_lock lock(mutex_);
  const io::SourcePtr known = chunks_[key];
  lock.unlock();
  if (known) return known->text();
  std::string deflated = deflate();
  const io::SourcePtr kept =
      spool_.keep("a deflated chunk", deflated.size(), [&](const io::Sink& sink) { sink(deflated); });
  lock.lock();
  chunks_[key] = kept;
  return deflated;
}

struct Deflater::Sums {
  io::Digest sha256;
  io::QuickDigest quick;
  std::uint32_t crc = 0;
  std::uint64_t offset = 0;  ///< How far they reach.
};

struct Deflater::Task {
  const io::Source* source;
  KnownChunks* known;
  io::Range range;
  std::shared_ptr<Sums> sums;
  std::optional<Chunk>* slot;  ///< A deque's elements stay put as others come and go at its ends.
};

std::string Deflater::settings(int level) {
  return fmt::format("libdeflate {} level {} chunk {} {}", LIBDEFLATE_VERSION_STRING, level, kChunk,
                     kRunSettings);
}

Deflater::Deflater(std::vector<Input> inputs, int level, unsigned jobs)
    : inputs_(std::move(inputs)), level_(level), window_(kChunk * (3 * std::uint64_t{jobs} + 1)) {
  for (unsigned i = 0; i < jobs; ++i) workers_.emplace_back([this] { work(); });
}

Deflater::~Deflater() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  room_.notify_all();
  turn_.notify_all();
}

std::optional<Deflater::Task> Deflater::take_task() {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return stopping_ || (ahead_ < window_ && slots_.size() < kMostSlots); });
  if (stopping_ || source_ == inputs_.size()) return std::nullopt;
  const io::Source& source = *inputs_[source_].source;
  if (offset_ == 0) sums_ = std::make_shared<Sums>();
  Task task{&source,
            inputs_[source_].known,
            {offset_, std::min(kChunk, source.size() - offset_)},
            sums_,
            &slots_.emplace_back()};
  ahead_ += task.range.size;
  offset_ = task.range.end();
  if (offset_ == source.size()) {
    ++source_;
    offset_ = 0;
  }
  return task;
}

/// Checksums must see a source's chunks in order. Tasks start in that order and sum before they deflate,
/// so the wait is short.
std::optional<Checksums> Deflater::sum_in_turn(const Task& task, std::string_view plain) {
  Sums& sums = *task.sums;
  {
    std::unique_lock lock(mutex_);
    turn_.wait(lock, [&] { return stopping_ || sums.offset == task.range.offset; });
    if (stopping_) return std::nullopt;
  }
  sums.sha256.update(plain);
  sums.quick.update(plain);
  sums.crc = libdeflate_crc32(sums.crc, plain.data(), plain.size());
  if (task.range.end() == task.source->size())
    return Checksums{sums.crc, sums.sha256.finish(), sums.quick.finish()};
  const std::scoped_lock lock(mutex_);
  sums.offset = task.range.end();
  turn_.notify_all();
  return std::nullopt;
}

void Deflater::work() {
  try {
    Compressor compressor(level_);
    std::string plain;
    while (const std::optional<Task> task = take_task()) {
      plain.resize(task->range.size);
      task->source->read_into(task->range.offset, plain);
      Chunk chunk{"", plain.size(), sum_in_turn(*task, plain)};
      const bool last = task->range.end() == task->source->size();
      const auto deflate = [&] { return compressor.deflate(plain, last); };
      chunk.deflated = task->known != nullptr ? task->known->supply(plain, last, deflate) : deflate();
      const std::scoped_lock lock(mutex_);
      *task->slot = std::move(chunk);
      ready_.notify_one();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    stopping_ = true;
    ready_.notify_one();
    room_.notify_all();
    turn_.notify_all();
  }
}

Deflater::Chunk Deflater::next() {
  std::unique_lock lock(mutex_);
  ready_.wait(lock, [&] { return failure_ || (!slots_.empty() && slots_.front()); });
  if (failure_) std::rethrow_exception(failure_);
  Chunk chunk = std::move(slots_.front()).value_or(Chunk{});
  slots_.pop_front();
  ahead_ -= chunk.plain_size;
  room_.notify_all();
  return chunk;
}

}  // namespace rocwheel::archive

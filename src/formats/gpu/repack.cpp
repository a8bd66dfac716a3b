// Pruning compressed bundles. Each is unpacked as a stream, once, and what stays flows straight into one
// packer for each choice of GPUs. Only packed bytes reach the spool.

#include <deque>

#include "formats/gpu/arena.hpp"
#include "formats/gpu/codecs.hpp"
#include "formats/gpu/prune.hpp"
#include "io/hash.hpp"
#include "io/splice.hpp"

namespace rocwheel::gpu {
namespace {

// On two cores this holds the largest window that clang writes, 128 MiB, with a small bundle beside it.
constexpr std::size_t kMemoryPerJob = 72 * io::kMiB, kMemoryPerJobAndChoice = 8 * io::kMiB;

/// Makes one pruned bundle from the bytes of the old one as they pass.
class Rebuilder {
 public:
  Rebuilder(const Bundle& bundle, const Layout& layout, std::span<char> memory, io::Spool::Writer output)
      : bundle_(bundle),
        layout_(layout),
        output_(std::move(output)),
        packer_(Packer::make(bundle.codec, layout, memory,
                             [this](std::string_view bytes) { output_.append(bytes); })) {
    write(layout.table);
  }

  /// `bytes` lie at `offset` of the old bundle.
  void take(std::uint64_t offset, std::string_view bytes) {
    const std::uint64_t end = offset + bytes.size();
    for (; next_ < layout_.stretches.size() && layout_.stretches[next_].from.offset < end; ++next_) {
      const Layout::Stretch& stretch = layout_.stretches[next_];
      const std::uint64_t start = std::max(offset, stretch.from.offset);
      pad_to(stretch.to);
      write(bytes.substr(start - offset, stretch.from.end() - start));
      if (stretch.from.end() > end) return;
    }
  }

  /// Keeps the bundle's version and method, since the runtime that reads it may know no other.
  io::SourcePtr finish(const io::Source& stored) {
    pad_to(layout_.size);
    packer_->finish();
    const io::SourcePtr packed = output_.finish();
    const CompressedHeader header = compressed_header(bundle_.compression_version);
    io::Splice result;
    result.append(stored.read(0, 8) + io::encode(header.size() + packed->size(), header.total_width) +
                  io::encode(layout_.size, header.plain_width) + hash_.finish().substr(0, 8));
    result.append(packed);
    return result.finish(stored.name());
  }

 private:
  void write(std::string_view bytes) {
    hash_.update(bytes);
    packer_->write(bytes);
    written_ += bytes.size();
  }

  void pad_to(std::uint64_t size) {
    if (written_ < size) write(std::string(size - written_, '\0'));
  }

  const Bundle& bundle_;
  const Layout& layout_;
  io::Spool::Writer output_;
  std::unique_ptr<Packer> packer_;
  io::Digest hash_{"md5"};
  std::uint64_t written_ = 0;
  std::size_t next_ = 0;
};

/// One compressed bundle, and all that is to be made of it.
struct Task {
  struct Output {
    Layout layout;
    std::size_t memory;
    io::SourcePtr* result;
  };

  const Bundle* bundle = nullptr;
  io::SourcePtr stored = {};
  std::size_t unpacking_memory = 0;
  std::vector<Output> outputs = {};

  [[nodiscard]] std::size_t memory() const { return unpacking_memory + total_of(outputs, &Output::memory); }
};

Task start_task(const io::SourcePtr& section, const Bundle& bundle) {
  constexpr std::uint64_t kLongestFrameHeader = 18;
  const io::SourcePtr stored = io::slice(section, bundle.range);
  return {.bundle = &bundle,
          .stored = stored,
          .unpacking_memory =
              memory_to_unpack(bundle.codec, stored->peek(bundle.header_size, kLongestFrameHeader))};
}

void run(const Task& task, std::span<char> memory, io::Spool& spool) {
  const Bundle& bundle = *task.bundle;
  std::deque<Rebuilder> rebuilders;
  std::uint64_t needed = 0;  // What follows the last code that stays is not unpacked.
  std::size_t used = task.unpacking_memory;
  for (const Task::Output& output : task.outputs) {
    rebuilders.emplace_back(
        bundle, output.layout, memory.subspan(used, output.memory),
        spool.start(task.stored->name(), output.layout.size + output.layout.size / 8 + io::kKiB));
    used += output.memory;
    if (!output.layout.stretches.empty())
      needed = std::max(needed, output.layout.stretches.back().from.end());
  }
  const io::SourcePtr stream =
      io::slice(task.stored, {bundle.header_size, task.stored->size() - bundle.header_size});
  std::uint64_t offset = 0;
  unpack(*stream, bundle.codec, needed, memory.first(task.unpacking_memory), [&](std::string_view bytes) {
    for (Rebuilder& rebuilder : rebuilders) rebuilder.take(offset, bytes);
    offset += bytes.size();
  });
  for (std::size_t i = 0; i < rebuilders.size(); ++i)
    *task.outputs[i].result = rebuilders[i].finish(*task.stored);
}

bool is_repacked(const Bundle& bundle, const Choices& choices) {
  return bundle.compression_version != 0 && drops_from(bundle, choices);
}

}  // namespace

bool needs_repacking(const Listing& listing, const Choices& choices) {
  return listing.obstacle.empty() && std::ranges::any_of(listing.bundles, [&](const Bundle& bundle) {
           return is_repacked(bundle, choices);
         });
}

std::string describe_repacking(const Listing& listing, const Choices& choices) {
  std::string text = "repacked 1, " + Packer::settings() + ", kept ";
  for (const Bundle& bundle : listing.bundles) {
    for (const Entry& entry : bundle.entries) text += is_kept(entry, choices) ? '1' : '0';
  }
  return text;
}

std::vector<Repacked> repack(const std::vector<Repacking>& requests, io::Spool& spool, unsigned jobs) {
  std::vector<Repacked> results(requests.size());
  std::vector<Task> tasks;
  std::map<const Bundle*, std::size_t> task_of;
  std::size_t most_outputs = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto& [section, listing, choices] = requests[i];
    results[i].bundles.resize(listing->bundles.size());
    for (std::size_t index = 0; index < listing->bundles.size(); ++index) {
      const Bundle& bundle = listing->bundles[index];
      if (!is_repacked(bundle, choices)) continue;
      const auto [known, is_new] = task_of.try_emplace(&bundle, tasks.size());
      if (is_new) tasks.push_back(start_task(section, bundle));
      std::vector<Task::Output>& outputs = tasks[known->second].outputs;
      const Layout layout = lay_out(bundle, choices);
      outputs.push_back({layout, Packer::memory_needed(bundle.codec, layout), &results[i].bundles[index]});
      most_outputs = std::max(most_outputs, outputs.size());
    }
  }
  const std::vector<std::size_t> needs = list_of(tasks, &Task::memory);
  run_in_arena(needs, jobs * (kMemoryPerJob + most_outputs * kMemoryPerJobAndChoice), jobs,
               [&](std::size_t index, std::span<char> memory) { run(tasks[index], memory, spool); });
  return results;
}

io::SourcePtr Repacked::save() const {
  std::string sizes;
  for (const io::SourcePtr& bundle : bundles) sizes += io::encode(bundle ? bundle->size() : 0, 8);
  io::Splice saved;
  saved.append(std::move(sizes));
  for (const io::SourcePtr& bundle : bundles) {
    if (bundle) saved.append(bundle);
  }
  return saved.finish("repacked device code");
}

Repacked Repacked::load(const io::SourcePtr& saved, const Listing& listing) {
  Repacked repacked;
  std::uint64_t at = 8 * listing.bundles.size();
  io::for_each_record(*saved, 0, listing.bundles.size(), 8, [&](std::uint64_t, std::string_view record) {
    const std::uint64_t size = io::load(record, 0, 8);
    repacked.bundles.push_back(size == 0 ? nullptr : io::slice(saved, {at, size}));
    at += size;
  });
  return repacked;
}

}  // namespace rocwheel::gpu

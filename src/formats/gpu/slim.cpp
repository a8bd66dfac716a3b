#include "formats/gpu/slim.hpp"

#include "formats/elf/debug.hpp"
#include "formats/gpu/arena.hpp"
#include "formats/gpu/codecs.hpp"
#include "formats/gpu/layout.hpp"
#include "io/hash.hpp"
#include "io/splice.hpp"

namespace rocwheel::gpu {
namespace {

/// Makes all that is wanted of one bundle.
class Slimmer {
 public:
  Slimmer(const Slimming& request, const Bundle& bundle)
      : request_(request), bundle_(bundle), stored_(io::slice(request.section, bundle.range)) {}

  [[nodiscard]] std::size_t memory_needed() const {
    constexpr std::uint64_t kLongestFrameHeader = 18;
    if (bundle_.compression_version == 0) return 0;
    return memory_to_unpack(bundle_.codec, stored_->peek(bundle_.header_size, kLongestFrameHeader));
  }

  /// For each choice; null where the bundle stays as it is.
  [[nodiscard]] std::vector<io::SourcePtr> run(std::span<char> memory, io::Spool& spool) const {
    Code code = read_code(memory);
    std::set<Code::key_type> stripped;
    for (auto& [key, content] : code) {
      if (strip(content)) stripped.insert(key);
    }
    std::vector<io::SourcePtr> results;
    for (const Choices& choices : request_.choices) {
      const bool drops = drops_from(bundle_, choices);
      const bool had_dwarf = std::ranges::any_of(bundle_.entries, [&](const Entry& entry) {
        return is_kept(entry, choices) && stripped.contains(key_of(entry));
      });
      const io::SourcePtr result = drops || had_dwarf ? rebuild(code, choices, spool) : nullptr;
      results.push_back(drops || (result && result->size() < stored_->size()) ? result : nullptr);
    }
    return results;
  }

 private:
  /// By where it lay, since two entries may name the same code.
  using Code = std::map<std::pair<std::uint64_t, std::uint64_t>, io::SourcePtr>;

  static Code::key_type key_of(const Entry& entry) { return {entry.range.offset, entry.range.size}; }

  [[nodiscard]] Code read_code(std::span<char> memory) const {
    Code code;
    std::map<Code::key_type, io::Spool::Writer> writers;
    io::Spool scratch;
    std::uint64_t needed = 0;
    for (const Entry& entry : bundle_.entries) {
      if (std::ranges::none_of(request_.choices, std::bind_front(is_kept, std::cref(entry)))) continue;
      if (bundle_.compression_version == 0) {
        code[key_of(entry)] = io::slice(stored_, entry.range);
      } else {
        writers.emplace(key_of(entry), scratch.start(stored_->name(), entry.range.size));
        needed = std::max(needed, entry.range.end());
      }
    }
    if (writers.empty()) return code;
    std::uint64_t offset = 0;
    const io::SourcePtr stream =
        io::slice(stored_, {bundle_.header_size, stored_->size() - bundle_.header_size});
    unpack(*stream, bundle_.codec, needed, memory, [&](std::string_view bytes) {
      for (auto& [key, writer] : writers) {
        const std::uint64_t from = std::max(offset, key.first);
        const std::uint64_t to = std::min(offset + bytes.size(), key.first + key.second);
        if (from < to) writer.append(bytes.substr(from - offset, to - from));
      }
      offset += bytes.size();
    });
    for (const auto& [key, writer] : writers) code[key] = writer.finish();
    return code;
  }

  /// What is not a code object that we can read, such as SPIR-V, stays as it is.
  bool strip(io::SourcePtr& code) const {
    if (!identify_code_object(code->peek(0, 64))) return false;
    io::SourcePtr stripped;
    try {
      stripped = elf::without_dwarf(elf::File(code));
    } catch (const InputError&) {
      return false;
    }
    if (stripped == code) return false;
    if (request_.keep_original) request_.keep_original(code);
    code = stripped;
    return true;
  }

  [[nodiscard]] io::SourcePtr rebuild(const Code& code, const Choices& choices, io::Spool& spool) const {
    // Each code object keeps its old offset here, and so its alignment, and `lay_out` closes the gaps.
    Bundle kept;
    std::map<std::uint64_t, io::SourcePtr> at_offset;
    for (const Entry& entry : bundle_.entries) {
      if (!is_kept(entry, choices)) continue;
      const io::SourcePtr& content = code.at(key_of(entry));
      kept.entries.push_back({entry.id, std::nullopt, {entry.range.offset, content->size()}});
      if (content->size() != 0) at_offset[entry.range.offset] = content;
    }
    const Layout layout = lay_out(kept, {});
    io::Splice plain;
    plain.append(layout.table);
    for (const Layout::Stretch& stretch : layout.stretches) {
      plain.pad_to(stretch.to);
      plain.append(at_offset.at(stretch.from.offset), {0, stretch.from.size});
    }
    plain.pad_to(layout.size);
    const io::SourcePtr content = plain.finish(stored_->name());
    return bundle_.compression_version == 0 ? content : pack(*content, layout, spool);
  }

  [[nodiscard]] io::SourcePtr pack(const io::Source& plain, const Layout& layout, io::Spool& spool) const {
    io::Digest hash("md5");
    const io::SourcePtr packed =
        spool.keep(plain.name(), plain.size() + plain.size() / 8 + io::kKiB, [&](const io::Sink& sink) {
          std::vector<char> memory(Packer::memory_needed(bundle_.codec, layout));
          const std::unique_ptr<Packer> packer = Packer::make(bundle_.codec, layout, memory, sink);
          plain.stream([&](std::string_view bytes) {
            hash.update(bytes);
            packer->write(bytes);
          });
          packer->finish();
        });
    const CompressedHeader header = compressed_header(bundle_.compression_version);
    io::Splice result;
    result.append(stored_->read(0, 8) + io::encode(header.size() + packed->size(), header.total_width) +
                  io::encode(plain.size(), header.plain_width) + hash.finish().substr(0, 8));
    result.append(packed);
    return result.finish(plain.name());
  }

  const Slimming& request_;
  const Bundle& bundle_;
  io::SourcePtr stored_;
};

}  // namespace

std::vector<std::vector<Repacked>> slim(const std::vector<Slimming>& requests, io::Spool& spool,
                                        unsigned jobs) {
  constexpr std::size_t kUnpackingMemoryPerJob = 72 * io::kMiB, kLeastMemory = 64;
  std::vector<std::vector<Repacked>> results;
  std::vector<std::pair<std::size_t, std::size_t>>
      tasks;  // The index of a request, and of one of its bundles.
  std::vector<std::size_t> needs;
  for (const Slimming& request : requests) {
    const std::vector<Bundle>& bundles = request.listing->bundles;
    for (std::size_t index = 0; index < bundles.size(); ++index) {
      if (request.dead.contains(bundles[index].range.offset)) continue;
      tasks.emplace_back(results.size(), index);
      needs.push_back(std::max(Slimmer(request, bundles[index]).memory_needed(), kLeastMemory));
    }
    results.emplace_back(request.choices.size(), Repacked{std::vector<io::SourcePtr>(bundles.size())});
  }
  run_in_arena(needs, jobs * kUnpackingMemoryPerJob, jobs, [&](std::size_t task, std::span<char> memory) {
    const auto [which, index] = tasks[task];
    const std::vector<io::SourcePtr> made =
        Slimmer(requests[which], requests[which].listing->bundles[index]).run(memory, spool);
    for (std::size_t choice = 0; choice < made.size(); ++choice)
      results[which][choice].bundles[index] = made[choice];
  });
  return results;
}

std::string describe_slimming(const Slimming& request, const Choices& choices) {
  std::string text = "slimmed 1, " + Packer::settings() + ", kept ";
  for (const Bundle& bundle : request.listing->bundles) {
    for (const Entry& entry : bundle.entries) text += is_kept(entry, choices) ? '1' : '0';
    text += request.dead.contains(bundle.range.offset) ? '-' : '+';
  }
  return text;
}

Pruned join_slimmed(const Slimming& request, const Repacked& slimmed) {
  Pruned pruned;
  io::Splice content;
  for (std::size_t index = 0; index < request.listing->bundles.size(); ++index) {
    const io::Range old = request.listing->bundles[index].range;
    pruned.moved[old.offset] = 0;
    if (request.dead.contains(old.offset)) continue;
    if (content.size() > old.offset) return {nullptr, {}, "a bundle would grow when it is packed again"};
    content.pad_to(std::min(io::align_up(content.size(), kBundleAlignment), old.offset));
    pruned.moved[old.offset] = content.size();
    content.append(slimmed.bundles.at(index) ? slimmed.bundles[index] : io::slice(request.section, old));
  }
  if (content.size() == 0) content.append(lay_out({}, {}).table);
  pruned.content = content.finish(request.section->name());
  return pruned;
}

}  // namespace rocwheel::gpu

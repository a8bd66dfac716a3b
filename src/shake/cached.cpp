// Keeps an analysis in the cache, under a key of all that decides it.

#include <concepts>
#include <utility>

#include "io/hash.hpp"
#include "io/log.hpp"
#include "shake/libraries.hpp"

namespace rocwheel::shake {
namespace {

/// Reads and writes values as 64-bit numbers and counted strings. Each struct is taken apart by a binding
/// that names all its fields, so that one cannot be added and then left out.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string saved) : bytes_(std::move(saved)), is_reading_(true) {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  template <class Number>
    requires std::integral<Number> || std::is_enum_v<Number>
  void pass(Number& number) {
    if (is_reading_) {
      number = static_cast<Number>(io::load(bytes_, std::exchange(at_, at_ + 8), 8));
    } else {
      bytes_ += io::encode(static_cast<std::uint64_t>(number), 8);
    }
  }

  void pass(std::string& text) {
    const std::size_t size = pass_size(text.size());
    if (is_reading_) {
      text = bytes_.substr(std::exchange(at_, at_ + size), size);
    } else {
      bytes_ += text;
    }
  }

  template <class Item>
  void pass(std::vector<Item>& items) {
    items.resize(pass_size(items.size()));
    for (Item& item : items) pass(item);
  }

  void pass(io::Range& range) { pass_all(range.offset, range.size); }

  template <class Item>
  void pass(std::optional<Item>& item) {
    if (pass_size(item ? 1 : 0) != 0) pass(item ? *item : item.emplace());
  }

  void pass(policy::ShakingFacts::Blob& blob) { pass_all(blob.function, blob.magic); }

  void pass(Exceptions& exceptions) {
    auto& [inert, passive, idle_strings, plain_vtables, lazy_maps, private_exports, skipped, not_skipped,
           never_called, blobs] = exceptions;
    pass_all(inert, passive, idle_strings, plain_vtables, lazy_maps, private_exports, skipped, not_skipped,
             never_called, blobs);
  }

  /// All but its content.
  void pass(Library& library) {
    auto& [name, source, role, why_whole, needs, opens, companions, is_root, keeps_exports, kept, checked,
           exceptions, lists_live_exports] = library;
    pass_all(name, role, why_whole, needs, opens, companions, is_root, keeps_exports, kept, checked,
             exceptions, lists_live_exports);
  }

  void pass(Problem& problem) {
    auto& [libraries, script_words] = problem;
    pass_all(libraries, script_words);
  }

  void pass(Outcome& outcome) {
    auto& [is_live, opens, stays_whole, keeps_exports, erasure, dead_payloads, dead_records, live_exports,
           undecoded] = outcome;
    auto& [code, data, returns, removed_exports, unused_imports] = erasure;
    pass_all(is_live, opens, stays_whole, keeps_exports, dead_payloads, dead_records, live_exports,
             undecoded);
    pass_all(code, data, returns, removed_exports, unused_imports);
  }

 private:
  template <class... Fields>
  void pass_all(Fields&... fields) {
    (pass(fields), ...);
  }

  std::size_t pass_size(std::size_t size) {
    pass(size);
    if (is_reading_ && size > bytes_.size() - at_)
      fail("an analysis in the cache is damaged. Run: rocwheel cache clear");
    return size;
  }

  std::string bytes_;
  std::size_t at_ = 0;
  bool is_reading_ = false;
};

std::string key_of(Problem problem, unsigned jobs) {
  const auto sources =
      list_of(problem.libraries, [](const Library& library) { return library.source.get(); });
  Archive archive;
  archive.pass(problem);
  return io::hex(io::sha256(fmt::format("{} {} {} {}", analysis_version(), facts_text(), archive.bytes(),
                                        io::join(io::fingerprint_each(sources, jobs), ""))));
}

}  // namespace

Analysis analyse(const Problem& problem, const Request& request) {
  if (request.cache == nullptr || !request.questions.empty())
    return analyse(problem, conventions(), request.questions);
  const std::string key = key_of(problem, request.jobs);
  Analysis analysis;
  if (const auto hit = request.cache->find(key, request.jobs)) {
    io::log_detail("what is reachable is known from the cache");
    Archive(hit->deflated->read(0, hit->deflated->size())).pass(analysis.outcomes);
    if (analysis.outcomes.size() == problem.libraries.size()) return analysis;
  }
  analysis = analyse(problem, conventions());
  Archive archive;
  archive.pass(analysis.outcomes);
  request.cache->keep(key, *io::from_bytes("an analysis", archive.bytes()));
  return analysis;
}

}  // namespace rocwheel::shake

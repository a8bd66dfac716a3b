#include "shake/analysis/marks.hpp"

#include <elf.h>

#include <utility>

namespace rocwheel::shake {
namespace {

/// Joins `range` to the last of `ranges` if they touch.
void add_range(std::vector<io::Range>& ranges, io::Range range) {
  if (!ranges.empty() && ranges.back().end() == range.offset) {
    ranges.back().size += range.size;
  } else if (range.size != 0) {
    ranges.push_back(range);
  }
}

}  // namespace

Marks::Marks(const Library& library, const elf::File& file, const std::vector<Symbol>& symbols,
             const Conventions& conventions, Decoder& decoder, Trail& trail, Exits exits)
    : library_(library),
      trail_(trail),
      exits_(std::move(exits)),
      image_(file, symbols, conventions),
      code_(image_, decoder),
      initialisers_(image_, code_, conventions, library.exceptions.has_lazy_maps),
      data_(image_, initialisers_.handles(), conventions.record_size, library.exceptions.has_plain_vtables),
      functions_(code_.functions().size()),
      steps_(functions_.size()),
      objects_(data_.objects().size()),
      woken_(initialisers_.waiters().size()),
      used_symbols_(symbols.size()) {
  apply_rules();
  for (const auto& blob : library.exceptions.blobs) find_blobs(blob);
}

/// A rule holds for a function only if it holds for each of its names.
void Marks::apply_rules() {
  const Exceptions& rules = library_.exceptions;
  if (rules.skipped.empty() && rules.never_called.empty()) return;
  std::map<std::size_t, State> ruled;
  for (const Symbol& symbol : image_.symbols()) {
    const std::optional<std::size_t> index = symbol.defined ? code_.find(symbol.value) : std::nullopt;
    if (!index) continue;
    const Function& function = code_.functions()[*index];
    const std::string name(symbol.name);
    State state = State::dead;
    if (io::matches_any(rules.skipped, name) && !io::matches_any(rules.not_skipped, name))
      state = State::skipped;
    if (io::matches_any(rules.never_called, name)) state = State::never_called;
    if (function.frame == nullptr || function.range.offset != symbol.value ||
        io::matches_any(library_.kept, name))
      state = State::dead;
    if (ruled.try_emplace(*index, state).first->second != state) ruled[*index] = State::dead;
  }
  for (const auto& [index, state] : ruled) functions_[index] = state;
}

void Marks::find_blobs(const policy::ShakingFacts::Blob& blob) {
  constexpr std::uint64_t kMostPadding = 16;
  const Symbol* symbol = find_by(image_.symbols(), blob.function, &Symbol::name);
  const auto index = symbol != nullptr && symbol->defined ? code_.find(symbol->value) : std::nullopt;
  if (!index) return;
  std::set<Address> named;
  for (const Reference& reference : code_.read(*index).references) named.insert(reference.target);
  for (const Address start : named) {
    const auto after = named.upper_bound(start);
    if (after == named.end() || image_.region_at(start) != image_.region_at(*after)) continue;
    const std::string size = image_.peek(*after, 4);
    if (size.size() != 4 || image_.peek(start, blob.magic.size()) != blob.magic) continue;
    const io::Range range{start, io::load(size, 0, 4)};
    if (*after - range.end() < kMostPadding && image_.pointers_in(range).empty()) blobs_.push_back({range});
  }
}

void Marks::mark_roots(Step cause) {
  const Step start_up = trail_.add_words(cause, "what the loader runs in it");
  for (const std::uint64_t tag : {DT_INIT, DT_FINI}) {
    if (const std::optional<Address> entry = image_.file().find_tag(tag))
      pending_.push_back({{*entry}, start_up});
  }
  const Step in_data = trail_.add_words(cause, "a pointer in its data");
  for (const Pointer& pointer : image_.pointers()) {
    if (!pointer.calls_resolver && (data_.find(pointer.at) || initialisers_.waits(pointer))) continue;
    const bool is_run = pointer.calls_resolver || image_.area_at(pointer.at) == Area::initialisers;
    follow_pointer(pointer, is_run ? start_up : in_data);
  }
  for (std::uint32_t index = 0; index < image_.symbols().size(); ++index) {
    // The loader runs a resolver for a dead reference too. It gives a unique object to every library that has
    // one of the name, even to those of other packages.
    const Symbol& symbol = image_.symbols()[index];
    if (symbol.type == STT_GNU_IFUNC || symbol.binding == STB_GNU_UNIQUE) mark_definition(index, start_up);
  }
  const Step unknown = trail_.add_words(cause, "its code that has no unwind table");
  for (std::size_t index = 0; index < functions_.size(); ++index) {
    const auto& [range, frame] = code_.functions()[index];
    if (image_.area_at(range.offset) == Area::other_code ||
        (frame == nullptr && !code_.read(index).is_padding))
      pending_.push_back({{range.offset}, unknown});
  }
}

void Marks::mark_definition(std::uint32_t symbol, Step cause) {
  const Symbol& entry = image_.symbols()[symbol];
  // A label with no size may stand at the end of what it is for.
  const bool is_label = entry.size == 0 && entry.type != STT_FUNC;
  const std::optional<Address> address = address_of(entry);
  if (!address) return;
  pending_.push_back({{*address, is_label ? Use::address : Use::access}, cause});
  handed_out_.push_back({{*address}, cause});
}

bool Marks::propagate() {
  const bool has_work = !pending_.empty();
  while (!pending_.empty()) {
    follow_tables();
    // A round at a time gives short chains, and in the order of addresses the file is read from end to end.
    std::vector<Pending> round = std::exchange(pending_, {});
    std::ranges::stable_sort(round, {}, [](const Pending& each) { return each.reference.target; });
    for (std::size_t i = 0; i < round.size(); ++i) {
      const auto& [target, use] = round[i].reference;
      if (i == 0 || round[i - 1].reference.target != target || round[i - 1].reference.use != use)
        follow(round[i].reference, round[i].cause);
    }
  }
  return has_work;
}

void Marks::follow_tables() {
  std::vector<Pending> places = std::exchange(handed_out_, {});
  std::ranges::stable_sort(places, {}, [](const Pending& each) { return each.reference.target; });
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Address table = places[i].reference.target;
    if ((i != 0 && places[i - 1].reference.target == table) || !image_.may_hold_table(table)) continue;
    std::vector<Reference> entries;
    code_.follow_table(table, entries);
    for (const Reference& entry : entries) pending_.push_back({entry, places[i].cause});
  }
}

void Marks::follow(const Reference& reference, Step cause) {
  const Address target = reference.target;
  for (const std::size_t waiter : initialisers_.take_needed(target)) wake(waiter, cause);
  for (Watch& blob : blobs_) blob.is_touched = blob.is_touched || blob.range.holds(target);
  const Area area = image_.area_at(target);
  if (image_.is_code(target)) return follow_code(target, cause);
  if (area == Area::plt) {
    const std::optional<Address> slot = code_.slot_of(target);
    if (!slot) throw NotUnderstood(fmt::format("the entry of its PLT at {:#x} has an unknown form", target));
    return pending_.push_back({{*slot, Use::access}, cause});
  }
  if (area == Area::payloads) live_payloads_.insert(target);
  if (area == Area::constants || area == Area::variables) follow_string(target, cause);
  if (const std::optional<std::size_t> object = data_.find(target)) follow_object(*object, cause);
  if (reference.use != Use::address) return;
  // The address point of a class with a virtual base and no virtual function is its vtable's end.
  const std::optional<std::size_t> before = data_.find(target - 1);
  if (before && data_.objects()[*before].is_vtable) follow_object(*before, cause);
}

void Marks::follow_code(Address address, Step cause) {
  const std::size_t index = *code_.find(address);
  State& state = functions_[index];
  if (state == State::skipped || state == State::never_called) return;
  if (!code_.may_enter(address)) {
    code_.distrust(index);  // The decoding missed an instruction, or took data for one.
  } else if (state == State::live) {
    return;
  }
  state = State::live;
  const Body body = code_.read(index);
  if (!body.is_decoded) undecoded_.insert(index);
  steps_[index] = trail_.add_place(cause, library_.name, code_.functions()[index].range.offset);
  for (const Reference& reference : body.references) pending_.push_back({reference, steps_[index]});
}

std::optional<Step> Marks::step_of(Address address) const {
  const std::optional<std::size_t> index = code_.find(address);
  return index && functions_[*index] == State::live ? std::optional(steps_[*index]) : std::nullopt;
}

void Marks::follow_object(std::size_t index, Step cause) {
  if (objects_[index]) return;
  objects_[index] = true;
  const io::Range range = data_.objects()[index].range;
  const Step step = image_.area_at(range.offset) == Area::got
                        ? cause
                        : trail_.add_place(cause, library_.name, range.offset);
  for (const Pointer& pointer : image_.pointers_in(range)) follow_pointer(pointer, step);
}

void Marks::follow_pointer(const Pointer& pointer, Step cause) {
  if (pointer.symbol == 0) {
    if (!pointer.target) return;
    pending_.push_back({{*pointer.target, Use::address}, cause});
    handed_out_.push_back({{*pointer.target}, cause});
    return;
  }
  const Symbol& symbol = image_.symbols()[pointer.symbol];
  if (pointer.target && pointer.target != symbol.value)
    pending_.push_back({{*pointer.target, Use::access}, cause});
  if (used_symbols_[pointer.symbol]) return;
  used_symbols_[pointer.symbol] = true;
  if (symbol.binding == STB_LOCAL) return mark_definition(pointer.symbol, cause);
  exits_.uses_symbol(pointer.symbol, cause);
}

void Marks::follow_string(Address address, Step cause) {
  constexpr std::uint64_t kUsualName = 64, kLongestName = 4096;
  for (const std::uint64_t size : {kUsualName, kLongestName}) {
    const std::string text = image_.peek(address, size);
    const std::size_t end = text.find('\0');
    if (end == std::string::npos) continue;
    if (end != 0) exits_.uses_string(std::string_view(text).substr(0, end), cause);
    return;
  }
}

void Marks::wake(std::size_t index, Step cause) {
  if (woken_[index]) return;
  woken_[index] = true;
  const Waiter& waiter = initialisers_.waiters()[index];
  const Step step = trail_.add_words(cause, "the initialiser of that");
  if (!waiter.is_unit) return pending_.push_back({{waiter.entry}, step});
  for (const std::size_t function : waiter.functions) {
    if (functions_[function] == State::dead) functions_[function] = State::kept;
  }
  for (const Reference& reference : waiter.references) pending_.push_back({reference, step});
}

void Marks::list_dead_code(elf::Erasure& erasure) {
  std::vector<io::Range> rules;
  for (std::size_t index = 0; index < functions_.size(); ++index) {
    const auto& [range, frame] = code_.functions()[index];
    if (functions_[index] == State::live || functions_[index] == State::kept) continue;
    const bool follows_dead_code = !erasure.code.empty() && erasure.code.back().end() == range.offset;
    if (frame != nullptr || follows_dead_code) add_range(erasure.code, range);
    if (frame != nullptr && frame->moves_stack) erasure.data.push_back(frame->rules);
    if (functions_[index] == State::skipped) erasure.returns.push_back(range.offset);
  }
  for (const Waiter& waiter : initialisers_.waiters()) {
    if (functions_[*code_.find(waiter.entry)] == State::dead) erasure.returns.push_back(waiter.entry);
  }
}

/// Those that only dead records point at.
std::vector<Address> Marks::list_dead_payloads() const {
  std::set<Address> recorded;
  for (const Region& region : image_.regions()) {
    if (region.area != Area::records) continue;
    for (const Pointer& pointer : image_.pointers_in(region.range))
      recorded.insert(pointer.target.value_or(0));
  }
  std::vector<Address> dead;
  if (std::ranges::includes(recorded, live_payloads_))
    std::ranges::set_difference(recorded, live_payloads_, std::back_inserter(dead));
  std::erase_if(dead, [&](Address address) { return image_.area_at(address) != Area::payloads; });
  return dead;
}

std::vector<Address> Marks::list_dead_records() const {
  std::vector<Address> dead;
  for (std::size_t index = 0; index < objects_.size(); ++index) {
    const Address start = data_.objects()[index].range.offset;
    if (!objects_[index] && image_.area_at(start) == Area::records) dead.push_back(start);
  }
  return dead;
}

/// A function that a rule calls dead stays defined, since the code that names it is live.
void Marks::list_dead_symbols(Outcome& outcome) const {
  for (std::size_t index = 1; index < image_.symbols().size(); ++index) {
    const Symbol& symbol = image_.symbols()[index];
    if (!symbol.defined && symbol.binding == STB_GLOBAL && !used_symbols_[index])
      outcome.erasure.unused_imports.push_back(index);
    const std::optional<Address> address = address_of(symbol);
    if (!address || symbol.binding == STB_LOCAL) continue;
    const std::optional<std::size_t> function = code_.find(*address), object = data_.find(*address);
    const bool is_dead_function = function && functions_[*function] == State::dead;
    const bool is_dead_object = object && symbol.type == STT_OBJECT && !objects_[*object];
    if (is_dead_function || is_dead_object) {
      outcome.erasure.removed_exports.push_back(index);
    } else if (function && library_.lists_live_exports) {
      outcome.live_exports.emplace_back(symbol.name);
    }
  }
}

void Marks::conclude(Outcome& outcome) {
  list_dead_code(outcome.erasure);
  list_dead_symbols(outcome);
  for (const Watch& blob : blobs_) {
    if (!blob.is_touched) outcome.erasure.data.push_back(blob.range);
  }
  outcome.dead_payloads = list_dead_payloads();
  outcome.dead_records = list_dead_records();
  outcome.undecoded_functions = undecoded_.size();
}

}  // namespace rocwheel::shake

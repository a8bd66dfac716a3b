#include "shake/analysis/initialisers.hpp"

#include <elf.h>

namespace rocwheel::shake {
namespace {

constexpr std::string_view kAtExit = "__cxa_atexit";
/// An initialiser that runs more functions than this is no unit's constructor, or fills no simple map.
constexpr std::size_t kMostInUnit = 8, kMostInFiller = 200;

/// Moves the values of a range of `map` to `taken`.
void take(std::multimap<Address, std::size_t>& map, Address first, Address end,
          std::vector<std::size_t>& taken) {
  for (auto next = map.lower_bound(first); next != map.end() && next->first < end; next = map.erase(next))
    taken.push_back(next->second);
}

}  // namespace

/// All that some code does by direct calls.
struct Initialisers::Activity {
  std::set<std::size_t> functions;
  std::set<std::uint32_t> symbols;
  std::vector<Reference> links;   ///< The slots of those symbols, and what the unwinder reads.
  std::vector<Reference> others;  ///< The data that it names, and the functions whose addresses it takes.
  bool reaches_outside = false;   ///< By a system call, or by an import that is not allowed.
  bool transfers_indirectly = false;
  bool is_complete = true;  ///< All of it decodes, and no other library can replace a part of it.

  [[nodiscard]] bool is_simple() const { return is_complete && !reaches_outside && !transfers_indirectly; }
};

Initialisers::Initialisers(const Image& image, Code& code, const Conventions& conventions, bool has_lazy_maps)
    : image_(image), code_(code), conventions_(conventions) {
  const bool has_units = std::ranges::any_of(image.symbols(), [&](const Symbol& symbol) {
    return !symbol.defined && io::matches_any(conventions.opens_unit, std::string(symbol.name));
  });
  for (const Region& region : image.regions()) {
    if (region.area != Area::initialisers) continue;
    for (const Pointer& pointer : image.pointers_in(region.range)) {
      if (!is_whole_function(pointer)) continue;
      if (has_units) try_unit(pointer);
      if (has_lazy_maps && !waits(pointer)) try_map_filler(pointer);
    }
  }
}

bool Initialisers::is_whole_function(const Pointer& pointer) const {
  const std::optional<std::size_t> index = code_.find(pointer.target.value_or(0));
  if (!index || pointer.symbol != 0 || pointer.calls_resolver) return false;
  const auto& [range, frame] = code_.functions()[*index];
  return frame != nullptr && range.offset == pointer.target && image_.area_at(range.offset) == Area::text;
}

std::string_view Initialisers::import_at(Address address) {
  if (image_.area_at(address) == Area::plt) address = code_.slot_of(address).value_or(0);
  const Pointer* slot = image_.area_at(address) == Area::got ? image_.pointer_at(address) : nullptr;
  return slot != nullptr && slot->symbol != 0 ? image_.symbols()[slot->symbol].name : "";
}

void Initialisers::trace_slot(Address slot, Use use, const Strings& allowed, Activity& activity,
                              std::vector<Reference>& pending) const {
  const Pointer* pointer = image_.pointer_at(slot);
  if (pointer != nullptr && pointer->symbol != 0) {
    const Symbol& symbol = image_.symbols()[pointer->symbol];
    if (activity.symbols.insert(pointer->symbol).second) activity.links.push_back({slot, Use::access});
    if (io::matches_any(allowed, std::string(symbol.name))) return;
    if (!symbol.defined) activity.reaches_outside = true;
    // Another library may replace a function, but one that is weak only by the same code.
    if (use == Use::transfer && symbol.binding != STB_WEAK) activity.is_complete = false;
  }
  if (pointer == nullptr || !pointer->target || pointer->calls_resolver) {
    activity.is_complete = false;
  } else {
    pending.push_back({*pointer->target, use == Use::transfer ? use : Use::address});
  }
}

Initialisers::Activity Initialisers::trace(std::vector<Reference> pending, const Strings& allowed,
                                           std::size_t most_functions) {
  Activity activity;
  while (!pending.empty() && !activity.reaches_outside && activity.functions.size() <= most_functions) {
    auto [target, use] = pending.back();
    pending.pop_back();
    if (image_.area_at(target) == Area::plt) target = code_.slot_of(target).value_or(0);
    if (use == Use::unwind) {
      activity.links.push_back({target, use});
    } else if (image_.area_at(target) == Area::got && use != Use::address) {
      trace_slot(target, use, allowed, activity, pending);
    } else if (use != Use::transfer) {
      if (!image_.is_own_handle(target)) activity.others.push_back({target, use});
    } else if (!code_.may_enter(target)) {
      activity.is_complete = false;
    } else if (activity.functions.insert(*code_.find(target)).second) {
      const Body body = code_.read(*code_.find(target));
      activity.is_complete = activity.is_complete && body.is_decoded;
      activity.reaches_outside = body.calls_system;
      activity.transfers_indirectly = activity.transfers_indirectly || body.transfers_indirectly;
      append(pending, body.references);
    }
  }
  if (!pending.empty()) activity.is_complete = false;
  return activity;
}

void Initialisers::try_unit(const Pointer& pointer) {
  Strings allowed = {std::string(kAtExit), "atexit", "__stack_chk_fail"};
  append(allowed, conventions_.opens_unit);
  append(allowed, conventions_.adds_member);
  const Activity activity = trace({{*pointer.target}}, allowed, kMostInUnit);
  const auto opens = [&](std::uint32_t symbol) {
    return io::matches_any(conventions_.opens_unit, std::string(image_.symbols()[symbol].name));
  };
  if (!activity.is_simple() || std::ranges::none_of(activity.symbols, opens)) return;

  // The compiler's constructor has one variable, in which it keeps what the runtime gave it.
  std::set<Address> variables;
  for (const auto& [target, use] : activity.others) {
    if (use == Use::access && image_.area_at(target) != Area::constants) variables.insert(target);
  }
  if (variables.size() > 1) return;

  Waiter unit{.entry = *pointer.target,
              .is_unit = true,
              .functions = {activity.functions.begin(), activity.functions.end()},
              .references = activity.links};
  for (const Reference& reference : activity.others) {
    const Address target = reference.target;
    const bool is_record = image_.area_at(target) == Area::records;
    if (is_record || image_.is_code(target)) unit.references.push_back(reference);
    const Pointer* word = is_record ? nullptr : image_.pointer_at(target);
    const bool is_handle = word != nullptr && image_.is_code(word->target.value_or(0));
    // The runtime takes the first unit that registers a handle.
    if (!is_handle || handles_.insert(target).second) members_.emplace(target, waiters_.size());
  }
  waiting_.insert(pointer.at);
  waiters_.push_back(std::move(unit));
}

/// Adds the destructors that a function registers to `entries`, and their objects to `objects`. False if one
/// of either is not known.
bool Initialisers::add_destructors(std::size_t function, std::vector<Reference>& entries,
                                   std::set<Address>& objects) {
  for (const auto& [callee, arguments] : code_.list_calls(function)) {
    if (import_at(callee) != kAtExit) continue;
    if (!arguments[0] || !arguments[1]) return false;
    entries.push_back({*arguments[0]});
    objects.insert(*arguments[1]);
  }
  return true;
}

/// A map is known by its destructor, which is registered with its address. An initialiser that names any
/// other variable, such as an array, is not one of these.
void Initialisers::try_map_filler(const Pointer& pointer) {
  Strings allowed = conventions_.pure;
  allowed.emplace_back(kAtExit);
  const Activity start = trace({{*pointer.target}}, allowed, kMostInFiller);
  if (!start.is_simple()) return;
  std::vector<Reference> destructors;
  std::set<Address> maps;
  for (const std::size_t function : start.functions) {
    if (!add_destructors(function, destructors, maps)) return;
  }
  const Activity end = trace(destructors, conventions_.pure, kMostInFiller);
  if (maps.empty() || !end.is_simple()) return;

  const auto is_exported_variable = [&](std::uint32_t index) {
    return image_.symbols()[index].defined && image_.symbols()[index].type != STT_FUNC;
  };
  const auto is_in_map = [&](Address address) {
    const auto next = maps.upper_bound(address);
    return next != maps.begin() && address - *std::prev(next) < conventions_.map_size;
  };
  const auto is_allowed = [&](const Reference& reference) {
    const Area area = image_.area_at(reference.target);
    return area == Area::zeroed_variables ? is_in_map(reference.target)
                                          : area == Area::text || area == Area::constants;
  };
  for (const Activity* activity : {&start, &end}) {
    if (std::ranges::any_of(activity->symbols, is_exported_variable) ||
        !std::ranges::all_of(activity->others, is_allowed))
      return;
  }
  for (const Address map : maps) fillers_.emplace(map, waiters_.size());
  waiting_.insert(pointer.at);
  waiters_.push_back({.entry = *pointer.target});
}

std::vector<std::size_t> Initialisers::take_needed(Address target) {
  std::vector<std::size_t> needed;
  take(members_, target, target + 1, needed);
  take(fillers_, target + 1 - conventions_.map_size, target + 1, needed);
  return needed;
}

Effects Initialisers::find_effects() {
  std::vector<Reference> entries;
  for (const std::uint64_t tag : {DT_INIT, DT_FINI}) {
    if (const std::optional<Address> entry = image_.file().find_tag(tag)) entries.push_back({*entry});
  }
  for (const auto& [array, size] :
       {std::pair{DT_INIT_ARRAY, DT_INIT_ARRAYSZ}, {DT_FINI_ARRAY, DT_FINI_ARRAYSZ}}) {
    const io::Range range{image_.file().find_tag(array).value_or(0),
                          image_.file().find_tag(size).value_or(0)};
    for (const Pointer& pointer : image_.pointers_in(range)) {
      if (!pointer.target) return {.reach_outside = true};
      if (!waits(pointer)) entries.push_back({*pointer.target});
    }
  }
  Strings allowed = conventions_.pure;
  append(allowed, conventions_.harmless);
  const Activity activity = trace(entries, allowed, SIZE_MAX);
  // An indirect call can lead only where such a reference does. The start-up code takes the address at which
  // the data ends, and that may be the GOT's.
  const auto may_lead_to_code = [&](const Reference& reference) {
    const Area area = image_.area_at(reference.target);
    return area != Area::constants && area != Area::zeroed_variables && area != Area::got &&
           area != Area::none;
  };
  Effects effects{
      .reach_outside = activity.reaches_outside,
      .are_all_seen = activity.is_complete && std::ranges::none_of(activity.others, may_lead_to_code)};
  for (const std::uint32_t index : activity.symbols) {
    const Area area = image_.area_at(address_of(image_.symbols()[index]).value_or(0));
    if (area == Area::variables || area == Area::zeroed_variables) effects.shared_variables.push_back(index);
  }
  return effects;
}

}  // namespace rocwheel::shake

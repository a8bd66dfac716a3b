#include "shake/analysis/initialisers.hpp"

#include <elf.h>

namespace rocwheel::reach {
namespace {

constexpr std::string_view kAtExit = "__cxa_atexit";
/// An initialiser that runs more than this is not one of the simple kinds.
constexpr std::size_t kMostFunctions = 200;

}  // namespace

/// All that some code does.
struct Initialisers::Activity {
  std::set<std::size_t> functions;
  std::set<std::string_view> imports;
  std::vector<Reference> imports_at;  ///< The references that led to those, and the unwinder's.
  std::vector<Reference> others;      ///< The references that were not followed.
};

Initialisers::Initialisers(const Image& image, Code& code, const Conventions& conventions)
    : image_(image), code_(code), conventions_(conventions) {
  for (const Region& region : image.regions()) {
    if (region.area == Area::zeroed_variables) cuts_.insert({region.range.offset, region.range.end()});
    if (region.area != Area::initialisers) continue;
    for (const Pointer& pointer : image.pointers_in(region.range)) {
      if (function_at(pointer)) entries_.push_back(pointer);
    }
  }
  for (const Pointer& pointer : entries_) try_unit(pointer);
}

std::optional<std::size_t> Initialisers::function_at(const Pointer& pointer) const {
  const std::optional<std::size_t> index = code_.find(pointer.target.value_or(0));
  if (!index || pointer.symbol != 0 || pointer.calls_resolver) return std::nullopt;
  const Function& function = code_.functions()[*index];
  const bool is_whole = function.frame != nullptr && function.range.offset == pointer.target;
  return is_whole && image_.area_at(function.range.offset) == Area::text ? index : std::nullopt;
}

std::string_view Initialisers::import_at(Address address) {
  if (image_.area_at(address) == Area::plt) address = code_.slot_of(address).value_or(0);
  const Pointer* slot = image_.area_at(address) == Area::got ? image_.pointer_at(address) : nullptr;
  return slot != nullptr && slot->symbol != 0 ? image_.symbols()[slot->symbol].name : "";
}

/// Nothing if the code may do more than can be seen: if it does not decode, calls the system, or uses an
/// import that is not `allowed`. With `data`, the pointers of the objects that it names count as its own
/// references.
std::optional<Initialisers::Activity> Initialisers::trace(std::vector<Reference> pending, Follow follow,
                                                          const Strings& allowed, const Data* data) {
  Activity activity;
  std::set<std::size_t> objects;
  const auto follow_pointer = [&](const Pointer& pointer, Use use) {
    const Symbol* symbol = pointer.symbol != 0 ? &image_.symbols()[pointer.symbol] : nullptr;
    if (symbol != nullptr && io::matches_any(allowed, std::string(symbol->name))) {
      activity.imports.insert(symbol->name);
      activity.imports_at.push_back({pointer.at, Use::access});
      return true;
    }
    // Another library may replace a function, but one that is weak only by the same code.
    const bool is_replaceable = symbol != nullptr && use == Use::transfer && symbol->binding != STB_WEAK;
    if (!pointer.target || pointer.calls_resolver || is_replaceable) return false;
    pending.push_back({*pointer.target, use});
    return true;
  };
  while (!pending.empty()) {
    auto [target, use] = pending.back();
    pending.pop_back();
    if (image_.area_at(target) == Area::plt) target = code_.slot_of(target).value_or(0);
    const Area area = image_.area_at(target);
    if (use == Use::unwind) {
      activity.imports_at.push_back({target, use});
    } else if (area == Area::got) {
      const Pointer* slot = image_.pointer_at(target);
      if (slot == nullptr || !follow_pointer(*slot, use == Use::transfer ? use : Use::address))
        return std::nullopt;
    } else if (image_.is_code(target) && (use == Use::transfer || follow == Follow::everything)) {
      if (!code_.may_enter(target) || activity.functions.size() > kMostFunctions) return std::nullopt;
      if (!activity.functions.insert(*code_.find(target)).second) continue;
      const Body body = code_.read(*code_.find(target));
      if (!body.is_decoded || body.calls_system || (body.transfers_indirectly && follow == Follow::calls))
        return std::nullopt;
      append(pending, body.references);
    } else if (use == Use::transfer && follow == Follow::calls) {
      return std::nullopt;
    } else if (!image_.is_own_handle(target)) {
      activity.others.push_back({target, use});
      const std::optional<std::size_t> object = data != nullptr ? data->find(target) : std::nullopt;
      if (!object || !objects.insert(*object).second) continue;
      for (const Pointer& pointer : image_.pointers_in(data->objects()[*object].range)) {
        if (!follow_pointer(pointer, Use::address)) return std::nullopt;
      }
    }
  }
  return activity;
}

void Initialisers::try_unit(const Pointer& pointer) {
  Strings allowed = {std::string(kAtExit), "atexit", "__stack_chk_fail"};
  append(allowed, conventions_.opens_unit);
  append(allowed, conventions_.adds_member);
  const std::optional<Activity> activity = trace({{*pointer.target}}, Follow::calls, allowed, nullptr);
  const auto opens = [&](std::string_view name) {
    return io::matches_any(conventions_.opens_unit, std::string(name));
  };
  if (!activity || std::ranges::none_of(activity->imports, opens)) return;

  Waiter unit{.entry = *pointer.target,
              .is_unit = true,
              .functions = {activity->functions.begin(), activity->functions.end()},
              .references = activity->imports_at};
  for (const Reference& reference : activity->others) {
    const Address target = reference.target;
    const Area area = image_.area_at(target);
    if (area == Area::records || image_.is_code(target)) unit.references.push_back(reference);
    if (area == Area::zeroed_variables && reference.use == Reference::Use::access)
      cuts_.insert({target, target + 8});  // Where it keeps what the runtime gave it.
    const Pointer* word = area == Area::records ? nullptr : image_.pointer_at(target);
    const bool is_handle = word != nullptr && image_.is_code(word->target.value_or(0));
    // The runtime takes the first unit that registers a handle.
    if (!is_handle || handles_.insert(target).second) members_.emplace(target, waiters_.size());
  }
  waiting_.insert(pointer.at);
  waiters_.push_back(std::move(unit));
}

/// Adds the destructors that a function registers to `entries`, and cuts .bss where their objects start.
/// False if one is not known.
bool Initialisers::add_destructors(std::size_t function, std::vector<Reference>& entries) {
  for (const auto& [callee, arguments] : code_.list_calls(function)) {
    if (import_at(callee) != kAtExit) continue;
    if (!arguments[0]) return false;
    entries.push_back({*arguments[0]});
    if (arguments[1] && image_.area_at(*arguments[1]) == Area::zeroed_variables) cuts_.insert(*arguments[1]);
  }
  return true;
}

void Initialisers::try_table_filler(const Pointer& pointer, const Data& data) {
  Strings allowed = conventions_.pure;
  allowed.emplace_back(kAtExit);
  const std::optional<Activity> start = trace({{*pointer.target}}, Follow::calls, allowed, &data);
  if (!start) return;
  std::vector<Reference> destructors;
  for (const std::size_t function : start->functions) {
    if (!add_destructors(function, destructors)) return;
  }
  const std::optional<Activity> end = trace(destructors, Follow::calls, conventions_.pure, &data);
  if (!end) return;

  std::vector<Reference> references = start->others;
  append(references, end->others);
  std::set<Address> filled;
  bool names_functions = false;
  for (const Reference& reference : references) {
    const Area area = image_.area_at(reference.target);
    if (area == Area::zeroed_variables) {
      filled.insert(reference.target);
    } else if (area == Area::text) {
      names_functions = names_functions || !end->functions.contains(*code_.find(reference.target));
    } else if (area != Area::constants && area != Area::relocated_constants) {
      return;
    }
  }
  if (!names_functions) return;  // There is next to nothing to gain.
  for (const Address address : filled) filled_.emplace(address, waiters_.size());
  waiting_.insert(pointer.at);
  waiters_.push_back({.entry = *pointer.target});
}

void Initialisers::find_table_fillers(const Data& data) {
  for (const Pointer& pointer : entries_) {
    if (!waits(pointer)) try_table_filler(pointer, data);
  }
}

io::Range Initialisers::cell_at(Address address) const {
  const auto end = cuts_.upper_bound(address);
  if (end == cuts_.begin() || end == cuts_.end()) return {address, 0};
  return {*std::prev(end), *end - *std::prev(end)};
}

std::vector<std::size_t> Initialisers::list_needed(const Reference& reference) const {
  std::vector<std::size_t> needed;
  const Address target = reference.target;
  for (auto [member, end] = members_.equal_range(target); member != end; ++member)
    needed.push_back(member->second);
  if (filled_.empty()) return needed;
  const io::Range cell = cell_at(target);
  Address first = cell.offset, last = cell.end();
  // An address that no filler names, and that starts no object, may stand for an array that is near it.
  if (reference.use == Reference::Use::address && !filled_.contains(target)) {
    constexpr std::uint64_t kElement = 32;
    first = cell_at(target - 1).offset;
    last = std::max(last, cell_at(target + kElement).end());
  }
  for (auto next = filled_.lower_bound(first); next != filled_.end() && next->first < last; ++next)
    needed.push_back(next->second);
  return needed;
}

bool Initialisers::has_effects(const Data& data) {
  std::vector<Reference> entries;
  for (const std::uint64_t tag : {DT_INIT, DT_FINI}) {
    if (const std::optional<Address> entry = image_.file().find_tag(tag)) entries.push_back({*entry});
  }
  for (const auto& [array, size] :
       {std::pair{DT_INIT_ARRAY, DT_INIT_ARRAYSZ}, {DT_FINI_ARRAY, DT_FINI_ARRAYSZ}}) {
    const io::Range range{image_.file().find_tag(array).value_or(0),
                          image_.file().find_tag(size).value_or(0)};
    for (const Pointer& pointer : image_.pointers_in(range)) {
      if (!pointer.target) return true;
      if (!waits(pointer)) entries.push_back({*pointer.target});
    }
  }
  Strings allowed = conventions_.pure;
  append(allowed, conventions_.harmless);
  const std::optional<Activity> activity = trace(entries, Follow::everything, allowed, &data);
  return !activity || std::ranges::any_of(activity->others, [&](const Reference& reference) {
    return image_.area_at(reference.target) == Area::other_data;
  });
}

}  // namespace rocwheel::reach

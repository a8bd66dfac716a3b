#include "finder.hpp"

#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {

using policy::Action;

Finder::Finder(const ScanContext& context) : context_(context) {
  for (const OwnBinary& own : context.inventory.binaries) {
    if (own.binary->is_program) continue;
    const std::string name = io::file_name(own.location.path);
    own_.emplace(context.loader.fold(name), &own);
    if (!own.binary->soname.empty() && own.binary->soname != name && !own.copy_of)
      own_.emplace(own.binary->soname, &own);
  }
}

Finder::Attempt Finder::try_place(const Place& place, const std::string& name) const {
  Location path = place.folder / name;
  std::optional<Location> real = context_.tree.resolve(path);
  const bool ignores_case = context_.loader.fold("A") != "A";
  if (!real && ignores_case) {
    for (const std::string& other : context_.tree.list(place.folder)) {
      if (context_.loader.fold(other) == context_.loader.fold(name))
        real = context_.tree.resolve(path = place.folder / other);
    }
  }
  if (!real) return {};
  std::shared_ptr<const Binary> binary;
  try {
    binary = context_.tree.binary_at(*real);
  } catch (const MachineError&) {
    throw;
  } catch (const Error& error) {
    return {.remark = error.what(), .ends_search = true};
  }
  if (binary && binary->architecture != context_.inventory.graph.architecture)
    return {.remark = "its file there is for " + binary->architecture};
  if (!binary || (binary->is_program && binary->format == Format::elf))
    return {.remark = "its file there is not a shared library", .ends_search = true};
  return {Found{real->space == path.space ? path : *real, *real, binary}};
}

std::optional<Found> Finder::find_own(const Loaded& requester, const std::string& name) const {
  const auto [first, last] = own_.equal_range(context_.loader.fold(name));
  const auto nearest = std::min_element(first, last, [&](const auto& a, const auto& b) {
    const auto distance = [&](const OwnBinary* own) {
      return io::split(io::relative_path(requester.origin.path, own->location.path), "/").size();
    };
    return distance(a.second) < distance(b.second);
  });
  if (nearest == last) return std::nullopt;
  return Found{nearest->second->location, nearest->second->location, nearest->second->binary};
}

void Finder::note_shadowed(const std::vector<Place>& order, const Found& found, Edge& edge) const {
  for (const Place& place : order) {
    const auto other = place.rule == SearchRule::runpath
                           ? context_.tree.resolve(place.folder / edge.need.name)
                           : std::nullopt;
    if (!other) continue;
    if (*other != found.real) edge.shadowed = describe(*other);
    return;
  }
}

std::optional<Found> Finder::find(const Loaded& requester, Edge& edge) const {
  const std::string name = io::file_name(edge.need.name);
  const std::vector<Place> order = places(requester, edge.need.name, edge.decision);
  std::optional<Found> found;
  for (const Place& place : order) {
    const Attempt attempt = try_place(place, name);
    if (attempt.found) {
      found = attempt.found;
      edge.set_found_by(place.rule);
      break;
    }
    add_once(edge.searched, fmt::format("{} ({}{}{})", describe(place.folder), to_string(place.rule),
                                        attempt.remark.empty() ? "" : "; ", attempt.remark));
    if (attempt.ends_search) break;
  }
  if (found && edge.found_by == SearchRule::library_path) note_shadowed(order, *found, edge);
  const bool from_host = found && found->real.space != Space::artifact;
  const bool may_be_own = edge.decision.action != Action::system && edge.decision.action != Action::drop;
  if (may_be_own && (!found || (from_host && context_.policy.prefer_own_copies))) {
    if (std::optional<Found> own = find_own(requester, name)) {
      const bool reached = context_.loader.reaches_whole_artifact(requester) ||
                           std::ranges::any_of(order, [&](const Place& place) {
                             return place.folder.space == Space::artifact &&
                                    context_.tree.resolve(place.folder / name) == own->real;
                           });
      edge.out_of_reach = !reached;
      edge.shadowed.clear();
      edge.set_found_by(SearchRule::in_artifact);
      if (reached || takes_unreachable_copies() || context_.policy.is_loaded_first(name))
        found = std::move(own);
    }
  }
  if (found) edge.searched.clear();
  return found;
}

Strings Finder::match(const Loaded& requester, const std::string& pattern,
                      const policy::Decision& decision) const {
  const auto matches = [&](const std::string& name) {
    return io::matches_glob(context_.loader.fold(pattern), context_.loader.fold(name));
  };
  Strings names;
  for (const auto& [name, own] : own_) {
    if (matches(name)) add_once(names, name);
  }
  std::vector<Place> order = places(requester, pattern, decision);
  std::ranges::stable_partition(order, [&](const Place& place) { return place.folder == requester.origin; });
  for (auto place = order.begin(); place != order.end() && names.empty(); ++place) {
    // A library's data folder often has its stem for a name.
    for (const std::string& name : context_.tree.list(place->folder)) {
      if (matches(name) && context_.tree.resolve(place->folder / name)) names.push_back(name);
    }
  }
  return names;
}

}  // namespace rocwheel::scan

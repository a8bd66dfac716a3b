#include "scan/loader/finder.hpp"

#include "policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

using policy::Action;

bool is_in_artifact(const Place& place) { return place.folder.space == Space::artifact; }

bool is_on_every_machine(const std::string& name) {
  const policy::Platforms& facts = policy::platforms();
  return io::matches_any(facts.libc_parts, name) || io::matches_any(facts.loaders, name) ||
         has(facts.compiler_runtimes, name);
}

/// The folders of the installed distribution that the library is borrowed from.
std::vector<Place> provider_places(const policy::Policy& policy, const policy::Decision& decision) {
  if (decision.provider.empty()) return {};
  return host_places(policy.providers.at(decision.provider).installed_at, SearchRule::installed_distribution);
}

/// What the policy vendors must be reachable inside a finished artifact.
std::vector<Place> places_for_user(const ScanContext& context, const Loaded& requester,
                                   const std::string& name, const policy::Decision& decision) {
  std::vector<Place> order = context.loader.places(requester, name);
  const bool is_hosts_need = context.options.explores_host && requester.origin.space == Space::host;
  const bool must_be_inside = decision.action == Action::vendor && !is_hosts_need;
  if (must_be_inside || (context.options.ignores_host && !is_on_every_machine(name)))
    std::erase_if(order, std::not_fn(is_in_artifact));
  else
    append(order, provider_places(context.policy, decision));
  return order;
}

std::vector<Place> places_for_bundler(const ScanContext& context, const Loaded& requester,
                                      const std::string& name, const policy::Decision& decision) {
  std::vector<Place> order = context.loader.places(requester, name);
  // The user's word on where ROCm is, and what was vendored before, outrank any other copy on the host.
  std::vector<Place> first = decision.is_rocm() ? context.rocm_path : std::vector<Place>{};
  if (std::vector<Place> lent = provider_places(context.policy, decision); !lent.empty())
    first = std::move(lent);
  const Location stash{Space::stash, "lib"};
  if (decision.action == Action::vendor && !context.tree.list(stash).empty())
    first.push_back({stash, SearchRule::earlier_repair});
  if (!first.empty() && !io::contains(name, "/"))
    order.insert(std::ranges::stable_partition(order, is_in_artifact).begin(), first.begin(), first.end());
  // ROCm's own libraries need no search path where they are installed with an ld.so.conf entry.
  const bool may_be_beside = decision.library != nullptr || context.loader.searches_beside_any_library();
  if (may_be_beside && requester.origin.space != Space::artifact)
    order.push_back({requester.origin, SearchRule::beside_requester});
  return order;
}

}  // namespace

Finder::Finder(const ScanContext& context) : context_(context) {
  for (const OwnBinary& own : context.inventory.binaries) {
    if (own.binary->is_program) continue;
    const std::string name = io::file_name(own.location.path);
    own_.emplace(context.loader.fold(name), &own);
    if (!own.binary->soname.empty() && own.binary->soname != name && !own.copy_of)
      own_.emplace(own.binary->soname, &own);
  }
}

std::vector<Place> Finder::places(const Loaded& requester, const std::string& name,
                                  const policy::Decision& decision) const {
  return context_.options.sealed ? places_for_user(context_, requester, name, decision)
                                 : places_for_bundler(context_, requester, name, decision);
}

Finder::Attempt Finder::try_place(const Place& place, const std::string& name) const {
  Location path = place.folder / name;
  std::optional<Location> real = context_.tree.resolve(path);
  if (!real && context_.loader.ignores_case()) {
    for (const std::string& other : context_.tree.list(place.folder)) {
      if (context_.loader.fold(other) == context_.loader.fold(name))
        real = context_.tree.resolve(path = place.folder / other);
    }
  }
  if (!real) return {};
  std::shared_ptr<const Binary> binary;
  try {
    binary = context_.tree.binary_at(*real);
  } catch (const InputError& error) {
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
      edge.found_by = place.rule;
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
      edge.found_by = SearchRule::in_artifact;
      const bool takes_unreachable_copies = !context_.options.sealed || context_.policy.trusts_load_order;
      if (reached || takes_unreachable_copies || context_.policy.is_loaded_first(name))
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

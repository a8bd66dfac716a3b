#include "finder.hpp"

#include "rocwheel/io/interrupt.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {

using policy::Action;

Finder::Finder(Tree& tree, const Inventory& inventory, const Loader& loader, const Options& options,
               const policy::Policy& policy, std::vector<Place> rocm_path)
    : tree_(tree),
      inventory_(inventory),
      loader_(loader),
      options_(options),
      policy_(policy),
      rocm_path_(std::move(rocm_path)) {
  if (!tree.list({Space::stash, "lib"}).empty()) stash_ = {{{Space::stash, "lib"}, "earlier repair"}};
  for (const OwnBinary& own : inventory.binaries) {
    if (own.binary->is_program) continue;
    const std::string name = io::file_name(own.location.path);
    own_.emplace(loader.fold(name), &own);
    if (!own.binary->soname.empty() && own.binary->soname != name && !own.copy_of)
      own_.emplace(own.binary->soname, &own);
  }
}

std::vector<Place> Finder::places(const Loaded& requester, const std::string& name,
                                  const policy::Decision& decision) const {
  std::vector<Place> order = loader_.places(requester, name);
  const auto inside = [](const Place& place) { return place.folder.space == Space::artifact; };
  if (options_.sealed) {
    if (decision.action == Action::vendor) std::erase_if(order, std::not_fn(inside));
    return order;
  }
  // The user's word on where ROCm is, and what was vendored before, outrank any other copy on the host.
  std::vector<Place> first = decision.group == policy::group::kRocm ? rocm_path_ : std::vector<Place>{};
  if (decision.action == Action::vendor) append(first, stash_);
  if (!first.empty() && !io::contains(name, "/")) {
    order.insert(std::ranges::stable_partition(order, inside).begin(), first.begin(), first.end());
  }
  // ROCm's own libraries need no search path where they are installed with an ld.so.conf entry.
  if (requester.origin.space != Space::artifact &&
      (decision.library != nullptr || requester.binary->format == Format::pe)) {
    order.push_back({requester.origin, "beside the file that needs it"});
  }
  return order;
}

std::optional<Found> Finder::try_place(const Place& place, const std::string& name, Edge& edge, bool& stop) {
  Location path = place.folder / name;
  std::optional<Location> real = tree_.resolve(path);
  if (!real && loader_.fold("A") != "A") {
    for (const std::string& other : tree_.list(place.folder)) {
      if (loader_.fold(other) == loader_.fold(name)) real = tree_.resolve(path = place.folder / other);
    }
  }
  std::string remark;
  if (real) {
    try {
      const std::shared_ptr<const Binary> binary = tree_.binary_at(*real);
      const bool fits = binary && binary->architecture == inventory_.graph.architecture;
      if (fits && (!binary->is_program || binary->format == Format::pe)) {
        return Found{real->space == path.space ? path : *real, *real, binary};
      }
      stop = !binary || fits;
      remark =
          stop ? "its file there is not a shared library" : "its file there is for " + binary->architecture;
    } catch (const Error& error) {
      io::throw_if_interrupted();
      stop = true;
      remark = error.what();
    }
  }
  add_once(edge.searched,
           fmt::format("{} ({}{}{})", describe(place.folder), place.how, remark.empty() ? "" : "; ", remark));
  return std::nullopt;
}

std::optional<Found> Finder::find_own(const Loaded& requester, const std::string& name) const {
  const auto [first, last] = own_.equal_range(loader_.fold(name));
  const auto nearest = std::min_element(first, last, [&](const auto& a, const auto& b) {
    const auto distance = [&](const OwnBinary* own) {
      return io::split(io::relative_path(requester.origin.path, own->location.path), "/").size();
    };
    return distance(a.second) < distance(b.second);
  });
  if (nearest == last) return std::nullopt;
  return Found{nearest->second->location, nearest->second->location, nearest->second->binary};
}

void Finder::note_shadowed(const std::vector<Place>& order, const Found& found, Edge& edge) {
  for (const Place& place : order) {
    const auto other = place.how == "RUNPATH" ? tree_.resolve(place.folder / edge.need.name) : std::nullopt;
    if (!other) continue;
    if (*other != found.real) edge.shadowed = describe(*other);
    return;
  }
}

std::optional<Found> Finder::find(const Loaded& requester, Edge& edge) {
  const std::string name = io::file_name(edge.need.name);
  const std::vector<Place> order = places(requester, edge.need.name, edge.decision);
  std::optional<Found> found;
  bool stop = false;
  for (auto place = order.begin(); place != order.end() && !found && !stop; ++place) {
    found = try_place(*place, name, edge, stop);
    if (found) edge.how = place->how;
  }
  if (found && edge.how == "LD_LIBRARY_PATH") note_shadowed(order, *found, edge);

  const bool from_host = found && found->real.space != Space::artifact;
  const bool may_be_own = edge.decision.action != Action::system && edge.decision.action != Action::drop;
  if (may_be_own && (!found || (from_host && policy_.prefer_own_copies))) {
    if (std::optional<Found> own = find_own(requester, name)) {
      const bool reached =
          loader_.reaches_whole_artifact(requester) || std::ranges::any_of(order, [&](const Place& place) {
            return place.folder.space == Space::artifact && tree_.resolve(place.folder / name) == own->real;
          });
      edge.out_of_reach = !reached;
      edge.shadowed.clear();
      edge.how = "in the artifact";
      if (reached || !options_.sealed) found = std::move(own);
    }
  }
  if (found) edge.searched.clear();
  return found;
}

Strings Finder::match(const Loaded& requester, const std::string& pattern, const policy::Decision& decision) {
  const auto matches = [&](const std::string& name) {
    return io::matches_glob(loader_.fold(pattern), loader_.fold(name));
  };
  Strings names;
  for (const auto& [name, own] : own_) {
    if (matches(name)) add_once(names, name);
  }
  std::vector<Place> order = places(requester, pattern, decision);
  std::ranges::stable_partition(order, [&](const Place& place) { return place.folder == requester.origin; });
  for (auto place = order.begin(); place != order.end() && names.empty(); ++place) {
    std::ranges::copy_if(tree_.list(place->folder), std::back_inserter(names), matches);
  }
  return names;
}

}  // namespace rocwheel::scan

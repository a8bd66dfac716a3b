// How the user's loader and a bundler differ in their search.

#include <functional>

#include "finder.hpp"
#include "rocwheel/policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

bool is_in_artifact(const Place& place) { return place.folder.space == Space::artifact; }

bool is_on_every_machine(const std::string& name) {
  const policy::Platforms& facts = policy::platforms();
  return io::matches_any(facts.libc_parts, name) || io::matches_any(facts.loaders, name) ||
         has(facts.compiler_runtimes, name);
}

/// The folders of the installed distribution that the library is borrowed from.
std::vector<Place> lender_places(const policy::Policy& policy, const policy::Decision& decision) {
  if (decision.provider.empty()) return {};
  return host_places(policy.providers.at(decision.provider).installed_at, SearchRule::installed_distribution);
}

class UserFinder final : public Finder {
 public:
  using Finder::Finder;

  [[nodiscard]] bool completes_name(const std::string& /*name*/) const override { return false; }

  /// A finished artifact must work from every root.
  [[nodiscard]] bool supersedes(const Edge& later, const Edge& earlier) const override {
    return earlier.target && !later.target && later.decision.action == policy::Action::vendor;
  }

  [[nodiscard]] Strings additions() const override { return {}; }

 private:
  [[nodiscard]] std::vector<Place> places(const Loaded& requester, const std::string& name,
                                          const policy::Decision& decision) const override {
    std::vector<Place> order = context().loader.places(requester, name);
    const bool is_hosts_need = context().options.explores_host && requester.origin.space == Space::host;
    const bool must_be_inside = decision.action == policy::Action::vendor && !is_hosts_need;
    if (must_be_inside || (context().options.ignores_host && !is_on_every_machine(name)))
      std::erase_if(order, std::not_fn(is_in_artifact));
    else
      append(order, lender_places(context().policy, decision));
    return order;
  }

  [[nodiscard]] bool takes_unreachable_copies() const override { return context().policy.trusts_load_order; }
};

class BundlerFinder final : public Finder {
 public:
  using Finder::Finder;

  /// The name without a version is a link that only a development package installs.
  [[nodiscard]] bool completes_name(const std::string& name) const override { return name.ends_with(".so"); }

  /// One root is enough to tell what was meant.
  [[nodiscard]] bool supersedes(const Edge& later, const Edge& earlier) const override {
    return later.target && !earlier.target;
  }

  [[nodiscard]] Strings additions() const override { return context().policy.include; }

 private:
  [[nodiscard]] std::vector<Place> places(const Loaded& requester, const std::string& name,
                                          const policy::Decision& decision) const override {
    std::vector<Place> order = context().loader.places(requester, name);
    // The user's word on where ROCm is, and what was vendored before, outrank any other copy on the host.
    std::vector<Place> first = decision.is_rocm() ? context().rocm_path : std::vector<Place>{};
    if (std::vector<Place> lent = lender_places(context().policy, decision); !lent.empty())
      first = std::move(lent);
    const Location stash{Space::stash, "lib"};
    if (decision.action == policy::Action::vendor && !context().tree.list(stash).empty())
      first.push_back({stash, SearchRule::earlier_repair});
    if (!first.empty() && !io::contains(name, "/"))
      order.insert(std::ranges::stable_partition(order, is_in_artifact).begin(), first.begin(), first.end());
    // ROCm's own libraries need no search path where they are installed with an ld.so.conf entry.
    const bool may_be_beside = decision.library != nullptr || context().loader.searches_beside_any_library();
    if (may_be_beside && requester.origin.space != Space::artifact)
      order.push_back({requester.origin, SearchRule::beside_requester});
    return order;
  }

  [[nodiscard]] bool takes_unreachable_copies() const override { return true; }
};

}  // namespace

std::unique_ptr<Finder> make_user_finder(const ScanContext& context) {
  return std::make_unique<UserFinder>(context);
}

std::unique_ptr<Finder> make_bundler_finder(const ScanContext& context) {
  return std::make_unique<BundlerFinder>(context);
}

}  // namespace rocwheel::scan

#pragma once

// Libraries that stay with the distribution which holds them.

#include "policy/policy.hpp"

namespace rocwheel::policy {

struct Borrowing {
  std::string distribution;
  bool adds_requirement = false;
  /// The package that holds the libraries, if one does. It may set up what they need.
  std::string import = {};
  std::string site = {};  ///< Where the distribution is installed on this machine.
  Strings folders = {};   ///< From the site folder.
  Strings libraries = {};
};

/// The provider and the rules, as they stand in a policy file.
std::string as_policy_tables(const Borrowing& borrowing);

/// `base` with a provider for the loan. It is added as a policy text, so that a repair records it.
Policy borrow(const Policy& base, const Borrowing& borrowing);

/// The built-in policy that is made for borrowing this library from its own distribution, as "torch" is for
/// libtorch; "" if there is none. A ROCm library has no such policy, since it may come from anywhere.
std::string policy_providing(const Policy& policy, const std::string& library);

/// The key of the provider that `borrow` adds for a distribution.
std::string provider_key(const std::string& distribution);

}  // namespace rocwheel::policy

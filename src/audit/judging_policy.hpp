#pragma once

// What `audit` and `verify` judge an artifact by.

#include "scan/manifest.hpp"
#include "scan/python/borrowing.hpp"

namespace rocwheel::audit {

struct JudgingPolicy {
  policy::Policy policy;
  /// It must work as it is. The user says so, or has named no policy for one that has a repair's record, a
  /// portable tag or ROCm's libraries.
  bool is_finished = false;
  bool is_inferred = false;  ///< The policy comes from what the artifact holds and requires.
};

/// The policy that the user names, else the one that the artifact records, else "bundled".
policy::Policy load_judging_policy(const std::optional<scan::Manifest>& manifest,
                                   const api::PolicyChoice& choice);

/// `loaded`, or an inferred policy in place of that last default, with what it borrows.
JudgingPolicy choose_judging_policy(const archive::Artifact& artifact,
                                    const std::optional<scan::Manifest>& manifest,
                                    const policy::Policy& loaded, const api::Inputs& inputs,
                                    scan::InstalledProviders& providers, bool is_finished = false);

}  // namespace rocwheel::audit

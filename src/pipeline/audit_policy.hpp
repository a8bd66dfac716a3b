#pragma once

// What `audit` and `verify` judge an artifact by.

#include "borrowing.hpp"
#include "request.hpp"

namespace rocwheel::pipeline {

struct AuditPolicy {
  policy::Policy policy;
  /// It must work as it is. The user says so, or has named no policy for one that has a repair's record, a
  /// portable tag or ROCm's libraries.
  bool is_finished = false;
  bool is_inferred = false;  ///< The policy comes from what the artifact holds and requires.
};

/// The policy that the user names, else the one that the artifact records, else an inferred one, else
/// "bundled".
AuditPolicy choose_audit_policy(const archive::Artifact& artifact,
                                const std::optional<bundle::Manifest>& manifest, const api::Inputs& inputs,
                                Lenders& lenders, bool is_finished = false);

}  // namespace rocwheel::pipeline

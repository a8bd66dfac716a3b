#pragma once

// What `audit` and `verify` judge an artifact by.

#include "borrowing.hpp"
#include "request.hpp"

namespace rocwheel::pipeline {

struct AuditPolicy {
  policy::Policy policy;
  /// It must work as it is: it has a repair's record or a portable tag, and the user named no policy for it.
  bool is_finished = false;
  bool is_inferred = false;  ///< The policy comes from what the artifact holds and requires.
};

/// The policy that the user names, else the one that the artifact records, else an inferred one, else
/// "bundled".
AuditPolicy choose_audit_policy(const archive::Artifact& artifact,
                                const std::optional<bundle::Manifest>& manifest, const api::Inputs& inputs,
                                Lenders& lenders);

}  // namespace rocwheel::pipeline

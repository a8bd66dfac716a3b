#pragma once

// What `audit` and `verify` judge an artifact by.

#include "borrowing.hpp"
#include "request.hpp"

namespace rocwheel::pipeline {

struct Standard {
  policy::Policy policy;
  /// It must work as it is: it has a repair's record or a portable tag, and the user named no policy for it.
  bool is_finished = false;
  bool is_inferred = false;  ///< The policy comes from what the artifact holds and requires.
};

/// The policy that the user names, else the one that the artifact records, else an inferred one, else
/// "bundled".
Standard choose_standard(const archive::Artifact& artifact, const std::optional<bundle::Manifest>& manifest,
                         const api::Inputs& inputs, Lenders& lenders);

/// For a scan whose result no machine changes.
scan::Options without_host(const scan::Options& search);

}  // namespace rocwheel::pipeline

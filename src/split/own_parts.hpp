#pragma once

// Divides a main wheel that is too large. Its Python sources, its metadata and what is installed outside
// site-packages stay in it.

#include "companion.hpp"

namespace rocwheel::split {

/// The further wheels that take some of the packed `members` of `main`; none if it fits in `limit` bytes.
/// `manifest` is what theirs start from.
std::vector<Companion> make_own_parts(const archive::Wheel& main, const std::vector<archive::Member>& members,
                                      const bundle::Manifest& manifest, std::uint64_t limit);

}  // namespace rocwheel::split

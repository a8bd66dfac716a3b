#pragma once

// An artifact may hold several builds of one interface, and open one of them at run time. No process may get
// two of them, and none of them may be demanded, so each is checked on its own.

#include "checks.hpp"

namespace rocwheel::verify {

/// What is loaded whichever back end is chosen. For most artifacts that is everything.
Subject common_part(const Subject& whole);

/// Each back end with all that it needs, apart from those for another vendor's GPUs.
std::vector<Subject> list_back_ends(const Subject& whole);

/// The path of a back end's first file in the artifact.
std::string name_of_back_end(const Subject& part);

}  // namespace rocwheel::verify

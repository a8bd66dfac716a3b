#pragma once

#include "rocwheel/io/text.hpp"

namespace rocwheel::io {

/// A distribution's or an extra's name, as indexes compare it: lower case, with each run of "-_." as one
/// separator. File names and modules have "_" for that.
inline std::string project_name(std::string_view name, std::string_view separator = "-") {
  return join(words(lower(name), "-_."), separator);
}

}  // namespace rocwheel::io

#pragma once

#include <map>
#include <string>

#include "rocwheel/io/text.hpp"

namespace rocwheel::scan {

/// For each name, its paths in the order that the loader tries them.
using LoaderCache = std::map<std::string, Strings>;

/// Reads ld.so.cache. Entries that are tuned for one kind of CPU are left out, since a wheel must run on
/// all. A damaged cache is, as for the loader, an empty one.
LoaderCache parse_loader_cache(std::string_view bytes);

}  // namespace rocwheel::scan

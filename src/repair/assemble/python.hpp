#pragma once

// The Python that a repair adds to a wheel.

#include "repair/plan/plan.hpp"

namespace rocwheel::repair {

struct Insertion {
  std::size_t offset = 0;
  std::string text;
};

/// Where and how to import `module` first thing in `source`: after the encoding line, the docstring and the
/// __future__ imports, in the file's own line ends.
Insertion plan_import(std::string_view source, const std::string& module);

/// `shaking_record` is a glob for the manifest, from the site folder; "" if nothing was shaken.
std::string make_loader(const plan::Loader& loader, const std::string& distribution,
                        const io::Version& release, const std::string& shaking_record);
/// The __init__.py of a package that stands in front of a lone extension module of the same name.
std::string make_shim(const std::string& loader_module);
/// It imports this module first, unless it is "".
std::string make_launcher(const std::string& program, const std::string& loader_module);

}  // namespace rocwheel::repair

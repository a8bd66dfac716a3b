#pragma once

// The regular packages of a wheel: the folders whose __init__.py runs before anything below them is imported.

#include <map>
#include <set>
#include <string>

#include "rocwheel/archive/artifact.hpp"

namespace rocwheel::scan {

class PythonPackages {
 public:
  /// `shared` has the __init__.py members that other distributions install too, which do not count.
  explicit PythonPackages(const archive::Artifact& artifact, const std::set<std::string>& shared = {});

  /// Each package's folder, from site-packages, with its __init__.py member.
  [[nodiscard]] const std::map<std::string, std::string>& all() const { return inits_; }
  /// The folder of the outermost package that is `folder` or holds it; "" if there is none.
  [[nodiscard]] std::string outermost(std::string folder) const;

 private:
  std::map<std::string, std::string> inits_;
};

}  // namespace rocwheel::scan

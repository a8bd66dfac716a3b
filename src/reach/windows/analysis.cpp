// The analysis is of Linux libraries, and needs Capstone, which is not to be had for Windows.

#include "reach/reach.hpp"

namespace rocwheel::reach {

std::string version() { return ""; }

Analysis analyse(const std::vector<Library>& /*libraries*/, const Conventions& /*conventions*/,
                 const Strings& /*questions*/) {
  refuse("--shake needs rocwheel on Linux. Run it there, or drop the flag");
}

}  // namespace rocwheel::reach

#pragma once

// Whether this machine can run the artifact, and with which interpreter.

#include "checks.hpp"

namespace rocwheel::verify {

struct Host {
  std::string obstacle;  ///< Why this machine cannot run the artifact; "" if it can.
  std::string python;    ///< "" if none is needed.
};

Host inspect_host(const Subject& subject);

}  // namespace rocwheel::verify

#pragma once

#include "policy/verification.hpp"

namespace rocwheel::verify {

const policy::VerificationFacts& verification_facts();

}  // namespace rocwheel::verify

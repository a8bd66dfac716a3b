#pragma once

// The outputs of a split, from wheels that are planned and packed.

#include "outputs.hpp"
#include "split/chooser.hpp"

namespace rocwheel::pipeline {

/// It has nothing that differs between the wheels of one project, or between two runs.
bundle::Manifest start_companion_manifest(const Variant& variant);

/// As a part. `stock` has the libraries of its plan.
Output make_companion_output(std::shared_ptr<const Variant> variant, const split::Companion& companion,
                             const std::shared_ptr<const split::Stock>& stock, const std::string& folder);

/// The main wheel, and the parts that it is divided into. The variant's plan has the files of all wheels, and
/// is left with those of these. `wheels` is empty for a variant that vendors nothing.
Outputs make_main_outputs(const std::shared_ptr<Variant>& variant, const split::Layout& layout,
                          const split::RuntimeWheels& wheels, const std::string& folder);

}  // namespace rocwheel::pipeline

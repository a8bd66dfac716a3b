#pragma once

// The table of GPU processors. There is one for the process, since the calls that match targets take no
// policy. Loading a policy adds its rows.

#include <memory>
#include <string>
#include <vector>

namespace rocwheel::policy {

struct Processor {
  std::string name;
  unsigned machine = 0;      ///< In a code object's e_flags; 0 if it is not known.
  std::string generic = {};  ///< The generic target that also runs on it.
  std::string family = {};
  bool has_ecc = false;  ///< Its cards come with SRAM ECC on.
};

using Processors = std::vector<Processor>;

/// The table as it is now.
std::shared_ptr<const Processors> processors();

class Table;

/// Adds to the table what a policy file has under [processors].
void learn_processors(Table& root);

}  // namespace rocwheel::policy

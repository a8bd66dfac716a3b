#pragma once

// The table of GPU processors.

#include <vector>

#include "io/parallel.hpp"

namespace rocwheel::policy {

struct Processor {
  std::string name;
  unsigned machine = 0;      ///< In a code object's e_flags; 0 if it is not known.
  std::string generic = {};  ///< The generic target that also runs on it.
  std::string family = {};
  bool has_ecc = false;  ///< Its cards come with SRAM ECC on.
};

using Processors = std::vector<Processor>;

/// While it lives, `processors` has the rows that a policy adds.
class KnownProcessors : io::Scoped<Processors> {
 public:
  explicit KnownProcessors(const Processors& added);
};

const Processors& processors();

class Table;
/// Reads a file's [processors] over `rows`. A row of `base` is where one of its name starts.
void read_processors(Table& root, const Processors& base, Processors& rows);

}  // namespace rocwheel::policy

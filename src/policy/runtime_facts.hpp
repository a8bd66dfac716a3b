#pragma once

// policies/facts/runtime.toml.

#include <map>

#include "rocwheel/io/text.hpp"

namespace rocwheel::policy {

struct RuntimeFacts {
  Strings integrated;
  io::Version override_keeps_major_since;
  std::map<io::Version, Strings> unknown_up_to, unknown_since;
  std::map<io::Version, std::string> module_of;
  std::map<std::string, Strings> pci_ids;

  /// The processors that the runtime of a release may know. None for a release that the facts do not reach.
  [[nodiscard]] Strings list_known(io::Version release) const;
  /// No kernel module of this driver release or a later one has a lower version. "" if that is not known.
  [[nodiscard]] std::string oldest_module_of(const std::string& driver) const;
};

const RuntimeFacts& runtime_facts();

}  // namespace rocwheel::policy

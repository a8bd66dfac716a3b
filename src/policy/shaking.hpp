#pragma once

// policies/facts/shake/shaking.toml, which explains each field.

#include "policy/catalogue.hpp"

namespace rocwheel::policy {

struct ShakingFacts {
  struct Conventions {
    Strings opens_unit, adds_member, pure, harmless, opens_library, finds_symbol, foreign_sections;
    std::string record_section, payload_section;
    unsigned record_size = 0;
  };
  struct Blob {
    std::string function, magic;
  };
  /// Data files of which each serves only some entry points.
  struct TypedData {
    struct Type {
      Strings files, entry_points;
    };
    Strings files, entry_points, any_type, neutral;
    std::vector<Type> types;
  };
  struct Rule {
    Strings libraries;
    std::string only_through;  ///< It holds only if all that uses the library does so through this one.
    Condition when;
    bool inert = false;
    Strings skipped, not_skipped, never_called, private_exports, idle_strings;
    std::vector<Blob> blobs;
    TypedData typed_data;
  };

  Strings inert, private_libraries, used_by_libc;
  std::string private_to;
  Conventions conventions;
  std::map<std::string, Strings> checked;
  std::vector<Rule> rules;
};

ShakingFacts read_shaking_facts(std::string_view text);

}  // namespace rocwheel::policy

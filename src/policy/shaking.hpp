#pragma once

// policies/facts/shake/shaking.toml, which explains each field.

#include "policy/catalogue.hpp"

namespace rocwheel::policy {

/// The lists are of globs.
struct ShakingFacts {
  /// How the libraries' compilers and runtimes behave.
  struct Conventions {
    /// A unit's constructor hands a record to a runtime through `opens_unit`, and then names the unit's
    /// members through `adds_member`. The record points at a payload, which is of use only through those
    /// members.
    Strings opens_unit, adds_member;
    std::string record_section, payload_section;
    unsigned record_size = 0;
    unsigned map_size = 0;  ///< Of a std::map.

    Strings pure;      ///< Imports that touch nothing but the heap and what they are given.
    Strings harmless;  ///< Further imports, whose effects matter only to the library that uses them.
    Strings opens_library, finds_symbol;
    Strings foreign_sections;  ///< Of languages that refer to code in ways of their own.
  };

  /// Data that only `function` hands out: it starts with `magic`, and its size follows it in 32 bits.
  struct Blob {
    std::string function, magic;
  };

  /// What the analysis may take to be true of one library, though its file does not prove it.
  struct Exceptions {
    bool is_inert = false;                   ///< Loading it, and all that it links, does nothing of note.
    bool is_passive = false;                 ///< Loading it does nothing of note but what direct calls show.
    bool has_idle_strings = false;           ///< It looks up none of the set's symbols by name.
    bool has_plain_vtables = false;          ///< What looks like a vtable is one, and no table hides in it.
    bool has_lazy_maps = false;              ///< An initialiser that fills a dead map need not run.
    Strings private_exports = {};            ///< No other package uses them.
    Strings skipped = {}, not_skipped = {};  ///< Exports that may return at once.
    Strings never_called = {};               ///< Exports that are dead even if live code names them.
    std::vector<Blob> blobs = {};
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
    std::string name;
    Strings libraries;
    bool needs_private_use = false;  ///< It holds only if the library is used through `private_to` alone.
    Strings releases;                ///< Each is a major and a minor.
    std::string build = "*";  ///< The library's name, where distributions give one release different builds.
    Exceptions exceptions;
    TypedData typed_data;
  };

  Strings also_shaken, private_libraries;
  std::string private_to;
  Conventions conventions;
  std::map<std::string, Strings> checked;
  std::vector<Rule> rules;
};

ShakingFacts read_shaking_facts(std::string_view text);

}  // namespace rocwheel::policy

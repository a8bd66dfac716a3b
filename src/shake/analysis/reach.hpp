#pragma once

// What a set of finished x86-64 ELF files can reach, as a linker's --gc-sections would find it.
//
// A linker has a relocation for every reference, and a section for every function. Here the functions come
// from .eh_frame, the references of code from decoding it, and those of data from the dynamic relocations.
// Every doubt is settled by keeping: code that has no frame stays, code that does not decode is searched for
// all that it could refer to, and a library that breaks an assumption stays whole.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/elf/erase.hpp"

namespace rocwheel::reach {

/// How the libraries' compilers and runtimes behave. The lists are of globs.
struct Conventions {
  /// A unit's constructor hands a record to a runtime through `opens_unit`, and then names the unit's members
  /// through `adds_member`. The record points at a payload, which is of use only through those members.
  Strings opens_unit, adds_member;
  std::string record_section, payload_section;
  std::uint64_t record_size = 0;

  Strings pure;      ///< Imports that touch nothing but the heap and what they are given.
  Strings harmless;  ///< Further imports, whose effects matter only to the library that uses them.
  Strings opens_library, finds_symbol;
  Strings foreign_sections;  ///< Of languages that refer to code in ways of their own.
};

/// Data that only `function` hands out: it starts with `magic`, and its size follows it in 32 bits.
struct Blob {
  std::string function, magic;
};

struct Library {
  std::string name;
  io::SourcePtr source;
  std::vector<std::size_t> needs = {};
  std::vector<std::size_t> opens = {};       ///< With dlopen, so only if a call of that is live.
  std::vector<std::size_t> companions = {};  ///< What is used in some other way whenever this is.

  bool is_root = false;
  bool is_system = false;           ///< It is not shipped, so only its symbols count.
  std::string stays_whole = {};     ///< Why it must not be changed, if so.
  std::string keeps_exports = {};   ///< Why all its exports are live once it is, if so.
  bool is_inert = false;            ///< Loading it does nothing that others could miss.
  bool may_open_unknown = false;    ///< What it opens with dlopen may be outside the set.
  bool is_seen_by_unknown = false;  ///< Such a file could bind to its exports.

  // Globs of its exports.
  Strings kept = {};                       ///< Live, and the library with them.
  Strings checked = {};                    ///< Live if the library is.
  Strings private_exports = {};            ///< Those that `keeps_exports` does not cover.
  Strings skipped = {}, not_skipped = {};  ///< To return at once.
  Strings never_called = {};               ///< To be removed even if live code names them.
  Strings idle_strings = {};               ///< Globs of its strings that it is known not to give to dlsym.
  std::vector<Blob> blobs = {};
  bool lists_live_exports = false;
};

struct Outcome {
  bool is_live = false;
  bool opens = false;            ///< Its `opens` are in use.
  std::string stays_whole = {};  ///< The caller's reason, or what could not be understood.
  std::string keeps_exports = {};
  elf::Erasure erasure = {};
  std::vector<std::uint64_t> dead_payloads = {};  ///< Their addresses.
  Strings live_exports = {};                      ///< Its functions, if the library asked.
  std::uint64_t undecoded_functions = 0;          ///< Live ones, which were searched byte by byte.
};

struct Analysis {
  std::vector<Outcome> outcomes;  ///< One for each library.
  /// For each name of a library or symbol that was asked about and is live: the steps from a root to it.
  std::map<std::string, Strings> chains = {};
};

/// It differs between builds whose analyses may differ.
std::string version();

Analysis analyse(const std::vector<Library>& libraries, const Conventions& conventions,
                 const Strings& questions = {});

}  // namespace rocwheel::reach

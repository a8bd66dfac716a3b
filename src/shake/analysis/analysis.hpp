#pragma once

// What a set of finished x86-64 ELF files can reach, as a linker's --gc-sections would find it.
//
// A linker has a relocation for every reference, and a section for every function. Here the functions come
// from .eh_frame, the references of code from decoding it, and those of data from the dynamic relocations.
// Code that has no frame stays, code that does not decode is searched for all that it could refer to, and a
// library that is seen to break an assumption stays whole. docs/shaking.md lists the assumptions.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/elf/erase.hpp"
#include "policy/shaking.hpp"

namespace rocwheel::shake {

using Conventions = policy::ShakingFacts::Conventions;
using Exceptions = policy::ShakingFacts::Exceptions;

struct Library {
  enum class Role : std::uint8_t {
    shaken,
    whole,    ///< It is shipped as it is, so all that it names is live.
    outside,  ///< It is not shipped, so only its symbols count.
  };

  std::string name;
  io::SourcePtr source;
  Role role = Role::shaken;
  std::string why_whole = {};
  std::vector<std::size_t> needs = {};
  std::vector<std::size_t> opens = {};       ///< With dlopen, so only if a call of that is live.
  std::vector<std::size_t> companions = {};  ///< What is used in some other way whenever this is.

  bool is_root = false;
  std::optional<std::string> keeps_exports = {};  ///< Why all its exports are live once it is, if so.
  Strings kept = {};                              ///< Globs of exports that are live, and it with them.
  Strings checked = {};                           ///< Globs of exports that are live if it is.
  Exceptions exceptions = {};
  bool lists_live_exports = false;
};

/// The files of a process, and what else may name their symbols.
struct Problem {
  std::vector<Library> libraries;
  Strings script_words = {};  ///< The words of code that looks symbols up by name, as Python's ctypes does.
};

struct Outcome {
  bool is_live = false;
  bool opens = false;                           ///< Its `opens` are in use.
  std::optional<std::string> stays_whole = {};  ///< The caller's reason, or what could not be understood.
  std::optional<std::string> keeps_exports = {};
  elf::Erasure erasure = {};
  std::vector<std::uint64_t> dead_payloads = {}, dead_records = {};  ///< Their addresses.
  Strings live_exports = {};                                         ///< Its functions, if the library asked.
  std::uint64_t undecoded_functions = 0;  ///< Live ones, which were searched byte by byte.
};

struct Analysis {
  std::vector<Outcome> outcomes;  ///< One for each library.
  /// For each name of a library or symbol that was asked about and is live: the steps from a root to it.
  std::map<std::string, Strings> chains = {};
};

/// It differs between builds whose analyses may differ.
std::string analysis_version();

Analysis analyse(const Problem& problem, const Conventions& conventions, const Strings& questions = {});

}  // namespace rocwheel::shake

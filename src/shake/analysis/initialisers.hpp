#pragma once

// Initialisers are roots, with two exceptions that can wait until live code needs what they make:
//
// - A unit's constructor, which the compiler wrote, and which only registers the unit's kernels.
// - Where a fact allows it, one that only fills static maps of its own with the addresses of functions.
//
// One that is never needed is made to return at once.

#include <set>

#include "shake/analysis/code.hpp"

namespace rocwheel::shake {

/// An initialiser that can wait.
struct Waiter {
  Address entry = 0;
  bool is_unit = false;
  /// For a unit: the functions that it runs, and what they need. That leaves out the members that it does not
  /// export, since to be registered does not make them live.
  std::vector<std::size_t> functions = {};
  std::vector<Reference> references = {};
};

/// What to load and unload a library does, as far as its direct calls show.
struct Effects {
  bool reach_outside = false;  ///< It calls the system, or an import that is not known to be harmless.
  bool are_all_seen = true;
  /// The symbols of the variables that it uses, and that the loader may join with another file's.
  std::vector<std::uint32_t> shared_variables = {};
};

class Initialisers {
 public:
  Initialisers(const Image& image, Code& code, const Conventions& conventions, bool has_lazy_maps);

  /// The words through which units name their members.
  [[nodiscard]] const std::set<Address>& handles() const { return handles_; }
  [[nodiscard]] const std::vector<Waiter>& waiters() const { return waiters_; }
  /// Whether a word of .init_array points at a waiter.
  [[nodiscard]] bool waits(const Pointer& pointer) const { return waiting_.contains(pointer.at); }
  /// The waiters that live code needs if it refers to this. No place gives its waiters twice.
  std::vector<std::size_t> take_needed(Address target);

  /// Leaves the waiters out.
  Effects find_effects();

 private:
  struct Activity;

  [[nodiscard]] bool is_whole_function(const Pointer& pointer) const;
  Activity trace(std::vector<Reference> pending, const Strings& allowed, std::size_t most_functions);
  void trace_slot(Address slot, Use use, const Strings& allowed, Activity& activity,
                  std::vector<Reference>& pending) const;
  void try_unit(const Pointer& pointer);
  void try_map_filler(const Pointer& pointer);
  bool add_destructors(std::size_t function, std::vector<Reference>& entries, std::set<Address>& objects);
  [[nodiscard]] std::string_view import_at(Address address);

  const Image& image_;
  Code& code_;
  const Conventions& conventions_;
  std::vector<Waiter> waiters_;
  std::set<Address> waiting_, handles_;
  std::multimap<Address, std::size_t> members_;  ///< What each unit registers.
  std::multimap<Address, std::size_t> fillers_;  ///< Who fills each map, until it is needed.
};

}  // namespace rocwheel::shake

#pragma once

// Initialisers are roots, with two exceptions that can wait until live code needs what they make:
//
// - A unit's constructor, which only registers the unit's members with a runtime.
// - One that only fills tables of its own with the addresses of functions, as a static std::map of them does.
//
// One that is never needed is made to return at once.

#include "shake/analysis/code.hpp"
#include "shake/analysis/data.hpp"

namespace rocwheel::reach {

/// An initialiser that can wait.
struct Waiter {
  Address entry = 0;
  bool is_unit = false;
  /// For a unit: the functions that it runs, and what they need. That leaves out the members, since to be
  /// registered does not make them live.
  std::vector<std::size_t> functions = {};
  std::vector<Reference> references = {};
};

class Initialisers {
 public:
  Initialisers(const Image& image, Code& code, const Conventions& conventions);

  /// The words through which units name their members.
  [[nodiscard]] const std::set<Address>& handles() const { return handles_; }
  /// Finds the second kind, once the data is cut.
  void find_table_fillers(const Data& data);

  [[nodiscard]] const std::vector<Waiter>& waiters() const { return waiters_; }
  /// Whether a word of .init_array points at a waiter.
  [[nodiscard]] bool waits(const Pointer& pointer) const { return waiting_.contains(pointer.at); }
  /// The waiters that live code needs if it refers to this.
  [[nodiscard]] std::vector<std::size_t> list_needed(const Reference& reference) const;

  /// Whether to load and unload the library could do anything that shows outside it.
  bool has_effects(const Data& data);

 private:
  struct Activity;
  enum class Follow : std::uint8_t { calls, everything };

  [[nodiscard]] std::optional<std::size_t> function_at(const Pointer& pointer) const;
  std::optional<Activity> trace(std::vector<Reference> pending, Follow follow, const Strings& allowed,
                                const Data* data);
  void try_unit(const Pointer& pointer);
  void try_table_filler(const Pointer& pointer, const Data& data);
  bool add_destructors(std::size_t function, std::vector<Reference>& entries);
  [[nodiscard]] std::string_view import_at(Address address);
  [[nodiscard]] io::Range cell_at(Address address) const;

  const Image& image_;
  Code& code_;
  const Conventions& conventions_;
  std::vector<Pointer> entries_;
  std::vector<Waiter> waiters_;
  std::set<Address> waiting_, handles_;
  std::multimap<Address, std::size_t> members_;  ///< What each unit registers.
  /// Where objects are known to start or end in .bss. No object crosses the cell between two of these.
  std::set<Address> cuts_;
  std::multimap<Address, std::size_t> filled_;  ///< The addresses in .bss that each table filler names.
};

}  // namespace rocwheel::reach

#pragma once

// What is live within one library.

#include "shake/analysis/data.hpp"
#include "shake/analysis/initialisers.hpp"
#include "shake/analysis/trail.hpp"

namespace rocwheel::shake {

class Marks {
 public:
  /// How what live code needs leaves the library.
  struct Exits {
    std::function<void(std::uint32_t symbol, Step)> uses_symbol;
    std::function<void(std::string_view text, Step)> uses_string;
  };

  /// The arguments but `exits` must outlast it. Any call may throw NotUnderstood.
  Marks(const Library& library, const elf::File& file, const std::vector<Symbol>& symbols,
        const Conventions& conventions, Decoder& decoder, Trail& trail, Exits exits);

  /// What the loader runs or may read, whatever else is used.
  void mark_roots(Step cause);
  void mark_definition(std::uint32_t symbol, Step cause);
  /// Follows all that was marked since the last call. False if there was nothing.
  bool propagate();

  /// Why the function at `address` is live, if it is.
  [[nodiscard]] std::optional<Step> step_of(Address address) const;
  /// Fills in what can be erased, once nothing is left to follow.
  void conclude(Outcome& outcome);

 private:
  enum class State : std::uint8_t {
    dead,
    kept,  ///< A live unit's constructor runs it, but nothing else does.
    live,
    skipped,
    never_called,
  };
  struct Pending {
    Reference reference;
    Step cause;
  };
  struct Watch {
    io::Range range;
    bool is_touched = false;
  };

  void apply_rules();
  void find_blobs(const policy::ShakingFacts::Blob& blob);
  void follow_tables();
  void follow(const Reference& reference, Step cause);
  void follow_code(Address address, Step cause);
  void follow_object(std::size_t index, Step cause);
  void follow_pointer(const Pointer& pointer, Step cause);
  void follow_string(Address address, Step cause);
  void wake(std::size_t index, Step cause);
  void list_dead_code(elf::Erasure& erasure);
  void list_dead_symbols(Outcome& outcome) const;
  [[nodiscard]] std::vector<Address> list_dead_payloads() const;
  [[nodiscard]] std::vector<Address> list_dead_records() const;

  const Library& library_;
  Trail& trail_;
  Exits exits_;
  Image image_;
  Code code_;
  Initialisers initialisers_;
  Data data_;

  std::vector<Pending> pending_;
  /// What code gets at through a pointer or a symbol. It may be a table, though no instruction names it.
  std::vector<Pending> handed_out_;
  std::vector<State> functions_;
  std::vector<Step> steps_;  ///< For each live function.
  std::vector<bool> objects_, woken_, used_symbols_;
  std::set<std::size_t> undecoded_;
  std::set<Address> live_payloads_;
  std::vector<Watch> blobs_;
};

}  // namespace rocwheel::shake

// The walk from library to library. marks.cpp has the walk within one.

#include <elf.h>

#include <utility>

#include "io/interrupt.hpp"
#include "io/system.hpp"
#include "shake/analysis/analysis.hpp"
#include "shake/analysis/marks.hpp"
#include "shake/analysis/names.hpp"

namespace rocwheel::shake {
namespace {

using Role = Library::Role;

/// A library, as far as the walk has got with it.
struct Member {
  explicit Member(const Library& given) : library(given), file(given.source), table(file) {
    if (given.role == Role::whole) outcome.stays_whole = given.why_whole;
  }

  [[nodiscard]] const std::vector<Symbol>& symbols() const { return table.entries(); }
  [[nodiscard]] bool is_outside() const { return library.role == Role::outside; }
  [[nodiscard]] bool is_shaken() const { return !outcome.stays_whole && !is_outside(); }
  [[nodiscard]] bool imports(const Strings& globs) const {
    return std::ranges::any_of(symbols(),
                               [&](const Symbol& symbol) { return is_import_among(symbol, globs); });
  }
  static bool is_import_among(const Symbol& symbol, const Strings& globs) {
    return !symbol.defined && io::matches_any(globs, std::string(symbol.name));
  }

  const Library& library;
  elf::File file;
  elf::SymbolTable table;
  bool is_program = file.is_program();
  std::unique_ptr<Marks> marks;  ///< Made when it is first needed, as `effects` is.
  std::optional<Effects> effects;
  std::optional<Step> live;
  bool strings_count = false;
  Outcome outcome;
};

/// Why `work` could not read a library, if it could not.
std::optional<std::string> try_reading(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const InputError& error) {
    io::throw_if_interrupted();
    return error.what();
  }
}

class Walk {
 public:
  Walk(const Problem& problem, const Conventions& conventions)
      : problem_(problem), conventions_(conventions) {
    for (const Library& library : problem.libraries) {
      const Member& member = members_.emplace_back(library);
      names_.add_definitions(members_.size() - 1, member.symbols());
    }
  }

  /// The weaker reasons come last, so that a chain starts at the artifact's code if it can.
  void run() {
    for (std::size_t id = 0; id < members_.size(); ++id) {
      const Library& library = members_[id].library;
      if (library.is_root)
        wake(id, trail_.add_root(library.role == Role::whole ? library.why_whole
                                                             : library.keeps_exports.value_or("")));
      if (!library.kept.empty()) keep(id, library.kept, {}, trail_.add_root("a rule that keeps symbols"));
    }
    settle();
    const Step script = trail_.add_root("a word in the artifact's Python");
    for (const std::string& word : problem_.script_words) use(names_.find(word), true, script);
    for (std::size_t id = 0; id < members_.size(); ++id) {
      if (members_[id].is_outside()) wake(id, trail_.add_root("a library that is not shipped"));
    }
    do {
      settle();
    } while (wake_what_is_missed());
  }

  Analysis conclude(const Strings& questions) {
    Analysis analysis;
    for (Member& member : members_) {
      member.outcome.is_live = member.live.has_value();
      if (member.live && member.is_shaken()) member.marks->conclude(member.outcome);
      if (member.live && has(questions, member.library.name))
        analysis.chains[member.library.name] = trail_.describe(*member.live);
      analysis.outcomes.push_back(std::move(member.outcome));
    }
    for (const std::string& question : questions) {
      if (const std::optional<Step> step = find_step(names_.find(question)))
        analysis.chains[question] = trail_.describe(*step);
    }
    return analysis;
  }

 private:
  /// A function is also live if its own library calls it directly.
  std::optional<Step> find_step(const Name* name) {
    if (name == nullptr) return std::nullopt;
    for (const auto& [id, symbol] : name->definitions) {
      const Member& member = members_[id];
      if (member.live && name->live) return name->live;
      const std::optional<Step> step =
          member.marks ? member.marks->step_of(member.symbols()[symbol].value) : std::nullopt;
      if (step) return trail_.add_name(*step, name->text);
    }
    return std::nullopt;
  }

  /// Calls `work` with the library's marks. If that meets something that is not understood, it stays whole.
  void with_marks(std::size_t id, const std::function<void(Marks&)>& work) {
    Member& member = members_[id];
    if (!member.is_shaken()) return;
    member.outcome.stays_whole = try_reading([&] {
      const Marks::Exits exits{
          .uses_symbol = [this, id](std::uint32_t symbol, Step cause) { use_symbol(id, symbol, cause); },
          .uses_string =
              [this, id](std::string_view text, Step cause) {
                if (!members_[id].library.exceptions.has_idle_strings) use(names_.find(text), true, cause);
              }};
      if (!member.marks)
        member.marks = std::make_unique<Marks>(member.library, member.file, member.symbols(), conventions_,
                                               decoder_, trail_, exits);
      work(*member.marks);
    });
    if (!member.outcome.stays_whole) return;
    member.marks.reset();
    newly_live_.push_back(id);
  }

  void wake(std::size_t id, Step cause) {
    Member& member = members_[id];
    if (member.live) return;
    member.live = trail_.add_name(cause, member.library.name);
    newly_live_.push_back(id);
  }

  void settle() {
    for (bool is_busy = true; is_busy;) {
      while (!newly_live_.empty()) {
        for (const std::size_t id : std::exchange(newly_live_, {})) start(id);
      }
      is_busy = false;
      for (std::size_t id = 0; id < members_.size(); ++id) {
        if (members_[id].marks) with_marks(id, [&](Marks& marks) { is_busy = marks.propagate() || is_busy; });
      }
      is_busy = is_busy || !newly_live_.empty();
    }
  }

  /// Marks what is live in a library as soon as the library is.
  void start(std::size_t id) {
    Member& member = members_[id];
    const Step step = *member.live;
    with_marks(id, [&](Marks& marks) {
      marks.mark_roots(step);
      for (std::uint32_t index = 0; index < member.symbols().size(); ++index) {
        const Name* name =
            member.symbols()[index].defined ? names_.find(member.symbols()[index].name) : nullptr;
        if (name != nullptr && name->live) marks.mark_definition(index, *name->live);
      }
    });
    if (!member.is_shaken()) {
      for (std::uint32_t index = 0; index < member.symbols().size(); ++index) use_symbol(id, index, step);
    }
    if (member.is_outside()) return;
    if (!member.is_shaken()) count_strings(id, step);
    if (!member.imports(conventions_.opens_library))
      open_libraries(id, step);  // Another may do it for this one.
    for (const std::size_t companion : member.library.companions)
      keep_exports(companion, member.library.name + " uses it", step);
    if (!member.library.checked.empty())
      keep(id, member.library.checked, {}, trail_.add_words(step, "the check of it"));
    if (member.library.keeps_exports) keep_exports(id, *member.library.keeps_exports, step);
  }

  void use_symbol(std::size_t id, std::uint32_t index, Step cause) {
    const Member& member = members_[id];
    const Symbol& symbol = member.symbols()[index];
    Name* name = names_.find(symbol.name);
    use(name, !symbol.defined, cause);
    if (name != nullptr && symbol.defined && symbol.type == STT_OBJECT && member.is_program) {
      // The loader may copy the program's variable from a library's, however weak that is.
      for (const Name::Definition& definition : name->definitions) {
        if (!members_[definition.library].is_outside()) wake(definition.library, *name->live);
      }
    }
    if (member.is_outside()) return;
    if (Member::is_import_among(symbol, conventions_.finds_symbol)) count_strings(id, cause);
    if (Member::is_import_among(symbol, conventions_.opens_library)) open_libraries(id, cause);
  }

  /// A weak definition of a C++ name is the same code wherever it is, so it is no reason to keep a library.
  void use(Name* name, bool is_import, Step cause) {
    if (name == nullptr) return;
    name->is_imported = name->is_imported || is_import;
    if (name->live) return;
    name->live = trail_.add_name(cause, name->text);
    for (const auto& [id, symbol] : name->definitions) {
      Member& member = members_[id];
      if (member.live && member.marks) member.marks->mark_definition(symbol, *name->live);
      const bool is_copy = member.symbols()[symbol].binding != STB_GLOBAL && name->text.starts_with("_Z");
      if (!is_copy && !member.is_outside()) wake(id, *name->live);
    }
  }

  void keep(std::size_t id, const Strings& globs, const Strings& exceptions, Step cause) {
    for (const Symbol& symbol : members_[id].symbols()) {
      const std::string text(symbol.name);
      Name* name = symbol.defined && io::matches_any(globs, text) && !io::matches_any(exceptions, text)
                       ? names_.find(text)
                       : nullptr;
      if (name == nullptr) continue;
      use(name, true, cause);
      wake(id, *name->live);
    }
  }

  void keep_exports(std::size_t id, const std::string& why, Step cause) {
    Member& member = members_[id];
    wake(id, cause);
    if (member.outcome.keeps_exports) return;
    member.outcome.keeps_exports = why;
    keep(id, {"*"}, member.library.exceptions.private_exports,
         trail_.add_words(cause, fmt::format("all exports of {}, since {}", member.library.name, why)));
  }

  void open_libraries(std::size_t id, Step cause) {
    Member& member = members_[id];
    if (std::exchange(member.outcome.opens, true)) return;
    for (const std::size_t opened : member.library.opens)
      keep_exports(opened, member.library.name + " opens it by name", cause);
  }

  /// Code that calls dlsym may get at any of its strings in ways that cannot be followed. A whole library may
  /// also leave the call to one that it links.
  void count_strings(std::size_t id, Step cause) {
    Member& member = members_[id];
    if (std::exchange(member.strings_count, true) || member.library.exceptions.has_idle_strings) return;
    const Step step = trail_.add_words(cause, "a string in " + member.library.name);
    const auto use_name = [&](Name& name) { use(&name, true, step); };
    names_.find_in_strings(member.file, conventions_, use_name);
    const auto looks_up_for_it = [&](std::size_t need) {
      return members_[need].library.role == Role::whole && members_[need].imports(conventions_.finds_symbol);
    };
    if (!member.imports(conventions_.finds_symbol) &&
        std::ranges::none_of(member.library.needs, looks_up_for_it))
      return;
    // Pieces may meet by chance, so they do not outweigh a fact.
    names_.find_in_pieces(member.file, conventions_, [&](Name& name) {
      const Strings& unused = members_[name.definitions[0].library].library.exceptions.private_exports;
      if (!io::matches_any(unused, std::string(name.text))) use_name(name);
    });
  }

  /// Whether the rest of the process could tell that the library is no longer loaded. Of one that is never
  /// shaken, that is taken for granted.
  bool has_effects(std::size_t id) {
    Member& member = members_[id];
    if (member.library.role != Role::shaken) return !member.is_outside();
    if (!member.effects) {
      member.effects = Effects{.reach_outside = true};
      try_reading([&] {
        const Image image(member.file, member.symbols(), conventions_);
        Code code(image, decoder_);
        member.effects = Initialisers(image, code, conventions_, false).find_effects();
      });
    }
    const auto is_live = [&](std::uint32_t symbol) {
      const Name* name = names_.find(member.symbols()[symbol].name);
      return name != nullptr && name->live &&
             (!member.live || name->definitions.size() > 1 || name->is_imported);
    };
    const bool is_known = member.effects->are_all_seen || member.library.exceptions.is_passive;
    return !is_known || member.effects->reach_outside ||
           std::ranges::any_of(member.effects->shared_variables, is_live);
  }

  /// What a library loads.
  struct Loaded {
    std::vector<std::size_t> in_order;
    std::map<std::size_t, std::size_t> needers;  ///< For each, the one that first needs it.
  };

  [[nodiscard]] Loaded list_loaded(std::size_t entry,
                                   const std::function<bool(const Member&)>& counts) const {
    Loaded loaded{{entry}, {{entry, entry}}};
    for (std::size_t i = 0; i < loaded.in_order.size(); ++i) {
      const std::size_t id = loaded.in_order[i];
      for (const std::size_t need : members_[id].library.needs) {
        if (counts(members_[need]) && loaded.needers.try_emplace(need, id).second)
          loaded.in_order.push_back(need);
      }
    }
    return loaded;
  }

  /// Why live code imports a name that `id` defines and none of the `remaining` libraries does, if it does.
  std::optional<Step> find_lost_definition(std::size_t id, const Loaded& remaining) {
    const auto remains = [&](const Name::Definition& definition) {
      return remaining.needers.contains(definition.library);
    };
    for (const Symbol& symbol : members_[id].symbols()) {
      const Name* name = symbol.defined ? names_.find(symbol.name) : nullptr;
      if (name != nullptr && name->is_imported && std::ranges::none_of(name->definitions, remains))
        return name->live;
    }
    return std::nullopt;
  }

  /// Without the dead libraries, `entry` no longer loads them or what only they need. One of those may have
  /// the only copy of a symbol, or be linked for what its initialisers do.
  bool wake_what_is_missed(std::size_t entry) {
    const Loaded remaining = list_loaded(entry, [](const Member& member) { return member.live.has_value(); });
    const auto wake_first = [&](const Loaded& before, const auto& find_cause) {
      for (const std::size_t id : before.in_order) {
        const std::optional<Step> cause = remaining.needers.contains(id) ? std::nullopt : find_cause(id);
        if (!cause) continue;
        for (std::size_t link = id; link != entry; link = before.needers.at(link)) wake(link, *cause);
        return true;
      }
      return false;
    };
    const auto find_lost = [&](std::size_t id) { return find_lost_definition(id, remaining); };
    const auto find_effect = [&](std::size_t id) -> std::optional<Step> {
      if (!has_effects(id)) return std::nullopt;
      return trail_.add_words(*members_[entry].live,
                              fmt::format("what loading {} may do", members_[id].library.name));
    };
    return wake_first(list_loaded(entry, [](const Member&) { return true; }), find_lost) ||
           wake_first(
               list_loaded(entry, [](const Member& member) { return !member.library.exceptions.is_inert; }),
               find_effect);
  }

  bool wake_what_is_missed() {
    for (std::size_t id = 0; id < members_.size(); ++id) {
      const Member& member = members_[id];
      const bool is_entry = member.live && (member.outcome.stays_whole || member.outcome.keeps_exports);
      if (is_entry && !member.is_outside() && wake_what_is_missed(id)) return true;
    }
    return false;
  }

  const Problem& problem_;
  const Conventions& conventions_;
  Decoder decoder_;
  Trail trail_;
  Names names_;
  std::deque<Member> members_;
  std::vector<std::size_t> newly_live_;
};

}  // namespace

std::string analysis_version() { return fmt::format("{}, {}", ROCWHEEL_ANALYSIS_DIGEST, Decoder::version()); }

Analysis analyse(const Problem& problem, const Conventions& conventions, const Strings& questions) {
  auto walk = std::make_unique<Walk>(problem, conventions);
  walk->run();
  Analysis analysis = walk->conclude(questions);
  walk.reset();
  // The allocator would keep the many small pieces, which the later stages' large ones cannot use.
  io::release_free_memory();
  return analysis;
}

}  // namespace rocwheel::shake

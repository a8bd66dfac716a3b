// The walk from library to library. marks.cpp has the walk within one.

#include "shake/analysis/reach.hpp"

#include <elf.h>

#include <utility>

#include "io/interrupt.hpp"
#include "io/system.hpp"
#include "shake/analysis/marks.hpp"
#include "shake/analysis/names.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace rocwheel::reach {
namespace {

/// A library, as far as the walk has got with it.
struct Member {
  explicit Member(const Library& given) : library(given), file(given.source), table(file) {
    outcome.stays_whole = given.stays_whole;
  }

  [[nodiscard]] const std::vector<Symbol>& symbols() const { return table.entries(); }
  [[nodiscard]] bool is_shaken() const { return outcome.stays_whole.empty() && !library.is_system; }

  const Library& library;
  elf::File file;
  elf::SymbolTable table;
  bool is_program = file.is_program();
  std::unique_ptr<Marks> marks;  ///< Made when it is first needed.
  std::optional<Step> live;
  std::optional<bool> has_effects;
  bool strings_count = false;
  Outcome outcome;
};

class Walk {
 public:
  Walk(const std::vector<Library>& libraries, const Conventions& conventions) : conventions_(conventions) {
    for (const Library& library : libraries) {
      const Member& member = members_.emplace_back(library);
      names_.add_definitions(members_.size() - 1, member.symbols());
    }
  }

  void run() {
    for (std::size_t id = 0; id < members_.size(); ++id) {
      const Library& library = members_[id].library;
      if (library.is_root)
        wake(id, trail_.add_root(library.stays_whole.empty() ? library.keeps_exports : library.stays_whole));
      if (!library.kept.empty()) keep(id, library.kept, {}, trail_.add_root("a rule that keeps symbols"));
    }
    settle();
    for (std::size_t id = 0; id < members_.size(); ++id) {
      if (members_[id].library.is_system) wake(id, trail_.add_root("a library that is not shipped"));
    }
    do {
      settle();
    } while (wake_for_effects() || wake_for_lost_definitions());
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
    try {
      const Marks::Exits exits{
          .uses_symbol = [this, id](std::uint32_t symbol, Step cause) { use_symbol(id, symbol, cause); },
          .uses_string = [this, id](std::string_view text,
                                    Step cause) { use_string(id, names_.find(text), cause); }};
      if (!member.marks)
        member.marks = std::make_unique<Marks>(member.library, member.file, member.symbols(), conventions_,
                                               decoder_, trail_, exits);
      work(*member.marks);
    } catch (const InputError& error) {
      io::throw_if_interrupted();
      member.outcome.stays_whole = error.what();
      member.marks.reset();
      if (member.live) newly_live_.push_back(id);
    }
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
    if (member.library.is_system) return;
    if (!member.is_shaken()) count_strings(id, step);
    const auto opens = [&](const Symbol& symbol) {
      return is_import_among(symbol, conventions_.opens_library);
    };
    if (std::ranges::none_of(member.symbols(), opens))
      open_libraries(id, step);  // Another may do it for this one.
    for (const std::size_t companion : member.library.companions)
      keep_exports(companion, member.library.name + " uses it", step);
    if (!member.library.checked.empty())
      keep(id, member.library.checked, {}, trail_.add_words(step, "the check of it"));
    if (!member.library.keeps_exports.empty()) keep_exports(id, member.library.keeps_exports, step);
    if (unknown_opener_) expose(id);
  }

  static bool is_import_among(const Symbol& symbol, const Strings& globs) {
    return !symbol.defined && io::matches_any(globs, std::string(symbol.name));
  }

  void use_symbol(std::size_t id, std::uint32_t index, Step cause) {
    const Member& member = members_[id];
    const Symbol& symbol = member.symbols()[index];
    Name* name = names_.find(symbol.name);
    use(name, !symbol.defined, cause);
    if (name != nullptr && symbol.defined && symbol.type == STT_OBJECT && member.is_program) {
      // The loader may copy the program's variable from a library's, however weak that is.
      for (const Name::Definition& definition : name->definitions) {
        if (!members_[definition.library].library.is_system) wake(definition.library, *name->live);
      }
    }
    if (!member.library.is_system && is_import_among(symbol, conventions_.finds_symbol))
      count_strings(id, cause);
    if (!is_import_among(symbol, conventions_.opens_library)) return;
    open_libraries(id, cause);
    if (!member.library.may_open_unknown || unknown_opener_) return;
    unknown_opener_ = {id, cause};
    for (std::size_t other = 0; other < members_.size(); ++other) expose(other);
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
      if (!is_copy && !member.library.is_system) wake(id, *name->live);
    }
  }

  void use_string(std::size_t id, Name* name, Step cause) {
    if (name != nullptr && !io::matches_any(members_[id].library.idle_strings, std::string(name->text)))
      use(name, true, cause);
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
    if (!member.outcome.keeps_exports.empty()) return;
    member.outcome.keeps_exports = why;
    keep(id, {"*"}, member.library.private_exports,
         trail_.add_words(cause, fmt::format("all exports of {}, since {}", member.library.name, why)));
  }

  void open_libraries(std::size_t id, Step cause) {
    Member& member = members_[id];
    if (std::exchange(member.outcome.opens, true)) return;
    for (const std::size_t opened : member.library.opens)
      keep_exports(opened, member.library.name + " opens it by name", cause);
  }

  void expose(std::size_t id) {
    const auto& [opener, cause] = *unknown_opener_;
    // A program may link a library only for the sake of its plug-ins.
    const auto links_it = [&](const Member& other) {
      return other.library.is_root && has(other.library.needs, id);
    };
    const Member& member = members_[id];
    if (member.library.is_seen_by_unknown && member.is_shaken() &&
        (member.live || std::ranges::any_of(members_, links_it)))
      keep_exports(id, members_[opener].library.name + " may load plug-ins that use it", cause);
  }

  /// Code that calls dlsym may get at any of its strings in ways that cannot be followed.
  void count_strings(std::size_t id, Step cause) {
    Member& member = members_[id];
    if (std::exchange(member.strings_count, true) || has(member.library.idle_strings, "*")) return;
    const Step step = trail_.add_words(cause, "a string in " + member.library.name);
    names_.find_in_strings(member.file, conventions_, [&](Name& name) { use_string(id, &name, step); });
  }

  bool has_effects(std::size_t id) {
    Member& member = members_[id];
    if (member.library.is_system || member.library.is_inert) return false;
    if (member.has_effects) return *member.has_effects;
    member.has_effects = false;  // Libraries may need each other.
    bool found = true;
    with_marks(id, [&](Marks& marks) { found = marks.has_effects(); });
    found = found ||
            std::ranges::any_of(member.library.needs, [&](std::size_t need) { return has_effects(need); });
    member.has_effects = found;
    return found;
  }

  /// A library may be linked for what its initialisers do.
  bool wake_for_effects() {
    for (const Member& member : members_) {
      for (const std::size_t need : member.library.needs) {
        if (member.live && !members_[need].live && has_effects(need))
          wake(need, trail_.add_words(*member.live,
                                      "a library that it loads, whose initialisers may do something"));
      }
    }
    return !newly_live_.empty();
  }

  /// For each library that `entry` loads, the one that first needs it. They are listed in the loader's order.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> list_loaded(std::size_t entry,
                                                                             bool only_live) const {
    std::vector<std::pair<std::size_t, std::size_t>> loaded = {{entry, entry}};
    std::set<std::size_t> seen = {entry};
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      const std::size_t id = loaded[i].first;
      for (const std::size_t need : members_[id].library.needs) {
        if ((!only_live || members_[need].live) && seen.insert(need).second) loaded.emplace_back(need, id);
      }
    }
    return loaded;
  }

  /// A file may use a symbol of a library that only a dead one loads, or of which a dead one has the only
  /// copy.
  bool wake_for_lost_definitions(std::size_t entry) {
    std::set<std::size_t> remaining;
    for (const auto& [id, needer] : list_loaded(entry, true)) remaining.insert(id);
    const auto remains = [&](const Name::Definition& definition) {
      return remaining.contains(definition.library);
    };
    const auto loaded = list_loaded(entry, false);
    const std::map<std::size_t, std::size_t> needers(loaded.begin(), loaded.end());
    for (const auto& [id, needer] : loaded) {
      if (remaining.contains(id)) continue;
      for (const Symbol& symbol : members_[id].symbols()) {
        const Name* name = symbol.defined ? names_.find(symbol.name) : nullptr;
        if (name == nullptr || !name->is_imported || std::ranges::any_of(name->definitions, remains))
          continue;
        for (std::size_t link = id; link != entry; link = needers.at(link)) wake(link, *name->live);
        return true;
      }
    }
    return false;
  }

  bool wake_for_lost_definitions() {
    for (std::size_t id = 0; id < members_.size(); ++id) {
      const Member& member = members_[id];
      const bool is_entry = member.live && (!member.is_shaken() || !member.outcome.keeps_exports.empty());
      if (is_entry && !member.library.is_system && wake_for_lost_definitions(id)) return true;
    }
    return false;
  }

  const Conventions& conventions_;
  Decoder decoder_;
  Trail trail_;
  Names names_;
  std::deque<Member> members_;
  std::vector<std::size_t> newly_live_;
  std::optional<std::pair<std::size_t, Step>> unknown_opener_;
};

}  // namespace

std::string version() { return fmt::format("{}, {}", ROCWHEEL_REACH_DIGEST, Decoder::version()); }

Analysis analyse(const std::vector<Library>& libraries, const Conventions& conventions,
                 const Strings& questions) {
  auto walk = std::make_unique<Walk>(libraries, conventions);
  walk->run();
  Analysis analysis = walk->conclude(questions);
  walk.reset();
  // The allocator would keep the many small pieces, which the later stages' large ones cannot use.
  io::release_free_memory();
  return analysis;
}

}  // namespace rocwheel::reach

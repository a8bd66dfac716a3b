#pragma once

// Declares commands and their flags, and runs the command that was typed. A flag that is a setting can also
// come from ROCWHEEL_NAME and from `name` in [tool.rocwheel].

#include <CLI/CLI.hpp>
#include <deque>
#include <functional>
#include <string>

#include "completion.hpp"
#include "rocwheel/policy/project.hpp"

namespace rocwheel::cli {

using SettingKind = policy::SettingKind;

/// The headings of --help. Each is printed where its first flag was declared.
namespace heading {
inline constexpr const char* kLibraries = "LIBRARIES AND GPUS";
inline constexpr const char* kOutput = "OUTPUT";
inline constexpr const char* kChecks = "CHECKS";
inline constexpr const char* kSearch = "WHERE TO LOOK FOR LIBRARIES";
inline constexpr const char* kResources = "RESOURCES";
inline constexpr const char* kAuditwheel = "AS IN AUDITWHEEL";
inline constexpr const char* kDelvewheel = "AS IN DELVEWHEEL";
}  // namespace heading

class Command {
 public:
  Command(CLI::App& parent, const std::string& name, const std::string& summary, const std::string& examples);

  /// At least one, and at most `most` unless that is kAnyNumber.
  void operands(const std::string& name, Strings& values, const std::string& help, int most);
  static constexpr int kAnyNumber = -1;

  /// Puts the flags that are declared next under this heading.
  void list_under(const char* heading) { app_->option_defaults()->group(heading); }

  /// For the command line alone. `word` stands for the value in the help.
  template <class Value>
  CLI::Option* option(const std::string& names, Value& value, const std::string& word,
                      const std::string& help) {
    constexpr bool kRepeats = std::is_same_v<Value, Strings>;
    CLI::Option* added = app_->add_option(names, value, kRepeats ? help + " (repeatable)" : help);
    added->type_name(word)->option_text(word)->allow_extra_args(false);
    return kRepeats ? added : added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  void flag(const std::string& names, bool& value, const std::string& help) {
    app_->add_flag(names, value, help);
  }

  /// These two are settings.
  template <class Value>
  CLI::Option* setting(const std::string& names, Value& value, const std::string& word,
                       const std::string& help, SettingKind kind = SettingKind::text) {
    return settings_.emplace_back(Setting{option(names, value, word, help), kind}).option;
  }
  void toggle(const std::string& names, bool& value, const std::string& help);

  /// Whether this flag was on the command line, as opposed to coming from a setting.
  [[nodiscard]] bool was_typed(const std::string& flag) const { return has(typed_, flag); }
  [[nodiscard]] CLI::App& app() const { return *app_; }

  /// `run` gives the exit code.
  void on_run(std::function<int()> run) { run_ = std::move(run); }

 private:
  friend class CommandLine;

  struct Setting {
    CLI::Option* option;
    SettingKind kind;
  };

  void expand_operands();
  void fill_from_settings(const std::map<std::string, SettingKind>& known);

  CLI::App* app_;
  Strings* operands_ = nullptr;  ///< If there may be several.
  std::vector<Setting> settings_;
  Strings typed_;
  std::function<int()> run_;
};

class CommandLine {
 public:
  CommandLine();

  Command& add(const std::string& name, const std::string& summary, const std::string& examples);
  Command& add_below(Command& parent, const std::string& name, const std::string& summary,
                     const std::string& examples);

  /// Returns the exit code.
  int run(Strings words);

  /// Below 0 with -q, and above it with -v.
  [[nodiscard]] int verbosity() const { return quiet_ ? -1 : verbose_; }
  [[nodiscard]] CommandWords list_words() const;

 private:
  /// Null if the words were answered in full, as --help is.
  Command* parse(Strings words);
  [[nodiscard]] std::map<std::string, SettingKind> list_settings() const;

  CLI::App app_{"Bundle, audit and verify the ROCm libraries of a wheel.", "rocwheel"};
  std::deque<Command> commands_;
  int verbose_ = 0;
  bool quiet_ = false;
};

}  // namespace rocwheel::cli

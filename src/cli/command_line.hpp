#pragma once

// Declares commands and their flags, and runs the command that was typed. A flag that is a setting can also
// come from ROCWHEEL_NAME and from `name` in [tool.rocwheel].

#include <CLI/CLI.hpp>
#include <deque>

#include "io/files.hpp"
#include "policy/flags.hpp"

namespace rocwheel::cli {

class Command {
 public:
  Command(CLI::App& parent, const std::string& name, const std::string& summary, const std::string& examples);

  /// They become the request's paths: at least one, and at most `most` unless that is kAnyNumber.
  void operands(const std::string& name, const std::string& help, int most);
  static constexpr int kAnyNumber = -1;

  /// The flags that fill `request`.
  void add_flags_of(policy::Commands command);
  /// A flag of this command alone.
  void add(policy::Flag flag);
  void add_json_flag() { add({"--json", "", policy::toggle(json), "Print the result as JSON"}); }

  /// Whether this flag was on the command line, as opposed to coming from a setting.
  [[nodiscard]] bool was_typed(const std::string& flag) const { return app_->count(flag) != 0; }

  api::RepairRequest request;  ///< It has all that the other requests have too.
  bool json = false;
  std::function<int()> run;  ///< Gives the exit code.

 private:
  friend class CommandLine;

  void read_flags(const std::map<std::string, policy::SettingKind>& known);

  CLI::App* app_;
  std::vector<policy::Flag> flags_;
  bool takes_several_ = false;
};

/// Each command with its subcommands and flags.
using CommandWords = std::map<std::string, Strings>;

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
  [[nodiscard]] std::map<std::string, policy::SettingKind> list_settings() const;

  CLI::App app_{"Bundle, audit and verify the ROCm libraries of a wheel.", "rocwheel"};
  std::deque<Command> commands_;
  int verbose_ = 0;
  bool quiet_ = false;
};

/// Each declares its commands, with their flags and what they do.
void add_repair(CommandLine& line);
void add_audit(CommandLine& line);
void add_verify(CommandLine& line);
void add_housekeeping(CommandLine& line);
void add_peers(CommandLine& line);

/// Takes patchelf's words, which follow other rules than ours. Returns the exit code.
int patch(const Strings& words);

/// Writes to stdout, and fails if that does not work.
void print(const std::string& text);

}  // namespace rocwheel::cli

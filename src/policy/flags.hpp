#pragma once

// Every flag that says what to repair or check is declared once, in flags.cpp. From there come the command
// line and its help, the settings in the environment and in pyproject.toml, the amendments to a policy, the
// manifest's rules and the digest of a repair's settings.

#include "policy/policy.hpp"

namespace rocwheel::policy {

/// As bits.
enum Commands : std::uint8_t {
  kRepair = 1,
  kAudit = 2,
  kVerify = 4,
  kTrace = 8,
  kShow = 16,
  kLddTree = 32,
  kCache = 64
};

/// How a flag's words get into a request, and out again.
struct Field {
  enum class Arity : std::uint8_t { none, one, many };
  Arity arity;
  std::function<void(const std::string&)> set;  ///< Refuses a word with what to write instead.
  std::function<Strings()> get = [] { return Strings{}; };
};

/// `value` becomes `when_given`.
Field toggle(bool& value, bool when_given = true);
Field text(std::string& value);
/// One of these words, in any letter case. `choose` gets its index.
Field one_of(Strings words, std::function<void(std::size_t)> choose);

enum class SettingKind : std::uint8_t {
  text,    ///< A string, or a list of them.
  path,    ///< The same, relative to the file.
  policy,  ///< A built-in policy's name, or a path.
  flag,
};

/// Reads `[tool.rocwheel]` from a pyproject.toml, as the words that each key would be on a command line.
/// A missing file or table gives nothing, and a key that is not in `known` is an error.
std::map<std::string, Strings> read_project_settings(const std::string& path,
                                                     const std::map<std::string, SettingKind>& known);

struct Flag {
  using Amend = void (*)(Policy&, const std::string&);
  using Shorten = std::string (*)(const std::string&);

  std::string names;  ///< Such as "-w,--wheel-dir".
  std::string word;   ///< Stands for the value in the help.
  Field field;
  std::string help;
  /// How ROCWHEEL_NAME and [tool.rocwheel] give it; nothing if they do not.
  std::optional<SettingKind> setting = {};
  std::string heading = "OPTIONS";
  std::string judging_help = {};  ///< In place of `help`, for the commands that repair nothing.
  std::string (*join)(const Strings&) = nullptr;  ///< Makes one word of a setting's list.
  Amend amend = nullptr;
  /// If the manifest records it as a rule: its word without the folders of this machine.
  Shorten record = nullptr;
  unsigned commands = 0;
  bool shapes_output = true;

  /// It amends a policy so, and the manifest records it.
  Flag& records(Amend how);
  /// The first long name, with its dashes.
  [[nodiscard]] std::string name() const;
};

/// They refer to `request`.
std::vector<Flag> list_flags(api::RepairRequest& request);

/// A flag that amended a policy, as a manifest stores it.
struct RecordedFlag {
  std::string flag, pattern;
};
std::vector<RecordedFlag> record_flags(const api::PolicyChoice& choice);
api::PolicyChoice recall_flags(const std::vector<RecordedFlag>& recorded);

/// The flags that shape the output and are not recorded, for a digest.
std::string describe_flags(api::RepairRequest request);

/// The command line, of repair or audit, that makes this request. It leaves the use of resources to the
/// defaults.
std::string spell_command(api::RepairRequest request, Commands command);

Policy amend(Policy policy, const api::PolicyChoice& choice);
inline Policy load(const std::string& name, const api::PolicyChoice& choice) {
  return amend(load(name), choice);
}

}  // namespace rocwheel::policy

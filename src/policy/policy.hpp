#pragma once

#include "policy/catalogue.hpp"
#include "policy/processors.hpp"

namespace rocwheel::policy {

/// Where a library that stays outside is found on the user's machine: another wheel, or an install.
struct Provider {
  static constexpr std::string_view kLoader = "<loader>";
  /// In a policy file, it stands for every library folder of AMD's pip packages.
  static constexpr std::string_view kPipPackages = "<rocm-sdk>";

  std::string description, advice;
  /// Globs, in order. One is relative to a site folder, or absolute, or starts with a variable, or is
  /// kLoader.
  Strings folders;
  std::string requirement, pin, import;
  io::Version since;

  struct Libraries {
    Strings libraries;  ///< Patterns, or the pip packages that the catalogue names.
    Condition when = {};
  };
  std::vector<Libraries> holds = {};  ///< With none, it is taken to hold all that a rule gives it.
  std::string early_pin = {};         ///< In place of `pin`, for a release before `early_pin_before`.
  io::Version early_pin_before = {};
  /// Brings the kernels of one GPU, or of "all", which is put for "{gfx}".
  std::string device_requirement = {};
  io::Version device_since = {};
  std::string index = {};     ///< Where pip finds the requirement, if not in its default index.
  std::string openmp = {};    ///< The stem of the OpenMP runtime that it loads.
  Strings installed_at = {};  ///< Its folders on this machine, where they are known. They are not recorded.
  std::string later_index = {};  ///< In place of `index`, from the release `later_index_since` on.
  io::Version later_index_since = {};
  Strings device_gpus = {};         ///< Those that have a `device_requirement`. With none, all are taken to.
  std::string device_package = {};  ///< The distribution that the requirement installs.
  std::string needs_devices = {};   ///< The pip package whose libraries have their kernels there.
  Strings marks =
      {};  ///< Globs for file names, of which a build that can lend has one. With none, any build can.
  Strings unstable_symbols = {};  ///< Globs for its exports that change from one series to the next.
  io::Version series = {};  ///< The one that the artifact was built on, if it uses those. It is not recorded.

  /// Whether the libraries may come from the host's own folders, and not only from another wheel.
  [[nodiscard]] bool uses_host() const { return has(folders, kLoader); }
};

struct Rule {
  std::string pattern;  ///< Of libraries, or a group's name.
  std::string origin;   ///< The policy or flag that it comes from.
  std::optional<Action> action = {};
  std::optional<Naming> naming = {};
  std::optional<bool> clear_execstack = {};
  std::string provider = {};
  bool from_flag = false;
  /// The requirement that the library is taken to come with, on a guess. No policy file has this key.
  std::string assumed_from = {};
};

/// What settled a library's action.
enum class Cause : std::uint8_t {
  no_rule,
  rule,
  provider_lacks_it,
  windows_runtime,
  host_driver,
  platform,
  interpreter,
  other_back_end
};

struct Decision {
  Action action = Action::vendor;
  Naming naming = Naming::hash;
  bool clear_execstack = false;
  std::string provider;
  std::string rule;  ///< Why, for a person.
  std::string group;
  const Library* library = nullptr;
  Cause cause = Cause::no_rule;
  std::string assumed_from = {};  ///< As the rule's.

  /// By the catalogue, or by lying under a ROCm root. Never under a policy that ignores the catalogue.
  [[nodiscard]] bool is_rocm() const { return group == group::kRocm; }
  [[nodiscard]] bool has_role(std::string_view role) const {
    return library != nullptr && library->role == role;
  }
};

/// What is known of a library when its fate is decided.
struct LibraryQuery {
  std::string name;       ///< As it is asked for.
  std::string path = {};  ///< Where it was found, if it was.
  bool system = false;
  bool in_rocm_tree = false;
  io::Version release = {};         ///< Of the ROCm that the artifact needs.
  const Library* lender = nullptr;  ///< What the artifact holds that lends its libraries to others.
};

/// A file or folder to ship as it is.
struct AddedData {
  std::string source;       ///< On this machine.
  std::string destination;  ///< From the artifact's root. It may start with "{libs}" for the vendored folder.
};

/// Reads "SOURCE:DEST".
AddedData parse_added_data(const std::string& text);

struct Policy {
  std::string name, description, local_version;
  bool use_catalogue = true;
  bool prefer_own_copies = true;
  bool merge_duplicates = false;
  bool python_loader = true;
  bool runtime_from_driver = false;
  bool allow_mixed_rocm = false;
  std::optional<std::uint64_t> max_size;
  Strings keep_search_paths, require_members, silence, include, rocm_namespaces;
  std::vector<Rule> groups, rules;  ///< Later ones win.
  std::map<std::string, Provider> providers;
  std::map<std::string, Library> catalogue;
  Processors processors;  ///< Those that it adds to the built-in table, or changes.
  /// The text of each file that it was read from, base first, but for built-in ones, which are named.
  std::string builtin_base;
  Strings user_texts;

  std::optional<bool> headers = {};  ///< Ship the headers that hiprtc needs. Unset, the catalogue decides.
  std::vector<AddedData> added_data = {};
  Strings header_folders = {};  ///< Further folders below ROCm's include/ to ship with the headers.
  /// Set at import, each to a path that is written as an AddedData's destination is.
  std::map<std::string, std::string> environment = {};
  Strings back_ends = {};  ///< Globs for the members that are alternatives to each other.
  /// For an artifact that others finished: its code may load a library before the files that link it. No
  /// policy file has this key.
  bool trusts_load_order = false;
  std::map<std::string, std::string> plain_environment = {};  ///< Set at import, each as it is written.
  Strings loaded_first =
      {};  ///< The artifact's libraries that its code loads ahead of the files that need them.
  std::map<std::string, std::string> imported_by = {};  ///< For a module that users do not import: who does.
  /// Globs for the members whose device code, which no binary registers, every GPU needs, or none does.
  Strings required_kernels = {}, optional_kernels = {};
  Strings excluded_data = {};  ///< Globs for the data files that a repair is not to add.
  bool shake = false;          ///< Drop from the vendored files what the artifact cannot reach.
  Strings keep_symbols = {};   ///< Globs of the exports that stay all the same.

  /// Whether this provider's libraries come only from another wheel. "" stands for no provider.
  [[nodiscard]] bool lends_from_wheel(const std::string& provider) const {
    return !provider.empty() && !providers.at(provider).uses_host();
  }
  [[nodiscard]] bool is_loaded_first(const std::string& library) const;
  /// The catalogue's entry, whether or not this policy uses the catalogue.
  [[nodiscard]] const Library* find_library(const std::string& library) const;
  /// Whether the catalogue has it as one of ROCm's, whether or not this policy uses the catalogue.
  [[nodiscard]] bool is_rocm(const std::string& library) const;
  [[nodiscard]] Decision decide(const LibraryQuery& query) const;
  [[nodiscard]] bool covers(const std::string& pattern, const LibraryQuery& query) const;
  /// What the rules on groups say of one; null if they say nothing.
  [[nodiscard]] const Rule* rule_for_group(std::string_view group) const;
  /// Whether it goes by the catalogue, and does not forbid ROCm.
  [[nodiscard]] bool is_for_rocm() const;
  /// Whether `silence` covers a finding, by its code or as "code:subject".
  [[nodiscard]] bool silences(std::string_view code, const std::string& subject) const;
};

Strings builtin_names();
/// The TOML of a built-in policy, or of "catalogue", "releases" or "platforms".
std::string_view builtin_text(const std::string& name);

/// Loads a built-in policy or a file, with all that it extends. Every fault in it is reported at once.
Policy load(const std::string& name_or_path);

/// Rebuilds a policy from `builtin_base` and `user_texts`. It reads no file.
Policy restore(const std::string& builtin_base, const Strings& user_texts);

/// Puts a release into a template such as "rocm{release}" or "=={major}.*".
std::string fill_release(const std::string& pattern, const io::Version& release);

/// `base`, amended by one more policy text, which is then among its `user_texts`.
Policy extend(const Policy& base, const std::string& text);

}  // namespace rocwheel::policy

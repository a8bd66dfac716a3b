// The settings in a project's pyproject.toml.

#include "io/files.hpp"
#include "io/path.hpp"
#include "policy/flags.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

Strings read_setting(Table& table, const std::string& key, SettingKind kind, const std::string& folder) {
  Strings words;
  table.get_words(key, kind == SettingKind::flag, words);
  for (std::string& word : words) {
    const bool is_path =
        kind == SettingKind::path || (kind == SettingKind::policy && !has(builtin_names(), io::lower(word)));
    if (is_path) word = io::resolve_against(folder, word);
  }
  return words;
}

/// Other tools' keys are not ours to judge, but a table in the wrong case would be ignored in silence.
void with_exact_table(Table& table, const std::string& key, const std::function<void(Table&)>& read) {
  table.allow_other_keys();
  for (const std::string& other : table.keys()) {
    if (other != key && io::lower(other) == key) {
      table.fault(other, fmt::format(R"(TOML keys are case-sensitive: write "{}", not "{}")", key, other));
    }
  }
  table.with_table(key, read);
}

}  // namespace

std::map<std::string, Strings> read_project_settings(const std::string& path,
                                                     const std::map<std::string, SettingKind>& known) {
  std::map<std::string, Strings> settings;
  const std::string text = io::is_file(path) ? io::open_file(path)->text() : "";
  // A project that does not use us is not ours to refuse. Dropping NULs lets UTF-16 through to its message.
  if (!io::contains(io::lower(io::replace_all(text, std::string_view("\0", 1), "")), "rocwheel"))
    return settings;
  const auto read = [&](Table& table) {
    table.check_format();
    for (const auto& [key, kind] : known) {
      Strings words = read_setting(table, key, kind, io::parent_of(path));
      if (table.contains(key)) settings[key] = std::move(words);
    }
  };
  Document(path, text).read([&](Table& root) {
    with_exact_table(root, "tool", [&](Table& tools) { with_exact_table(tools, "rocwheel", read); });
  });
  return settings;
}

}  // namespace rocwheel::policy

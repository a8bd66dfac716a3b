#pragma once

// Typed reading of TOML that collects every fault with its file and line.

// toml++ asserts, or with NDEBUG assumes, that a table's name starts as a key does, and "[.a]" breaks that.
// Left unchecked, the parser goes on to report the syntax error.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_HEADER_ONLY 1
#include <toml++/toml.h>

#include <functional>
#include <optional>
#include <string>

#include "rocwheel/io/embedded.hpp"
#include "rocwheel/io/text.hpp"
#include "rocwheel/policy/policy.hpp"

namespace rocwheel::policy {

io::EmbeddedFiles embedded_files();

class Table;

class Document {
 public:
  /// Fails on a syntax error, and on a file saved as UTF-16.
  Document(std::string name, std::string_view text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_empty() const { return root_.empty(); }
  /// Reads the root with `read`, and then fails if any fault was found.
  void read(const std::function<void(Table&)>& read);
  void add_fault(const toml::source_region& where, const std::string& message);

 private:
  std::string name_;
  toml::table root_;
  std::vector<std::pair<unsigned, std::string>> faults_;
};

/// Each getter leaves its output alone if the key is absent. Keys that nothing asked for are faults.
class Table {
 public:
  Table(Document& document, const toml::table& table) : document_(document), table_(table) {}

  void get(std::string_view key, std::string& out);
  void get(std::string_view key, bool& out);
  void get(std::string_view key, std::optional<bool>& out);
  void get(std::string_view key, unsigned& out);
  /// One string counts as a list of one.
  void get(std::string_view key, Strings& out);
  void get(std::string_view key, std::vector<unsigned>& out);
  /// A string, a number or, for a switch, true or false; or a list of them. Each as on a command line.
  void get_words(std::string_view key, bool is_switch, Strings& out);
  void get_version(std::string_view key, io::Version& out);
  /// A string such as "100MB", or a number of bytes.
  void get_size(std::string_view key, std::optional<std::uint64_t>& out);
  /// The index of the value among `choices`, whatever its case.
  std::optional<std::size_t> get_choice(std::string_view key, const Strings& choices);

  void with_table(std::string_view key, const std::function<void(Table&)>& read);
  /// For an array of tables.
  void for_each_item(std::string_view key, const std::function<void(Table&)>& read);
  /// For a table whose keys are names of the user's choosing, in the order of the file.
  void for_each_key(std::string_view key, const std::function<void(Table&, const std::string&)>& read);
  /// Checks `format`, the version of the file's form.
  void check_format();

  [[nodiscard]] bool contains(std::string_view key) const { return table_.contains(key); }
  [[nodiscard]] bool holds_table(std::string_view key) const { return table_[key].is_table(); }
  [[nodiscard]] Strings keys() const;
  /// A fault at `key`, or at the table if it has no such key.
  void fault(std::string_view key, const std::string& message);
  void allow_other_keys() { open_ = true; }
  void report_unknown_keys();

 private:
  template <class Value>
  std::optional<Value> typed(std::string_view key, std::string_view expected);
  const toml::node* take(std::string_view key);
  void descend(const toml::node& node, std::string_view key, const std::function<void(Table&)>& read);

  Document& document_;
  const toml::table& table_;
  Strings known_;
  bool open_ = false;
};

/// Reads one of the built-in files of facts.
template <class Facts>
Facts read_facts(const std::string& name, void (*read)(Table&, Facts&)) {
  Facts facts;
  Document(name, builtin_text(name)).read([&](Table& root) {
    root.check_format();
    read(root, facts);
  });
  return facts;
}

}  // namespace rocwheel::policy

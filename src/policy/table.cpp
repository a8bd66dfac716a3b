#include "policy/table.hpp"

#include "io/error.hpp"

namespace rocwheel::policy {

namespace {

bool is_same_key(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other,
                            [](char a, char b) { return (a == '-' ? '_' : a) == (b == '-' ? '_' : b); });
}

}  // namespace

Document::Document(std::string name, std::string_view text) : name_(std::move(name)) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      io::contains(text, std::string_view("\0", 1))) {
    refuse("{}: it is saved as UTF-16 or is not text. Save it as UTF-8", name_);
  }
  if (!io::is_utf8(text)) refuse("{}: it has characters that are not UTF-8. Save it as UTF-8", name_);
  // Each part of a dotted key is a level of recursion in toml++.
  if (std::ranges::count(text, '.') > 20'000)
    refuse("{}: it is too large or too deeply nested for a settings file", name_);
  try {
    root_ = toml::parse(io::without_bom(text));
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: this is not valid TOML: {}", name_, error.source().begin.line, error.description());
  }
}

void Document::add_fault(const toml::source_region& where, const std::string& message) {
  faults_.emplace_back(std::max(where.begin.line, 1U), message);
}

void Document::read(const std::function<void(Table&)>& read) {
  Table root(*this, root_);
  read(root);
  root.report_unknown_keys();
  std::ranges::sort(faults_);
  Strings lines;
  for (const auto& [line, message] : faults_) lines.push_back(fmt::format("{}:{}: {}", name_, line, message));
  if (!lines.empty()) refuse("{}", io::join(lines, "\n"));
}

const toml::node* Table::find(std::string_view key) const {
  if (table_.contains(key)) return table_.get(key);
  for (const auto& [other, node] : table_) {
    if (is_same_key(key, other.str())) return &node;
  }
  return nullptr;
}

const toml::node* Table::take(std::string_view key) {
  add_once(known_, key);
  return find(key);
}

void Table::fault(std::string_view key, const std::string& message) {
  const toml::node* node = find(key);
  document_.add_fault(node != nullptr ? node->source() : table_.source(), message);
}

template <class Value>
std::optional<Value> Table::typed(std::string_view key, std::string_view expected) {
  const toml::node* node = take(key);
  if (node == nullptr) return std::nullopt;
  std::optional<Value> value = node->value_exact<Value>();
  if (!value) fault(key, fmt::format("\"{}\" must be {}", key, expected));
  return value;
}

void Table::get(std::string_view key, std::string& out) {
  out = typed<std::string>(key, "a string in quotes").value_or(out);
}

void Table::get(std::string_view key, bool& out) { out = typed<bool>(key, "true or false").value_or(out); }

void Table::get(std::string_view key, std::optional<bool>& out) {
  if (const auto value = typed<bool>(key, "true or false")) out = value;
}

void Table::get(std::string_view key, unsigned& out) {
  const std::int64_t value = typed<std::int64_t>(key, "a whole number").value_or(out);
  if (value < 0 || value > INT32_MAX) fault(key, fmt::format("\"{}\" is out of range", key));
  out = static_cast<unsigned>(value);
}

void Table::get(std::string_view key, Strings& out) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  const toml::array* items = node->as_array();
  if (node->is_string()) {
    out = {node->value_or(std::string())};
  } else if (items != nullptr && (items->empty() || items->is_homogeneous(toml::node_type::string))) {
    out.clear();
    for (const toml::node& item : *items) out.push_back(item.value_or(std::string()));
  } else {
    fault(key, fmt::format("\"{}\" must be a list of strings", key));
  }
}

void Table::get(std::string_view key, std::vector<unsigned>& out) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  if (!node->is_array() || !node->is_homogeneous(toml::node_type::integer)) {
    fault(key, fmt::format("\"{}\" must be a list of numbers", key));
    return;
  }
  out.clear();
  for (const toml::node& item : *node->as_array()) out.push_back(item.value_or(0U));
}

void Table::get_words(std::string_view key, bool is_switch, Strings& out) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  const auto add = [&](const toml::node& item) {
    if (item.is_string()) {
      out.push_back(item.value_or(std::string()));
    } else if (item.is_boolean() && is_switch) {
      out.emplace_back(item.value_or(false) ? "true" : "false");
    } else if (item.is_integer()) {
      out.push_back(std::to_string(item.value_or(std::int64_t{})));
    } else if (item.is_floating_point()) {
      out.push_back(fmt::format("{}", item.value_or(0.0)));
    } else {
      fault(key, fmt::format("\"{}\" must be what its flag takes, or a list of such values", key));
    }
  };
  out.clear();
  if (!node->is_array()) add(*node);
  if (node->is_array()) std::for_each(node->as_array()->begin(), node->as_array()->end(), add);
}

void Table::get_version(std::string_view key, io::Version& out) {
  const auto text = typed<std::string>(key, "a release in quotes, such as \"6.2\"");
  if (!text) return;
  out = io::parse_version(*text);
  if (io::format_version(out) != *text)
    fault(key, fmt::format(R"("{}" must be a release such as "6.2")", key));
}

void Table::get_size(std::string_view key, std::optional<std::uint64_t>& out) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  out = io::parse_size(node->is_integer() ? std::to_string(node->value_or(std::int64_t{}))
                                          : node->value_or(std::string()));
  if (!out) fault(key, fmt::format(R"("{}" must be a size such as "100MB" or "1.5GiB")", key));
}

std::optional<std::size_t> Table::get_choice(std::string_view key, const Strings& choices) {
  const auto text = typed<std::string>(key, "a string in quotes");
  if (!text) return std::nullopt;
  const auto found = std::ranges::find(choices, io::lower(io::trim(*text)));
  if (found != choices.end()) return found - choices.begin();
  fault(key, fmt::format(R"("{}" must be one of {}, not "{}"{})", key, io::join(choices, ", "), *text,
                         io::did_you_mean(*text, choices)));
  return std::nullopt;
}

void Table::descend(const toml::node& node, std::string_view key, const std::function<void(Table&)>& read) {
  if (!node.is_table()) {
    fault(key, fmt::format("\"{}\" must be a table", key));
    return;
  }
  Table inner(document_, *node.as_table());
  read(inner);
  inner.report_unknown_keys();
}

void Table::with_table(std::string_view key, const std::function<void(Table&)>& read) {
  if (const toml::node* node = take(key)) descend(*node, key, read);
}

void Table::for_each_item(std::string_view key, const std::function<void(Table&)>& read) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  if (!node->is_array()) {
    fault(key, fmt::format("\"{}\" must be a list of tables", key));
    return;
  }
  for (const toml::node& item : *node->as_array()) descend(item, key, read);
}

void Table::for_each_key(std::string_view key, const std::function<void(Table&, const std::string&)>& read) {
  with_table(key, [&](Table& named) {
    named.allow_other_keys();
    for (const std::string& name : named.keys()) read(named, name);
  });
}

Strings Table::keys() const {
  std::vector<std::pair<toml::source_position, std::string>> placed;
  for (const auto& [key, node] : table_) placed.emplace_back(key.source().begin, key.str());
  std::ranges::sort(placed, [](const auto& a, const auto& b) { return a.first < b.first; });
  return values_of(placed);
}

void Table::check_format() {
  unsigned format = 1;
  get("format", format);
  if (format != 1)
    fault("format",
          fmt::format("this is format {}, and this rocwheel reads format 1. Upgrade rocwheel", format));
}

void Table::report_unknown_keys() {
  if (open_) return;
  for (const auto& [key, node] : table_) {
    if (has(known_, key.str())) continue;
    if (const std::string* known = find_where(known_, std::bind_front(is_same_key, key.str()))) {
      if (find(*known) != &node)
        document_.add_fault(key.source(),
                            fmt::format(R"("{}" is given twice, once with "-". Keep one)", *known));
      continue;
    }
    const std::string hint = io::did_you_mean(key.str(), known_);
    document_.add_fault(key.source(),
                        fmt::format("unknown key \"{}\"{}", key.str(),
                                    hint.empty() ? "; the keys here are " + io::join(known_, ", ") : hint));
  }
}

}  // namespace rocwheel::policy

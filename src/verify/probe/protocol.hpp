#pragma once

// The verifier and the code that it runs in a child talk through files: the job, the rules for libraries, the
// rules for other files, and the events. Each is a series of NUL-terminated strings, taken in pairs as a key
// and a value. A value with several fields has one on each line. The variables below name the files.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rocwheel::probe {

inline constexpr const char* kJobVariable = "ROCWHEEL_PROBE_JOB";
inline constexpr const char* kLibraryRulesVariable = "ROCWHEEL_PROBE_LIBRARIES";
inline constexpr const char* kFileRulesVariable = "ROCWHEEL_PROBE_FILES";
inline constexpr const char* kEventsVariable = "ROCWHEEL_PROBE_EVENTS";
/// A folder in which driver.py leaves the name of each library that another distribution's Python code opens.
inline constexpr const char* kOthersVariable = "ROCWHEEL_PROBE_OTHERS";

/// The first field of a value, and the rest.
inline std::pair<std::string, std::string> cut_field(const std::string& value) {
  const std::size_t end = value.find('\n');
  return {value.substr(0, end), end == std::string::npos ? "" : value.substr(end + 1)};
}

class Pairs {
 public:
  Pairs() = default;
  explicit Pairs(std::string_view bytes) {
    for (std::size_t middle = bytes.find('\0'); middle != std::string_view::npos; middle = bytes.find('\0')) {
      const std::size_t end = bytes.find('\0', middle + 1);
      if (end == std::string_view::npos) break;  // The writer died.
      add(bytes.substr(0, middle), bytes.substr(middle + 1, end - middle - 1));
      bytes.remove_prefix(end + 1);
    }
  }

  void add(std::string_view key, std::string_view value) {
    pairs_.emplace_back(key, value.substr(0, value.find('\0')));
  }

  [[nodiscard]] std::vector<std::string> all(std::string_view key) const {
    std::vector<std::string> values;
    for (const auto& [name, value] : pairs_) {
      if (name == key) values.push_back(value);
    }
    return values;
  }

  [[nodiscard]] std::string last(std::string_view key) const {
    const std::vector<std::string> values = all(key);
    return values.empty() ? "" : values.back();
  }

  [[nodiscard]] bool contains(std::string_view key) const { return !all(key).empty(); }

  [[nodiscard]] std::string bytes() const {
    std::string text;
    for (const auto& [name, value] : pairs_) text.append(name).append(1, '\0').append(value).append(1, '\0');
    return text;
  }

 private:
  std::vector<std::pair<std::string, std::string>> pairs_;
};

}  // namespace rocwheel::probe

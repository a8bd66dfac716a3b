#pragma once

// The wheel format: the file name, the folders with a meaning, and the text files in dist-info.

#include "io/text.hpp"

namespace rocwheel::archive {

struct WheelName {
  std::string distribution, version, build;
  Strings pythons, abis, platforms;
  std::string variant = {};  ///< The label of a wheel variant (PEP 825); "" for a plain wheel.

  [[nodiscard]] std::string file_name() const;
  /// Every python-abi-platform triple.
  [[nodiscard]] Strings tags() const;
};

WheelName parse_wheel_name(const std::string& path);

/// As PyPI wants a name in a file name: lower case, with each run of "-_." as one "_".
std::string normalise_name(std::string_view name);

struct Wheel {
  WheelName name;
  std::string dist_info;

  /// The ".data" folder that goes with `dist_info`.
  [[nodiscard]] std::string data_folder() const;
  /// For a member below the ".data" folder, its scheme, such as "scripts"; otherwise "".
  [[nodiscard]] std::string scheme_of(const std::string& member) const;
  /// Where a member lands, from site-packages. Schemes outside it are placed as in a virtual environment.
  [[nodiscard]] std::string installed_path(const std::string& member) const;
};

/// Finds dist-info by listing, since its name need not be spelled as the file's is.
Wheel identify_wheel(const std::string& path, const Strings& members);

/// METADATA or WHEEL: "Key: value" lines, then an optional body. What is not changed stays as written.
class Headers {
 public:
  explicit Headers(std::string_view text);
  [[nodiscard]] Strings get(std::string_view key) const;
  /// Replaces every line of `key`, in the place of the first.
  void set(std::string_view key, const Strings& values);
  [[nodiscard]] std::string text() const;

 private:
  Strings lines_;  ///< With their line ends and continuations.
  std::string body_;
  std::string line_end_ = "\n";
};

struct RecordRow {
  std::string path;
  std::string hash;  ///< "sha256=...", or "".
  std::string size;
};

std::vector<RecordRow> parse_record(std::string_view text);
std::string format_record(const std::vector<RecordRow>& rows);

/// A member's path once the wheel has its new identity.
std::string restated_path(const std::string& path, const Wheel& from, const Wheel& to);

}  // namespace rocwheel::archive

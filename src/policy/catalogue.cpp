#include "policy/catalogue.hpp"

#include <array>

#include "io/path.hpp"

namespace rocwheel::policy {
namespace {

/// Where ".so" starts the extension; npos if it does not.
std::size_t find_so(std::string_view name) {
  return name.ends_with(".so") ? name.size() - 3 : name.find(".so.");
}

/// Takes out the 8 or 32 hex digits that repair tools put before the first dot.
std::string without_hash(std::string name) {
  const std::size_t end = name.find('.');
  for (const std::size_t digits : {8U, 32U}) {
    if (end == std::string::npos || end <= digits || name[end - digits - 1] != '-') continue;
    if (name.find_first_not_of("0123456789abcdef", end - digits) == end)
      return name.erase(end - digits - 1, digits + 1);
  }
  return name;
}

}  // namespace

std::string_view to_string(Naming naming) {
  constexpr std::array<std::string_view, 3> names = {"hash", "suffix", "keep"};
  return names.at(static_cast<std::size_t>(naming));
}

bool Condition::holds(const io::Version& release, bool windows) const {
  if (!platform.empty() && (platform == "windows") != windows) return false;
  if (release.empty()) return true;
  // A release known only by its major may be any minor.
  const io::Version latest = release.size() == 1 ? io::Version{release[0], 99} : release;
  return latest >= since && (before.empty() || release < before);
}

bool is_windows_name(std::string_view name) {
  return io::matches_any({"*.dll", "*.pyd", "*.exe", "*.drv"}, io::lower(name));
}

std::string stem_of(std::string_view name) {
  std::string stem = without_hash(io::lower(io::file_name(name)));
  stem = stem.substr(0, is_windows_name(stem) ? stem.size() - 4 : find_so(stem));
  return stem.starts_with("lib") ? stem.substr(3) : stem;
}

bool has_hash(const std::string& name) { return without_hash(name) != name; }

bool pattern_covers(const std::string& pattern, const std::string& name) {
  const std::string wanted = io::lower(pattern);
  const std::string file = io::lower(io::file_name(name));
  if (io::matches_glob(wanted, file) || io::matches_glob(wanted, io::lower(name))) return true;
  if (io::has_folder(wanted)) return false;
  if (io::contains(wanted, ".so.")) return without_hash(file + ".").starts_with(wanted + ".");
  if (is_windows_name(wanted)) return wanted == without_hash(file);
  return io::matches_glob(stem_of(wanted), stem_of(file)) &&
         (find_so(wanted) == std::string::npos || !is_windows_name(file));
}

}  // namespace rocwheel::policy

#include "rocwheel/io/path.hpp"

#include "rocwheel/io/text.hpp"

namespace rocwheel::io {

std::string file_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return "";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && !path.ends_with('/')) path += '/';
  return path.append(name);
}

std::string normal_path(std::string_view path) {
  const bool absolute = path.starts_with('/');
  Strings steps;
  for (std::string& step : words(path, "/")) {
    if (step == ".") continue;
    if (step == ".." && !steps.empty() && steps.back() != "..") {
      steps.pop_back();
    } else if (step != ".." || !absolute) {
      steps.push_back(std::move(step));
    }
  }
  return (absolute ? "/" : "") + join(steps, "/");
}

std::string relative_path(std::string_view from, std::string_view to) {
  const Strings start = words(from, "/");
  const Strings goal = words(to, "/");
  const auto [up, down] = std::ranges::mismatch(start, goal);
  Strings steps(static_cast<std::size_t>(start.end() - up), "..");
  steps.insert(steps.end(), down, goal.end());
  return join(steps, "/");
}

bool is_within(std::string_view folder, std::string_view path) {
  if (folder.empty()) return !path.starts_with('/') && path != ".." && !path.starts_with("../");
  if (!path.starts_with(folder)) return false;
  return path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/';
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of("/\\") == std::string_view::npos && printable(name) == name;
}

}  // namespace rocwheel::io

#include "io/path.hpp"

#include "io/text.hpp"

namespace rocwheel::io {

namespace {

bool ends_with_separator(std::string_view path) {
  return !path.empty() && contains(path_separators(), path.substr(path.size() - 1));
}

/// Where the last step starts.
std::size_t name_start(std::string_view path) {
  return std::max(path.find_last_of(path_separators()) + 1, root_length(path));
}

}  // namespace

bool is_absolute(std::string_view path) { return root_length(path) != 0; }

bool has_folder(std::string_view path) { return name_start(path) != 0; }

bool is_root(std::string_view path) { return root_length(path) == path.size(); }

std::string file_name(std::string_view path) { return std::string(path.substr(name_start(path))); }

std::string parent_of(std::string_view path) {
  const std::size_t start = name_start(path);
  return std::string(path.substr(0, start > root_length(path) ? start - 1 : start));
}

std::string resolve_against(std::string_view folder, std::string_view path) {
  return is_absolute(path) ? std::string(path) : join_path(folder, path);
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && !ends_with_separator(path)) path += '/';
  return path.append(name);
}

std::string normal_path(std::string_view path) {
  const std::string_view root = path.substr(0, root_length(path));
  Strings steps;
  for (std::string& step : words(path.substr(root.size()), path_separators())) {
    if (step == ".") continue;
    if (step == ".." && !steps.empty() && steps.back() != "..") {
      steps.pop_back();
    } else if (step != ".." || root.empty()) {
      steps.push_back(std::move(step));
    }
  }
  return replace_all(std::string(root), "\\", "/") + join(steps, "/");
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
  if (folder.empty()) return !is_absolute(path) && path != ".." && !path.starts_with("../");
  if (!path.starts_with(folder)) return false;
  return path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/';
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of("/\\") == std::string_view::npos && printable(name) == name;
}

bool is_plain_path(std::string_view path) { return std::ranges::all_of(split(path, "/"), is_plain_name); }

}  // namespace rocwheel::io

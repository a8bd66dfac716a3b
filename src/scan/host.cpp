#include "scan/host.hpp"

#include "io/files.hpp"
#include "io/path.hpp"

namespace rocwheel::scan {
namespace {

class ThisMachine final : public Host {
 public:
  [[nodiscard]] bool is_executable(const std::string& file) const override {
    return (io::permissions_of(io::real_path(file)) & 0100U) != 0;
  }
  [[nodiscard]] bool is_file(const std::string& path) const override { return io::is_file(path); }
  [[nodiscard]] bool is_folder(const std::string& path) const override { return io::is_folder(path); }
  [[nodiscard]] std::string real_path(const std::string& path) const override { return io::real_path(path); }
  [[nodiscard]] Strings list_folder(const std::string& folder) const override {
    return io::list_folder(folder);
  }
  [[nodiscard]] Strings expand_glob(const std::string& folder, const std::string& pattern) const override {
    return io::expand_glob(folder, pattern);
  }
  [[nodiscard]] std::string read_if_present(const std::string& path) const override {
    return io::read_if_present(path);
  }
  [[nodiscard]] io::SourcePtr open_file(const std::string& path) const override {
    return io::open_file(path);
  }
  [[nodiscard]] std::string environment(const std::string& name) const override {
    return io::environment(name);
  }
};

}  // namespace

const Host& this_machine() {
  static const ThisMachine machine;
  return machine;
}

bool MemoryHost::is_file(const std::string& path) const { return files.contains(real_path(path)); }

bool MemoryHost::is_folder(const std::string& path) const { return !list_folder(path).empty(); }

std::string MemoryHost::real_path(const std::string& path) const { return io::normal_path(path); }

Strings MemoryHost::list_folder(const std::string& folder) const {
  const std::string real = real_path(folder);
  Strings names;
  for (const auto& [path, content] : files) {
    if (real.starts_with('/') && path != real && io::is_within(real, path))
      add_once(names, io::split(io::relative_path(real, path), "/")[0]);
  }
  return names;
}

Strings MemoryHost::expand_glob(const std::string& folder, const std::string& pattern) const {
  Strings found = {folder};
  for (const std::string& step : io::words(pattern, "/")) {
    Strings deeper;
    for (const std::string& parent : found) {
      for (const std::string& name : list_folder(parent)) {
        if (io::matches_glob(step, name)) deeper.push_back(io::join_path(parent, name));
      }
    }
    found = std::move(deeper);
  }
  return found;
}

std::string MemoryHost::read_if_present(const std::string& path) const {
  return is_file(path) ? files.at(real_path(path)) : "";
}

io::SourcePtr MemoryHost::open_file(const std::string& path) const {
  return io::from_bytes(path, files.at(real_path(path)));
}

std::string MemoryHost::environment(const std::string& name) const {
  return variables.contains(name) ? variables.at(name) : "";
}

}  // namespace rocwheel::scan

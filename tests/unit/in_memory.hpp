#pragma once

// Artifacts and machines that exist only in memory, for the tests of the stages.

#include <elf.h>

#include "formats/elf/editor.hpp"
#include "io/path.hpp"
#include "scan/host.hpp"
#include "scan/scanner.hpp"

namespace rocwheel::testing {

/// A real x86-64 library with no code.
inline std::string library(const elf::Linkage& linkage) {
  const elf::File blank(
      io::from_bytes("blank", elf::make_forwarder({.machine = EM_X86_64}, "a", "b", "$ORIGIN")));
  return elf::rewrite(blank, {linkage})->text();
}

/// A machine that has only the files and variables that it is given, and no links.
class MemoryHost final : public scan::Host {
 public:
  std::map<std::string, std::string> files;  ///< By normal, absolute path.
  std::map<std::string, std::string> variables;

  [[nodiscard]] bool is_file(const std::string& path) const override {
    return files.contains(real_path(path));
  }
  [[nodiscard]] bool is_folder(const std::string& path) const override { return !list_folder(path).empty(); }
  [[nodiscard]] std::string real_path(const std::string& path) const override {
    return io::normal_path(path);
  }

  [[nodiscard]] Strings list_folder(const std::string& folder) const override {
    const std::string real = real_path(folder);
    Strings names;
    for (const auto& [path, content] : files) {
      if (real.starts_with('/') && path != real && io::is_within(real, path))
        add_once(names, io::split(io::relative_path(real, path), "/")[0]);
    }
    return names;
  }

  [[nodiscard]] Strings expand_glob(const std::string& folder, const std::string& pattern) const override {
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

  [[nodiscard]] std::string read_if_present(const std::string& path) const override {
    return is_file(path) ? files.at(real_path(path)) : "";
  }
  [[nodiscard]] io::SourcePtr open_file(const std::string& path) const override {
    return io::from_bytes(path, files.at(real_path(path)));
  }
  [[nodiscard]] std::string environment(const std::string& name) const override {
    return variables.contains(name) ? variables.at(name) : "";
  }
};

/// A wheel called p with one package, on a machine that starts empty.
class Scene {
 public:
  Scene() {
    artifact.kind = archive::Kind::wheel;
    artifact.path = "p-1.0-py3-none-linux_x86_64.whl";
    artifact.wheel = {archive::parse_wheel_name(artifact.path), "p-1.0.dist-info"};
    hold("p/__init__.py", "");
    hold("p-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n");
    hold("p-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: p\nVersion: 1.0\n");
  }

  void hold(const std::string& member, std::string content) {
    artifact.members.push_back({member, io::from_bytes(member, std::move(content))});
  }

  void install(const std::string& path, const Strings& needed = {}) const {
    host->files[path] = library({.soname = io::file_name(path), .needed = needed});
  }

  [[nodiscard]] scan::Graph scan(bool finished = false) const {
    return scan::Scanner(artifact, {.sealed = finished, .host = host}).scan(policy);
  }

  archive::Artifact artifact;
  policy::Policy policy = policy::load("bundled");
  std::shared_ptr<MemoryHost> host = std::make_shared<MemoryHost>();
};

inline Strings vendored_paths(const scan::Graph& graph) {
  Strings paths;
  for (const scan::Node& node : graph.nodes) {
    if (node.is_vendored()) paths.push_back(node.location.path);
  }
  return paths;
}

}  // namespace rocwheel::testing

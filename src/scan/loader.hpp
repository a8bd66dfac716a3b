#pragma once

// Where each platform's loader looks for a library, and in what order.

#include <memory>

#include "rocwheel/scan/scanner.hpp"
#include "tree.hpp"

namespace rocwheel::scan {

/// A file in a process, with the file whose need brought it in.
struct Loaded {
  NodeId node;
  const Binary* binary;
  Location origin;  ///< The folder that it was found in, with links not resolved.
  const Loaded* parent;
  std::size_t depth;
  std::size_t inherited_search = 0;  ///< Equal for two files that inherit the same folders to search.

  /// The file that the process started with.
  [[nodiscard]] const Loaded* root() const { return parent == nullptr ? this : parent->root(); }
};

struct Place {
  Location folder;
  SearchRule rule;
};

class Loader {
 public:
  Loader() = default;
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  virtual ~Loader() = default;

  [[nodiscard]] virtual std::vector<Place> places(const Loaded& requester, const std::string& name) const = 0;
  /// The form in which two names are compared.
  [[nodiscard]] virtual std::string fold(const std::string& name) const { return name; }
  [[nodiscard]] virtual bool is_system(const std::string& name) const = 0;
  /// The names by which a loaded file is found again, besides those that it was asked for by.
  [[nodiscard]] virtual Strings names_of(const Node& node) const = 0;
  /// Globs for the file names that a stem such as "rocblas" stands for, the likeliest first.
  [[nodiscard]] virtual Strings spell(const std::string& stem) const = 0;
  /// Whether `name` has the form of a library's file name on this platform.
  [[nodiscard]] virtual bool is_library_name(const std::string& name) const = 0;
  /// Whether this machine can have the platform's own libraries to look at.
  [[nodiscard]] virtual bool finds_system_libraries() const { return true; }
  /// Whether every library that comes from a folder is also looked for in that folder.
  [[nodiscard]] virtual bool searches_beside_any_library() const { return false; }
  /// Whether a library anywhere in the artifact can be reached, through folders that Python code adds.
  [[nodiscard]] virtual bool reaches_whole_artifact(const Loaded& /*requester*/) const { return false; }
};

/// ROCm's folders, by how strongly the user pointed at them.
struct RocmFolders {
  std::vector<Place> chosen;  ///< --rocm-path and the environment: ahead of the system's folders.
  std::vector<Place> usual;   ///< After them.
};

std::unique_ptr<Loader> make_linux_loader(const Host& host, const Graph& graph, const Options& options,
                                          RocmFolders rocm);
std::unique_ptr<Loader> make_windows_loader(const Host& host, const Options& options, RocmFolders rocm);

std::vector<Place> host_places(const Strings& folders, SearchRule rule);

}  // namespace rocwheel::scan

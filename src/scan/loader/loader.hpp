#pragma once

// Where each platform's loader looks for a library, and in what order.

#include <memory>

#include "scan/scanner.hpp"
#include "scan/tree.hpp"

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
  [[nodiscard]] virtual bool ignores_case() const { return false; }
  /// The form in which two names are compared.
  [[nodiscard]] std::string fold(const std::string& name) const {
    return ignores_case() ? io::lower(name) : name;
  }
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

/// For each name, its paths in the order that the loader tries them.
using LoaderCache = std::map<std::string, Strings>;

/// Reads ld.so.cache. Entries that are tuned for one kind of CPU are left out, since a wheel must run on
/// all. A damaged cache is, as for the loader, an empty one.
LoaderCache parse_loader_cache(std::string_view bytes);

// The programs that may open an application's plug-in. Windows looks for a plug-in's imports beside the
// program, and beside the plug-in only if the program asks for that.

/// It stands for all the programs of its folder that can open a DLL.
struct DllHost {
  NodeId program;
  DllOpening opening;
};

std::vector<DllHost> list_dll_hosts(const Graph& graph);
/// The one in the plug-in's own folder, if there is one, and else all.
std::vector<DllHost> choose_hosts(const Graph& graph, std::vector<DllHost> hosts, const Node& plug_in);

}  // namespace rocwheel::scan

#pragma once

// Who needs whom, where each library was found, and what the policy says of it.

#include <memory>
#include <ranges>
#include <set>

#include "io/path.hpp"
#include "policy/policy.hpp"
#include "scan/binary.hpp"
#include "scan/rocm/installs.hpp"

namespace rocwheel::scan {

enum class Space : std::uint8_t {
  artifact,  ///< The path is where the member is installed; see archive::Artifact::installed_path.
  stash,     ///< Among the files that an earlier repair vendored.
  host,
};

struct Location {
  Space space = Space::host;
  std::string path;
  auto operator<=>(const Location&) const = default;
};

using NodeId = std::size_t;

/// The rule by which a library was found.
enum class SearchRule : std::uint8_t {
  none,
  already_loaded,
  explicit_path,
  rpath,
  inherited_rpath,
  library_path,
  runpath,
  loader_cache,
  default_folder,
  module_folder,  ///< Windows: beside the module or program that started the load.
  program_path,   ///< Windows: PATH.
  // The rest are rocwheel's additions to the loader's rules.
  added_path,
  only_paths,
  rocm_path,
  rocm_from_environment,
  rocm_in_usual_place,
  earlier_repair,
  beside_requester,
  beside_library,
  in_artifact,
  installed_distribution,
};

std::string_view to_string(SearchRule rule);

struct Edge {
  Need need;
  policy::Decision decision;
  bool required = true;
  std::string purpose = {};
  std::optional<NodeId> target = {};
  Strings searched = {};      ///< If it was not found: every place that was tried.
  std::string shadowed = {};  ///< Another copy, which the file's own RUNPATH names.
  std::string rival = {};     ///< Another file, which it binds to when loaded from another root.
  bool out_of_reach = false;  ///< The artifact holds it, but no search path leads there.
  SearchRule found_by = SearchRule::none;
};

struct DataFile {
  std::string path;    ///< From the library's folder, as it is vendored.
  std::string member;  ///< If the artifact holds it.
  io::SourcePtr content;
  gpu::Targets targets;
  bool executable = false;
  bool is_binary = false;  ///< The user added it, and a node stands for it.
};

struct DataSet {
  std::string name;
  bool required = false;
  bool fallback = false;
  std::vector<DataFile> files = {};  ///< None if it was not found.
  Strings searched = {};
  bool may_be_absent = false;  ///< Some installs lack it too, and work.
  bool is_headers = false;
  std::string fixed_path =
      {};               ///< Where the library reads it on the user's machine, since no copy can be shipped.
  Strings broken = {};  ///< What is in its folders, and is neither a file nor a folder.
  /// The library finds the set only if this variable holds `value`, in which "{}" is the library's folder.
  std::string variable = {}, value = {};
};

/// What the policy says of device code that no binary registers.
enum class Necessity : std::uint8_t { unstated, required, optional };

enum class PythonOpener : std::uint8_t { none, ctypes, cffi };

struct Node {
  NodeId id = 0;       ///< Its place among the graph's nodes.
  Location location;   ///< With links resolved.
  std::string member;  ///< Its path in the archive, if the artifact or the stash holds it.
  std::string name;    ///< What it was first asked for as.
  std::shared_ptr<const Binary> binary;
  policy::Decision decision;
  std::vector<Edge> edges;
  Strings mentions;  ///< ROCm libraries that it may open at run time, and that nothing here brings along.
  std::vector<DataSet> data;
  std::optional<Install> install;
  Strings copies;              ///< Other members with the same content, which stand for links to this one.
  std::string companion_path;  ///< For a companion: its fixed place, from the vendored libraries' folder.
  std::string module;          ///< For an extension module: its dotted name.
  bool is_root = false;
  bool shipped = false;      ///< It is in the artifact, or is to be vendored.
  bool dispensable = false;  ///< All that need it can do without it on a GPU that it has no code for.
  std::optional<std::size_t> back_end = {};  ///< Among the graph's, if it is loaded only as part of one.
  std::map<gpu::Target, std::uint64_t> embedded_code = {};  ///< As its binary's, if it is the project's own.
  Necessity necessity =
      Necessity::unstated;  ///< Of that code, or of itself if it is one of a binary for each GPU.

  bool calls_dlopen = false;  ///< And so may ask for a vendored library under one of its usual names.
  PythonOpener python_opener = PythonOpener::none;  ///< What a Python file that names it would open it with.
  bool iterates_loaded_files = false;               ///< Known only if it `seeks_own_name`.
  Strings destinations = {};                        ///< For a binary that the user adds as data.
  bool lacks_exports = false;                       ///< It is shaken, and so must not answer to a usual name.

  [[nodiscard]] bool is_own() const { return location.space == Space::artifact; }
  [[nodiscard]] bool is_vendored() const { return shipped && !is_own(); }
  [[nodiscard]] bool is_module() const { return !module.empty(); }
  [[nodiscard]] bool is_from_pip() const { return install && install->layout == "pip"; }
  /// A tiny library that only gives another of the same stem a second name.
  [[nodiscard]] bool is_forwarder() const {
    return binary->needs.size() == 1 && policy::stem_of(binary->needs[0].name) == policy::stem_of(name);
  }
  /// The name that others link it by.
  [[nodiscard]] const std::string& usual_name() const {
    return io::is_plain_name(binary->soname) ? binary->soname : name;
  }
  /// It is vendored under a hashed name, though its copies find their files by the name of a loaded one.
  [[nodiscard]] bool seeks_own_name() const {
    return !is_own() && binary->format == Format::elf && decision.naming == policy::Naming::hash &&
           decision.library != nullptr && !decision.library->seeks.empty();
  }
  /// The files of all its data sets.
  [[nodiscard]] auto data_files() const {
    return data | std::views::transform(&DataSet::files) | std::views::join;
  }
  /// Its member's path, or else its library name.
  [[nodiscard]] const std::string& label() const { return is_own() ? member : name; }
};

/// A bare code object or bundle in the artifact that belongs to no known library.
struct DeviceFile {
  std::string member;
  std::uint64_t size = 0;
  gpu::Targets targets;
  unsigned version = 0;
  io::SourcePtr plain = {};  ///< Its content, unpacked if the file is zstd or gzip.
  bool is_loadable = false;  ///< By the runtime, as opposed to the compiler.
  Necessity necessity = Necessity::unstated;
};

/// One of several builds of the same interface, of which the artifact opens one at run time.
struct BackEnd {
  enum class Vendor : std::uint8_t { none, rocm, cuda, other };  ///< Whose GPU stack it needs.

  std::vector<NodeId> roots = {};
  std::vector<NodeId> nodes = {};  ///< The roots, and the artifact's own binaries that only back ends need.
  Vendor vendor = Vendor::none;
  io::Version release = {};

  /// Another vendor's is shipped as it is, and nothing is asked of it.
  [[nodiscard]] bool is_left_alone() const { return vendor == Vendor::cuda || vendor == Vendor::other; }
};

/// What the artifact itself says of the ROCm that it was built for, or holds.
struct ReleaseClaim {
  io::Version release = {};
  std::string evidence = {};  ///< For a person.
};

struct Graph {
  Format format = Format::elf;
  std::string architecture;  ///< "" if the artifact has no binaries.
  std::string libc;
  std::vector<Node> nodes;
  std::vector<Edge> included;  ///< What the user added. A `required` one must answer to its name.
  std::vector<DeviceFile> device_files;
  Strings cuda_files;
  std::vector<std::pair<std::string, std::string>> foreign;  ///< Members for another machine, and which.
  std::vector<std::pair<std::string, std::string>> damaged;  ///< Members that cannot be read, and why.
  /// The release of the ROCm that was found; just a major if only the libraries' names tell.
  io::Version release;

  ReleaseClaim built_for = {};
  Strings requirements = {};  ///< A wheel's Requires-Dist lines.
  /// The file beside which the vendored libraries go, because other packages look for them there.
  std::optional<NodeId> lender = {};
  Strings damaged_binaries = {};  ///< Those of `damaged` that are programs or libraries of its own platform.
  std::vector<std::pair<std::string, std::string>> unreadable = {};  ///< Members that do not unpack, and why.
  /// Those that every Python has loaded; nothing if this machine lacks them. None for an artifact with no
  /// Python.
  std::optional<std::vector<std::shared_ptr<const Binary>>> interpreter_libraries =
      std::vector<std::shared_ptr<const Binary>>{};
  std::vector<DataSet> added_data = {};  ///< What the user added. Each file's path is its destination.
  std::vector<BackEnd> back_ends = {};
  ReleaseClaim compiled_by = {};  ///< A hint for people. The compiler need not be from the runtime's release.

  [[nodiscard]] const Node* target_of(const Edge& edge) const {
    return edge.target ? &nodes[*edge.target] : nullptr;
  }
  [[nodiscard]] bool is_windows() const { return format == Format::pe; }
  [[nodiscard]] bool is_left_alone(const Node& node) const {
    return node.back_end && back_ends[*node.back_end].is_left_alone();
  }
  /// Whether the edge ends at a file that the output holds.
  [[nodiscard]] bool ships(const Edge& edge) const;
  /// Whether one of its own edges ends at a vendored file.
  [[nodiscard]] bool links_vendored(const Node& node) const;
  /// The name under which a library that stays outside is to be needed: never a path of the build machine.
  [[nodiscard]] std::string outside_name(const Edge& edge) const;
  /// Calls `visit(node, edge)` for the edges that leave shipped files.
  void for_each_shipped_edge(const std::function<void(const Node&, const Edge&)>& visit) const;
  [[nodiscard]] bool has_shipped_edge(const std::function<bool(const Edge&)>& test) const;
  /// `start` and all that it reaches through edges that `follow` accepts, dependencies first.
  [[nodiscard]] std::vector<NodeId> closure(NodeId start,
                                            const std::function<bool(const Edge&)>& follow) const;
  /// The same through the edges that end at a file which the output holds.
  [[nodiscard]] std::vector<NodeId> shipped_closure(NodeId start) const {
    return closure(start, std::bind_front(&Graph::ships, this));
  }
  /// `starts` and all that they reach through edges that `follow` accepts.
  [[nodiscard]] std::set<NodeId> reach(std::vector<NodeId> starts,
                                       const std::function<bool(const Edge&)>& follow) const;
  /// The same through the edges that end at a file which the output holds.
  [[nodiscard]] std::set<NodeId> shipped_from(std::vector<NodeId> starts) const {
    return reach(std::move(starts), std::bind_front(&Graph::ships, this));
  }
  [[nodiscard]] std::vector<NodeId> ids_where(const std::function<bool(const Node&)>& holds) const {
    return list_where(nodes, holds, &Node::id);
  }
  [[nodiscard]] bool has_modules() const { return std::ranges::any_of(nodes, &Node::is_module); }
  [[nodiscard]] bool vendors_anything() const { return std::ranges::any_of(nodes, &Node::is_vendored); }
};

/// Marks the files that the output holds: the artifact's own, and all that they reach through libraries which
/// the policy vendors. Each other file stays with its provider or with the system. It does no I/O.
Graph select(Graph graph);
/// The nodes that `select` would mark.
std::set<NodeId> list_shipped(const Graph& graph);

/// The HIP majors that a library's name goes with; none if its name does not tell.
std::vector<unsigned> majors_of(const policy::Library& library, const std::string& name);

/// The platform's dynamic loader, if the program names one that users do not have; else "".
std::string find_standard_loader(const Graph& graph, const policy::Policy& policy, const Binary& program);

/// Whether every library that a repair would vendor was found.
bool has_all_to_vendor(const Graph& graph);
/// Whether a shipped file has AMD's device code, or needs one of ROCm's libraries.
bool uses_rocm(const Graph& graph, const policy::Policy& policy);
/// The same, or it only names such a library, which it may then open.
bool may_use_rocm(const Graph& graph, const policy::Policy& policy);

}  // namespace rocwheel::scan

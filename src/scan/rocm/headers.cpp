// A kernel's includes lead from ROCm's headers into clang's, the C++ library's and the C library's. The last
// lie among all the machine's other headers, so the set to ship is found by following #include lines.
// Conditions are not evaluated: a header that might be included is taken if it exists.

#include <deque>
#include <set>

#include "policy/releases.hpp"
#include "scan/rocm/neighbours.hpp"

namespace rocwheel::scan {
namespace {

/// The names in a header's #include and #include_next lines.
Strings list_includes(std::string_view text) {
  Strings names;
  for (std::size_t at = text.find("include"); at != std::string_view::npos;
       at = text.find("include", at + 1)) {
    const std::size_t hash = at == 0 ? std::string_view::npos : text.find_last_not_of(" \t", at - 1);
    if (hash == std::string_view::npos || text[hash] != '#') continue;
    const std::size_t open = text.find_first_of("<\"\n", at);
    if (open == std::string_view::npos || text[open] == '\n') continue;
    names.emplace_back(text.substr(open + 1, text.find_first_of(">\"\n", open + 1) - open - 1));
  }
  return names;
}

class HeaderCollector {
 public:
  explicit HeaderCollector(const Tree& tree) : tree_(tree) {}

  /// Returns its number. Earlier sources of one destination win.
  std::size_t add_source(const std::string& folder, const std::string& destination) {
    sources_.push_back({folder, destination});
    return sources_.size() - 1;
  }

  void take(std::size_t source, const std::string& written_name) {
    const std::string name = io::normal_path(written_name);
    if (name.empty() || !io::is_within("", name) || !tried_.emplace(source, name).second) return;
    const std::string path = io::join_path(sources_[source].folder, name);
    const std::string place = io::join_path(sources_[source].destination, name);
    // A wheel cannot hold two names that differ only by case.
    if (!tree_.host().is_file(path) || !places_.insert(io::lower(place)).second) return;
    files_[sources_[source].destination].push_back({.path = place, .content = tree_.host().open_file(path)});
    pending_.emplace_back(source, name);
  }

  /// By destination.
  std::map<std::string, std::vector<DataFile>> finish() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto [source, name] = pending_.front();
      const std::string text = tree_.host().read_if_present(io::join_path(sources_[source].folder, name));
      for (const std::string& included : list_includes(text)) {
        take(source, io::join_path(io::parent_of(name), included));
        for (std::size_t other = 0; other < sources_.size(); ++other) take(other, included);
      }
    }
    for (auto& [destination, files] : files_) std::ranges::sort(files, {}, &DataFile::path);
    return std::move(files_);
  }

 private:
  struct Source {
    std::string folder, destination;
  };

  const Tree& tree_;
  std::vector<Source> sources_;
  std::set<std::pair<std::size_t, std::string>> tried_;
  std::set<std::string> places_;
  std::deque<std::pair<std::size_t, std::string>> pending_;
  std::map<std::string, std::vector<DataFile>> files_;
};

/// The last version in a path, as in /usr/lib/llvm-15/lib/clang/15.0.6/include.
io::Version version_in(const std::string& path) {
  io::Version last;
  for (const std::string& step : io::words(path, "/")) {
    if (io::Version version = io::parse_version(step); !version.empty()) last = std::move(version);
  }
  return last;
}

/// The major of the LLVM that comgr links; 0 if it has its own inside.
unsigned llvm_major(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!node.decision.has_role(policy::role::kComgr)) continue;
    for (const Need& need : node.binary->needs) {
      if (!policy::stem_of(need.name).starts_with("llvm")) continue;
      const std::size_t in_stem = policy::stem_of(need.name).find('-');
      const io::Version version =
          io::parse_version(in_stem != std::string::npos ? policy::stem_of(need.name).substr(in_stem + 1)
                                                         : need.name.substr(need.name.find(".so.") + 4));
      if (!version.empty()) return version[0];
    }
  }
  return 0;
}

/// "" if the pattern matches none.
std::string choose_folder(const ScanContext& context, const Graph& graph, const std::string& root,
                          const std::string& pattern) {
  constexpr std::string_view kRoot = "{rocm}/";
  const bool in_rocm = pattern.starts_with(kRoot);
  if (!in_rocm && graph.is_windows()) return "";
  Strings folders = context.tree.host().expand_glob(in_rocm ? root : context.options.sysroot + "/",
                                                    pattern.substr(in_rocm ? kRoot.size() : 1));
  // Cross compilers bring folders for other machines.
  std::erase_if(folders, [&](const std::string& folder) {
    return !in_rocm && io::contains(folder, "-linux") && !io::contains(folder, graph.architecture);
  });
  const auto rank = [&](const std::string& folder) {
    const io::Version version = version_in(folder);
    return std::pair(in_rocm && !version.empty() && version[0] == llvm_major(graph), version);
  };
  return folders.empty() ? "" : std::ranges::max(folders, {}, rank);
}

std::string root_of(const Tree& tree, const Node& compiler) {
  if (!compiler.install) return io::parent_of(io::parent_of(compiler.location.path));
  const Strings packages = tree.host().expand_glob(compiler.install->root, policy::releases().pip_folders[0]);
  return packages.empty() ? compiler.install->root : packages[0];
}

/// The way from the compiler to the headers' folders. A lender's own include/ is what other packages build
/// with.
std::string way_to_headers(const ScanContext& context, const Graph& graph, const Node& compiler) {
  const std::string apart = "../share/hiprtc/";
  if (compiler.location.space == Space::host) return graph.lender ? apart : "../";
  const bool is_apart = !find_vendored_folder(context.tree, compiler, io::normal_path(apart)).files.empty();
  const bool is_beside_lender =
      graph.lender && folder_of(graph.nodes[*graph.lender].location) == folder_of(compiler.location);
  return is_apart || is_beside_lender ? apart : "../";
}

std::map<std::string, std::vector<DataFile>> collect_from_host(const ScanContext& context, const Graph& graph,
                                                               const Node& compiler,
                                                               const Strings& rocm_folders) {
  const Tree& tree = context.tree;
  HeaderCollector collector(tree);
  for (const policy::Releases::HeaderFolder& entry : policy::releases().headers) {
    for (const std::string& pattern : entry.from) {
      const std::string folder = choose_folder(context, graph, root_of(tree, compiler), pattern);
      if (folder.empty()) continue;
      const std::size_t source =
          collector.add_source(folder, way_to_headers(context, graph, compiler) + entry.folder);
      for (const std::string& glob : entry.start) {
        for (const std::string& path : tree.host().expand_glob(folder, glob))
          collector.take(source, io::relative_path(folder, path));
      }
      // Another ROCm's headers, in /usr/include, must not be mixed in.
      if (!entry.holds_rocm || pattern != entry.from[0]) continue;
      for (const std::string& name : rocm_folders) {
        for (const std::string& path : tree.walk({Space::host, io::join_path(folder, name)}))
          collector.take(source, io::join_path(name, path));
      }
    }
  }
  return collector.finish();
}

/// hiprtc, or else the runtime, which once held it. Null if neither is shipped.
Node* find_compiler(Graph& graph, const std::set<NodeId>& shipped) {
  for (const std::string_view role : {policy::role::kHipCompiler, policy::role::kHipRuntime}) {
    for (const NodeId id : shipped) {
      Node& node = graph.nodes[id];
      if (node.decision.has_role(role) && !node.is_forwarder()) return &node;
    }
  }
  return nullptr;
}

std::string search_options(const std::string& way) {
  Strings options;
  for (const policy::Releases::HeaderFolder& entry : policy::releases().headers)
    options.push_back("-isystem" + io::join_path("{}/" + way + entry.folder, entry.search));
  return io::join(options, " ");
}

}  // namespace

void find_headers(const ScanContext& context, Graph& graph) {
  const std::set<NodeId> shipped = list_shipped(graph);
  Node* compiler = find_compiler(graph, shipped);
  if (compiler == nullptr) return;
  Strings rocm_folders = context.policy.header_folders;
  bool needed = !rocm_folders.empty();
  for (const NodeId id : shipped) {
    const policy::Library* library = graph.nodes[id].decision.library;
    if (library == nullptr) continue;
    append(rocm_folders, library->headers);
    needed = needed || library->needs_headers;
  }
  if (!compiler->is_own() && !context.policy.headers.value_or(needed)) return;

  const std::string way = way_to_headers(context, graph, *compiler);
  const bool from_host = compiler->location.space == Space::host;
  std::map<std::string, std::vector<DataFile>> files;
  if (from_host) files = collect_from_host(context, graph, *compiler, rocm_folders);
  for (const policy::Releases::HeaderFolder& entry : policy::releases().headers) {
    if (entry.from.empty()) continue;
    const std::string name = way + entry.folder;
    DataSet set = from_host ? DataSet{.name = name, .files = files[name]}
                            : find_vendored_folder(context.tree, *compiler, name);
    set.is_headers = true;
    set.required = entry.holds_rocm && context.policy.headers.value_or(false);
    const std::string& variable = compiler->decision.library->options_variable;
    if (entry.holds_rocm && !set.files.empty() && !variable.empty() &&
        !find_strings(*compiler->binary, variable).empty()) {
      set.variable = variable;
      set.value = search_options(way);
    }
    if (set.required || !set.files.empty()) compiler->data.push_back(std::move(set));
  }
}

}  // namespace rocwheel::scan

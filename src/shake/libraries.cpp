#include "shake/libraries.hpp"

#include "io/hash.hpp"
#include "io/log.hpp"
#include "scan/python/openers.hpp"
#include "shake/analysis/names.hpp"

namespace rocwheel::shake {
namespace {

using policy::ShakingFacts;
using Role = Library::Role;
using Indices = std::set<std::size_t>;
using namespace std::string_view_literals;

constexpr std::size_t kLongestStem = 256;

const ShakingFacts& facts() {
  static const ShakingFacts read = policy::read_shaking_facts(facts_text());
  return read;
}

/// A release that is not known in full meets no rule.
bool was_confirmed(const ShakingFacts::Rule& rule, const std::string& name, const io::Version& release) {
  return has(rule.releases, io::format_version(release, 2)) && io::matches_glob(rule.build, name);
}

void add_exceptions(const Exceptions& more, Exceptions& all) {
  all.is_inert |= more.is_inert;
  all.is_passive |= more.is_passive;
  all.has_idle_strings |= more.has_idle_strings;
  all.has_plain_vtables |= more.has_plain_vtables;
  all.has_lazy_maps |= more.has_lazy_maps;
  append(all.private_exports, more.private_exports);
  append(all.skipped, more.skipped);
  append(all.not_skipped, more.not_skipped);
  append(all.never_called, more.never_called);
  append(all.blobs, more.blobs);
}

/// The name of a library that is left outside and that this machine lacks, if there is one. The platform's
/// own libraries use nothing of ours, and another vendor's back end never shares a process with ROCm's.
std::optional<std::string> find_unreadable(const scan::Graph& graph) {
  for (const scan::Node& node : graph.nodes) {
    if (graph.is_left_alone(node)) continue;
    for (const scan::Edge& edge : node.edges) {
      const bool is_platforms =
          edge.decision.action == policy::Action::system || edge.decision.action == policy::Action::drop;
      if (!edge.target && edge.need.link == scan::Link::needed && !is_platforms) return edge.need.name;
    }
  }
  return std::nullopt;
}

class Lister {
 public:
  explicit Lister(const Request& request) : request_(request) {}

  Libraries finish() {
    for (const Input& input : request_.inputs) add_nodes(input);
    for (std::size_t i = 0; i < request_.inputs.size(); ++i)
      add_edges(request_.inputs[i].graph, result_.of_node[i]);
    find_private_use();
    share_what_is_shared();
    for (std::size_t i = 0; i < request_.inputs.size(); ++i)
      add_strangers(request_.inputs[i], result_.of_node[i]);
    for (std::size_t index = 0; index < all_.size(); ++index) result_.rulings.push_back(apply_facts(index));
    result_.problem.script_words = list_script_words(request_.inputs);
    return std::move(result_);
  }

 private:
  struct Known {
    std::string stem;
    io::Version release;
    bool is_rocm = false, is_own = false, is_companion = false;
    bool is_used_privately = false;  ///< Only through the facts' `private_to`.
  };

  [[nodiscard]] std::string identify(const scan::Node& node) const {
    if (node.location.space == scan::Space::host)
      return (node.shipped ? "shipped " : "system ") + node.location.path;
    if (node.is_own() || request_.inputs.size() == 1) return std::to_string(all_.size());
    return io::fingerprint(*node.binary->source, request_.jobs);
  }

  void add_nodes(const Input& input) {
    std::vector<std::size_t>& indices = result_.of_node.emplace_back();
    for (const scan::Node& node : input.graph.nodes) {
      const auto [known, is_new] = index_of_.try_emplace(identify(node), all_.size());
      indices.push_back(known->second);
      if (!is_new) continue;
      Library& library = all_.emplace_back(Library{node.label(), node.binary->source});
      known_.push_back({.stem = policy::stem_of(node.name),
                        .release = input.graph.release,
                        .is_rocm = input.policy.is_rocm(node.name),
                        .is_own = node.is_own(),
                        .is_companion = !node.companion_path.empty()});
      if (!node.shipped) library.role = Role::outside;
      if (node.is_own()) keep_whole(library, "the artifact's own code");
      if (!node.is_vendored()) continue;
      library.kept = request_.kept_symbols;
      if (node.decision.naming == policy::Naming::keep)
        library.keeps_exports = "it keeps its name, so others may use it";
    }
  }

  static void keep_whole(Library& library, std::string why) {
    library.role = Role::whole;
    library.why_whole = std::move(why);
    library.is_root = true;
  }

  static void keep_interface(Library& library, std::string why) {
    library.keeps_exports = std::move(why);
    library.is_root = true;
  }

  void add_edges(const scan::Graph& graph, const std::vector<std::size_t>& indices) {
    for (const scan::Node& node : graph.nodes) {
      Library& library = all_[indices[node.id]];
      for (const scan::Edge& edge : node.edges) {
        if (!edge.target || edge.decision.action == policy::Action::drop) continue;
        const scan::Link link = edge.need.link;
        if (link != scan::Link::needed && !graph.ships(edge)) continue;
        auto& list = link == scan::Link::needed   ? library.needs
                     : link == scan::Link::dlopen ? library.opens
                                                  : library.companions;
        add_once(list, indices[*edge.target]);
      }
    }
    for (const scan::Edge& edge : graph.included) {
      if (edge.target && graph.nodes[*edge.target].is_vendored())
        keep_whole(all_[indices[*edge.target]], "it is included");
    }
    add_usual_names(graph, indices);
  }

  /// A library that has been opened under its usual name is what every other package gets for that name.
  void add_usual_names(const scan::Graph& graph, const std::vector<std::size_t>& indices) {
    const auto share = [&](scan::NodeId id, const std::string& opener) {
      keep_interface(all_[indices[id]], opener + " may open it under its usual name");
    };
    std::map<std::string, scan::NodeId> parts;
    for (const scan::Node& node : graph.nodes) {
      const scan::NodeId id = node.id;
      if (!node.is_vendored() || node.decision.naming == policy::Naming::keep ||
          scan::list_usual_names(graph, id).empty())
        continue;
      if (node.python_opener != scan::PythonOpener::none) share(id, "Python code");
      for (const std::string_view end : {"\0"sv, ".so"sv, "%"sv})
        parts[policy::stem_of(node.name).append(end)] = id;
    }
    for (const scan::Node& opener : graph.nodes) {
      if (!opener.calls_dlopen) continue;
      for_each_data_block(elf::File(opener.binary->source), conventions(), kLongestStem,
                          [&](std::string_view block) {
                            const std::string text = io::lower(block);
                            for (const auto& [part, id] : parts) {
                              if (io::contains(text, part)) share(id, opener.label());
                            }
                          });
    }
  }

  /// `start` and what it links. With `stop`, also what it opens, and nothing beyond a library of that stem.
  [[nodiscard]] Indices close(const Indices& start, const std::optional<std::string>& stop = {}) const {
    Indices reached = start;
    for (std::vector<std::size_t> pending(start.begin(), start.end()); !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      if (known_[index].stem == stop) continue;
      std::vector<std::size_t> next = all_[index].needs;
      if (stop) {
        append(next, all_[index].opens);
        append(next, all_[index].companions);
      }
      std::ranges::copy_if(next, std::back_inserter(pending),
                           [&](std::size_t other) { return reached.insert(other).second; });
    }
    return reached;
  }

  void find_private_use() {
    Indices roots, gates;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      if (all_[index].is_root) roots.insert(index);
      if (known_[index].stem == facts().private_to) gates.insert(index);
    }
    const Indices used_openly = close(roots, facts().private_to);
    for (const std::size_t index : close(gates))
      known_[index].is_used_privately = !used_openly.contains(index);
  }

  /// Code that we cannot read may call what the artifact does not.
  void add_strangers(const Input& input, const std::vector<std::size_t>& indices) {
    const std::vector<scan::Node>& nodes = input.graph.nodes;
    const auto is_artifacts = [](const scan::Node& node) {
      return node.is_own() || !node.destinations.empty();
    };
    const auto is_program = [&](const scan::Node& node) {
      return is_artifacts(node) && node.binary->is_program;
    };
    const auto opens_libraries = [&](const scan::Node& node) {
      return is_artifacts(node) && scan::imports_any(*node.binary, conventions().opens_library);
    };
    // What a program links is global in its process, so a plug-in from outside binds to that before its own
    // copy.
    const scan::Node* opener =
        std::ranges::any_of(nodes, is_program) ? find_where(nodes, opens_libraries) : nullptr;
    const std::optional<std::string> unreadable = find_unreadable(input.graph);
    for (const std::size_t index : indices) {
      if (all_[index].role != Role::shaken || known_[index].is_used_privately) continue;
      if (unreadable) {
        keep_interface(all_[index],
                       *unreadable + " is left outside and cannot be read, so it may use anything");
      } else if (opener != nullptr && io::matches_any(facts().also_shaken, known_[index].stem)) {
        keep_interface(all_[index], opener->label() + " may load plug-ins that use it");
      }
    }
  }

  /// Another package that gets one of our libraries by its name also gets what that links, and may bind to
  /// those before its own copies.
  void share_what_is_shared() {
    std::vector<std::size_t> shared;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      const bool is_included = all_[index].is_root && !known_[index].is_own;
      if (is_included || all_[index].keeps_exports) shared.push_back(index);
    }
    for (const Library& library : all_) append(shared, library.opens);
    for (const std::size_t index : shared) {
      for (const std::size_t linked : close({index})) {
        const bool is_private = known_[linked].is_used_privately &&
                                io::matches_any(facts().private_libraries, known_[linked].stem);
        if (linked != index && !all_[linked].keeps_exports && !is_private)
          all_[linked].keeps_exports = "others may use it through " + all_[index].name;
      }
    }
  }

  Ruling apply_facts(std::size_t index) {
    Library& library = all_[index];
    const Known& known = known_[index];
    Ruling ruling{.is_private = known.is_used_privately};
    if (library.role != Role::shaken) return ruling;
    if (!known.is_rocm && !known.is_used_privately && !io::matches_any(facts().also_shaken, known.stem)) {
      keep_whole(library, "it is not ROCm's");
      library.is_root = !known.is_companion;  // That goes with its library.
      return ruling;
    }
    if (facts().checked.contains(known.stem)) library.checked = facts().checked.at(known.stem);
    for (const ShakingFacts::Rule& rule : facts().rules) {
      if (!io::matches_any(rule.libraries, known.stem)) continue;
      if (rule.needs_private_use && !known.is_used_privately) continue;
      if (!was_confirmed(rule, library.name, known.release)) {
        ruling.rules_off.push_back(rule.name);
        continue;
      }
      add_exceptions(rule.exceptions, library.exceptions);
      if (!rule.typed_data.files.empty()) ruling.typed_data = &rule.typed_data;
    }
    library.lists_live_exports = ruling.typed_data != nullptr;
    return ruling;
  }

  const Request& request_;
  Libraries result_;
  std::vector<Library>& all_ = result_.problem.libraries;
  std::vector<Known> known_;
  std::map<std::string, std::size_t> index_of_;
};

}  // namespace

std::string_view facts_text() { return io::content_of(embedded_files(), "shaking.toml"); }

const Conventions& conventions() { return facts().conventions; }

Libraries list_libraries(const Request& request) { return Lister(request).finish(); }

std::set<std::string> list_dead_data(const ShakingFacts::TypedData& rule, const Strings& live_exports,
                                     const Strings& paths) {
  Strings needed;
  for (const std::string& name : live_exports) {
    if (!io::matches_any(rule.entry_points, name)) continue;
    if (io::matches_any(rule.any_type, name)) return {};
    if (io::matches_any(rule.neutral, name)) continue;
    const auto type = std::ranges::find_if(
        rule.types, [&](const auto& each) { return io::matches_any(each.entry_points, name); });
    if (type == rule.types.end()) {
      io::log_detail(
          fmt::format("{} is live and may take any data type, so the files for all of them stay", name));
      return {};
    }
    for (const std::string& glob : type->files) add_once(needed, glob);
  }
  std::set<std::string> dead;
  for (const std::string& path : paths) {
    if (io::matches_any(rule.files, path) && !io::matches_any(needed, path)) dead.insert(path);
  }
  return dead;
}

}  // namespace rocwheel::shake

#include "shake/libraries.hpp"

#include "shake/analysis/names.hpp"
#include "io/hash.hpp"
#include "io/log.hpp"
#include "scan/python/openers.hpp"

namespace rocwheel::shake {
namespace {

using policy::ShakingFacts;
using Indices = std::set<std::size_t>;
using namespace std::string_view_literals;

constexpr std::size_t kLongestStem = 256;

const ShakingFacts& facts() {
  static const ShakingFacts read = policy::read_shaking_facts(facts_text());
  return read;
}

/// A release that is not known in full meets no rule.
bool was_confirmed(const ShakingFacts::Rule& rule, const io::Version& release) {
  return release.size() >= 2 && rule.when.holds(release, false);
}

class Lister {
 public:
  explicit Lister(const Request& request) : request_(request) {}

  Libraries finish() {
    for (const Input& input : request_.inputs) add_nodes(input);
    for (std::size_t i = 0; i < request_.inputs.size(); ++i)
      add_edges(request_.inputs[i], result_.of_node[i]);
    result_.typed_data.resize(all_.size());
    for (std::size_t index = 0; index < all_.size(); ++index) apply_facts(index);
    share_what_is_shared();
    return std::move(result_);
  }

 private:
  struct Known {
    std::string stem;
    io::Version release;
    bool is_rocm = false, is_own = false;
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
      reach::Library& library = all_.emplace_back(reach::Library{.name = node.label(),
                                                                 .source = node.binary->source,
                                                                 .is_root = node.is_own(),
                                                                 .is_system = !node.shipped});
      known_.push_back(
          {policy::stem_of(node.name), input.graph.release, input.policy.is_rocm(node.name), node.is_own()});
      if (node.is_own()) library.stays_whole = "the artifact's own code";
      if (!node.is_vendored()) continue;
      library.kept = request_.kept_symbols;
      if (node.decision.naming == policy::Naming::keep)
        library.keeps_exports = "it keeps its name, so others may use it";
    }
  }

  void add_edges(const Input& input, const std::vector<std::size_t>& indices) {
    const scan::Graph& graph = input.graph;
    for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
      reach::Library& library = all_[indices[id]];
      for (const scan::Edge& edge : graph.nodes[id].edges) {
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
      if (!edge.target || !graph.nodes[*edge.target].is_vendored()) continue;
      all_[indices[*edge.target]].is_root = true;
      all_[indices[*edge.target]].stays_whole = "it is included";
    }
    add_usual_names(graph, indices);
    add_programs(input, indices);
  }

  /// A library that has been opened under its usual name is what every other package gets for that name.
  void add_usual_names(const scan::Graph& graph, const std::vector<std::size_t>& indices) {
    const auto share = [&](scan::NodeId id, const std::string& opener) {
      reach::Library& library = all_[indices[id]];
      library.is_root = true;
      library.keeps_exports = opener + " may open it under its usual name";
    };
    std::map<std::string, scan::NodeId> parts;
    for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
      const scan::Node& node = graph.nodes[id];
      if (!node.is_vendored() || node.decision.naming == policy::Naming::keep ||
          scan::list_usual_names(graph, id).empty())
        continue;
      if (node.python_opener != scan::PythonOpener::none) share(id, "Python code");
      for (const std::string_view end : {"\0"sv, ".so"sv, "%"sv})
        parts[policy::stem_of(node.name).append(end)] = id;
    }
    for (const scan::Node& opener : graph.nodes) {
      if (!opener.calls_dlopen) continue;
      reach::for_each_data_block(elf::File(opener.binary->source), conventions(), kLongestStem,
                                 [&](std::string_view block) {
                                   const std::string text = io::lower(block);
                                   for (const auto& [part, id] : parts) {
                                     if (io::contains(text, part)) share(id, opener.label());
                                   }
                                 });
    }
  }

  /// What a program links is global in its process, so a plug-in that is not in the artifact binds to that
  /// before its own copy. The catalogue knows what ROCm's libraries open, and a process has only one ROCm.
  void add_programs(const Input& input, const std::vector<std::size_t>& indices) {
    Indices programs;
    for (scan::NodeId id = 0; id < input.graph.nodes.size(); ++id) {
      const scan::Node& node = input.graph.nodes[id];
      if ((node.is_own() || !node.destinations.empty()) && node.binary->is_program)
        programs.insert(indices[id]);
    }
    if (programs.empty()) return;
    for (const std::size_t index :
         input.is_wheel ? close(programs) : Indices(indices.begin(), indices.end())) {
      const bool is_catalogued = known_[index].is_rocm || is_private(index);
      all_[index].may_open_unknown = all_[index].is_seen_by_unknown = !is_catalogued;
      if (io::matches_any(facts().used_by_libc, known_[index].stem) && !all_[index].is_system)
        all_[index].keeps_exports = "what libc loads at run time may bind to it";
    }
  }

  [[nodiscard]] bool is_private(std::size_t index) const {
    return io::matches_any(facts().private_libraries, known_[index].stem) &&
           is_only_through(index, facts().private_to);
  }

  /// `start` and what it links. With `stop`, also what it opens, and nothing beyond a library of that stem.
  [[nodiscard]] Indices close(const Indices& start, const std::optional<std::string>& stop = {}) const {
    Indices reached = start;
    for (std::vector<std::size_t> pending(start.begin(), start.end()); !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      if (known_[index].stem == stop) continue;
      std::vector<std::size_t> next = all_[index].needs;
      if (stop) append(next, all_[index].opens);
      if (stop) append(next, all_[index].companions);
      std::ranges::copy_if(next, std::back_inserter(pending),
                           [&](std::size_t other) { return reached.insert(other).second; });
    }
    return reached;
  }

  [[nodiscard]] bool is_only_through(std::size_t index, const std::string& stem) const {
    Indices roots;
    for (std::size_t other = 0; other < all_.size(); ++other) {
      if (all_[other].is_root) roots.insert(other);
    }
    return !close(roots, stem).contains(index);
  }

  void apply_facts(std::size_t index) {
    reach::Library& library = all_[index];
    const Known& known = known_[index];
    if (library.is_system) return;
    library.is_inert = io::matches_any(facts().inert, known.stem);
    if (facts().checked.contains(known.stem)) library.checked = facts().checked.at(known.stem);
    for (const ShakingFacts::Rule& rule : facts().rules) {
      if (!io::matches_any(rule.libraries, known.stem) || !was_confirmed(rule, known.release)) continue;
      if (!rule.only_through.empty() && !is_only_through(index, rule.only_through)) continue;
      library.is_inert = library.is_inert || rule.inert;
      append(library.skipped, rule.skipped);
      append(library.not_skipped, rule.not_skipped);
      append(library.never_called, rule.never_called);
      append(library.private_exports, rule.private_exports);
      append(library.idle_strings, rule.idle_strings);
      for (const ShakingFacts::Blob& blob : rule.blobs) library.blobs.push_back({blob.function, blob.magic});
      if (rule.typed_data.files.empty()) continue;
      result_.typed_data[index] = &rule.typed_data;
      library.lists_live_exports = true;
    }
  }

  /// Another package that gets one of our libraries by its name also gets what that links, and may bind to
  /// those before its own copies.
  void share_what_is_shared() {
    std::vector<std::size_t> shared;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      const bool is_included = all_[index].is_root && !known_[index].is_own;
      if (is_included || !all_[index].keeps_exports.empty()) shared.push_back(index);
    }
    for (const reach::Library& library : all_) append(shared, library.opens);
    for (const std::size_t index : shared) {
      for (const std::size_t linked : close({index})) {
        if (linked == index || !all_[linked].keeps_exports.empty() || is_private(linked)) continue;
        all_[linked].keeps_exports = "others may use it through " + all_[index].name;
      }
    }
  }

  const Request& request_;
  Libraries result_;
  std::vector<reach::Library>& all_ = result_.all;
  std::vector<Known> known_;
  std::map<std::string, std::size_t> index_of_;
};

}  // namespace

std::string_view facts_text() { return io::content_of(embedded_files(), "shaking.toml"); }

reach::Conventions conventions() {
  const ShakingFacts::Conventions& known = facts().conventions;
  return {.opens_unit = known.opens_unit,
          .adds_member = known.adds_member,
          .record_section = known.record_section,
          .payload_section = known.payload_section,
          .record_size = known.record_size,
          .pure = known.pure,
          .harmless = known.harmless,
          .opens_library = known.opens_library,
          .finds_symbol = known.finds_symbol,
          .foreign_sections = known.foreign_sections};
}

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

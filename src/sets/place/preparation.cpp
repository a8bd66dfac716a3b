#include "io/hash.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

/// Files with no edges between them, which is all that preparing needs.
class FileList {
 public:
  scan::NodeId add(const scan::Node& node) {
    // Only on the host does one path mean one file for every input.
    const bool is_shared = node.location.space == scan::Space::host;
    if (is_shared && on_host_.contains(node.location.path)) return on_host_.at(node.location.path);
    const scan::NodeId id = graph_.nodes.size();
    graph_.nodes.push_back({.id = id, .location = node.location, .binary = node.binary, .shipped = true});
    if (is_shared) on_host_[node.location.path] = id;
    return id;
  }

  [[nodiscard]] const scan::Graph& graph() const { return graph_; }

 private:
  scan::Graph graph_;
  std::map<std::string, scan::NodeId> on_host_;
};

/// The main wheel links one name, whichever device wheel is installed, and no other GPU of the set may change
/// it. Another runtime wheel's copy may be pruned in another way, and must not be taken for this one.
void name_alike(const Layout& layout, const std::set<scan::NodeId>& named, unsigned jobs,
                PreparedByDevice& files) {
  for (auto& [id, file] : files[0]) {
    for (const plan::Prepared& device : files) {
      if (file.obstacle.empty()) file.obstacle = device.at(id).obstacle;
    }
    if (layout.devices.empty() || file.host_code.empty() || !named.contains(id)) continue;
    std::string seed = layout.runtime.project;
    for (const io::SourcePtr& code : file.host_code) seed += io::fingerprint(*code, jobs);
    for (plan::Prepared& device : files) device.at(id).shared_seed = io::hex(io::sha256(seed));
  }
}

/// For each input, its files. Its own stay in its main wheel, and so keep the code of all of `settings.gpus`.
/// With add-ons, only its programs do.
std::vector<PreparedByDevice> prepare_all(const RepairInputs& set, const Layout& layout,
                                          const repair::Preparation& settings) {
  const bool has_add_ons = !set[0]->artifact().wheel;
  const auto is_for_all = [&](const scan::Node& node) {
    return has_add_ons ? is_own_program(node) : !goes_with_libraries(node);
  };
  FileList common, apart;
  std::vector<std::map<scan::NodeId, scan::NodeId>> listed_as(set.size());
  for (std::size_t i = 0; i < set.size(); ++i) {
    for (const scan::Node& node : set[i]->graph.nodes) {
      if (node.shipped) listed_as[i][node.id] = (is_for_all(node) ? common : apart).add(node);
    }
  }
  std::vector<gpu::Choices> choices;
  for (const WheelFolder& folder : layout.devices) choices.push_back(folder.device.gpus);
  if (choices.empty()) choices.emplace_back();
  PreparedByDevice apart_files = repair::prepare_each(apart.graph(), settings, choices);
  plan::Prepared common_files = repair::prepare(common.graph(), settings);
  std::vector<PreparedByDevice> results(set.size(), PreparedByDevice(choices.size()));
  for (std::size_t i = 0; i < set.size(); ++i) {
    const std::set<scan::NodeId> named = plan::list_named_by_content(set[i]->graph);
    for (const auto& [id, listed] : listed_as[i]) {
      for (std::size_t device = 0; device < choices.size(); ++device) {
        plan::PreparedFile& file =
            (is_for_all(set[i]->graph.nodes[id]) ? common_files : apart_files[device]).at(listed);
        if (named.contains(id) && file.fingerprint.empty())
          file.name_seed = file.fingerprint = io::fingerprint(*file.content, settings.jobs);
        results[i][device][id] = file;
        // Its data differs between the device wheels, and its name must not.
        if (!set[i]->graph.nodes[id].data.empty()) results[i][device][id].data_seed = layout.runtime.project;
      }
    }
    name_alike(layout, named, settings.jobs, results[i]);
  }
  return results;
}

std::string runtime_name_of(const RepairInput& input) {
  const std::string& named = input.request.runtime_name;
  return io::project_name(named.empty() ? input.artifact().name() + "-rocm" : named);
}

bool share_runtime(const RepairInput& one, const RepairInput& other) {
  const auto key_of = [](const RepairInput& input) {
    return Strings{input.policy->name, runtime_name_of(input), input.graph.architecture,
                   input.graph.libc == "musl" ? "musl" : ""};
  };
  return one.request.split && one.artifact().wheel && other.artifact().wheel && one.reason_to_copy.empty() &&
         other.reason_to_copy.empty() && key_of(one) == key_of(other);
}

void check_fit(const RepairInput& input, const RepairInput& first, const Layout& layout) {
  const archive::Artifact& artifact = input.artifact();
  if (!std::ranges::equal(input.gpus.entries, first.gpus.entries, {}, gpu::names_of, gpu::names_of)) {
    refuse("{} and {} are for different GPUs, and are to share device wheels. Name the GPUs with --gfx",
           first.artifact().path, artifact.path);
  }
  for (const WheelFolder* folder : layout.folders()) {
    if (folder->project == io::project_name(artifact.name()))
      refuse("{}: a wheel of its set would be called {} too. Choose another --runtime-name", artifact.path,
             folder->project);
  }
  if (input.graph.vendors_anything() && !input.policy->python_loader) {
    refuse(
        "{}: a split wheel finds the others through Python, which the policy \"{}\" or --no-python-loader "
        "leaves out. Set python_loader = true, or drop --split",
        artifact.path, input.policy->name);
  }
}

Layout choose_layout(const RepairInputs& set) {
  const RepairInput& first = *set[0];
  Layout layout = make_layout(runtime_name_of(first), list_devices(first.gpus), first.options.libs_suffix);
  if (first.artifact().wheel) {
    for (const RepairInput* input : set) check_fit(*input, first, layout);
  }
  return layout;
}

scan::Compatibility stricter_of(const scan::Compatibility& one, const scan::Compatibility& other) {
  const auto rank = [](const policy::PlatformTag& tag) {
    return std::pair(tag.family == "linux", tag.version);
  };
  return rank(other.tag) > rank(one.tag) ? other : one;
}

/// Of the files that any of the set vendors.
scan::Compatibility assess_shared(const RepairInputs& set) {
  std::optional<scan::Compatibility> shared;
  for (const RepairInput* input : set) {
    scan::Graph graph = input->graph;
    for (scan::Node& node : graph.nodes) node.shipped = node.is_vendored();
    const scan::Compatibility found = scan::assess(graph);
    shared = stricter_of(shared.value_or(found), found);
  }
  return shared.value_or(scan::Compatibility{});
}

/// It depends on the vendored files alone, and not on any main wheel.
Strings choose_shared_platforms(const RepairInput& first, const scan::Compatibility& shared) {
  const plan::Options& options = first.options;
  // A manylinux tag would hide what such files need of the CPU.
  const bool keeps_plain_tag = shared.isa_level != 0 && options.check_isa;
  if ((options.only_platform || keeps_plain_tag) && !options.platform.empty() && !first.graph.is_windows())
    return policy::parse_platform_tag(options.platform).spellings();
  return shared.tag.spellings();
}

}  // namespace

std::vector<RepairInputs> form_sets(const std::deque<RepairInput>& inputs) {
  std::vector<RepairInputs> sets;
  for (const RepairInput& input : inputs) {
    const auto known =
        std::ranges::find_if(sets, [&](const RepairInputs& set) { return share_runtime(*set[0], input); });
    (known != sets.end() ? *known : sets.emplace_back()).push_back(&input);
  }
  return sets;
}

PreparedSet prepare(const RepairInputs& set, const repair::Preparation& settings,
                    const archive::WriteOptions& packing) {
  const RepairInput& first = *set[0];
  const scan::Compatibility shared = assess_shared(set);
  PreparedSet prepared{.layout = choose_layout(set),
                       .platforms = choose_shared_platforms(first, shared),
                       .max_size = first.policy->max_size,
                       .offers_selector = first.request.auto_extra,
                       .edited = std::make_unique<repair::EditedFiles>(),
                       .packer = std::make_unique<Packer>(packing, first.request.inputs.search.limits)};
  std::vector<PreparedByDevice> files = prepare_all(set, prepared.layout, settings);
  for (std::size_t i = 0; i < set.size(); ++i) {
    PreparedInput& added = prepared.inputs.emplace_back(*set[i], std::move(files[i]));
    // It cannot be installed where the runtime wheel cannot, even if that is for another project's sake.
    if (added.graph.vendors_anything()) added.compatibility = stricter_of(added.compatibility, shared);
  }
  return prepared;
}

}  // namespace rocwheel::sets

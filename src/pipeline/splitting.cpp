#include "splitting.hpp"

#include "main_wheel.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::pipeline {
namespace {

std::string runtime_name_of(const Variant& variant) {
  const std::string& named = variant.request.runtime_name;
  return split::project_name(named.empty() ? variant.input.artifact().name() + "-rocm" : named);
}

/// The `--gfx` list, with the GPUs in place of "auto".
std::string list_entries(const Variant& variant) {
  if (io::lower(io::trim(variant.input.gfx())) != "auto") return variant.input.gfx();
  Strings names;
  for (const gpu::Choice& choice : variant.options.gpus) names.push_back(choice.name);
  return io::join(names, ";");
}

std::vector<split::Device> list_devices(const Variants& group) {
  const std::string entries = list_entries(*group[0]);
  for (const auto& variant : group) {
    if (list_entries(*variant) == entries) continue;
    refuse("{} and {} are for different GPUs, and are to share device wheels. Name the GPUs with --gfx",
           group[0]->input.artifact().path, variant->input.artifact().path);
  }
  return split::parse_devices(entries);
}

bool vendors_anything(const Variant& variant) {
  return std::ranges::any_of(variant.graph.nodes, &scan::Node::is_vendored);
}

void check_names(const Variant& variant, const split::Layout& layout) {
  const archive::Artifact& artifact = variant.input.artifact();
  for (const split::Home* home : layout.homes()) {
    if (home->project == split::project_name(artifact.name()))
      refuse("{}: a wheel of its set would be called {} too. Choose another --runtime-name", artifact.path,
             home->project);
  }
  if (vendors_anything(variant) && !variant.policy.python_loader) {
    refuse(
        "{}: a split wheel finds the others through Python, which the policy \"{}\" or --no-python-loader "
        "leaves out. Set python_loader = true, or drop --split",
        artifact.path, variant.policy.name);
  }
}

scan::Compatibility stricter_of(const scan::Compatibility& one, const scan::Compatibility& other) {
  const auto rank = [](const policy::PlatformTag& tag) {
    return std::pair(tag.family == "linux", tag.version);
  };
  return rank(other.tag) > rank(one.tag) ? other : one;
}

/// Of the files that any of the group vendors.
scan::Compatibility assess_shared(const Variants& group) {
  std::optional<scan::Compatibility> shared;
  for (const auto& variant : group) {
    scan::Graph graph = variant->graph;
    for (scan::Node& node : graph.nodes) node.shipped = node.is_vendored();
    const scan::Compatibility found = scan::assess(graph);
    shared = stricter_of(shared.value_or(found), found);
  }
  return shared.value_or(scan::Compatibility{});
}

/// As one wheel that holds the runtime wheel's folder and the first device wheel's.
void plan_whole(Variant& variant, const split::Layout& layout, const split::PreparedByDevice& files,
                const scan::Compatibility& shared) {
  variant.files = split::name_alike(files);
  variant.provenances = trace_provenance(variant);
  scan::Compatibility compatibility = scan::assess(variant.graph);
  if (vendors_anything(variant)) {
    // It cannot be installed where the runtime wheel cannot, even if that is for another project's sake.
    compatibility = stricter_of(compatibility, shared);
    variant.options.libs_folder = layout.runtime.libs_folder();
    variant.options.first_imports = {split::chooser_module(variant.input.artifact().name())};
  }
  if (!layout.devices.empty()) {
    for (const scan::NodeId id : split::find_device_files(variant.graph, files))
      variant.options.folders[id] = layout.devices[0].libs_folder();
  }
  variant.plan = plan_variant(variant, compatibility);
  split::follow_device_libraries(layout, variant.graph, variant.plan);
  split::reach_every_device(layout, variant.plan);
  for (const std::string& warning : split::check_programs(layout, variant.graph, variant.plan))
    io::log_warning(io::printable(variant.input.artifact().path + ": " + warning));
}

/// It depends on the vendored files alone, and not on any main wheel.
Strings choose_shared_platforms(const Variant& first, const scan::Compatibility& shared) {
  const plan::Options& options = first.options;
  // A manylinux tag would hide what such files need of the CPU.
  const bool keeps_plain_tag = shared.isa_level != 0 && options.check_isa;
  if ((options.only_platform || keeps_plain_tag) && !options.platform.empty() && !first.graph.is_windows())
    return policy::parse_platform_tag(options.platform).spellings();
  return shared.tag.spellings();
}

archive::WriteOptions options_to_deflate(const Variant& first, const std::string& name,
                                         const archive::Cache* cache, const api::Diagnostics& diagnostics) {
  archive::WriteOptions options{
      .level = first.request.compression_level, .jobs = first.request.inputs.search.jobs, .cache = cache};
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, name);
  return options;
}

Outputs list_runtime_outputs(const std::shared_ptr<const Variant>& first, const split::Layout& layout,
                             const std::shared_ptr<const split::Stock>& stock,
                             const split::RuntimeWheels& wheels, const std::string& folder) {
  Outputs outputs;
  for (std::size_t i = 0; i < wheels.homes.size(); ++i) {
    for (const split::Companion& companion : wheels.homes[i]) {
      Output output = make_companion_output(first, companion, stock, folder);
      if (!companion.is_part)
        output.summary.role = layout.homes()[i]->is_runtime() ? report::Role::runtime : report::Role::device;
      for (report::Repair::Vendored& library : output.summary.vendored)
        library.from_cache = wheels.ledger.at(library.path).from_cache;
      outputs.push_back(std::move(output));
    }
  }
  return outputs;
}

}  // namespace

void validate_split(const api::RepairRequest& request) {
  if (request.runtime_name.empty()) return;
  if (!request.split) refuse("--runtime-name names a wheel that only --split makes. Add --split, or drop it");
  if (!split::is_project_name(request.runtime_name)) {
    refuse(
        "--runtime-name \"{}\": this is not a project name. Use letters and digits, with \"-\", \"_\" or "
        "\".\" "
        "between them",
        request.runtime_name);
  }
}

std::vector<Variants> group_by_runtime(const Variants& variants) {
  const auto key_of = [](const Variant& variant) {
    return Strings{runtime_name_of(variant), variant.graph.architecture,
                   variant.graph.libc == "musl" ? "musl" : ""};
  };
  std::vector<Variants> groups;
  for (const auto& variant : variants) {
    const auto known =
        std::ranges::find(groups, key_of(*variant), [&](const Variants& group) { return key_of(*group[0]); });
    (known != groups.end() ? *known : groups.emplace_back()).push_back(variant);
  }
  return groups;
}

Outputs split_group(const Variants& group, const std::string& folder, const archive::Cache* cache,
                    const api::Diagnostics& diagnostics) {
  const Variant& first = *group[0];
  const split::Layout layout =
      split::make_layout(runtime_name_of(first), list_devices(group), first.options.libs_suffix);
  std::vector<const scan::Graph*> graphs;
  for (const auto& variant : group) {
    check_names(*variant, layout);
    graphs.push_back(&variant->graph);
  }
  bundle::Preparation preparation = preparation_for(first, cache);
  preparation.earlier_seeds.clear();
  const std::vector<split::PreparedByDevice> files = split::prepare_all(graphs, layout, preparation);

  const scan::Compatibility shared = assess_shared(group);
  std::vector<split::Share> shares;
  for (std::size_t i = 0; i < group.size(); ++i) {
    Variant& variant = *group[i];
    plan_whole(variant, layout, files[i], shared);
    if (!vendors_anything(variant)) continue;
    shares.push_back({.input = variant.input.artifact().path,
                      .graph = variant.graph,
                      .plan = variant.plan,
                      .provenances = variant.provenances,
                      .files = files[i]});
  }
  const archive::WriteOptions deflating =
      options_to_deflate(first, layout.runtime.project, cache, diagnostics);
  split::RuntimeWheels wheels;
  Outputs companions;
  if (!shares.empty()) {
    const auto stock = std::make_shared<const split::Stock>(split::pool(layout, shares));
    wheels = split::make_runtime_wheels(layout, *stock,
                                        {.manifest = start_companion_manifest(first),
                                         .platforms = choose_shared_platforms(first, shared),
                                         .max_size = first.policy.max_size,
                                         .deflating = deflating,
                                         .limits = first.request.inputs.search.limits});
    companions = list_runtime_outputs(group[0], layout, stock, wheels, folder);
  }
  const split::RuntimeWheels none;
  Outputs outputs;
  for (const auto& variant : group) {
    std::ranges::move(make_main_outputs(variant, layout, vendors_anything(*variant) ? wheels : none, folder),
                      std::back_inserter(outputs));
  }
  std::ranges::move(companions, std::back_inserter(outputs));
  return outputs;
}

}  // namespace rocwheel::pipeline

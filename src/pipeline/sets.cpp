#include "sets.hpp"

#include "io/project_name.hpp"
#include "split/preparation.hpp"

namespace rocwheel::pipeline {
namespace {

std::string runtime_name_of(const Subject& subject) {
  const std::string& named = subject.request.runtime_name;
  return io::project_name(named.empty() ? subject.artifact().name() + "-rocm" : named);
}

bool vendors_anything(const Subject& subject) {
  return std::ranges::any_of(subject.graph.nodes, &scan::Node::is_vendored);
}

bool share_runtime(const Subject& one, const Subject& other) {
  const auto key_of = [](const Subject& subject) {
    return Strings{subject.policy->name, runtime_name_of(subject), subject.graph.architecture,
                   subject.graph.libc == "musl" ? "musl" : ""};
  };
  return one.request.split && one.artifact().wheel && other.artifact().wheel && one.reason_to_copy.empty() &&
         other.reason_to_copy.empty() && key_of(one) == key_of(other);
}

void check_fit(const Subject& subject, const Subject& first, const split::Layout& layout) {
  const archive::Artifact& artifact = subject.artifact();
  if (!std::ranges::equal(subject.gpus.entries, first.gpus.entries, {}, gpu::names_of, gpu::names_of)) {
    refuse("{} and {} are for different GPUs, and are to share device wheels. Name the GPUs with --gfx",
           first.artifact().path, artifact.path);
  }
  for (const split::WheelFolder* folder : layout.folders()) {
    if (folder->project == io::project_name(artifact.name()))
      refuse("{}: a wheel of its set would be called {} too. Choose another --runtime-name", artifact.path,
             folder->project);
  }
  if (vendors_anything(subject) && !subject.policy->python_loader) {
    refuse(
        "{}: a split wheel finds the others through Python, which the policy \"{}\" or --no-python-loader "
        "leaves out. Set python_loader = true, or drop --split",
        artifact.path, subject.policy->name);
  }
}

split::Layout choose_layout(const Subjects& set) {
  const Subject& first = *set[0];
  if (!first.request.split) return {};
  split::Layout layout =
      split::make_layout(runtime_name_of(first), split::list_devices(first.gpus), first.options.libs_suffix);
  for (const Subject* subject : first.artifact().wheel ? set : Subjects{}) check_fit(*subject, first, layout);
  return layout;
}

scan::Compatibility stricter_of(const scan::Compatibility& one, const scan::Compatibility& other) {
  const auto rank = [](const policy::PlatformTag& tag) {
    return std::pair(tag.family == "linux", tag.version);
  };
  return rank(other.tag) > rank(one.tag) ? other : one;
}

/// Of the files that any of the set vendors.
scan::Compatibility assess_shared(const Subjects& set) {
  std::optional<scan::Compatibility> shared;
  for (const Subject* subject : set) {
    scan::Graph graph = subject->graph;
    for (scan::Node& node : graph.nodes) node.shipped = node.is_vendored();
    const scan::Compatibility found = scan::assess(graph);
    shared = stricter_of(shared.value_or(found), found);
  }
  return shared.value_or(scan::Compatibility{});
}

/// It depends on the vendored files alone, and not on any main wheel.
Strings choose_shared_platforms(const Subject& first, const scan::Compatibility& shared) {
  const plan::Options& options = first.options;
  // A manylinux tag would hide what such files need of the CPU.
  const bool keeps_plain_tag = shared.isa_level != 0 && options.check_isa;
  if ((options.only_platform || keeps_plain_tag) && !options.platform.empty() && !first.graph.is_windows())
    return policy::parse_platform_tag(options.platform).spellings();
  return shared.tag.spellings();
}

void warn_of_missing_licences(const Subject& subject, const scan::Provenances& provenances) {
  const policy::Code& code = policy::code::kMissingLicence;
  Strings names;
  for (const auto& [id, provenance] : provenances) {
    const scan::Node& node = subject.graph.nodes[id];
    const bool is_covered =
        !provenance.licence_texts.empty() || !node.companion_path.empty();  // As its library is.
    if (subject.policy->silences(code.name, node.name)) continue;
    if (!is_covered) names.push_back(node.name);
    for (const std::string& text : provenance.absent_texts)
      names.push_back(fmt::format("{} ({})", node.name, text));
  }
  if (names.empty()) return;
  io::log_warning(audit::Finding{
      code, names[0], "no licence text was found for " + io::abridge(names, 5),
      "Put each in share/doc/<stem>/ beside the library's lib/ folder, or ship it with --add-data"}
                      .text());
}

scan::Provenances trace_provenance(const Subject& subject) {
  scan::Provenances provenances = scan::trace_provenance(subject.graph);
  for (scan::NodeId id = 0; id < subject.graph.nodes.size(); ++id) {
    const scan::Node& node = subject.graph.nodes[id];
    if (!node.shipped || node.location.space != scan::Space::stash) continue;
    const bundle::Stash::Record* record = subject.input.earlier_record(node);
    provenances[id] = record != nullptr ? record->provenance : scan::Provenance{};
  }
  warn_of_missing_licences(subject, provenances);
  return provenances;
}

std::map<scan::NodeId, std::string> list_earlier_seeds(const Subject& subject) {
  std::map<scan::NodeId, std::string> seeds;
  for (scan::NodeId id = 0; id < subject.graph.nodes.size(); ++id) {
    const bundle::Stash::Record* record = subject.input.earlier_record(subject.graph.nodes[id]);
    if (record != nullptr && !record->fingerprint.empty()) seeds[id] = record->fingerprint;
  }
  return seeds;
}

/// For each subject.
std::vector<split::PreparedByDevice> prepare_files(const Subjects& set, const split::Layout& layout,
                                                   const archive::Cache* cache, bundle::DebugFiles* debug) {
  const Subject& first = *set[0];
  bundle::Preparation settings{.gpus = first.options.gpus,
                               .strip = first.request.strip,
                               .jobs = first.request.inputs.search.jobs,
                               .cache = cache,
                               .cuts = first.cuts,
                               .debug = debug};
  if (!layout.is_split()) {
    settings.earlier_seeds = list_earlier_seeds(first);
    return {{bundle::prepare(first.graph, settings)}};
  }
  std::vector<const scan::Graph*> graphs;
  for (const Subject* subject : set) graphs.push_back(&subject->graph);
  return split::prepare_all(graphs, layout, settings, !first.artifact().wheel);
}

std::unique_ptr<split::Packer> make_packer(const api::RepairRequest& request, const std::string& name,
                                           const archive::Cache* cache, const api::Diagnostics& diagnostics) {
  archive::WriteOptions options{
      .level = request.compression_level, .jobs = request.inputs.search.jobs, .cache = cache};
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, name);
  return std::make_unique<split::Packer>(std::move(options), request.inputs.search.limits);
}

}  // namespace

std::vector<Subjects> form_sets(const std::deque<Subject>& subjects) {
  std::vector<Subjects> sets;
  for (const Subject& subject : subjects) {
    const auto known =
        std::ranges::find_if(sets, [&](const Subjects& set) { return share_runtime(*set[0], subject); });
    (known != sets.end() ? *known : sets.emplace_back()).push_back(&subject);
  }
  return sets;
}

split::PreparedSet prepare(const Subjects& set, const archive::Cache* cache, bundle::DebugFiles* debug,
                           const api::Diagnostics& diagnostics) {
  const Subject& first = *set[0];
  const split::Layout layout = choose_layout(set);
  const scan::Compatibility shared = layout.is_split() ? assess_shared(set) : scan::Compatibility{};
  split::PreparedSet prepared{
      .layout = layout,
      .platforms = choose_shared_platforms(first, shared),
      .max_size = first.policy->max_size,
      .offers_selector = first.request.auto_extra,
      .edited = std::make_unique<bundle::EditedFiles>(),
      .packer = make_packer(first.request, layout.runtime.project, cache, diagnostics)};
  std::vector<split::PreparedByDevice> files = prepare_files(set, layout, cache, debug);
  for (std::size_t i = 0; i < set.size(); ++i) {
    const Subject& subject = *set[i];
    const scan::Compatibility own = scan::assess(subject.graph);
    // It cannot be installed where the runtime wheel cannot, even if that is for another project's sake.
    const bool needs_runtime = layout.is_split() && vendors_anything(subject);
    prepared.inputs.push_back({.artifact = subject.artifact(),
                               .declarations = subject.input.declarations(),
                               .graph = subject.graph,
                               .policy = *subject.policy,
                               .options = subject.options,
                               .manifest = subject.manifest,
                               .compatibility = needs_runtime ? stricter_of(own, shared) : own,
                               .provenances = trace_provenance(subject),
                               .files = std::move(files[i])});
  }
  return prepared;
}

}  // namespace rocwheel::pipeline

#include "variant.hpp"

#include "borrowing.hpp"
#include "bundle/assembly.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"
#include "scan/neighbours.hpp"

namespace rocwheel::pipeline {
namespace {

/// Of all that decides the output, apart from the files.
std::string digest_settings(const Variant& variant) {
  const plan::Options& options = variant.options;
  std::string added = io::join(variant.request.inputs.policy.borrow_from, " ");
  for (const scan::DataSet& set : scan::find_added_data(scan::this_machine(), variant.policy)) {
    for (const scan::DataFile& file : set.files) added += file.path + io::fingerprint(*file.content, 1);
  }
  return io::hex(io::sha256(fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {}", bundle::format_manifest(variant.manifest) + added,
      variant.request.inputs.gfx, options.platform, options.libs_suffix, io::join(options.namespaces, ":"),
      options.only_platform, options.update_tags, options.tag_version, variant.request.strip,
      variant.policy.python_loader, variant.policy.prefer_own_copies, variant.request.compression_level)));
}

void warn_of_missing_licences(const Variant& variant, const scan::Provenances& provenances) {
  const policy::Code& code = policy::code::kMissingLicence;
  Strings names;
  for (const auto& [id, provenance] : provenances) {
    const scan::Node& node = variant.graph.nodes[id];
    const bool is_covered =
        !provenance.licence_texts.empty() || !node.companion_path.empty();  // As its library is.
    if (!is_covered && !variant.policy.silences(code.name, node.name)) names.push_back(node.name);
  }
  if (names.empty()) return;
  io::log_warning(audit::Finding{
      code, names[0], "no licence text was found for " + io::abridge(names, 5),
      "Put each in share/doc/<stem>/ beside the library's lib/ folder, or ship it with --add-data"}
                      .text());
}

bool is_mended_by_repair(const policy::Code& code) {
  return has(
      std::array{policy::code::kBuildPath, policy::code::kUnreachableLibrary, policy::code::kTooLargeForPypi},
      code);
}

}  // namespace

Variant start_variant(const api::RepairRequest& request, const Input& input, const policy::Policy& chosen) {
  Variant variant{.request = request,
                  .input = input,
                  .own_policy = std::make_shared<policy::Policy>(chosen),
                  .options = request.plan};
  const policy::Policy& policy = variant.policy;
  // A version label names the policy, so once there is one it follows the policy.
  if (input.has_version_label() && !policy.local_version.empty()) variant.options.tag_version = true;
  variant.manifest.rocwheel = api::version();
  variant.manifest.policy = {.name = policy.name,
                             .base = policy.builtin_base,
                             .files = policy.user_texts,
                             .rules = list_rules(request.inputs.policy),
                             .allow_mixed_rocm = policy.allow_mixed_rocm,
                             .runtime_from_driver = policy.runtime_from_driver};
  variant.manifest.settings = digest_settings(variant);
  return variant;
}

void stop_on_errors(const std::string& path, const audit::Findings& findings) {
  Strings errors;
  Failure failure = Failure::refused;
  for (const audit::Finding& finding : findings) {
    if (finding.is_error()) {
      errors.push_back(finding.text());
      if (!finding.code.refusal) failure = Failure::error;
    } else if (finding.code == policy::code::kRunTimeHeaders) {
      io::log_note(finding.text());
    } else if (finding.code.severity == policy::Severity::note || is_mended_by_repair(finding.code)) {
      io::log_detail(finding.text());
    } else {
      io::log_warning(finding.text());
    }
  }
  if (errors.empty()) return;
  throw api::Rejection(failure,
                       fmt::format("{} cannot be repaired:\n{}", io::printable(path), io::join(errors, "\n")),
                       findings);
}

void require_pure_wheel(const Variant& variant) {
  const archive::Artifact& artifact = variant.input.artifact();
  const scan::Graph& graph = variant.graph;
  if (artifact.wheel && artifact.wheel->name.platforms[0].starts_with("macosx"))
    fail(
        "{}: it is for macOS, which has no ROCm. rocwheel repairs Linux and Windows wheels; use delocate for "
        "this one",
        artifact.path);
  if (!graph.foreign.empty()) {
    fail("{}: it is tagged for {}, but its binaries, such as {}, are for {}. Give it the right tag",
         artifact.path, graph.architecture, io::printable(graph.foreign[0].first), graph.foreign[0].second);
  }
  if (!variant.policy.include.empty()) {
    io::log_warning(
        fmt::format("{}: nothing is included, since no binary in it says which platform it is for. Put {} "
                    "in the wheel when it is built",
                    artifact.path, variant.policy.include[0]));
  }
  if (variant.request.allow_pure && artifact.wheel && has(artifact.wheel->name.platforms, "any")) return;
  const auto is_wheel = [](const archive::Member& member) { return member.path.ends_with(".whl"); };
  std::string advice;
  if (artifact.wheel && !variant.request.allow_pure)
    advice = " To copy a pure wheel as it is, pass --allow-pure-python-wheel";
  if (artifact.kind == archive::Kind::folder && std::ranges::any_of(artifact.members, is_wheel))
    advice = " To repair the wheels in it, name them: " + io::join_path(artifact.path, "*.whl");
  fail("{}: it holds no program or shared library, so there is nothing to repair.{}", artifact.path, advice);
}

void scan_and_select(Variant& variant, Input& input) {
  const Strings& named = variant.request.inputs.policy.borrow_from;
  if (!named.empty() && !input.artifact().wheel)
    refuse("{}: only a wheel can borrow from another distribution. Use --exclude in place of --from",
           input.artifact().path);
  Lenders lenders(named, variant.request.checks.python);
  const auto scan = [&](const policy::Policy& policy) { return scan::select(input.scan(policy)); };
  variant.graph = lenders.scan_borrowing(*variant.own_policy, scan, Lenders::Scope::named_and_required);
  variant.manifest.policy.files = variant.policy.user_texts;
  variant.owners = lenders.find_owners(variant.graph, input.artifact().name());
}

Strings list_pruned_gpus(const Variant& variant) {
  Strings names;
  for (const gpu::Choice& choice : variant.options.gpus) names.push_back(choice.name);
  if (!names.empty() || !variant.input.manifest()) return names;
  // What was pruned stays so, unless all of it is taken afresh from this machine. A copy has no graph.
  const auto stays_pruned = [](const scan::Node& node) {
    return node.shipped && node.location.space != scan::Space::host &&
           (node.binary->device.section || !node.data.empty());
  };
  const bool is_pruned =
      variant.graph.nodes.empty() || std::ranges::any_of(variant.graph.nodes, stays_pruned);
  return is_pruned ? variant.input.manifest()->gpus : names;
}

audit::Findings examine(const Variant& variant) {
  audit::Examination subject{.artifact = variant.input.artifact(),
                             .graph = variant.graph,
                             .policy = variant.policy,
                             .question = audit::Question::repairable,
                             .gpus = variant.options.gpus,
                             .gpus_are_automatic = io::lower(io::trim(variant.request.inputs.gfx)) == "auto",
                             .owners = variant.owners};
  // A real repair checks the symbols when it verifies its output.
  if (variant.request.dry_run && variant.request.checks.level != verify::Level::none)
    subject.symbols = scan::check_symbols(variant.graph, variant.policy);
  return audit::examine(subject);
}

bundle::Preparation preparation_for(const Variant& variant, const archive::Cache* cache) {
  bundle::Preparation settings{.gpus = variant.options.gpus,
                               .strip = variant.request.strip,
                               .jobs = variant.request.inputs.search.jobs,
                               .cache = cache};
  for (scan::NodeId id = 0; id < variant.graph.nodes.size(); ++id) {
    const bundle::Stash::Record* record = variant.input.earlier_record(variant.graph.nodes[id]);
    if (record != nullptr && !record->fingerprint.empty()) settings.earlier_seeds[id] = record->fingerprint;
  }
  return settings;
}

scan::Provenances trace_provenance(const Variant& variant) {
  scan::Provenances provenances = scan::trace_provenance(variant.graph);
  for (scan::NodeId id = 0; id < variant.graph.nodes.size(); ++id) {
    const scan::Node& node = variant.graph.nodes[id];
    if (!node.shipped || node.location.space != scan::Space::stash) continue;
    const bundle::Stash::Record* record = variant.input.earlier_record(node);
    provenances[id] = record != nullptr ? record->provenance : scan::Provenance{};
  }
  warn_of_missing_licences(variant, provenances);
  return provenances;
}

plan::Plan plan_variant(const Variant& variant, const scan::Compatibility& compatibility) {
  const archive::Artifact& artifact = variant.input.artifact();
  plan::Plan plan = plan::plan_output({.artifact = artifact,
                                       .declarations = variant.input.declarations(),
                                       .graph = variant.graph,
                                       .policy = variant.policy,
                                       .compatibility = compatibility,
                                       .options = variant.options,
                                       .files = variant.files});
  for (const std::string& warning : plan.warnings)
    io::log_warning(io::printable(artifact.path + ": " + warning));
  for (const std::string& note : plan.notes) io::log_note(io::printable(note));
  return plan;
}

archive::Contents assemble(const Variant& variant, std::vector<archive::Member> elsewhere) {
  const archive::Artifact& artifact = variant.input.artifact();
  bundle::Manifest manifest = variant.manifest;
  manifest.gpus = list_pruned_gpus(variant);
  const auto make_sbom = [&variant](const archive::Ledger& written) {
    return report::make_sbom(variant.input.artifact(), variant.graph, variant.plan, variant.provenances,
                             written, std::string(api::version()));
  };
  archive::Contents contents = bundle::assemble_output({.artifact = artifact,
                                                        .graph = variant.graph,
                                                        .plan = variant.plan,
                                                        .provenances = variant.provenances,
                                                        .files = variant.files,
                                                        .make_sbom = make_sbom},
                                                       std::move(manifest));
  append(elsewhere, contents.members);
  stop_on_errors(artifact.path, audit::find_missing_members(variant.policy, elsewhere));
  return contents;
}

}  // namespace rocwheel::pipeline

#include "repair/input.hpp"

#include "audit/targets.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/log.hpp"
#include "scan/python/borrowing.hpp"
#include "scan/rocm/neighbours.hpp"

namespace rocwheel::repair {
namespace {

/// The length of the longest start of `destination` that is a folder of the wheel.
std::size_t longest_existing_prefix(const archive::Artifact& wheel, std::string destination) {
  const auto is_below = [&](const archive::Member& member) {
    return member.path.starts_with(destination + "/");
  };
  while (!destination.empty() && std::ranges::none_of(wheel.members, is_below))
    destination = io::parent_of(destination);
  return destination.size();
}

/// Wheels of different projects cannot share a path. So a destination in a folder that another project among
/// the inputs has, and this one lacks, is for that project: its file or variable is taken out of the policy.
policy::Policy without_others_additions(policy::Policy policy, const archive::Artifact& artifact,
                                        const api::Inputs& inputs) {
  if (!artifact.wheel || (policy.added_data.empty() && policy.environment.empty())) return policy;
  for (const std::string& path : inputs.paths) {
    if (path == artifact.path || !io::lower(path).ends_with(".whl")) continue;
    const archive::Artifact other = archive::open_artifact(path, inputs.search.limits);
    if (io::project_name(other.name()) == io::project_name(artifact.name())) continue;
    const auto is_others = [&](const std::string& destination) {
      return longest_existing_prefix(other, destination) > longest_existing_prefix(artifact, destination);
    };
    std::erase_if(policy.added_data,
                  [&](const policy::AddedData& data) { return is_others(data.destination); });
    std::erase_if(policy.environment, [&](const auto& variable) { return is_others(variable.second); });
  }
  return policy;
}

/// Of all that decides the output, apart from the files.
std::string digest_settings(const RepairInput& input) {
  api::RepairRequest request = input.request;
  request.plan = static_cast<const api::PlanOptions&>(input.options);
  std::string text = scan::format_manifest(input.manifest) + policy::describe_flags(request);
  for (const scan::DataSet& set : scan::find_added_data(scan::this_machine(), *input.policy)) {
    for (const scan::DataFile& file : set.files) text += file.path + io::fingerprint(*file.content, 1);
  }
  return io::hex(io::sha256(text));
}

bool is_mended_by_repair(const policy::Code& code) {
  return has(
      std::array{policy::code::kBuildPath, policy::code::kUnreachableLibrary, policy::code::kTooLargeForPypi},
      code);
}

/// The user's policy files, without the folders of this machine that they take files from.
Strings list_recorded_texts(const policy::Policy& policy) {
  Strings sources = policy.include;
  for (const policy::AddedData& added : policy.added_data) sources.push_back(added.source);
  Strings texts = policy.user_texts;
  for (std::string& text : texts) {
    for (const std::string& source : sources) {
      if (io::is_absolute(source))
        text = io::replace_all(text, source, io::file_name(io::normal_path(source)));
    }
  }
  return texts;
}

/// With its options and manifest.
RepairInput start_subject(const api::RepairRequest& request, const Original& original,
                          const std::shared_ptr<const policy::Policy>& policy) {
  RepairInput input{.request = request, .original = original, .policy = policy, .options = {request.plan}};
  // A version label names the policy, so once there is one it follows the policy.
  if (original.has_version_label() && !policy->local_version.empty()) input.options.tag_version = true;
  input.manifest.rocwheel = ROCWHEEL_VERSION;
  input.manifest.policy = {.name = policy->name,
                           .base = policy->builtin_base,
                           .files = list_recorded_texts(*policy),
                           .rules = policy::record_flags(request.inputs.policy),
                           .allow_mixed_rocm = policy->allow_mixed_rocm,
                           .runtime_from_driver = policy->runtime_from_driver};
  input.manifest.settings = digest_settings(input);
  return input;
}

/// For an artifact with no binaries: throws unless it is a pure wheel that may be copied.
void require_pure_wheel(const RepairInput& input) {
  const archive::Artifact& artifact = input.artifact();
  const scan::Graph& graph = input.graph;
  if (artifact.wheel && artifact.wheel->name.platforms[0].starts_with("macosx"))
    fail(
        "{}: it is for macOS, which has no ROCm. rocwheel repairs Linux and Windows wheels; use delocate for "
        "this one",
        artifact.path);
  if (!graph.foreign.empty()) {
    fail("{}: it is tagged for {}, but its binaries, such as {}, are for {}. Give it the right tag",
         artifact.path, graph.architecture, io::printable(graph.foreign[0].first), graph.foreign[0].second);
  }
  if (!input.policy->include.empty()) {
    if (!graph.architecture.empty() && artifact.wheel && has(artifact.wheel->name.platforms, "any"))
      fail(
          "{}: {} was not found, so there is nothing to include. Name its folder with --add-path or "
          "--rocm-path",
          artifact.path, input.policy->include[0]);
    io::log_warning(fmt::format(
        "{}: nothing is included, since it has no binary, and no Python code that uses ctypes or cffi",
        artifact.path));
  }
  if (input.request.allow_pure && artifact.wheel && has(artifact.wheel->name.platforms, "any")) return;
  const auto is_wheel = [](const archive::Member& member) { return member.path.ends_with(".whl"); };
  std::string advice;
  if (artifact.wheel && !input.request.allow_pure)
    advice = " To copy a pure wheel as it is, pass --allow-pure-python-wheel";
  if (artifact.kind == archive::Kind::folder && std::ranges::any_of(artifact.members, is_wheel))
    advice = " To repair the wheels in it, name them: " + io::join_path(artifact.path, "*.whl");
  fail("{}: it holds no program or shared library, so there is nothing to repair.{}", artifact.path, advice);
}

/// The entries of --gfx that the output is pruned for, by this repair or by an earlier one.
Strings list_pruned_gpus(const RepairInput& input) {
  Strings names = gpu::names_of(input.options.gpus);
  if (!names.empty() || !input.original.manifest()) return names;
  // What was pruned stays so, unless all of it is taken afresh from this machine. A copy has no graph.
  const auto stays_pruned = [](const scan::Node& node) {
    return node.shipped && node.location.space != scan::Space::host &&
           (node.binary->device.section || !node.data.empty());
  };
  const bool is_pruned = input.graph.nodes.empty() || std::ranges::any_of(input.graph.nodes, stays_pruned);
  return is_pruned ? input.original.manifest()->gpus : names;
}

/// A repair starts from the artifact as it was built, so what an earlier one added must be asked for again.
void warn_of_dropped_additions(const RepairInput& input) {
  const std::optional<scan::Manifest>& earlier = input.original.manifest();
  if (!earlier || (earlier->policy.files.empty() && earlier->policy.rules.empty())) return;
  Strings dropped;
  for (const policy::AddedData& data : scan::recorded_policy(*earlier).added_data) {
    if (!has(input.policy->added_data, data.destination, &policy::AddedData::destination))
      dropped.push_back(data.destination);
  }
  if (dropped.empty()) return;
  io::log_warning(fmt::format(
      "{}: its last repair added {}, which this one leaves out. To keep it, pass --add-data again",
      input.artifact().path, io::abridge(dropped, 3)));
}

RepairInput as_copy(RepairInput input, const std::string& reason) {
  input.reason_to_copy = reason;
  input.manifest.gpus = list_pruned_gpus(input);
  return input;
}

}  // namespace

std::string RepairInput::output_folder() const {
  const bool has_subfolder = request.inputs.policy.names.size() > 1 && !request.one_folder;
  return io::join_path(request.output_folder, has_subfolder ? policy->name : "");
}

RepairInput scan_and_select(const api::RepairRequest& request, Original& original,
                            const policy::Policy& chosen) {
  const auto policy =
      std::make_shared<policy::Policy>(without_others_additions(chosen, original.artifact(), request.inputs));
  RepairInput input = start_subject(request, original, policy);
  if (!request.split && request.debug_folder.empty() && original.is_repaired_with(input.manifest.settings))
    return as_copy(std::move(input), "it was already repaired under this policy, and is unchanged");

  scan::InstalledProviders providers(request.inputs.policy.borrow_from, request.checks.python,
                                     original.artifact());
  const auto scan = [&](const policy::Policy& tried) { return scan::select(original.scan(tried)); };
  input.graph = providers.scan_borrowing(*policy, scan, scan::InstalledProviders::Scope::named_and_required);
  providers.note_series(*policy, input.graph);
  input.manifest.policy.files = list_recorded_texts(*policy);
  input.owners = providers.find_owners(input.graph, original.artifact().name());
  if (input.graph.nodes.empty() && input.graph.damaged.empty()) {
    require_pure_wheel(input);
    return as_copy(std::move(input), "it is a pure Python wheel, and is unchanged");
  }
  if (original.lost_libraries() && !scan::has_all_to_vendor(input.graph)) {
    io::log_note(original.artifact().path + " was split. With --gfx for the GPUs of one device wheel, its " +
                 "libraries come from the wheels beside it; otherwise this machine must have them");
  }
  warn_of_dropped_additions(input);
  input.gpus = audit::resolve_gpus(original.gpus(), input.graph);
  input.options.gpus = input.gpus.choices();
  input.manifest.gpus = list_pruned_gpus(input);
  return input;
}

void examine(const RepairInput& input) {
  if (!input.reason_to_copy.empty()) return;
  audit::Examination examination =
      audit::examination_as(audit::Viewpoint::builder, input.artifact(), input.graph, *input.policy);
  examination.gpus = input.options.gpus;
  examination.gpus_are_automatic = input.original.gpus().is_automatic;
  examination.owners = input.owners;
  // A real repair checks the symbols when it verifies its output.
  if (input.request.dry_run && input.request.checks.level != verify::Level::none)
    examination.symbols = scan::check_symbols(input.graph, *input.policy);
  stop_on_errors(input.artifact().path, audit::examine(examination));
}

void stop_on_errors(const std::string& path, const audit::Findings& findings) {
  Strings errors;
  Failure failure = Failure::refused;
  for (const audit::Finding& finding : findings) {
    // An audit can only warn of it, but a repair would be what brings the crash.
    if (finding.is_error() || finding.code == policy::code::kOldCxxRuntime) {
      errors.push_back(finding.text());
      if (!finding.code.refusal) failure = Failure::error;
    } else if (finding.code == policy::code::kRunTimeHeaders || finding.code == policy::code::kAbsentData) {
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

}  // namespace rocwheel::repair

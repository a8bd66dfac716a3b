#include "subject.hpp"

#include "audit/viewpoint.hpp"
#include "borrowing.hpp"
#include "estimates.hpp"
#include "pipeline/additions.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"
#include "scan/neighbours.hpp"

namespace rocwheel::pipeline {
namespace {

/// Of all that decides the output, apart from the files.
std::string digest_settings(const Subject& subject) {
  const plan::Options& options = subject.options;
  std::string added = io::join(subject.request.inputs.policy.borrow_from, " ") + options.archive;
  for (const scan::DataSet& set : scan::find_added_data(scan::this_machine(), *subject.policy)) {
    for (const scan::DataFile& file : set.files) added += file.path + io::fingerprint(*file.content, 1);
  }
  return io::hex(io::sha256(fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", bundle::format_manifest(subject.manifest) + added,
      subject.request.inputs.gfx, options.platform, options.libs_suffix, io::join(options.namespaces, ":"),
      options.only_platform, options.update_tags, options.tag_version, options.check_isa,
      subject.request.strip, subject.policy->python_loader, subject.policy->prefer_own_copies,
      subject.request.compression_level)));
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
Subject start_subject(const api::RepairRequest& request, const Input& input,
                      const std::shared_ptr<const policy::Policy>& policy) {
  Subject subject{.request = request, .input = input, .policy = policy, .options = request.plan};
  // A version label names the policy, so once there is one it follows the policy.
  if (input.has_version_label() && !policy->local_version.empty()) subject.options.tag_version = true;
  subject.manifest.rocwheel = api::version();
  subject.manifest.policy = {.name = policy->name,
                             .base = policy->builtin_base,
                             .files = list_recorded_texts(*policy),
                             .rules = list_rules(request.inputs.policy),
                             .allow_mixed_rocm = policy->allow_mixed_rocm,
                             .runtime_from_driver = policy->runtime_from_driver};
  for (bundle::Manifest::Rule& rule : subject.manifest.policy.rules) {
    if (rule.flag == "--add-data") {
      const policy::AddedData added = policy::parse_added_data(rule.pattern);
      rule.pattern = io::file_name(io::real_path(added.source)) + ":" + added.destination;
    } else {
      rule.pattern = io::file_name(rule.pattern);
    }
  }
  subject.manifest.settings = digest_settings(subject);
  return subject;
}

/// For an artifact with no binaries: throws unless it is a pure wheel that may be copied.
void require_pure_wheel(const Subject& subject) {
  const archive::Artifact& artifact = subject.artifact();
  const scan::Graph& graph = subject.graph;
  if (artifact.wheel && artifact.wheel->name.platforms[0].starts_with("macosx"))
    fail(
        "{}: it is for macOS, which has no ROCm. rocwheel repairs Linux and Windows wheels; use delocate for "
        "this one",
        artifact.path);
  if (!graph.foreign.empty()) {
    fail("{}: it is tagged for {}, but its binaries, such as {}, are for {}. Give it the right tag",
         artifact.path, graph.architecture, io::printable(graph.foreign[0].first), graph.foreign[0].second);
  }
  if (!subject.policy->include.empty()) {
    if (!graph.architecture.empty() && artifact.wheel && has(artifact.wheel->name.platforms, "any"))
      fail(
          "{}: {} was not found, so there is nothing to include. Name its folder with --add-path or "
          "--rocm-path",
          artifact.path, subject.policy->include[0]);
    io::log_warning(fmt::format(
        "{}: nothing is included, since it has no binary, and no Python code that uses ctypes or cffi",
        artifact.path));
  }
  if (subject.request.allow_pure && artifact.wheel && has(artifact.wheel->name.platforms, "any")) return;
  const auto is_wheel = [](const archive::Member& member) { return member.path.ends_with(".whl"); };
  std::string advice;
  if (artifact.wheel && !subject.request.allow_pure)
    advice = " To copy a pure wheel as it is, pass --allow-pure-python-wheel";
  if (artifact.kind == archive::Kind::folder && std::ranges::any_of(artifact.members, is_wheel))
    advice = " To repair the wheels in it, name them: " + io::join_path(artifact.path, "*.whl");
  fail("{}: it holds no program or shared library, so there is nothing to repair.{}", artifact.path, advice);
}

/// The entries of --gfx that the output is pruned for, by this repair or by an earlier one.
Strings list_pruned_gpus(const Subject& subject) {
  Strings names = gpu::names_of(subject.options.gpus);
  if (!names.empty() || !subject.input.manifest()) return names;
  // What was pruned stays so, unless all of it is taken afresh from this machine. A copy has no graph.
  const auto stays_pruned = [](const scan::Node& node) {
    return node.shipped && node.location.space != scan::Space::host &&
           (node.binary->device.section || !node.data.empty());
  };
  const bool is_pruned =
      subject.graph.nodes.empty() || std::ranges::any_of(subject.graph.nodes, stays_pruned);
  return is_pruned ? subject.input.manifest()->gpus : names;
}

/// A repair starts from the artifact as it was built, so what an earlier one added must be asked for again.
void warn_of_dropped_additions(const Subject& subject) {
  const std::optional<bundle::Manifest>& earlier = subject.input.manifest();
  if (!earlier) return;
  const bool may_have_added = !earlier->policy.files.empty() || !earlier->policy.rules.empty();
  Strings dropped;
  for (const policy::AddedData& data :
       may_have_added ? bundle::recorded_policy(*earlier).added_data : std::vector<policy::AddedData>{}) {
    const std::vector<policy::AddedData>& now = subject.policy->added_data;
    if (std::ranges::find(now, data.destination, &policy::AddedData::destination) == now.end())
      dropped.push_back(data.destination);
  }
  if (dropped.empty()) return;
  io::log_warning(fmt::format(
      "{}: its last repair added {}, which this one leaves out. To keep it, pass --add-data again",
      subject.artifact().path, io::abridge(dropped, 3)));
}

Subject as_copy(Subject subject, const std::string& reason) {
  subject.reason_to_copy = reason;
  subject.manifest.gpus = list_pruned_gpus(subject);
  return subject;
}

}  // namespace

std::string Subject::output_folder() const {
  const bool has_subfolder = request.inputs.policy.names.size() > 1 && !request.one_folder;
  return io::join_path(request.output_folder, has_subfolder ? policy->name : "");
}

Subject scan_and_select(const api::RepairRequest& request, Input& input, const policy::Policy& chosen) {
  const auto policy =
      std::make_shared<policy::Policy>(without_others_additions(chosen, input.artifact(), request.inputs));
  Subject subject = start_subject(request, input, policy);
  if (!request.split && request.debug_folder.empty() && input.is_repaired_with(subject.manifest.settings))
    return as_copy(std::move(subject), "it was already repaired under this policy, and is unchanged");

  Lenders lenders(request.inputs.policy.borrow_from, request.checks.python, input.artifact());
  const auto scan = [&](const policy::Policy& tried) { return scan::select(input.scan(tried)); };
  subject.graph = lenders.scan_borrowing(*policy, scan, Lenders::Scope::named_and_required);
  subject.manifest.policy.files = list_recorded_texts(*policy);
  subject.owners = lenders.find_owners(subject.graph, input.artifact().name());
  if (subject.graph.nodes.empty() && subject.graph.damaged.empty()) {
    require_pure_wheel(subject);
    return as_copy(std::move(subject), "it is a pure Python wheel, and is unchanged");
  }
  if (input.lost_libraries() && !has_all_to_vendor(subject.graph)) {
    io::log_note(input.artifact().path + " was split. With --gfx for the GPUs of one device wheel, its " +
                 "libraries come from the wheels beside it; otherwise this machine must have them");
  }
  warn_of_dropped_additions(subject);
  subject.gpus = audit::resolve_gpus(input.gpus(), subject.graph);
  subject.options.gpus = subject.gpus.choices();
  subject.manifest.gpus = list_pruned_gpus(subject);
  return subject;
}

void examine(const Subject& subject) {
  if (!subject.reason_to_copy.empty()) return;
  audit::Examination examination =
      audit::examination_as(audit::Viewpoint::builder, subject.artifact(), subject.graph, *subject.policy);
  examination.gpus = subject.options.gpus;
  examination.gpus_are_automatic = subject.input.gpus().is_automatic;
  examination.owners = subject.owners;
  // A real repair checks the symbols when it verifies its output.
  if (subject.request.dry_run && subject.request.checks.level != verify::Level::none)
    examination.symbols = scan::check_symbols(subject.graph, *subject.policy);
  stop_on_errors(subject.artifact().path, audit::examine(examination));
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

}  // namespace rocwheel::pipeline

#include "rocwheel/report/repair.hpp"

#include <set>

#include "commands.hpp"
#include "rocwheel/audit/findings.hpp"
#include "rocwheel/audit/targets.hpp"
#include "rocwheel/bundle/assemble.hpp"
#include "rocwheel/bundle/python.hpp"
#include "rocwheel/bundle/undo.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/report/progress.hpp"

namespace rocwheel::cli {
namespace {

/// One input, back in the state in which it was built, and scanned once for all policies.
struct Input {
  Input(const std::string& path, const Arguments& arguments)
      : artifact(open_input(path, arguments)), manifest(bundle::read_manifest(artifact)) {
    if (artifact.kind == archive::Kind::package)
      refuse("{}: a system package can be audited but not repaired. Unpack it, and repair the folder", path);
    untouched =
        manifest && manifest->members == bundle::digest_members(artifact.members, artifact.metadata_folder());
  }

  /// Not before it is known that there is something to do.
  scan::Scanner& scanner(const Arguments& arguments) {
    if (scanner_) return *scanner_;
    scan::Options options = scan_options(arguments);
    if (manifest) {
      stash = bundle::undo(artifact, *manifest);
      options.earlier_release = io::parse_version(manifest->rocm.release);
      for (const bundle::Manifest::Vendored& library : manifest->vendored) {
        if (library.group == policy::group::kRocm) append(options.rocm_names, library.aliases);
      }
    }
    scanner_ = std::make_unique<scan::Scanner>(artifact, options, &stash.files);
    return *scanner_;
  }

  archive::Artifact artifact;
  std::optional<bundle::Manifest> manifest;
  bundle::Stash stash;
  bool untouched = false;  ///< Since its last repair.

 private:
  std::unique_ptr<scan::Scanner> scanner_;
};

/// One input under one policy.
class Repair {
 public:
  Repair(const Arguments& arguments, Input& input, const policy::Policy& policy, std::string folder,
         const archive::Cache* cache, const std::vector<report::Repair>& earlier)
      : arguments_(arguments),
        input_(input),
        policy_(policy),
        folder_(std::move(folder)),
        cache_(cache),
        earlier_(earlier),
        options_(arguments.plan) {
    options_.update_tags = !arguments.no_update_tags;
    options_.check_isa = !arguments.no_isa_check;
    options_.namespaces = io::words(io::join(options_.namespaces, ":"), ":;");
    // A version label names the policy, so once there is one it follows the policy.
    const archive::WheelName name =
        input.artifact.wheel ? archive::parse_wheel_name(input.artifact.path) : archive::WheelName{};
    if (input.manifest && input.manifest->original.version != name.version && !policy.local_version.empty())
      options_.tag_version = true;
    summary_.input = input.artifact.path;
    summary_.policy = policy.name;
  }

  report::Repair run() {
    const bundle::Manifest record = start_manifest();
    if (input_.untouched && input_.manifest && input_.manifest->settings == record.settings &&
        arguments_.rocm_path.empty() && input_.artifact.kind != archive::Kind::folder) {
      return copy("it was already repaired under this policy, and is unchanged");
    }
    const scan::Graph graph = input_.scanner(arguments_).scan(policy_);
    if (graph.nodes.empty() && graph.damaged.empty()) return copy_pure(graph);
    options_.gpus = audit::resolve_choices(arguments_.gfx, graph);
    stop_on_errors(
        audit::examine({input_.artifact, graph, policy_, audit::Question::repairable, options_.gpus}));

    bundle::Contents contents(graph, options_.gpus, arguments_.strip, scan_options(arguments_).jobs);
    const scan::Provenances provenances = trace(graph, contents);
    const plan::Plan plan = plan::make_plan({input_.artifact, graph, policy_, scan::assess(graph), options_,
                                             [&](scan::NodeId id) { return contents.name_seed(id); },
                                             bundle::declares_namespace});
    for (const std::string& warning : plan.warnings) io::log_warning(input_.artifact.path + ": " + warning);
    choose_output(plan.output_name);

    archive::Ledger ledger;
    if (!arguments_.dry_run) {
      const auto make_sbom = [&](const archive::Ledger& written) {
        return report::make_sbom(input_.artifact, graph, plan, provenances, written, std::string(kVersion));
      };
      io::StagedOutput output(summary_.output);
      ledger = write({input_.artifact, graph, plan, provenances, contents, make_sbom}, record, output.path());
      verify_and_commit(output);
    }
    report::describe(graph, plan, ledger, summary_);
    for (const gpu::Choice& choice : options_.gpus) summary_.gpus.push_back(choice.name);
    return summary_;
  }

 private:
  [[nodiscard]] bundle::Manifest start_manifest() const {
    bundle::Manifest record{
        std::string(kVersion),
        {policy_.name, policy_.builtin_base, policy_.user_texts, rules_from_flags(arguments_),
         policy_.allow_mixed_rocm, policy_.runtime_from_driver}};
    record.settings = io::hex(io::sha256(
        fmt::format("{} {} {} {} {} {} {} {} {} {} {}", bundle::format_manifest(record), arguments_.gfx,
                    options_.platform, options_.libs_suffix, io::join(options_.namespaces, ":"),
                    options_.only_platform, options_.update_tags, options_.tag_version, arguments_.strip,
                    policy_.python_loader, policy_.prefer_own_copies)));
    return record;
  }

  /// Everything that is wrong is said at once, before anything is written.
  void stop_on_errors(const audit::Findings& findings) const {
    Strings errors;
    Failure failure = Failure::refused;
    for (const audit::Finding& finding : findings) {
      // The repair itself mends these.
      const bool mended =
          has(Strings{"build-path", "unreachable-library", "too-large-for-pypi"}, finding.code.name);
      if (finding.is_error()) {
        errors.push_back(finding.text());
        if (!finding.code.refusal) failure = Failure::error;
      } else {
        (mended || finding.code.severity == policy::Severity::note ? io::log_detail
                                                                   : io::log_warning)(finding.text());
      }
    }
    if (!errors.empty())
      throw Error(failure,
                  fmt::format("{} cannot be repaired:\n{}", input_.artifact.path, io::join(errors, "\n")));
  }

  scan::Provenances trace(const scan::Graph& graph, bundle::Contents& contents) const {
    scan::Provenances provenances = scan::trace_provenance(graph);
    for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
      const scan::Node& node = graph.nodes[id];
      if (!node.shipped || node.location.space != scan::Space::stash) continue;
      const bundle::Stash::Record& record = input_.stash.records[node.member];
      provenances[id] = record.provenance;
      contents.recall_fingerprint(id, record.fingerprint);
    }
    return provenances;
  }

  /// An output must not take the place of another one, or of an input that is still to come.
  void claim_output(const std::string& name) {
    summary_.output = io::join_path(folder_, name);
    Strings others;
    for (const report::Repair& done : earlier_) {
      if (done.output == summary_.output) others.push_back(done.input);
    }
    for (const std::string& path : arguments_.operands) {
      if (io::is_within(io::real_path(summary_.output), io::real_path(path))) others.push_back(path);
    }
    for (const std::string& other : others) {
      if (io::real_path(other) == io::real_path(summary_.input)) continue;
      refuse(
          "{}: its output, {}, would replace {} or what was made of it. Repair the two into different "
          "folders",
          summary_.input, summary_.output, other);
    }
  }

  void choose_output(const std::string& name) {
    claim_output(name);
    const std::string input = io::real_path(input_.artifact.path);
    const std::string output = io::real_path(summary_.output);
    if (io::is_within(input, output) || io::is_within(output, input)) {
      refuse("{}: the output, {}, would replace it or lie inside it. Choose another folder with -w",
             input_.artifact.path, summary_.output);
    }
    if (io::is_folder(output) && !io::is_file(io::join_path(output, "rocwheel-info/rocwheel.json"))) {
      refuse(
          "{}: this folder exists, and rocwheel did not make it. Remove it, or choose another place with -w",
          summary_.output);
    }
  }

  archive::Ledger write(const bundle::Job& job, bundle::Manifest record, const std::string& path) const {
    for (const gpu::Choice& choice : options_.gpus) record.gpus.push_back(choice.name);
    const archive::Contents members = bundle::assemble(job, std::move(record));
    stop_on_errors(audit::find_missing_members(policy_, members.members));
    const std::string epoch = io::environment("SOURCE_DATE_EPOCH");
    const auto time =
        epoch.empty() ? static_cast<std::uint64_t>(input_.artifact.newest_time) : io::parse_number(epoch);
    if (!time) refuse("SOURCE_DATE_EPOCH is \"{}\". Set it to a number of seconds", epoch);
    report::ProgressBar bar(input_.artifact.name(), arguments_.verbosity >= 0);
    return bundle::write(path, job, members,
                         {arguments_.level, scan_options(arguments_).jobs, static_cast<std::int64_t>(*time),
                          cache_, [&](std::uint64_t done, std::uint64_t total) { bar.update(done, total); }});
  }

  void verify_and_commit(io::StagedOutput& output) {
    const archive::Artifact result =
        archive::open_artifact(summary_.output, scan_options(arguments_).limits, output.path());
    summary_.size = result.stored_size;
    for (const archive::Member& member : result.members)
      summary_.size += result.stored_size == 0 ? member.content->size() : 0;
    if (policy_.max_size && summary_.size > *policy_.max_size) {
      refuse(
          "{}: it would be {}, and the policy \"{}\" allows {}. rocwheel audit shows what is large; --gfx "
          "drops GPUs",
          summary_.output, io::format_size(summary_.size), policy_.name, io::format_size(*policy_.max_size));
    }
    // By the policy as the output records it, which is what a later `verify` will go by.
    const std::optional<bundle::Manifest> record = bundle::read_manifest(result);
    const verify::Result verdict = verify::verify(result, record ? bundle::recorded_policy(*record) : policy_,
                                                  verify_options(arguments_, options_.gpus));
    summary_.checks = describe_checks(verdict);
    if (!verdict.ok()) {
      throw Error(verdict.failed() ? Failure::error : Failure::unavailable,
                  fmt::format("{} was not written, because {}:\n{}", summary_.output,
                              verdict.failed() ? "it failed verification" : "a required check could not run",
                              report::checks_as_text(summary_.checks, false)));
    }
    if (result.wheel && summary_.size > audit::kPypiSizeLimit &&
        !policy_.silences(policy::code::kTooLargeForPypi.name, summary_.output)) {
      io::log_note("the wheel is above the 100 MiB that PyPI takes by default");
    }
    output.commit();
  }

  report::Repair copy(const std::string& note) {
    summary_.note = note;
    claim_output(io::file_name(input_.artifact.path));
    if (arguments_.dry_run) return summary_;
    io::StagedOutput output(summary_.output);
    io::write_file(output.path(), *io::open_file(input_.artifact.path));
    verify_and_commit(output);
    return summary_;
  }

  report::Repair copy_pure(const scan::Graph& graph) {
    const archive::Artifact& artifact = input_.artifact;
    if (!graph.foreign.empty()) {
      fail("{}: it is tagged for {}, but its binaries, such as {}, are for {}. Give it the right tag",
           artifact.path, graph.architecture, graph.foreign[0].first, graph.foreign[0].second);
    }
    if (!policy_.include.empty()) {
      io::log_warning(
          fmt::format("{}: nothing is included, since no binary in it says which platform it is for. Put {} "
                      "in the wheel when it is built",
                      artifact.path, policy_.include[0]));
    }
    if (!arguments_.allow_pure || !artifact.wheel || !has(artifact.wheel->name.platforms, "any")) {
      const auto is_wheel = [](const archive::Member& member) { return member.path.ends_with(".whl"); };
      std::string advice;
      if (artifact.wheel && !arguments_.allow_pure)
        advice = " To copy a pure wheel as it is, pass --allow-pure-python-wheel";
      if (artifact.kind == archive::Kind::folder && std::ranges::any_of(artifact.members, is_wheel))
        advice = " To repair the wheels in it, name them: " + io::join_path(artifact.path, "*.whl");
      fail("{}: it holds no program or shared library, so there is nothing to repair.{}", artifact.path,
           advice);
    }
    return copy("it is a pure Python wheel, and is unchanged");
  }

  const Arguments& arguments_;
  Input& input_;
  const policy::Policy& policy_;
  std::string folder_;
  const archive::Cache* cache_;
  const std::vector<report::Repair>& earlier_;
  plan::Options options_;
  report::Repair summary_;
};

std::vector<policy::Policy> load_policies(const Arguments& arguments) {
  std::vector<policy::Policy> policies;
  std::set<std::string> names;
  for (const std::string& name : arguments.policies.empty() ? Strings{"bundled"} : arguments.policies) {
    if (names.insert(policies.emplace_back(load_policy(name, arguments)).name).second) continue;
    refuse("two policies are called \"{}\", and each needs a subfolder of its own. Give one another name",
           policies.back().name);
  }
  return policies;
}

}  // namespace

int repair(const Arguments& arguments) {
  const std::vector<policy::Policy> policies = load_policies(arguments);
  std::ignore = verify_options(arguments, {});  // A bad combination is refused before the work, not after.

  // With no cache, several outputs still share one for the length of the run.
  const archive::Cache lasting = open_cache(arguments);
  const bool caches = !arguments.no_cache && !lasting.folder().empty();
  const auto scratch = !caches && arguments.operands.size() * policies.size() > 1
                           ? std::make_unique<io::ScratchFolder>()
                           : nullptr;
  const archive::Cache temporary(scratch ? scratch->path() : "", UINT64_MAX);
  const archive::Cache* cache = caches ? &lasting : scratch ? &temporary : nullptr;

  std::vector<report::Repair> repairs;
  for (const std::string& path : arguments.operands) {
    Input input(path, arguments);
    for (const policy::Policy& policy : policies) {
      const std::string folder = io::join_path(arguments.wheel_dir, policies.size() > 1 ? policy.name : "");
      const report::Repair& done =
          repairs.emplace_back(Repair(arguments, input, policy, folder, cache, repairs).run());
      if (!arguments.json)
        print(arguments.dry_run ? report::plan_as_text(done)
                                : report::repair_as_text(done, io::wants_colour(1)));
      if (caches && !arguments.dry_run) lasting.trim();
    }
  }
  if (arguments.json) print(report::repairs_as_json(repairs, arguments.dry_run));
  return 0;
}

}  // namespace rocwheel::cli

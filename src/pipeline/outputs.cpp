#include "outputs.hpp"

#include "bundle/assembly.hpp"
#include "estimates.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "set_checks.hpp"

namespace rocwheel::pipeline {
namespace {

report::Repair start_summary(const Variant& variant, const std::string& path) {
  return {.input = variant.input.artifact().path, .output = path, .policy = variant.policy.name};
}

std::int64_t time_of_members(const archive::Artifact& input) {
  const std::string epoch = io::environment("SOURCE_DATE_EPOCH");
  if (epoch.empty()) return input.newest_time;
  const std::optional<std::uint64_t> seconds = io::parse_number(epoch);
  if (!seconds) refuse("SOURCE_DATE_EPOCH is \"{}\". Set it to a number of seconds", epoch);
  return static_cast<std::int64_t>(*seconds);
}

archive::WriteOptions write_options(const Output& output, const archive::Cache* cache) {
  const Variant& variant = *output.variant;
  // A companion has the earliest time that a zip file can, so that it is the same in every run.
  return {.level = variant.request.compression_level,
          .jobs = variant.request.inputs.search.jobs,
          .time = output.summary.is_companion() ? 0 : time_of_members(variant.input.artifact()),
          .cache = cache};
}

/// The inputs whose own place, or whose output's, is `destination`.
Strings list_claimants(const std::string& destination, const Strings& inputs,
                       const std::vector<report::Repair>& earlier) {
  Strings claimants;
  for (const report::Repair& done : earlier) {
    if (done.output == destination) claimants.push_back(done.input);
  }
  for (const std::string& path : inputs) {
    if (io::is_within(io::real_path(destination), io::real_path(path))) claimants.push_back(path);
  }
  return claimants;
}

std::uint64_t size_of(const archive::Artifact& artifact) {
  if (artifact.stored_size != 0) return artifact.stored_size;
  std::uint64_t size = 0;
  for (const archive::Member& member : artifact.members) size += member.content->size();
  return size;
}

void check_size(const report::Repair& summary, const Variant& variant) {
  const policy::Policy& policy = variant.policy;
  if (!policy.max_size || summary.size <= *policy.max_size) return;
  const std::string rule =
      variant.request.max_size ? "--max-size" : fmt::format("the policy \"{}\"", policy.name);
  const bool can_split = variant.input.artifact().wheel && !variant.request.split;
  refuse("{}: it would be {}, and {} allows {}. rocwheel audit shows what is large; --gfx drops GPUs{}",
         summary.output, io::format_size(summary.size), rule, io::format_size(*policy.max_size),
         can_split ? ", and --split divides a wheel" : "");
}

archive::Artifact open_written(const Output& output) {
  return archive::open_artifact(output.summary.output, output.variant->request.inputs.search.limits,
                                output.staged->path());
}

/// The output that is called `file`, in the folder of `main`.
const Output& find_beside(const Output& main, const std::string& file, const Outputs& outputs) {
  const std::string path = io::join_path(io::parent_of(main.summary.output), file);
  return *std::ranges::find(outputs, io::normal_path(path),
                            [](const Output& other) { return io::normal_path(other.summary.output); });
}

verify::Result run_checks(const Output& output, const archive::Artifact& written, const Outputs& outputs) {
  const Variant& variant = *output.variant;
  verify::Options options = complete(variant.request.checks, variant.request.inputs, variant.options.gpus);
  // By the policy as the output records it, which is what a later `verify` will go by.
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(written);
  const policy::Policy policy = manifest ? bundle::recorded_policy(*manifest) : variant.policy;
  if (manifest) options.pruned_for = manifest->gpus;
  if (!manifest || !heads_set(manifest)) return verify::verify(written, policy, options);
  WheelSet set(written, *manifest,
               [&](const std::string& file) { return open_written(find_beside(output, file, outputs)); });
  return verify_set(set, policy, options);
}

/// The GPUs that the output at `path` was made for; nothing if there is none that rocwheel made.
std::optional<Strings> read_gpus_of(const std::string& path, const io::Limits& limits) {
  if (!io::exists(path)) return std::nullopt;
  try {
    const std::optional<bundle::Manifest> manifest =
        bundle::read_manifest(archive::open_artifact(path, limits));
    return manifest ? std::optional(manifest->gpus) : std::nullopt;
  } catch (const MachineError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string name_gpus(Strings gpus) {
  std::ranges::sort(gpus);
  return gpus.empty() ? "all GPUs" : io::join(gpus, " ");
}

}  // namespace

Output make_output(std::shared_ptr<const Variant> variant, const std::string& folder,
                   archive::Contents contents) {
  report::Repair summary = start_summary(*variant, io::join_path(folder, variant->plan.output_name));
  report::describe(variant->graph, variant->plan, {}, summary);
  summary.gpus = list_pruned_gpus(*variant);
  return {std::move(variant), std::move(summary), std::move(contents)};
}

Output make_copy(std::shared_ptr<const Variant> variant, const std::string& folder,
                 const std::string& reason) {
  report::Repair summary =
      start_summary(*variant, io::join_path(folder, io::file_name(variant->input.artifact().path)));
  summary.note = reason;
  summary.gpus = list_pruned_gpus(*variant);
  return {std::move(variant), std::move(summary)};
}

void check_destination(const Output& output, const std::vector<report::Repair>& earlier) {
  const report::Repair& summary = output.summary;
  const std::string input = io::real_path(summary.input);
  for (const std::string& other :
       list_claimants(summary.output, output.variant->request.inputs.paths, earlier)) {
    if (io::real_path(other) == input) continue;
    refuse("{}: its output, {}, would replace {} or its output. Repair the two into different folders",
           summary.input, summary.output, other);
  }
  if (!output.contents) return;  // A copy may replace its original.
  const std::string destination = io::real_path(summary.output);
  if (io::is_within(input, destination) || io::is_within(destination, input))
    refuse("{}: the output, {}, would replace it or lie inside it. Choose another folder with -w",
           summary.input, summary.output);
  if (io::is_folder(destination) && !io::is_file(io::join_path(destination, "rocwheel-info/rocwheel.json")))
    refuse("{}: this folder exists, and rocwheel did not make it. Remove it, or choose another place with -w",
           summary.output);
}

void check_distinct(const Outputs& outputs) {
  std::map<std::string, const report::Repair*> claimed;
  for (const Output& output : outputs) {
    const report::Repair& summary = output.summary;
    const report::Repair* first = claimed.try_emplace(summary.output, &summary).first->second;
    if (first == &summary) continue;
    if (first->policy != summary.policy) {
      refuse(
          "{}: the policies \"{}\" and \"{}\" would both write it. Give each a local_version of its own and "
          "pass --tag-version, or drop --one-folder",
          summary.output, first->policy, summary.policy);
    }
    refuse("{}: it would be made of both {} and {}. Repair the two into different folders", summary.output,
           first->input, summary.input);
  }
}

void warn_of_rivals(const Outputs& outputs) {
  std::map<std::string, std::string> policies;
  for (const Output& output : outputs) {
    const report::Repair& summary = output.summary;
    const std::optional<archive::Wheel>& wheel = output.variant->plan.wheel;
    if (!wheel || summary.is_companion()) continue;
    const std::string release = wheel->name.distribution + " " + wheel->name.version;
    const std::string& first =
        policies.try_emplace(io::join_path(io::parent_of(summary.output), release), summary.policy)
            .first->second;
    if (first == summary.policy) continue;
    io::log_warning(
        fmt::format("the policies \"{}\" and \"{}\" both make {} in one folder, and an installer may take "
                    "either. Pass --tag-version",
                    first, summary.policy, release));
  }
}

void warn_of_replacing(const Output& output) {
  const report::Repair& summary = output.summary;
  if (!output.contents || summary.is_companion()) return;
  const std::optional<Strings> old =
      read_gpus_of(summary.output, output.variant->request.inputs.search.limits);
  if (!old || name_gpus(*old) == name_gpus(summary.gpus)) return;
  io::log_warning(fmt::format(
      "{} was made for {}, and is replaced by one for {}. To keep both, choose another folder with -w{}",
      summary.output, name_gpus(*old), name_gpus(summary.gpus),
      output.variant->plan.wheel ? ", or put {gfx} in the policy's local_version and pass --tag-version"
                                 : ""));
}

void rehearse(Output& output) {
  const Variant& variant = *output.variant;
  const archive::Artifact& input = variant.input.artifact();
  if (!output.contents) {
    output.summary.size = input.stored_size;
  } else if (variant.policy.max_size ||
             output.summary.is_companion()) {  // An estimate could give the wrong verdict.
    const io::ScratchFolder scratch;
    bundle::write_as(input.kind, scratch / "output", io::file_name(output.summary.output), *output.contents,
                     write_options(output, nullptr));
    output.summary.size = size_of(archive::open_artifact(
        output.summary.output, variant.request.inputs.search.limits, scratch / "output"));
  } else {
    const bool is_packed = input.stored_size != 0 && !input.path.ends_with(".tar");
    output.summary.size =
        estimate_size(output.contents->members, is_packed, variant.request.inputs.search.jobs);
  }
  check_size(output.summary, variant);
}

void write(Output& output, const archive::Cache* cache, const api::Diagnostics& diagnostics) {
  const archive::Artifact& input = output.variant->input.artifact();
  output.staged = std::make_unique<io::StagedOutput>(output.summary.output);
  if (!output.contents) {
    io::write_file(output.staged->path(), *io::open_file(input.path));
    return;
  }
  archive::WriteOptions options = write_options(output, cache);
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, input.name());
  const archive::Ledger ledger = bundle::write_as(
      input.kind, output.staged->path(), io::file_name(output.summary.output), *output.contents, options);
  for (report::Repair::Vendored& library : output.summary.vendored) {
    library.size = ledger.at(library.path).size;
    library.from_cache = ledger.at(library.path).from_cache;
  }
}

void verify(Output& output, const Outputs& outputs) {
  const Variant& variant = *output.variant;
  const api::RepairRequest& request = variant.request;
  report::Repair& summary = output.summary;
  const archive::Artifact written = open_written(output);
  summary.size = size_of(written);
  check_size(summary, variant);
  const verify::Result result =
      summary.is_companion() ? verify::Result{} : run_checks(output, written, outputs);
  summary.checks = describe_checks(result, request.checks);
  if (!result.ok()) {
    const std::string_view cause =
        result.failed() ? "it failed verification" : "a required check could not run";
    throw api::Rejection(result.failed() ? Failure::error : Failure::unavailable,
                         fmt::format("{} was not written, because {}:\n{}", io::printable(summary.output),
                                     cause, report::checks_as_text(summary.checks, false)),
                         {}, summary.checks);
  }
  const bool too_large = written.wheel && summary.size > audit::kPypiSizeLimit;
  if (too_large && !variant.policy.silences(policy::code::kTooLargeForPypi.name, summary.output)) {
    io::log_note(fmt::format(
        "{} is above the 100 MiB that PyPI takes by default; --split --max-size 100MiB divides it",
        io::file_name(summary.output)));
  }
}

void add_downloads(Outputs& outputs) {
  for (Output& output : outputs) {
    if (output.summary.role != report::Role::main) continue;
    output.summary.downloads = list_downloads(
        io::file_name(output.summary.output), output.variant->manifest.set,
        [&](const std::string& file) { return find_beside(output, file, outputs).summary.size; });
  }
}

void commit(Outputs& outputs) {
  std::vector<io::StagedOutput*> staged;
  for (const Output& output : outputs) staged.push_back(output.staged.get());
  io::StagedOutput::commit_together(staged);
}

}  // namespace rocwheel::pipeline

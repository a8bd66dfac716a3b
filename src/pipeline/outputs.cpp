#include "outputs.hpp"

#include "bundle/assembly.hpp"
#include "estimates.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"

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

archive::WriteOptions write_options(const Variant& variant, const archive::Cache* cache) {
  return {.level = variant.request.compression_level,
          .jobs = variant.request.inputs.search.jobs,
          .time = time_of_members(variant.input.artifact()),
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

void check_size(const report::Repair& summary, const policy::Policy& policy) {
  if (!policy.max_size || summary.size <= *policy.max_size) return;
  refuse(
      "{}: it would be {}, and the policy \"{}\" allows {}. rocwheel audit shows what is large; --gfx drops "
      "GPUs",
      summary.output, io::format_size(summary.size), policy.name, io::format_size(*policy.max_size));
}

}  // namespace

Output make_output(std::shared_ptr<const Variant> variant, const std::string& folder) {
  report::Repair summary = start_summary(*variant, io::join_path(folder, variant->plan.output_name));
  report::describe(variant->graph, variant->plan, {}, summary);
  for (const gpu::Choice& choice : variant->options.gpus) summary.gpus.push_back(choice.name);
  archive::Contents contents = assemble(*variant);
  return {std::move(variant), std::move(summary), std::move(contents)};
}

Output make_copy(std::shared_ptr<const Variant> variant, const std::string& folder,
                 const std::string& reason) {
  report::Repair summary =
      start_summary(*variant, io::join_path(folder, io::file_name(variant->input.artifact().path)));
  summary.note = reason;
  return {std::move(variant), std::move(summary)};
}

void check_destination(const Output& output, const std::vector<report::Repair>& earlier) {
  const report::Repair& summary = output.summary;
  const std::string input = io::real_path(summary.input);
  for (const std::string& other :
       list_claimants(summary.output, output.variant->request.inputs.paths, earlier)) {
    if (io::real_path(other) == input) continue;
    refuse(
        "{}: its output, {}, would replace {} or what was made of it. Repair the two into different folders",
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

void rehearse(Output& output) {
  const Variant& variant = *output.variant;
  const archive::Artifact& input = variant.input.artifact();
  if (!output.contents) {
    output.summary.size = input.stored_size;
  } else if (variant.policy.max_size) {  // An estimate could give the wrong verdict.
    const io::ScratchFolder scratch;
    bundle::write_as(input.kind, scratch / "output", io::file_name(output.summary.output), *output.contents,
                     write_options(variant, nullptr));
    output.summary.size = size_of(archive::open_artifact(
        output.summary.output, variant.request.inputs.search.limits, scratch / "output"));
  } else {
    const bool is_packed = input.stored_size != 0 && !input.path.ends_with(".tar");
    output.summary.size =
        estimate_size(output.contents->members, is_packed, variant.request.inputs.search.jobs);
  }
  check_size(output.summary, variant.policy);
}

void write(Output& output, const archive::Cache* cache, const api::Diagnostics& diagnostics) {
  const archive::Artifact& input = output.variant->input.artifact();
  output.staged = std::make_unique<io::StagedOutput>(output.summary.output);
  if (!output.contents) {
    io::write_file(output.staged->path(), *io::open_file(input.path));
    return;
  }
  archive::WriteOptions options = write_options(*output.variant, cache);
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, input.name());
  const archive::Ledger ledger = bundle::write_as(
      input.kind, output.staged->path(), io::file_name(output.summary.output), *output.contents, options);
  for (report::Repair::Vendored& library : output.summary.vendored) {
    library.size = ledger.at(library.path).size;
    library.from_cache = ledger.at(library.path).from_cache;
  }
}

void verify(Output& output) {
  const Variant& variant = *output.variant;
  const api::RepairRequest& request = variant.request;
  report::Repair& summary = output.summary;
  const archive::Artifact written =
      archive::open_artifact(summary.output, request.inputs.search.limits, output.staged->path());
  summary.size = size_of(written);
  check_size(summary, variant.policy);
  // By the policy as the output records it, which is what a later `verify` will go by.
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(written);
  const verify::Result result =
      verify::verify(written, manifest ? bundle::recorded_policy(*manifest) : variant.policy,
                     complete(request.checks, request.inputs, variant.options.gpus));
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
  if (too_large && !variant.policy.silences(policy::code::kTooLargeForPypi.name, summary.output))
    io::log_note("the wheel is above the 100 MiB that PyPI takes by default");
}

void commit(Outputs& outputs) {
  std::vector<io::StagedOutput*> staged;
  for (const Output& output : outputs) staged.push_back(output.staged.get());
  io::StagedOutput::commit_together(staged);
}

}  // namespace rocwheel::pipeline

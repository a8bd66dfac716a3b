#include "delivery.hpp"

#include "audit/pypi.hpp"
#include "bundle/assembly.hpp"
#include "destinations.hpp"
#include "estimates.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "set_checks.hpp"

namespace rocwheel::pipeline {
namespace {

std::int64_t time_of_members(const archive::Artifact& input) {
  const std::string epoch = io::environment("SOURCE_DATE_EPOCH");
  constexpr std::int64_t kFirstDayOfZip = 315532800;  // For a folder. GNU tar warns of the time 0.
  if (epoch.empty()) return input.stored_size == 0 ? kFirstDayOfZip : input.newest_time;
  const std::optional<std::uint64_t> seconds = io::parse_number(epoch);
  if (!seconds) refuse("SOURCE_DATE_EPOCH is \"{}\". Set it to a number of seconds", epoch);
  return static_cast<std::int64_t>(*seconds);
}

archive::WriteOptions write_options(const Output& output, const archive::Cache* cache) {
  const Subject& subject = *output.subject;
  // A runtime wheel, device wheel or part has the earliest time that a zip file can, so that it is the same
  // in every run.
  return {.level = subject.request.compression_level,
          .jobs = subject.request.inputs.search.jobs,
          .time = output.summary.is_companion() && subject.artifact().wheel
                      ? 0
                      : time_of_members(subject.artifact()),
          .cache = cache};
}

/// A folder that becomes an archive is that archive's top folder. The ledger's paths are the plan's all the
/// same.
archive::Ledger write_contents(const Output& output, archive::Contents contents, const std::string& path,
                               const archive::WriteOptions& options) {
  const archive::Artifact& input = output.subject->artifact();
  const bool gains_top = !output.subject->options.archive.empty() && input.stored_size == 0;
  const std::string top = gains_top ? input.name() + "/" : "";
  const auto without_top = [top](const archive::Ledger& ledger) {
    archive::Ledger planned;
    for (const auto& [member, written] : ledger) planned[member.substr(top.size())] = written;
    return planned;
  };
  for (archive::Member& member : contents.members) member.path.insert(0, top);
  for (archive::LateMember& late : contents.late)
    late = {top + late.path,
            [=, make = late.make](const archive::Ledger& ledger) { return make(without_top(ledger)); }};
  return without_top(
      bundle::write_as(output.kind(), path, io::file_name(output.summary.output), contents, options));
}

void check_size(const report::Repair& summary, const Subject& subject) {
  const policy::Policy& policy = *subject.policy;
  if (!policy.max_size || summary.size <= *policy.max_size) return;
  const std::string rule =
      subject.request.max_size ? "--max-size" : fmt::format("the policy \"{}\"", policy.name);
  refuse("{}: it would be {}, and {} allows {}. rocwheel audit shows what is large; --gfx drops GPUs{}",
         summary.output, io::format_size(summary.size), rule, io::format_size(*policy.max_size),
         subject.request.split ? "" : ", and --split divides it");
}

void warn_of_ratio(const archive::Artifact& written, const Subject& subject) {
  const std::string reason = audit::explain_refused_ratio(written);
  if (reason.empty() || subject.policy->silences(policy::code::kTooLargeForPypi.name, written.path)) return;
  io::log_warning(reason + ". Compress it less with -z, or publish it on another index");
}

std::uint64_t measure_size(const Output& output) {
  const Subject& subject = *output.subject;
  const archive::Artifact& input = subject.artifact();
  const scan::Options& search = subject.request.inputs.search;
  if (!output.contents) return input.stored_size;
  // An estimate could give the wrong verdict on a limit, and these wheels' files are deflated already.
  if (subject.policy->max_size || output.summary.is_companion()) {
    const io::ScratchFolder scratch;
    write_contents(output, *output.contents, scratch / "output", write_options(output, nullptr));
    const archive::Artifact written =
        archive::open_artifact(output.summary.output, search.limits, scratch / "output");
    warn_of_ratio(written, subject);
    return written.size();
  }
  const bool is_packed = (input.stored_size != 0 || !subject.options.archive.empty()) &&
                         !output.summary.output.ends_with(".tar");
  return estimate_size(output.contents->members, is_packed, search.jobs);
}

WrittenOutput write_one(const Output& output, const archive::Cache* cache,
                        const api::Diagnostics& diagnostics) {
  const archive::Artifact& input = output.subject->artifact();
  WrittenOutput written{output, std::make_unique<io::StagedOutput>(output.summary.output)};
  if (!output.contents) {
    io::write_file(written.staged->path(), *io::open_file(input.path));
    return written;
  }
  archive::WriteOptions options = write_options(output, cache);
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, input.name());
  written.ledger = write_contents(output, *output.contents, written.staged->path(), options);
  return written;
}

archive::Artifact open_written(const WrittenOutput& written) {
  return archive::open_artifact(written.output.summary.output,
                                written.output.subject->request.inputs.search.limits, written.staged->path());
}

/// Whether `other` is called `file`, and is in the folder of `main`.
bool is_beside(const report::Repair& main, const std::string& file, const report::Repair& other) {
  return io::normal_path(other.output) == io::normal_path(io::join_path(io::parent_of(main.output), file));
}

verify::Result run_checks(const Output& output, const archive::Artifact& artifact,
                          const WrittenOutputs& all) {
  const Subject& subject = *output.subject;
  verify::Options options = complete(subject.request.checks, subject.request.inputs, subject.options.gpus);
  // By the policy as the output records it, which is what a later `verify` will go by.
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(artifact);
  const policy::Policy policy = manifest ? bundle::recorded_policy(*manifest) : *subject.policy;
  if (manifest) options.pruned_for = manifest->gpus;
  if (!manifest || output.summary.role != report::Role::main)
    return verify::verify(artifact, policy, options);
  WheelSet set(artifact, *manifest, [&](const std::string& file) {
    return open_written(*std::ranges::find_if(all, [&](const WrittenOutput& other) {
      return is_beside(output.summary, file, other.output.summary);
    }));
  });
  return verify_set(set, policy, options);
}

report::Repair verify_one(const WrittenOutput& written, const WrittenOutputs& all) {
  const Subject& subject = *written.output.subject;
  const api::RepairRequest& request = subject.request;
  report::Repair summary = written.output.summary;
  for (report::Repair::Vendored& library : summary.vendored) {
    library.size = written.ledger.at(library.path).size;
    library.from_cache = library.from_cache || written.ledger.at(library.path).from_cache;
  }
  const archive::Artifact artifact = open_written(written);
  summary.size = artifact.size();
  check_size(summary, subject);
  const verify::Result result =
      summary.is_companion() ? verify::Result{} : run_checks(written.output, artifact, all);
  summary.checks = describe_checks(result, request.checks);
  if (!result.ok()) {
    const std::string_view cause =
        result.failed() ? "it failed verification" : "a required check could not run";
    throw api::Rejection(result.failed() ? Failure::error : Failure::unavailable,
                         fmt::format("{} was not written, because {}:\n{}", io::printable(summary.output),
                                     cause, report::checks_as_text(summary.checks, false)),
                         {}, summary.checks);
  }
  const bool too_large = artifact.wheel && summary.size > audit::kPypiSizeLimit;
  if (too_large && !subject.policy->silences(policy::code::kTooLargeForPypi.name, summary.output)) {
    io::log_note(fmt::format(
        "{} is above the 100 MiB that PyPI takes by default; --split --max-size 100MiB divides it",
        io::file_name(summary.output)));
  }
  warn_of_ratio(artifact, subject);
  return summary;
}

/// `summaries` are those of `outputs`, with their sizes.
Summaries with_downloads(Summaries summaries, const std::vector<const Output*>& outputs) {
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    report::Repair& main = summaries[i];
    if (main.role != report::Role::main) continue;
    main.downloads =
        list_downloads(io::file_name(main.output), outputs[i]->set, [&](const std::string& file) {
          return std::ranges::find_if(summaries, std::bind_front(is_beside, std::cref(main), file))->size;
        });
  }
  return summaries;
}

}  // namespace

Summaries measure_sizes(const Outputs& outputs) {
  Summaries summaries;
  std::vector<const Output*> measured;
  for (const Output& output : outputs) {
    summaries.emplace_back(output.summary).size = measure_size(output);
    check_size(summaries.back(), *output.subject);
    measured.push_back(&output);
  }
  return with_downloads(std::move(summaries), measured);
}

WrittenOutputs write(const Outputs& outputs, const archive::Cache* cache,
                     const api::Diagnostics& diagnostics) {
  WrittenOutputs written;
  for (const Output& output : outputs) written.push_back(write_one(output, cache, diagnostics));
  return written;
}

Summaries verify(const WrittenOutputs& written) {
  Summaries summaries;
  std::vector<const Output*> verified;
  for (const WrittenOutput& one : written) {
    summaries.push_back(verify_one(one, written));
    verified.push_back(&one.output);
  }
  return with_downloads(std::move(summaries), verified);
}

void commit(const WrittenOutputs& written) {
  // A main wheel comes after all that it needs, whose names no other content has. So whenever the run is
  // killed, each main wheel in the folder has its whole set beside it.
  std::vector<io::StagedOutput*> staged, mains;
  for (const WrittenOutput& one : written) {
    warn_of_replacing(one.output);
    (one.output.summary.is_companion() ? staged : mains).push_back(one.staged.get());
  }
  append(staged, mains);
  io::StagedOutput::commit_together(staged);
}

}  // namespace rocwheel::pipeline

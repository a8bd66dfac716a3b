#include "repair/writing.hpp"

#include "audit/estimates.hpp"
#include "formats/archive/deflater.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "repair/size_advice.hpp"

namespace rocwheel::repair {
namespace {

std::int64_t time_of_members(const archive::Artifact& artifact) {
  const std::string epoch = io::environment("SOURCE_DATE_EPOCH");
  constexpr std::int64_t kFirstDayOfZip = 315532800;  // For a folder. GNU tar warns of the time 0.
  if (epoch.empty()) return artifact.is_archive() ? artifact.newest_time : kFirstDayOfZip;
  const std::optional<std::uint64_t> seconds = io::parse_number(epoch);
  if (!seconds) refuse("SOURCE_DATE_EPOCH is \"{}\". Set it to a number of seconds", epoch);
  return static_cast<std::int64_t>(*seconds);
}

archive::WriteOptions write_options(const PlannedOutput& output, const archive::Cache* cache) {
  const RepairInput& input = *output.input;
  // A runtime wheel, device wheel or part has the earliest time that a zip file can, so that it is the same
  // in every run.
  return {
      .level = input.request.compression_level,
      .jobs = input.request.inputs.search.jobs,
      .time = output.summary.is_sibling() && input.artifact().wheel ? 0 : time_of_members(input.artifact()),
      .cache = cache};
}

/// A folder that becomes an archive is that archive's top folder. The ledger's paths are the plan's all the
/// same.
archive::Ledger write_contents(const PlannedOutput& output, archive::Contents contents,
                               const std::string& path, const archive::WriteOptions& options) {
  const archive::Artifact& artifact = output.input->artifact();
  const bool gains_top = !output.input->options.archive.empty() && !artifact.is_archive();
  const std::string top = gains_top ? artifact.name() + "/" : "";
  const auto without_top = [top](const archive::Ledger& ledger) {
    archive::Ledger planned;
    for (const auto& [member, written] : ledger) planned[member.substr(top.size())] = written;
    return planned;
  };
  for (archive::Member& member : contents.members) member.path.insert(0, top);
  for (archive::LateMember& late : contents.late)
    late = {top + late.path,
            [=, make = late.make](const archive::Ledger& ledger) { return make(without_top(ledger)); }};
  const std::string& form = output.input->options.archive;
  const bool keeps_form = form.empty() && output.summary.role != api::Role::selector;
  if (keeps_form && !artifact.is_archive())
    return without_top(archive::write_folder(path, contents, options));
  const bool is_zip = keeps_form ? artifact.kind != archive::Kind::tar : form == "zip";
  return without_top(is_zip
                         ? archive::write_zip(path, contents, options)
                         : archive::write_tar(path, io::file_name(output.summary.output), contents, options));
}

WrittenOutput write_one(const PlannedOutput& output, const archive::Cache* cache,
                        archive::KnownChunks* known_chunks, const api::Diagnostics& diagnostics) {
  const archive::Artifact& artifact = output.input->artifact();
  WrittenOutput written{output, std::make_unique<io::StagedOutput>(output.summary.output)};
  if (!output.contents) {
    io::write_file(written.staged->path(), *io::open_file(artifact.path));
    return written;
  }
  archive::WriteOptions options = write_options(output, cache);
  options.known_chunks = known_chunks;
  if (diagnostics.progress) options.progress = std::bind_front(diagnostics.progress, artifact.name());
  written.ledger = write_contents(output, *output.contents, written.staged->path(), options);
  return written;
}

}  // namespace

void check_size(const PlannedOutput& output, const archive::Artifact& written) {
  const RepairInput& input = *output.input;
  const policy::Policy& policy = *input.policy;
  if (!policy.max_size || written.size() <= *policy.max_size) return;
  const std::string rule =
      input.request.max_size ? "--max-size" : fmt::format("the policy \"{}\"", policy.name);
  refuse("{}: it would be {}, and {} allows {}.\n{}", output.summary.output, io::format_size(written.size()),
         rule, io::format_size(*policy.max_size), advise_on_size(output, written, *policy.max_size));
}

void warn_of_ratio(const archive::Artifact& written, const RepairInput& input) {
  const std::string reason = audit::explain_refused_ratio(written);
  if (reason.empty() || input.policy->silences(policy::code::kTooLargeForPypi.name, written.path)) return;
  io::log_warning(reason + ". Compress it less with -z, or publish it on another index");
}

std::uint64_t measure_size(const PlannedOutput& output) {
  const RepairInput& input = *output.input;
  const archive::Artifact& artifact = input.artifact();
  const api::SearchOptions& search = input.request.inputs.search;
  if (!output.contents) {
    check_size(output, artifact);
    return artifact.size();
  }
  // An estimate could give the wrong verdict on a limit, and these wheels' files are deflated already.
  if (input.policy->max_size || output.summary.is_sibling()) {
    const io::ScratchFolder scratch;
    write_contents(output, *output.contents, scratch / "output", write_options(output, nullptr));
    const archive::Artifact written =
        archive::open_artifact(output.summary.output, search.limits, scratch / "output");
    check_size(output, written);
    warn_of_ratio(written, input);
    return written.size();
  }
  const bool is_packed =
      (artifact.is_archive() || !input.options.archive.empty()) && !output.summary.output.ends_with(".tar");
  return audit::estimate_size(output.contents->members, is_packed, search.jobs);
}

archive::Artifact open_written(const WrittenOutput& written) {
  archive::Artifact artifact =
      archive::open_artifact(written.output.summary.output,
                             written.output.input->request.inputs.search.limits, written.staged->path());
  // A folder that became an archive has other paths there.
  if (!artifact.wheel) return artifact;
  for (archive::Member& member : artifact.members) {
    if (written.ledger.contains(member.path)) member.written = written.ledger.at(member.path).checksums;
  }
  return artifact;
}

WrittenOutputs write(const PlannedOutputs& outputs, const archive::Cache* cache,
                     const api::Diagnostics& diagnostics) {
  archive::KnownChunks known;
  return list_of(outputs, [&](const PlannedOutput& output) {
    return write_one(output, cache, outputs.size() > 1 ? &known : nullptr, diagnostics);
  });
}

void commit(const WrittenOutputs& written) {
  // A main wheel comes after all that it needs, whose names no other content has. So whenever the run is
  // killed, each main wheel in the folder has its whole set beside it.
  std::vector<io::StagedOutput*> staged, mains;
  for (const WrittenOutput& one : written) {
    warn_of_replacing(one.output);
    (one.output.summary.is_sibling() ? staged : mains).push_back(one.staged.get());
  }
  append(staged, mains);
  io::StagedOutput::commit_together(staged);
}

}  // namespace rocwheel::repair

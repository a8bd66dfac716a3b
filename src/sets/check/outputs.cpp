// The verify stage of a repair: each output is read back, and judged as its user would install it.

#include "io/log.hpp"
#include "repair/size_advice.hpp"
#include "report/repair.hpp"
#include "sets/check/checks.hpp"

namespace rocwheel::sets {
namespace {

using repair::PlannedOutput, repair::RepairInput, repair::WrittenOutput, repair::WrittenOutputs;

/// Whether `other` is called `file`, and is in the folder of `main`.
bool is_beside(const api::Output& main, const std::string& file, const api::Output& other) {
  return io::normal_path(other.output) == io::normal_path(io::join_path(io::parent_of(main.output), file));
}

verify::Result run_checks(const PlannedOutput& output, const archive::Artifact& artifact,
                          const WrittenOutputs& all) {
  const RepairInput& input = *output.input;
  verify::Options options{input.request.checks, input.options.gpus, repair::search_for(input.request)};
  // By the policy as the output records it, which is what a later `verify` will go by.
  const std::optional<scan::Manifest> manifest = scan::read_manifest(artifact);
  const policy::Policy policy = manifest ? scan::recorded_policy(*manifest) : *input.policy;
  if (manifest) options.pruned_for = manifest->gpus;
  if (!manifest || output.summary.role != api::Role::main) return verify::verify(artifact, policy, options);
  WheelSet set(artifact, *manifest, [&](const std::string& file) {
    return open_written(*std::ranges::find_if(all, [&](const WrittenOutput& other) {
      return is_beside(output.summary, file, other.output.summary);
    }));
  });
  return verify_set(set, policy, options);
}

api::Output verify_one(const WrittenOutput& written, const WrittenOutputs& all) {
  const RepairInput& input = *written.output.input;
  api::Output summary = written.output.summary;
  for (api::Output::Vendored& library : summary.vendored) {
    library.size = written.ledger.at(library.path).size;
    library.from_cache = library.from_cache || written.ledger.at(library.path).from_cache;
  }
  const archive::Artifact artifact = open_written(written);
  summary.size = artifact.size();
  check_size(written.output, artifact);
  const verify::Result result =
      summary.is_sibling() ? verify::Result{} : run_checks(written.output, artifact, all);
  summary.checks = result.checks;
  if (!result.ok()) {
    const std::string_view cause =
        result.failed() ? "it failed verification" : "a required check could not run";
    throw api::Rejection(result.failed() ? Failure::error : Failure::unavailable,
                         fmt::format("{} was not written, because {}:\n{}", io::printable(summary.output),
                                     cause, report::checks_as_text(summary.checks, false)),
                         {}, summary.checks);
  }
  const bool too_large = artifact.wheel && summary.size > audit::kPypiSizeLimit;
  if (too_large && !input.policy->silences(policy::code::kTooLargeForPypi.name, summary.output)) {
    io::log_note(fmt::format("{} is {}, above the 100 MiB that PyPI takes by default.\n{}",
                             io::file_name(summary.output), io::format_size(summary.size),
                             advise_on_size(written.output, artifact, audit::kPypiSizeLimit)));
  }
  warn_of_ratio(artifact, input);
  return summary;
}

/// `summaries` are those of `outputs`, with their sizes.
Summaries with_downloads(Summaries summaries, const repair::PlannedOutputs& outputs) {
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    api::Output& main = summaries[i];
    if (main.role != api::Role::main) continue;
    main.downloads = list_downloads(io::file_name(main.output), outputs[i].set, [&](const std::string& file) {
      return std::ranges::find_if(summaries, std::bind_front(is_beside, std::cref(main), file))->size;
    });
  }
  return summaries;
}

}  // namespace

Summaries measure_outputs(const repair::PlannedOutputs& outputs) {
  Summaries summaries;
  for (const PlannedOutput& output : outputs)
    summaries.emplace_back(output.summary).size = measure_size(output);
  return with_downloads(std::move(summaries), outputs);
}

Summaries verify_outputs(const repair::PlannedOutputs& outputs, const WrittenOutputs& written) {
  const auto verify = [&](const WrittenOutput& one) { return verify_one(one, written); };
  return with_downloads(list_of(written, verify), outputs);
}

}  // namespace rocwheel::sets

// The compile check: the artifact's own run-time compiler builds a kernel, and its comgr reads each bundle.

#include "verify/checks/checks.hpp"
#include "verify/jobs.hpp"
#include "verify/proofs.hpp"

namespace rocwheel::verify {
namespace {

/// Writes the start of each bundle where the probe can show it to comgr. Returns how many there are.
std::size_t add_bundles(const InstalledArtifact& installed, const std::string& file, Pairs<Job>& job) {
  std::string tables;
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own()) continue;
    const scan::DeviceCode& device = node.binary->device;
    for (const gpu::Bundle& bundle : device.listing.bundles) {
      Strings lines = {
          fmt::format("the bundle at {:#x} of {}", bundle.range.offset, io::printable(node.label()))};
      for (const gpu::Entry& entry : bundle.entries) {
        if (entry.target && entry.target->processor != gpu::kSpirv && entry.range.size != 0)
          lines.push_back(entry.target->id());
      }
      job.add(Job::bundle, io::join(lines, "\n"));
      tables += gpu::read_plain_start(device.section, bundle, probe::kBundleTable);
      tables.resize(io::align_up(tables.size(), probe::kBundleTable));
    }
  }
  job.add(Job::tables_file, file);
  io::write_file(file, tables);
  return tables.size() / probe::kBundleTable;
}

/// "" if `code` is a code object for `target`, and else what it is.
std::string judge_code(const io::SourcePtr& code, const std::string& target) {
  const std::string head = code->peek(0, 64);
  if (target.starts_with("sm_")) {
    const auto id = elf::identify(head);
    // CUDA 13 moved the number from the first byte of e_flags to the second.
    const bool right =
        id && id->machine == gpu::kCudaMachine &&
        has(Strings{fmt::format("sm_{}", id->flags & 0xFFU), fmt::format("sm_{}", id->flags >> 8U & 0xFFU)},
            target);
    return right ? "" : "something that is not a CUDA binary for it";
  }
  gpu::Targets targets = gpu::has_bundle_magic(head) ? gpu::list_bundles(code).targets() : gpu::Targets{};
  if (const auto object = gpu::identify_code_object(head); object && object->target)
    targets = {*object->target};
  if (gpu::any_serves(targets, gpu::parse_target(target).value_or(gpu::Target{}))) return "";
  return targets.empty() ? "something that is not a code object"
                         : "code for " + io::join(gpu::ids_of(targets), ", ");
}

/// Whether the artifact ships HIP's headers, and its loader points the compiler at them.
bool ships_headers(const InstalledArtifact& installed) {
  const auto is_pointed_at = [](const scan::DataSet& set) { return set.is_headers && !set.variable.empty(); };
  return installed.loader.is_needed && std::ranges::any_of(installed.nodes(), [&](const scan::Node& node) {
           return node.is_own() && std::ranges::any_of(node.data, is_pointed_at);
         });
}

}  // namespace

Check check_compile(const InstalledArtifact& installed, const Room& room) {
  const std::string target =
      vendor_of(installed) == Vendor::nvidia ? "sm_80" : choose_virtual_gpus(installed)[0].id();
  const std::string folder = room.make_folder();
  Pairs<Job> job = job_as_user(installed);
  const Proofs::Trial trial(installed, "compile for " + target);
  const bool compiles = trial.passed_for().empty();
  job.add(Job::compile, compiles ? fmt::format("{}\n{}/code", target, folder) : "");
  const bool headers = ships_headers(installed);
  if (headers) job.add(Job::headers);
  const std::size_t bundles = add_bundles(installed, folder + "/tables", job);
  ProbeRun run = room.run(job);
  const std::string compiler = run.events.last(Event::compiler);
  if (!compiler.empty() && compiles) {
    const std::string wrong = judge_code(io::open_file(folder + "/code"), target);
    if (!wrong.empty())
      run.add_problem(fmt::format("asked for {}, {} gave {}", target, io::file_name(compiler), wrong));
  }
  std::string detail = fmt::format("{} built a code object for {}", io::file_name(compiler), target);
  if (headers) detail += " from a kernel that includes HIP's headers";
  if (!compiles) detail += fmt::format(" in {}, which has the same ROCm", trial.passed_for());
  if (run.went_well()) trial.record_pass();
  if (const std::string found = run.events.last(Event::looked_up); !found.empty()) {
    detail += fmt::format("; comgr found {} in {}",
                          found == "1" ? "the code object" : "all " + found + " code objects",
                          io::count_of(bundles, "bundle"));
  } else if (bundles != 0) {
    detail += "; the look-up of bundles was skipped, since no comgr that has it was loaded";
  }
  return run.conclude(Kind::compile, detail);
}

}  // namespace rocwheel::verify

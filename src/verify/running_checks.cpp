// The four checks that run the artifact's code.

#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "room.hpp"

namespace rocwheel::verify {
namespace {

enum class Vendor : std::uint8_t { none, amd, nvidia };

Vendor vendor_of(const Subject& subject) {
  Vendor vendor = Vendor::none;
  const auto note = [&](const std::string& name) {
    const policy::Library* library = subject.policy.find_library(name);
    if (library != nullptr && library->group == policy::group::kRocm) vendor = Vendor::amd;
    if (library != nullptr && library->group == policy::group::kCuda && vendor == Vendor::none)
      vendor = Vendor::nvidia;
  };
  for (const scan::Node& node : subject.graph.nodes) note(node.name);
  subject.graph.for_each_shipped_edge(
      [&](const scan::Node&, const scan::Edge& edge) { note(edge.need.name); });
  return vendor;
}

probe::Pairs job_for(const std::string& check, Vendor vendor) {
  probe::Pairs job;
  job.add("check", check);
  job.add("platform", vendor == Vendor::nvidia ? "nvidia" : "amd");
  return job;
}

/// A GPU that the user asked for, else one that the artifact's own code is for, else one that all releases
/// know.
std::string choose_target(const Subject& subject) {
  if (!subject.options.gpus.empty()) return subject.options.gpus[0].gpus[0].id();
  const gpu::Targets common =
      audit::common_gpus(audit::list_coverage(subject.graph)).value_or(gpu::Targets{});
  return common.empty() ? "gfx90a" : common[0].id();
}

/// Writes the start of each bundle where the probe can show it to comgr. Returns how many there are.
std::size_t add_bundles(const Subject& subject, Room& room, probe::Pairs& job) {
  constexpr std::uint64_t kTable = 4096;
  std::string tables;
  for (const scan::Node& node : subject.graph.nodes) {
    const scan::DeviceCode& device = node.binary->device;
    for (const gpu::Bundle& bundle : node.is_own() ? device.listing.bundles : std::vector<gpu::Bundle>{}) {
      Strings lines = {
          fmt::format("the bundle at {:#x} of {}", bundle.range.offset, io::printable(node.label()))};
      for (const gpu::Entry& entry : bundle.entries) {
        if (entry.target && entry.target->processor != gpu::kSpirv && entry.range.size != 0)
          lines.push_back(entry.target->id());
      }
      job.add("bundle", io::join(lines, "\n"));
      tables += gpu::read_plain_start(device.section, bundle, kTable);
      tables.resize(io::align_up(tables.size(), kTable));
    }
  }
  job.add("tables-file", room.scratch_file("tables"));
  io::write_file(room.scratch_file("tables"), tables);
  return tables.size() / kTable;
}

/// "" if `code` is a code object for `target`, and else what it is.
std::string judge_code(const io::SourcePtr& code, const std::string& target) {
  const std::string head = code->peek(0, 64);
  if (target.starts_with("sm_")) {
    constexpr std::uint16_t kCuda = 190;
    const auto id = elf::identify(head);
    // CUDA 13 moved the number from the first byte of e_flags to the second.
    const bool right =
        id && id->machine == kCuda &&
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

}  // namespace

Check check_load(const Subject& subject, Room& room) {
  Visit visit = room.visit({}, true);
  std::size_t libraries = 0;
  std::size_t programs = 0;
  for (const scan::Node& node : subject.graph.nodes) {
    if (!node.is_own() || !node.binary->is_dynamic) continue;
    if (!node.binary->is_program && node.module.empty()) ++libraries;
    if (!node.binary->is_program || node.binary->needs.empty()) continue;
    ++programs;
    const Visit traced = room.trace(node);
    for (const std::string& problem : traced.problems)
      visit.problems.push_back(fmt::format("{}: {}", node.member, problem));
    if (visit.obstacle.empty()) visit.obstacle = traced.obstacle;
  }
  if (!visit.problems.empty() && visit.events.last("leak").empty()) room.mark_unusable();
  Strings done = {"imported " + io::count_of(visit.events.all("imported").size(), "module"),
                  "opened " + io::count_of(libraries, "library", "libraries")};
  if (programs != 0) done.push_back("linked " + io::count_of(programs, "program"));
  return visit.conclude("load", io::join(done, ", ") + ", with all symbols bound and no leak from the host");
}

Check check_compile(const Subject& subject, Room& room) {
  const Vendor vendor = vendor_of(subject);
  if (vendor == Vendor::none) return {"compile", Status::skipped, "the artifact does not use HIP"};
  const std::string target = vendor == Vendor::nvidia ? "sm_80" : choose_target(subject);
  probe::Pairs job = job_for("compile", vendor);
  job.add("target", target);
  job.add("code-file", room.scratch_file("code"));
  const std::size_t bundles = add_bundles(subject, room, job);
  Visit visit = room.visit(job, false);
  const std::string compiler = visit.events.last("compiler");
  if (!compiler.empty()) {
    const std::string wrong = judge_code(io::open_file(room.scratch_file("code")), target);
    if (!wrong.empty())
      visit.problems.push_back(
          fmt::format("asked for {}, {} gave {}", target, io::file_name(compiler), wrong));
  }
  std::string detail = fmt::format("{} built a code object for {}", io::file_name(compiler), target);
  if (const std::string found = visit.events.last("looked-up"); !found.empty()) {
    detail += fmt::format("; comgr found {} in {}",
                          found == "1" ? "the code object" : "all " + found + " code objects",
                          io::count_of(bundles, "bundle"));
  } else if (bundles != 0) {
    detail += "; the look-up of bundles was skipped, since no comgr that has it was loaded";
  }
  return visit.conclude("compile", detail);
}

Check check_launch(const Subject& subject, Room& room) {
  const Vendor vendor = vendor_of(subject);
  if (vendor == Vendor::none) return {"launch", Status::skipped, "the artifact does not use HIP"};
  Visit visit = room.visit(job_for("launch", vendor), false);
  for (const std::string& name : visit.events.all("target")) {
    const std::optional<gpu::Target> gpu = gpu::parse_target(name);
    for (const audit::Coverage& part : audit::list_coverage(subject.graph)) {
      if (!gpu || !part.binding || gpu::any_serves(part.targets(), *gpu)) continue;
      add_once(visit.problems,
               fmt::format("{} has no code for this GPU ({}); it has {}. Build it for that target too",
                           part.name, name, io::join(gpu::ids_of(part.targets()), ", ")));
    }
  }
  return visit.conclude("launch", io::join(visit.events.all("device"), "\n"));
}

Check check_run(const Subject& subject, Room& room) {
  probe::Pairs job;
  job.add("code", subject.options.code);
  const Visit visit = room.visit(job, false);
  return visit.conclude("run", "the code ran to its end" + quote_output(visit.output));
}

}  // namespace rocwheel::verify

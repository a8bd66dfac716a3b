#include <ranges>

#include "verify/checks/checks.hpp"
#include "verify/jobs.hpp"
#include "verify/machine.hpp"
#include "verify/proofs.hpp"

namespace rocwheel::verify {
namespace {

Pairs<Job> as_launch(Pairs<Job> job, GpuKind kind) {
  job.add(Job::launch);
  if (kind != GpuKind::virtual_gpu) job.add(Job::executes);
  if (kind == GpuKind::real) job.add(Job::real);
  return job;
}

std::size_t sum_of(const ProbeRun& run, Event key) {
  return total_of(run.events.all(key),
                  [](const std::string& text) { return io::parse_number(text).value_or(0); });
}

/// What was done with the artifact's own code and its libraries.
std::string describe_proof(const ProbeRun& run, GpuKind kind) {
  std::string text = "loaded " + io::count_of(sum_of(run, Event::code_objects), "code object");
  if (const std::size_t kernels = sum_of(run, Event::kernels); kernels != 0)
    text += " with " + io::count_of(kernels, "kernel");
  const std::string called = io::join(run.events.all(Event::called), ", ");
  if (called.empty()) return text;
  return text + (kind == GpuKind::virtual_gpu ? "; called " : "; right values from ") + called;
}

/// Why the runtime cannot be tried on this GPU whatever the artifact holds; "" if it can.
std::string try_runtime_alone(const InstalledArtifact& installed, const Room& room, const Gpu& gpu) {
  Pairs<Job> job = as_launch(job_for_runtime_alone(installed), gpu.kind);
  job.add(Job::test_kernels);
  const ProbeRun run = room.run(job, gpu);
  if (run.problems.empty()) return run.is_limited ? run.obstacle : "";
  if (const std::string limit = describe_memory_limit(); !limit.empty())
    return "the runtime does not start under this process's limits: " + limit;
  return "this ROCm does not start on it: " + run.describe_trouble();
}

/// Whether the runtime took the GPU that it was given, and not one that it reached by some other way.
bool reports_gpu(const ProbeRun& run, const Gpu& gpu) {
  const Strings targets = run.events.all(Event::target);
  const auto is_it = [&](const std::string& id) {
    return driver_number_of(id.substr(0, id.find(':'))) == driver_number_of(gpu.target.processor);
  };
  return (gpu.kind != GpuKind::virtual_gpu || run.events.contains(Event::virtual_gpu)) &&
         std::ranges::all_of(targets, is_it);
}

/// Why a failed call into `library` says nothing about the artifact; "" if it does.
std::string excuse_call(const InstalledArtifact& installed, const ProbeRun& run, const Problem& problem) {
  if (problem.file.empty()) return "";
  if (!io::is_within(installed.top(), io::real_path(problem.file)))
    return "it is this machine's, and it failed: " + problem.text;
  const std::string instruction = find_missing_instruction(run.output);
  const bool was_last = problem.file == cut_field(run.events.last(Event::step)).first;
  return was_last && !instruction.empty() ? "the emulator lacks the instruction " + instruction : "";
}

/// Runs the job, and again without each library whose failure is not the artifact's.
ProbeRun run_with_excuses(const InstalledArtifact& installed, const Room& room, const Gpu& gpu,
                          Pairs<Job> job) {
  Strings notes;
  while (true) {
    ProbeRun run = room.run(job, gpu);
    const std::size_t earlier = notes.size();
    for (const Problem& problem : run.problems) {
      const std::string excuse = excuse_call(installed, run, problem);
      if (excuse.empty() || has(job.all(Job::omit), problem.file)) continue;
      job.add(Job::omit, problem.file);
      notes.push_back(fmt::format("{} was not checked: {}", io::file_name(problem.file), excuse));
    }
    if (notes.size() != earlier) continue;
    append(run.notes, notes);
    return run;
  }
}

Check labelled(Check check, const Gpu& gpu) {
  check.detail = gpu.name() + ": " + check.detail;
  check.emulated = gpu.kind == GpuKind::emulated;
  return check;
}

Check conclude_run(const Room& room, const ProbeRun& run, const Gpu& gpu, std::string_view what) {
  std::string detail = fmt::format("{} ran to its end{}", what, room.where());
  if (gpu.kind == GpuKind::virtual_gpu)
    detail +=
        run.events.contains(Event::virtual_gpu) ? ", and no kernel was executed" : ", and never used the GPU";
  Check check =
      run.conclude(Kind::run, detail + quote_output(io::replace_all(run.output, run.root + "/", "")));
  if (gpu.kind == GpuKind::real) return check;
  const std::string instruction = find_missing_instruction(run.output);
  if (check.status == Status::failed && !instruction.empty())
    check = skipped(Kind::run,
                    fmt::format("{} needs the instruction {}, which the emulator lacks", what, instruction));
  return labelled(check, gpu);
}

}  // namespace

Check check_simulated_gpu(const InstalledArtifact& installed, const Room& room, const Gpu& gpu) {
  const Kind kind = gpu.kind == GpuKind::emulated ? Kind::launch : Kind::device;
  Pairs<Job> job = as_launch(job_as_user(installed), gpu.kind);
  job.add(Job::prove_on, "0");
  add_device_code(installed, gpu.target.id(), room.make_folder(), job);
  const Proofs::Trial trial(installed, gpu.name() + io::join(job.all(Job::call), " "));
  const bool is_new = trial.passed_for().empty();
  if (is_new) job.add(Job::test_kernels);
  if (!is_new) job.remove(Job::call);
  ProbeRun run = run_with_excuses(installed, room, gpu, job);

  // The known-good kernel comes first. If the probe did not get past it, the artifact is at fault only if the
  // runtime does better without it.
  std::string obstacle;
  if (!run.problems.empty() && !run.events.contains(Event::ready))
    obstacle = try_runtime_alone(installed, room, gpu);
  if (run.events.contains(Event::ready) && !reports_gpu(run, gpu))
    obstacle = "the runtime did not take it for its GPU";
  if (!obstacle.empty()) run = {.obstacle = obstacle, .root = run.root};

  if (!run.problems.empty()) append(run.notes, list_partial_code(installed, gpu.target));
  const std::string reported = run.events.last(Event::target);
  const Strings missing = list_missing_code(installed, reported.empty() ? gpu.target.id() : reported);
  for (const std::string& line : std::views::reverse(missing))
    run.problems.insert(run.problems.begin(), {line});
  const bool has_computed = gpu.kind == GpuKind::emulated && is_new;
  if (!is_new)
    run.notes.push_back(
        "the test kernel and the library calls were not repeated: the same ROCm passed them in " +
        trial.passed_for());
  const Check check =
      run.conclude(kind, fmt::format("{} started; {}{}", run.events.last(Event::ready),
                                     has_computed ? "the test kernel's values are right; " : "",
                                     describe_proof(run, gpu.kind)));
  if (check.status == Status::passed && run.notes.empty()) trial.record_pass();
  // What the machine lacks is the same for every GPU, and is said once.
  return check.status == Status::skipped && obstacle.empty() ? check : labelled(check, gpu);
}

Check check_real_gpus(const InstalledArtifact& installed, const Room& room) {
  const Pairs<Job> launch = as_launch(job_as_user(installed), GpuKind::real);
  // A set has other wheels for other GPUs.
  const auto is_meant = [&](const std::string& target) {
    const Options& options = installed.options;
    return options.siblings.empty() || options.gpus.empty() ||
           gpu::wanted(gpu::parse_target(target).value_or(gpu::Target{}), options.gpus);
  };
  Pairs<Job> first = launch;
  first.add(Job::test_kernels);
  ProbeRun tested = room.run(first);
  const Strings targets = tested.events.all(Event::target);
  if (!targets.empty() && std::ranges::none_of(targets, is_meant))
    return skipped(Kind::launch,
                   "these wheels of the set are not for this machine's " + io::join(targets, ", "));
  for (const std::string& target : targets | std::views::filter(is_meant)) {
    for (const std::string& line : list_missing_code(installed, target)) tested.add_problem(line);
  }
  if (!tested.went_well()) return tested.conclude(Kind::launch, "");

  // Only now is it known what the GPUs are. Those of one kind would all do the same.
  Strings proven;
  Strings lines = tested.events.all(Event::device);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (!is_meant(targets[index]) || has(proven, targets[index])) continue;
    proven.push_back(targets[index]);
    Pairs<Job> job = launch;
    job.add(Job::prove_on, std::to_string(index));
    add_device_code(installed, targets[index], room.make_folder(), job);
    const ProbeRun run = room.run(job);
    if (!run.went_well()) return run.conclude(Kind::launch, "");
    lines.at(index) += "; " + describe_proof(run, GpuKind::real);
  }
  return tested.conclude(Kind::launch, io::join(lines, "\n"));
}

Check check_run(const Room& room, const Gpu& gpu) {
  return conclude_run(room, room.run_code(gpu), gpu, "the code");
}

Check check_program(const InstalledArtifact& installed, const Room& room, const Gpu& gpu) {
  Check check = conclude_run(room, room.run_program(gpu), gpu, "the program");
  if (gpu.kind == GpuKind::real && !installed.graph.is_windows())
    check.detail = (has_real_gpu() ? "this machine's GPU: " : "no GPU: ") + check.detail;
  return check;
}

}  // namespace rocwheel::verify

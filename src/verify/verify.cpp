// Decides which checks run, runs them side by side, and gathers what they found.

#include <array>

#include "audit/findings.hpp"
#include "io/system.hpp"
#include "verify/machine.hpp"
#include "verify/windows/room.hpp"

namespace rocwheel::verify {
namespace {

constexpr std::array kKinds = {Kind::static_check, Kind::load, Kind::compile,
                               Kind::launch,       Kind::run,  Kind::device};

constexpr const char* kDidNotLoad = "the artifact did not load";

/// One child process, or a few in a row. A check has one task for each GPU.
using Task = std::function<Check()>;

/// Why a check is not to run; "" if it is.
std::string reason_to_leave_out(Kind kind, const policy::Policy& policy, const Options& options) {
  constexpr const char* kNotAsked = "not asked for";
  if (kind == Kind::run && !options.has_something_to_run()) return "no --run code was given";
  if (kind == Kind::static_check) return options.level == Level::none ? kNotAsked : "";
  if (options.level < Level::load) return kNotAsked;
  if (kind == Kind::load || kind == Kind::run || (kind == Kind::launch && !options.emulate.empty()))
    return "";
  if (options.level == Level::load) return kNotAsked;
  if (options.level == Level::gpu || policy.use_catalogue) return "";
  return fmt::format("the policy \"{}\" has no ROCm knowledge; ask with --policy bundled", policy.name);
}

/// Why a check cannot be made on a Windows artifact; "" if it can.
std::string reason_against_windows(Kind kind, const InstalledArtifact& installed) {
  const Options& options = installed.options;
  const bool is_simulated = kind == Kind::device || (kind == Kind::run && options.runs_on_virtual_gpu) ||
                            (!options.emulate.empty() && (kind == Kind::launch || kind == Kind::run));
  if (is_simulated) return "a virtual or emulated GPU stands in for Linux's driver, and it is for Windows";
  if (kind != Kind::load && kind != Kind::run && !io::host_is_windows())
    return "a Windows runtime cannot be driven from Linux";
  return describe_absent_dlls(common_part(installed));
}

std::vector<Task> skip_task(Kind kind, const std::string& reason) {
  return {[=] { return skipped(kind, reason); }};
}

class Verification {
 public:
  Verification(const Installation& installation, const Options& options)
      : installation_(installation), installed_(installation.view(options)), options_(options) {}

  /// For each kind, in the end, at least one outcome.
  std::vector<Check> run() {
    if (options_.level >= Level::load) open_room();
    // The slowest come first. The user's code may do anything, so it waits for the others.
    run_together({Kind::launch, Kind::device, Kind::compile, Kind::load, Kind::static_check});
    if (!is_usable_) std::ranges::for_each(outcomes_, skip_for_load);
    run_together({Kind::run});
    return outcomes_;
  }

 private:
  static void skip_for_load(Check& check) {
    if (check.kind != Kind::static_check && check.kind != Kind::load && check.status != Status::passed)
      check = skipped(check.kind, kDidNotLoad);
  }

  [[nodiscard]] const Room& room() const {
    return windows_room_ ? static_cast<const Room&>(*windows_room_) : *room_;
  }

  void open_room() {
    host_ = inspect_host(installed_);
    if (!host_.obstacle.empty()) return;
    if (installed_.graph.is_windows()) {
      host_.obstacle = windows_room_.emplace(installed_).obstacle();
      return;
    }
    if (options_.install_requirements && !host_.python.empty())
      host_.python = install_requirements(installed_, host_.python, environment_.emplace().path());
    room_.emplace(installed_, host_.python);
  }

  void run_together(const std::vector<Kind>& kinds) {
    std::vector<Task> tasks;
    for (const Kind kind : kinds) append(tasks, list_tasks(kind));
    const std::size_t first = outcomes_.size();
    outcomes_.resize(first + tasks.size());
    io::parallel_for(tasks.size(), options_.scan.jobs,
                     [&](std::size_t i) { outcomes_[first + i] = tasks[i](); });
  }

  [[nodiscard]] std::string reason_to_skip(Kind kind) const {
    std::string reason = reason_to_leave_out(kind, installed_.policy, options_);
    if (reason.empty() && kind != Kind::static_check) reason = host_.obstacle;
    if (reason.empty() && kind != Kind::static_check && windows_room_)
      reason = reason_against_windows(kind, installed_);
    return reason.empty() && !is_usable_ ? kDidNotLoad : reason;
  }

  std::vector<Task> list_tasks(Kind kind) {
    if (const std::string reason = reason_to_skip(kind); !reason.empty()) return skip_task(kind, reason);
    if (kind == Kind::static_check) return {[this] { return check_static(installed_); }};
    if (kind == Kind::load) return {[this] { return load(); }};
    return kind == Kind::run ? list_runs() : list_gpu_tasks(kind);
  }

  /// A check of the GPU runtime is made on each part of the artifact that can use one here.
  [[nodiscard]] std::vector<Task> list_gpu_tasks(Kind kind) const {
    std::vector<InstalledArtifact> parts = list_back_ends(installed_);
    parts.push_back(common_part(installed_));
    std::vector<Task> tasks;
    std::string obstacle = "the artifact does not use HIP";
    for (const InstalledArtifact& part : parts) {
      const Vendor vendor = vendor_of(part);
      if (vendor == Vendor::none) continue;
      if (vendor == Vendor::nvidia && kind == Kind::device) {
        obstacle = "the virtual GPU is an AMD one, and the artifact is for NVIDIA";
      } else if (part.back_end != nullptr && !absent_externals(part).empty()) {
        obstacle = "this machine has the ROCm of none of its back ends";
      } else {
        for (const Gpu& gpu : list_gpus(kind, part))
          tasks.emplace_back([this, kind, part, gpu] { return check_part(gpu, kind, part); });
      }
    }
    return tasks.empty() ? skip_task(kind, obstacle) : tasks;
  }

  /// A program's runs share the user's working folder, so they come one after the other.
  [[nodiscard]] std::vector<Task> list_runs() const {
    std::vector<Task> tasks;
    if (!options_.code.empty()) {
      const InstalledArtifact part = options_.runs_on_virtual_gpu ? installed_ : common_part(installed_);
      for (const Gpu& gpu : room().make_gpus(part, choose_gpu_kind(options_, false)))
        tasks.emplace_back([this, gpu] { return check_run(room(), gpu); });
    }
    if (options_.program.empty()) return tasks;
    const bool lacks_gpu = room_ && !has_real_gpu() && vendor_of(installed_) == Vendor::amd;
    const std::vector<Gpu> gpus = room().make_gpus(installed_, choose_gpu_kind(options_, lacks_gpu));
    const auto run_on = [this](const Gpu& gpu) { return check_program(installed_, room(), gpu); };
    tasks.emplace_back([=] { return merge(list_of(gpus, run_on)); });
    return tasks;
  }

  [[nodiscard]] std::vector<Gpu> list_gpus(Kind kind, const InstalledArtifact& part) const {
    if (kind == Kind::device) return room().make_gpus(part, GpuKind::virtual_gpu);
    if (kind == Kind::compile || options_.emulate.empty()) return {Gpu{}};
    std::vector<Gpu> gpus = room().make_gpus(part, GpuKind::emulated);
    if (options_.level == Level::gpu && gpus[0].kind != GpuKind::real) gpus.emplace(gpus.begin());
    return gpus;
  }

  [[nodiscard]] Check check_on(const Gpu& gpu, Kind kind, const InstalledArtifact& part) const {
    if (kind == Kind::compile) return check_compile(part, room());
    return gpu.kind == GpuKind::real ? check_real_gpus(part, room()) : check_simulated_gpu(part, room(), gpu);
  }

  [[nodiscard]] Check check_part(const Gpu& gpu, Kind kind, const InstalledArtifact& part) const {
    Check check = check_on(gpu, kind, part);
    if (part.back_end != nullptr && check.status != Status::skipped)
      check.detail = name_of_back_end(part) + ": " + check.detail;
    return check;
  }

  Check load() {
    const LoadResult result =
        windows_room_ ? check_windows_load(installed_, *windows_room_) : check_load(installed_, *room_);
    is_usable_ = result.is_usable;
    const bool loads_again =
        result.check.status == Status::passed && !options_.variables_for_second_load.empty() && room_;
    return loads_again ? load_again(result.check) : result.check;
  }

  [[nodiscard]] Check load_again(const Check& first) const {
    Options options = options_;
    options.variables = options.variables_for_second_load;
    const InstalledArtifact installed = installation_.view(options);
    Check second = check_load(installed, CleanRoom(installed, host_.python)).check;
    if (second.status == Status::passed) return first;
    Strings settings;
    for (const auto& [name, value] : options.variables) settings.push_back(name + "=" + value);
    second.detail = fmt::format("with {}: {}", io::join(settings, " "), second.detail);
    return second;
  }

  const Installation& installation_;
  InstalledArtifact installed_;
  const Options& options_;
  Host host_;
  std::optional<io::ScratchFolder> environment_;
  std::optional<CleanRoom> room_;
  std::optional<WindowsRoom> windows_room_;
  bool is_usable_ = true;
  std::vector<Check> outcomes_;
};

/// Whether the user asked for what this check was to show.
bool is_required(Kind kind, const Options& options) {
  if (kind == Kind::load) return options.level == Level::load;
  if (kind == Kind::run) return options.has_something_to_run();
  return kind == Kind::launch && (options.level == Level::gpu || !options.emulate.empty());
}

/// A cause that stops several checks is said under the first.
void leave_out_repeats(Checks& checks) {
  std::vector<std::pair<std::string, Kind>> said;
  for (Check& check : checks) {
    if (check.status != Status::failed) continue;
    Strings lines;
    const std::size_t earlier = said.size();
    for (const std::string& line : io::words(check.detail, "\n")) {
      // A line may start with its GPU.
      const auto same =
          std::ranges::find_if(said, [&](const auto& other) { return line.ends_with(other.first); });
      const bool is_repeat = same - said.begin() < static_cast<std::ptrdiff_t>(earlier);
      if (is_repeat)
        add_once(lines, fmt::format("for the cause that is given under {}", to_string(same->second)));
      if (!is_repeat) lines.push_back(line);
      if (!is_repeat && !line.starts_with("  |")) said.emplace_back(line, check.kind);
    }
    check.detail = io::join(lines, "\n");
  }
}

Result gather(const std::vector<Check>& outcomes, const Options& options) {
  Result result;
  for (const Kind kind : kKinds) {
    const Checks parts = list_where(outcomes, [&](const Check& outcome) { return outcome.kind == kind; });
    if (is_required(kind, options) && has(parts, Status::skipped, &Check::status))
      result.not_run.push_back(kind);
    Check& merged = result.checks.emplace_back(merge(parts));
    if (kind == Kind::device && merged.status == Status::passed)
      merged.detail += "\nno kernel ran: a virtual GPU executes nothing";
  }
  leave_out_repeats(result.checks);
  return result;
}

}  // namespace

Check merge(const Checks& parts) {
  Check merged = parts[0];
  Strings details;
  for (const Check& part : parts) {
    add_once(details, part.detail);
    if (part.status == Status::failed || merged.status == Status::passed) merged.status = part.status;
  }
  const auto on_hardware = [](const Check& part) { return !part.emulated && part.status != Status::skipped; };
  merged.emulated = std::ranges::any_of(parts, &Check::emulated) && std::ranges::none_of(parts, on_hardware);
  merged.opened_binaries = std::ranges::any_of(parts, &Check::opened_binaries);
  merged.detail = io::join(details, "\n");
  return merged;
}

void validate(const Options& options) {
  const bool emulates = !options.emulate.empty();
  if (io::host_is_windows() && (options.runs_on_virtual_gpu || emulates))
    refuse("--virtual-gpu and --emulate stand in for Linux's driver, and so need rocwheel on Linux");
  if (options.runs_on_virtual_gpu && emulates)
    refuse("--virtual-gpu and --emulate each say what the code runs on. Drop one of them");
  if (options.level < Level::load && options.has_something_to_run())
    refuse("{} cannot go with --verify {}, which runs no code. Drop one of them",
           options.code.empty() ? "--run-program" : "--run",
           options.level == Level::none ? "none" : "static");
  if (options.level < Level::load && emulates)
    refuse("--emulate cannot go with a --verify level that runs no code. Drop one of them");
  if (emulates) std::ignore = make_emulated_gpus(options, io::ScratchFolder().path());
}

bool Result::failed() const { return has(checks, Status::failed, &Check::status); }

Result verify(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options) {
  if (options.level == Level::none) {
    Result result;
    for (const Kind kind : kKinds)
      result.checks.push_back(skipped(kind, reason_to_leave_out(kind, policy, options)));
    return result;
  }
  const Installation installation(artifact, policy, options, audit::Viewpoint::user);
  return gather(Verification(installation, options).run(), options);
}

}  // namespace rocwheel::verify

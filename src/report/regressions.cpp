// The ways in which a release serves fewer users than the one before it.

#include "report/audit.hpp"

namespace rocwheel::report {
namespace {

constexpr policy::Code kLostGpu{"lost-gpu", policy::Severity::error};
constexpr policy::Code kLostLibrary{"lost-library", policy::Severity::error};
constexpr policy::Code kRaisedTag{"raised-tag", policy::Severity::error};
constexpr policy::Code kRaisedRocm{"raised-rocm", policy::Severity::error};
constexpr policy::Code kGrownTooMuch{"grown-too-much", policy::Severity::error};

/// A GPU runs with each feature either on or off, so a target that leaves one open stands for both.
gpu::Targets modes_of(const gpu::Target& target) {
  const auto settings = [](char setting) {
    return setting == 0 ? std::string("+-") : std::string(1, setting);
  };
  gpu::Targets modes;
  for (const char sramecc : settings(target.sramecc)) {
    for (const char xnack : settings(target.xnack)) modes.push_back({target.processor, sramecc, xnack});
  }
  return modes;
}

/// A generic target may replace its members, or they it, with no loss.
Strings lost_gpus(const gpu::Targets& old, const gpu::Targets& current) {
  const auto is_served = [&](const gpu::Target& mode) { return gpu::any_serves(current, mode); };
  Strings lost;
  for (const gpu::Target& target : old) {
    for (const gpu::Target& gpu : gpu::gpus_of(target)) {
      if (std::ranges::all_of(modes_of(gpu), is_served)) continue;
      add_once(lost, is_served(gpu) ? gpu.id() + " (in some xnack or sramecc modes)" : gpu.id());
    }
  }
  return lost;
}

void compare_gpus(const audit::Report& old, const audit::Report& current, audit::Findings& found) {
  Strings lost = lost_gpus(old.gpus.value_or(gpu::Targets{}), current.gpus.value_or(gpu::Targets{}));
  const bool ran_on_any = !old.gpus && std::ranges::any_of(old.libraries, &audit::Library::is_rocm);
  if (ran_on_any && current.gpus && !has(gpu::ids_of(*current.gpus), gpu::kSpirv))
    lost = {"all GPUs but " + io::join(gpu::ids_of(*current.gpus), " ")};
  if (lost.empty()) return;
  found.push_back({.code = kLostGpu,
                   .subject = current.artifact,
                   .message = "it no longer has code for " + io::join(lost, ", "),
                   .fix = "Build for those GPUs, and keep them in --gfx"});
}

Strings list_cuda_targets(const audit::Report& report) {
  Strings targets = report.cuda_targets;
  for (const audit::BackEnd& back_end : report.back_ends) {
    for (const std::string& target : back_end.cuda_targets) add_once(targets, target);
  }
  return targets;
}

/// Machine code runs on the later GPUs of its major, and PTX on all later ones. A target with a letter does
/// neither.
bool serves_cuda(const std::string& code, const std::string& target) {
  const Strings have = io::split(code, "_");
  const Strings want = io::split(target, "_");
  const std::optional<std::uint64_t> oldest = io::parse_number(have.back());
  const std::optional<std::uint64_t> gpu = io::parse_number(want.back());
  if (!oldest || !gpu || have[0] != want[0]) return code == target;
  return *oldest <= *gpu && (have[0] == "compute" || *oldest / 10 == *gpu / 10);
}

void compare_cuda_targets(const audit::Report& old, const audit::Report& current, audit::Findings& found) {
  const Strings kept = list_cuda_targets(current);
  Strings lost = list_cuda_targets(old);
  std::erase_if(lost, [&](const std::string& target) {
    return std::ranges::any_of(kept, [&](const std::string& code) { return serves_cuda(code, target); });
  });
  if (lost.empty()) return;
  found.push_back({.code = kLostGpu,
                   .subject = current.artifact,
                   .message = "it no longer has CUDA code for " + io::join(lost, ", "),
                   .fix = "Build for those targets"});
}

/// The machine that compares may have what the new release has lost.
void compare_libraries(const audit::Report& old, const audit::Report& current, audit::Findings& found) {
  const auto holds = [](const audit::Report& report, const std::string& name) {
    return std::ranges::any_of(report.libraries, [&](const audit::Library& library) {
      return library.is_own && policy::stem_of(library.name) == policy::stem_of(name);
    });
  };
  Strings lost;
  for (const audit::Library& user : current.libraries) {
    for (const audit::Library::Need& need : user.needs) {
      const audit::Library& library = current.libraries[need.library];
      if (user.is_own && need.required && !library.is_system() && holds(old, library.name) &&
          !holds(current, library.name))
        add_once(lost, library.name);
    }
  }
  if (lost.empty()) return;
  found.push_back({.code = kLostLibrary,
                   .subject = current.artifact,
                   .message = "it still needs, and no longer holds, " + io::abridge(lost, 8),
                   .fix = "Bundle them as in the old release"});
}

/// Installers go by the lowest tag in a wheel's name, and the loader by the symbols. The higher one decides.
policy::PlatformTag effective_tag(const audit::Report& report) {
  const policy::PlatformTag& needed = report.compatibility.tag;
  if (!io::lower(report.artifact).ends_with(".whl")) return needed;
  std::vector<policy::PlatformTag> named;
  for (const std::string& platform : archive::parse_wheel_name(report.artifact).platforms) {
    if (const policy::PlatformTag tag = policy::parse_platform_tag(platform); tag.family == needed.family)
      named.push_back(tag);
  }
  if (named.empty()) return needed;
  const policy::PlatformTag lowest = std::ranges::min(named, {}, &policy::PlatformTag::version);
  return lowest.version > needed.version ? lowest : needed;
}

void compare_tags(const audit::Report& old, const audit::Report& current, audit::Findings& found) {
  // A wheel with no binaries runs anywhere.
  if (current.architecture.empty()) return;
  const policy::PlatformTag before = effective_tag(old);
  const policy::PlatformTag after = effective_tag(current);
  const bool no_higher =
      before.family == "linux" || (after.family == before.family && after.version <= before.version);
  if (after.architecture == before.architecture && no_higher) return;
  const std::string reason =
      after.text() == current.compatibility.tag.text() ? current.compatibility.reason() : "";
  found.push_back({.code = kRaisedTag,
                   .subject = current.artifact,
                   .message = fmt::format("its platform tag went from {} to {}{}", before.text(),
                                          after.text(), reason.empty() ? "" : ": " + reason),
                   .fix = "Build and repair it on the system that the old release was built on"});
}

/// With a back end for each of several releases, a user needs only the oldest.
io::Version oldest_release(const audit::Report& report) {
  std::vector<io::Version> releases;
  for (const audit::BackEnd& back_end : report.back_ends) {
    if (back_end.vendor == scan::BackEnd::Vendor::rocm && !back_end.release.empty())
      releases.push_back(back_end.release);
  }
  return releases.empty() ? report.release : std::ranges::min(releases);
}

void compare_releases(const audit::Report& old, const audit::Report& current, audit::Findings& found) {
  const io::Version before = oldest_release(old);
  const io::Version after = oldest_release(current);
  // One of them may be known only by its major.
  const auto known = static_cast<std::ptrdiff_t>(std::min(before.size(), after.size()));
  if (io::Version(after.begin(), after.begin() + known) <= before) return;
  found.push_back({.code = kRaisedRocm,
                   .subject = current.artifact,
                   .message = fmt::format("its ROCm went from {} to {}", io::format_version(before),
                                          io::format_version(after)),
                   .fix = "Build it with the old ROCm, since a newer one may need a newer driver"});
}

void compare_sizes(const audit::Report& old, const audit::Report& current, double most,
                   audit::Findings& found) {
  const bool packed = old.size != 0 && current.size != 0;
  const std::uint64_t before = packed ? old.size : old.unpacked_size;
  const std::uint64_t after = packed ? current.size : current.unpacked_size;
  if (after <= before || static_cast<double>(after - before) * 100 <= most * static_cast<double>(before))
    return;
  found.push_back({.code = kGrownTooMuch,
                   .subject = current.artifact,
                   .message = fmt::format("it grew from {} to {}, which is more than {}%",
                                          io::format_size(before), io::format_size(after), most),
                   .fix = "See which libraries grew in the report of --diff, or raise --max-growth"});
}

}  // namespace

audit::Findings find_regressions(const audit::Report& old, const audit::Report& current,
                                 std::optional<double> max_growth_percent) {
  audit::Findings found;
  compare_gpus(old, current, found);
  compare_cuda_targets(old, current, found);
  compare_libraries(old, current, found);
  compare_tags(old, current, found);
  compare_releases(old, current, found);
  if (max_growth_percent) compare_sizes(old, current, *max_growth_percent, found);
  return found;
}

}  // namespace rocwheel::report

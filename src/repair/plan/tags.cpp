#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

using policy::PlatformTag;

void check_request(const Planning& planning, const PlatformTag& asked) {
  const std::string& path = planning.artifact.path;
  const scan::Compatibility& found = planning.compatibility;
  if (asked.architecture != planning.graph.architecture) {
    refuse("{}: it is for {}, so it cannot be tagged {}. Use a tag such as {}", path,
           planning.graph.architecture, planning.options.platform, found.tag.text());
  }
  if (asked.family != "linux" && (asked.family == "musllinux") != (planning.graph.libc == "musl")) {
    refuse("{}: it is linked against {}, so it cannot be tagged {}", path, planning.graph.libc, asked.text());
  }
  if (asked.family == "manylinux" && found.tag.family == "manylinux" && asked.version < found.tag.version) {
    refuse("{}: it cannot be tagged {}, because {}. Build it on an older system, or use --plat {}", path,
           asked.text(),
           found.reason().empty() ? "there is no such tag for this architecture" : found.reason(),
           found.tag.text());
  }
}

Strings choose_platforms(const Planning& planning, const Strings& old) {
  const scan::Compatibility& found = planning.compatibility;
  if (planning.graph.is_windows()) return has(old, "any") ? Strings{planning.graph.architecture} : old;
  const bool automatic = planning.options.platform.empty();
  const PlatformTag asked = automatic ? found.tag : policy::parse_platform_tag(planning.options.platform);
  check_request(planning, asked);
  if (found.tag.family == "linux" && (automatic || asked.family != "linux")) {
    refuse("{}: it qualifies for no {} tag, because {}. Build without that, or use --plat {}",
           planning.artifact.path, planning.graph.libc == "musl" ? "musllinux" : "manylinux",
           found.reason().empty() ? "its architecture has none" : found.reason(), found.tag.text());
  }
  if (found.isa_level != 0 && planning.options.check_isa && asked.family != "linux") {
    refuse(
        "{}: {} needs an x86-64-v{} CPU, which a platform tag cannot say. Build for the baseline, or pass "
        "--disable-isa-ext-check",
        planning.artifact.path, found.isa_file, found.isa_level);
  }
  if (!planning.options.update_tags) return old;
  if (asked.family == "linux") return {asked.text()};
  Strings platforms;
  for (const std::string& text : old) {  // An old tag stays only if it is still true.
    const PlatformTag tag = policy::parse_platform_tag(text);
    if (tag.family == asked.family && (tag.family == "musllinux" || tag.version >= found.tag.version))
      platforms.push_back(text);
  }
  if (asked.family == "manylinux" || !automatic || platforms.empty()) append(platforms, asked.spellings());
  if (asked.family == "manylinux" && !planning.options.only_platform)
    append(platforms, found.tag.spellings());
  std::ranges::sort(platforms);
  platforms.erase(std::ranges::unique(platforms).begin(), platforms.end());
  return platforms;
}

/// As fields of a local version: "gfx90a:xnack-" gives "gfx90a.xnack.off".
std::string name_gpus(const gpu::Choices& gpus) {
  Strings fields;
  for (const gpu::Choice& choice : gpus) {
    const Strings parts = io::split(choice.name, ":");
    fields.push_back(parts[0]);
    for (std::size_t i = 1; i < parts.size(); ++i)
      fields.push_back(io::replace_all(io::replace_all(parts[i], "+", ".on"), "-", ".off"));
  }
  return io::join(fields, ".");
}

/// A local version's fields that the label repeats are not written twice: "+rocm6.3" becomes "+rocm6.3.lw".
std::string labelled_version(const Planning& planning, const std::string& version) {
  const std::string& pattern = planning.policy.local_version;
  if (pattern.empty())
    refuse("--tag-version: the policy \"{}\" has no local_version. Add one in a policy file",
           planning.policy.name);
  const bool lacks_minor = io::contains(pattern, "{release}") && planning.graph.release.size() < 2;
  const bool lacks_major = io::contains(pattern, "{major}") && planning.graph.release.empty();
  if (lacks_minor || lacks_major) {
    fail("{}: --tag-version needs the ROCm release, which is not known. Name the install with --rocm-path",
         planning.artifact.path);
  }
  const std::string filled = policy::fill_release(
      io::replace_all(pattern, "{gfx}", name_gpus(planning.options.gpus)), planning.graph.release);
  const std::string label = io::join(io::words(io::lower(filled), "+-_."), ".");
  if (label.empty()) return version;
  if (!std::ranges::all_of(label, [](char c) { return c == '.' || io::is_alphanumeric(c); })) {
    refuse(
        "--tag-version: \"{}\" is not a valid local version. Use letters, digits and dots in local_version",
        label);
  }
  const std::size_t plus = version.find('+');
  if (plus == std::string::npos) return version + "+" + label;
  const std::string old = version.substr(plus + 1);
  if ((label + ".").starts_with(old + ".")) return version.substr(0, plus + 1) + label;
  return version + "." + label;
}

}  // namespace

void plan_name(const Planning& planning, Plan& plan) {
  const archive::Artifact& artifact = planning.artifact;
  if (!artifact.wheel) {
    const bool is_archive = artifact.kind == archive::Kind::zip || artifact.kind == archive::Kind::tar;
    plan.output_name = is_archive ? io::file_name(artifact.path) : artifact.name();
    if (!planning.options.archive.empty())
      plan.output_name = artifact.name() + "." + planning.options.archive;
    return;
  }
  archive::Wheel wheel = *artifact.wheel;
  wheel.name.platforms = choose_platforms(planning, wheel.name.platforms);
  if (planning.options.tag_version) {
    wheel.name.version = labelled_version(planning, wheel.name.version);
    wheel.dist_info = fmt::format("{}-{}.dist-info", wheel.dist_info.substr(0, wheel.dist_info.find('-')),
                                  wheel.name.version);
  }
  plan.output_name = wheel.name.file_name();
  plan.wheel = std::move(wheel);
}

}  // namespace rocwheel::plan

#include <map>
#include <set>

#include "checks.hpp"
#include "rocwheel/audit/targets.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/policy/releases.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::audit {
namespace {

namespace code = policy::code;
using scan::Edge;
using scan::Node;

bool is_rocm(const policy::Library* library) { return library != nullptr && library->is_rocm(); }

bool uses_rocm(const Examination& subject) {
  bool found = false;
  subject.graph.for_each_shipped_edge([&](const Node& node, const Edge& edge) {
    found = found || subject.policy.is_rocm(edge.need.name) || node.binary->device.section;
  });
  return found;
}

void check_runtimes(const Examination& subject, Findings& findings) {
  std::map<std::string, std::set<std::string>> copies;
  const auto note = [&](const policy::Library* library, const std::string& copy) {
    if (library == nullptr) return;
    if (library->role == policy::role::kHipRuntime) copies["HIP"].insert(copy);
    if (library->role == policy::role::kHsaRuntime) copies["HSA"].insert(copy);
  };
  // A forwarder has the runtime's stem, but only needs the real one.
  const auto is_forwarder = [](const Node& node) {
    return node.binary->needs.size() == 1 &&
           policy::stem_of(node.binary->needs[0].name) == policy::stem_of(node.name);
  };
  for (const Node& node : subject.graph.nodes) {
    if (node.shipped && !is_forwarder(node))
      note(node.decision.library, node.is_own() ? node.member : node.location.path);
  }
  subject.graph.for_each_shipped_edge([&](const Node&, const Edge& edge) {
    if (!subject.graph.ships(edge) && edge.need.link == scan::Link::needed)
      note(edge.decision.library, edge.need.name);
  });
  for (const auto& [runtime, names] : copies) {
    if (names.size() < 2) continue;
    findings.push_back({code::kTwoRuntimes, *names.begin(),
                        fmt::format("one process would get {} {} runtimes: {}", names.size(), runtime,
                                    io::abridge({names.begin(), names.end()}, 4)),
                        "Build every module against one ROCm. An extension of PyTorch should borrow its "
                        "runtime: --policy torch"});
  }
}

void check_releases(const Examination& subject, Findings& findings) {
  std::map<std::string, std::string> installs;
  std::map<std::vector<unsigned>, std::string> majors;
  bool found_here = false;
  subject.graph.for_each_shipped_edge([&](const Node&, const Edge& edge) {
    if (!edge.decision.is_rocm()) return;
    if (edge.decision.library != nullptr)
      majors.emplace(scan::majors_of(*edge.decision.library, edge.need.name), edge.need.name);
    const Node* target = subject.graph.target_of(edge);
    if (target != nullptr && target->location.space == scan::Space::host && is_rocm(target->decision.library))
      found_here = true;
    if (target == nullptr || !target->install || !subject.graph.ships(edge)) return;
    installs.emplace(target->install->root, fmt::format("{} from {}", edge.need.name, target->install->root));
  });
  Strings clash;
  for (const auto& [root, example] : installs) clash.push_back(example);
  for (const auto& [first, first_name] : majors) {
    for (const auto& [second, second_name] : majors) {
      if (first.empty() || second.empty() || first.back() >= second.front()) continue;
      clash = {fmt::format("{} from ROCm {}", first_name, first.back()),
               fmt::format("{} from ROCm {}", second_name, second.front())};
    }
  }
  if (clash.size() > 1 && !subject.policy.allow_mixed_rocm) {
    findings.push_back({code::kMixedReleases, "rocm",
                        "the libraries come from more than one ROCm: " + io::join(clash, "; "),
                        "Choose one install with --rocm-path, or pass --allow-mixed-rocm"});
  }
  const io::Version& release = subject.graph.release;
  if (!found_here || subject.question != Question::repairable || policy::releases().drivers_for(release))
    return;
  findings.push_back(
      {code::kUnknownRelease, "rocm",
       release.size() < 2
           ? "the ROCm install does not say which release it is, so no driver range is recorded"
           : fmt::format("ROCm {} is not in rocwheel's table of releases, so no driver range is recorded",
                         io::format_version(release)),
       release.size() < 2 ? "Write the release into .info/version at the install's root"
                          : "Upgrade rocwheel, or see AMD's compatibility matrix"});
}

void check_library(const Examination& subject, const Node& node, Findings& findings) {
  const policy::Library* library = node.decision.library;
  if (node.is_vendored() && library == nullptr && node.decision.is_rocm() && node.companion_path.empty()) {
    findings.push_back({code::kUnknownRocmLibrary, node.name,
                        fmt::format("{} is under the ROCm root but not in the catalogue; it is treated as "
                                    "ROCm, with no data or hidden needs",
                                    node.name),
                        "Describe it under [catalogue] in a policy file"});
  }
  if (const std::string licence = scan::restricted_licence(subject.graph, node); !licence.empty()) {
    findings.push_back(
        {code::kRestrictedLicence, node.name,
         fmt::format("{} is under a licence that restricts redistribution ({})", node.name, licence),
         fmt::format("Read its terms, or leave it out with --exclude {}", policy::stem_of(node.name))});
  }
  if (node.is_own() && is_rocm(library) && library->naming == policy::Naming::keep &&
      !library->role.empty() && !io::contains(io::lower(node.name), policy::stem_of(node.name) + ".")) {
    findings.push_back(
        {code::kRenamedSingleton, node.name,
         fmt::format("{} has been renamed, so another package in the same process loads a second copy",
                     node.member),
         "Repair the original wheel with rocwheel, which keeps this name"});
  }
  for (const scan::DataSet& set : node.data) {
    if (!set.required || !set.files.empty()) continue;
    Strings searched;
    for (const std::string& place : set.searched) searched.push_back("searched " + place);
    findings.push_back({code::kMissingData, node.name,
                        fmt::format("{} needs its data, {}, which was not found", node.label(), set.name),
                        fmt::format("{} whole, and repair from there. Or leave it outside with --exclude {}",
                                    advise_install(subject.policy, node.name), policy::stem_of(node.name)),
                        searched});
  }
}

void check_forms(const Examination& subject, const std::string& member, const Strings& forms,
                 Findings& findings) {
  for (const auto& [form, since] : policy::releases().device_code) {
    if (!has(forms, form) || policy::Condition{.since = since}.holds(subject.graph.release, false)) continue;
    findings.push_back(
        {code::kCodeTooNew, member,
         fmt::format("{} uses {}, which needs ROCm {}, but the runtime is {}", member, form,
                     io::format_version(since), io::format_version(subject.graph.release)),
         "Build with that ROCm's compiler, or with -mcode-object-version and without --offload-compress"});
  }
}

void check_device_code(const Examination& subject, const Node& node, Findings& findings) {
  const scan::DeviceCode& device = node.binary->device;
  if (!device.listing.obstacle.empty()) {
    findings.push_back(
        {code::kUnreadDeviceCode, node.label(),
         fmt::format("not all device code in {} can be listed: {}", node.label(), device.listing.obstacle),
         "Its targets are not checked and it is not pruned"});
  }
  if (!node.is_own() || device.listing.bundles.empty() || subject.graph.release.empty()) return;
  const gpu::Bundle& first = device.listing.bundles[0];
  Strings forms = {fmt::format("code object v{}", gpu::code_object_version(device.section, first))};
  if (std::ranges::any_of(device.listing.bundles, &gpu::Bundle::compression_version))
    forms.emplace_back("compressed bundles");
  check_forms(subject, node.label(), forms, findings);
}

void check_ignored_needs(const Examination& subject, Findings& findings) {
  for (const Node& node : subject.graph.nodes) {
    const policy::Library* library = node.is_vendored() ? subject.policy.find_library(node.name) : nullptr;
    if (library == nullptr || (std::ranges::none_of(library->dlopen, &policy::Dlopen::required) &&
                               std::ranges::none_of(library->data, &policy::Neighbour::required))) {
      continue;
    }
    findings.push_back({code::kHiddenNeedsIgnored, node.name,
                        fmt::format("{} needs libraries or data at run time that the policy \"{}\" does not "
                                    "follow, so the output will fail where they are not installed",
                                    node.name, subject.policy.name),
                        "Use --policy bundled"});
  }
}

void check_targets(const Examination& subject, Findings& findings) {
  for (const Coverage& part : list_coverage(subject.graph)) {
    Strings lacking;
    for (const gpu::Choice& choice : subject.gpus) {
      if (!choice.served_by(part.targets())) lacking.push_back(choice.name);
    }
    if (lacking.empty() || (!part.binding && part.form != Coverage::Form::data)) continue;
    findings.push_back({part.binding ? code::kMissingTarget : code::kUntunedTarget, part.owner,
                        fmt::format("{} has nothing for {}; it has {}", part.name, io::join(lacking, ", "),
                                    io::join(gpu::ids_of(part.targets()), ", ")),
                        part.binding ? "Take the target out of --gfx, or use a build that has it"
                                     : "The library tunes itself on first use there"});
  }
}

}  // namespace

void check_rocm(const Examination& subject, Findings& findings) {
  check_targets(subject, findings);
  if (!subject.policy.use_catalogue) {
    check_ignored_needs(subject, findings);
    return;
  }
  check_runtimes(subject, findings);
  check_releases(subject, findings);
  for (const Node& node : subject.graph.nodes) {
    if (!node.shipped) continue;
    check_library(subject, node, findings);
    check_device_code(subject, node, findings);
  }
  for (const scan::DeviceFile& file : subject.graph.device_files) {
    check_forms(subject, file.member, {fmt::format("code object v{}", file.version)}, findings);
  }
  if (subject.graph.cuda_files.empty() || !uses_rocm(subject)) return;
  for (const std::string& member : subject.graph.cuda_files) {
    findings.push_back({code::kCudaInRocm, member,
                        member + " holds CUDA device code, in an artifact for ROCm",
                        "Take that file from the ROCm build"});
  }
}

}  // namespace rocwheel::audit

#include <set>

#include "audit/checks.hpp"
#include "policy/releases.hpp"
#include "scan/back_ends.hpp"
#include "scan/provenance.hpp"

namespace rocwheel::audit {
namespace {

namespace code = policy::code;
using scan::Edge;
using scan::Node;

bool is_rocm(const policy::Library* library) { return library != nullptr && library->is_rocm(); }

void check_runtimes(const scan::Graph& graph, const scan::LoadGroup& group, Findings& findings) {
  std::map<std::string, std::set<std::string>> copies;
  const auto note = [&](const policy::Library* library, const std::string& copy) {
    if (library == nullptr) return;
    if (library->role == policy::role::kHipRuntime) copies["HIP"].insert(copy);
    if (library->role == policy::role::kHsaRuntime) copies["HSA"].insert(copy);
  };
  for (const scan::NodeId id : group) {
    const Node& node = graph.nodes[id];
    if (!node.is_forwarder()) note(node.decision.library, node.is_own() ? node.member : node.location.path);
    for (const Edge& edge : node.edges) {
      if (!graph.ships(edge) && edge.need.link == scan::Link::needed)
        note(edge.decision.library, edge.need.name);
    }
  }
  for (const auto& [runtime, names] : copies) {
    if (names.size() < 2) continue;
    findings.push_back({code::kTwoRuntimes, *names.begin(),
                        fmt::format("one process would get {} {} runtimes: {}", names.size(), runtime,
                                    io::abridge({names.begin(), names.end()}, 4)),
                        "Build every module against one ROCm. An extension of PyTorch should borrow its "
                        "runtime: --policy torch"});
  }
}

void check_library(const Examination& examination, const Node& node, Findings& findings) {
  const policy::Library* library = node.decision.library;
  if (node.is_vendored() && library == nullptr && node.decision.is_rocm() && node.companion_path.empty()) {
    findings.push_back({code::kUnknownRocmLibrary, node.name,
                        fmt::format("{} is under the ROCm root but not in the catalogue; it is treated as "
                                    "ROCm, with no data or hidden needs",
                                    node.name),
                        "Describe it under [catalogue] in a policy file"});
  }
  if (const std::string licence = scan::restricted_licence(examination.graph, node); !licence.empty()) {
    findings.push_back(
        {code::kRestrictedLicence, node.name,
         fmt::format("{} is under a licence that restricts redistribution ({})", node.name, licence),
         fmt::format("Read its terms, or leave it out with --exclude {}",
                     io::shell_word(policy::stem_of(node.name)))});
  }
  if (node.is_own() && is_rocm(library) && library->naming == policy::Naming::keep &&
      !library->role.empty() && !io::contains(io::lower(node.name), policy::stem_of(node.name) + ".")) {
    findings.push_back(
        {code::kRenamedSingleton, node.member,
         fmt::format("{} has been renamed, so another package in the same process loads a second copy",
                     node.member),
         "Repair the original wheel with rocwheel, which keeps this name"});
  }
}

void check_data(const Examination& examination, const Node& node, Findings& findings) {
  for (const scan::DataSet& set : node.data) {
    if (!set.fixed_path.empty() && node.is_vendored()) {
      findings.push_back(
          {code::kAbsentData, node.name,
           fmt::format("{} is left out, so {} reads {} on the user's machine, and can work without",
                       io::file_name(set.name), node.label(), set.fixed_path),
           set.variable.empty() ? "To ship it, bundle a build of that library which can be pointed at a copy"
                                : "To ship it, install it on this machine"});
      continue;
    }
    if (!set.required || !set.files.empty()) continue;
    Strings searched;
    for (const std::string& place : set.searched) searched.push_back("searched " + place);
    if (set.may_be_absent) {
      findings.push_back({code::kAbsentData, node.name,
                          fmt::format("{} has no {}, and can work without", node.label(), set.name), "",
                          searched});
    } else if (set.is_headers) {
      findings.push_back(
          {code::kMissingData, node.name, fmt::format("the headers of {} were not found", node.label()),
           "Install HIP's development package in the same ROCm, or repair without --headers", searched});
    } else {
      findings.push_back(
          {code::kMissingData, node.name,
           fmt::format("{} needs its data, {}, which was not found", node.label(), set.name),
           fmt::format("{}, and repair from there. Or leave it outside with --exclude {}",
                       node.is_from_pip()
                           ? io::replace_all(policy::releases().pip_device_advice, "{gfx}", "all")
                           : advise_install(examination.policy, node.name) + " whole",
                       io::shell_word(policy::stem_of(node.name))),
           searched});
    }
  }
}

bool compiles_kernels(const Node& node) {
  const auto reaches_compiler = [](const Edge& edge) {
    return edge.decision.library != nullptr && !edge.decision.library->options_variable.empty();
  };
  if (!node.is_own() || is_rocm(node.decision.library) || std::ranges::none_of(node.edges, reaches_compiler))
    return false;
  return scan::imports_any(*node.binary, {"*rtcCompileProgram"});
}

void check_headers(const Examination& examination, Findings& findings) {
  const Node* compiler = nullptr;
  bool ships_headers = false, points_at_them = false;
  for (const Node& node : examination.graph.nodes) {
    if (!node.shipped || node.decision.library == nullptr || node.decision.library->options_variable.empty())
      continue;
    compiler = &node;
    for (const scan::DataSet& set : node.data) {
      ships_headers = ships_headers || (set.is_headers && !set.files.empty());
      points_at_them = points_at_them || (set.is_headers && !set.variable.empty());
    }
  }
  if (compiler == nullptr || points_at_them) return;
  if (ships_headers && compiler->is_own()) return;
  if (ships_headers) {
    findings.push_back(
        {code::kRunTimeHeaders, compiler->name,
         fmt::format(
             "{} is too old to read include folders from a variable, so it will not find the shipped headers",
             compiler->name),
         "Pass it the vendored include folders with -I, or bundle a newer ROCm"});
  } else if (const Node* user = find_where(examination.graph.nodes, compiles_kernels)) {
    findings.push_back({code::kRunTimeHeaders, user->label(),
                        user->label() + " compiles kernels at run time. What those include, such as "
                                        "<hip/hip_runtime.h>, must be on the user's machine",
                        "If they include anything, ship the headers with --headers"});
  }
}

void check_forms(const io::Version& release, const std::string& member, const Strings& forms,
                 Findings& findings) {
  for (const auto& [form, since] : policy::releases().device_code) {
    if (!has(forms, form) || policy::Condition{.since = since}.holds(release, false)) continue;
    findings.push_back(
        {code::kCodeTooNew, member,
         fmt::format("{} uses {}, which needs ROCm {}, but the runtime is {}", member, form,
                     io::format_version(since), io::format_version(release)),
         "Build with that ROCm's compiler, or with -mcode-object-version and without --offload-compress"});
  }
}

void check_device_code(const Examination& examination, const Node& node, Findings& findings) {
  const scan::DeviceCode& device = node.binary->device;
  if (!device.listing.obstacle.empty()) {
    findings.push_back(
        {code::kUnreadDeviceCode, node.label(),
         fmt::format("not all device code in {} can be listed: {}", node.label(), device.listing.obstacle),
         "Its targets are not checked and it is not pruned"});
  }
  const bool has_own_release = node.back_end && examination.graph.release.empty();
  const io::Version& release =
      has_own_release ? examination.graph.back_ends[*node.back_end].release : examination.graph.release;
  if (!node.is_own() || device.listing.bundles.empty() || release.empty()) return;
  const gpu::Bundle& first = device.listing.bundles[0];
  Strings forms = {fmt::format("code object v{}", gpu::code_object_version(device.section, first))};
  if (std::ranges::any_of(device.listing.bundles, &gpu::Bundle::compression_version))
    forms.emplace_back("compressed bundles");
  check_forms(release, node.label(), forms, findings);
}

void check_cuda_files(const Examination& examination, Findings& findings) {
  const scan::Graph& graph = examination.graph;
  if (graph.cuda_files.empty() || !uses_rocm(examination.graph, examination.policy)) return;
  const bool has_cuda_back_end = has(graph.back_ends, scan::BackEnd::Vendor::cuda, &scan::BackEnd::vendor);
  for (const std::string& member : graph.cuda_files) {
    const Node* binary = find_by(graph.nodes, member, &Node::member);
    // Nothing says who loads a bare code object.
    if (binary == nullptr ? has_cuda_back_end : graph.is_left_alone(*binary)) continue;
    findings.push_back({code::kCudaInRocm, member,
                        member + " holds CUDA device code, in an artifact for ROCm",
                        "Take that file from the ROCm build. If it is an alternative that is chosen at run "
                        "time, list it under back_ends in a policy"});
  }
}

void check_ignored_needs(const Examination& examination, Findings& findings) {
  for (const Node& node : examination.graph.nodes) {
    const policy::Library* library =
        node.is_vendored() ? examination.policy.find_library(node.name) : nullptr;
    if (library == nullptr || (std::ranges::none_of(library->dlopen, &policy::Dlopen::required) &&
                               std::ranges::none_of(library->data, &policy::Neighbour::required))) {
      continue;
    }
    findings.push_back({code::kHiddenNeedsIgnored, node.name,
                        fmt::format("{} needs libraries or data at run time that the policy \"{}\" does not "
                                    "follow, so the output will fail where they are not installed",
                                    node.name, examination.policy.name),
                        "Use --policy bundled"});
  }
}

}  // namespace

void check_rocm(const Examination& examination, Findings& findings) {
  if (!examination.policy.use_catalogue) {
    check_ignored_needs(examination, findings);
    return;
  }
  for (const scan::LoadGroup& group : scan::list_load_groups(examination.graph))
    check_runtimes(examination.graph, group, findings);
  check_headers(examination, findings);
  check_releases(examination, findings);
  for (const Node& node : examination.graph.nodes) {
    if (!node.shipped || examination.graph.is_left_alone(node)) continue;
    check_library(examination, node, findings);
    check_data(examination, node, findings);
    check_device_code(examination, node, findings);
  }
  for (const scan::DeviceFile& file : examination.graph.device_files) {
    check_forms(examination.graph.release, file.member, {fmt::format("code object v{}", file.version)},
                findings);
  }
  check_cuda_files(examination, findings);
}

}  // namespace rocwheel::audit

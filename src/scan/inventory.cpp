#include "scan/inventory.hpp"

#include <set>

#include "formats/gpu/loose_code.hpp"
#include "io/hash.hpp"
#include "policy/platforms.hpp"
#include "scan/loader/finder.hpp"

namespace rocwheel::scan {
namespace {

struct Seen {
  std::shared_ptr<const Binary> binary = {};
  std::string module = {};
  std::string damage = {};  ///< Why it cannot be understood.
  /// The platform that its first bytes name, even if the rest is damaged; "" if they name none.
  std::string platform = {};
  std::string unpack_failure = {};
  std::optional<DeviceFile> device_file = {};
  bool cuda = false;
};

constexpr std::string_view kMacOs = "macOS";

bool is_mach_o(std::string_view head) {
  if (head.size() < 8) return false;
  // Java's classes start as a universal binary does, but then comes their version, which is 45 or more.
  const bool is_universal = head.starts_with("\xCA\xFE\xBA\xBE") && io::load(head, 4, 4, true) < 45;
  return is_universal || head.starts_with("\xCF\xFA\xED\xFE") || head.starts_with("\xCE\xFA\xED\xFE");
}

/// Runs `step`, and returns its message if it fails because of a file's content.
std::string content_fault_of(const std::function<void()>& step) {
  try {
    step();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

/// The dotted name under which Python would import the file, if it exports that module's entry point.
std::string module_of(const Binary& binary, const std::string& path) {
  const std::string file = io::file_name(path);
  const std::string name = file.substr(0, file.find('.'));
  Strings steps = io::words(io::parent_of(path), "/");
  if (name != "__init__") steps.push_back(name);
  const auto is_identifier = [](const std::string& step) {
    return !step.empty() && step.find_first_of(".- +") == std::string::npos;
  };
  if (steps.empty() || !io::matches_any({"*.so", "*.pyd"}, io::lower(file)) ||
      !std::ranges::all_of(steps, is_identifier))
    return "";
  bool exported = false;
  const Strings entries = {"PyInit_" + steps.back(), "PyModExport_" + steps.back()};
  for_each_symbol(binary, [&](const Symbol& symbol) {
    exported = exported || (symbol.defined && has(entries, symbol.name));
  });
  return exported ? io::join(steps, ".") : "";
}

void look_at_binary(const archive::Member& member, const Location& location, Tree& tree, Seen& seen) {
  seen.damage = content_fault_of([&] {
    seen.binary = tree.binary_at(location);
    if (seen.binary) seen.module = module_of(*seen.binary, location.path);
  });
  if (seen.damage.empty()) return;
  seen.binary = nullptr;
  seen.platform = architecture_by_header(*member.content);
}

DeviceFile describe_device_file(const archive::Member& member, const io::SourcePtr& plain) {
  DeviceFile file{.member = member.path,
                  .size = member.content->size(),
                  .plain = plain,
                  .is_loadable = gpu::is_loadable(plain)};
  if (const auto object = gpu::identify_code_object(plain->peek(0, 64))) {
    file.version = object->version;
    if (object->target) file.targets = {*object->target};
  } else {
    file.targets = gpu::list_bundles(plain).targets();
  }
  return file;
}

Seen look_at(const archive::Member& member, const Location& location, Tree& tree, const io::Limits& limits,
             io::Spool& spool) {
  Seen seen;
  std::string head;
  io::SourcePtr code;
  seen.unpack_failure = content_fault_of([&] {
    head = member.content->peek(0, 64);
    const bool is_code = gpu::identify_code_object(head) || gpu::has_bundle_magic(head);
    code = is_code ? member.content : gpu::unpack_code_file(member.content, limits, spool);
  });
  if (!seen.unpack_failure.empty()) return seen;
  if (code) {
    seen.device_file = describe_device_file(member, code);
  } else if (const auto id = elf::identify(head); id && id->machine == gpu::kCudaMachine) {
    seen.cuda = true;
  } else if (elf::has_magic(head) || head.starts_with("MZ")) {
    look_at_binary(member, location, tree, seen);
  } else if (is_mach_o(head)) {
    seen.platform = kMacOs;
  } else if (io::matches_any({"*.cpython-*.so", "*.abi3.so", "*.abi3t.so", "*.pyd"}, member.path)) {
    seen.damage =
        member.content->name() + ": it is named as an extension module, but is not a binary. Build it again";
  }
  return seen;
}

/// The platform that a member is for, if that is not the artifact's; else "".
std::string foreign_platform_of(const Seen& seen, const Graph& graph) {
  if (!seen.binary)
    return seen.platform == graph.architecture || (graph.architecture.empty() && seen.platform != kMacOs)
               ? ""
               : seen.platform;
  if (seen.binary->architecture != graph.architecture) return seen.binary->architecture;
  if (seen.binary->is_for_other_system) return "another operating system";
  return seen.binary->libc == graph.libc ? "" : seen.binary->libc;
}

/// Compressed bundles are archives too, and count by the sizes that they state.
void check_unpacked_size(const archive::Artifact& artifact, const std::vector<Seen>& members,
                         const io::Limits& limits) {
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    total += artifact.members[i].content->size();
    const std::uint64_t bundles = members[i].binary ? members[i].binary->device.listing.unpacked_size() : 0;
    total += bundles;
    if (bundles != 0) io::check_limit(limits, io::kSizeLimit, artifact.members[i].content->name(), total);
  }
}

/// From the wheel's tag if that says, and else from the binaries: the first module, or the most common.
void choose_platform(const archive::Artifact& artifact, const std::vector<Seen>& members, Graph& graph) {
  std::map<std::string, std::size_t> architectures, libcs;
  for (const Seen& seen : members) {
    if (!seen.binary) continue;
    const std::size_t weight = seen.module.empty() ? 1 : members.size();
    architectures[seen.binary->architecture] += weight;
    if (!seen.binary->libc.empty()) libcs[seen.binary->libc] += weight;
  }
  const auto most_common = [](const auto& counts) {
    const auto best = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
    return best == counts.end() ? "" : best->first;
  };
  if (!architectures.empty()) graph.architecture = most_common(architectures);
  graph.libc = libcs.empty() ? "glibc" : most_common(libcs);
  std::set<std::string> tagged_libcs;
  for (const std::string& text : artifact.wheel.value_or(archive::Wheel{}).name.platforms) {
    const policy::PlatformTag tag = policy::parse_platform_tag(text);
    if (!tag.architecture.empty() || text.starts_with("win"))
      graph.architecture = text.starts_with("win") ? text : tag.architecture;
    if (!tag.version.empty()) tagged_libcs.insert(tag.family == "musllinux" ? "musl" : "glibc");
  }
  // A wheel of static programs is tagged for both.
  if (tagged_libcs.size() == 1) graph.libc = *tagged_libcs.begin();
  if (graph.architecture.starts_with("win") || graph.architecture.starts_with("pe-")) {
    graph.format = Format::pe;
    graph.libc.clear();
  }
}

/// A split leaves a forwarder in the place of a module that goes into a part. Python finds the entry point
/// through it.
void find_forwarded_modules(std::vector<OwnBinary>& binaries) {
  for (OwnBinary& own : binaries) {
    const std::vector<Need>& needs = own.binary->needs;
    if (needs.size() != 1 || !needs[0].name.starts_with(io::file_name(own.location.path) + ".")) continue;
    const OwnBinary* target =
        find_by(binaries, folder_of(own.location) / needs[0].name, &OwnBinary::location);
    if (own.module.empty() && target != nullptr) own.module = module_of(*target->binary, own.location.path);
  }
}

/// A wheel cannot hold links, so libv.so, libv.so.1 and libv.so.1.0 arrive as three copies.
void find_copies(std::vector<OwnBinary>& binaries) {
  std::map<Location, const OwnBinary*> by_location;
  for (const OwnBinary& own : binaries) by_location[own.location] = &own;
  for (OwnBinary& own : binaries) {
    const auto named = by_location.find(folder_of(own.location) / own.binary->soname);
    if (named == by_location.end() || named->second == &own || !own.module.empty()) continue;
    const io::Source& first = *named->second->binary->source;
    const io::Source& second = *own.binary->source;
    if (first.size() == second.size() && io::fingerprint(first, 1) == io::fingerprint(second, 1))
      own.copy_of = named->first;
  }
}

Necessity stated_necessity(const policy::Policy& policy, const std::string& member) {
  const auto lists = [&](const Strings& globs) {
    return io::matches_any(globs, member) || io::matches_any(globs, io::file_name(member));
  };
  if (lists(policy.optional_kernels)) return Necessity::optional;
  return lists(policy.required_kernels) ? Necessity::required : Necessity::unstated;
}

}  // namespace

Inventory take_inventory(const archive::Artifact& artifact, const Options& options, Tree& tree) {
  const auto location_of = [&](std::size_t i) {
    return Location{Space::artifact, artifact.installed_path(artifact.members[i].path)};
  };
  std::vector<Seen> members(artifact.members.size());
  io::Spool spool;
  io::parallel_for(members.size(), options.jobs, [&](std::size_t i) {
    const archive::Member& member = artifact.members[i];
    if (member.type == archive::Member::Type::file && !member.path.ends_with(".py"))
      members[i] = look_at(member, location_of(i), tree, options.limits, spool);
  });

  Inventory inventory;
  Graph& graph = inventory.graph;
  graph.architecture = options.architecture;
  choose_platform(artifact, members, graph);
  check_unpacked_size(artifact, members, options.limits);
  if (artifact.wheel) graph.requirements = artifact.read_header("METADATA", "Requires-Dist");
  inventory.has_python = artifact.wheel.has_value();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Seen& seen = members[i];
    const std::string& path = artifact.members[i].path;
    if (seen.device_file) graph.device_files.push_back(*seen.device_file);
    if (seen.cuda || (seen.binary && seen.binary->device.cuda)) graph.cuda_files.push_back(path);
    if (!seen.unpack_failure.empty()) graph.unreadable.emplace_back(path, seen.unpack_failure);
    if (const std::string platform = foreign_platform_of(seen, graph); !platform.empty()) {
      graph.foreign.emplace_back(path, platform);
    } else if (seen.binary) {
      inventory.binaries.push_back({location_of(i), seen.binary, seen.module, {}});
      if (!seen.module.empty()) inventory.has_python = true;
    } else if (!seen.damage.empty()) {
      graph.damaged.emplace_back(path, seen.damage);
      if (!seen.platform.empty()) graph.damaged_binaries.push_back(path);
    }
  }
  find_copies(inventory.binaries);
  find_forwarded_modules(inventory.binaries);
  return inventory;
}

void find_loose_code(const ScanContext& context, Graph& graph) {
  for (DeviceFile& file : graph.device_files) file.necessity = stated_necessity(context.policy, file.member);
  io::parallel_for(graph.nodes.size(), context.options.jobs, [&](std::size_t i) {
    Node& node = graph.nodes[i];
    // ROCm's own hold helpers for particular GPUs, and do without them on the others.
    const bool is_rocms = node.module.empty() && context.policy.is_rocm(node.name);
    if (!node.is_own() || is_rocms || graph.is_left_alone(node)) return;
    node.embedded_code = node.binary->embedded_code();
    node.necessity = stated_necessity(context.policy, node.member);
  });
}

std::vector<const DeviceFile*> list_kernel_files(const Graph& graph) {
  std::set<std::string> data;
  for (const Node& node : graph.nodes) {
    for (const DataFile& file : node.data_files()) data.insert(file.member);
  }
  const auto is_kernels = [&](const DeviceFile& file) { return !data.contains(file.member); };
  return list_where(graph.device_files, is_kernels, [](const DeviceFile& file) { return &file; });
}

}  // namespace rocwheel::scan

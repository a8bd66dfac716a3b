#include "scan/inventory.hpp"
#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {
namespace {

std::optional<unsigned> cuda_capability(const std::string& gpu) {
  if (!gpu.starts_with("sm_")) return std::nullopt;
  return static_cast<unsigned>(io::parse_number(gpu.substr(3)).value_or(0));
}

bool has_form_for(const gpu::FatBinary& binary, gpu::CudaTarget::Form form, unsigned capability) {
  return std::ranges::any_of(binary.targets, [&](const gpu::CudaTarget& target) {
    return target.form == form && target.serves(capability);
  });
}

/// Those with machine code for the GPU, and the first that has only PTX for it: the driver compiles that,
/// slowly.
std::vector<io::Range> choose_fat_binaries(const scan::DeviceCode& code, unsigned capability) {
  std::vector<io::Range> ranges;
  bool has_ptx = false;
  for (const gpu::FatBinary& binary : code.fat_binaries) {
    if (has_form_for(binary, gpu::CudaTarget::Form::machine_code, capability)) {
      ranges.push_back(binary.range);
    } else if (!has_ptx && has_form_for(binary, gpu::CudaTarget::Form::ptx, capability)) {
      ranges.push_back(binary.range);
      has_ptx = true;
    }
  }
  return ranges;
}

Strings list_missing_cuda(const InstalledArtifact& installed, unsigned capability) {
  Strings lines;
  for (const scan::Node* node : installed.own_code()) {
    const scan::DeviceCode& code = node->binary->device;
    const Strings targets = gpu::cuda_target_ids(code.fat_binaries);
    if (targets.empty() || !choose_fat_binaries(code, capability).empty()) continue;
    lines.push_back(
        fmt::format("{0} has neither machine code nor PTX for this GPU (sm_{1}); it has {2}. Build it with "
                    "-gencode arch=compute_{1},code=sm_{1} too",
                    node->member, capability, io::join(targets, ", ")));
  }
  return lines;
}

std::string advise(const InstalledArtifact& installed, const gpu::Target& gpu) {
  const std::string pruned_for = io::join(installed.options.pruned_for, ",");
  if (!pruned_for.empty() && !gpu::wanted(gpu, gpu::parse_choices(pruned_for)))
    return fmt::format("It was pruned with --gfx {}. Repair the original again, and widen --gfx", pruned_for);
  return "Build it for that target too, or leave this GPU out with --gfx";
}

/// Copies device code that no loaded binary registers to where the probe can read it.
void add_image(const io::Source& image, const std::string& origin, const std::string& folder,
               Pairs<Job>& job) {
  const std::string copy = fmt::format("{}/image-{}", folder, job.all(Job::image).size());
  io::write_file(copy, image);
  job.add(Job::image, copy + "\n" + origin);
}

void add_hip_binary(const InstalledArtifact& installed, const scan::Node& node, const gpu::Target& gpu,
                    const std::string& folder, Pairs<Job>& job) {
  const scan::DeviceCode& device = node.binary->device;
  const std::string path = installed.path_of(node);
  const gpu::Targets in_name = gpu::targets_in_path(io::file_name(node.member));
  if (!node.binary->is_program && !in_name.empty() && !gpu::any_serves(in_name, gpu)) return;
  if (audit::does_without(node, gpu)) return;
  // Nothing notes the kernels that these register.
  if (node.binary->is_program || installed.graph.is_windows()) {
    for (const gpu::Bundle& bundle : device.listing.bundles)
      add_image(*io::slice(device.section, bundle.range), path, folder, job);
    return;
  }
  if (!device.section && device.kpack.empty()) return;
  job.add(Job::open, path);
  job.add(Job::kernels_of, path);
}

/// The code objects and bundles that lie in files of their own, other than the data of ROCm's libraries.
void add_code_files(const InstalledArtifact& installed, const gpu::Target& gpu, const std::string& folder,
                    Pairs<Job>& job) {
  for (const scan::DeviceFile* file : scan::list_kernel_files(installed.graph)) {
    if (!file->is_loadable || !gpu::any_serves(file->targets, gpu::as_usually_set(gpu))) continue;
    add_image(*file->plain, installed.path_of(file->member), folder, job);
  }
}

/// The ROCm libraries that the artifact's own code links, or that it holds for Python code to open. One that
/// is only another's helper is left to that one, which knows on which GPUs to do without it.
void add_library_calls(const InstalledArtifact& installed, const gpu::Target& gpu, Pairs<Job>& job) {
  Strings keys;
  const auto add = [&](const std::string& name) {
    if (installed.policy.is_rocm(name)) add_once(keys, installed.policy.find_library(name)->key);
  };
  for (const scan::Node& node : installed.nodes()) {
    if (node.is_own() && node.is_root && installed.is_vendors(node) && !node.is_forwarder()) add(node.name);
  }
  for (const scan::Node* node : installed.own_code()) {
    for (const scan::Edge& edge : node->edges) {
      if (!edge.target || !audit::does_without(*installed.graph.target_of(edge), gpu)) add(edge.need.name);
    }
  }
  for (const std::string& key : keys) job.add(Job::call, key);
}

}  // namespace

Strings list_missing_code(const InstalledArtifact& installed, const std::string& gpu) {
  if (const std::optional<unsigned> capability = cuda_capability(gpu))
    return list_missing_cuda(installed, *capability);
  const std::optional<gpu::Target> target = gpu::parse_target(gpu);
  Strings lines;
  for (const audit::Coverage& part : installed.coverage()) {
    if (!target || !part.binding || gpu::any_serves(part.targets(), *target)) continue;
    lines.push_back(fmt::format("{} has no code for this GPU ({}); it has {}. {}", part.name, gpu,
                                io::join(gpu::ids_of(part.targets()), ", "), advise(installed, *target)));
  }
  return lines;
}

Strings list_partial_code(const InstalledArtifact& installed, const gpu::Target& gpu) {
  const auto lacks_it = [&](const gpu::Bundle& bundle) {
    return std::ranges::none_of(bundle.entries, [&](const gpu::Entry& entry) {
      return entry.target && gpu::serves(*entry.target, gpu);
    });
  };
  Strings lines;
  for (const scan::Node* node : installed.own_code()) {
    const std::vector<gpu::Bundle>& bundles = node->binary->device.listing.bundles;
    const auto lacking = std::ranges::count_if(bundles, lacks_it);
    if (lacking == 0 || lacking == std::ssize(bundles)) continue;
    lines.push_back(
        fmt::format("{} has no code for {} in {} of its {} bundles. Compile every source file for it",
                    node->member, gpu.id(), lacking, bundles.size()));
  }
  return lines;
}

void add_device_code(const InstalledArtifact& installed, const std::string& gpu, const std::string& folder,
                     Pairs<Job>& job) {
  if (const std::optional<unsigned> capability = cuda_capability(gpu)) {
    for (const scan::Node* node : installed.own_code()) {
      const scan::DeviceCode& code = node->binary->device;
      for (const io::Range& range : choose_fat_binaries(code, *capability))
        add_image(*io::slice(code.cuda, range), installed.path_of(*node), folder, job);
    }
    return;
  }
  const gpu::Target target = gpu::parse_target(gpu).value_or(gpu::Target{});
  for (const scan::Node* node : installed.own_code()) add_hip_binary(installed, *node, target, folder, job);
  add_code_files(installed, target, folder, job);
  add_library_calls(installed, target, job);
}

}  // namespace rocwheel::verify

#include "loose_code.hpp"

#include <set>

#include "rocwheel/io/parallel.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {
namespace {

Necessity stated_necessity(const policy::Policy& policy, const std::string& member) {
  const auto lists = [&](const Strings& globs) {
    return io::matches_any(globs, member) || io::matches_any(globs, io::file_name(member));
  };
  if (lists(policy.optional_kernels)) return Necessity::optional;
  return lists(policy.required_kernels) ? Necessity::required : Necessity::unstated;
}

}  // namespace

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
    for (const DataSet& set : node.data) {
      for (const DataFile& file : set.files) data.insert(file.member);
    }
  }
  std::vector<const DeviceFile*> files;
  for (const DeviceFile& file : graph.device_files) {
    if (!data.contains(file.member)) files.push_back(&file);
  }
  return files;
}

}  // namespace rocwheel::scan

#include "rocwheel/bundle/contents.hpp"

#include <fcntl.h>

#include "rocwheel/elf/shrink.hpp"
#include "rocwheel/gpu/prune.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/pe/edit.hpp"

namespace rocwheel::bundle {
namespace {

elf::Shrunk shrink_elf(const io::SourcePtr& source, const gpu::Pruned& pruned) {
  const elf::File file(source);
  elf::Shrink shrink{".hip_fatbin", pruned.content, pruned.moved, {}};
  if (const elf::Section* wrappers = file.find_section(".hipFatBinSegment")) {
    for (const std::uint64_t offset :
         gpu::list_wrappers(*io::slice(source, {wrappers->offset, wrappers->size})).pointers) {
      shrink.pointers.push_back(wrappers->address + offset);
    }
  }
  return elf::shrink_section(file, shrink);
}

}  // namespace

const io::SourcePtr& Contents::of(scan::NodeId id) {
  if (const auto known = contents_.find(id); known != contents_.end()) return known->second;
  const scan::Node& node = graph_.nodes[id];
  scan::Binary binary = *node.binary;
  if (strip_ && binary.format == scan::Format::elf)
    binary = scan::read_binary(strip(binary.source)).value_or(binary);
  return contents_[id] = gpus_.empty() ? binary.source : prune(binary, node.label());
}

const std::string& Contents::fingerprint(scan::NodeId id) {
  if (!fingerprints_.contains(id)) fingerprints_[id] = io::fingerprint(*of(id), jobs_);
  return fingerprints_.at(id);
}

void Contents::recall_fingerprint(scan::NodeId id, const std::string& fingerprint) {
  if (!fingerprint.empty() && of(id) == graph_.nodes[id].binary->source) recalled_[id] = fingerprint;
}

const std::string& Contents::name_seed(scan::NodeId id) {
  return recalled_.contains(id) ? recalled_.at(id) : fingerprint(id);
}

/// Before the edit, because strip lays a file out anew.
io::SourcePtr Contents::strip(const io::SourcePtr& source) {
  const std::string chosen = io::environment("STRIP");
  const std::string program = io::find_program(chosen.empty() ? "strip" : chosen);
  if (program.empty()) fail("--strip needs the strip program. Install binutils, or name one in STRIP");
  const io::ScratchFolder folder;
  const std::string path = folder / "library";
  io::write_file(path, *source);
  const io::Outcome outcome = io::run({{program, "-s", path}});
  if (!outcome.ok()) {
    fail("{}: strip {}: {}. For another architecture, name its strip in STRIP", source->name(),
         outcome.describe(), io::trim(outcome.output));
  }
  const io::SourcePtr stripped = io::open_file(path);
  return spool_.keep(source->name(), stripped->size(), [&](const io::Sink& sink) { stripped->stream(sink); });
}

io::SourcePtr Contents::prune(const scan::Binary& binary, const std::string& label) {
  const scan::DeviceCode& device = binary.device;
  if (!gpu::drops_any(device.listing, gpus_)) return binary.source;
  const bool is_elf = binary.format == scan::Format::elf;
  const gpu::Pruned pruned = gpu::prune(device.section, device.listing, gpus_,
                                        is_elf ? gpu::Packing::compact : gpu::Packing::in_place, spool_);
  elf::Shrunk outcome{nullptr, pruned.obstacle};
  if (pruned.content && is_elf) outcome = shrink_elf(binary.source, pruned);
  if (pruned.content && !is_elf) {
    const pe::File file(binary.source);
    outcome.result =
        pe::overwrite(file, file.find_section(".hip_fat").value_or(io::Range{}).offset, pruned.content);
  }
  if (outcome.result) return outcome.result;
  io::log_warning(
      fmt::format("{} is left whole, because pruning it cannot be proved safe: {}", label, outcome.obstacle));
  return binary.source;
}

}  // namespace rocwheel::bundle

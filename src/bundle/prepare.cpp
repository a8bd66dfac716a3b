#include "prepare.hpp"

#include <fcntl.h>

#include "rocwheel/elf/shrink.hpp"
#include "rocwheel/gpu/prune.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/hash.hpp"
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

/// Before the edit, because strip lays a file out anew.
io::SourcePtr strip(const io::SourcePtr& source, io::Spool& spool) {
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
  return spool.keep(source->name(), stripped->size(), [&](const io::Sink& sink) { stripped->stream(sink); });
}

elf::Shrunk prune(const scan::Binary& binary, const gpu::Choices& gpus, io::Spool& spool) {
  const bool is_elf = binary.format == scan::Format::elf;
  const gpu::Pruned pruned = gpu::prune(binary.device.section, binary.device.listing, gpus,
                                        is_elf ? gpu::Packing::compact : gpu::Packing::in_place, spool);
  if (!pruned.content) return {nullptr, pruned.obstacle};
  if (is_elf) return shrink_elf(binary.source, pruned);
  const pe::File file(binary.source);
  return {pe::overwrite(file, file.find_section(".hip_fat").value_or(io::Range{}).offset, pruned.content),
          ""};
}

}  // namespace

plan::PreparedFile prepare_file(const scan::Binary& binary, const Preparation& settings, io::Spool& spool) {
  const bool strips = settings.strip && binary.format == scan::Format::elf;
  const scan::Binary stripped =
      strips ? scan::read_binary(strip(binary.source, spool)).value_or(binary) : binary;
  plan::PreparedFile file{.content = stripped.source, .stripped = strips};
  if (settings.gpus.empty() || !gpu::drops_any(stripped.device.listing, settings.gpus)) return file;
  const elf::Shrunk outcome = prune(stripped, settings.gpus, spool);
  file.pruned = outcome.result != nullptr;
  if (file.pruned) {
    file.content = outcome.result;
  } else {
    file.obstacle = outcome.obstacle;
  }
  return file;
}

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings) {
  io::Spool spool;
  plan::Prepared files;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].shipped) files[id] = prepare_file(*graph.nodes[id].binary, settings, spool);
  }
  for (const scan::NodeId id : plan::list_named_by_content(graph)) {
    plan::PreparedFile& file = files.at(id);
    file.fingerprint = io::fingerprint(*file.content, settings.jobs);
    const bool keeps_name =
        settings.earlier_seeds.contains(id) && file.content == graph.nodes[id].binary->source;
    file.name_seed = keeps_name ? settings.earlier_seeds.at(id) : file.fingerprint;
  }
  return files;
}

}  // namespace rocwheel::bundle

#include "prepare.hpp"

#include "rocwheel/elf/shrink.hpp"
#include "rocwheel/gpu/prune.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/parallel.hpp"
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

/// A binary between stripping and pruning.
struct Library {
  scan::Binary binary;
  bool stripped = false;
  std::vector<gpu::Repacked> repacked = {};  ///< For each choice of GPUs.
};

void strip_if_possible(Library& library, io::Spool& spool) {
  const io::SourcePtr source = library.binary.source;
  if (library.binary.format != scan::Format::elf) return;
  if (const io::Range overlay = elf::File(source).overlay(); overlay.size != 0) {
    io::log_warning(fmt::format("{} is not stripped, because strip would drop the {} that are appended to it",
                                source->name(), io::count_of(overlay.size, "byte")));
    return;
  }
  library.binary = scan::read_binary(strip(source, spool)).value_or(library.binary);
  library.stripped = true;
}

/// Fills in each library's `repacked`, from the cache or else all in one run, which keeps every thread busy.
void repack_all(std::vector<Library>& libraries, const std::vector<gpu::Choices>& choices,
                const Preparation& settings, io::Spool& spool) {
  struct Miss {
    gpu::Repacked* result;
    std::string key;
  };
  std::vector<gpu::Repacking> requests;
  std::vector<Miss> misses;
  for (Library& library : libraries) {
    const scan::DeviceCode& device = library.binary.device;
    library.repacked.resize(choices.size());
    std::string fingerprint;
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (choices[i].empty() || !gpu::needs_repacking(device.listing, choices[i])) continue;
      std::string key;
      if (settings.cache != nullptr) {
        if (fingerprint.empty()) fingerprint = io::fingerprint(*device.section, settings.jobs);
        key = io::hex(io::sha256(fingerprint + gpu::describe_repacking(device.listing, choices[i])));
        if (const auto hit = settings.cache->find(key, settings.jobs)) {
          library.repacked[i] = gpu::Repacked::load(hit->deflated, device.listing);
          continue;
        }
      }
      requests.push_back({device.section, &device.listing, choices[i]});
      misses.push_back({&library.repacked[i], key});
    }
  }
  std::vector<gpu::Repacked> results = gpu::repack(requests, spool, settings.jobs);
  io::parallel_for(misses.size(), settings.jobs, [&](std::size_t i) {
    if (settings.cache != nullptr) settings.cache->keep(misses[i].key, *results[i].save());
    *misses[i].result = std::move(results[i]);
  });
}

elf::Shrunk prune(const scan::Binary& binary, const gpu::Choices& gpus, const gpu::Repacked& repacked) {
  const bool is_elf = binary.format == scan::Format::elf;
  const gpu::Pruned pruned = gpu::prune(binary.device.section, binary.device.listing, gpus,
                                        is_elf ? gpu::Packing::compact : gpu::Packing::in_place, repacked);
  if (!pruned.content) return {nullptr, pruned.obstacle};
  if (is_elf) return shrink_elf(binary.source, pruned);
  const pe::File file(binary.source);
  return {pe::overwrite(file, file.find_section(".hip_fat").value_or(io::Range{}).offset, pruned.content),
          ""};
}

plan::PreparedFile finish(const Library& library, const gpu::Choices& gpus, const gpu::Repacked& repacked) {
  plan::PreparedFile file{.content = library.binary.source, .stripped = library.stripped};
  if (const scan::DeviceCode& device = library.binary.device; device.section) {
    const std::uint64_t end = device.offset + device.section->size();
    file.host_code = {io::slice(file.content, {0, device.offset}),
                      io::slice(file.content, {end, file.content->size() - end})};
  }
  if (gpus.empty() || !gpu::drops_any(library.binary.device.listing, gpus)) return file;
  const elf::Shrunk outcome = prune(library.binary, gpus, repacked);
  file.pruned = outcome.result != nullptr;
  if (file.pruned) {
    file.content = outcome.result;
  } else {
    file.obstacle = outcome.obstacle;
  }
  return file;
}

/// For each library, its file for each choice.
std::vector<std::vector<plan::PreparedFile>> prepare_files(std::vector<Library> libraries,
                                                           const std::vector<gpu::Choices>& choices,
                                                           const Preparation& settings, io::Spool& spool) {
  if (settings.strip) {
    io::parallel_for(libraries.size(), settings.jobs,
                     [&](std::size_t i) { strip_if_possible(libraries[i], spool); });
  }
  repack_all(libraries, choices, settings, spool);
  std::vector<std::vector<plan::PreparedFile>> files(libraries.size());
  io::parallel_for(libraries.size(), settings.jobs, [&](std::size_t i) {
    for (std::size_t choice = 0; choice < choices.size(); ++choice)
      files[i].push_back(finish(libraries[i], choices[choice], libraries[i].repacked[choice]));
  });
  return files;
}

void add_fingerprints(const scan::Graph& graph, const Preparation& settings,
                      std::vector<plan::Prepared>& results) {
  const std::set<scan::NodeId> named = plan::list_named_by_content(graph);
  std::vector<const io::Source*> contents;
  std::map<const io::Source*, std::size_t> index_of;
  for (const scan::NodeId id : named) {
    for (const plan::Prepared& files : results) {
      const io::Source* content = files.at(id).content.get();
      if (index_of.try_emplace(content, contents.size()).second) contents.push_back(content);
    }
  }
  const Strings fingerprints = io::fingerprint_each(contents, settings.jobs);
  for (const scan::NodeId id : named) {
    for (plan::Prepared& files : results) {
      plan::PreparedFile& file = files.at(id);
      file.fingerprint = fingerprints[index_of.at(file.content.get())];
      const bool keeps_name =
          settings.earlier_seeds.contains(id) && file.content == graph.nodes[id].binary->source;
      file.name_seed = keeps_name ? settings.earlier_seeds.at(id) : file.fingerprint;
    }
  }
}

}  // namespace

plan::PreparedFile prepare_file(const scan::Binary& binary, const Preparation& settings, io::Spool& spool) {
  return prepare_files({{binary}}, {settings.gpus}, settings, spool)[0][0];
}

std::vector<plan::Prepared> prepare_each(const scan::Graph& graph, const Preparation& settings,
                                         const std::vector<gpu::Choices>& choices) {
  std::vector<scan::NodeId> ids;
  std::vector<Library> libraries;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].shipped) continue;
    ids.push_back(id);
    libraries.push_back({*graph.nodes[id].binary});
  }
  io::Spool spool;
  const auto files = prepare_files(std::move(libraries), choices, settings, spool);
  std::vector<plan::Prepared> results(choices.size());
  for (std::size_t choice = 0; choice < choices.size(); ++choice) {
    for (std::size_t i = 0; i < ids.size(); ++i) results[choice][ids[i]] = files[i][choice];
  }
  add_fingerprints(graph, settings, results);
  return results;
}

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings) {
  return prepare_each(graph, settings, {settings.gpus})[0];
}

}  // namespace rocwheel::bundle

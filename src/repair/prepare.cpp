#include "repair/prepare.hpp"

#include "formats/elf/debug.hpp"
#include "formats/elf/faults.hpp"
#include "formats/elf/strip.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/log.hpp"
#include "io/parallel.hpp"
#include "repair/device_code.hpp"

namespace rocwheel::repair {
namespace {

/// The file without its symbol table and debug data, which go to `debug` unless that is null.
io::SourcePtr strip_and_keep(const elf::File& file, DebugFiles* debug) {
  if (debug != nullptr && elf::has_debug_data(file))
    debug->add(elf::extract_debug_file(file), file.source()->name());
  return elf::strip(file);
}

HostReady prepare_host_code(const scan::Binary& binary, const Preparation& settings) {
  const auto cut = settings.cuts.find(&binary);
  HostReady file{.binary = binary, .cut = cut != settings.cuts.end() ? cut->second.get() : nullptr};
  if (binary.format != scan::Format::elf || (!settings.strip && file.cut == nullptr)) return file;
  const elf::File original(binary.source);
  const std::string obstacle = elf::find_obstacle_to_stripping(original);
  file.is_stripped = obstacle.empty();
  if (!file.is_stripped)
    io::log_warning(fmt::format("{} is not stripped, because {}", binary.source->name(), obstacle));
  io::SourcePtr content = file.is_stripped ? strip_and_keep(original, settings.debug) : binary.source;
  if (file.cut != nullptr) content = elf::erase(elf::File(content), file.cut->erasure);
  file.binary.source = content;
  // Its device code is the same bytes as before, but may have moved.
  const elf::File changed(content);
  elf::confirm_loadable(original, changed);
  if (const elf::Section* code = changed.find_section(".hip_fatbin"))
    file.binary.device.offset = code->offset;
  return file;
}

plan::PreparedFile finish(const HostReady& ready, const gpu::Choices& gpus, const gpu::Repacked& repacked) {
  const elf::Shrunk outcome = replace_device_code(ready, gpus, repacked);
  return {.content = outcome.result ? outcome.result : ready.binary.source,
          .stripped = ready.is_stripped,
          .pruned = outcome.result && gpu::drops_any(ready.binary.device.listing, gpus),
          .obstacle = outcome.obstacle,
          .host_code = ready.binary.around_device_code(),
          .shaken = ready.cut != nullptr && ready.cut->changes_it()};
}

/// "" for a library that has none.
std::string digest_data(const scan::Node& node, const Preparation& settings) {
  Strings lines;
  std::vector<const io::Source*> contents;
  for (const scan::DataSet& set : node.data) {
    for (const scan::DataFile& file : set.files) {
      if (set.is_headers || !gpu::is_wanted(file.targets, settings.gpus)) continue;
      lines.push_back(file.path);
      contents.push_back(file.content.get());
    }
  }
  append(lines, io::fingerprint_each(contents, settings.jobs));
  return lines.empty() ? "" : io::hex(io::sha256(io::join(lines, "\n")));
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

void DebugFiles::add(const io::SourcePtr& content, const std::string& name) {
  const std::string id = elf::read_build_id(elf::File(content));
  const std::string path = id.size() > 2 ? fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2))
                                         : fmt::format("no-build-id/{}-{}.debug", io::file_name(name),
                                                       io::fingerprint(*content, 1).substr(0, 8));
  const io::SourcePtr copy =
      spool_.keep(name, content->size(), [&](const io::Sink& sink) { content->stream(sink); });
  const std::scoped_lock lock(mutex_);
  files_[path] = copy;
}

void DebugFiles::write(const std::string& folder) const {
  for (const auto& [name, content] : files_) {
    const std::string path = io::join_path(folder, name);
    io::make_folders(io::parent_of(path));
    io::replace_file(path, *content);
  }
}

std::vector<plan::Prepared> prepare_each(const scan::Graph& graph, const Preparation& settings,
                                         const std::vector<gpu::Choices>& choices) {
  std::vector<const scan::Node*> nodes;
  plan::Prepared blanks;  // So that the threads need not add to a map.
  for (const scan::Node& node : graph.nodes) {
    if (!node.shipped) continue;
    nodes.push_back(&node);
    blanks[node.id] = {};
  }
  std::vector<HostReady> ready(nodes.size());
  io::parallel_for(nodes.size(), settings.jobs,
                   [&](std::size_t i) { ready[i] = prepare_host_code(*nodes[i]->binary, settings); });
  io::Spool spool;
  const auto repacked = repack_all(ready, choices, settings, spool);
  std::vector<plan::Prepared> results(choices.size(), blanks);
  io::parallel_for(nodes.size(), settings.jobs, [&](std::size_t i) {
    for (std::size_t choice = 0; choice < choices.size(); ++choice)
      results[choice].at(nodes[i]->id) = finish(ready[i], choices[choice], repacked[i][choice]);
  });
  add_fingerprints(graph, settings, results);
  return results;
}

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings) {
  plan::Prepared files = prepare_each(graph, settings, {settings.gpus})[0];
  for (auto& [id, file] : files) {
    if (graph.nodes[id].is_vendored()) file.data_seed = digest_data(graph.nodes[id], settings);
  }
  return files;
}

}  // namespace rocwheel::repair

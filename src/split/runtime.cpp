#include "runtime.hpp"

#include <numeric>

#include "bundle/assembly.hpp"
#include "bundle/metadata.hpp"
#include "packing.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
namespace {

using archive::Member;
using Vendored = bundle::Manifest::Vendored;

/// All of one home's files, before they are divided.
struct Holding {
  const Home& home;
  plan::Plan plan;
  bundle::Manifest manifest;
  std::vector<Member> files = {};
  std::map<std::string, Member> licences = {};  ///< By the name that the manifest has for it.
};

Holding gather(const Layout& layout, const Home& home, const Stock& stock, const plan::Prepared& files,
               const bundle::Manifest& start) {
  plan::Plan plan = plan_home(layout, home, stock.graph, stock.plan);
  for (plan::Binary& binary : plan.binaries) {
    const plan::PreparedFile& file = files.at(binary.node);
    binary.pruned_size = file.pruned ? std::optional(file.content->size()) : std::nullopt;
  }
  const archive::Artifact nothing;
  bundle::Gathered gathered = bundle::gather({.artifact = nothing,
                                              .graph = stock.graph,
                                              .plan = plan,
                                              .provenances = stock.provenances,
                                              .files = files},
                                             start);
  Holding holding{home, std::move(plan), std::move(gathered.manifest)};
  const std::string licences = bundle::licence_folder(nothing.metadata_folder());
  for (Member& member : gathered.members) {
    if (home.holds(member.path)) {
      holding.files.push_back(std::move(member));
    } else {
      holding.licences[io::relative_path(licences, member.path)] = member;
    }
  }
  for (const gpu::Choice& choice : home.device.gpus) holding.manifest.gpus.push_back(choice.name);
  return holding;
}

archive::Ledger pack_all(std::vector<Holding>& holdings, const RuntimeSettings& settings) {
  std::vector<Member*> members;
  for (Holding& holding : holdings) {
    for (Member& file : holding.files) members.push_back(&file);
    for (auto& [name, licence] : holding.licences) members.push_back(&licence);
  }
  return pack(members, settings.deflating, settings.limits);
}

std::string choose_version(const std::vector<Holding>& holdings, const io::Version& release,
                           const RuntimeSettings& settings) {
  io::Digest digest;
  const auto add = [&](const Member& member) {
    digest.update(fmt::format("{} {} {} {}\n", member.path, member.mode, room_for(member),
                              io::hex(member.content->sha256())));
  };
  digest.update(fmt::format("{} {} {}\n", io::join(settings.platforms, "."), settings.max_size.value_or(0),
                            settings.deflating.level));
  for (const Holding& holding : holdings) {
    digest.update(holding.home.project + bundle::format_manifest(holding.manifest));
    std::ranges::for_each(holding.files, add);
    for (const auto& [name, licence] : holding.licences) add(licence);
  }
  constexpr std::size_t kHexDigits = 10;
  const std::uint64_t number =
      io::parse_number(io::hex(digest.finish()).substr(0, kHexDigits), 16).value_or(0);
  io::Version fields = release;
  fields.resize(3);
  return fmt::format("{}.{}", io::format_version(fields), number);
}

/// Each file, with the library that it is or that it belongs to.
std::vector<Item> list_items(const Holding& holding) {
  constexpr std::uint64_t kRoomForLibraryRecords = 1500;
  std::map<std::string, std::pair<std::string, std::uint64_t>> owners;
  for (const Vendored& library : holding.manifest.vendored) {
    std::uint64_t size = kRoomForLibraryRecords;
    for (const std::string& name : library.licence_files) size += room_for(holding.licences.at(name));
    owners[library.path] = {library.path, size};
    for (const auto& [path, place] : library.data) owners[path] = {library.path, size};
  }
  std::vector<Item> items;
  for (const Member& file : holding.files) {
    Item& item = items.emplace_back(item_for(file));
    std::tie(item.owner, item.owner_size) = owners[file.path];
  }
  return items;
}

/// A library's record stays in every part that has it or some of its data.
bundle::Manifest keep_records(bundle::Manifest manifest, const std::set<std::string>& paths) {
  for (Vendored& library : manifest.vendored)
    std::erase_if(library.data, [&](const auto& data) { return !paths.contains(data.first); });
  std::erase_if(manifest.vendored, [&](const Vendored& library) {
    return !paths.contains(library.path) && library.data.empty();
  });
  std::erase_if(manifest.edits,
                [&](const bundle::Manifest::Edit& edit) { return !paths.contains(edit.path); });
  manifest.added.assign(paths.begin(), paths.end());
  return manifest;
}

void fill_part(const Holding& holding, const std::vector<std::size_t>& indices, Companion& part) {
  for (const std::size_t index : indices) part.files.push_back(holding.files[index]);
  const std::string marker = marker_of(holding.home, part);
  part.files.push_back({marker, io::from_bytes(marker, "")});
  std::set<std::string> paths, licences;
  for (const Member& file : part.files) paths.insert(file.path);
  part.manifest = keep_records(holding.manifest, paths);
  part.plan = keep_paths(holding.plan, [&](const std::string& path) { return paths.contains(path); });
  for (const Vendored& library : part.manifest.vendored)
    licences.insert(library.licence_files.begin(), library.licence_files.end());
  for (const std::string& name : licences)
    part.licences.emplace_back(holding.licences.at(name)).path = "vendored/" + name;
}

std::string summarise(const Home& home) {
  if (home.is_runtime()) return "Libraries for every GPU, bundled by rocwheel";
  return fmt::format("Libraries and kernels for {}, bundled by rocwheel", home.device.label);
}

/// The indices of each part's files.
std::vector<std::vector<std::size_t>> divide_files(const Holding& holding, const RuntimeSettings& settings) {
  if (settings.max_size) return divide(list_items(holding), capacity_of(*settings.max_size));
  std::vector<std::size_t> all(holding.files.size());
  std::iota(all.begin(), all.end(), 0);
  return {all};
}

Parts make_parts(const Holding& holding, const std::string& version, const RuntimeSettings& settings) {
  Parts parts;
  for (const std::vector<std::size_t>& indices : divide_files(holding, settings)) {
    const std::string project = name_of_part(holding.home.project, parts.size());
    Companion part{.project = project,
                   .name = {.distribution = archive::normalise_name(project),
                            .version = version,
                            .pythons = {"py3"},
                            .abis = {"none"},
                            .platforms = settings.platforms},
                   .summary = summarise(holding.home),
                   .is_part = !parts.empty()};
    fill_part(holding, indices, part);
    if (part.is_part) parts[0].requirements.push_back(part.pin());
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace

RuntimeWheels make_runtime_wheels(const Layout& layout, const Stock& stock, const RuntimeSettings& settings) {
  std::vector<Holding> holdings = {gather(layout, layout.runtime, stock, stock.files[0], settings.manifest)};
  for (std::size_t i = 0; i < layout.devices.size(); ++i)
    holdings.push_back(gather(layout, layout.devices[i], stock, stock.files[i], settings.manifest));
  RuntimeWheels wheels{.ledger = pack_all(holdings, settings)};
  if (settings.max_size) {
    std::vector<Item> items;
    for (const Holding& holding : holdings) append(items, list_items(holding));
    refuse_too_large(std::move(items), *settings.max_size);
  }
  const std::string version = choose_version(holdings, stock.graph.release, settings);
  for (const Holding& holding : holdings) {
    Parts parts = make_parts(holding, version, settings);
    if (!holding.home.is_runtime()) parts[0].requirements.push_back(wheels.homes[0][0].pin());
    wheels.homes.push_back(std::move(parts));
  }
  for (const plan::Binary& binary : stock.plan.binaries) {
    const scan::Node& node = stock.graph.nodes[binary.node];
    const auto is_beside = [](const scan::Edge& edge) {
      return edge.target && edge.need.link == scan::Link::companion;
    };
    if (node.binary->is_program || std::ranges::any_of(node.edges, is_beside))
      wheels.programs.push_back(binary.path);
    if (!node.data.empty()) wheels.data_owners.push_back(binary.path);
  }
  return wheels;
}

std::string marker_of(const Home& home, const Companion& companion) {
  return fmt::format("{}/installed/{}-{}", home.folder, companion.name.distribution, companion.name.version);
}

}  // namespace rocwheel::split

#include "scan/manifest.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "io/hash.hpp"
#include "io/path.hpp"

// A key that is absent takes its default, and one that is unknown is ignored, so that keys can be added.
#define STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace rocwheel::policy {
STORED(RecordedFlag, flag, pattern)
}

namespace rocwheel::scan {

STORED(Manifest::Loader, module, is_needed, folders, preloads, extends_path)
STORED(Manifest::Policy, name, base, files, rules, allow_mixed_rocm, runtime_from_driver)
STORED(Manifest::Rocm, release, driver, oldest_driver, newest_driver)
STORED(Manifest::Original, version, dist_info, platforms, metadata_version)
STORED(Manifest::Edit, path, original_path, renamed, soname, rpath, runpath, executable_stack,
       written_search_path, added_needs, renamed_imports, shortened, dropped_needs)
STORED(Manifest::Vendored, path, name, origin, version, package, licence, rule, fingerprint, place, aliases,
       licence_files, group, data, shaken)
STORED(Manifest::Shaken, name, dropped, removed_exports)
STORED(Manifest::External, name, action, rule, provider)
STORED(Manifest::Insertion, path, text)
STORED(Manifest::Set::Wheel, file, device, is_own, members, stamp)
STORED(Manifest::Set::Device, label, gfx, gpus)
STORED(Manifest::Set, is_companion, wheels, devices, runs_alone)
STORED(Manifest, rocwheel, policy, settings, members, rocm, gpus, original, vendored, external, edits, added,
       insertions, requirements, contents, extras, licence_files, set, links, merged, loader, shaken)

std::string format_manifest(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = 1;
  if (manifest.loader.module.empty()) json.erase("loader");
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(const std::string& name, std::string_view text) {
  const auto shallow = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > 16)
      fail("{}: it is nested too deeply to be a manifest. Repair the original wheel instead", name);
    return true;
  };
  try {
    const nlohmann::json json = nlohmann::json::parse(text, shallow);
    if (json.at("format") != 1)
      fail("{}: it has format {}, and this rocwheel reads format 1. Upgrade rocwheel", name,
           json.at("format").dump());
    return json.get<Manifest>();
  } catch (const nlohmann::json::exception& error) {
    fail("{}: this is not a valid manifest ({}). Repair the original wheel instead", name, error.what());
  }
}

std::optional<Manifest> read_manifest(const archive::Artifact& artifact) {
  const archive::Member* member = artifact.find(io::join_path(artifact.metadata_folder(), kManifestName));
  if (member == nullptr) return std::nullopt;
  Manifest manifest = parse_manifest(member->content->name(), member->content->text());
  return (artifact.wheel ? follow_new_version : follow_unpacking)(std::move(manifest), artifact);
}

policy::Policy recorded_policy(const Manifest& manifest) {
  policy::Policy policy = policy::restore(manifest.policy.base, manifest.policy.files);
  policy.name = manifest.policy.name;
  policy.allow_mixed_rocm = manifest.policy.allow_mixed_rocm;
  policy.runtime_from_driver = manifest.policy.runtime_from_driver;
  policy = amend(std::move(policy), policy::recall_flags(manifest.policy.rules));
  // Some libraries were left outside for where they lay, which their names alone do not tell.
  for (const Manifest::External& library : manifest.external) {
    if (library.action != "external" || policy.decide({library.name}).action != policy::Action::vendor)
      continue;
    const std::string provider = policy.providers.contains(library.provider) ? library.provider : "";
    policy.rules.push_back({.pattern = library.name,
                            .origin = policy.name,
                            .action = policy::Action::external,
                            .provider = provider});
  }
  return policy;
}

bool was_shaken(const Manifest& manifest) {
  return !manifest.shaken.empty() || std::ranges::any_of(manifest.vendored, &Manifest::Vendored::shaken);
}

std::string digest_members(const std::vector<archive::Member>& members, const std::string& metadata_folder) {
  Strings lines;
  for (const archive::Member& member : members) {
    if (member.type == archive::Member::Type::folder || io::is_within(metadata_folder, member.path)) continue;
    lines.push_back(fmt::format("{} {}", member.path, member.content->size()));
  }
  std::ranges::sort(lines);
  return io::hex(io::sha256(io::join(lines, "\n")));
}

std::string digest_links(const std::vector<archive::Member>& members) {
  std::set<std::string> parents, lines;
  for (const archive::Member& member : members) {
    for (std::string above = io::parent_of(member.path); !io::is_root(above); above = io::parent_of(above))
      parents.insert(above);
  }
  for (const archive::Member& member : members) {
    if (member.type == archive::Member::Type::link) lines.insert(member.path + '\0' + member.content->text());
    if (member.type == archive::Member::Type::folder && !parents.contains(member.path))
      lines.insert(member.path);
  }
  return io::hex(io::sha256(io::join({lines.begin(), lines.end()}, "\n")));
}

std::string digest_contents(const archive::Ledger& files, const std::string& metadata_folder) {
  const std::array<std::string_view, 3> written_later = {kManifestName, kSbomName, "RECORD"};
  io::Digest digest;
  for (const auto& [path, file] : files) {
    if (!has(written_later, io::relative_path(metadata_folder, path)))
      digest.update(path + '\0' + file.sha256);
  }
  return io::hex(digest.finish());
}

std::string digest_contents(const std::vector<archive::Member>& members, const std::string& metadata_folder,
                            unsigned jobs) {
  archive::Ledger files;
  for (const archive::Member& member : members) {
    if (member.type == archive::Member::Type::file) files[member.path] = {};
  }
  io::parallel_for(members.size(), jobs, [&](std::size_t i) {
    const archive::Member& member = members[i];
    if (member.type == archive::Member::Type::file) files.at(member.path).sha256 = member.content->sha256();
  });
  return digest_contents(files, metadata_folder);
}

Manifest::Loader read_loader(const archive::Artifact& artifact) {
  if (!artifact.wheel) return {};
  Manifest::Loader recorded = read_manifest(artifact).value_or(Manifest{}).loader;
  if (!recorded.module.empty() && artifact.find(recorded.module + ".py") != nullptr) return recorded;
  for (const archive::Member& member : artifact.members) {
    if (!io::matches_glob("_rocwheel_*.py", member.path)) continue;
    const std::string text = member.content->text();
    const std::size_t start = std::min(text.find(" = {\n"), text.size()), end = text.find("\n}\n", start);
    Manifest::Loader loader;
    try {
      const auto settings = nlohmann::json::parse(text.substr(start, end + 2 - start).erase(0, 3));
      loader = {"", settings.value("is_needed", 1) != 0, settings.value("folders", Strings{}),
                settings.value("preloads", Strings{}), settings.contains("extends_path")};
    } catch (const nlohmann::json::exception&) {
      loader.is_needed = true;  // Somebody has edited it. Its import shows what it does.
    }
    loader.module = member.path.substr(0, member.path.rfind('.'));
    return loader;
  }
  return {};
}

gpu::GpuList list_split_gpus(const Manifest::Set& set) {
  gpu::GpuList list;
  for (const Manifest::Set::Device& device : set.devices) {
    if (!device.gfx.empty()) list.entries.push_back(gpu::parse_choices(io::join(device.gfx, ";")));
  }
  return list;
}

}  // namespace rocwheel::scan

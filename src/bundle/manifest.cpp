#include "rocwheel/bundle/manifest.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "bundle/add_ons.hpp"
#include "rocwheel/bundle/undo.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/parallel.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::bundle {

// A key that is absent takes its default, and one that is unknown is ignored, so that keys can be added.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Rule, flag, pattern)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Policy, name, base, files, rules, allow_mixed_rocm,
                                                runtime_from_driver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Rocm, release, driver, oldest_driver, newest_driver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Original, version, dist_info, platforms,
                                                metadata_version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Edit, path, original_path, renamed, soname, rpath,
                                                runpath, executable_stack, written_search_path, added_needs,
                                                renamed_imports, shortened)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Vendored, path, name, origin, version, package,
                                                licence, rule, fingerprint, place, aliases, licence_files,
                                                group, data, shaken)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::External, name, action, rule, provider)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Insertion, path, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Set::Wheel, file, device, is_own, members, stamp)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Set::Device, label, gfx, gpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest::Set, is_companion, wheels, devices, runs_alone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, rocwheel, policy, settings, members, rocm, gpus,
                                                original, vendored, external, edits, added, insertions,
                                                requirements, contents, extras, licence_files, set, links,
                                                merged)

std::string format_manifest(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = 1;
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

void apply_rule(const Manifest::Rule& rule, policy::Policy& policy) {
  if (rule.flag == "--shake") {
    policy.shake = true;
    return;
  }
  if (rule.flag == "--keep-symbol") {
    policy.keep_symbols.push_back(rule.pattern);
    return;
  }
  if (rule.flag == "--headers") {
    policy.headers = true;
    return;
  }
  if (rule.flag == "--add-data") {
    policy.added_data.push_back(policy::parse_added_data(rule.pattern));
    return;
  }
  policy::Rule& added = policy.rules.emplace_back(
      policy::Rule{.pattern = rule.pattern, .origin = rule.flag, .from_flag = true});
  if (rule.flag == "--exclude") added.action = policy::Action::external;
  if (rule.flag == "--include") added.action = policy::Action::vendor;
  if (rule.flag == "--include") policy.include.push_back(rule.pattern);
  if (rule.flag == "--no-mangle") added.naming = policy::Naming::keep;
  if (rule.flag == "--clear-execstack") added.clear_execstack = true;
}

policy::Policy recorded_policy(const Manifest& manifest) {
  policy::Policy policy = policy::restore(manifest.policy.base, manifest.policy.files);
  policy.name = manifest.policy.name;
  policy.allow_mixed_rocm = manifest.policy.allow_mixed_rocm;
  policy.runtime_from_driver = manifest.policy.runtime_from_driver;
  for (const Manifest::Rule& rule : manifest.policy.rules) apply_rule(rule, policy);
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

}  // namespace rocwheel::bundle

#include "io/files.hpp"
#include "io/log.hpp"
#include "repair/writing.hpp"

namespace rocwheel::repair {
namespace {

/// The inputs whose own place, or whose output's, is `destination`.
Strings list_claimants(const std::string& destination, const Strings& paths,
                       const std::vector<api::Output>& earlier) {
  const auto went_there = [&](const api::Output& done) { return done.output == destination; };
  Strings claimants = list_where(earlier, went_there, &api::Output::input);
  for (const std::string& path : paths) {
    if (io::is_within(io::real_path(destination), io::real_path(path))) claimants.push_back(path);
  }
  return claimants;
}

/// The GPUs that the output at `path` was made for; nothing if there is none that rocwheel made.
std::optional<Strings> read_gpus_of(const std::string& path, const io::Limits& limits) {
  if (!io::exists(path)) return std::nullopt;
  try {
    const std::optional<scan::Manifest> manifest = scan::read_manifest(archive::open_artifact(path, limits));
    return manifest ? std::optional(manifest->gpus) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string name_gpus(Strings gpus) {
  std::ranges::sort(gpus);
  return gpus.empty() ? "all GPUs" : io::join(gpus, " ");
}

/// The manifest of a whole application, a base or an add-on, if the folder has just one.
const archive::Member* find_only_manifest(const archive::Artifact& folder) {
  const archive::Member* found = nullptr;
  for (const archive::Member& member : folder.members) {
    if (!io::matches_glob(fmt::format("*rocwheel-info/*{}", scan::kManifestName), member.path)) continue;
    if (std::exchange(found, &member) != nullptr) return nullptr;
  }
  return found;
}

/// A folder is replaced whole, so it must be just as an earlier repair left it.
void check_folder_is_ours(const PlannedOutput& output) {
  const api::SearchOptions& search = output.input->request.inputs.search;
  const archive::Artifact folder = archive::open_artifact(output.summary.output, search.limits);
  const archive::Member* record = find_only_manifest(folder);
  if (record != nullptr) {
    const scan::Manifest manifest = scan::parse_manifest(record->content->name(), record->content->text());
    const std::string records = io::parent_of(record->path);
    // The first manifests have a digest of the paths and sizes alone.
    const bool has_same_files =
        manifest.members == scan::digest_members(folder.members, records) &&
        (manifest.contents.empty() ||
         manifest.contents == scan::digest_contents(folder.members, records, search.jobs));
    if (has_same_files && (manifest.links.empty() || manifest.links == scan::digest_links(folder.members)))
      return;
  }
  std::set<std::string> planned;
  for (const archive::Member& member : output.contents->members) planned.insert(member.path);
  Strings others;
  for (const archive::Member& member : folder.members) {
    const bool is_ours =
        planned.contains(member.path) || io::is_within(folder.metadata_folder(), member.path);
    if (!is_ours && member.type != archive::Member::Type::folder) others.push_back(member.path);
  }
  refuse(
      "{}: this folder exists, and {}. Replacing it would lose {}. Remove it, or choose another place with "
      "-w",
      output.summary.output,
      record != nullptr ? "has changed since rocwheel made it" : "rocwheel did not make it",
      others.empty() ? "what is in it" : io::printable(io::abridge(others, 3)));
}

void check_destination(const PlannedOutput& output, const std::vector<api::Output>& earlier) {
  const api::Output& summary = output.summary;
  const std::string source = io::real_path(summary.input);
  for (const std::string& other :
       list_claimants(summary.output, output.input->request.inputs.paths, earlier)) {
    if (io::real_path(other) == source) continue;
    refuse("{}: its output, {}, would replace {} or its output. Repair the two into different folders",
           summary.input, summary.output, other);
  }
  if (!output.contents) return;  // A copy may replace its original.
  const std::string destination = io::real_path(summary.output);
  if (io::is_within(source, destination) || io::is_within(destination, source))
    refuse("{}: the output, {}, would replace it or lie inside it. Choose another folder with -w",
           summary.input, summary.output);
  if (io::is_folder(destination)) check_folder_is_ours(output);
}

void check_distinct(const PlannedOutputs& outputs) {
  std::map<std::string, const api::Output*> claimed;
  for (const PlannedOutput& output : outputs) {
    const api::Output& summary = output.summary;
    const api::Output* first = claimed.try_emplace(summary.output, &summary).first->second;
    if (first == &summary) continue;
    if (first->policy != summary.policy) {
      refuse(
          "{}: the policies \"{}\" and \"{}\" would both write it. Give each a local_version of its own and "
          "pass --tag-version, or drop --one-folder",
          summary.output, first->policy, summary.policy);
    }
    refuse("{}: it would be made of both {} and {}. Repair the two into different folders", summary.output,
           first->input, summary.input);
  }
}

void warn_of_rivals(const PlannedOutputs& outputs) {
  std::map<std::string, std::string> policies;
  for (const PlannedOutput& output : outputs) {
    const api::Output& summary = output.summary;
    const std::optional<archive::Wheel>& wheel = output.wheel;
    if (!wheel || summary.is_sibling()) continue;
    const std::string release = wheel->name.distribution + " " + wheel->name.version;
    const std::string& first =
        policies.try_emplace(io::join_path(io::parent_of(summary.output), release), summary.policy)
            .first->second;
    if (first == summary.policy) continue;
    io::log_warning(
        fmt::format("the policies \"{}\" and \"{}\" both make {} in one folder, and an installer may take "
                    "either. Pass --tag-version",
                    first, summary.policy, release));
  }
}

}  // namespace

void check_destinations(const PlannedOutputs& outputs, const std::vector<api::Output>& earlier) {
  check_distinct(outputs);
  warn_of_rivals(outputs);
  for (const PlannedOutput& output : outputs) check_destination(output, earlier);
}

void warn_of_replacing(const PlannedOutput& output) {
  const api::Output& summary = output.summary;
  if (!output.contents || summary.is_sibling()) return;
  const std::optional<Strings> old = read_gpus_of(summary.output, output.input->request.inputs.search.limits);
  if (!old || name_gpus(*old) == name_gpus(summary.gpus)) return;
  io::log_warning(fmt::format(
      "{} was made for {}, and is replaced by one for {}. To keep both, choose another folder with -w{}",
      summary.output, name_gpus(*old), name_gpus(summary.gpus),
      output.wheel ? ", or put {gfx} in the policy's local_version and pass --tag-version" : ""));
}

}  // namespace rocwheel::repair


#include "audit/checks.hpp"
#include "policy/releases.hpp"

namespace rocwheel::audit {
namespace {

namespace code = policy::code;

void check_binaries(const Examination& examination, Findings& findings) {
  std::map<Strings, Strings> by_paths;
  std::map<std::pair<std::string, std::uint64_t>, Strings> by_identity;
  for (const scan::Node& node : examination.graph.nodes) {
    if (!node.shipped || examination.graph.is_left_alone(node)) continue;
    if (!node.binary->load_faults.empty()) {
      findings.push_back({code::kUnloadableBinary, node.label(),
                          fmt::format("the loader refuses {}: {}", node.label(), node.binary->load_faults[0]),
                          "A tool that edited the file has broken it. Repair the wheel that was built, and "
                          "not an edited one"});
    }
    if (!node.is_own()) continue;
    Strings paths = node.binary->search_path();
    std::erase_if(paths, [&](const std::string& entry) {
      return entry.starts_with("$ORIGIN") || entry.starts_with("${ORIGIN}") ||
             has(examination.policy.keep_search_paths, entry) ||
             (node.back_end && !policy::release_in_path(entry).empty());
    });
    if (!paths.empty()) by_paths[paths].push_back(node.member);
    if (node.binary->soname.empty()) continue;
    Strings& copies = by_identity[{node.binary->soname, node.binary->source->size()}];
    copies.push_back(node.member);
    append(copies, node.copies);
  }
  for (auto [paths, members] : by_paths) {
    Strings quoted;
    for (const std::string& path : paths) quoted.push_back('"' + path + '"');
    findings.push_back({code::kBuildPath, members[0],
                        fmt::format("the RPATH or RUNPATH of {} has entries outside the artifact: {}",
                                    io::abridge(members, 2), io::abridge(quoted, 2)),
                        "rocwheel repair removes them"});
  }
  for (const auto& [identity, members] : by_identity) {
    if (members.size() < 2) continue;
    findings.push_back(
        {code::kDuplicateCopy, identity.first,
         fmt::format("{} is in the artifact {} times, and each copy that is loaded has its own state: {}",
                     identity.first, members.size(), io::abridge(members, 4)),
         "Ship the one that its SONAME names. If nobody links against the others, merge_duplicates = true in "
         "a policy turns them into forwarders"});
  }
}

void check_members(const Examination& examination, Findings& findings) {
  for (const auto& [member, cause] : examination.graph.damaged) {
    const bool is_library = has(examination.graph.damaged_binaries, member) ||
                            io::matches_any({"*.so", "*.so.*"}, member) || policy::is_windows_name(member);
    findings.push_back({is_library ? code::kDamagedBinary : code::kForeignBinary, member, cause, ""});
  }
  for (const auto& [member, cause] : examination.graph.unreadable)
    findings.push_back({code::kUnreadable, member, cause, ""});
  for (const auto& [member, platform] : examination.graph.foreign) {
    findings.push_back({code::kForeignBinary, member,
                        fmt::format("{} is for {}, so it is left as it is", member, platform), ""});
  }
  const auto check_whole = [&](const scan::DataSet& set) {
    if (set.broken.empty()) return;
    findings.push_back(
        {code::kMissingData, set.name,
         fmt::format("{} cannot be shipped whole, because this is a dangling link, or no plain file: {}",
                     set.name, io::abridge(set.broken, 3)),
         "Build or install what is missing, or take the link out"});
  };
  for (const scan::Node& node : examination.graph.nodes) {
    if (node.is_vendored()) std::ranges::for_each(node.data, check_whole);
  }
  for (const scan::DataSet& set : examination.graph.added_data) {
    check_whole(set);
    if (set.files.empty() && set.broken.empty())
      findings.push_back({code::kMissingData, set.name,
                          set.name + " cannot be added: it does not exist, or is an empty folder",
                          "Check the path in --add-data or add_data"});
  }
  if (examination.question == Question::finished)
    append(findings, find_missing_members(examination.policy, examination.artifact.members));
}

/// A link that is all that is left of one of ROCm's libraries. The build machine's own copy hides that.
void check_links(const Examination& examination, Findings& findings) {
  for (const auto& [link, end] : archive::follow_links(examination.artifact.members)) {
    const std::string name = io::file_name(link);
    const auto is_it = [&](const scan::Node& node) {
      return node.is_own() && policy::stem_of(node.name) == policy::stem_of(name);
    };
    const bool may_lead_outside =
        end.starts_with('/') && examination.policy.decide({name}).action != policy::Action::vendor;
    if (!io::contains(name, ".so") || !examination.policy.is_rocm(name) || may_lead_outside ||
        examination.artifact.find(end) != nullptr || std::ranges::any_of(examination.graph.nodes, is_it))
      continue;
    findings.push_back({code::kMissingLibrary, name,
                        fmt::format("{} is a link to {}, which is not in the artifact", link, end),
                        "Ship the file that it leads to, or let rocwheel repair bundle the library"});
  }
}

void check_name(const archive::Wheel& wheel, Findings& findings) {
  const std::string normal = archive::normalise_name(wheel.name.distribution);
  if (normal == wheel.name.distribution &&
      io::lower(wheel.dist_info) == io::lower(normal + "-" + wheel.name.version + ".dist-info"))
    return;
  findings.push_back({code::kUnnormalisedName, wheel.name.distribution,
                      fmt::format("PyPI wants the file and {} both to start with \"{}-{}\"", wheel.dist_info,
                                  normal, wheel.name.version),
                      "Build with a current build backend"});
}

}  // namespace

Findings find_missing_members(const policy::Policy& policy, const std::vector<archive::Member>& members) {
  Findings findings;
  for (const std::string& pattern : policy.require_members) {
    const auto matches = [&](const archive::Member& member) {
      return io::matches_glob(pattern, member.path);
    };
    if (std::ranges::any_of(members, matches) || policy.silences(code::kMissingMember.name, pattern))
      continue;
    findings.push_back({code::kMissingMember, pattern,
                        fmt::format("no member matches {}, which the policy requires", pattern),
                        "Add it to the build"});
  }
  return findings;
}

void check_files(const Examination& examination, Findings& findings) {
  check_binaries(examination, findings);
  check_members(examination, findings);
  if (examination.question == Question::finished) check_links(examination, findings);
  if (!examination.artifact.wheel) return;
  check_name(*examination.artifact.wheel, findings);
  if (examination.artifact.stored_size > kPypiSizeLimit) {
    const bool holds_rocm = std::ranges::any_of(examination.graph.nodes, [](const scan::Node& node) {
      return node.is_own() && node.decision.is_rocm();
    });
    findings.push_back({code::kTooLargeForPypi, io::file_name(examination.artifact.path),
                        fmt::format("the wheel is {}, and PyPI takes 100 MiB by default",
                                    io::format_size(examination.artifact.stored_size)),
                        fmt::format("Drop GPUs with --gfx, {}or ask PyPI for a higher limit",
                                    holds_rocm ? "use --policy lightweight, " : "")});
  }
}

}  // namespace rocwheel::audit

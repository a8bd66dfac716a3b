// A wheel as a package: what an index or an installer reads before any binary runs.

#include <set>

#include "audit/checks.hpp"
#include "io/hash.hpp"
#include "scan/compatibility.hpp"

namespace rocwheel::audit {
namespace {

bool matches_row(const io::Source& content, const archive::RecordRow& row) {
  const std::string algorithm = row.hash.substr(0, row.hash.find('='));
  if (!has(Strings{"sha256", "sha384", "sha512"}, algorithm) || row.size != std::to_string(content.size()))
    return false;
  if (algorithm == "sha256") return row.hash == "sha256=" + io::base64url(content.sha256());
  io::Digest digest(algorithm);
  content.stream([&](std::string_view bytes) { digest.update(bytes); });
  return row.hash == algorithm + "=" + io::base64url(digest.finish());
}

void check_record(const archive::Artifact& artifact, unsigned jobs, Strings& problems) {
  const archive::Wheel& wheel = *artifact.wheel;
  const std::string name = wheel.dist_info + "/RECORD";
  const archive::Member* record = artifact.find(name);
  if (record == nullptr) {
    problems.push_back(name + " is missing");
    return;
  }
  std::map<std::string, archive::RecordRow> rows;
  for (archive::RecordRow& row : archive::parse_record(record->content->text())) rows[row.path] = row;
  const std::vector<archive::Member>& members = artifact.members;
  std::vector<char> matches(members.size(), 1);
  io::parallel_for(members.size(), jobs, [&](std::size_t i) {
    const auto row = rows.find(members[i].path);
    if (row != rows.end() && &members[i] != record)
      matches[i] = matches_row(*members[i].content, row->second) ? 1 : 0;
  });
  Strings unlisted, stale;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const std::string& path = members[i].path;
    if (rows.erase(path) == 0 && path != name + ".jws" && path != name + ".p7s") unlisted.push_back(path);
    if (matches[i] == 0) stale.push_back(path);
  }
  const Strings extra = keys_of(rows);
  if (!unlisted.empty()) problems.push_back("RECORD does not list " + io::abridge(unlisted, 5));
  if (!stale.empty()) problems.push_back("RECORD has the wrong hash or size for " + io::abridge(stale, 5));
  if (!extra.empty())
    problems.push_back("RECORD lists what is not a file of the wheel: " + io::abridge(extra, 5));
}

/// maturin writes a set of tags on one line, as a file name has it, and installers read that.
Strings expand_tags(const Strings& lines) {
  constexpr std::size_t kLongestFileName = 255, kMostTags = 10'000;
  Strings tags;
  for (const std::string& line : lines) {
    const Strings parts = io::split(line, "-");
    if (parts.size() != 3 || line.size() > kLongestFileName || tags.size() > kMostTags) {
      tags.push_back(line);
      continue;
    }
    const archive::WheelName set{.pythons = io::split(parts[0], "."),
                                 .abis = io::split(parts[1], "."),
                                 .platforms = io::split(parts[2], ".")};
    append(tags, set.tags());
  }
  return tags;
}

void check_against_file_name(const archive::Artifact& artifact, Strings& problems) {
  const archive::WheelName& name = artifact.wheel->name;
  const Strings listed = expand_tags(artifact.read_header("WHEEL", "Tag"));
  const Strings named = name.tags();
  if (listed.empty()) {
    problems.emplace_back(
        "WHEEL has no Tag before its first empty line, so pip check calls the wheel unsupported");
  } else if (std::set(listed.begin(), listed.end()) != std::set(named.begin(), named.end())) {
    problems.push_back(fmt::format("WHEEL has the tags {}, but the file name says {}", io::abridge(listed, 4),
                                   io::abridge(named, 4)));
  }
  for (const std::string& project : artifact.read_header("METADATA", "Name")) {
    if (archive::normalise_name(project) != archive::normalise_name(name.distribution))
      problems.push_back(
          fmt::format("METADATA has the name {}, but the file name says {}", project, name.distribution));
  }
  const auto numbers_of = [](const std::string& version) {
    io::Version numbers = io::parse_version(version);
    while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
    return numbers;
  };
  for (const std::string& version : artifact.read_header("METADATA", "Version")) {
    if (!io::parse_version(version).empty() && numbers_of(version) != numbers_of(name.version))
      problems.push_back(
          fmt::format("METADATA has the version {}, but the file name says {}", version, name.version));
  }
}

Strings find_record_faults(const Examination& examination, const archive::Artifact& package) {
  Strings problems;
  // A member that cannot be unpacked has a finding of its own, and no hash.
  if (examination.graph.unreadable.empty()) check_record(package, examination.jobs, problems);
  check_against_file_name(package, problems);
  if (!package.framing_faults.empty())
    problems.push_back("PyPI or uv refuses its zip records: " + io::abridge(package.framing_faults, 3));
  return problems;
}

/// "" if the tags are true.
std::string find_false_tag(const Examination& examination, const archive::Artifact& package) {
  const Strings& platforms = package.wheel->name.platforms;
  const scan::Graph& graph = examination.graph;
  if (platforms[0].starts_with("macosx")) return "";
  if (has(platforms, "any")) {
    // A pure wheel may carry programs for several platforms, and choose among them.
    const bool is_bound = graph.has_modules() || uses_rocm(graph, examination.policy);
    return is_bound ? "it is tagged \"any\", but holds binaries" : "";
  }
  if (graph.nodes.empty()) {
    return graph.foreign.empty() ? ""
                                 : fmt::format("it is tagged {}, but its binaries are for {}", platforms[0],
                                               graph.foreign[0].second);
  }
  // The first package cannot be installed without the others, so its tag speaks for their files too.
  scan::Graph covered = graph;
  for (scan::Node& node : covered.nodes)
    node.shipped =
        node.shipped && (&package == examination.packages[0] || package.find(node.member) != nullptr);
  const scan::Compatibility found = scan::assess_own(std::move(covered));
  for (const std::string& text : platforms) {
    const policy::PlatformTag tag = policy::parse_platform_tag(text);
    const bool is_too_low = tag.family == "manylinux" && tag.version < found.tag.version;
    if (tag.is_portable() && (found.tag.family == "linux" || is_too_low))
      return fmt::format("it is tagged {}, but {}, which makes it {}", text, found.reason(),
                         found.tag.text());
  }
  return "";
}

}  // namespace

void check_packages(const Examination& examination, Findings& findings) {
  for (const archive::Artifact* package : examination.packages) {
    if (!package->wheel) continue;
    const std::string file = io::file_name(package->path);
    const std::string prefix = examination.packages.size() > 1 ? file + ": " : "";
    if (const std::string problem = find_false_tag(examination, *package); !problem.empty()) {
      findings.push_back({policy::code::kFalseTag, file, prefix + problem,
                          "rocwheel repair corrects the tag. For an older one, build on an older system"});
    }
    if (const Strings problems = find_record_faults(examination, *package); !problems.empty()) {
      findings.push_back({policy::code::kBadRecords, file, prefix + io::join(problems, "; "),
                          "The wheel was edited or renamed after it was built. Build it again, or unzip "
                          "it and run wheel pack on the folder"});
    }
  }
}

}  // namespace rocwheel::audit

#include <set>

#include "checks.hpp"
#include "rocwheel/audit/findings.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/parallel.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/scan/compatibility.hpp"

namespace rocwheel::verify {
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
  Strings unlisted, stale, extra;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const std::string& path = members[i].path;
    if (rows.erase(path) == 0 && path != name + ".jws" && path != name + ".p7s") unlisted.push_back(path);
    if (matches[i] == 0) stale.push_back(path);
  }
  for (const auto& [path, row] : rows) extra.push_back(path);
  if (!unlisted.empty()) problems.push_back("RECORD does not list " + io::abridge(unlisted, 5));
  if (!stale.empty()) problems.push_back("RECORD has the wrong hash or size for " + io::abridge(stale, 5));
  if (!extra.empty())
    problems.push_back("RECORD lists what is not a file of the wheel: " + io::abridge(extra, 5));
}

void check_tags(const archive::Artifact& artifact, const scan::Graph& graph, Strings& problems) {
  const archive::Wheel& wheel = *artifact.wheel;
  const Strings listed =
      archive::Headers(artifact.find(wheel.dist_info + "/WHEEL")->content->text()).get("Tag");
  const Strings named = wheel.name.tags();
  if (std::set(listed.begin(), listed.end()) != std::set(named.begin(), named.end())) {
    problems.push_back(fmt::format("WHEEL has the tags {}, but the file name says {}", io::abridge(listed, 4),
                                   io::abridge(named, 4)));
  }
  const scan::Compatibility found = scan::assess(graph);
  if (graph.nodes.empty() && !graph.foreign.empty()) {
    problems.push_back(fmt::format("it is tagged {}, but its binaries are for {}", wheel.name.platforms[0],
                                   graph.foreign[0].second));
  }
  for (const std::string& text : graph.nodes.empty() ? Strings{} : wheel.name.platforms) {
    const policy::PlatformTag tag = policy::parse_platform_tag(text);
    const bool promises = tag.family == "manylinux" || tag.family == "musllinux";
    if (text == "any") {
      problems.emplace_back("it is tagged \"any\", but holds binaries");
    } else if (promises && (found.tag.family == "linux" ||
                            (tag.family == "manylinux" && tag.version < found.tag.version))) {
      problems.push_back(
          fmt::format("it is tagged {}, but {}, which makes it {}", text, found.reason(), found.tag.text()));
    }
  }
}

/// The faults of one wheel of the install, as a package.
Strings check_packaging(const archive::Artifact& artifact, const Subject& subject) {
  Strings problems;
  check_record(artifact, subject.options.scan.jobs, problems);
  check_tags(artifact, subject.graph, problems);
  if (!artifact.framing_faults.empty())
    problems.push_back("PyPI or uv refuses its zip records: " + io::abridge(artifact.framing_faults, 3));
  return problems;
}

}  // namespace

Check check_static(const Subject& subject) {
  const archive::Artifact& artifact = subject.artifact;
  Strings problems;
  const audit::Case sealed{artifact,
                           subject.graph,
                           subject.policy,
                           audit::Question::finished,
                           subject.options.gpus,
                           scan::check_symbols(subject.graph, subject.policy)};
  for (const audit::Finding& finding : audit::examine(sealed)) {
    if (finding.is_error()) problems.push_back(fmt::format("{} [{}]", finding.message, finding.code.name));
  }
  std::string detail = fmt::format("every need of {} is met inside or allowed outside",
                                   io::count_of(static_cast<std::size_t>(std::ranges::count(
                                                    subject.graph.nodes, true, &scan::Node::shipped)),
                                                "binary", "binaries"));
  if (artifact.wheel) {
    for (const archive::Artifact& part : subject.parts) {
      const std::string prefix = subject.parts.size() > 1 ? io::file_name(part.path) + ": " : "";
      for (const std::string& problem : check_packaging(part, subject)) problems.push_back(prefix + problem);
    }
    detail += "; RECORD, tags and zip records are right";
    std::uint64_t unpacked = 0;
    for (const archive::Member& member : subject.parts[0].members) unpacked += member.content->size();
    // It installs and works, so this is said and not held against it.
    if (unpacked > 64 * io::kMiB && unpacked / 50 > artifact.stored_size)
      detail += "; but PyPI refuses a wheel that unpacks to over 50 times its size";
  }
  if (problems.empty()) return passed(Kind::static_check, detail);
  return failed(Kind::static_check, io::join(problems, "\n"));
}

}  // namespace rocwheel::verify

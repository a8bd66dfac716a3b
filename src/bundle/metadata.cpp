#include "metadata.hpp"

#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::bundle {
namespace {

void edit_requirements(archive::Headers& headers, const Strings& added, const Strings& removed) {
  const Strings old = headers.get("Requires-Dist");
  Strings requirements = old;
  std::erase_if(requirements, [&](const std::string& line) { return has(removed, line); });
  append(requirements, added);
  if (requirements != old) headers.set("Requires-Dist", requirements);
}

}  // namespace

std::string restated_path(const std::string& path, const archive::Wheel& from, const archive::Wheel& to) {
  if (io::is_within(from.dist_info, path)) return to.dist_info + path.substr(from.dist_info.size());
  if (io::is_within(from.data_folder(), path))
    return to.data_folder() + path.substr(from.data_folder().size());
  return path;
}

void restate(std::vector<archive::Member>& members, const archive::Wheel& from, const archive::Wheel& to,
             const Strings& added, const Strings& removed) {
  // A signature of the old RECORD would be false of the new one.
  std::erase_if(members, [&](const archive::Member& member) {
    return has(Strings{"RECORD", "RECORD.jws", "RECORD.p7s"}, io::relative_path(from.dist_info, member.path));
  });
  for (archive::Member& member : members) {
    member.path = restated_path(member.path, from, to);
    const bool is_wheel_file = member.path == to.dist_info + "/WHEEL";
    if (!is_wheel_file && member.path != to.dist_info + "/METADATA") continue;
    archive::Headers headers(member.content->text());
    if (is_wheel_file) {
      headers.set("Tag", to.name.tags());
      headers.set("Root-Is-Purelib", {"false"});
    } else {
      if (from.name.version != to.name.version) headers.set("Version", {to.name.version});
      edit_requirements(headers, added, removed);
    }
    member.replace(headers.text());
  }
}

archive::LateMember make_record(const archive::Wheel& wheel) {
  const std::string path = wheel.dist_info + "/RECORD";
  return {
      path, [path](const archive::Ledger& ledger) {
        std::vector<archive::RecordRow> rows;
        for (const auto& [member, written] : ledger) {
          rows.push_back({member, "sha256=" + io::base64url(written.sha256), std::to_string(written.size)});
        }
        rows.push_back({path, "", ""});
        return archive::format_record(rows);
      }};
}

std::string licence_folder(const std::string& metadata_folder) {
  return metadata_folder + "/licenses/vendored";
}

}  // namespace rocwheel::bundle

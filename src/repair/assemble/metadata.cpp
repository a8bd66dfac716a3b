#include "repair/assemble/metadata.hpp"

#include "io/hash.hpp"
#include "io/path.hpp"

namespace rocwheel::repair {
namespace {

void edit_headers(archive::Headers& headers, const MetadataEdit& edit) {
  for (const auto& [key, lines] : edit.removed) {
    Strings values = headers.get(key);
    if (std::erase_if(values, [&](const std::string& value) { return has(lines, value); }) != 0)
      headers.set(key, values);
  }
  for (const auto& [key, lines] : edit.added) {
    Strings values = headers.get(key);
    append(values, lines);
    if (!lines.empty()) headers.set(key, values);
  }
  if (!edit.metadata_version.empty()) headers.set("Metadata-Version", {edit.metadata_version});
}

}  // namespace

void restate(std::vector<archive::Member>& members, const archive::Wheel& from, const archive::Wheel& to,
             const MetadataEdit& edit) {
  // A signature of the old RECORD would be false of the new one.
  std::erase_if(members, [&](const archive::Member& member) {
    return has(Strings{"RECORD", "RECORD.jws", "RECORD.p7s"}, io::relative_path(from.dist_info, member.path));
  });
  for (archive::Member& member : members) {
    member.path = archive::restated_path(member.path, from, to);
    const bool is_wheel_file = member.path == to.dist_info + "/WHEEL";
    if (!is_wheel_file && member.path != to.dist_info + "/METADATA") continue;
    archive::Headers headers(member.content->text());
    if (is_wheel_file) {
      headers.set("Tag", to.name.tags());
      headers.set("Root-Is-Purelib", {"false"});
    } else {
      if (from.name.version != to.name.version) headers.set("Version", {to.name.version});
      edit_headers(headers, edit);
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

}  // namespace rocwheel::repair

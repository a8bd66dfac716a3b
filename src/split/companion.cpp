#include "companion.hpp"

#include "bundle/metadata.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
namespace {

std::string make_metadata(const Companion& companion) {
  std::string text =
      fmt::format("Metadata-Version: {}\nName: {}\nVersion: {}\nSummary: {}\n", bundle::kLicenceFilesVersion,
                  companion.project, companion.name.version, companion.summary);
  for (const archive::Member& licence : companion.licences) text += "License-File: " + licence.path + "\n";
  for (const std::string& line : companion.requirements) text += "Requires-Dist: " + line + "\n";
  return text + fmt::format(
                    "Description-Content-Type: text/plain\n\n{}.\n\nIt is of no use alone. Install the "
                    "project that requires it.\n",
                    companion.summary);
}

std::string make_wheel_file(const Companion& companion) {
  std::string text = fmt::format("Wheel-Version: 1.0\nGenerator: rocwheel ({})\nRoot-Is-Purelib: false\n",
                                 companion.manifest.rocwheel);
  if (!companion.name.build.empty()) text += "Build: " + companion.name.build + "\n";
  for (const std::string& tag : companion.name.tags()) text += "Tag: " + tag + "\n";
  return text;
}

}  // namespace

archive::Wheel Companion::wheel() const {
  return {name, fmt::format("{}-{}.dist-info", name.distribution, name.version)};
}

archive::Contents list_contents(const Companion& companion,
                                std::function<std::string(const archive::Ledger&)> make_sbom) {
  const archive::Wheel wheel = companion.wheel();
  archive::Contents contents{.members = companion.files};
  const auto add_text = [&](std::string_view name, std::string text) {
    const std::string path = io::join_path(wheel.dist_info, name);
    contents.members.push_back({path, io::from_bytes(path, std::move(text))});
  };
  add_text("METADATA", make_metadata(companion));
  add_text("WHEEL", make_wheel_file(companion));
  for (const archive::Member& licence : companion.licences)
    contents.members.emplace_back(licence).path = wheel.dist_info + "/licenses/" + licence.path;
  bundle::Manifest manifest = companion.manifest;
  manifest.set.is_companion = true;
  add_text(bundle::kManifestName, bundle::format_manifest(manifest));
  contents.late.push_back({io::join_path(wheel.dist_info, bundle::kSbomName), std::move(make_sbom)});
  contents.late.push_back(bundle::make_record(wheel));
  return contents;
}

}  // namespace rocwheel::split

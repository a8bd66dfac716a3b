#include "sets/place/set_wheel.hpp"

#include "io/hash.hpp"
#include "repair/assemble/metadata.hpp"

namespace rocwheel::sets {
namespace {

std::string make_metadata(const SetWheel& wheel) {
  std::string text =
      fmt::format("Metadata-Version: {}\nName: {}\nVersion: {}\nSummary: {}\n", repair::kLicenceFilesVersion,
                  wheel.project, wheel.name.version, wheel.summary);
  for (const archive::Member& licence : wheel.licences) text += "License-File: " + licence.path + "\n";
  for (const std::string& line : wheel.requirements) text += "Requires-Dist: " + line + "\n";
  return text + fmt::format(
                    "Description-Content-Type: text/plain\n\n{}.\n\nIt is of no use alone. Install the "
                    "project that requires it.\n",
                    wheel.summary);
}

std::string make_wheel_file(const SetWheel& wheel) {
  std::string text = fmt::format("Wheel-Version: 1.0\nGenerator: rocwheel ({})\nRoot-Is-Purelib: false\n",
                                 wheel.manifest.rocwheel);
  if (!wheel.name.build.empty()) text += "Build: " + wheel.name.build + "\n";
  for (const std::string& tag : wheel.name.tags()) text += "Tag: " + tag + "\n";
  return text;
}

}  // namespace

archive::Wheel SetWheel::identity() const {
  return {name, fmt::format("{}-{}.dist-info", name.distribution, name.version)};
}

plan::Plan SetWheel::whole_plan() const {
  plan::Plan whole = plan;
  whole.wheel = identity();
  whole.requirements = requirements;
  return whole;
}

std::string SetWheel::make_sbom(const archive::Ledger& written) const {
  const archive::Artifact artifact{.kind = archive::Kind::wheel, .wheel = identity()};
  return repair::make_sbom(artifact, shared->graph, whole_plan(), shared->provenances, written,
                           manifest.rocwheel);
}

std::string SetWheel::digest() const {
  io::Digest all;
  for (const archive::Member& member : list_contents(*this).members) all.update(describe_packed(member));
  all.update(make_sbom({}));
  return all.finish();
}

archive::Contents list_contents(const SetWheel& wheel) {
  const archive::Wheel identity = wheel.identity();
  archive::Contents contents{.members = wheel.files};
  const auto add_text = [&](std::string_view name, std::string text) {
    const std::string path = io::join_path(identity.dist_info, name);
    contents.members.push_back({path, io::from_bytes(path, std::move(text))});
  };
  add_text("METADATA", make_metadata(wheel));
  add_text("WHEEL", make_wheel_file(wheel));
  for (const archive::Member& licence : wheel.licences)
    contents.members.emplace_back(licence).path = identity.dist_info + "/licenses/" + licence.path;
  scan::Manifest manifest = wheel.manifest;
  manifest.set.is_companion = true;
  add_text(scan::kManifestName, scan::format_manifest(manifest));
  contents.late.push_back(
      {io::join_path(identity.dist_info, scan::kSbomName), std::bind_front(&SetWheel::make_sbom, wheel)});
  contents.late.push_back(repair::make_record(identity));
  return contents;
}

}  // namespace rocwheel::sets

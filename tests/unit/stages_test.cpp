// examine, plan and assemble, on graphs made in memory.

#include <gtest/gtest.h>

#include "audit/findings.hpp"
#include "in_memory.hpp"
#include "repair/assemble/assemble.hpp"
#include "repair/prepare.hpp"
#include "repair/undo/undo.hpp"

namespace rocwheel::testing {
namespace {

Strings errors_of(const Scene& scene, audit::Question question) {
  const scan::Graph graph = scene.scan(question == audit::Question::finished);
  Strings errors;
  for (const audit::Finding& finding : audit::examine({scene.artifact, graph, scene.policy, question})) {
    if (finding.is_error()) errors.push_back(fmt::format("{}:{}", finding.code.name, finding.subject));
  }
  return errors;
}

plan::Plan plan_for(const Scene& scene, const scan::Graph& graph, const plan::Prepared& files) {
  const plan::Declarations declarations = plan::read_declarations(scene.artifact);
  const scan::Compatibility compatibility = scan::assess(graph);
  const plan::Options options;
  const plan::Planning planning{scene.artifact, declarations, graph, scene.policy,
                                compatibility,  options,      files};
  return plan::plan_output(planning, plan::place(planning));
}

Scene one_vendored_library() {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"libv.so.1"}, .runpath = "/build"}));
  scene.install("/build/libv.so.1");
  return scene;
}

TEST(Examine, AbsentRocmIsAnErrorOnlyForARepair) {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"librocrand.so.1"}}));
  EXPECT_EQ(errors_of(scene, audit::Question::needs), Strings{});
  EXPECT_EQ(errors_of(scene, audit::Question::repairable), Strings{"missing-library:librocrand.so.1"});
  scene.policy.silence = {"missing-library:rocrand"};
  EXPECT_EQ(errors_of(scene, audit::Question::repairable), Strings{});
}

TEST(Examine, ALibraryOnTheHostDoesNotFinishAnArtifact) {
  EXPECT_EQ(errors_of(one_vendored_library(), audit::Question::repairable), Strings{});
  EXPECT_EQ(errors_of(one_vendored_library(), audit::Question::finished),
            Strings{"missing-library:libv.so.1"});
}

TEST(Plan, NamesALibraryByItsSeedAndPointsAtIt) {
  const Scene scene = one_vendored_library();
  const scan::Graph graph = scene.scan();
  plan::Prepared files = repair::prepare(graph, {});
  const plan::Plan plan = plan_for(scene, graph, files);
  const std::string name = io::file_name(plan.binaries.at(1).path);
  EXPECT_TRUE(io::matches_glob("p.libs/libv-????????.so.1", plan.binaries[1].path));
  EXPECT_EQ(plan.binaries[0].change.renamed.at("libv.so.1"), name);
  EXPECT_EQ(plan.binaries[0].change.search_path, Strings{"$ORIGIN/../p.libs"});
  files.at(1).name_seed = "other content";
  EXPECT_NE(plan_for(scene, graph, files).binaries[1].path, plan.binaries[1].path);
}

TEST(Plan, WarnsOfAFileThatCouldNotBePruned) {
  const Scene scene = one_vendored_library();
  const scan::Graph graph = scene.scan();
  plan::Prepared files = repair::prepare(graph, {});
  files.at(1).obstacle = "a reason";
  EXPECT_EQ(plan_for(scene, graph, files).warnings,
            Strings{"libv.so.1 is left whole, because pruning it cannot be proved safe: a reason"});
}

TEST(Assemble, CanBeUndone) {
  const Scene scene = one_vendored_library();
  const scan::Graph graph = scene.scan();
  const plan::Prepared files = repair::prepare(graph, {});
  const plan::Plan plan = plan_for(scene, graph, files);
  repair::EditedFiles edited;
  const archive::Contents contents = repair::assemble_output({.artifact = scene.artifact,
                                                              .graph = graph,
                                                              .plan = plan,
                                                              .provenances = {{1, {}}},
                                                              .files = files,
                                                              .edited = edited},
                                                             {});
  archive::Artifact repaired = scene.artifact;
  repaired.members = contents.members;
  repaired.wheel = plan.wheel;
  const auto linkage = [&] { return elf::File(repaired.find("p/libext.so")->content).linkage(); };
  EXPECT_EQ(linkage().rpath, "$ORIGIN/../p.libs");
  const repair::Stash stash =
      repair::undo(repaired, scan::parse_manifest("manifest", contents.late.at(0).make({})));
  // The manifest does not name the builder's folder, and no linker has left it among this file's strings.
  EXPECT_EQ(linkage(), (elf::Linkage{.needed = {"libv.so.1"}, .runpath = ""}));
  EXPECT_EQ(repaired.members.size(), scene.artifact.members.size());
  EXPECT_NE(stash.files.find("lib/libv.so.1"), nullptr);
}

}  // namespace
}  // namespace rocwheel::testing

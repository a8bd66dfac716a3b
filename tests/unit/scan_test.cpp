#include <gtest/gtest.h>

#include "in_memory.hpp"

namespace rocwheel::testing {
namespace {

using scan::SearchRule;

TEST(Scan, FollowsTheLoadersOrder) {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"libv.so"}, .runpath = "/run"}));
  for (const auto& [folder, rule] : {std::pair{"/usr/lib", SearchRule::default_folder},
                                     {"/run", SearchRule::runpath},
                                     {"/env", SearchRule::library_path}}) {
    scene.install(std::string(folder) + "/libv.so");
    scene.host->variables["LD_LIBRARY_PATH"] = "/env";
    const scan::Graph graph = scene.scan();
    EXPECT_EQ(graph.nodes[0].edges[0].found_by, rule);
    EXPECT_EQ(vendored_paths(graph), Strings{std::string(folder) + "/libv.so"});
  }
}

TEST(Scan, SurveyShipsNothingAndSelectStopsAtExternalLibraries) {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"liba.so", "libb.so"}}));
  scene.install("/usr/lib/liba.so");
  scene.install("/usr/lib/libb.so", {"libbelow.so"});
  scene.install("/usr/lib/libbelow.so");
  scene.policy.rules.push_back({.pattern = "b", .action = policy::Action::external});
  const scan::Graph surveyed = scan::Scanner(scene.artifact, {.host = scene.host}).survey(scene.policy);
  EXPECT_EQ(surveyed.nodes.size(), 4U);
  EXPECT_TRUE(vendored_paths(surveyed).empty());
  EXPECT_EQ(vendored_paths(scan::select(surveyed)), Strings{"/usr/lib/liba.so"});
}

TEST(Scan, AFinishedArtifactCannotTakeFromTheHost) {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"libv.so"}}));
  scene.install("/usr/lib/libv.so");
  EXPECT_TRUE(scene.scan().nodes[0].edges[0].target);
  EXPECT_FALSE(scene.scan(true).nodes[0].edges[0].target);
}

TEST(Scan, ANeedThatRootsResolveDifferentlyHasARival) {
  Scene scene;
  scene.hold("p/libone.so", library({.needed = {"libshared.so"}, .rpath = "/one"}));
  scene.hold("p/libtwo.so", library({.needed = {"libshared.so"}, .rpath = "/two"}));
  scene.install("/usr/lib/libshared.so", {"libv.so"});
  scene.install("/one/libv.so");
  scene.install("/two/libv.so");
  EXPECT_EQ(scene.scan().nodes[2].edges[0].rival, "/two/libv.so");
}

TEST(Scan, AnIncludedLibraryIsFoundWhateverTheOrderOfMembers) {
  Scene scene;
  scene.hold("p/liba.so", library({}));
  scene.hold("p/libb.so", library({.runpath = "/plugins"}));
  scene.install("/plugins/libplugin.so.1");
  scene.install("/usr/lib/libplugin.so.1");
  scene.policy.include = {"plugin"};
  EXPECT_EQ(vendored_paths(scene.scan()), Strings{"/plugins/libplugin.so.1"});
  std::ranges::reverse(scene.artifact.members);
  EXPECT_EQ(vendored_paths(scene.scan()), Strings{"/plugins/libplugin.so.1"});
}

TEST(Scan, FindsAnInstallWithItsReleaseAndData) {
  Scene scene;
  scene.hold("p/libext.so", library({.needed = {"librocblas.so.4"}}));
  scene.install("/opt/rocm/lib/librocblas.so.4");
  scene.host->files["/opt/rocm/.info/version"] = "6.3.3-74\n";
  scene.host->files["/opt/rocm/lib/rocblas/library/TensileLibrary_gfx90a.dat"] = "kernels";
  const scan::Graph graph = scene.scan();
  EXPECT_EQ(graph.release, (io::Version{6, 3, 3}));
  EXPECT_EQ(graph.nodes[1].data.at(0).files.at(0).targets, gpu::Targets{{"gfx90a"}});
}

}  // namespace

}  // namespace rocwheel::testing

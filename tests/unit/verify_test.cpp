// What the verifier makes of a probe's events, and of several outcomes of one check.

#include <gtest/gtest.h>

#include <csignal>

#include "in_memory.hpp"
#include "verify/probe_run.hpp"

namespace rocwheel::verify {
namespace {

struct Judging {
  const char* name;
  std::vector<std::pair<Event, std::string>> events;
  Status status;
  int signal = 0;
};

TEST(Judging, EachRunGetsItsVerdict) {
  const std::pair<Event, std::string> guarded{Event::guarded, ""}, done{Event::done, ""};
  const std::vector<Judging> table = {
      {"sound", {guarded, {Event::imported, "p"}, done}, Status::passed},
      {"not watched", {done}, Status::skipped},
      {"left early", {guarded}, Status::failed},
      {"crashed at exit", {guarded, done}, Status::failed, SIGSEGV},
      {"import raised", {guarded, {Event::raised, "p\nValueError"}, done}, Status::failed},
      {"symbol unbound",
       {guarded, {Event::unbound, "/site/p/libext.so\nundefined symbol: f"}, done},
       Status::failed},
      {"leak", {guarded, {Event::leak, "/usr/lib/libv.so.1\n/site/p/libext.so"}, done}, Status::failed},
      {"passed the host's copy",
       {guarded, {Event::leak, "/usr/lib/libv.so.1\n"}, {Event::found, "/site/libv.so.1\n"}, done},
       Status::passed},
      {"passed another library",
       {guarded, {Event::leak, "/usr/lib/libv.so.1\n"}, {Event::found, "/site/libw.so.1\n"}, done},
       Status::failed},
      {"tried for a library, and did without",
       {guarded, {Event::tried, "/usr/lib/libv.so.1\n"}, done},
       Status::passed},
      {"tried for a library, and raised",
       {guarded, {Event::tried, "/usr/lib/libv.so.1\n"}, {Event::raised, "p\nOSError"}, done},
       Status::failed},
      {"requirement absent",
       {guarded,
        {Event::installed, "based-1.0.dist-info"},
        {Event::stopped_by, "b"},
        {Event::raised, "p\nE"},
        done},
       Status::skipped},
      {"requirement of another platform absent",
       {guarded,
        {Event::installed, "Base-1.0.dist-info"},
        {Event::stopped_by, "b"},
        {Event::raised, "p\nE"},
        done},
       Status::failed},
      {"requirement installed as an egg",
       {guarded,
        {Event::installed, "base.egg-info"},
        {Event::stopped_by, "b"},
        {Event::raised, "p\nE"},
        done},
       Status::failed},
      {"another step lacked a module",
       {guarded,
        {Event::installed, "based-1.0.dist-info"},
        {Event::stopped_by, "b"},
        {Event::step, "\n"},
        {Event::raised, "p\nE"},
        done},
       Status::failed},
      {"left while opening",
       {guarded, {Event::ended_alone, "/site/p/libext.so\n0\n0"}, done},
       Status::failed},
      {"two runtimes",
       {guarded, {Event::hip_runtime, "/a"}, {Event::hip_runtime, "/b"}, done},
       Status::failed},
      {"no GPU", {guarded, {Event::obstacle, "no GPU"}, done}, Status::skipped},
      {"no GPU, and a fault",
       {guarded, {Event::obstacle, "no GPU"}, {Event::fault, "\nwrong"}, done},
       Status::failed},
  };
  testing::Scene scene;
  scene.hold("p/libext.so", testing::library({}));
  scan::Graph graph = scene.scan(true);
  graph.requirements = {"base", "windows; os_name == 'nt'"};
  const std::vector parts = {scene.artifact};
  const Options options;
  const InstalledArtifact installed{scene.artifact, parts, graph, scene.policy, options, "/site"};
  for (const Judging& row : table) {
    Pairs<Event> events;
    for (const auto& [event, value] : row.events) events.add(event, value);
    const ProbeRun run = judge_probe(installed, events, {.signal = row.signal});
    EXPECT_EQ(to_string(run.conclude(Kind::load, "").status), to_string(row.status)) << row.name;
  }
}

TEST(Merging, AFailureOutranksASkipAndThatAPass) {
  const std::vector<std::array<Status, 3>> table = {{Status::passed, Status::passed, Status::passed},
                                                    {Status::passed, Status::skipped, Status::skipped},
                                                    {Status::passed, Status::failed, Status::failed},
                                                    {Status::skipped, Status::failed, Status::failed}};
  for (const auto& [one, other, merged] : table) {
    EXPECT_EQ(merge({{.status = one}, {.status = other}}).status, merged);
    EXPECT_EQ(merge({{.status = other}, {.status = one}}).status, merged);
  }
}

TEST(Merging, OnlyARunOnHardwareEndsTheEmulatedLabel) {
  const Check emulated{.status = Status::passed, .emulated = true};
  EXPECT_TRUE(merge({emulated, {.status = Status::skipped}}).emulated);
  EXPECT_FALSE(merge({emulated, {.status = Status::passed}}).emulated);
}

}  // namespace
}  // namespace rocwheel::verify

#include <gtest/gtest.h>

#include <random>

#include "formats/gpu/prune.hpp"

namespace rocwheel::gpu {
namespace {

Target target(std::string_view id) { return parse_target(id).value(); }

TEST(Targets, FollowTheRuntimesRules) {
  EXPECT_TRUE(serves(target("gfx90a"), target("gfx90a:sramecc+:xnack-")));
  EXPECT_TRUE(serves(target("gfx90a:xnack-"), target("gfx90a")));
  EXPECT_FALSE(serves(target("gfx90a:xnack+"), target("gfx90a:sramecc+:xnack-")));
  EXPECT_FALSE(serves(target("gfx1030"), target("gfx1031")));
  EXPECT_TRUE(serves(target("gfx9-4-generic:sramecc+"), target("gfx950")));
  EXPECT_FALSE(serves(target("gfx9-generic"), target("gfx90a")));
  EXPECT_TRUE(serves(target("amdgcnspirv"), target("gfx1201")));
  EXPECT_EQ(target("gfx90a:xnack-:sramecc+").id(), "gfx90a:sramecc+:xnack-");
}

TEST(Targets, AreReadFromDataPathsByTheTable) {
  const std::map<std::string, Strings> cases = {
      {"gfx90878.db", {"gfx908"}},
      {"gfx90a6e.HIP.fdb.txt", {"gfx90a"}},
      {"gfx942130.kdb", {"gfx942"}},
      {"gfx1030_36.db", {"gfx1030"}},
      {"amd-gfx110x/flash/a.aks2", {"gfx1100", "gfx1101", "gfx1102", "gfx1103"}},
      {"Kernels.so-000-gfx90a-xnack-.hsaco", {"gfx90a:xnack-"}},
      {"gfx12-generic/a.co", {"gfx12-generic"}},
      {"TensileManifest.txt", {}},
      {"gfx9999.dat", {}}};
  for (const auto& [path, expected] : cases) EXPECT_EQ(ids_of(targets_in_path(path)), expected) << path;
}

TEST(Targets, ListsAreSpelledAsPyTorchSpellsThem) {
  const Choices choices = parse_choices("gfx90a;GFX942:xnack- gfx94X-dcgpu,rdna4");
  ASSERT_EQ(choices.size(), 4U);
  EXPECT_EQ(ids_of(choices[2].gpus), (Strings{"gfx940", "gfx941", "gfx942"}));
  EXPECT_EQ(ids_of(choices[3].gpus), (Strings{"gfx1200", "gfx1201"}));
  EXPECT_THROW(parse_choices("sm_90"), Error);
}

TEST(Prune, KeepsExactlyTheCompatibleEntries) {
  // For each entry, the requests that it serves, written out so as not to ask the code under test.
  const std::map<std::string, Strings> table = {
      {"gfx906", {"gfx906"}},
      {"gfx90a:xnack+", {"gfx90a", "gfx90a:xnack+"}},
      {"gfx90a:xnack-", {"gfx90a"}},
      {"gfx9-generic", {"gfx906"}},
      {"gfx1100", {"gfx1100", "gfx110x"}},
      {"gfx1102", {"gfx110x"}},
      {"gfx11-generic", {"gfx1100", "gfx110x"}},
      {"amdgcnspirv", {"gfx906", "gfx90a", "gfx90a:xnack+", "gfx1100", "gfx110x"}}};
  const Strings& requests = table.at("amdgcnspirv");
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Strings asked = {requests[random() % 5], requests[random() % 5]};
    std::string section;
    std::vector<std::map<std::string, std::string>> expected(1 + random() % 4);
    for (auto& kept : expected) {
      std::string entries, code;
      std::uint64_t count = 0;
      for (const auto& [id, served] : table) {
        if (random() % 3 == 0) continue;
        const std::string name = "hipv4-amdgcn-amd-amdhsa--" + id;
        const std::string object = std::to_string(random()) + std::string(random() % 9000, 'c');
        code.resize(io::align_up(code.size(), 4096));
        entries += io::encode(4096 + code.size(), 8) + io::encode(object.size(), 8) +
                   io::encode(name.size(), 8) + name;
        code += object;
        ++count;
        if (has(served, asked[0]) || has(served, asked[1])) kept[name] = object;
      }
      section += "__CLANG_OFFLOAD_BUNDLE__" + io::encode(count, 8) + entries;
      section.resize(io::align_up(section.size(), 4096));
      section += code;
      section.resize(io::align_up(section.size(), 4096));
    }
    const io::SourcePtr source = io::from_bytes("section", section);
    const Packing packing = seed % 2 == 0 ? Packing::compact : Packing::in_place;
    io::Spool spool;
    const Pruned pruned =
        prune(source, list_bundles(source), parse_choices(io::join(asked, ";")), packing, spool);
    const Listing after = list_bundles(pruned.content);
    ASSERT_EQ(after.bundles.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Bundle& bundle = after.bundles[i];
      const auto& [old_offset, new_offset] = *std::next(pruned.moved.begin(), static_cast<std::ptrdiff_t>(i));
      std::map<std::string, std::string> found;
      for (const Entry& entry : bundle.entries) {
        found[entry.id] = pruned.content->read(bundle.range.offset + entry.range.offset, entry.range.size);
        EXPECT_EQ((bundle.range.offset + entry.range.offset) % 4096, 0U);
      }
      EXPECT_TRUE(found == expected[i]);
      EXPECT_EQ(new_offset, bundle.range.offset);
      EXPECT_TRUE(packing == Packing::compact || old_offset == new_offset);
    }
  }
}

TEST(Prune, EntriesMayShareCodeAndComeInAnyOrder) {
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + io::encode(4, 8);
  for (const auto& [id, offset] :
       {std::pair{"gfx90a", 8192}, {"gfx906", 6000}, {"gfx942", 4096}, {"gfx950", 4100}})
    bundle += io::encode(offset, 8) + io::encode(8, 8) + io::encode(11, 8) + "hip--" + id;
  bundle.resize(4096);
  bundle += "0123456789ab";
  bundle.resize(8192);
  const io::SourcePtr source = io::from_bytes("section", bundle + "ABCDEFGH");
  io::Spool spool;
  const Pruned pruned =
      prune(source, list_bundles(source), parse_choices("gfx90a;gfx942;gfx950"), Packing::compact, spool);
  const Listing after = list_bundles(pruned.content);
  Strings found;
  for (const Entry& entry : after.bundles.at(0).entries)
    found.push_back(pruned.content->read(entry.range.offset, entry.range.size));
  EXPECT_EQ(found, (Strings{"ABCDEFGH", "01234567", "456789ab"}));
}

TEST(Listing, AFailureOfTheMachineIsNotAnObstacle) {
  class Unreadable final : public io::Source {
   public:
    Unreadable() : Source("unreadable", 9999) {}

   private:
    void fill(std::uint64_t /*offset*/, std::span<char> /*out*/) const override { throw MachineError("I/O"); }
  };
  EXPECT_THROW(list_bundles(std::make_shared<Unreadable>()), MachineError);
}

}  // namespace
}  // namespace rocwheel::gpu

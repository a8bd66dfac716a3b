#include <gtest/gtest.h>

#include <random>
#include <set>

#include "sets/layout.hpp"
#include "sets/place/packing.hpp"

namespace rocwheel::sets {
namespace {

std::vector<Device> devices_of(std::string_view list) { return list_devices(gpu::parse_gpu_list(list)); }

std::string without_joins(std::string_view list) {
  return io::join(gpu::names_of(gpu::parse_gpu_list(list).choices()), ";");
}

Strings labels_of(std::string_view list) {
  Strings labels;
  for (const Device& device : devices_of(list)) labels.push_back(device.label);
  return labels;
}

TEST(Devices, APlusJoinsGpusUnlessItEndsAFeature) {
  EXPECT_EQ(without_joins("gfx90a+gfx942"), "gfx90a;gfx942");
  EXPECT_EQ(without_joins("gfx90a:xnack+"), "gfx90a:xnack+");
  EXPECT_EQ(without_joins("gfx90a:sramecc+:xnack++gfx942:xnack-+rdna3"),
            "gfx90a:sramecc+:xnack+;gfx942:xnack-;rdna3");
}

TEST(Devices, LabelsAreValidInNamesAndExtras) {
  EXPECT_EQ(labels_of("GFX942, rdna3.5 gfx110X;gfx90a:xnack++gfx942"),
            (Strings{"gfx942", "rdna3-5", "gfx110x", "gfx90a-gfx942"}));
  EXPECT_TRUE(labels_of(" ; + ").empty());
}

TEST(Devices, FeaturesOfOneGpuShareAWheel) {
  const std::vector<Device> devices = devices_of("gfx90a:xnack+;gfx942;gfx90a:xnack-");
  ASSERT_EQ(devices.size(), 2U);
  EXPECT_EQ(devices[0].gpus.size(), 2U);
}

TEST(Layout, AFolderDoesNotHoldOneWhoseNameItStarts) {
  const Layout layout = make_layout("My.Pkg-rocm", devices_of("gfx90a;gfx942"), "");
  EXPECT_EQ(layout.devices[1].project, "my-pkg-rocm-gfx942");
  EXPECT_FALSE(layout.runtime.holds("my_pkg_rocm_gfx90a/lib/a.so"));
  EXPECT_TRUE(layout.is_for_device("my_pkg_rocm_gfx90a/share/a.db"));
}

TEST(Division, AnOwnersLicencesCountOnceInEachPart) {
  const std::vector<Item> items(3, {.size = 40, .owner = "a", .owner_size = 20});
  EXPECT_EQ(divide(items, 100).size(), 2U);
  EXPECT_EQ(divide(items, 99).size(), 3U);
}

TEST(Division, TheLargestOwnFilesLeaveAndOnlyIfTheyMust) {
  const std::vector<Item> items = {{"small", 10}, {"large", 60}, {"middling", 30}};
  EXPECT_TRUE(list_overflow(items, 105, 5).empty());
  const std::vector<Item> overflow = list_overflow(items, 104, 5);
  ASSERT_EQ(overflow.size(), 1U);
  EXPECT_EQ(overflow[0].path, "large");
}

TEST(Division, EveryItemIsInOnePartAndEveryPartFits) {
  constexpr std::uint64_t kCapacity = 1000;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<Item> items(random() % 40);
    for (Item& item : items) {
      const std::uint64_t owner = random() % 4;
      item = {.size = random() % 900, .owner = std::to_string(owner), .owner_size = owner * 30};
    }
    std::multiset<std::size_t> seen;
    for (const std::vector<std::size_t>& part : divide(items, kCapacity)) {
      std::set<std::string> owners;
      std::uint64_t size = 0;
      for (const std::size_t index : part)
        size += items[index].size + (owners.insert(items[index].owner).second ? items[index].owner_size : 0);
      EXPECT_LE(size, kCapacity);
      seen.insert(part.begin(), part.end());
    }
    EXPECT_EQ(seen.size(), items.size());
    EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), items.size());
  }
}

TEST(Parts, NoneDeflatesSoWellThatPypiRefusesIt) {
  const auto file = [](std::uint64_t packed, std::uint64_t unpacked) {
    return Item{.size = packed * io::kMiB, .packed = packed * io::kMiB, .unpacked = unpacked * io::kMiB};
  };
  using Parts = std::vector<std::vector<std::size_t>>;
  const Item library = file(10, 30);
  Item table = file(0, 40);
  table.size = table.packed = 300 * io::kKiB;
  EXPECT_EQ(divide({library, table, table}, 11 * io::kMiB), (Parts{{0, 1, 2}}));
  EXPECT_EQ(divide({library, table, table}, 10 * io::kMiB), (Parts{{0}, {1}, {2}}));
}

}  // namespace

}  // namespace rocwheel::sets

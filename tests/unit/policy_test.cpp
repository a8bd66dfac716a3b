#include "policy/policy.hpp"

#include <gtest/gtest.h>

#include "io/error.hpp"
#include "policy/releases.hpp"

namespace rocwheel::policy {
namespace {

TEST(Names, GiveTheirStem) {
  for (const char* name : {"librocblas.so", "librocblas.so.5.0.70000", "librocblas-0a1b2c3d.so.4",
                           "librocblas.so.4.0a1b2c3d", "ROCBLAS.DLL"}) {
    EXPECT_EQ(stem_of(name), "rocblas") << name;
  }
  EXPECT_EQ(stem_of("libhsa-runtime64.so.1"), "hsa-runtime64");
}

TEST(Patterns, AreStemsNamesOrGlobs) {
  for (const char* pattern : {"rocblas", "librocblas", "librocblas.so", "librocblas.so.5", "libroc*", "roc*",
                              "RocBLAS", "/opt/*"}) {
    EXPECT_TRUE(pattern_covers(pattern, "/opt/rocm/lib/librocblas.so.5.1")) << pattern;
  }
  for (const char* pattern : {"roc", "librocblas.so.4", "librocblas.so.51", "rocblas.dll", "/usr/*"}) {
    EXPECT_FALSE(pattern_covers(pattern, "/opt/rocm/lib/librocblas.so.5.1")) << pattern;
  }
}

TEST(Catalogue, KnowsEachLibraryOnBothPlatforms) {
  const Policy policy = load("bundled");
  const std::map<std::string, std::string> keys = {{"amdhip64_7.dll", "amdhip64"},
                                                   {"hiprtc0701.dll", "hiprtc"},
                                                   {"hiprtc-builtins0701.dll", "hiprtc-builtins"},
                                                   {"amd_comgr0604.dll", "amd_comgr"},
                                                   {"libhipblaslt.dll", "hipblaslt"},
                                                   {"libMIOpen.so.1", "miopen"},
                                                   {"librocfft-device-2.so.0", "rocfft-device"},
                                                   {"librocm_sysdeps_z.so.1", "rocm_sysdeps"},
                                                   {"libaotriton_v2.so", "aotriton"}};
  for (const auto& [name, key] : keys) {
    ASSERT_NE(policy.find_library(name), nullptr) << name;
    EXPECT_EQ(policy.find_library(name)->key, key);
  }
  EXPECT_EQ(policy.find_library("rccl.dll"), nullptr);
  EXPECT_EQ(policy.find_library("libhipster.so"), nullptr);
}

TEST(Policies, DecideAsTheirDescriptionsSay) {
  const auto actions = [](const std::string& name) {
    Strings words;
    for (const char* library :
         {"librocblas.so.4", "libmagma.so", "libfoo.so", "libcudart.so.13", "libcuda.so.1"}) {
      words.emplace_back(to_string(load(name).decide({library}).action));
    }
    return io::join(words, " ");
  };
  EXPECT_EQ(actions("bundled"), "vendor vendor vendor forbidden external");
  EXPECT_EQ(actions("lightweight"), "external vendor vendor forbidden external");
  EXPECT_EQ(actions("rocm-sdk"), "external vendor vendor forbidden external");
  EXPECT_EQ(actions("torch"), "external external vendor forbidden external");
  EXPECT_EQ(actions("hip-nvidia"), "forbidden vendor vendor vendor external");
  EXPECT_EQ(actions("manylinux"), "vendor vendor vendor vendor vendor");
}

TEST(Releases, MapToDriversAndAreNeverGuessed) {
  const auto drivers = [](const io::Version& release) {
    const auto found = releases().drivers_for(release);
    return found ? fmt::format("{} {}-{}", found->own, found->oldest, found->newest) : "unknown";
  };
  EXPECT_EQ(drivers({5, 0}), "21.50 -");
  EXPECT_EQ(drivers({5, 0, 0}), "21.50 -");
  EXPECT_EQ(drivers({5, 2, 3}), "22.20.3 22.20.3-5.4");
  EXPECT_EQ(drivers({6, 3, 3}), "6.3.3 6.1-30.30");
  EXPECT_EQ(drivers({7, 0, 2}), "30.10 6.2-30.30");
  EXPECT_EQ(drivers({7, 14}), "31.40 30.10-31.40");
  EXPECT_EQ(drivers({7, 11}), "unknown");
  EXPECT_EQ(drivers({6}), "unknown");
}

}  // namespace
}  // namespace rocwheel::policy

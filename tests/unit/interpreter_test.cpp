#include "scan/python/interpreter.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace rocwheel::scan {
namespace {

TEST(Interpreter, SuitsTheWheelsThatItCanImport) {
  struct Case {
    unsigned minor;
    std::string abi_flags, tags;
    bool is_suited;
  };
  const std::vector<Case> cases = {{14, "", "cp314-cp314", true},       {14, "t", "cp314-cp314", false},
                                   {14, "t", "cp314-cp314t", true},     {14, "", "cp314-cp314t", false},
                                   {15, "", "cp312-abi3", true},        {15, "t", "cp312-abi3", false},
                                   {16, "t", "cp315-abi3.abi3t", true}, {14, "t", "cp315-abi3.abi3t", false},
                                   {15, "", "cp315-abi3.abi3t", true},  {15, "", "cp315-abi3t", false},
                                   {7, "", "py3-none", true},           {6, "", "py3-none", false}};
  for (const Case& each : cases) {
    const auto answer = [&](const Strings&) {
      return io::Outcome{.output = fmt::format("\npython\ncpython\n{}\n{}.\n", each.minor, each.abi_flags)};
    };
    const archive::Wheel wheel{archive::parse_wheel_name("p-1-" + each.tags + "-any.whl"), ""};
    EXPECT_EQ(suits("python", answer, wheel), each.is_suited)
        << each.minor << each.abi_flags << " " << each.tags;
  }
}

}  // namespace
}  // namespace rocwheel::scan

// What follows from the one declaration of each flag.

#include "policy/flags.hpp"

#include <gtest/gtest.h>

namespace rocwheel::policy {
namespace {

/// A word that the flag takes, and that is not its default.
std::string word_for(const Flag& flag) {
  const std::map<std::string, std::string> words = {
      {"WHICH", "driver"}, {"0-9", "9"}, {"SOURCE:DEST", "a:b"}};
  return words.contains(flag.word) ? words.at(flag.word) : "x";
}

TEST(Flags, EachThatShapesTheOutputIsInTheDigestOrTheManifest) {
  api::RepairRequest unused;
  for (std::size_t i = 0; i < list_flags(unused).size(); ++i) {
    api::RepairRequest request;
    const Flag flag = list_flags(request)[i];
    if (!flag.shapes_output) continue;
    flag.field.set(word_for(flag));
    const bool is_recorded = !record_flags(request.inputs.policy).empty();
    EXPECT_TRUE(is_recorded || describe_flags(request) != describe_flags({})) << flag.name();
    if (flag.record == nullptr) continue;
    const std::vector<RecordedFlag> again = record_flags(recall_flags(record_flags(request.inputs.policy)));
    ASSERT_EQ(again.size(), 1U) << flag.name();
    EXPECT_EQ(again[0].flag, flag.name());
  }
}

}  // namespace
}  // namespace rocwheel::policy

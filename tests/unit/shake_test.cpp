// The shaker's analysis. Each rule that lets something go stands beside a case that it must keep.

#include <gtest/gtest.h>

#include "shake/analysis/pieces.hpp"
#include "shake/libraries.hpp"
#include "sketched_library.hpp"

namespace rocwheel::testing {
namespace {

constexpr std::uint64_t kA = Sketch::function('a'), kB = Sketch::function('b'), kC = Sketch::function('c');
constexpr std::uint64_t kData = Sketch::kData, kGot = Sketch::kGot, kConstants = Sketch::kConstants;

Sketch::Step ret() { return {"\xC3"}; }
Sketch::Step call(std::uint64_t target) { return {"\xE8", target}; }
Sketch::Step call_through(std::uint64_t slot) { return {"\xFF\x15", slot}; }
Sketch::Step take(std::uint64_t address) { return {"\x48\x8D\x05", address}; }

/// Three functions, of which the first has these steps and is kept.
Sketch three(std::vector<Sketch::Step> steps, std::vector<Sketch::Pointer> pointers = {},
             std::vector<Sketch::Symbol> symbols = {}) {
  symbols.push_back({"entry", kA, Sketch::kFunctionSize});
  return {{std::move(steps), {ret()}, {ret()}}, std::move(pointers), std::move(symbols)};
}

Sketch with_constants(Sketch sketch, std::vector<std::uint64_t> jump_table, std::string text = "") {
  sketch.jump_table = std::move(jump_table);
  sketch.text = std::move(text);
  return sketch;
}

/// A vtable with no symbol, whose one function is b. Only c would use it.
Sketch with_unnamed_vtable(std::vector<Sketch::Step> steps) {
  Sketch sketch = three(std::move(steps),
                        {{kData + 8, kData + 64}, {kData + 16, kB}, {kData + 64, 16, "_ZTVN10__cxxabiv1x"}},
                        {{"_ZTVN10__cxxabiv1x"}});
  sketch.functions[2] = {take(kData + 16), ret()};
  return sketch;
}

shake::Outcome analyse_alone(const Sketch& sketch, const shake::Exceptions& exceptions = {},
                             Strings words = {}) {
  const shake::Library library{
      .name = "library", .source = sketch.build(), .kept = {"entry"}, .exceptions = exceptions};
  return shake::analyse({{library}, std::move(words)}, shake::conventions()).outcomes[0];
}

std::string letters_left(const shake::Outcome& outcome) {
  std::string letters;
  for (const char letter : {'a', 'b', 'c'}) {
    const auto blanks_it = [&](io::Range range) {
      return Sketch::function(letter) - range.offset < range.size;
    };
    if (std::ranges::none_of(outcome.erasure.code, blanks_it)) letters += letter;
  }
  return letters;
}

TEST(Shaking, AFunctionStaysIfAnythingCouldLeadToIt) {
  struct Case {
    const char* what;
    Sketch sketch;
    const char* left;
    shake::Exceptions exceptions = {};
  };
  const std::vector<Sketch::Pointer> slot = {{kData + 16, kB}};
  const Sketch::Symbol named_b{"named", kB, 1};
  const std::vector<Case> cases = {
      {"nothing", three({ret()}), "a"},
      {"a call", three({call(kC), ret()}), "ac"},
      {"its address", three({take(kB), ret()}), "ab"},
      {"running off the end", three({{"\x31\xC0"}}), "ab"},
      {"bytes that do not decode", three({{"\x06"}, call(kC), ret()}), "abc"},
      {"a jump table", with_constants(three({take(kConstants), ret()}), {kA, kC}), "ac"},
      {"a jump table that nothing names", with_constants(three({ret()}), {kA, kC}), "a"},
      {"its name", with_constants(three({take(kConstants), ret()}, {}, {named_b}), {}, "named"), "ab"},
      {"a longer name", with_constants(three({take(kConstants), ret()}, {}, {named_b}), {}, "named2"), "a"},
      {"a slot of the GOT", three({call_through(kGot), ret()}, {{kGot, kB}, {kGot + 8, kC}}), "ab"},
      {"an initialiser", three({ret()}, {{Sketch::kInitialisers, kC}}), "ac"},
      {"unnamed data", three({ret()}, slot), "ab"},
      {"an exported array", three({ret()}, slot, {{"table", kData, 24}}), "ab"},
      {"a dead vtable", three({ret()}, slot, {{"_ZTV1A", kData, 24}}), "a"},
      {"a live vtable", three({take(kData + 16), ret()}, slot, {{"_ZTV1A", kData, 24}}), "ab"},
      {"a vtable's end", three({take(kData + 24), ret()}, slot, {{"_ZTV1A", kData, 24}}), "ab"},
      {"the word after a dead vtable", three({ret()}, slot, {{"_ZTV1A", kData, 16}}), "ab"},
      {"a vtable with no size", three({ret()}, slot, {{"_ZTV1A", kData, 0}}), "ab"},
      {"a vtable that overlaps a symbol",
       three({ret()}, slot, {{"_ZTV1A", kData, 24}, {"table", kData + 16, 16}}), "ab"},
      {"what looks like a vtable", with_unnamed_vtable({ret()}), "ab"},
      {"the same under a rule", with_unnamed_vtable({ret()}), "a", {.has_plain_vtables = true}},
      {"the same in use", with_unnamed_vtable({take(kData + 16), ret()}), "ab", {.has_plain_vtables = true}},
      {"a call that a rule denies",
       three({call(kB), ret()}, {}, {named_b}),
       "a",
       {.never_called = {"named"}}},
      {"its second name",
       three({call(kB), ret()}, {}, {named_b, {"alias", kB, 1}}),
       "ab",
       {.never_called = {"named"}}},
  };
  for (const auto& [what, sketch, left, exceptions] : cases) {
    const shake::Outcome outcome = analyse_alone(sketch, exceptions);
    EXPECT_EQ(outcome.stays_whole.value_or(""), "") << what;
    EXPECT_EQ(letters_left(outcome), left) << what;
  }
}

TEST(Shaking, DeadFunctionsAndVtablesLoseTheirSymbolsAndOtherDataDoesNot) {
  const Sketch sketch =
      three({ret()}, {}, {{"dead", kB, 1}, {"_ZTV1A", kData, 24}, {"table", kData + 32, 8}, {"import"}});
  const elf::Erasure erasure = analyse_alone(sketch).erasure;
  EXPECT_EQ(erasure.removed_exports, (std::vector<std::uint64_t>{1, 2}));
  EXPECT_EQ(erasure.unused_imports, std::vector<std::uint64_t>{4});
  EXPECT_EQ(letters_left(analyse_alone(sketch, {}, {"dea", "deadly"})), "a");
  EXPECT_EQ(letters_left(analyse_alone(sketch, {}, {"dead"})), "ab");
}

TEST(Shaking, ANameIsSpeltOnlyByAllItsPieces) {
  const std::string_view name = "rocx_sum_of_cubes";
  const std::vector<std::pair<std::string, bool>> cases = {
      {"\x48\xB8rocx_sum\x48\xBA_of_cube\xC6s", true},
      {"_of_cube \x01 rocx_sum", true},
      {"rocx_sum_of_cubes_and_more", true},
      {"rocx_sum \x01 _of_cub", false},
      {"rocx _sum _of_ cube", false},
      {"", false},
  };
  const shake::Pieces pieces({name, "other"});
  for (const auto& [bytes, is_spelt] : cases) {
    shake::Pieces::Seen seen;
    pieces.search(bytes, seen);
    EXPECT_EQ(pieces.spell(name, seen), is_spelt) << bytes;
    EXPECT_FALSE(pieces.spell("other", seen)) << bytes;
  }
}

}  // namespace
}  // namespace rocwheel::testing

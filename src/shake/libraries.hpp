#pragma once

// The graphs and the facts, put in the terms of the analysis.

#include "io/embedded.hpp"
#include "policy/shaking.hpp"
#include "shake/analysis/analysis.hpp"
#include "shake/shake.hpp"

namespace rocwheel::shake {

io::EmbeddedFiles embedded_files();
std::string_view facts_text();
const Conventions& conventions();

/// What the rules say of a library beyond what the analysis is told.
struct Ruling {
  const policy::ShakingFacts::TypedData* typed_data = nullptr;
  Strings rules_off = {};
  bool is_private = false;  ///< Only comgr uses it.
};

struct Libraries {
  Problem problem;
  std::vector<Ruling> rulings;  ///< One for each library.
  /// For each input, the index of each node. A file that several inputs use is one library.
  std::vector<std::vector<std::size_t>> of_node;
};

Libraries list_libraries(const Request& request);

/// Every word of the inputs' Python files that could be a symbol's name, once each and in order.
Strings list_script_words(const std::vector<Input>& inputs);

/// The analysis, from the request's cache if that has one of the same files under the same rules.
Analysis analyse(const Problem& problem, const Request& request);

/// The files among `paths` that serve none of the live exports.
std::set<std::string> list_dead_data(const policy::ShakingFacts::TypedData& rule, const Strings& live_exports,
                                     const Strings& paths);

}  // namespace rocwheel::shake

#pragma once

// The graphs and the facts, put in the terms of the analysis.

#include "policy/shaking.hpp"
#include "shake/analysis/reach.hpp"
#include "io/embedded.hpp"
#include "shake/shake.hpp"

namespace rocwheel::shake {

io::EmbeddedFiles embedded_files();
std::string_view facts_text();
reach::Conventions conventions();

struct Libraries {
  std::vector<reach::Library> all;
  /// For each of them: the rule for its data files; null if there is none.
  std::vector<const policy::ShakingFacts::TypedData*> typed_data;
  /// For each input, the index of each node. A file that several inputs use is one library.
  std::vector<std::vector<std::size_t>> of_node;
};

Libraries list_libraries(const Request& request);

/// The files among `paths` that serve none of the live exports.
std::set<std::string> list_dead_data(const policy::ShakingFacts::TypedData& rule, const Strings& live_exports,
                                     const Strings& paths);

}  // namespace rocwheel::shake

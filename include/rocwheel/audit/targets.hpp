#pragma once

// Which GPUs each part of an artifact has code for.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/scan/graph.hpp"

namespace rocwheel::audit {

/// A binary or a data folder that has something for particular GPUs.
struct Coverage {
  std::string name;
  std::string kind;  ///< "binary", "data" or "code objects".
  bool own = false;
  bool binding = true;  ///< A GPU that it lacks cannot run the artifact.
  std::size_t bundles = 0;
  bool compressed = false;
  std::map<gpu::Target, std::uint64_t> bytes = {};
  enum class Form : std::uint8_t { binary, data, code_objects };
  Form form = Form::binary;                  ///< What `kind` spells.
  std::string owner = {};                    ///< The binary, or the library whose data it is.
  bool dispensable = false;                  ///< As scan::Node's.
  std::optional<std::size_t> back_end = {};  ///< As scan::Node's.

  [[nodiscard]] gpu::Targets targets() const;
};

/// For everything that is shipped.
std::vector<Coverage> list_coverage(const scan::Graph& graph);

/// The GPUs that every binding part serves, with any one back end; nothing if no part restricts them.
std::optional<gpu::Targets> common_gpus(const std::vector<Coverage>& parts);
/// The same with this back end.
std::optional<gpu::Targets> common_gpus_with(std::vector<Coverage> parts, std::size_t back_end);

/// What `--gfx` means for this graph. "auto" stands for the targets of the artifact's own binaries or,
/// if they hold no device code, for the GPUs that all of its libraries serve.
gpu::Choices resolve_choices(const std::string& list, const scan::Graph& graph);

}  // namespace rocwheel::audit

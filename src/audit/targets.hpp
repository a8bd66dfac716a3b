#pragma once

// Which GPUs each part of an artifact has code for.

#include "scan/graph.hpp"

namespace rocwheel::audit {

/// A binary or a data folder that has something for particular GPUs.
struct Coverage {
  std::string name;
  bool own = false;
  bool binding = true;  ///< A GPU that it lacks cannot run the artifact.
  std::size_t bundles = 0;
  bool compressed = false;
  std::map<gpu::Target, std::uint64_t> bytes = {};
  enum class Form : std::uint8_t { binary, data, code_objects };
  Form form = Form::binary;
  std::string owner = {};                    ///< The binary, or the library whose data it is.
  bool dispensable = false;                  ///< As scan::Node's.
  std::optional<std::size_t> back_end = {};  ///< As scan::Node's.
  bool is_from_pip = false;  ///< It lies in AMD's pip packages, which have one package for each GPU.

  [[nodiscard]] gpu::Targets targets() const;
};

/// For everything that is shipped.
std::vector<Coverage> list_coverage(const scan::Graph& graph);

/// Whether the library has nothing for this GPU, and all that link it know that.
bool does_without(const scan::Node& library, const gpu::Target& gpu);

/// The GPUs that every binding part serves, with any one back end; nothing if no part restricts them.
std::optional<gpu::Targets> common_gpus(const std::vector<Coverage>& parts);
/// The same with this back end.
std::optional<gpu::Targets> common_gpus_with(std::vector<Coverage> parts, std::size_t back_end);

/// The GPUs that a binary has code for, in itself or in its kpack archives.
gpu::Targets list_targets(const scan::Node& node);
/// Those of the artifact's own binaries, with repeats.
gpu::Targets list_own_targets(const scan::Graph& graph);

/// What `--gfx` means for this graph. "auto" stands for the targets of the artifact's own binaries or,
/// if they hold no device code, for the GPUs that all of its libraries serve.
gpu::GpuList resolve_gpus(const gpu::GpuList& list, const scan::Graph& graph);

// Device code that the artifact loads by itself. Nothing in a file says when, or whether it can do without.
// Where it is all the code that there is, a GPU must be among those that it has. Beside registered kernels,
// it is assumed to be a faster path for some GPUs, and a finding says so. A policy can state either.

/// Whether its name says that it is one of several binaries, each for a GPU.
bool is_one_per_gpu(const scan::Node& node);

/// The code objects in a binary's data.
Coverage cover_embedded_code(const scan::Node& node);

/// The files of device code, and the binaries that are one for each GPU.
std::vector<Coverage> cover_kernel_files(const scan::Graph& graph);

/// The code that nothing is known of, by name. Files that differ only in the GPU that they name count as one.
std::map<std::string, gpu::Targets> list_assumed_optional(const scan::Graph& graph);

/// The GPUs of `choice` that `common` has code for, each with the settings that this takes.
gpu::Targets list_served(const gpu::Choice& choice, const gpu::Targets& common);

}  // namespace rocwheel::audit

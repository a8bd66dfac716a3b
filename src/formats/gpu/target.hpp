#pragma once

// AMD GPU target IDs, `processor(:feature[+-])*`, and the runtime's rules for matching them.

#include <compare>

#include "io/text.hpp"

namespace rocwheel::gpu {

/// The processor of portable SPIR-V code, which comgr compiles for any GPU at load time.
inline constexpr std::string_view kSpirv = "amdgcnspirv";

struct Target {
  std::string processor;
  char sramecc = 0;  ///< '+', '-', or 0 for either.
  char xnack = 0;

  [[nodiscard]] std::string id() const;
  [[nodiscard]] bool is_generic() const { return processor.ends_with("-generic"); }
  auto operator<=>(const Target&) const = default;
};

using Targets = std::vector<Target>;

std::optional<Target> parse_target(std::string_view id);

/// The target that a code object's e_flags name.
std::optional<Target> target_of_flags(std::uint32_t flags, unsigned code_object_version);

/// Whether code built for `code` can run on `gpu`. A feature that `gpu` leaves open may be either way.
bool serves(const Target& code, const Target& gpu);
bool any_serves(const Targets& code, const Target& gpu);

/// The real GPUs that a target stands for: itself, or a generic target's members.
Targets gpus_of(const Target& target);

/// The GPU with each feature that it leaves open set as on most machines. One that varies stays open.
Target as_usually_set(Target gpu);

/// By generation, and without repeats.
Targets in_order(Targets targets);
Strings ids_of(const Targets& targets);
Strings processors_of(const Targets& targets);

/// One item of a `--gfx` list: a GPU, or a family of them.
struct Choice {
  std::string name;
  Targets gpus;

  /// A family counts as served when one of its members is.
  [[nodiscard]] bool served_by(const Targets& code) const;
};

using Choices = std::vector<Choice>;

/// Reads a list that is separated by semicolons, commas or spaces, as PYTORCH_ROCM_ARCH is.
Choices parse_choices(std::string_view list);
bool wanted(const Target& code, const Choices& choices);
/// Whether a plug-in or data file for `targets` is shipped.
bool is_wanted(const Targets& targets, const Choices& gpus);

/// The targets that a data file's path names; none for a file that all GPUs share.
Targets targets_in_path(std::string_view path);

// A `--gfx` list, parsed.

struct GpuList {
  bool is_automatic = false;  ///< It is "auto": the artifact's own code decides.
  /// "gfx90a+gfx942" is one entry with two choices. Only a split tells it from two entries.
  std::vector<Choices> entries = {};

  /// Those of all entries. None for "auto".
  [[nodiscard]] Choices choices() const;
};

GpuList parse_gpu_list(std::string_view text);

/// One entry for each choice.
GpuList list_apart(const Choices& choices);

Strings names_of(const Choices& choices);

}  // namespace rocwheel::gpu

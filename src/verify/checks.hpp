#pragma once

#include <functional>

#include "rocwheel/audit/targets.hpp"
#include "rocwheel/verify/verify.hpp"

namespace rocwheel::verify {

struct Subject {
  const archive::Artifact& artifact;            ///< With the members of its companions too.
  const std::vector<archive::Artifact>& parts;  ///< The artifact, then each companion, as it is.
  const scan::Graph& graph;
  const policy::Policy& policy;
  const Options& options;
  std::string root;  ///< Where it is installed: the folder that stands for site-packages, or for its top.

  /// For each node, whether it is in the part that is being checked. Empty for the whole artifact.
  std::vector<bool> scope = {};
  const scan::BackEnd* back_end = nullptr;  ///< If the part is one of several back ends.

  [[nodiscard]] bool includes(const scan::Node& node) const {
    return scope.empty() || scope[static_cast<std::size_t>(&node - graph.nodes.data())];
  }
  [[nodiscard]] std::vector<std::reference_wrapper<const scan::Node>> nodes() const;
  /// The edges that leave those of `nodes()` that are shipped.
  void for_each_edge(const std::function<void(const scan::Edge&)>& visit) const;
  [[nodiscard]] std::vector<audit::Coverage> coverage() const;

  /// The folder that holds all of it. A wheel's scripts and data are installed above site-packages.
  [[nodiscard]] std::string top() const;
  [[nodiscard]] std::string path_of(const scan::Node& node) const;
  /// Whether it is one of the GPU vendor's libraries, as opposed to code that uses them.
  [[nodiscard]] bool is_vendors(const scan::Node& node) const;
};

enum class Vendor : std::uint8_t { none, amd, nvidia };

std::string_view to_string(Vendor vendor);
Vendor vendor_of(const Subject& subject);
inline constexpr const char* kNotHip = "the artifact does not use HIP";

/// Whether the library is only taken to come with one of the wheel's requirements.
bool is_assumed(const Subject& subject, const scan::Edge& edge);

/// The libraries that may stay outside, and that this machine does not have.
Strings absent_externals(const Subject& subject);

Check passed(Kind kind, std::string detail);
Check failed(Kind kind, std::string detail);
Check skipped(Kind kind, std::string reason);

/// The last few lines of a child's output, indented, for the end of a detail.
std::string quote_output(const std::string& output);

class CleanRoom;
class Room;

Check check_static(const Subject& subject);
Check check_compile(const Subject& subject, const Room& room);

struct LoadResult {
  Check check;
  bool is_usable = true;  ///< False if the other checks would only meet the same fault.
};

LoadResult check_load(const Subject& whole, const CleanRoom& room);

}  // namespace rocwheel::verify

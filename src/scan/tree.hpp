#pragma once

// One view of the files that a search can reach: the artifact's, the stash's and the host's.

#include <mutex>

#include "scan/graph.hpp"

namespace rocwheel::scan {

Location operator/(const Location& folder, const std::string& name);
Location folder_of(const Location& file);
/// For a message.
std::string describe(const Location& location);

class Tree {
 public:
  /// With `open_ended`, a path that leaves a folder or single file continues on the host.
  Tree(const Host& host, const archive::Artifact& artifact, const archive::Artifact* stash, bool open_ended,
       unsigned jobs);

  [[nodiscard]] const Host& host() const { return host_; }
  /// The regular file at `location`, with links resolved.
  [[nodiscard]] std::optional<Location> resolve(const Location& location) const;
  /// The files and folders that match a glob below `folder`.
  [[nodiscard]] std::vector<Location> expand(const Location& folder, const std::string& pattern) const;
  /// The names in a folder.
  [[nodiscard]] const Strings& list(const Location& folder) const;
  /// The files below a folder at any depth, as paths from it; just "" for a file.
  [[nodiscard]] Strings walk(const Location& folder, Strings* broken = nullptr) const;

  /// These take a resolved location.
  [[nodiscard]] const archive::Member* member_at(const Location& location) const;
  [[nodiscard]] io::SourcePtr open(const Location& location) const;
  /// Null if it is no program or library. Each file is read once; thread-safe.
  std::shared_ptr<const Binary> binary_at(const Location& location);

 private:
  void add(Space space, const archive::Artifact& artifact);
  [[nodiscard]] Location follow_links(const Location& location) const;

  const Host& host_;
  std::map<Location, const archive::Member*> members_;
  mutable std::map<Location, Strings> folders_;
  std::string host_folder_;  ///< Where the artifact lies, if it is not an archive.
  bool open_ended_;
  unsigned jobs_;
  std::mutex mutex_;
  std::map<Location, std::shared_ptr<const Binary>> binaries_;
};

}  // namespace rocwheel::scan

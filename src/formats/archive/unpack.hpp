#pragma once

#include <mutex>

#include "formats/archive/artifact.hpp"
#include "io/files.hpp"
#include "io/scratch.hpp"

namespace rocwheel::archive {

/// Unpacks a wheel or archive into `folder`, with readers that share no code with the zip writer.
/// A wheel's members go where an installer puts them, with `folder` as site-packages.
void unpack(const Artifact& artifact, const std::string& folder, unsigned jobs = 1);

/// What the zip files of one install inflated to, kept as hard links. Where the next install has the same
/// deflated bytes under the same name, they are not inflated again.
class InflatedFiles {
 public:
  /// Links the member's file to `path`, or else has `inflate` write it there. Each returns its SHA-256.
  std::string supply(const Member& member, const std::string& path,
                     const std::function<std::string()>& inflate);
  /// Lets go of the files that were not supplied since the last call.
  void drop_unused();

 private:
  struct File {
    io::FileStatus status;  ///< By which a change that a check made to it is noticed.
    std::string sha256;
    bool is_used = true;
  };

  io::ScratchFolder folder_;
  std::mutex mutex_;
  std::map<std::string, File> files_;
};

/// As `unpack`. Returns the same artifact with the unpacked files as its members' content, so that nothing is
/// inflated or hashed a second time. They must stay as they are for as long as the result is used.
Artifact read_back(const Artifact& artifact, const std::string& folder, unsigned jobs,
                   InflatedFiles* inflated = nullptr);

}  // namespace rocwheel::archive

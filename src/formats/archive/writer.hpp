#pragma once

#include "formats/archive/artifact.hpp"
#include "formats/archive/cache.hpp"

namespace rocwheel::archive {

struct Written {
  std::string sha256;
  std::uint64_t size = 0;
  bool from_cache = false;
  std::optional<Checksums> checksums = {};  ///< If it was deflated here, or came from the cache.
};

/// The files written so far, by path.
using Ledger = std::map<std::string, Written>;

/// A small member, such as RECORD, whose text depends on all that come before it.
struct LateMember {
  std::string path;
  std::function<std::string(const Ledger&)> make;
};

class KnownChunks;

struct WriteOptions {
  int level = api::RepairRequest().compression_level;
  unsigned jobs = 1;
  std::int64_t time = 0;  ///< Of every member, in seconds since 1970.
  const Cache* cache = nullptr;
  KnownChunks* known_chunks = nullptr;  ///< For the members that the cache does not take.
  /// Told how many plain bytes are done, and of how many.
  std::function<void(std::uint64_t, std::uint64_t)> progress = [](std::uint64_t, std::uint64_t) {};
};

struct Contents {
  std::vector<Member> members;
  std::vector<LateMember> late;
};

/// Each writes a new file or folder at `path`. The bytes do not depend on `jobs` or on the cache.
Ledger write_zip(const std::string& path, const Contents& contents, const WriteOptions& options);
Ledger write_folder(const std::string& path, const Contents& contents, const WriteOptions& options);
/// `name` is the final file name, whose extension chooses the compression.
Ledger write_tar(const std::string& path, const std::string& name, const Contents& contents,
                 const WriteOptions& options);

}  // namespace rocwheel::archive

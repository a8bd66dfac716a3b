#pragma once

// Vendored members in their final, deflated form, and pruned device code. An entry is one file, named by its
// key, that is renamed into place when whole and checked in full before each use. Nothing in it belongs to
// one machine.

#include <atomic>
#include <memory>

#include "formats/archive/artifact.hpp"
#include "io/scratch.hpp"

namespace rocwheel::archive {

class Cache {
 public:
  explicit Cache(std::string folder, std::uint64_t capacity = api::RepairRequest().cache_size)
      : folder_(std::move(folder)), capacity_(capacity) {}

  struct Hit {
    io::SourcePtr deflated;
    Checksums checksums;
  };
  /// A damaged entry is removed, and is a miss. A hit stays readable even if another run evicts it.
  [[nodiscard]] std::optional<Hit> find(const std::string& key, unsigned jobs) const;

  /// Adds an entry that is not a deflated member. `find` gives it back as `deflated`, with no checksums.
  void keep(const std::string& key, const io::Source& content) const;

  /// An entry being written. Failure to write one costs a warning, and is never an error.
  class Draft {
   public:
    Draft(const Cache& cache, std::string key);
    void append(std::string_view deflated);
    void commit(const Checksums& checksums);

   private:
    void attempt(const std::function<void()>& step);

    const Cache& cache_;
    std::string key_;
    std::unique_ptr<io::StagedOutput> output_;
    std::unique_ptr<io::Descriptor> file_;
    std::uint64_t size_ = 0;
  };

  struct Usage {
    std::uint64_t entries = 0, bytes = 0;
  };
  [[nodiscard]] Usage usage() const;
  /// Removes the least recently used entries until the rest fit, and what killed runs left behind.
  void trim() const { shrink_to(capacity_); }
  /// Removes the cache's own files, and nothing else in the folder.
  void clear() const { shrink_to(0); }

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::uint64_t capacity() const { return capacity_; }

 private:
  [[nodiscard]] std::string path_of(const std::string& key) const;
  void shrink_to(std::uint64_t bytes) const;

  std::string folder_;
  std::uint64_t capacity_;
  mutable std::atomic<bool> unwritable_{false};
};

}  // namespace rocwheel::archive

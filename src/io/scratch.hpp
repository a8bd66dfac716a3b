#pragma once

#include <memory>
#include <mutex>

#include "io/source.hpp"

namespace rocwheel::io {

/// A private folder that is removed with all that it holds.
class ScratchFolder {
 public:
  /// Below TMPDIR, or hidden below `parent`.
  explicit ScratchFolder(const std::string& parent = "");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  /// Absolute, with no links.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const;

 private:
  std::string path_;
};

/// A file or folder that is written under a hidden name beside its destination, and so appears there
/// whole or not at all.
class StagedOutput {
 public:
  explicit StagedOutput(std::string destination);
  /// Where to write it. The name does not end as the destination's does, so no glob picks it up.
  [[nodiscard]] std::string path() const { return folder_ / "partial"; }
  /// Replaces whatever is at the destination.
  void commit();
  /// Commits all of them, in order, or, if one cannot be committed, puts back what the others replaced.
  static void commit_together(const std::vector<StagedOutput*>& outputs);

 private:
  void move_into_place();
  void keep_destination();
  void restore_destination() noexcept;

  std::string destination_;
  ScratchFolder folder_;
};

/// Replaces the file at `path` atomically.
void replace_file(const std::string& path, const Source& content, unsigned mode = 0666);

/// One nameless scratch file that gives random access to what can only be read as a stream. It is gone
/// with the last Source that it gave, even after SIGKILL.
class Spool {
 public:
  /// Room in the file that one thread fills.
  class Writer {
   public:
    void append(std::string_view bytes);
    [[nodiscard]] SourcePtr finish() const { return from_descriptor(name_, file_, range_); }

   private:
    friend Spool;
    std::string name_;
    std::shared_ptr<Descriptor> file_;
    Range range_;
    std::uint64_t capacity_ = 0;
  };

  /// Reserves room for at most `capacity` bytes; what is not used takes no space. Thread-safe.
  Writer start(const std::string& name, std::uint64_t capacity);

  /// Keeps what `produce` passes to its sink, which must be at most `capacity` bytes. Thread-safe.
  SourcePtr keep(const std::string& name, std::uint64_t capacity,
                 const std::function<void(const Sink&)>& produce);

 private:
  std::mutex mutex_;
  std::shared_ptr<Descriptor> file_;
  std::uint64_t end_ = 0;
};

}  // namespace rocwheel::io

#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <memory>

#include "io/source.hpp"
#include "io/system.hpp"

namespace rocwheel::archive {

/// One pass over an archive of any kind, through libarchive.
class Entries {
 public:
  /// libarchive joins a letter and its combining accent whenever it can convert a name. In the "C" locale
  /// it cannot, and gives a tarball's names as they are written, but none for a zip file.
  enum class Names : std::uint8_t { as_written, composed };

  Entries(io::SourcePtr file, Names names);

  /// Null at the end.
  archive_entry* next();
  void copy_content(const io::Sink& sink);

 private:
  static la_ssize_t refill(::archive* handle, void* state, const void** buffer);
  static la_int64_t seek(::archive* handle, void* state, la_int64_t offset, int whence);
  void check(int status) const;

  io::ThreadLocale locale_;  ///< libarchive converts names to it.
  io::SourcePtr file_;
  std::uint64_t position_ = 0, next_read_ = 0;
  std::string input_, output_;
  std::exception_ptr failure_;
  std::unique_ptr<::archive, int (*)(::archive*)> handle_{archive_read_new(), archive_read_free};
};

inline std::string text_of(const char* text) { return text == nullptr ? "" : text; }

}  // namespace rocwheel::archive

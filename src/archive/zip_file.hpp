#pragma once

#include <zip.h>

#include <exception>
#include <string>

#include "rocwheel/io/descriptor.hpp"

namespace rocwheel::archive {

/// A new file for libzip to write an archive into. Its own file source would make a system call for every
/// 4 KiB, and a second temporary file inside ours.
class ZipFile {
 public:
  explicit ZipFile(const std::string& path);
  ZipFile(const ZipFile&) = delete;
  ZipFile& operator=(const ZipFile&) = delete;
  /// Removes the file unless the archive was closed.
  ~ZipFile();

  [[nodiscard]] zip_t* get() const { return zip_; }
  /// Has libzip write everything. False if it stopped for a reason other than this file.
  bool close();

 private:
  static zip_int64_t serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command);
  void flush();

  io::Descriptor file_;
  std::string buffer_;
  std::uint64_t position_ = 0, size_ = 0;  ///< Of the buffer in the file, and of the file.
  std::exception_ptr failure_;
  zip_t* zip_ = nullptr;
};

}  // namespace rocwheel::archive

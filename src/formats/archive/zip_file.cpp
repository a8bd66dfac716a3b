#include "formats/archive/zip_file.hpp"

#include "io/bytes.hpp"
#include "io/files.hpp"

namespace rocwheel::archive {

ZipFile::ZipFile(const std::string& path) : file_(path, io::Descriptor::Access::create) {
  zip_source_t* source = zip_source_function_create(serve, this, nullptr);
  zip_ = zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  if (zip_ != nullptr) return;
  zip_source_free(source);
  fail("{}: libzip cannot start an archive there", path);
}

ZipFile::~ZipFile() {
  if (zip_ == nullptr) return;
  zip_discard(zip_);
  io::remove_path(file_.path());
}

bool ZipFile::close() {
  if (zip_close(zip_) == 0) zip_ = nullptr;
  if (failure_) std::rethrow_exception(failure_);
  return zip_ == nullptr;
}

void ZipFile::flush() {
  file_.write_at(position_, buffer_);
  position_ += buffer_.size();
  size_ = std::max(size_, position_);
  buffer_.clear();
}

zip_int64_t ZipFile::serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
  ZipFile& self = *static_cast<ZipFile*>(state);
  zip_error_t error;
  zip_error_init_with_code(&error, ZIP_ER_CANCELLED);
  try {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        self.buffer_.append(static_cast<const char*>(data), size);
        if (self.buffer_.size() >= 256 * io::kKiB) self.flush();
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(self.position_ + self.buffer_.size());
      case ZIP_SOURCE_SEEK_WRITE:
        self.flush();
        self.position_ = static_cast<std::uint64_t>(
            zip_source_seek_compute_offset(self.position_, self.size_, data, size, &error));
        return self.position_ > self.size_ ? -1 : 0;
      case ZIP_SOURCE_COMMIT_WRITE:
        self.flush();
        self.file_.close();
        return 0;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error, data, size);
      default:
        return 0;
    }
  } catch (...) {  // An exception must not pass through C.
    self.failure_ = std::current_exception();
    return -1;
  }
}

}  // namespace rocwheel::archive

#include "formats/archive/entries.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::uint64_t kShortestRead = 4 * io::kKiB, kLongestRead = 256 * io::kKiB;

}  // namespace

Entries::Entries(io::SourcePtr file, Names names)
    : locale_(names == Names::composed ? io::ThreadLocale::Text::utf8 : io::ThreadLocale::Text::bytes),
      file_(std::move(file)),
      output_(kLongestRead, '\0') {
  archive_read_support_filter_gzip(handle_.get());
  archive_read_support_filter_bzip2(handle_.get());
  archive_read_support_filter_xz(handle_.get());
  archive_read_support_filter_lzma(handle_.get());
  archive_read_support_filter_zstd(handle_.get());
  archive_read_support_filter_rpm(handle_.get());
  archive_read_support_format_tar(handle_.get());
  archive_read_support_format_ar(handle_.get());
  archive_read_support_format_cpio(handle_.get());
  archive_read_support_format_zip(handle_.get());
  // Windows' libarchive would take a name that states no encoding for one of DOS's.
  if (io::host_is_windows()) archive_read_set_options(handle_.get(), "hdrcharset=UTF-8");
  archive_read_set_seek_callback(handle_.get(), seek);
  check(archive_read_open(handle_.get(), this, nullptr, refill, nullptr));
}

archive_entry* Entries::next() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(handle_.get(), &entry);
  if (status == ARCHIVE_EOF) return nullptr;
  check(status);
  return entry;
}

void Entries::copy_content(const io::Sink& sink) {
  while (const la_ssize_t count = archive_read_data(handle_.get(), output_.data(), output_.size())) {
    if (count < 0) check(ARCHIVE_FATAL);
    sink({output_.data(), static_cast<std::size_t>(count)});
  }
}

la_ssize_t Entries::refill(::archive* /*handle*/, void* state, const void** buffer) {
  auto& self = *static_cast<Entries*>(state);
  // After a seek only a header may be wanted, so the reads start short.
  self.next_read_ = std::clamp(self.next_read_ * 4, kShortestRead, kLongestRead);
  const std::uint64_t left = self.file_->size() - std::min(self.position_, self.file_->size());
  try {
    self.input_.resize(std::min(self.next_read_, left));
    if (left != 0) self.file_->read_into(self.position_, self.input_);
  } catch (...) {  // An exception must not pass through C.
    self.failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
  self.position_ += self.input_.size();
  *buffer = self.input_.data();
  return static_cast<la_ssize_t>(self.input_.size());
}

la_int64_t Entries::seek(::archive* /*handle*/, void* state, la_int64_t offset, int whence) {
  auto& self = *static_cast<Entries*>(state);
  if (whence == SEEK_SET) self.position_ = 0;
  if (whence == SEEK_END) self.position_ = self.file_->size();
  self.position_ += static_cast<std::uint64_t>(offset);
  self.next_read_ = 0;
  return static_cast<la_int64_t>(self.position_);
}

void Entries::check(int status) const {
  if (failure_) std::rethrow_exception(failure_);
  if (status >= ARCHIVE_WARN) return;
  const char* cause = archive_error_string(handle_.get());
  fail("{}: cannot read this archive: {}. If it was downloaded or copied, get it again", file_->name(),
       cause != nullptr ? cause : "it is cut short");
}

}  // namespace rocwheel::archive

// Folders and tarballs, which both take members one at a time and uncompressed.

#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include "formats/archive/writer.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/path.hpp"
#include "io/system.hpp"

namespace rocwheel::archive {
namespace {

/// Starts a member, and returns the sink for a file's content.
using Begin = std::function<io::Sink(const Member&)>;

Ledger write_members(const Contents& contents, const WriteOptions& options, const Begin& begin) {
  Ledger ledger;
  std::uint64_t done = 0;
  const std::uint64_t total =
      total_of(contents.members, [](const Member& member) { return member.content->size(); });
  const auto write = [&](const Member& member) {
    const io::Sink sink = begin(member);
    if (member.type != Member::Type::file) return;
    io::Digest digest;
    member.content->stream([&](std::string_view bytes) {
      digest.update(bytes);
      sink(bytes);
      options.progress(std::min(done += bytes.size(), total), total);
    });
    ledger[member.path] = {digest.finish(), member.content->size()};
  };
  for (const Member& member : contents.members) write(member);
  for (const LateMember& late : contents.late)
    write({late.path, io::from_bytes(late.path, late.make(ledger))});
  return ledger;
}

/// Where libarchive writes. zstd's frame is made here, since libarchive's differs between its releases.
class TarFile {
 public:
  TarFile(const std::string& path, bool is_zstd) : descriptor_(path, io::Descriptor::Access::create) {
    if (!is_zstd) return;
    zstd_.reset(ZSTD_createCCtx());
    if (!zstd_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
    packed_.resize(ZSTD_CStreamOutSize());
  }

  static la_ssize_t append(::archive* /*handle*/, void* state, const void* bytes, std::size_t count) {
    auto& self = *static_cast<TarFile*>(state);
    try {
      const std::string_view text(static_cast<const char*>(bytes), count);
      self.zstd_ ? self.pack(text, ZSTD_e_continue) : self.write(text);
    } catch (...) {  // An exception must not pass through C.
      self.failure_ = std::current_exception();
      return -1;
    }
    return static_cast<la_ssize_t>(count);
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  void close() {
    if (zstd_) pack("", ZSTD_e_end);
    descriptor_.close();
  }

 private:
  void write(std::string_view bytes) {
    descriptor_.write_at(std::exchange(size_, size_ + bytes.size()), bytes);
  }

  void pack(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input = {bytes.data(), bytes.size(), 0};
    for (std::size_t left = 1; directive == ZSTD_e_end ? left != 0 : input.pos < input.size;) {
      ZSTD_outBuffer output = {packed_.data(), packed_.size(), 0};
      left = ZSTD_compressStream2(zstd_.get(), &output, &input, directive);
      if (ZSTD_isError(left) != 0)
        fail("{}: cannot write it: {}", descriptor_.path(), ZSTD_getErrorName(left));
      write({packed_.data(), output.pos});
    }
  }

  io::Descriptor descriptor_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd_{nullptr, ZSTD_freeCCtx};
  std::string packed_;
  std::uint64_t size_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Ledger write_folder(const std::string& path, const Contents& contents, const WriteOptions& options) {
  io::make_folders(path);
  const std::string root = io::real_path(path);
  return write_members(contents, options, [&](const Member& member) -> io::Sink {
    const std::string place = io::join_path(root, member.path);
    // An input folder may hold a link where a vendored file's folder should be.
    for (std::string above = io::parent_of(place); above.size() > root.size(); above = io::parent_of(above)) {
      if (io::exists(above) && (!io::is_folder(above) || io::real_path(above) != above)) {
        fail("{}: cannot write it, because {} is a link or a file. Rename that in the input", member.path,
             io::file_name(above));
      }
    }
    io::make_folders(member.type == Member::Type::folder ? place : io::parent_of(place));
    if (member.type == Member::Type::link) io::make_link(member.content->text(), place);
    if (member.type != Member::Type::file) return nullptr;
    const auto file =
        std::make_shared<io::Descriptor>(place, io::Descriptor::Access::create, member.mode | 0600U);
    return [file, at = std::uint64_t{0}](std::string_view bytes) mutable {
      file->write_sparsely_at(at, bytes);
      at += bytes.size();
    };
  });
}

Ledger write_tar(const std::string& path, const std::string& name, const Contents& contents,
                 const WriteOptions& options) {
  const io::ThreadLocale locale(io::ThreadLocale::Text::utf8);  // libarchive converts names from it.
  const std::string extension = io::lower(name.substr(name.rfind('.')));
  TarFile file(path, extension.ends_with("zst"));
  const std::unique_ptr<::archive, int (*)(::archive*)> tar(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t status) {
    if (status >= 0 || status == ARCHIVE_WARN) return;
    file.rethrow_failure();
    const char* cause = archive_error_string(tar.get());
    fail("{}: cannot write it: {}", path, cause != nullptr ? cause : "libarchive gives no cause");
  };
  if (extension.ends_with("gz")) {
    archive_write_add_filter_gzip(tar.get());
    archive_write_set_filter_option(tar.get(), "gzip", "timestamp", nullptr);
  }
  if (extension.ends_with("xz")) archive_write_add_filter_xz(tar.get());
  if (extension.ends_with("bz2")) archive_write_add_filter_bzip2(tar.get());
  archive_write_set_format_pax_restricted(tar.get());
  archive_write_set_bytes_in_last_block(tar.get(), 1);  // No padding, which is for tapes.
  check(archive_write_open(tar.get(), &file, nullptr, TarFile::append, nullptr));

  Ledger ledger = write_members(contents, options, [&](const Member& member) -> io::Sink {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    const bool is_file = member.type == Member::Type::file;
    archive_entry_set_pathname(entry.get(), member.path.c_str());
    archive_entry_set_filetype(entry.get(), is_file                             ? AE_IFREG
                                            : member.type == Member::Type::link ? AE_IFLNK
                                                                                : AE_IFDIR);
    archive_entry_set_perm(entry.get(), static_cast<std::uint16_t>(member.mode));
    archive_entry_set_mtime(entry.get(), options.time, 0);
    archive_entry_set_size(entry.get(), is_file ? static_cast<la_int64_t>(member.content->size()) : 0);
    if (member.type == Member::Type::link)
      archive_entry_set_symlink(entry.get(), member.content->text().c_str());
    check(archive_write_header(tar.get(), entry.get()));
    return [&](std::string_view bytes) { check(archive_write_data(tar.get(), bytes.data(), bytes.size())); };
  });
  check(archive_write_close(tar.get()));
  file.close();
  return ledger;
}

}  // namespace rocwheel::archive

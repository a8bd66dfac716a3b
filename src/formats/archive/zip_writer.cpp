// libzip lays out the records. It is given every member already deflated, through a source whose stat
// says so, and so it only copies: from the input, from the cache, or from the deflater.

#include <zip.h>

#include <future>

#include "formats/archive/deflater.hpp"
#include "formats/archive/writer.hpp"
#include "formats/archive/zip_file.hpp"
#include "io/interrupt.hpp"
#include "io/parallel.hpp"
#include "io/system.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::uint64_t kSmallestCached = 256 * io::kKiB;

class ZipWriter;

/// One member on its way into the file.
struct Feed {
  ZipWriter* writer = nullptr;
  const Member* member = nullptr;  ///< Null for a late member.
  const LateMember* late = nullptr;
  io::SourcePtr packed = {};  ///< Null if the deflater makes it.
  std::string cache_key = {};
  std::optional<std::uint32_t> crc = {};
  std::uint64_t packed_size = 0;
  bool stored = false;
  bool finished = false;
  Written written = {};

  [[nodiscard]] const std::string& path() const { return member != nullptr ? member->path : late->path; }
};

class ZipWriter {
 public:
  ZipWriter(std::string path, const Contents& contents, const WriteOptions& options)
      : path_(std::move(path)), options_(options) {
    for (const Member& member : contents.members) {
      feeds_.push_back({.writer = this, .member = &member, .packed = member.deflated, .crc = member.crc});
      feeds_.back().written.size = member.content->size();
      total_ += member.content->size();
    }
    for (const LateMember& late : contents.late) feeds_.push_back({.writer = this, .late = &late});
  }

  Ledger write() {
    consult_cache();
    std::vector<Deflater::Input> plain;
    std::vector<Feed*> copied;
    for (Feed& feed : feeds_) {
      if (feed.member == nullptr || feed.written.from_cache) continue;
      if (feed.written.size == 0) {
        feed = {.writer = this,
                .member = feed.member,
                .packed = io::from_bytes("", ""),
                .crc = 0,
                .stored = true};
      }
      KnownChunks* known = feed.cache_key.empty() ? options_.known_chunks : nullptr;
      feed.packed ? copied.push_back(&feed) : plain.push_back({feed.member->content, known});
    }
    deflater_.emplace(std::move(plain), options_.level, options_.jobs);
    // A copied member is still inflated, beside the copying, because the input's RECORD may be stale.
    hashing_ = std::async(std::launch::async, [this, copied] {
      io::parallel_for(copied.size(), options_.jobs, [&](std::size_t i) {
        if (!abandoned_) copied[i]->written.sha256 = copied[i]->member->content->sha256();
      });
    });
    try {
      write_records();
    } catch (...) {
      abandoned_ = true;
      throw;
    }
    return std::move(ledger());
  }

 private:
  void consult_cache() {
    if (options_.cache == nullptr) return;
    std::vector<Feed*> wanted;
    std::vector<const io::Source*> unknown;
    for (Feed& feed : feeds_) {
      if (feed.member == nullptr || !feed.member->cacheable || feed.packed ||
          feed.written.size < kSmallestCached)
        continue;
      wanted.push_back(&feed);
      if (feed.member->identity.empty()) unknown.push_back(feed.member->content.get());
    }
    const Strings fingerprints = io::fingerprint_each(unknown, options_.jobs);
    auto fingerprint = fingerprints.begin();
    // Each hit holds one.
    std::uint64_t descriptors = io::limit_of(io::Resource::open_files).value_or(UINT64_MAX) / 2;
    for (Feed* each : wanted) {
      Feed& feed = *each;
      const std::string& content = feed.member->identity.empty() ? *fingerprint++ : feed.member->identity;
      feed.cache_key = io::hex(io::sha256(content + Deflater::settings(options_.level)));
      const auto hit = descriptors == 0 ? std::nullopt : options_.cache->find(feed.cache_key, options_.jobs);
      if (!hit) continue;
      --descriptors;
      feed.packed = hit->deflated;
      feed.crc = hit->checksums.crc;
      feed.written.sha256 = hit->checksums.sha256;
      feed.written.checksums = hit->checksums;
      feed.written.from_cache = true;
    }
  }

  void write_records() {
    ZipFile zip(path_);
    for (Feed& feed : feeds_) add(zip.get(), feed);
    if (zip.close()) return;
    if (failure_) std::rethrow_exception(failure_);
    fail("{}: cannot write it: {}", path_, zip_strerror(zip.get()));
  }

  void add(zip_t* zip, Feed& feed) const {
    const Member::Type type = feed.member != nullptr ? feed.member->type : Member::Type::file;
    const std::string name = feed.path() + (type == Member::Type::folder ? "/" : "");
    zip_source_t* source = zip_source_function(zip, serve, &feed);
    const zip_int64_t added = zip_file_add(zip, name.c_str(), source, ZIP_FL_ENC_GUESS);
    if (added < 0) {
      zip_source_free(source);
      fail("{}: cannot add {}: {}", path_, name, zip_strerror(zip));
    }
    const auto index = static_cast<zip_uint64_t>(added);
    const unsigned kind = type == Member::Type::folder ? kUnixFolder | 0700
                          : type == Member::Type::link ? kUnixLink
                                                       : kUnixFile;
    const unsigned mode = kind | 0600U | (feed.member != nullptr ? feed.member->mode : 0644);
    zip_file_set_external_attributes(zip, index, 0, ZIP_OPSYS_UNIX, mode << 16U);
    if (feed.stored) zip_set_file_compression(zip, index, ZIP_CM_STORE, 0);

    // libzip's own conversion would go through the local time zone.
    const std::uint32_t dos = to_dos_time(options_.time);
    zip_file_set_dostime(zip, index, static_cast<zip_uint16_t>(dos), static_cast<zip_uint16_t>(dos >> 16U),
                         0);
  }

  /// Complete for all ordinary members, and so only to be called once they are written.
  Ledger& ledger() {
    if (!hashing_.valid()) return ledger_;
    hashing_.get();
    for (const Feed& feed : feeds_) {
      if (feed.member != nullptr && feed.member->type == Member::Type::file)
        ledger_[feed.path()] = feed.written;
    }
    return ledger_;
  }

  void make_late(Feed& feed) {
    const io::SourcePtr text = io::from_bytes(feed.path(), feed.late->make(ledger()));
    Deflater deflater({{text}}, options_.level, 1);
    std::string packed;
    while (!feed.crc) {
      const Deflater::Chunk chunk = deflater.next();
      packed += chunk.deflated;
      if (!chunk.checksums) continue;
      feed.crc = chunk.checksums->crc;
      ledger_[feed.path()] = feed.written = {chunk.checksums->sha256, text->size()};
    }
    feed.packed = io::from_bytes(feed.path(), std::move(packed));
  }

  void describe(Feed& feed, zip_stat_t& status) {
    zip_stat_init(&status);
    const bool is_next = &feed == feeds_.data() || (&feed - 1)->finished;
    if (feed.late != nullptr && !feed.packed && is_next) make_late(feed);
    status.comp_method = feed.stored ? ZIP_CM_STORE : ZIP_CM_DEFLATE;
    status.size = feed.written.size;
    status.valid = ZIP_STAT_COMP_METHOD | ZIP_STAT_SIZE;
    // libzip chooses zip64 for the local header by what it knows beforehand, so a cache hit must not tell
    // it more than a miss would.
    if (feed.finished || (feed.packed && !feed.written.from_cache)) {
      status.comp_size = feed.packed ? feed.packed->size() : feed.packed_size;
      status.crc = feed.crc.value_or(0);
      status.valid |= ZIP_STAT_COMP_SIZE | ZIP_STAT_CRC;
    }
  }

  void refill_by_copying(Feed& feed) {
    buffer_.resize(std::min(256 * io::kKiB, feed.packed->size() - feed.packed_size));
    feed.packed->read_into(feed.packed_size, buffer_);
    feed.finished = feed.packed_size + buffer_.size() == feed.packed->size();
    if (feed.finished && feed.member != nullptr) done_ += feed.written.size;
  }

  void refill_from_deflater(Feed& feed, Deflater& deflater) {
    Deflater::Chunk chunk = deflater.next();
    buffer_ = std::move(chunk.deflated);
    done_ += chunk.plain_size;
    if (feed.packed_size == 0 && !feed.cache_key.empty()) draft_.emplace(*options_.cache, feed.cache_key);
    if (draft_) draft_->append(buffer_);
    if (!chunk.checksums) return;
    if (feed.crc.value_or(chunk.checksums->crc) != chunk.checksums->crc) {
      fail("{}: its content does not match the checksum in its zip records. Get a fresh copy",
           feed.member->content->name());
    }
    feed.crc = chunk.checksums->crc;
    feed.written.sha256 = chunk.checksums->sha256;
    feed.written.checksums = chunk.checksums;
    feed.finished = true;
    if (draft_) draft_->commit(*chunk.checksums);
    draft_.reset();
  }

  zip_int64_t read(Feed& feed, std::span<char> out) {
    if (pending_.empty() && !feed.finished) {
      io::throw_if_interrupted();
      if (feed.packed) {
        refill_by_copying(feed);
      } else if (deflater_) {
        refill_from_deflater(feed, *deflater_);
      }
      feed.packed_size += buffer_.size();
      pending_ = buffer_;
      options_.progress(done_, total_);
    }
    const std::size_t count = pending_.copy(out.data(), out.size());
    pending_.remove_prefix(count);
    return static_cast<zip_int64_t>(count);
  }

  static zip_int64_t serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Feed& feed = *static_cast<Feed*>(state);
    try {
      switch (command) {
        case ZIP_SOURCE_SUPPORTS:
          return ZIP_SOURCE_SUPPORTS_READABLE;
        case ZIP_SOURCE_STAT:
          feed.writer->describe(feed, *static_cast<zip_stat_t*>(data));
          return sizeof(zip_stat_t);
        case ZIP_SOURCE_READ:
          return feed.writer->read(feed, {static_cast<char*>(data), size});
        case ZIP_SOURCE_ERROR: {
          zip_error_t error;
          zip_error_init_with_code(&error, ZIP_ER_CANCELLED);
          return zip_error_to_data(&error, data, size);
        }
        default:
          return 0;
      }
    } catch (...) {  // An exception must not pass through C.
      feed.writer->failure_ = std::current_exception();
      return -1;
    }
  }

  std::string path_;
  const WriteOptions& options_;
  std::vector<Feed> feeds_;
  std::uint64_t done_ = 0, total_ = 0;
  std::string buffer_;
  std::string_view pending_;
  std::optional<Cache::Draft> draft_;
  std::optional<Deflater> deflater_;
  std::exception_ptr failure_;
  Ledger ledger_;
  std::atomic<bool> abandoned_{false};
  std::future<void> hashing_;
};

}  // namespace

Ledger write_zip(const std::string& path, const Contents& contents, const WriteOptions& options) {
  return ZipWriter(path, contents, options).write();
}

}  // namespace rocwheel::archive

#include "formats/archive/cache.hpp"

#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/path.hpp"

namespace rocwheel::archive {
namespace {

// An entry is the deflated bytes, their checksums when inflated, and a seal over all of that.
constexpr std::string_view kExtension = ".deflate";
constexpr std::uint64_t kChecksumsSize = 4 + 32 + 16;
constexpr std::uint64_t kSealSize = 32;

/// It covers the key, so that an entry under another's name is not taken.
std::string seal(const std::string& key, const io::Source& deflated, const std::string& checksums,
                 unsigned jobs) {
  return io::sha256(key + io::fingerprint(deflated, jobs) + checksums);
}

struct Stored {
  std::int64_t used;
  std::uint64_t size;
  std::string path;
};

std::vector<Stored> list(const std::string& folder, const std::string& pattern) {
  std::vector<Stored> entries;
  for (const std::string& path : io::expand_glob(folder, pattern)) {
    const io::FileStatus status = io::link_status_of(path);
    if (status.type != io::FileStatus::Type::missing) entries.push_back({status.modified, status.size, path});
  }
  return entries;
}

std::vector<Stored> list_entries(const std::string& folder) {
  return list(folder, std::string(64, '?') + std::string(kExtension));
}

}  // namespace

std::string Cache::path_of(const std::string& key) const {
  // The layout is part of the name, so that an entry of another one is a miss.
  return io::join_path(folder_, io::hex(io::sha256("layout 2 " + key)) + std::string(kExtension));
}

std::optional<Cache::Hit> Cache::find(const std::string& key, unsigned jobs) const {
  const std::string path = path_of(key);
  if (!io::is_file(path)) return std::nullopt;
  try {
    const auto file = std::make_shared<io::Descriptor>(path, io::Descriptor::Access::read);
    const std::uint64_t size = io::status_of(*file).size;
    if (size >= kChecksumsSize + kSealSize) {
      const io::SourcePtr whole = io::from_descriptor(path, file, {0, size});
      const io::SourcePtr deflated = io::slice(whole, {0, size - kChecksumsSize - kSealSize});
      const std::string checksums = whole->read(deflated->size(), kChecksumsSize);
      if (whole->read(size - kSealSize, kSealSize) == seal(key, *deflated, checksums, jobs)) {
        io::mark_as_used(path);
        const auto crc = static_cast<std::uint32_t>(io::load(checksums, 0, 4));
        return Hit{deflated, {crc, checksums.substr(4, 32), checksums.substr(36)}};
      }
    }
    io::log_warning(path + ": this cache entry is damaged, so it is made again");
    io::remove_path(path);
  } catch (const Error& error) {
    io::throw_if_interrupted();
    io::log_detail(error.what());
  }
  return std::nullopt;
}

Cache::Draft::Draft(const Cache& cache, std::string key) : cache_(cache), key_(std::move(key)) {
  if (cache_.unwritable_) return;
  attempt([&] {
    output_ = std::make_unique<io::StagedOutput>(cache_.path_of(key_));
    file_ = std::make_unique<io::Descriptor>(output_->path(), io::Descriptor::Access::create);
  });
}

void Cache::Draft::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    io::throw_if_interrupted();
    file_.reset();
    output_.reset();
    if (!cache_.unwritable_.exchange(true))
      io::log_warning(fmt::format("nothing is added to the cache: {}", error.what()));
  }
}

void Cache::Draft::append(std::string_view deflated) {
  if (size_ + deflated.size() > cache_.capacity_) file_.reset();
  if (file_) attempt([&] { file_->write_at(size_, deflated); });
  size_ += deflated.size();
}

void Cache::Draft::commit(const Checksums& checksums) {
  if (!file_) return;
  attempt([&] {
    const std::string sums = io::encode(checksums.crc, 4) + checksums.sha256 + checksums.quick;
    // Read through the open file, since Windows may set its time only when it is closed.
    const std::shared_ptr<const io::Descriptor> open(std::shared_ptr<void>(), file_.get());
    file_->write_at(size_,
                    sums + seal(key_, *io::from_descriptor(output_->path(), open, {0, size_}), sums, 1));
    file_->close();
    output_->commit();
  });
}

void Cache::keep(const std::string& key, const io::Source& content) const {
  Draft draft(*this, key);
  content.stream([&](std::string_view bytes) { draft.append(bytes); });
  draft.commit({0, std::string(32, '\0'), std::string(16, '\0')});
}

Cache::Usage Cache::usage() const {
  const std::vector<Stored> entries = list_entries(folder_);
  return {entries.size(), total_of(entries, &Stored::size)};
}

void Cache::shrink_to(std::uint64_t bytes) const {
  std::vector<Stored> entries = list_entries(folder_);
  std::ranges::sort(entries, std::greater{}, &Stored::used);
  std::uint64_t total = 0;
  for (const Stored& entry : entries) {
    total += entry.size;
    if (total > bytes && !io::is_folder(entry.path)) io::remove_path(entry.path);
  }
  constexpr std::int64_t kAbandonedAfter = 3600 * std::int64_t{1'000'000'000};
  for (const Stored& draft : list(folder_, ".rocwheel-??????")) {
    if (io::file_time_now() - draft.used > kAbandonedAfter) io::remove_path(draft.path);
  }
}

}  // namespace rocwheel::archive

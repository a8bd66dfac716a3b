#pragma once

#include <zip.h>

#include <algorithm>
#include <chrono>
#include <exception>

#include "io/descriptor.hpp"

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

// Two fields of a zip record that come from other systems: a Unix mode, and a DOS time, which we take as UTC.

inline constexpr unsigned kUnixType = 0170000, kUnixLink = 0120000, kUnixFile = 0100000,
                          kUnixFolder = 0040000;

/// `dos` has the date in its upper half. A field that is out of range carries over.
inline std::int64_t from_dos_time(std::uint64_t dos) {
  namespace time = std::chrono;
  const auto bits = [&](unsigned shift, unsigned mask) { return static_cast<int>(dos >> shift & mask); };
  const time::year_month month = time::year(1980 + bits(25, 127)) / 1 + time::months(bits(21, 15) - 1);
  const time::sys_seconds moment = time::sys_days(month / 1) + time::days(bits(16, 31) - 1) +
                                   time::hours(bits(11, 31)) + time::minutes(bits(5, 63)) +
                                   time::seconds(2 * bits(0, 31));
  return moment.time_since_epoch().count();
}

/// DOS times run from 1980 to 2107.
inline std::uint32_t to_dos_time(std::int64_t seconds) {
  namespace time = std::chrono;
  const time::sys_seconds moment(
      time::seconds(std::clamp<std::int64_t>(seconds, 315'532'800, 4'354'819'198)));
  const time::sys_days day = time::floor<time::days>(moment);
  const time::year_month_day date(day);
  const time::hh_mm_ss clock(moment - day);
  return static_cast<std::uint32_t>(int{date.year()} - 1980) << 25U | unsigned{date.month()} << 21U |
         unsigned{date.day()} << 16U |
         static_cast<std::uint32_t>(clock.hours().count() * 2048 + clock.minutes().count() * 32 +
                                    clock.seconds().count() / 2);
}

}  // namespace rocwheel::archive

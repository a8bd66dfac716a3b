#pragma once

#include "io/source.hpp"
#include "io/text.hpp"

namespace rocwheel::io {

/// These follow symbolic links.
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// Whether anything has this name, a dangling link included.
bool exists(const std::string& path);
unsigned permissions_of(const std::string& path);

/// With every symbolic link resolved; merely absolute if the path does not exist.
std::string real_path(const std::string& path);
/// Joined to the current folder, and otherwise unchanged.
std::string absolute_path(const std::string& path);

/// The names in a folder, sorted; none if it cannot be read.
Strings list_folder(const std::string& folder);
/// The existing paths below `folder` that match `pattern`, sorted. `folder` is taken literally.
Strings expand_glob(const std::string& folder, const std::string& pattern);

/// The content of a small file, also one under /proc; "" if it cannot be read.
std::string read_if_present(const std::string& path);

void make_folders(const std::string& path);
/// Writes a new file, and the folders above it. `mode` is subject to the umask.
void write_file(const std::string& path, const Source& content, unsigned mode = 0666);
void write_file(const std::string& path, std::string content, unsigned mode = 0666);

/// The value of an environment variable; "" if it is not set.
std::string environment(const std::string& name);

// The calls on files that each system makes in its own way; linux/ and windows/ define them. One that returns
// false or nothing has set errno, on either system.

struct FileStatus {
  enum class Type : std::uint8_t { missing, file, folder, link, other };

  Type type = Type::missing;
  /// Windows has none, and gives 0755 to folders and binaries and 0644 to the rest.
  unsigned permissions = 0;
  std::uint64_t size = 0;
  std::uint64_t number = 0;   ///< Tells the file from another that took its name.
  std::int64_t modified = 0;  ///< In nanoseconds since 1970.

  bool operator==(const FileStatus&) const = default;
};

FileStatus status_of(const std::string& path);
FileStatus status_of(const Descriptor& file);
/// Of a link itself, and not of what it leads to.
FileStatus link_status_of(const std::string& path);
/// On the clock of FileStatus::modified.
std::int64_t file_time_now();

/// With every link resolved; nothing if the path does not exist.
std::optional<std::string> resolve_links(const std::string& path);
/// In no order, and without "." and "..".
std::optional<Strings> read_folder(const std::string& folder);
std::string read_link(const std::string& path);

/// One new folder. A private one is closed to other users.
bool make_folder(const std::string& path, bool is_private = false);
void make_link(const std::string& target, const std::string& path);
/// A hard link.
bool add_name(const std::string& file, const std::string& name);
/// Replaces a file in one step. A folder that is in the way gives ENOTEMPTY or EEXIST.
bool rename_path(const std::string& from, const std::string& to);
/// Two files or folders change places. On Windows `second` is absent for a moment.
bool exchange_paths(const std::string& first, const std::string& second);
/// Removes a file, or a folder with all that it holds, as far as it can. Links are not followed.
void remove_path(const std::string& path) noexcept;

void mark_as_used(const std::string& file);
/// Gives `to` the permissions of `from`, and its owner too if that is asked for and allowed.
bool copy_permissions(const std::string& from, const std::string& to, bool with_owner);

/// Whether an errno says that a disk, a quota or the limit on a file's size is full.
bool means_no_room(int code);

/// Where scratch files go.
std::string temporary_folder();
/// Opens a scratch file and takes its name away, so that its folder can be removed. The file is gone once it
/// is closed, even if the process is killed. What is never written takes no space.
std::shared_ptr<Descriptor> take_scratch_file(const std::string& path, const std::string& description);

}  // namespace rocwheel::io

#pragma once

// The system that rocwheel itself runs on. linux/ and windows/ define these, so nothing else needs #ifdef.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "io/text.hpp"

namespace rocwheel::io {

bool host_is_windows();
/// The file of the running program.
std::string own_program();
/// Empty where the C library is not glibc.
Version glibc_version();
/// The user's folder for caches; "" if there is none.
std::string user_cache_folder();

/// Prepares the process for a command line, and returns its words in UTF-8. The first is the program.
Strings start_program(int count, char** arguments);
/// Undoes what `start_program` did to the terminal. An interrupted program dies here as the system's own do,
/// which tells a shell's loop to stop too.
int end_program(int exit_code);
/// The files that an operand stands for. A shell on Windows leaves `dist/*.whl` to the program.
Strings expand_operand(const std::string& word);

/// A list of host paths, as in PATH. Windows separates them with ";", and a ":" there may follow a drive.
Strings split_paths(std::string_view list);
std::string join_paths(const Strings& paths);

/// The cores that the process may be scheduled on.
unsigned allowed_cores();

enum class Resource : std::uint8_t { address_space, data, file_size, processor_time, open_files };

/// Nothing if there is no limit.
std::optional<std::uint64_t> limit_of(Resource resource);
/// The signal that ends a process which passes the limit, or 0.
int signal_of(Resource resource);
bool is_mounted_noexec(const std::string& folder);

/// Memory that is taken straight from the system, on large pages where they are to be had.
std::span<char> map_memory(std::size_t size);
void unmap_memory(std::span<char> memory);
/// Gives the system what the allocator holds and does not use.
void release_free_memory();

/// While it lives, the C library of this thread takes text as UTF-8, or as plain bytes.
class ThreadLocale {
 public:
  enum class Text : std::uint8_t { bytes, utf8 };

  explicit ThreadLocale(Text text);
  ThreadLocale(const ThreadLocale&) = delete;
  ThreadLocale& operator=(const ThreadLocale&) = delete;
  ~ThreadLocale();

 private:
  std::function<void()> restore_;
};

}  // namespace rocwheel::io

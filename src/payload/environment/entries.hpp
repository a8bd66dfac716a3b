// Reads the settings, inside the library that holds them. Such a library does its work once, and frees
// nothing.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "own_file.hpp"
#include "settings.hpp"

namespace rocwheel::environment {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its content is not the compiler's to assume.
[[gnu::weak]] inline char settings[kSettingsSize] = ROCWHEEL_SETTINGS_PLACEHOLDER;

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
template <class... Arguments>
char* format(const char* pattern, Arguments... arguments) {
  char* text = nullptr;
  if (asprintf(&text, pattern, arguments...) < 0) std::abort();
  return text;
}

/// Ends the process, as the loader does when it lacks a library.
[[noreturn]] inline void stop(const char* message) {
  std::fprintf(stderr, "error: %s\n", message);
  _exit(127);
}

inline bool is_same(const char* one, const char* other) { return std::strcmp(one, other) == 0; }

/// Whether `word` is a whole entry of `list`.
inline bool is_listed(const char* word, const char* list, char gap) {
  return std::strstr(format("%c%s%c", gap, list, gap), format("%c%s%c", gap, word, gap)) != nullptr;
}

inline const char* value_of(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// These run before the constructor of any preloaded library. AMD's emulator is one, and by then its hooks for
// open and close crash, while that for fopen works.

/// The start of a file; "" if it cannot be read.
inline const char* read_file(const char* path) {
  constexpr std::size_t kMost = 4096;
  std::FILE* file = std::fopen(path, "re");
  char* text = static_cast<char*>(std::calloc(kMost + 1, 1));
  const bool was_read = file != nullptr && text != nullptr && std::fread(text, 1, kMost, file) > 0;
  if (file != nullptr) std::fclose(file);
  return was_read ? text : "";
}

/// A name for a folder that has no space or colon in it. The folder stays open for that.
inline const char* name_plainly(const char* folder) {
  std::FILE* file = std::fopen(folder, "r");  // NOLINT(clang-analyzer-unix.Stream)
  return file != nullptr ? format("/proc/self/fd/%d", fileno(file)) : folder;
}

/// It is its own iterator.
class Entry {
 public:
  [[nodiscard]] Kind kind() const { return static_cast<Kind>(*at_); }
  [[nodiscard]] const char* name() const { return at_ + 1; }
  [[nodiscard]] const char* path() const { return skip(at_); }
  [[nodiscard]] const char* value() const { return skip(path()) + 1; }
  explicit operator bool() const { return *at_ != '\0'; }
  [[nodiscard]] Entry next() const { return Entry(skip(value())); }

  static Entry first() { return Entry(skip(settings)); }
  static Entry none() { return Entry(""); }

 private:
  explicit Entry(const char* at) : at_(at) {}
  static const char* skip(const char* text) { return text + std::strlen(text) + 1; }

  const char* at_;
};

/// The artifact's root, by the way that this library was reached.
inline const char* find_root() {
  const char* path = find_own_path();
  const char* slash = std::strrchr(path, '/');
  return slash == nullptr ? settings : format("%.*s/%s", static_cast<int>(slash - path), path, settings);
}

inline bool exists(const char* root, const char* path) {
  return access(format("%s/%s", root, path), F_OK) == 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace rocwheel::environment

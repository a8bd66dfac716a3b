// Sets the variables that lead a bundle's libraries to their files, as soon as the bundle is loaded. It does
// for a program what the Python loader does at import, and keeps the same record for child processes.
//
// It runs once, and frees nothing.
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "settings.hpp"

namespace rocwheel::environment {

// NOLINTNEXTLINE(modernize-avoid-c-arrays, misc-use-internal-linkage): its content is not the compiler's to
// assume.
char settings[kSettingsSize] = ROCWHEEL_SETTINGS_PLACEHOLDER;

namespace {

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
template <class... Arguments>
char* format(const char* pattern, Arguments... arguments) {
  char* text = nullptr;
  if (asprintf(&text, pattern, arguments...) < 0) std::abort();
  return text;
}

const char* skip(const char* text) { return text + std::strlen(text) + 1; }

const char* value_of(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const char* find_own_path() {
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* path) {
    for (unsigned i = 0; i < file->dlpi_phnum; ++i) {
      const auto& segment = file->dlpi_phdr[i];
      const ElfW(Addr) offset = reinterpret_cast<ElfW(Addr)>(settings) - file->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz)
        *static_cast<const char**>(path) = file->dlpi_name;
    }
    return 0;
  };
  const char* path = "";
  dl_iterate_phdr(visit, static_cast<void*>(&path));
  return path;
}

/// `text` with `replacement` for each `part`.
const char* replace(const char* text, const char* part, const char* replacement) {
  const char* at = std::strstr(text, part);
  if (at == nullptr) return text;
  return format("%.*s%s%s", static_cast<int>(at - text), text, replacement,
                replace(at + std::strlen(part), part, replacement));
}

/// Without what a parent process put there, which may be for another install.
const char* users_value(const char* name, const char* record) {
  const char* value = value_of(name);
  char* rest = format("%s", value_of(record));
  while (const char* added = strsep(&rest, "\t")) {
    for (const char* gap = ": "; *gap != '\0' && *added != '\0'; ++gap) {
      const char* list = replace(format("%c%s%c", *gap, value, *gap), format("%c%s%c", *gap, added, *gap),
                                 format("%c", *gap));
      value = list[1] == '\0' ? "" : format("%.*s", static_cast<int>(std::strlen(list) - 2), list + 1);
    }
  }
  return value;
}

void set_variable(Mode mode, const char* name, const char* pattern, const char* root) {
  // A list of options is split at every space, so such a folder needs another name.
  if (mode == Mode::options && std::strpbrk(root, " \t") != nullptr)
    root = format("/proc/self/fd/%d", open(root, O_RDONLY));
  const char* value = replace(pattern, "{site}", root);
  const char* record = format("_ROCWHEEL_SET_%s", name);
  const char* own = users_value(name, record);
  if (*own != '\0' && (mode == Mode::unless_set || std::strstr(own, value) != nullptr)) {
    setenv(name, own, 1);
    unsetenv(record);
    return;
  }
  const char* joined = mode == Mode::options ? format("%s %s", own, value) : format("%s:%s", value, own);
  setenv(name, *own == '\0' ? value : joined, 1);
  setenv(record, value, 1);
}

[[gnu::constructor]] void set_variables() {
  const char* path = find_own_path();
  const char* slash = std::strrchr(path, '/');
  if (slash == nullptr) return;
  const char* root = realpath(format("%.*s/%s", static_cast<int>(slash - path), path, settings), nullptr);
  const char* last = "";
  for (const char* entry = skip(settings); root != nullptr && *entry != '\0';
       entry = skip(skip(skip(entry)))) {
    if (std::strcmp(entry, last) == 0 || access(format("%s/%s", root, skip(entry)), F_OK) != 0) continue;
    set_variable(static_cast<Mode>(entry[0]), entry + 1, skip(skip(entry)) + 1, root);
    last = entry;
  }
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace
}  // namespace rocwheel::environment

// Does for a program what the Python loader does at import: it chooses a device wheel, and sets the variables
// that lead a bundle's libraries to their files. It keeps the same record of them for child processes.
#include "device_choice.hpp"

namespace rocwheel::environment {
namespace {

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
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

void set_variable(Kind kind, const char* name, const char* pattern, const char* root) {
  // A list of options is split at every space, so such a folder needs another name.
  if (kind == Kind::options && std::strpbrk(root, " \t") != nullptr) root = name_plainly(root);
  const char* value = replace(pattern, "{site}", root);
  const char* record = format("_ROCWHEEL_SET_%s", name);
  const char* own = users_value(name, record);
  if (*own != '\0' &&
      (kind == Kind::unless_set || is_listed(value, own, kind == Kind::options ? ' ' : ':'))) {
    setenv(name, own, 1);
    unsetenv(record);
    return;
  }
  const char* joined = kind == Kind::options ? format("%s %s", own, value) : format("%s:%s", value, own);
  setenv(name, *own == '\0' ? value : joined, 1);
  setenv(record, value, 1);
}

/// glibc gives an initialiser the program's arguments.
[[gnu::constructor]] void prepare_process(int /*count*/, char** arguments) {
  const char* root = realpath(find_root(), nullptr);
  if (root == nullptr) return;
  const char* device = take_device_wheel(root, arguments);
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    const bool is_variable = entry.kind() != Kind::device_wheel && entry.kind() != Kind::device_library;
    if (is_variable && exists(root, replace(entry.path(), "{device}", device)))
      set_variable(entry.kind(), entry.name(), replace(entry.value(), "{device}", device), root);
  }
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace
}  // namespace rocwheel::environment

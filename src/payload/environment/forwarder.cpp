// A forwarder to a library whose other copies look for their files beside whatever is loaded under its name.
// The forwarder must have that name to be opened, so once it is, it gives the name up.
#include "own_file.hpp"

// Its target brings libc.
#pragma weak dl_iterate_phdr

namespace rocwheel::environment {
namespace {

/// The loader finds a loaded file by the names that it was asked for, and keeps this path only to tell
/// others.
[[gnu::constructor]] void hide_name() {
  char* name = const_cast<char*>(find_own_path());
  for (char* at = name; *at != '\0'; ++at) {
    if (*at == '/') name = at;
  }
  for (; *name != '\0'; ++name) {
    if (*name >= 'a' && *name <= 'z') *name = static_cast<char>(*name - 'a' + 'A');
  }
}

}  // namespace
}  // namespace rocwheel::environment

// Stops a split application whose folder holds archives that do not belong together.
//
// Each archive leaves a digest of its content in a file, its stamp. This library is in the base, under a name
// that the next release overwrites, and knows the stamps of its own release.
#include "gpus.hpp"

namespace rocwheel::environment {
namespace {

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
bool is_unpacked(const char* root, Entry part) {
  return is_same(read_file(format("%s/%s", root, part.path())), part.value());
}

void require(const char* root, Entry part) {
  if (!is_unpacked(root, part))
    stop(format("%s lacks %s, or has that of another release or GPU. Unpack it over this folder", root,
                part.name()));
}

/// The add-on whose first part was unpacked last, if it is of this release.
Entry find_add_on(const char* root) {
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    if (entry.kind() == Kind::add_on && is_unpacked(root, entry.next())) return entry;
  }
  return Entry::none();
}

/// Add-ons replace each other's libraries.
void check_gpu(const char* root, Entry add_on) {
  for (Entry other = Entry::first(); other; other = other.next()) {
    if (other.kind() != Kind::add_on || other.name() == add_on.name() || !exists(root, other.path()))
      continue;
    const char* gpus = list_gpus();
    if (count_served(gpus, add_on.value()) == 0 && count_served(gpus, other.value()) != 0)
      stop(format("in %s, %s has replaced the add-on for this machine's GPU. Unpack %s again", root,
                  add_on.name(), other.name()));
  }
}

[[gnu::constructor]] void check_archives() {
  const char* root = realpath(find_root(), nullptr);
  // Without its records, the folder was packed anew by someone who has seen to this.
  if (root == nullptr || !exists(root, "rocwheel-info")) return;
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    if (entry.kind() == Kind::base_part) require(root, entry);
  }
  if (!exists(root, "rocwheel-info/add-ons")) return;
  const Entry add_on = find_add_on(root);
  if (!add_on)
    stop(format(
        "the add-on in %s is of another release, or lacks its first part. Unpack this release's add-on "
        "over this folder",
        root));
  for (Entry part = add_on.next(); part && part.kind() == Kind::add_on_part; part = part.next())
    require(root, part);
  check_gpu(root, add_on);
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace
}  // namespace rocwheel::environment

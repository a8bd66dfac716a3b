#include "repair/stripping.hpp"

#include "formats/elf/debug.hpp"
#include "formats/elf/strip.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/path.hpp"

namespace rocwheel::repair {

void DebugFiles::add(const io::SourcePtr& content, const std::string& name) {
  const std::string id = elf::read_build_id(elf::File(content));
  const std::string path = id.size() > 2 ? fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2))
                                         : fmt::format("no-build-id/{}-{}.debug", io::file_name(name),
                                                       io::fingerprint(*content, 1).substr(0, 8));
  const io::SourcePtr copy =
      spool_.keep(name, content->size(), [&](const io::Sink& sink) { content->stream(sink); });
  const std::scoped_lock lock(mutex_);
  files_[path] = copy;
}

void DebugFiles::write(const std::string& folder) const {
  for (const auto& [name, content] : files_) {
    const std::string path = io::join_path(folder, name);
    io::make_folders(io::parent_of(path));
    io::replace_file(path, *content);
  }
}

io::SourcePtr strip(const elf::File& file, DebugFiles* debug) {
  if (debug != nullptr && elf::has_debug_data(file))
    debug->add(elf::extract_debug_file(file), file.source()->name());
  return elf::strip(file);
}

}  // namespace rocwheel::repair

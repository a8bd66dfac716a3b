#include "repair/stripping.hpp"

#include "formats/elf/debug.hpp"
#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/path.hpp"
#include "io/process.hpp"

namespace rocwheel::repair {
namespace {

io::SourcePtr copy_to(io::Spool& spool, const std::string& name, const io::Source& content) {
  return spool.keep(name, content.size(), [&](const io::Sink& sink) { content.stream(sink); });
}

}  // namespace

void DebugFiles::add(const io::SourcePtr& content, const std::string& name) {
  const std::string id = elf::read_build_id(elf::File(content));
  const std::string path = id.size() > 2 ? fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2))
                                         : fmt::format("no-build-id/{}-{}.debug", io::file_name(name),
                                                       io::fingerprint(*content, 1).substr(0, 8));
  const io::SourcePtr copy = copy_to(spool_, name, *content);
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

io::SourcePtr strip(const io::SourcePtr& source, io::Spool& spool, DebugFiles* debug) {
  const std::string chosen = io::environment("STRIP");
  const std::string program = io::find_program(chosen.empty() ? "strip" : chosen);
  if (program.empty())
    fail("{}: stripping it needs the strip program. Install binutils, or name one in STRIP", source->name());
  const io::ScratchFolder folder;
  const auto run = [&](const Strings& command) {
    const io::Outcome outcome = io::run({command});
    if (outcome.ok()) return;
    fail("{}: strip {}: {}. For another architecture, name its strip in STRIP", source->name(),
         outcome.describe(), io::trim(outcome.output));
  };
  const std::string path = folder / "library";
  io::write_file(path, *source);
  if (debug != nullptr) {
    run({program, "--only-keep-debug", "-o", folder / "debug", path});
    debug->add(io::open_file(folder / "debug"), source->name());
  }
  run({program, "-s", path});
  return copy_to(spool, source->name(), *io::open_file(path));
}

}  // namespace rocwheel::repair

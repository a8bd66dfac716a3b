#pragma once

// Stripping, and keeping what is stripped where a debugger finds it.

#include <map>
#include <mutex>

#include "formats/elf/file.hpp"
#include "io/scratch.hpp"

namespace rocwheel::repair {

/// The files for --debug-dir. Any thread may add one.
class DebugFiles {
 public:
  /// It is filed under its build ID, or under `name` if it has none. The content is copied.
  void add(const io::SourcePtr& content, const std::string& name);
  /// Adds them to what the folder holds. Each appears whole.
  void write(const std::string& folder) const;

 private:
  std::mutex mutex_;
  io::Spool spool_;
  std::map<std::string, io::SourcePtr> files_;
};

/// The file without its symbol table and debug data, which go to `debug` unless that is null.
io::SourcePtr strip(const elf::File& file, DebugFiles* debug);

}  // namespace rocwheel::repair

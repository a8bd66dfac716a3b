#pragma once

// All that a scan may learn of the machine that it runs on.

#include "io/source.hpp"
#include "io/text.hpp"

namespace rocwheel::scan {

/// Each call means what its namesake in io/files.hpp does.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  [[nodiscard]] virtual bool is_file(const std::string& path) const = 0;
  [[nodiscard]] virtual bool is_executable(const std::string& /*file*/) const { return false; }
  [[nodiscard]] virtual bool is_folder(const std::string& path) const = 0;
  [[nodiscard]] virtual std::string real_path(const std::string& path) const = 0;
  [[nodiscard]] virtual Strings list_folder(const std::string& folder) const = 0;
  [[nodiscard]] virtual Strings expand_glob(const std::string& folder, const std::string& pattern) const = 0;
  [[nodiscard]] virtual std::string read_if_present(const std::string& path) const = 0;
  [[nodiscard]] virtual io::SourcePtr open_file(const std::string& path) const = 0;
  [[nodiscard]] virtual std::string environment(const std::string& name) const = 0;
};

const Host& this_machine();

}  // namespace rocwheel::scan

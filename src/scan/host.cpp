#include "scan/host.hpp"

#include "io/files.hpp"

namespace rocwheel::scan {
namespace {

class ThisMachine final : public Host {
 public:
  [[nodiscard]] bool is_executable(const std::string& file) const override {
    return (io::permissions_of(io::real_path(file)) & 0100U) != 0;
  }
  [[nodiscard]] bool is_file(const std::string& path) const override { return io::is_file(path); }
  [[nodiscard]] bool is_folder(const std::string& path) const override { return io::is_folder(path); }
  [[nodiscard]] std::string real_path(const std::string& path) const override { return io::real_path(path); }
  [[nodiscard]] Strings list_folder(const std::string& folder) const override {
    return io::list_folder(folder);
  }
  [[nodiscard]] Strings expand_glob(const std::string& folder, const std::string& pattern) const override {
    return io::expand_glob(folder, pattern);
  }
  [[nodiscard]] std::string read_if_present(const std::string& path) const override {
    return io::read_if_present(path);
  }
  [[nodiscard]] io::SourcePtr open_file(const std::string& path) const override {
    return io::open_file(path);
  }
  [[nodiscard]] std::string environment(const std::string& name) const override {
    return io::environment(name);
  }
};

}  // namespace

const Host& this_machine() {
  static const ThisMachine machine;
  return machine;
}

}  // namespace rocwheel::scan

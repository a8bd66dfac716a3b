// Windows has no search path in a file. A DLL is looked for beside the program or module that started the
// load, and then in the folders that the process added. PATH stands for those on the build machine.

#include "loader.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

class WindowsLoader final : public Loader {
 public:
  WindowsLoader(const Options& options, const RocmFolders& rocm)
      : folders_(host_places(options.add_paths, "--add-path")) {
    append(folders_, rocm.chosen);
    append(folders_,
           host_places(options.only_paths.value_or(io::words(io::environment("PATH"), ":")), "PATH"));
  }

  [[nodiscard]] std::vector<Place> places(const Loaded& requester,
                                          const std::string& /*name*/) const override {
    std::vector<Place> order = {{requester.root()->origin, "beside its module"}};
    append(order, folders_);
    return order;
  }

  [[nodiscard]] std::string fold(const std::string& name) const override { return io::lower(name); }

  [[nodiscard]] bool is_system(const std::string& name) const override {
    return io::matches_any(policy::platforms().windows_libraries, fold(name));
  }

  [[nodiscard]] bool reaches_whole_artifact(const Loaded& requester) const override {
    return !requester.root()->binary->is_program;
  }

 private:
  std::vector<Place> folders_;
};

}  // namespace

std::unique_ptr<Loader> make_windows_loader(const Options& options, RocmFolders rocm) {
  rocm.usual.clear();  // They hold ROCm for Linux.
  return std::make_unique<WindowsLoader>(options, rocm);
}

}  // namespace rocwheel::scan

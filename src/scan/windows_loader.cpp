// Windows has no search path in a file. A DLL is looked for beside the program or module that started the
// load, and then in the folders that the process added. PATH stands for those on the build machine.

#include "io/system.hpp"
#include "loader.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

class WindowsLoader final : public Loader {
 public:
  WindowsLoader(const Host& host, const Options& options, const RocmFolders& rocm)
      : folders_(host_places(options.add_paths, SearchRule::added_path)) {
    append(folders_, rocm.chosen);
    append(folders_, host_places(options.only_paths.value_or(io::split_paths(host.environment("PATH"))),
                                 SearchRule::program_path));
    append(folders_, rocm.usual);
  }

  [[nodiscard]] std::vector<Place> places(const Loaded& requester,
                                          const std::string& /*name*/) const override {
    std::vector<Place> order = {{requester.root()->origin, SearchRule::module_folder}};
    append(order, folders_);
    return order;
  }

  [[nodiscard]] std::string fold(const std::string& name) const override { return io::lower(name); }

  [[nodiscard]] bool is_system(const std::string& name) const override {
    const policy::Platforms& facts = policy::platforms();
    return facts.windows_dlls.contains(fold(name)) || io::matches_any(facts.windows_libraries, fold(name));
  }

  [[nodiscard]] Strings names_of(const Node& node) const override { return {fold(node.name)}; }

  [[nodiscard]] Strings spell(const std::string& stem) const override {
    return {stem + ".dll", (stem.starts_with("lib") ? stem : "lib" + stem) + ".dll"};
  }

  [[nodiscard]] bool is_library_name(const std::string& name) const override {
    return name.ends_with(".dll");
  }

  [[nodiscard]] bool finds_system_libraries() const override { return false; }

  [[nodiscard]] bool searches_beside_any_library() const override { return true; }

  [[nodiscard]] bool reaches_whole_artifact(const Loaded& requester) const override {
    return !requester.root()->binary->is_program;
  }

 private:
  std::vector<Place> folders_;
};

}  // namespace

std::unique_ptr<Loader> make_windows_loader(const Host& host, const Options& options, RocmFolders rocm) {
  if (!io::host_is_windows()) rocm.usual.clear();  // They hold ROCm for Linux.
  return std::make_unique<WindowsLoader>(host, options, rocm);
}

}  // namespace rocwheel::scan

// The search of glibc's elf/dl-load.c, and of musl. It differs from theirs on purpose in two ways, both so
// that the result does not depend on the build machine: folders tuned for one CPU are not searched, and a
// relative entry in a file's search path, which would mean the current folder, is ignored.

#include "io/files.hpp"
#include "policy/platforms.hpp"
#include "scan/loader/loader.hpp"

namespace rocwheel::scan {
namespace {

std::string multiarch_of(const std::string& architecture) {
  const std::map<std::string, std::string> odd = {{"i686", "i386-linux-gnu"},
                                                  {"armv7l", "arm-linux-gnueabihf"},
                                                  {"ppc64le", "powerpc64le-linux-gnu"},
                                                  {"ppc64", "powerpc64-linux-gnu"}};
  return odd.contains(architecture) ? odd.at(architecture) : architecture + "-linux-gnu";
}

std::string musl_name_of(const std::string& architecture) {
  if (architecture == "i686") return "i386";
  return architecture == "armv7l" ? "armhf" : architecture;
}

/// Replaces $NAME and ${NAME}. The first form must not run on into a longer name.
std::string substitute(std::string text, const std::string& name, const std::string& value) {
  text = io::replace_all(text, "${" + name + "}", value);
  for (std::size_t at = text.find("$" + name); at != std::string::npos; at = text.find("$" + name, at + 1)) {
    const char next = text.c_str()[at + name.size() + 1];
    if (!io::is_alphanumeric(next) && next != '_') text.replace(at, name.size() + 1, value);
  }
  return text;
}

class LinuxLoader final : public Loader {
 public:
  LinuxLoader(const Host& host, const Graph& graph, const Options& options, RocmFolders rocm)
      : options_(options),
        architecture_(graph.architecture),
        musl_(graph.libc == "musl"),
        rocm_(std::move(rocm)) {
    const std::string& root = options.sysroot;
    const std::string multiarch = multiarch_of(architecture_);
    const bool is_32 = architecture_ == "i686" || architecture_ == "armv7l";
    // These are fixed when glibc is built. Debian's family uses multiarch folders, the others lib64.
    const bool debian =
        host.is_folder(root + "/usr/lib/" + multiarch) || host.is_folder(root + "/lib/" + multiarch);
    const std::string other_lib = is_32 ? "lib" : "lib64";
    lib_ = debian ? "lib/" + multiarch : other_lib;
    if (options.only_paths) {
      defaults_ = host_places(*options.only_paths, SearchRule::only_paths);
      return;
    }
    if (const std::string path = host.environment("LD_LIBRARY_PATH"); !path.empty())
      library_path_ = io::split(path, ":;");
    Strings folders = {"/" + lib_, "/usr/" + lib_, "/lib", "/usr/lib"};
    if (musl_) {
      const std::string name = musl_name_of(architecture_);
      folders = io::words(host.read_if_present(fmt::format("{}/etc/ld-musl-{}.path", root, name)), ":\n");
      if (folders.empty()) folders = {"/lib", "/usr/local/lib", "/usr/lib"};
    } else {
      cache_ = parse_loader_cache(host.read_if_present(root + "/etc/ld.so.cache"));
    }
    for (const std::string& folder : folders)
      defaults_.push_back({{Space::host, root + folder}, SearchRule::default_folder});
  }

  [[nodiscard]] std::vector<Place> places(const Loaded& requester, const std::string& name) const override {
    std::vector<Place> order;
    if (io::contains(name, "/")) {
      add(order, io::parent_of(name), requester, SearchRule::explicit_path);
      return order;
    }
    const Binary& binary = *requester.binary;
    if (musl_) add_environment(order, requester);
    // An RPATH serves everything that its file brings in, unless the file that asks has a RUNPATH.
    for (const Loaded* file = &requester; file != nullptr && (musl_ || !binary.runpath);
         file = file->parent) {
      if (file->binary->runpath && !musl_) continue;
      for (const std::string& entry : file->binary->search_path())
        add(order, entry, *file, file == &requester ? SearchRule::rpath : SearchRule::inherited_rpath);
    }
    if (!musl_) add_environment(order, requester);
    if (!musl_ && binary.runpath) {
      for (const std::string& entry : binary.search_path()) add(order, entry, requester, SearchRule::runpath);
    }
    append(order, rocm_.chosen);
    const Strings cached = cache_.contains(name) ? cache_.at(name) : Strings{};
    for (const std::string& path : cached) {
      const Place place{{Space::host, options_.sysroot + io::parent_of(path)}, SearchRule::loader_cache};
      const auto holds = [&](const Place& folder) {
        return io::is_within(folder.folder.path, place.folder.path);
      };
      if (!binary.skips_default_folders || std::ranges::none_of(defaults_, holds)) order.push_back(place);
    }
    if (!binary.skips_default_folders) append(order, defaults_);
    append(order, rocm_.usual);
    return order;
  }

  [[nodiscard]] bool is_system(const std::string& name) const override {
    const policy::Platforms& facts = policy::platforms();
    if (io::matches_any(facts.loaders, name)) return true;
    if (musl_) return io::matches_any(facts.musl_libraries, name);
    const auto found = facts.libraries.find(name);
    return found != facts.libraries.end() && (options_.tag == 0 || found->second <= options_.tag);
  }

  [[nodiscard]] Strings names_of(const Node& node) const override {
    return node.binary->soname.empty() ? Strings{} : Strings{node.binary->soname};
  }

  [[nodiscard]] Strings spell(const std::string& stem) const override {
    const std::string start = stem.starts_with("lib") ? stem : "lib" + stem;
    return {start + ".so.[0-9]*", start + ".so"};
  }

  [[nodiscard]] bool is_library_name(const std::string& name) const override {
    return io::matches_any(spell("*"), name);
  }

 private:
  [[nodiscard]] std::string expand(const std::string& entry) const {
    return substitute(substitute(entry, "LIB", lib_), "PLATFORM", architecture_);
  }

  void add(std::vector<Place>& order, const std::string& entry, const Loaded& file, SearchRule rule) const {
    const std::string mark(1, '\0');
    const std::string path = substitute(expand(entry), "ORIGIN", mark);
    if (path.starts_with(mark)) {
      // In an artifact, the root's path is empty, and "$ORIGIN/lib" must not become "/lib".
      const std::string origin = file.origin.path.empty() ? "." : file.origin.path;
      order.push_back({{file.origin.space, origin + path.substr(1)}, rule});
    } else if (path.starts_with('/')) {
      order.push_back(
          {{Space::host, options_.sysroot + io::replace_all(path, mark, file.origin.path)}, rule});
    }
  }

  void add_environment(std::vector<Place>& order, const Loaded& requester) const {
    append(order, host_places(options_.add_paths, SearchRule::added_path));

    for (const std::string& entry : library_path_) {
      if (io::contains(entry, "$ORIGIN") || io::contains(entry, "${ORIGIN}")) {
        add(order, entry, *requester.root(), SearchRule::library_path);
      } else {
        append(order, host_places({expand(entry)}, SearchRule::library_path));
      }
    }
  }

  const Options& options_;
  std::string architecture_, lib_;
  bool musl_;
  RocmFolders rocm_;
  Strings library_path_;
  LoaderCache cache_;
  std::vector<Place> defaults_;
};

}  // namespace

std::vector<Place> host_places(const Strings& folders, SearchRule rule) {
  std::vector<Place> places;
  for (const std::string& folder : folders)
    places.push_back({{Space::host, io::absolute_path(folder)}, rule});
  return places;
}

std::unique_ptr<Loader> make_linux_loader(const Host& host, const Graph& graph, const Options& options,
                                          RocmFolders rocm) {
  return std::make_unique<LinuxLoader>(host, graph, options, std::move(rocm));
}

LoaderCache parse_loader_cache(std::string_view bytes) {
  constexpr std::uint64_t kHeaderSize = 48, kEntrySize = 24;
  // Before glibc 2.32, ldconfig wrote an older table in front of this one.
  if (bytes.starts_with("ld.so-1.7.0") && bytes.size() >= 16) {
    bytes.remove_prefix(
        std::min<std::uint64_t>(bytes.size(), io::align_up(16 + 12 * io::load(bytes, 12, 4), 8)));
  }
  if (!bytes.starts_with("glibc-ld.so.cache1.1") || bytes.size() < kHeaderSize) return {};
  const bool big_endian = (io::load(bytes, 28, 1) & 3U) == 3;
  const std::uint64_t count = io::load(bytes, 20, 4, big_endian);
  if (!io::fits(kHeaderSize, count * kEntrySize, bytes.size())) return {};

  const auto text_at = [&](std::uint64_t field) {
    const std::string_view rest =
        bytes.substr(std::min<std::uint64_t>(io::load(bytes, field, 4, big_endian), bytes.size()), 4096);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  LoaderCache cache;
  for (std::uint64_t at = kHeaderSize; at < kHeaderSize + count * kEntrySize; at += kEntrySize) {
    const std::string path = text_at(at + 8);
    if (io::load(bytes, at + 16, 8) == 0 && path.starts_with('/')) cache[text_at(at + 4)].push_back(path);
  }
  return cache;
}

}  // namespace rocwheel::scan

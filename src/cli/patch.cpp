// patchelf's command line. As there, every failure exits with 1.

#include <bit>

#include "cli/command_line.hpp"
#include "formats/elf/editor.hpp"
#include "io/path.hpp"
#include "io/scratch.hpp"

namespace rocwheel::cli {
namespace {

constexpr std::string_view kUsage =
    R"(Edit an ELF file's RPATH, SONAME or dependencies, with patchelf's flags.
Each file is replaced atomically.

Usage: rocwheel patch [FLAG]... FILE...

  --print-rpath  --set-rpath PATH  --add-rpath PATH  --remove-rpath  --force-rpath
  --shrink-rpath  --allowed-rpath-prefixes A:B
  --print-soname  --set-soname NAME
  --print-needed  --add-needed NAME  --remove-needed NAME  --replace-needed OLD NEW
  --print-interpreter  --set-interpreter PATH
  --print-execstack  --clear-execstack  --set-execstack
  --page-size BYTES  --output FILE  --version

A value of the form @FILE is read from that file.

Examples:
  rocwheel patch --force-rpath --set-rpath '$ORIGIN/../lib' libfoo.so
  rocwheel patch --replace-needed libold.so.1 libnew.so.1 --output new.so old.so
)";

/// Each flag with the number of its values.
const std::map<std::string, std::ptrdiff_t>& known_flags() {
  static const std::map<std::string, std::ptrdiff_t> flags = {{"--print-rpath", 0},
                                                              {"--set-rpath", 1},
                                                              {"--add-rpath", 1},
                                                              {"--remove-rpath", 0},
                                                              {"--force-rpath", 0},
                                                              {"--shrink-rpath", 0},
                                                              {"--allowed-rpath-prefixes", 1},
                                                              {"--print-soname", 0},
                                                              {"--set-soname", 1},
                                                              {"--print-needed", 0},
                                                              {"--add-needed", 1},
                                                              {"--remove-needed", 1},
                                                              {"--replace-needed", 2},
                                                              {"--print-interpreter", 0},
                                                              {"--set-interpreter", 1},
                                                              {"--print-execstack", 0},
                                                              {"--clear-execstack", 0},
                                                              {"--set-execstack", 0},
                                                              {"--page-size", 1},
                                                              {"--output", 1},
                                                              {"--version", 0},
                                                              {"--help", 0}};
  return flags;
}

struct Request {
  std::map<std::string, Strings> flags;
  Strings files;

  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  [[nodiscard]] Strings all(const std::string& flag) const { return has(flag) ? flags.at(flag) : Strings{}; }
  [[nodiscard]] const std::string& last(const std::string& flag) const { return flags.at(flag).back(); }
};

Request parse(const Strings& words) {
  Request request;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) {
      request.files.push_back(*word);
      continue;
    }
    const std::string flag = *word == "-h"              ? "--help"
                             : *word == "--interpreter" ? "--set-interpreter"
                                                        : *word;
    if (!known_flags().contains(flag))
      fail("{} is not supported by rocwheel patch. See rocwheel patch --help for the flags that are", flag);
    if (words.end() - word <= known_flags().at(flag)) fail("{} needs a value", flag);
    Strings& values = request.flags[flag];
    for (std::ptrdiff_t i = 0; i < known_flags().at(flag); ++i) {
      const std::string& value = *++word;
      values.push_back(value.starts_with('@') ? io::open_file(value.substr(1))->text() : value);
    }
  }
  return request;
}

/// Keeps the entries that hold a needed library, and those that cannot be judged from here.
std::string shrink(const elf::File& file, const std::string& path, const Strings& prefixes) {
  Strings wanted = file.linkage().needed;
  Strings kept;
  for (const std::string& folder : io::split(path, ":")) {
    const auto allows = [&](const std::string& prefix) { return folder.starts_with(prefix); };
    const auto is_here = [&](const std::string& name) {
      const std::string candidate = io::join_path(folder, name);
      const auto id =
          io::is_file(candidate) ? elf::identify(io::open_file(candidate)->peek(0, 64)) : std::nullopt;
      return id && id->machine == file.identity().machine;
    };
    if (!folder.starts_with('/') || ((prefixes.empty() || std::ranges::any_of(prefixes, allows)) &&
                                     std::erase_if(wanted, is_here) != 0)) {
      kept.push_back(folder);
    }
  }
  return io::join(kept, ":");
}

void edit_search_path(const Request& request, const elf::File& file, elf::Linkage& linkage) {
  const std::optional<std::string> old = linkage.runpath ? linkage.runpath : linkage.rpath;
  std::optional<std::string> path;
  if (request.has("--shrink-rpath")) {
    if (!old) return;
    path = shrink(file, *old, io::words(io::join(request.all("--allowed-rpath-prefixes"), ":"), ":"));
  } else if (request.has("--remove-rpath")) {
    path = std::nullopt;
  } else if (request.has("--set-rpath")) {
    path = request.last("--set-rpath");
  } else if (request.has("--add-rpath")) {
    path = (old.value_or("").empty() ? "" : old.value_or("") + ":") + request.last("--add-rpath");
  } else {
    return;
  }
  linkage.rpath.reset();
  linkage.runpath.reset();
  (request.has("--force-rpath") ? linkage.rpath : linkage.runpath) = std::move(path);
}

elf::Edit plan_edit(const Request& request, const elf::File& file) {
  elf::Edit edit{file.linkage()};
  elf::Linkage& linkage = edit.linkage;
  if (request.has("--set-soname")) linkage.soname = request.last("--set-soname");
  if (request.has("--set-interpreter")) linkage.interpreter = request.last("--set-interpreter");
  if (request.has("--clear-execstack") || request.has("--set-execstack"))
    linkage.executable_stack = !request.has("--clear-execstack");
  edit_search_path(request, file, linkage);

  std::erase_if(linkage.needed,
                [&](const std::string& name) { return has(request.all("--remove-needed"), name); });
  const Strings pairs = request.all("--replace-needed");
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (has(linkage.needed, pairs[i])) edit.renamed[pairs[i]] = pairs[i + 1];
  }
  for (std::string& name : linkage.needed) name = edit.renamed.contains(name) ? edit.renamed.at(name) : name;
  Strings added = request.all("--add-needed");
  std::ranges::sort(added);
  linkage.needed.insert(linkage.needed.begin(), added.begin(), std::ranges::unique(added).begin());

  if (request.has("--page-size")) {
    edit.page_size = io::parse_number(request.last("--page-size")).value_or(0);
    if (!std::has_single_bit(edit.page_size) || edit.page_size < 4096 || edit.page_size > 1024 * io::kMiB) {
      fail("--page-size {}: give a power of two, from 4096", request.last("--page-size"));
    }
  }
  return edit;
}

void print_facts(const Request& request, const elf::File& file) {
  const elf::Linkage& linkage = file.linkage();
  if (request.has("--print-interpreter")) {
    if (!linkage.interpreter)
      fail("{}: it has no interpreter. Only a dynamically linked program has one", file.source()->name());
    print(*linkage.interpreter + "\n");
  }
  if (request.has("--print-soname") && linkage.soname) print(*linkage.soname + "\n");
  if (request.has("--print-rpath")) print(linkage.search_path() + "\n");
  if (request.has("--print-execstack"))
    print(fmt::format("execstack: {}\n", linkage.executable_stack ? "X" : "-"));
  if (!request.has("--print-needed")) return;
  for (const std::string& name : linkage.needed) print(name + "\n");
}

void patch_file(const Request& request, const std::string& path) {
  const elf::File file(io::open_file(path));
  print_facts(request, file);
  const io::SourcePtr result = elf::rewrite(file, plan_edit(request, file));
  if (result == file.source() && !request.has("--output")) return;
  if (result != file.source()) elf::confirm_with_lief(elf::File(result));

  const std::string destination = io::real_path(request.has("--output") ? request.last("--output") : path);
  if (io::exists(destination) && !io::is_file(destination))
    fail("{}: this is not a regular file. Name a file for --output", destination);
  io::StagedOutput output(destination);
  io::write_file(output.path(), *result, 0600);
  if (!io::copy_permissions(path, output.path(), !request.has("--output")))
    fail_with_errno(destination, "set its permissions");
  output.commit();
}

}  // namespace

int patch(const Strings& words) {
  const Request request = parse(words);
  if (request.has("--help") || request.has("--version")) {
    // Callers such as auditwheel read a version after the word "patchelf": that of the flags which we follow.
    print(request.has("--help") ? std::string(kUsage)
                                : fmt::format("patchelf 0.19.0 (rocwheel {})\n", api::version()));
    return 0;
  }
  if (request.files.empty()) fail("no file was named. See rocwheel patch --help");
  if (request.has("--output") && request.files.size() > 1) fail("--output takes one input file");
  if (request.has("--set-rpath") && request.has("--add-rpath"))
    fail("--set-rpath cannot go with --add-rpath. Drop one of them");
  for (const std::string& path : request.files) patch_file(request, path);
  return 0;
}

}  // namespace rocwheel::cli

#include "repair/plan/added_libraries.hpp"

#include <elf.h>

#include "formats/elf/editor.hpp"
#include "io/embedded.hpp"
#include "io/hash.hpp"

namespace rocwheel::plan {

io::EmbeddedFiles embedded_files();

namespace {

using environment::Kind;

std::string read_blank(std::string_view name) {
  return std::string(io::content_of(embedded_files(), fmt::format("rocwheel-{}.so", name)));
}

std::string fill_blank(std::string_view name, const std::string& folder,
                       const std::vector<Setting>& settings) {
  std::string text = io::join_path(".", io::relative_path(folder, "")) + '\0';
  for (const Setting& setting : settings)
    text += fmt::format("{0}{1}{4}./{2}{4}={3}{4}", static_cast<char>(setting.kind), setting.name,
                        setting.path, setting.value, '\0');
  text += '\0';
  if (text.size() > environment::kSettingsSize)
    refuse("{}: the settings of its programs take more than {}. Shorten [environment] in the policy", folder,
           io::format_size(environment::kSettingsSize));
  std::string library = read_blank(name);
  return library.replace(library.find(ROCWHEEL_SETTINGS_PLACEHOLDER), text.size(), text);
}

/// Two bundles in one process must not take each other's.
std::string digest_of(const std::string& text) { return io::hex(io::sha256(text)).substr(0, 8); }

/// Puts every symbol on one chain, so that each is found whatever its name has become.
void unhash_symbols(std::string& library) {
  const elf::File file(io::from_bytes("shim", library));
  const std::uint64_t table = file.offset_of(file.find_tag(DT_HASH).value_or(0), 8);
  const std::uint64_t buckets = file.load(library, table, 4);
  const std::uint64_t symbols = file.load(library, table + 4, 4);
  std::string cells;
  for (std::uint64_t i = 0; i < buckets; ++i) cells += file.encode(symbols - 1, 4);
  for (std::uint64_t i = 0; i < symbols; ++i) cells += file.encode(i == 0 ? 0 : i - 1, 4);
  library.replace(table + 8, cells.size(), cells);
}

}  // namespace

bool can_add_libraries(const scan::Graph& graph) {
  if (embedded_files().empty()) return false;
  const auto blank = scan::read_binary(io::from_bytes("environment", read_blank("environment")));
  return blank && blank->architecture == graph.architecture && blank->libc == graph.libc;
}

GeneratedFile make_environment_library(const std::string& folder, const std::vector<Setting>& settings) {
  const std::string library = fill_blank("environment", folder, settings);
  return {io::join_path(folder, fmt::format("librocwheel_environment-{}.so", digest_of(folder + library))),
          library};
}

std::string make_add_on_guard(const std::string& folder, const std::vector<Setting>& settings) {
  return fill_blank("add_on_guard", folder, settings);
}

std::optional<Shim> make_shim(const Planning& planning, scan::NodeId id, const std::string& path) {
  const scan::Node& node = planning.graph.nodes[id];
  std::vector<Setting> settings;
  Strings functions;
  if (node.seeks_own_name() && node.iterates_loaded_files) {
    settings.push_back({Kind::own_name, "", node.usual_name()});
    functions.emplace_back("dl_iterate_phdr");
  }
  for (const scan::DataSet& set : node.data) {
    if (set.variable.empty() || set.is_headers || set.files.empty()) continue;
    settings.push_back({Kind::private_variable, set.variable, io::replace_all(set.value, "{}", ".")});
    append(functions, {"getenv", "secure_getenv"});
  }
  if (settings.empty()) return std::nullopt;
  if (!can_add_libraries(planning.graph)) {
    refuse(
        "{}: {} finds its files only through a library that this rocwheel has for glibc on its own "
        "architecture alone. Repair it with rocwheel for {}, or pass --exclude {}",
        planning.artifact.path, node.name, planning.graph.architecture,
        io::shell_word(policy::stem_of(node.name)));
  }
  std::string library = fill_blank("shim", "", settings);
  const std::string digest = digest_of(io::file_name(path) + library);
  library = io::replace_all(std::move(library), ROCWHEEL_SHIM_PLACEHOLDER, digest);
  unhash_symbols(library);
  Shim shim{{io::join_path(io::parent_of(path), fmt::format("librocwheel_shim-{}.so", digest)), library, id},
            {}};
  for (const std::string& function : functions)
    shim.imports[function] = fmt::format("rocwheel_{}_{}", function, digest);
  return shim;
}

std::string make_forwarder(const scan::Graph& graph, const Forwarder& forwarder) {
  const scan::Node& target = graph.nodes[forwarder.node];
  const std::string name = io::file_name(forwarder.path);
  if (!target.seeks_own_name() || !can_add_libraries(graph))
    return elf::make_forwarder(target.binary->identity, name, forwarder.target, forwarder.search_path);
  const elf::File blank(io::from_bytes(forwarder.path, read_blank("forwarder")));
  return elf::rewrite(blank, {{.soname = name, .needed = {forwarder.target}, .rpath = forwarder.search_path}})
      ->text();
}

}  // namespace rocwheel::plan

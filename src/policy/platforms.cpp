#include "policy/platforms.hpp"

#include "io/error.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

void read_windows_dlls(Table& root, std::set<std::string>& dlls) {
  std::string names;
  root.get("system_dlls", names);
  for (const std::string& name : io::words(names, " \n")) dlls.insert(name + ".dll");
}

void read_platforms(Table& root, Platforms& all) {
  root.get("tags", all.tags);
  root.get("interpreter_libraries", all.interpreter_libraries);
  root.get("interpreter_symbols", all.interpreter_symbols);
  root.get("unportable_symbols", all.unportable_symbols);
  root.get("loaders", all.loaders);
  root.get("libc_parts", all.libc_parts);
  root.get("compiler_runtimes", all.compiler_runtimes);
  root.get("back_end_words", all.back_end_words);
  root.get("musl_libraries", all.musl_libraries);
  root.get("windows_libraries", all.windows_libraries);
  root.get("interpreter_needs", all.interpreter_needs);
  root.get("windows_cxx_runtime", all.windows_cxx_runtime);
  all.windows_dlls = read_facts("windows", read_windows_dlls);
  root.get("windows_unused_imports", all.windows_unused_imports);
  root.get("aliases", all.aliases);
  root.get("architectures", all.architectures);
  root.get("standard_loaders", all.standard_loaders);
  root.for_each_key("libraries", [&](Table& table, const std::string& tag) {
    Strings names;
    table.get(tag, names);
    for (const std::string& name : names) all.libraries[name] = read_key<unsigned>(tag);
  });
  root.for_each_key("versions", [&](Table& families, const std::string& family) {
    families.for_each_key(family, [&](Table& table, const std::string& tag) {
      table.get_version(tag, all.versions[family][read_key<unsigned>(tag)]);
    });
  });
  root.for_each_item("symbols", [&](Table& table) {
    Platforms::Symbols& entry = all.symbols.emplace_back();
    table.get("libraries", entry.libraries);
    table.get("names", entry.names);
    table.get("tag", entry.tag);
  });
}

}  // namespace

const Platforms& platforms() {
  static const Platforms all = read_facts("platforms", read_platforms);
  return all;
}

std::optional<unsigned> Platforms::tag_for_version(const std::string& version,
                                                   const std::string& architecture) const {
  const std::size_t last = version.rfind('_');
  const io::Version wanted =
      last == std::string::npos ? io::Version{} : io::parse_version(version.substr(last + 1));
  const std::string family = wanted.empty() ? version : version.substr(0, last);
  auto ceilings = versions.find(family + "/" + architecture);
  if (ceilings == versions.end()) ceilings = versions.find(family);
  if (ceilings != versions.end()) {
    for (const auto& [tag, ceiling] : ceilings->second) {
      if (wanted <= ceiling) return tag;
    }
  }
  if (family == "GLIBC" && wanted.size() >= 2) {
    const auto tag = std::ranges::lower_bound(tags, wanted[1]);
    return tag == tags.end() ? wanted[1] : *tag;
  }
  // GLIBC_PRIVATE and the like are allowed nowhere; families that no tag speaks of, everywhere.
  const std::string prefix = version.substr(0, version.find('_'));
  return prefix == "GLIBC" || versions.contains(prefix) ? std::nullopt : std::optional(0U);
}

std::string PlatformTag::text() const {
  if (architecture.empty()) return family;
  if (version.size() < 2) return fmt::format("{}_{}", family, architecture);
  return fmt::format("{}_{}_{}_{}", family, version[0], version[1], architecture);
}

Strings PlatformTag::spellings() const {
  if (family != "manylinux" || version.size() < 2 || !platforms().aliases.contains(version[1]))
    return {text()};
  return {platforms().aliases.at(version[1]) + "_" + architecture, text()};
}

PlatformTag parse_platform_tag(const std::string& tag) {
  const Strings fields = io::split(tag, "_");
  const auto from = [&](std::ptrdiff_t first) {
    return io::join({fields.begin() + first, fields.end()}, "_");
  };
  for (const auto& [minor, alias] : platforms().aliases) {
    if (fields[0] == alias && fields.size() > 1) return {"manylinux", {2, minor}, from(1)};
  }
  if (fields[0] == "linux" && fields.size() > 1) return {"linux", {}, from(1)};
  if ((fields[0] == "manylinux" || fields[0] == "musllinux") && fields.size() > 3) {
    const io::Version version = io::parse_version(fields[1] + "." + fields[2]);
    if (version.size() == 2) return {fields[0], version, from(3)};
  }
  return {tag};
}

}  // namespace rocwheel::policy

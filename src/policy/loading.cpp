#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/policy/codes.hpp"
#include "rocwheel/policy/policy.hpp"
#include "table.hpp"

namespace rocwheel::policy {
namespace {

const Strings& fact_names() {
  static const Strings names = {"catalogue", "platforms", "releases"};
  return names;
}

std::optional<Naming> read_naming(Table& table) {
  const auto index = table.get_choice("naming", {"hash", "suffix", "keep"});
  return index ? std::optional(static_cast<Naming>(*index)) : std::nullopt;
}

void read_condition(Table& table, Condition& when) {
  table.get_version("since", when.since);
  table.get_version("before", when.before);
  if (const auto index = table.get_choice("platform", {"linux", "windows"}))
    when.platform = *index == 0 ? "linux" : "windows";
}

Dlopen read_dlopen(Table& table) {
  Dlopen edge;
  table.get("names", edge.names);
  table.get("required", edge.required);
  table.get("unnamed", edge.unnamed);
  table.get("purpose", edge.purpose);
  read_condition(table, edge.when);
  if (edge.names.empty() || !std::ranges::all_of(edge.names, io::is_plain_name)) {
    table.fault("names", "\"names\" must list the file names that the library opens, without folders");
  }
  return edge;
}

Neighbour read_neighbour(Table& table) {
  Neighbour files;
  table.get("from", files.from);
  table.get("required", files.required);
  table.get("per_target", files.per_target);
  table.get("fallback", files.fallback);
  table.get("if_named", files.if_named);
  read_condition(table, files.when);
  if (files.from.empty() || files.from[0].empty() || files.from[0].starts_with('/') ||
      io::normal_path(files.from[0]).starts_with("../..")) {
    table.fault(
        "from",
        "\"from\" must list paths relative to the library's folder; the first may climb one level at most");
  }
  return files;
}

/// Lists are added to, and other values replaced, so that a user's file can extend a built-in entry.
void read_library(Table& table, Library& library) {
  table.get("stems", library.stems);
  for (std::string& stem : library.stems) stem = io::lower(stem);
  if (table.contains("stems")) library.windows_stems = library.stems;
  table.get("windows", library.windows_stems);
  for (std::string& stem : library.windows_stems) stem = io::lower(stem);
  table.get("group", library.group);
  table.get("role", library.role);
  table.get("package", library.package);
  table.get("pip", library.pip);
  table.get("licence", library.licence);
  table.get("documents", library.documents);
  table.with_table("restricted", [&](Table& restricted) {
    restricted.get("licence", library.restricted_licence);
    read_condition(restricted, library.restricted_when);
  });
  library.naming = read_naming(table).value_or(library.naming);
  table.get("needless_execstack", library.needless_execstack);
  table.get("windows_driver", library.windows_driver);
  table.for_each_key("majors", [&](Table& majors, const std::string& major) {
    majors.get(major, library.majors[static_cast<unsigned>(io::parse_number(major).value_or(0))]);
  });
  table.for_each_item("dlopen", [&](Table& item) { library.dlopen.push_back(read_dlopen(item)); });
  table.for_each_item("data", [&](Table& item) { library.data.push_back(read_neighbour(item)); });
  table.for_each_item("companions", [&](Table& item) { library.companions.push_back(read_neighbour(item)); });
}

void read_catalogue(Table& root, std::string_view default_group, Policy& policy) {
  root.for_each_key("catalogue", [&](Table& entries, const std::string& name) {
    const std::string key = policy.catalogue.contains(io::lower(name)) ? io::lower(name) : stem_of(name);
    const auto [entry, is_new] = policy.catalogue.try_emplace(key);
    if (is_new)
      entry->second = {
          .key = key, .stems = {key}, .windows_stems = {key}, .group = std::string(default_group)};
    entries.with_table(name, [&, &library = entry->second](Table& table) { read_library(table, library); });
  });
}

void read_provider(Table& table, Provider& provider) {
  table.get("description", provider.description);
  table.get("advice", provider.advice);
  table.get("folders", provider.folders);
  table.get("requires", provider.requirement);
  table.get("pin", provider.pin);
  table.get("import", provider.import);
  table.get_version("since", provider.since);
  if (provider.folders.empty())
    table.fault("folders", R"(a provider needs "folders", such as ["torch/lib"])");
  if (io::printable(provider.requirement + provider.pin) != provider.requirement + provider.pin) {
    table.fault("requires", "a requirement must be one line");
  }
}

void read_rules(Table& root, std::string_view key, const Policy& policy, std::vector<Rule>& rules) {
  root.for_each_key(key, [&](Table& entries, const std::string& pattern) {
    entries.with_table(pattern, [&](Table& table) {
      Rule rule{pattern, policy.name};
      if (const auto index = table.get_choice("action", {"vendor", "external", "forbidden"}))
        rule.action = static_cast<Action>(*index);
      rule.naming = read_naming(table);
      table.get("clear_execstack", rule.clear_execstack);
      table.get("provider", rule.provider);
      if (!rule.provider.empty() && !policy.providers.contains(rule.provider)) {
        table.fault("provider", fmt::format("there is no [providers.{}]. Add one", rule.provider));
      }
      if (!rule.provider.empty() && rule.action.value_or(Action::external) != Action::external) {
        table.fault("provider", R"(a library with a "provider" must have action = "external")");
      }
      if (!rule.provider.empty()) rule.action = Action::external;
      rules.push_back(std::move(rule));
    });
  });
}

void add_list(Table& table, std::string_view key, Strings& list) {
  Strings more;
  table.get(key, more);
  append(list, more);
}

void check_names(Table& root, const Policy& policy) {
  Strings codes;
  for (const Code& known : code::kAll) codes.emplace_back(known.name);
  for (const std::string& entry : policy.silence) {
    const std::string name = entry.substr(0, entry.find(':'));
    if (!has(codes, name))
      root.fault("silence",
                 fmt::format("\"{}\" is not the code of a finding{}", name, io::did_you_mean(name, codes)));
  }
  Strings groups;
  for (const auto& [key, library] : policy.catalogue) add_once(groups, library.group);
  root.for_each_key("groups", [&](Table& entries, const std::string& name) {
    if (!has(groups, name))
      entries.fault(name,
                    fmt::format("no library is in the group \"{}\"{}", name, io::did_you_mean(name, groups)));
  });
  if (!io::is_plain_name(policy.name)) root.fault("name", "\"name\" must be usable as a folder's name");
}

void read_policy(Table& root, Policy& policy) {
  root.get("name", policy.name);
  root.get("description", policy.description);
  root.get("local_version", policy.local_version);
  root.get("use_catalogue", policy.use_catalogue);
  root.get("prefer_own_copies", policy.prefer_own_copies);
  root.get("merge_duplicates", policy.merge_duplicates);
  root.get("python_loader", policy.python_loader);
  root.get("allow_mixed_rocm", policy.allow_mixed_rocm);
  if (const auto index = root.get_choice("windows_runtime", {"bundled", "driver"}))
    policy.runtime_from_driver = *index == 1;
  root.get_size("max_size", policy.max_size);
  root.get("keep_search_paths", policy.keep_search_paths);
  add_list(root, "require_members", policy.require_members);
  add_list(root, "silence", policy.silence);
  read_catalogue(root, group::kThirdParty, policy);
  root.for_each_key("providers", [&](Table& entries, const std::string& name) {
    entries.with_table(name, [&](Table& table) { read_provider(table, policy.providers[name]); });
  });
  read_rules(root, "groups", policy, policy.groups);
  read_rules(root, "libraries", policy, policy.rules);
  Strings included;
  root.get("include", included);
  for (const std::string& pattern : included) policy.rules.push_back({pattern, policy.name, Action::vendor});
  append(policy.include, included);
  check_names(root, policy);
}

void read_builtin_catalogue(Table& root, Policy& policy) {
  root.get("rocm_namespaces", policy.rocm_namespaces);
  read_catalogue(root, group::kRocm, policy);
}

/// Reads one file over the policy that `load_base` gives for its `extends`.
Policy read_file(const std::string& name, std::string_view text,
                 const std::function<Policy(const std::string&)>& load_base) {
  Policy policy;
  Document(name, text).read([&](Table& root) {
    std::string base;
    root.check_format();
    root.get("extends", base);
    try {
      policy = load_base(base);
    } catch (const Error& error) {
      root.fault("extends", error.what());
      root.allow_other_keys();
      return;
    }
    const std::string file = io::file_name(name);
    policy.name = file.substr(0, file.rfind('.'));
    read_policy(root, policy);
  });
  return policy;
}

Policy load_chain(const std::string& reference, const std::string& folder, const Strings& above) {
  if (reference.empty()) return read_facts("catalogue", read_builtin_catalogue);
  if (const std::string name = io::lower(reference); has(builtin_names(), name)) {
    Policy policy =
        read_file(name, builtin_text(name), [](const std::string& base) { return load_chain(base, "", {}); });
    policy.builtin_base = name;
    return policy;
  }
  const std::string path = reference.starts_with('/') ? reference : io::join_path(folder, reference);
  if (!io::exists(path)) {
    refuse("\"{}\" is neither a file nor a built-in policy ({}){}", path, io::join(builtin_names(), ", "),
           io::did_you_mean(reference, builtin_names()));
  }
  if (has(above, io::real_path(path))) refuse("{} extends itself. Remove one \"extends\"", path);
  Strings chain = above;
  chain.push_back(io::real_path(path));
  const std::string text = io::open_file(path)->text();
  Policy policy = read_file(
      path, text, [&](const std::string& base) { return load_chain(base, io::parent_of(path), chain); });
  policy.user_texts.push_back(io::replace_all(std::string(io::without_bom(text)), "\r\n", "\n"));
  return policy;
}

}  // namespace

Strings builtin_names() {
  Strings names;
  for (const io::EmbeddedFile& file : embedded_files()) {
    const std::string name(file.name.substr(0, file.name.rfind('.')));
    if (!has(fact_names(), name)) names.push_back(name);
  }
  return names;
}

std::string_view builtin_text(const std::string& name) {
  return io::content_of(embedded_files(), name + ".toml");
}

Policy load(const std::string& name_or_path) {
  if (name_or_path.empty())
    refuse("the policy's name is empty. Choose one of {}", io::join(builtin_names(), ", "));
  return load_chain(name_or_path, "", {});
}

Policy restore(const std::string& builtin_base, const Strings& user_texts) {
  if (!builtin_base.empty() && !has(builtin_names(), builtin_base)) {
    refuse(
        "the artifact was repaired under \"{}\", which this rocwheel does not know. Name a policy with "
        "--policy",
        builtin_base);
  }
  Policy policy = load_chain(builtin_base, "", {});
  for (const std::string& text : user_texts) {
    policy = read_file("recorded-policy", text, [&](const std::string&) { return policy; });
    policy.user_texts.push_back(text);
  }
  return policy;
}

}  // namespace rocwheel::policy

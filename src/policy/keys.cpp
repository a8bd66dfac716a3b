#include "io/error.hpp"
#include "io/path.hpp"
#include "policy/codes.hpp"
#include "policy/releases.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

void add_list(Table& table, std::string_view key, Strings& list) {
  Strings more;
  table.get(key, more);
  append(list, more);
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
  table.get("for_offloading", edge.for_offloading);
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
  table.get("may_be_absent", files.may_be_absent);
  table.get("fixed_path", files.fixed_path);
  table.get("variable", files.variable);
  table.get("library_names_gpus", files.library_names_gpus);
  if (files.fixed_path.empty() != files.variable.empty())
    table.fault("fixed_path", R"("fixed_path" and "variable" go together)");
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
  add_list(table, "can_do_without", library.can_do_without);
  add_list(table, "symbols", library.symbols);
  table.get("only_some_gpus", library.only_some_gpus);
  table.get("path_variable", library.path_variable);
  table.get("seeks", library.seeks);
  table.get("supplier", library.supplier);
  table.with_table("lends", [&](Table& lends) {
    lends.get("beside", library.lends_beside);
    add_list(lends, "libraries", library.lends);
  });
  table.get("also_in_rocm", library.also_in_rocm);
  add_list(table, "headers", library.headers);
  table.get("needs_headers", library.needs_headers);
  table.get("options_variable", library.options_variable);
  table.get("majors", library.majors);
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
  if (const auto at = std::ranges::find(provider.folders, Provider::kPipPackages);
      at != provider.folders.end()) {
    const Strings folders = releases().list_pip_library_folders();
    provider.folders.insert(provider.folders.erase(at), folders.begin(), folders.end());
  }
  table.get("marks", provider.marks);
  table.get("unstable_symbols", provider.unstable_symbols);
  table.get("requires", provider.requirement);
  table.get("pin", provider.pin);
  table.get("import", provider.import);
  table.get_version("since", provider.since);
  table.get("index", provider.index);
  if (table.contains("index")) provider.later_index.clear();
  table.with_table("later", [&](Table& later) {
    later.get("index", provider.later_index);
    later.get_version("since", provider.later_index_since);
  });
  table.get("openmp", provider.openmp);
  table.with_table("early", [&](Table& early) {
    early.get("pin", provider.early_pin);
    early.get_version("before", provider.early_pin_before);
  });
  table.with_table("devices", [&](Table& devices) {
    devices.get("requires", provider.device_requirement);
    devices.get("package", provider.device_package);
    devices.get("needed_by", provider.needs_devices);
    devices.get("gpus", provider.device_gpus);
    for (std::string& gpu : provider.device_gpus) gpu = io::lower(gpu);
    devices.get_version("since", provider.device_since);
  });
  table.for_each_item("holds", [&](Table& item) {
    Provider::Libraries& held = provider.holds.emplace_back();
    item.get("libraries", held.libraries);
    read_condition(item, held.when);
  });
  if (provider.folders.empty())
    table.fault("folders", R"(a provider needs "folders", such as ["torch/lib"])");
  const std::string lines =
      provider.requirement + provider.pin + provider.early_pin + provider.device_requirement;
  if (io::printable(lines) != lines) {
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

void read_variable(Table& variables, const std::string& name, Policy& policy) {
  bool is_valid =
      !name.empty() && std::ranges::all_of(name, [](char c) { return c == '_' || io::is_alphanumeric(c); });
  policy.environment.erase(name);
  policy.plain_environment.erase(name);
  if (variables.holds_table(name)) {
    variables.with_table(name, [&](Table& table) {
      std::string& value = policy.plain_environment[name];
      table.get("value", value);
      is_valid = is_valid && table.contains("value") && !has(value, '\0');
    });
  } else {
    std::string& path = policy.environment[name];
    variables.get(name, path);
    path = io::normal_path(path);
    is_valid = is_valid && io::is_within("", path);
  }
  if (!is_valid) {
    variables.fault(
        name,
        R"(a variable is set to a path inside the wheel, as in ROCM_HOME = "{libs}" or DB = "mypkg/db", )"
        R"(or to a plain value, as in THREADS = { value = "4" })");
  }
}

/// What a policy ships or sets besides libraries.
void read_additions(Table& root, const std::string& folder, Policy& policy) {
  root.get("headers", policy.headers);
  add_list(root, "header_folders", policy.header_folders);
  if (!std::ranges::all_of(policy.header_folders, io::is_plain_name))
    root.fault("header_folders",
               R"("header_folders" must list the names of folders in ROCm's include/, such as "thrust")");
  add_list(root, "exclude_data", policy.excluded_data);
  add_list(root, "back_ends", policy.back_ends);
  Strings entries;
  root.get("add_data", entries);
  for (const std::string& entry : entries) {
    try {
      AddedData& added = policy.added_data.emplace_back(parse_added_data(entry));
      added.source = io::resolve_against(folder, added.source);
    } catch (const Error& error) {
      root.fault("add_data", error.what());
    }
  }
  root.for_each_key("environment", [&](Table& variables, const std::string& name) {
    read_variable(variables, name, policy);
  });
}

/// What only the artifact's maker can know.
void read_statements(Table& root, Policy& policy) {
  add_list(root, "loaded_first", policy.loaded_first);
  add_list(root, "keep_symbols", policy.keep_symbols);
  add_list(root, "required_kernels", policy.required_kernels);
  add_list(root, "optional_kernels", policy.optional_kernels);
  root.for_each_key("imported_by", [&](Table& modules, const std::string& module) {
    std::string& importer = policy.imported_by[module];
    if (!modules.holds_table(module)) modules.get(module, importer);
    const auto is_module = [](const std::string& name) {
      return !name.empty() && io::printable(name) == name && name.find_first_of(" /-*") == std::string::npos;
    };
    if (!is_module(module) || !is_module(importer))
      modules.fault(module,
                    R"(write the module and the one that imports it, as in "mypkg._core" = "mypkg.api")");
  });
}

void check_names(Table& root, const Policy& policy) {
  const Strings codes = list_of(code::kAll, [](const Code& known) { return std::string(known.name); });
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

}  // namespace

void read_policy(Table& root, const std::string& folder, Policy& policy) {
  read_processors(root, processors(), policy.processors);
  read_additions(root, folder, policy);
  read_statements(root, policy);
  root.get("name", policy.name);
  root.get("description", policy.description);
  root.get("local_version", policy.local_version);
  root.get("use_catalogue", policy.use_catalogue);
  root.get("prefer_own_copies", policy.prefer_own_copies);
  root.get("merge_duplicates", policy.merge_duplicates);
  root.get("python_loader", policy.python_loader);
  root.get("shake", policy.shake);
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

}  // namespace rocwheel::policy

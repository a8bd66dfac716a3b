// What the user asked for by name, and the output would not have.

#include "audit/checks.hpp"

namespace rocwheel::audit {
namespace {

bool is_rule_used(const Examination& examination, const policy::Rule& rule, Strings& candidates) {
  bool used = false;
  for (const scan::Node& node : examination.graph.nodes) {
    used = used || examination.policy.covers(rule.pattern, {node.name, node.location.path});
    for (const scan::Edge& edge : node.edges) {
      used = used || examination.policy.covers(rule.pattern, {edge.need.name});
      candidates.push_back(io::contains(rule.pattern, ".") ? edge.need.name
                                                           : policy::stem_of(edge.need.name));
    }
  }
  if (used || rule.action != policy::Action::external) return used;
  // To exclude a library also allows it to be opened at run time.
  const auto is_covered = [&](const std::string& name) {
    return examination.policy.covers(rule.pattern, {name});
  };
  return std::ranges::any_of(examination.graph.nodes, [&](const scan::Node& node) {
    return node.shipped && std::ranges::any_of(node.binary->library_names(), is_covered);
  });
}

void check_library_patterns(const Examination& examination, Findings& findings) {
  for (const policy::Rule& rule : examination.policy.rules) {
    const bool is_included =
        has(examination.policy.include, rule.pattern) && rule.action == policy::Action::vendor;
    if ((!rule.from_flag && !is_included) || rule.pattern == "*") continue;
    const std::string asked = fmt::format("{} {}", rule.from_flag ? rule.origin : "include", rule.pattern);
    const auto ships_it = [&](const scan::Node& node) {
      return node.shipped && examination.policy.covers(rule.pattern, {node.name, node.location.path});
    };
    const auto is_named = [&](const scan::Edge& edge) {
      return examination.policy.covers(rule.pattern, {edge.need.name});
    };
    if (is_included && (std::ranges::any_of(examination.graph.nodes, ships_it) ||
                        std::ranges::any_of(examination.graph.included, is_named)))
      continue;
    if (Strings names; !is_rule_used(examination, rule, names)) {
      findings.push_back(
          {policy::code::kUnusedPattern, rule.pattern,
           fmt::format("{} matches no library{}", asked, io::did_you_mean(rule.pattern, names)),
           "Give a stem, a file name or a glob. rocwheel audit lists the libraries"});
    } else if (is_included) {
      findings.push_back(
          {policy::code::kNotShipped, rule.pattern, asked + " ships nothing",
           "The library was not found, another rule leaves it outside, or it is part of the C library"});
    }
  }
}

void check_member_patterns(const Examination& examination, Findings& findings) {
  const policy::Policy& policy = examination.policy;
  const auto require_match = [&](std::string_view key, const std::string& pattern, const auto& matches) {
    if (std::ranges::any_of(examination.artifact.members, matches, &archive::Member::path)) return;
    findings.push_back({policy::code::kUnusedPattern, pattern,
                        fmt::format("{} in the policy's {} matches nothing in the artifact", pattern, key),
                        "Correct it, or remove it"});
  };
  for (const auto& [key, globs] : {std::pair{"back_ends", policy.back_ends},
                                   {"required_kernels", policy.required_kernels},
                                   {"optional_kernels", policy.optional_kernels}}) {
    for (const std::string& glob : globs) {
      require_match(key, glob, [&](const std::string& path) {
        return io::matches_glob(glob, path) || io::matches_glob(glob, io::file_name(path));
      });
    }
  }
  for (const std::string& pattern : policy.loaded_first)
    require_match("loaded_first", pattern, [&](const std::string& path) {
      return policy::pattern_covers(pattern, io::file_name(path));
    });
  for (const auto& [module, importer] : policy.imported_by) {
    const std::string start = io::replace_all(module, ".", "/");
    require_match("imported_by", module, [&](const std::string& path) {
      return io::matches_glob(start + "[./]*", examination.artifact.installed_path(path));
    });
  }
}

void check_header_requests(const Examination& examination, Findings& findings) {
  const policy::Policy& policy = examination.policy;
  if (!policy.headers.value_or(false) && policy.header_folders.empty()) return;
  Strings paths;
  bool has_compiler = false;
  for (const scan::Node& node : examination.graph.nodes) {
    for (const scan::DataSet& set : node.data) {
      if (!set.is_headers) continue;
      has_compiler = true;
      for (const scan::DataFile& file : set.files) paths.push_back(io::relative_path(set.name, file.path));
    }
  }
  if (!has_compiler) {
    findings.push_back(
        {policy::code::kNotShipped, "headers", "headers were asked for, and none are shipped",
         "They go with a bundled HIP runtime or hiprtc, unless the policy has headers = false"});
    return;
  }
  for (const std::string& folder : policy.header_folders) {
    if (std::ranges::any_of(paths, [&](const std::string& path) { return io::is_within(folder, path); }))
      continue;
    findings.push_back(
        {policy::code::kNotShipped, folder,
         fmt::format("header_folders names {}, which this ROCm's include/ does not have", folder),
         "Install its development package, or correct the name"});
  }
}

}  // namespace

void check_requests(const Examination& examination, Findings& findings) {
  if (examination.question == Question::finished) return;
  check_library_patterns(examination, findings);
  check_member_patterns(examination, findings);
  if (examination.question == Question::repairable) check_header_requests(examination, findings);
}

Findings find_missing_paths(const policy::Policy& policy, const std::map<std::string, std::string>& variables,
                            const Strings& installed) {
  Findings findings;
  for (const auto& [name, place] : variables) {
    const auto is_below = [&, &folder = place](const std::string& path) {
      return io::is_within(folder, path);
    };
    if (std::ranges::any_of(installed, is_below) || policy.silences(policy::code::kMissingPath.name, name))
      continue;
    findings.push_back(
        {policy::code::kMissingPath, name,
         fmt::format("[environment] sets {} to the path {}, which names nothing in the output", name, place),
         fmt::format(R"(Ship it with add_data. For a value that is no path, write {} = {{ value = "..." }})",
                     name)});
  }
  return findings;
}

}  // namespace rocwheel::audit

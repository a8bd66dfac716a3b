#include "io/files.hpp"
#include "io/path.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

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
    read_policy(root, io::parent_of(name), policy);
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
  const std::string path = io::resolve_against(folder, reference);
  if (!io::exists(path)) {
    refuse("\"{}\" is neither a file nor a built-in policy ({}){}", path, io::join(builtin_names(), ", "),
           io::did_you_mean(reference, builtin_names()));
  }
  if (has(above, io::real_path(path))) refuse("{} extends itself. Remove one \"extends\"", path);
  Strings chain = above;
  chain.push_back(io::real_path(path));
  const std::string text = io::open_file(path)->text();
  if (Document(path, text).is_empty())
    refuse("{}: this policy file is empty. Start it with a line such as: extends = \"bundled\"", path);
  Policy policy = read_file(
      path, text, [&](const std::string& base) { return load_chain(base, io::parent_of(path), chain); });
  policy.user_texts.push_back(io::replace_all(std::string(io::without_bom(text)), "\r\n", "\n"));
  return policy;
}

}  // namespace

Strings builtin_names() {
  static const Strings facts = {"catalogue", "platforms", "processors", "releases", "runtime", "windows"};
  Strings names;
  for (const io::EmbeddedFile& file : embedded_files()) {
    const std::string name(file.name.substr(0, file.name.rfind('.')));
    if (!has(facts, name)) names.push_back(name);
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

Policy extend(const Policy& base, const std::string& text) {
  Policy policy = read_file("recorded-policy", text, [&](const std::string&) { return base; });
  policy.user_texts.push_back(text);
  return policy;
}

Policy restore(const std::string& builtin_base, const Strings& user_texts) {
  if (!builtin_base.empty() && !has(builtin_names(), builtin_base)) {
    refuse(
        "the artifact was repaired under \"{}\", which this rocwheel does not know. Name a policy with "
        "--policy",
        builtin_base);
  }
  Policy policy = load_chain(builtin_base, "", {});
  for (const std::string& text : user_texts) policy = extend(policy, text);
  return policy;
}

}  // namespace rocwheel::policy

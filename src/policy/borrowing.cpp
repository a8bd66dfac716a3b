#include "policy/borrowing.hpp"

#include <sstream>

#include "io/path.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {

std::string provider_key(const std::string& distribution) { return "from-" + io::project_name(distribution); }

std::string as_policy_tables(const Borrowing& borrowing) {
  const std::string key = provider_key(borrowing.distribution);
  toml::array folders;
  for (const std::string& folder : borrowing.folders) folders.push_back(folder.empty() ? "." : folder);
  toml::table provider{{"description", borrowing.distribution},
                       {"advice", "Install " + borrowing.distribution},
                       {"folders", folders}};
  if (borrowing.adds_requirement) provider.insert("requires", borrowing.distribution);
  if (!borrowing.import.empty()) provider.insert("import", borrowing.import);
  toml::table rules;
  for (const std::string& name : borrowing.libraries) rules.insert(name, toml::table{{"provider", key}});

  std::ostringstream text;
  text << toml::table{{"providers", toml::table{{key, provider}}}, {"libraries", rules}} << '\n';
  return text.str();
}

Policy borrow(const Policy& base, const Borrowing& borrowing) {
  std::ostringstream heading;
  heading << toml::table{{"format", 1}, {"name", base.name}} << '\n';
  Policy policy = extend(base, heading.str() + as_policy_tables(borrowing));
  Strings& installed_at = policy.providers.at(provider_key(borrowing.distribution)).installed_at;
  for (const std::string& folder : borrowing.folders)
    installed_at.push_back(io::normal_path(io::join_path(borrowing.site, folder)));
  return policy;
}

std::string policy_providing(const Policy& policy, const std::string& library) {
  const Library* known = policy.find_library(library);
  return known != nullptr && has(builtin_names(), known->group) ? known->group : "";
}

}  // namespace rocwheel::policy

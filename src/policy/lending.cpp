#include "lending.hpp"

#include <sstream>

#include "io/project_name.hpp"
#include "requirement.hpp"
#include "rocwheel/io/path.hpp"
#include "table.hpp"

namespace rocwheel::policy {

Policy borrow(const Policy& base, const Loan& loan) {
  const std::string key = "from-" + io::project_name(loan.distribution);
  toml::array folders;
  for (const std::string& folder : loan.folders) folders.push_back(folder.empty() ? "." : folder);
  toml::table provider{
      {"description", loan.distribution}, {"advice", "Install " + loan.distribution}, {"folders", folders}};
  if (loan.adds_requirement) provider.insert("requires", loan.distribution);
  if (!loan.import.empty()) provider.insert("import", loan.import);
  toml::table rules;
  for (const std::string& name : loan.libraries) rules.insert(name, toml::table{{"provider", key}});

  std::ostringstream text;
  text << toml::table{{"format", 1},
                      {"name", base.name},
                      {"providers", toml::table{{key, provider}}},
                      {"libraries", rules}}
       << '\n';
  Policy policy = extend(base, text.str());
  for (const std::string& folder : loan.folders)
    policy.providers.at(key).installed_at.push_back(io::normal_path(io::join_path(loan.site, folder)));
  return policy;
}

std::string policy_lending(const Policy& policy, const std::string& library) {
  const Library* known = policy.find_library(library);
  return known != nullptr && has(builtin_names(), known->group) ? known->group : "";
}

}  // namespace rocwheel::policy

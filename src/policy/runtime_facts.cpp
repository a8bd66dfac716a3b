#include "runtime_facts.hpp"

#include "processors.hpp"
#include "table.hpp"

namespace rocwheel::policy {
namespace {

void read_runtime_facts(Table& root, RuntimeFacts& facts) {
  root.get("integrated", facts.integrated);
  root.get_version("override_keeps_major_since", facts.override_keeps_major_since);
  root.for_each_key("unknown_up_to", [&](Table& table, const std::string& release) {
    table.get(release, facts.unknown_up_to[io::parse_version(release)]);
  });
  root.for_each_key("unknown_since", [&](Table& table, const std::string& release) {
    table.get(release, facts.unknown_since[io::parse_version(release)]);
  });
  root.for_each_key("pci_ids", [&](Table& table, const std::string& processor) {
    table.get(processor, facts.pci_ids[processor]);
  });
  root.for_each_key("module_of", [&](Table& table, const std::string& driver) {
    table.get(driver, facts.module_of[io::parse_version(driver)]);
  });
}

}  // namespace

const RuntimeFacts& runtime_facts() {
  static const RuntimeFacts facts = read_facts("runtime", read_runtime_facts);
  return facts;
}

Strings RuntimeFacts::list_known(io::Version release) const {
  if (release.size() < 2) return {};
  release.resize(2);
  Strings unknown, known;
  for (auto later = unknown_up_to.lower_bound(release); later != unknown_up_to.end(); ++later)
    append(unknown, later->second);
  if (unknown.empty()) return {};
  for (const auto& [since, names] : unknown_since) {
    if (since <= release) append(unknown, names);
  }
  const auto table = processors();
  for (const Processor& processor : *table) {
    if (!has(unknown, processor.name) && !io::contains(processor.name, "-")) known.push_back(processor.name);
  }
  return known;
}

std::string RuntimeFacts::oldest_module_of(const std::string& driver) const {
  const auto later = module_of.upper_bound(io::parse_version(driver));
  return later == module_of.begin() ? "" : std::prev(later)->second;
}

}  // namespace rocwheel::policy

#include "policy/processors.hpp"

#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

Processor& row_of(const std::string& name, const Processors& base, Processors& rows) {
  if (Processor* row = find_by(rows, name, &Processor::name)) return *row;
  const Processor* known = find_by(base, name, &Processor::name);
  return rows.emplace_back(known != nullptr ? *known : Processor{name});
}

Processors with_rows(Processors table, const Processors& added) {
  for (const Processor& row : added) row_of(row.name, {}, table) = row;
  return table;
}

}  // namespace

KnownProcessors::KnownProcessors(const Processors& added) : Scoped(with_rows(processors(), added)) {}

const Processors& processors() {
  static const auto built_in = read_facts<Processors>(
      "processors", [](Table& root, Processors& rows) { read_processors(root, {}, rows); });
  const Processors* known = io::Scoped<Processors>::find();
  return known != nullptr ? *known : built_in;
}

void read_processors(Table& root, const Processors& base, Processors& rows) {
  root.for_each_key("processors", [&](Table& entries, const std::string& key) {
    const std::string name = io::lower(key);
    if (!name.starts_with("gfx") ||
        !std::ranges::all_of(name, [](char c) { return c == '-' || io::is_alphanumeric(c); }))
      entries.fault(key, "a processor's name is \"gfx\" and then letters, digits and hyphens");
    Processor& processor = row_of(name, base, rows);
    entries.with_table(key, [&](Table& table) {
      table.get("machine", processor.machine);
      table.get("generic", processor.generic);
      table.get("sramecc", processor.has_ecc);
      table.get("family", processor.family);
    });
    processor.generic = io::lower(processor.generic);
    processor.family = io::lower(processor.family);
  });
}

}  // namespace rocwheel::policy

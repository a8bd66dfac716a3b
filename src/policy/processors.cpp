#include "processors.hpp"

#include <mutex>

#include "table.hpp"

namespace rocwheel::policy {
namespace {

void read_processors(Table& root, Processors& all) {
  root.for_each_key("processors", [&](Table& entries, const std::string& key) {
    const std::string name = io::lower(key);
    if (!name.starts_with("gfx") ||
        !std::ranges::all_of(name, [](char c) { return c == '-' || io::is_alphanumeric(c); }))
      entries.fault(key, "a processor's name is \"gfx\" and then letters, digits and hyphens");
    const auto known = std::ranges::find(all, name, &Processor::name);
    Processor& processor = known != all.end() ? *known : all.emplace_back(Processor{name});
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

struct SharedTable {
  std::mutex mutex;
  std::shared_ptr<const Processors> rows =
      std::make_shared<Processors>(read_facts("processors", read_processors));
};

SharedTable& shared_table() {
  static SharedTable table;
  return table;
}

}  // namespace

std::shared_ptr<const Processors> processors() {
  const std::scoped_lock lock(shared_table().mutex);
  return shared_table().rows;
}

void learn_processors(Table& root) {
  Processors rows = *processors();
  read_processors(root, rows);
  const std::scoped_lock lock(shared_table().mutex);
  shared_table().rows = std::make_shared<Processors>(std::move(rows));
}

}  // namespace rocwheel::policy

#include "policy/shaking.hpp"

#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

void read_conventions(Table& table, ShakingFacts::Conventions& conventions) {
  table.get("opens_unit", conventions.opens_unit);
  table.get("adds_member", conventions.adds_member);
  table.get("record_section", conventions.record_section);
  table.get("record_size", conventions.record_size);
  table.get("payload_section", conventions.payload_section);
  table.get("pure", conventions.pure);
  table.get("harmless", conventions.harmless);
  table.get("opens_library", conventions.opens_library);
  table.get("finds_symbol", conventions.finds_symbol);
  table.get("foreign_sections", conventions.foreign_sections);
}

void read_typed_data(Table& table, ShakingFacts::TypedData& data) {
  table.get("files", data.files);
  table.get("entry_points", data.entry_points);
  table.get("any_type", data.any_type);
  table.get("neutral", data.neutral);
  table.for_each_item("types", [&](Table& item) {
    ShakingFacts::TypedData::Type& type = data.types.emplace_back();
    item.get("files", type.files);
    item.get("entry_points", type.entry_points);
  });
}

void read_shaking_rule(Table& table, ShakingFacts::Rule& rule) {
  table.get("libraries", rule.libraries);
  table.get("only_through", rule.only_through);
  table.get_version("since", rule.when.since);
  table.get_version("before", rule.when.before);
  table.get("inert", rule.inert);
  table.get("skipped", rule.skipped);
  table.get("not_skipped", rule.not_skipped);
  table.get("never_called", rule.never_called);
  table.get("private_exports", rule.private_exports);
  table.get("idle_strings", rule.idle_strings);
  table.for_each_item("blobs", [&](Table& item) {
    ShakingFacts::Blob& blob = rule.blobs.emplace_back();
    item.get("function", blob.function);
    item.get("magic", blob.magic);
  });
  table.with_table("typed_data", [&](Table& data) { read_typed_data(data, rule.typed_data); });
}

}  // namespace

ShakingFacts read_shaking_facts(std::string_view text) {
  ShakingFacts facts;
  Document("shaking", text).read([&](Table& root) {
    root.check_format();
    root.get("inert", facts.inert);
    root.get("private", facts.private_libraries);
    root.get("used_by_libc", facts.used_by_libc);
    root.get("private_to", facts.private_to);
    root.with_table("conventions", [&](Table& table) { read_conventions(table, facts.conventions); });
    root.for_each_key("checked",
                      [&](Table& table, const std::string& stem) { table.get(stem, facts.checked[stem]); });
    root.for_each_item("rules", [&](Table& table) { read_shaking_rule(table, facts.rules.emplace_back()); });
  });
  return facts;
}

}  // namespace rocwheel::policy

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
  table.get("map_size", conventions.map_size);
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

void read_exceptions(Table& table, ShakingFacts::Exceptions& exceptions) {
  table.get("inert", exceptions.is_inert);
  table.get("passive", exceptions.is_passive);
  table.get("idle_strings", exceptions.has_idle_strings);
  table.get("plain_vtables", exceptions.has_plain_vtables);
  table.get("lazy_maps", exceptions.has_lazy_maps);
  table.get("private_exports", exceptions.private_exports);
  table.get("skipped", exceptions.skipped);
  table.get("not_skipped", exceptions.not_skipped);
  table.get("never_called", exceptions.never_called);
  table.for_each_item("blobs", [&](Table& item) {
    ShakingFacts::Blob& blob = exceptions.blobs.emplace_back();
    item.get("function", blob.function);
    item.get("magic", blob.magic);
  });
}

void read_shaking_rule(Table& table, ShakingFacts::Rule& rule) {
  table.get("name", rule.name);
  table.get("libraries", rule.libraries);
  table.get("if_private", rule.needs_private_use);
  table.get("releases", rule.releases);
  table.get("build", rule.build);
  read_exceptions(table, rule.exceptions);
  table.with_table("typed_data", [&](Table& data) { read_typed_data(data, rule.typed_data); });
}

void read_shaking(Table& root, ShakingFacts& facts) {
  root.get("also_shaken", facts.also_shaken);
  root.get("private", facts.private_libraries);
  root.get("private_to", facts.private_to);
  root.with_table("conventions", [&](Table& table) { read_conventions(table, facts.conventions); });
  root.get("checked", facts.checked);
  root.for_each_item("rules", [&](Table& table) { read_shaking_rule(table, facts.rules.emplace_back()); });
}

}  // namespace

ShakingFacts read_shaking_facts(std::string_view text) { return read_facts("shaking", text, read_shaking); }

}  // namespace rocwheel::policy

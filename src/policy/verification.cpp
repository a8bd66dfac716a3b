#include "policy/verification.hpp"

#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

void read_per_gpu(Table& parent, std::string_view key, VerificationFacts::PerGpu& values) {
  parent.for_each_key(
      key, [&](Table& table, const std::string& gpu) { table.get(gpu, values.emplace_back(gpu, 0).second); });
}

void read_verification(Table& root, VerificationFacts& facts) {
  root.get("usual_gpu", facts.usual_gpu);
  root.get("steering", facts.steering);
  root.get("logging", facts.logging);
  root.get("gpu_choice", facts.gpu_choice);
  root.get("caches", facts.caches);
  root.get("gpu_notes", facts.gpu_notes);
  root.get("headers", facts.headers);
  root.get("toolchain", facts.toolchain);
  root.get("optional", facts.optional);
  root.get("system_files", facts.system_files);
  root.with_table("emulator", [&](Table& table) {
    table.get("library", facts.emulator.library);
    table.get("configurations", facts.emulator.configurations);
    table.get("pip_folders", facts.emulator.pip_folders);
    table.get("advice", facts.emulator.advice);
    table.get("variables", facts.emulator.variables);
  });
  root.with_table("virtual_gpu", [&](Table& table) {
    table.get("variables", facts.virtual_gpu.variables);
    read_per_gpu(table, "compute_units", facts.virtual_gpu.compute_units);
    read_per_gpu(table, "family", facts.virtual_gpu.family);
    read_per_gpu(table, "lds_kib", facts.virtual_gpu.lds_kib);
  });
}

}  // namespace

VerificationFacts read_verification_facts(std::string_view text) {
  return read_facts("verification", text, read_verification);
}

}  // namespace rocwheel::policy

// What the tools before us have left in a binary, and that works only where it was built.

#include "audit/checks.hpp"
#include "formats/elf/demands.hpp"

namespace rocwheel::audit {
namespace {

namespace code = policy::code;

void check_earlier_repair(const Examination& examination, Findings& findings) {
  if (examination.question != Question::repairable || !examination.artifact.wheel) return;
  Strings members;
  for (const scan::Node& node : examination.graph.nodes) {
    const policy::Library* library = node.decision.library;
    const bool needs_our_repair =
        library != nullptr && (library->is_rocm() || library->role == policy::role::kMpi);
    if (node.is_own() && needs_our_repair && policy::has_hash(node.name)) members.push_back(node.member);
  }
  if (members.empty()) return;
  findings.push_back(
      {code::kAlreadyRepaired, members[0],
       fmt::format(
           "another tool has repaired this wheel, and has bundled libraries under new names and without "
           "what they open at run time: {}",
           io::abridge(members, 3)),
       "Give rocwheel the wheel as it was built. Build with maturin's --auditwheel skip, and run rocwheel in "
       "place of auditwheel or delvewheel"});
}

void check_needed_paths(const Examination& examination, const scan::Node& node, Findings& findings) {
  Strings paths = node.binary->stray_version_needs;
  for (const scan::Need& need : node.binary->needs) {
    if (scan::is_build_path(need.name) && !need.optional) paths.push_back(need.name);
  }
  if (!scan::find_standard_loader(examination.graph, examination.policy, *node.binary).empty())
    paths.push_back(node.binary->interpreter);
  if (paths.empty()) return;
  findings.push_back({examination.question == Question::finished ? code::kAbsolutePath : code::kBuildPath,
                      node.member,
                      fmt::format("{} does not load without these paths of the build machine: {}",
                                  node.member, io::abridge(paths, 3)),
                      "rocwheel repair puts names and the standard loader in their place"});
}

void check_stack(const Examination& examination, const scan::Node& node, Findings& findings) {
  constexpr std::string_view kMendTrampolines =
      "Pass no nested function or internal procedure as an argument, or compile with GCC 14's "
      "-ftrampoline-impl=heap";
  const bool is_needless = node.decision.library != nullptr && node.decision.library->needless_execstack;
  const bool will_be_cleared = node.decision.clear_execstack && examination.question == Question::repairable;
  const elf::Trampolines trampolines =
      is_needless ? elf::Trampolines::none : elf::find_trampolines(elf::File(node.binary->source));
  if (will_be_cleared && trampolines == elf::Trampolines::some) {
    findings.push_back(
        {code::kNeededExecstack, node.label(),
         node.label() + " runs trampolines on the stack, and would crash if that were not executable",
         fmt::format("{}. Or leave the stack as it is", kMendTrampolines)});
  }
  if (will_be_cleared) return;
  std::string fix(kMendTrampolines);
  if (trampolines == elf::Trampolines::unknown) {
    fix =
        "If an assembly file lacks its .note.GNU-stack section, add that. Otherwise the code may have "
        "trampolines. " +
        fix;
  } else if (trampolines == elf::Trampolines::none) {
    fix = node.decision.clear_execstack
              ? "rocwheel repair clears the flag"
              : "It has no trampolines. Link it with -z noexecstack, or repair with --clear-execstack";
  }
  findings.push_back({code::kExecutableStack, node.label(),
                      node.label() + " asks for an executable stack, which glibc 2.41 refuses at dlopen",
                      fix});
}

/// A library that a repair has bundled chooses only among its own code.
bool is_projects_own(const Examination& examination, const scan::Node& node) {
  return node.is_own() && node.binary->format == scan::Format::elf && !policy::has_hash(node.name) &&
         (!node.module.empty() || examination.policy.find_library(node.name) == nullptr);
}

/// A script may choose among several builds.
bool may_ask_cpu(const archive::Member& member) {
  if (!io::matches_any({"*.py", "*.sh"}, member.path) || member.content->size() > io::kMiB) return false;
  const std::string text = io::lower(member.content->text());
  return io::contains(text, "avx512") || io::contains(text, "amx_") || io::contains(text, "cpu_features");
}

void check_cpu(const Examination& examination, Findings& findings) {
  constexpr std::uint64_t kReadWhole = 2 * io::kMiB;  // Of all the files together, to keep the cost small.
  const std::vector<scan::Node>& nodes = examination.graph.nodes;
  const auto own = examination.graph.ids_where(std::bind_front(is_projects_own, std::cref(examination)));
  Findings found;
  for (const scan::NodeId id : own) {
    const scan::Node& node = nodes[id];
    if (examination.policy.silences(code::kBuiltForOneCpu.name, node.member)) continue;
    // The loader itself asks the CPU for these.
    if (node.binary->isa_level >= 4 || io::contains(node.member, "glibc-hwcaps/")) continue;
    const elf::File file(node.binary->source);
    const std::optional<elf::RareInstruction> rare =
        elf::find_rare_instruction(file, kReadWhole / own.size());
    if (!rare) continue;
    if (elf::asks_cpu(file)) return;
    found.push_back(
        {code::kBuiltForOneCpu,
         node.member,
         fmt::format("{} uses {}, and nothing in the artifact asks the CPU first. It dies with SIGILL on "
                     "a CPU without that",
                     node.member, rare->extension),
         "Build without -march=native: name a level such as -march=x86-64-v3. For llama.cpp, set "
         "GGML_NATIVE=OFF",
         {fmt::format("one such instruction is at {:#x} in {}", rare->address, node.member)}});
  }
  const auto asks = [&](scan::NodeId id) { return elf::asks_cpu(elf::File(nodes[id].binary->source)); };
  if (found.empty() || std::ranges::any_of(own, asks) ||
      std::ranges::any_of(examination.artifact.members, may_ask_cpu))
    return;
  append(findings, found);
}

}  // namespace

void check_build(const Examination& examination, Findings& findings) {
  if (examination.policy.use_catalogue) check_earlier_repair(examination, findings);
  for (const scan::Node& node : examination.graph.nodes) {
    if (!node.shipped || examination.graph.is_left_alone(node)) continue;
    if (node.is_own()) check_needed_paths(examination, node, findings);
    if (node.binary->executable_stack) check_stack(examination, node, findings);
  }
  check_cpu(examination, findings);
}

}  // namespace rocwheel::audit

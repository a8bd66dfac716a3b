// What a plan says, for the summary of an output.

#include "audit/targets.hpp"
#include "io/log.hpp"
#include "repair/outputs.hpp"

namespace rocwheel::repair {
namespace {

/// Each entry of --gfx as it was typed if the code serves all that it stands for, and else the part that it
/// does.
Strings name_served(const scan::Graph& graph, const Strings& entries) {
  const std::optional<gpu::Targets> common = audit::common_gpus(audit::list_coverage(graph));
  if (!common) return {};
  Strings names;
  for (const gpu::Choice& choice : gpu::parse_choices(io::join(entries, ","))) {
    const gpu::Targets served = audit::list_served(choice, *common);
    if (served == choice.gpus) {
      names.push_back(choice.name);
    } else {
      append(names, gpu::ids_of(served));
    }
  }
  return names;
}

Strings list_lacks(const scan::Graph& graph, const Strings& entries) {
  gpu::Choices choices = gpu::parse_choices(io::join(entries, ","));
  for (const gpu::Target& gpu : audit::common_gpus(audit::list_coverage(graph)).value_or(gpu::Targets{})) {
    if (entries.empty()) choices.push_back({gpu.id(), {gpu}});
  }
  Strings lacks;
  for (const scan::Node& node : graph.nodes) {
    if (!node.shipped) continue;
    const Strings gpus = gpu::names_of(list_where(choices, [&](const gpu::Choice& choice) {
      return std::ranges::all_of(choice.gpus, std::bind_front(audit::does_without, std::cref(node)));
    }));
    if (!gpus.empty()) lacks.push_back(fmt::format("{} on {}", node.name, io::join(gpus, " ")));
  }
  return lacks;
}

std::string describe_raised_tag(const scan::Graph& graph) {
  const scan::Compatibility whole = scan::assess(graph), own = scan::assess_own(graph);
  if (whole.tag.version <= own.tag.version || own.tag.version.empty() || whole.reason().empty()) return "";
  return fmt::format("{}, though your own files allow {}: {}", whole.tag.text(), own.tag.text(),
                     whole.reason());
}

void describe_change(const plan::Change& change, Strings& steps) {
  if (!change.soname.empty()) steps.push_back("    SONAME " + change.soname);
  for (const auto& [from, to] : change.renamed)
    steps.push_back(fmt::format("    needs {} in place of {}", to, from));
  for (const std::string& name : change.dropped) steps.push_back("    no longer needs " + name);
  for (const std::string& name : change.added) steps.push_back("    also needs " + name);
  if (!change.renamed_imports.empty()) steps.emplace_back("    finds its own files through that shim");
  if (change.search_path) {
    steps.push_back(change.search_path->empty()
                        ? "    no search path"
                        : fmt::format("    {} {}", change.as_runpath ? "RUNPATH" : "RPATH",
                                      io::join(*change.search_path, ":")));
  }
  if (!change.interpreter.empty()) steps.push_back("    loader " + change.interpreter);
  if (change.clear_execstack) steps.emplace_back("    no executable stack");
  if (change.clear_load_flags) steps.emplace_back("    no DependentLoadFlags");
}

Strings describe_steps(const scan::Graph& graph, const plan::Plan& plan) {
  Strings steps;
  for (const plan::Binary& binary : plan.binaries) {
    const scan::Node& node = graph.nodes[binary.node];
    const bool is_untouched =
        binary.change == plan::Change{} && binary.copies.empty() && !binary.stripped && !binary.pruned_size;
    if (node.is_own() && is_untouched) continue;
    steps.push_back(node.is_own()
                        ? fmt::format("edit {}  [in the artifact]", binary.path)
                        : fmt::format("vendor {} as {}  [{}; naming {}]", node.location.path, binary.path,
                                      node.decision.rule, to_string(node.decision.naming)));
    if (binary.stripped) steps.emplace_back("    strip");
    if (binary.shaken) steps.emplace_back("    drop what is not reachable  [--shake]");
    if (binary.pruned_size)
      steps.push_back(fmt::format("    prune from {} to {}  [--gfx]",
                                  io::format_size(node.binary->source->size()),
                                  io::format_size(*binary.pruned_size)));
    describe_change(binary.change, steps);
    for (const std::string& copy : binary.copies)
      steps.push_back("    also as " + copy + ", beside a program");
  }
  for (const plan::Forwarder& forwarder : plan.forwarders)
    steps.push_back(
        fmt::format("forward {} to {}  [{}]", forwarder.path, forwarder.target, forwarder.reason));
  for (const plan::Data& data : plan.data)
    steps.push_back(
        fmt::format("copy {}  [{}]", data.path,
                    data.owner ? "data of " + graph.nodes[*data.owner].name : "added from " + data.source));
  for (const plan::Loader::Variable& variable : plan.loader.variables)
    steps.push_back(
        fmt::format("set {} to {}  [at {}]", variable.name, variable.value, plan.wheel ? "import" : "start"));
  for (const auto& [extra, lines] : plan.extras)
    steps.push_back(fmt::format("offer the extra {}: {}", extra, io::join(lines, ", ")));
  for (const std::string& member : plan.dropped_members)
    steps.push_back(fmt::format("drop {}  [--gfx]", member));
  for (const plan::Launcher& launcher : plan.launchers)
    steps.push_back(
        fmt::format("launch {} from {}  [a script needs the libraries]", launcher.program, launcher.path));
  for (const std::string& member : plan.loader.packages)
    steps.push_back(fmt::format("import {} in {}  [python_loader]", plan.loader.module, member));
  for (const std::string& member : plan.loader.shims)
    steps.push_back(fmt::format("import {} ahead of {}  [python_loader]", plan.loader.module, member));
  for (const std::string& requirement : plan.requirements)
    steps.push_back(fmt::format("require {}  [provider]", requirement));
  for (const plan::External& library : plan.externals)
    steps.push_back(fmt::format("leave {} outside  [{}]", library.name, library.decision.rule));
  return steps;
}

/// The newest version of glibc's symbols that a shipped file uses; "" if none does.
std::string find_glibc(const scan::Graph& graph) {
  constexpr std::string_view kPrefix = "GLIBC_";
  io::Version newest;
  for (const auto& [library, versions] : scan::assess(graph).versions) {
    for (const std::string& version : versions) {
      if (version.starts_with(kPrefix))
        newest = std::max(newest, io::parse_version(version.substr(kPrefix.size())));
    }
  }
  return io::format_version(newest);
}

}  // namespace

api::Output start_summary(const RepairInput& input, const std::string& file, const Strings& gpus) {
  return {.input = input.artifact().path,
          .output = io::join_path(input.output_folder(), file),
          .policy = input.policy->name,
          .gpus = gpus};
}

void describe(const scan::Graph& graph, const plan::Plan& plan, const archive::Ledger& ledger,
              api::Output& summary) {
  const auto note_runtime = [&](const std::string& name, const policy::Decision& decision) {
    if (decision.cause == policy::Cause::windows_runtime)
      summary.windows_runtimes.push_back(fmt::format("{} ({})", name, decision.rule));
  };
  summary.release = graph.release;
  summary.is_for_windows = graph.is_windows();
  summary.served = name_served(graph, summary.gpus);
  summary.requirements = plan.requirements;
  summary.steps = describe_steps(graph, plan);
  for (const plan::Binary& binary : plan.binaries) {
    const scan::Node& node = graph.nodes[binary.node];
    const std::uint64_t size = node.binary->source->size();
    if (binary.pruned_size) {
      ++summary.pruned.binaries;
      summary.pruned.before += size;
      summary.pruned.after += *binary.pruned_size;
    }
    if (node.is_own()) continue;
    const archive::Written written = ledger.contains(binary.path)
                                         ? ledger.at(binary.path)
                                         : archive::Written{"", binary.pruned_size.value_or(size)};
    summary.vendored.push_back({node.name, binary.path, node.location.path, node.decision.rule, written.size,
                                node.decision.is_rocm(), written.from_cache});
    note_runtime(node.name, node.decision);
  }
  for (const auto& [name, decision] : plan.externals) {
    const bool is_hosts = decision.cause == policy::Cause::host_driver && decision.library != nullptr;
    summary.externals.push_back(
        {name, decision.rule, decision.action, is_hosts ? decision.library->supplier : ""});
    note_runtime(name, decision);
  }
  summary.data_files = plan.data.size();
  for (const plan::Data& data : plan.data) summary.data_size += data.file->content->size();
}

api::Output summarise_main(const RepairInput& input, const plan::Plan& plan) {
  for (const std::string& warning : plan.warnings)
    io::log_warning(io::printable(input.artifact().path + ": " + warning));
  for (const std::string& note : plan.notes) io::log_note(io::printable(note));
  api::Output summary = start_summary(input, plan.output_name, input.manifest.gpus);
  describe(input.graph, plan, {}, summary);
  summary.savings = input.savings;
  summary.lacks = list_lacks(input.graph, summary.gpus);
  if (plan.wheel && input.options.update_tags && input.options.platform.empty())
    summary.raised_tag = describe_raised_tag(input.graph);
  if (!plan.wheel) summary.glibc = find_glibc(input.graph);
  return summary;
}

}  // namespace rocwheel::repair

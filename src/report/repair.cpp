#include "rocwheel/report/repair.hpp"

#include "downloads.hpp"
#include "rocwheel/io/path.hpp"
#include "savings.hpp"

namespace rocwheel::report {
namespace {

/// Each entry of --gfx as it was typed if the code serves all that it stands for, and else the part that it
/// does.
Strings list_served(const scan::Graph& graph, const Strings& entries) {
  const std::optional<gpu::Targets> common = audit::common_gpus(audit::list_coverage(graph));
  Strings names;
  for (const gpu::Choice& choice : common ? gpu::parse_choices(io::join(entries, ",")) : gpu::Choices{}) {
    gpu::Targets served;
    for (const gpu::Target& gpu : choice.gpus) {
      for (const gpu::Target& code : *common) {
        if (!gpu::serves(code, gpu)) continue;
        add_once(served, gpu::Target{gpu.processor, gpu.sramecc != 0 ? gpu.sramecc : code.sramecc,
                                     gpu.xnack != 0 ? gpu.xnack : code.xnack});
      }
    }
    append(names, served == choice.gpus ? Strings{choice.name} : gpu::ids_of(served));
  }
  return names;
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
                    data.reason.empty() ? "data of " + graph.nodes[data.owner].name : data.reason));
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

Json checks_to_json(const std::vector<Check>& checks) {
  Json list = Json::array();
  for (const Check& check : checks)
    list.push_back({{"name", check.name},
                    {"status", check.status},
                    {"detail", check.detail},
                    {"emulated", check.emulated}});
  return list;
}

std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 6> kNames = {"whole",  "main", "runtime",
                                                      "device", "part", "selector"};
  return kNames.at(static_cast<std::size_t>(role));
}

/// What a runtime wheel, a device wheel or a part holds, in a few words.
std::string describe_companion(const Repair& repair) {
  if (repair.role == Role::selector)
    return "one more name to register, and a file to upload that *.whl does not match";
  std::vector<Repair::Vendored> largest = repair.vendored;
  std::ranges::stable_sort(largest, std::greater{}, &Repair::Vendored::size);
  Strings names, phrases;
  for (const Repair::Vendored& library : largest) names.push_back(library.name);
  if (!names.empty()) phrases.push_back(io::abridge(names, 2));
  if (repair.data_files != 0) phrases.push_back(io::count_of(repair.data_files, "data file"));
  return phrases.empty() ? repair.role == Role::part ? "files that did not fit in the first part" : "no files"
                         : io::join(phrases, "; ");
}

Rows summarise(const Repair& repair) {
  Rows rows;
  std::vector<Repair::Vendored> largest = repair.vendored;
  std::ranges::stable_sort(largest, std::greater{}, &Repair::Vendored::size);
  Strings vendored, outside, runtimes;
  std::uint64_t size = 0;
  const auto note_runtime = [&](const std::string& name, const std::string& rule, policy::Cause cause) {
    if (cause == policy::Cause::windows_runtime) runtimes.push_back(fmt::format("{} ({})", name, rule));
  };
  for (const Repair::Vendored& library : largest) {
    vendored.push_back(library.name);
    size += library.size;
    note_runtime(library.name, library.rule, library.cause);
  }
  std::size_t system = 0;
  for (const plan::External& library : repair.externals) {
    if (library.decision.action == policy::Action::system) {
      ++system;
    } else {
      outside.push_back(library.name);
    }
    note_runtime(library.name, library.decision.rule, library.decision.cause);
  }
  if (system != 0) outside.push_back(io::count_of(system, "system library", "system libraries"));
  const char* none = repair.role == Role::main ? "nothing in this file of the set" : "nothing";
  rows.push_back(
      {"Vendored", vendored.empty()
                       ? none
                       : fmt::format("{}, {}: {}", io::count_of(vendored.size(), "library", "libraries"),
                                     io::format_size(size), io::abridge(vendored, 4))});
  if (repair.data_files != 0)
    rows.push_back({"Data", fmt::format("{}, {}", io::count_of(repair.data_files, "file"),
                                        io::format_size(repair.data_size))});
  rows.push_back({"Outside", outside.empty() ? "nothing" : io::abridge(outside, 8)});
  for (const std::string& runtime : runtimes) rows.push_back({"Runtime", runtime});
  if (!repair.requirements.empty()) rows.push_back({"Requires", io::join(repair.requirements, ", ")});
  if (!repair.glibc.empty()) rows.push_back({"glibc", repair.glibc + " or later"});
  if (!repair.release.empty()) rows.push_back({"ROCm", describe_release(repair.release)});
  if (!repair.gpus.empty())
    rows.push_back({"GPUs", io::join(repair.served.empty() ? repair.gpus : repair.served, " ")});
  if (repair.pruned.binaries != 0) {
    rows.push_back(
        {"Pruned",
         fmt::format("{}, from {} to {}", io::count_of(repair.pruned.binaries, "binary", "binaries"),
                     io::format_size(repair.pruned.before), io::format_size(repair.pruned.after))});
  }
  if (!repair.savings.empty()) rows.push_back({"Shaken", describe_total(repair.savings)});
  for (const std::string& line : io::words(as_columns(saving_rows(repair.savings)), "\n"))
    rows.push_back({"", std::string(io::trim(line))});
  append(rows, download_rows(repair.downloads));
  if (!repair.projects.empty()) {
    rows.push_back({"Register", io::join(repair.projects, " ")});
    rows.push_back({"", "before you publish this wheel, or a stranger could take these names"});
  }
  return rows;
}

}  // namespace

void describe(const scan::Graph& graph, const plan::Plan& plan, const archive::Ledger& ledger,
              Repair& repair) {
  repair.release = graph.release;
  repair.served = list_served(graph, repair.gpus);
  repair.externals = plan.externals;
  repair.requirements = plan.requirements;
  repair.steps = describe_steps(graph, plan);
  for (const plan::Binary& binary : plan.binaries) {
    const scan::Node& node = graph.nodes[binary.node];
    const std::uint64_t size = node.binary->source->size();
    if (binary.pruned_size) {
      ++repair.pruned.binaries;
      repair.pruned.before += size;
      repair.pruned.after += *binary.pruned_size;
    }
    if (node.is_own()) continue;
    const archive::Written written = ledger.contains(binary.path)
                                         ? ledger.at(binary.path)
                                         : archive::Written{"", binary.pruned_size.value_or(size)};
    repair.vendored.push_back({.name = node.name,
                               .path = binary.path,
                               .origin = node.location.path,
                               .rule = node.decision.rule,
                               .size = written.size,
                               .original_size = size,
                               .is_rocm = node.decision.is_rocm(),
                               .from_cache = written.from_cache,
                               .cause = node.decision.cause});
  }
  repair.data_files = plan.data.size();
  for (const plan::Data& data : plan.data) repair.data_size += data.file->content->size();
}

std::string plan_as_text(const Repair& repair) {
  std::string text =
      io::printable(fmt::format("{} -> {}  [policy {}]", repair.input, repair.output, repair.policy)) + "\n";
  for (const std::string& step : repair.note.empty() ? repair.steps : Strings{repair.note})
    text += "  " + io::printable(step) + "\n";
  return text;
}

std::string dry_run_as_text(const Repair& repair, bool every_step) {
  constexpr std::size_t kMostSteps = 14;
  Repair shown = repair;
  if (!every_step && shown.steps.size() > kMostSteps)
    shown.steps = {fmt::format("-v shows the plan's {} lines", repair.steps.size())};
  Rows rows = repair.note.empty() ? summarise(repair) : Rows{};
  if (repair.is_companion()) rows = {{"Holds", describe_companion(repair)}};
  rows.push_back({"Size", "about " + io::format_size(repair.size)});
  return plan_as_text(shown) + as_columns(rows);
}

std::string repair_as_text(const Repair& repair, bool colour) {
  if (repair.is_companion()) {
    return paint(io::printable(repair.output), Colour::bold, colour) +
           io::printable(fmt::format("  {}: {}", io::format_size(repair.size), describe_companion(repair))) +
           "\n";
  }
  std::string text =
      paint(io::printable(repair.output), Colour::bold, colour) +
      io::printable(fmt::format("  {}, policy {}", io::format_size(repair.size), repair.policy)) + "\n";
  text += repair.note.empty() ? as_columns(summarise(repair)) : "  " + repair.note + "\n";
  if (!repair.note.empty() && !repair.gpus.empty())
    text += as_columns({{"GPUs", io::join(repair.gpus, " ")}});
  std::vector<Check> asked = repair.checks;
  std::erase_if(asked, [](const Check& check) { return !check.listed; });
  return text + checks_as_text(asked, colour);
}

std::string repairs_as_json(const std::vector<Repair>& repairs, bool dry_run) {
  Json list = Json::array();
  for (const Repair& repair : repairs) {
    Json vendored = Json::array(), externals = Json::array();
    for (const Repair::Vendored& library : repair.vendored) {
      vendored.push_back({{"name", library.name},
                          {"path", library.path},
                          {"origin", library.origin},
                          {"rule", library.rule},
                          {"rocm", library.is_rocm},
                          {"size", library.size},
                          {"cached", library.from_cache}});
    }
    for (const plan::External& library : repair.externals) {
      externals.push_back({{"name", library.name},
                           {"action", to_string(library.decision.action)},
                           {"rule", library.decision.rule}});
    }
    list.push_back({{"input", repair.input},
                    {"output", repair.output},
                    {"policy", repair.policy},
                    {"changed", repair.note.empty()},
                    {"size", repair.size},
                    {"rocm", or_null(io::format_version(repair.release))},
                    {"glibc", or_null(repair.glibc)},
                    {"vendored", vendored},
                    {"external", externals},
                    {"plan", repair.steps},
                    {"checks", checks_to_json(repair.checks)},
                    {"role", name_of(repair.role)},
                    {"downloads", downloads_as_json(repair.downloads)},
                    {"projects", repair.projects},
                    {"savings", savings_as_json(repair.savings)}});
  }
  return dump({{"dry_run", dry_run}, {"outputs", list}});
}

std::string checks_as_text(const std::vector<Check>& checks, bool colour) {
  // A check that was added to the list's end runs ahead of launch.
  std::vector<Check> in_order = checks;
  std::ranges::stable_partition(
      in_order, [](const Check& check) { return check.name != "launch" && check.name != "run"; });
  const std::map<std::string, Colour> shades = {{"passed", Colour::green}, {"failed", Colour::red}};
  constexpr std::size_t kShortReason = 60;
  std::string text, previous;
  for (const Check& check : in_order) {
    const bool repeats = std::exchange(previous, check.detail) == check.detail && check.status == "skipped";
    const std::string detail = repeats && check.detail.size() > kShortReason
                                   ? "for the same reason"
                                   : io::printable_lines(check.detail);
    const Colour shade = shades.contains(check.status) ? shades.at(check.status) : Colour::yellow;
    text +=
        fmt::format("  {:8}  {}  {}\n", check.name, paint(fmt::format("{:7}", check.status), shade, colour),
                    io::replace_all(detail, "\n", "\n" + std::string(21, ' ')));
  }
  return text;
}

std::string checks_as_json(const std::vector<Verdict>& verdicts, bool ok) {
  Json list = Json::array(), downloads = Json::array();
  for (const Verdict& verdict : verdicts) {
    for (Json download : downloads_as_json(verdict.downloads)) {
      download["artifact"] = verdict.artifact;
      downloads.push_back(std::move(download));
    }
    for (Json check : checks_to_json(verdict.checks)) {
      check["artifact"] = verdict.artifact;
      list.push_back(std::move(check));
    }
  }
  return dump({{"ok", ok}, {"checks", list}, {"downloads", downloads}});
}

std::string failure_as_json(const Error& error, const audit::Findings& findings,
                            const std::vector<Check>& checks) {
  return dump({{"ok", false},
               {"error", {{"message", error.what()}, {"exit_code", static_cast<int>(error.failure())}}},
               {"findings", findings_as_json(findings)},
               {"checks", checks_to_json(checks)}});
}

std::string cache_as_json(const archive::Cache& cache) {
  const archive::Cache::Usage usage = cache.usage();
  return dump({{"folder", cache.folder()},
               {"entries", usage.entries},
               {"size", usage.bytes},
               {"capacity", cache.capacity()}});
}

}  // namespace rocwheel::report

#include "rocwheel/report/audit.hpp"

#include "commands.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/parallel.hpp"

namespace rocwheel::cli {
namespace {

using Estimates = std::vector<std::pair<std::string, std::optional<std::uint64_t>>>;

/// The files that a repair would add; nothing if one of them is not on this machine.
std::optional<std::vector<io::SourcePtr>> list_additions(const scan::Graph& graph) {
  bool complete = true;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    complete = complete && (edge.target || !edge.required || edge.decision.action != policy::Action::vendor);
  });
  std::vector<io::SourcePtr> files;
  for (const scan::Node& node : graph.nodes) {
    if (!node.is_vendored()) continue;
    files.push_back(node.binary->source);
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& file : set.files) files.push_back(file.content);
    }
  }
  return complete ? std::optional(files) : std::nullopt;
}

Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const Arguments& arguments) {
  std::vector<std::pair<std::string, std::optional<std::vector<io::SourcePtr>>>> additions = {
      {chosen.name, list_additions(scanner.scan(chosen))}};
  for (const std::string& name : policy::builtin_names()) {
    const policy::Policy policy = load_policy(name, arguments);
    const scan::Graph graph = scanner.scan(policy);
    bool allowed = name != chosen.name;
    graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
      allowed = allowed && edge.decision.action != policy::Action::forbidden;
    });
    if (allowed) additions.emplace_back(name, list_additions(graph));
  }
  std::map<std::string, std::size_t> indices;
  std::vector<io::SourcePtr> files;
  for (const auto& [name, sources] : additions) {
    for (const io::SourcePtr& source : sources.value_or(std::vector<io::SourcePtr>{})) {
      if (indices.emplace(source->name(), files.size()).second) files.push_back(source);
    }
  }
  std::vector<std::uint64_t> sizes(files.size());
  io::parallel_for(files.size(), scan_options(arguments).jobs,
                   [&](std::size_t i) { sizes[i] = archive::estimate_deflated_size(*files[i]); });
  Estimates estimates;
  for (const auto& [name, sources] : additions) {
    std::uint64_t total = artifact.stored_size;
    for (const io::SourcePtr& source : sources.value_or(std::vector<io::SourcePtr>{}))
      total += sizes[indices.at(source->name())];
    estimates.emplace_back(name, sources ? std::optional(total) : std::nullopt);
  }
  return estimates;
}

/// With part of the closure absent, the part that this machine happens to have says nothing about the tag.
scan::Compatibility assess_what_is_known(const scan::Graph& graph) {
  if (list_additions(graph)) return scan::assess(graph);
  scan::Graph own = graph;
  for (scan::Node& node : own.nodes) node.shipped = node.shipped && node.is_own();
  return scan::assess(own);
}

audit::Report examine(const std::string& path, const Arguments& arguments) {
  const archive::Artifact artifact = open_input(path, arguments);
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(artifact);
  const policy::Policy policy = policy_for(manifest, arguments);
  scan::Options options = scan_options(arguments);
  options.sealed = manifest && !arguments.policy_from_flag;
  scan::Scanner scanner(artifact, options);
  scan::Graph graph = scanner.scan(policy);
  if (artifact.kind == archive::Kind::binary && graph.nodes.empty() && graph.device_files.empty() &&
      graph.damaged.empty()) {
    fail(
        "{}: this is not a binary, or an archive of a kind that rocwheel reads (.whl, .zip, .tar.*, .conda, "
        ".deb, .rpm)",
        path);
  }
  if (manifest && !manifest->vendored.empty() && !manifest->rocm.release.empty())
    graph.release = io::parse_version(manifest->rocm.release);
  const audit::Question question = options.sealed               ? audit::Question::finished
                                   : arguments.policies.empty() ? audit::Question::needs
                                                                : audit::Question::repairable;
  audit::Report report =
      audit::make_report({artifact, graph, policy, question, audit::resolve_choices(arguments.gfx, graph),
                          scan::check_symbols(graph, policy)},
                         assess_what_is_known(graph));
  if (artifact.wheel && !manifest && !graph.nodes.empty() && arguments.why.empty() && !arguments.diff) {
    report.estimates = estimate_sizes(artifact, scanner, policy, arguments);
  }
  return report;
}

std::string render(const report::Reports& reports, const std::string& format, const Arguments& arguments) {
  const bool json = format == "json";
  if (arguments.diff)
    return json ? report::diff_as_json(reports[0], reports[1])
                : report::diff_as_text(reports[0], reports[1], format == "markdown");
  if (json)
    return arguments.why.empty() ? report::audit_as_json(reports)
                                 : report::why_as_json(reports, arguments.why);
  if (format == "dot") return report::audit_as_dot(reports);
  if (format == "html") return report::audit_as_html(reports);
  const report::TextStyle style{arguments.output.empty() && io::wants_colour(1), arguments.verbosity > 0};
  Strings parts;
  for (const audit::Report& one : reports) {
    parts.push_back(!arguments.why.empty() ? report::why_as_text(one, arguments.why)
                    : format == "markdown" ? report::audit_as_markdown(one)
                                           : report::audit_as_text(one, style));
  }
  return io::join(parts, "\n");
}

}  // namespace

int audit(const Arguments& arguments) {
  const std::string format = arguments.json ? "json" : arguments.format;
  if (arguments.diff && arguments.operands.size() != 2)
    refuse("--diff takes two artifacts: rocwheel audit --diff OLD NEW");
  if (arguments.diff && (format == "dot" || format == "html"))
    refuse("--diff has no {} form. Use text, json or markdown", format);
  if (!arguments.why.empty() && format != "text" && format != "json")
    refuse("--why has no {} form. Use text or json", format);
  report::Reports reports;
  for (const std::string& path : arguments.operands) {
    if (!arguments.output.empty() && io::real_path(path) == io::real_path(arguments.output))
      refuse("-o {}: that is the input. Name another file", path);
    reports.push_back(examine(path, arguments));
  }
  const std::string text = render(reports, format, arguments);
  if (arguments.output.empty() || arguments.output == "-" || arguments.output == "/dev/stdout") {
    print(text);
  } else if (io::exists(arguments.output) && !io::is_file(arguments.output)) {
    refuse("-o {}: this is not a regular file. Name a file, or redirect the output", arguments.output);
  } else {
    io::replace_file(io::real_path(arguments.output), *io::from_bytes(arguments.output, text));
  }
  const auto has_errors = [](const audit::Report& report) {
    return report.count(policy::Severity::error) != 0;
  };
  return arguments.check && std::ranges::any_of(reports, has_errors) ? 1 : 0;
}

}  // namespace rocwheel::cli

// The programs and libraries among the files that the user adds. They are repaired as the artifact's own are.
#include <filesystem>

#include "rocwheel/elf/file.hpp"
#include "rocwheel/io/path.hpp"
#include "scan/architecture.hpp"
#include "scan/walk.hpp"

namespace rocwheel::scan {
namespace {

void add_binary(Survey& survey, DataFile& file) {
  Tree& tree = survey.context.tree;
  const Graph& graph = survey.builder.graph();
  if (!elf::has_magic(file.content->peek(0, 4)) ||
      architecture_by_header(*file.content) != graph.architecture)
    return;
  const Location path{Space::host, std::filesystem::absolute(file.content->name()).generic_string()};
  const Location real = tree.resolve(path).value_or(path);
  const std::shared_ptr<const Binary> binary = tree.binary_at(real);
  if (!binary || binary->needs.empty()) return;

  const NodeId id = survey.builder.node_for({path, real, binary}, file.path);
  Node& node = survey.builder.node(id);
  file.is_binary = true;
  node.destinations.push_back(file.path);
  if (node.destinations.size() > 1) return;
  node.companion_path = io::file_name(file.path);
  node.decision.action = policy::Action::vendor;
  node.decision.rule = "added as " + file.path;
  survey.builder.graph().included.push_back(
      {.need = {node.name, Link::included}, .decision = node.decision, .required = false, .target = id});

  Process process(survey);
  process.load(id, folder_of(binary->is_program ? real : path), nullptr);
  finish_loading(process, 0);
}

}  // namespace

void follow_added_binaries(Survey& survey, std::vector<DataSet>& added) {
  for (DataSet& set : added) {
    for (DataFile& file : set.files) add_binary(survey, file);
  }
}

}  // namespace rocwheel::scan

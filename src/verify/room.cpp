#include "verify/room.hpp"

#include "io/embedded.hpp"
#include "verify/jobs.hpp"

namespace rocwheel::verify {
namespace {

Strings split_command(const std::string& line) {
  Strings words = io::split_shell_words(line);
  if (words.empty())
    refuse("--run-program {}: write a program and its arguments, and close every quote", line);
  return words;
}

}  // namespace

io::EmbeddedFiles embedded_files();

const policy::VerificationFacts& verification_facts() {
  static const policy::VerificationFacts facts =
      policy::read_verification_facts(io::content_of(embedded_files(), "verification.toml"));
  return facts;
}

Room::Room(const InstalledArtifact& installed, std::string python)
    : installed_(installed), python_(std::move(python)) {
  for (const io::EmbeddedFile& file : embedded_files())
    io::write_file(scratch_ / file.name, std::string(file.content), 0700);
  io::write_file(scratch_ / "job", describe_install(installed).bytes());
}

std::string Room::make_folder() const {
  std::string folder = scratch_ / std::to_string(++folders_);
  io::make_folders(folder);
  return folder;
}

io::Command Room::make_command(Strings arguments, io::Environment variables) const {
  const std::string caches = make_folder();
  for (const std::string& name : verification_facts().caches)
    variables[name] = spell(io::join_path(caches, name));
  variables["PYTHONDONTWRITEBYTECODE"] = variables["PYTHONUNBUFFERED"] = "1";
  for (const auto& [name, value] : installed_.options.variables) variables[name] = value;
  return {.arguments = std::move(arguments),
          .environment = std::move(variables),
          .folder = make_folder(),
          .timeout_seconds = installed_.options.timeout_seconds};
}

std::string Room::hand_over(io::Command& command, const Pairs<Job>& job) const {
  std::string folder = make_folder();
  io::write_file(folder + "/job", job.bytes());
  io::write_file(folder + "/events", "");
  command.environment[probe::kFolderVariable] = spell(folder);
  return folder;
}

std::vector<Gpu> Room::make_gpus(const InstalledArtifact& part, GpuKind kind) const {
  if (kind == GpuKind::real || vendor_of(part) == Vendor::nvidia) return {Gpu{}};
  if (kind == GpuKind::emulated) return make_emulated_gpus(part.options, make_folder());
  const auto make = [&](const gpu::Target& target) { return make_virtual_gpu(target, make_folder()); };
  return list_of(choose_virtual_gpus(part), make);
}

const archive::Member& find_program_member(const InstalledArtifact& installed) {
  const archive::Artifact& artifact = installed.artifact;
  const std::string name = io::normal_path(split_command(installed.options.program)[0]);
  Strings namesakes, programs;
  for (const archive::Member& member : artifact.members) {
    if (member.type == archive::Member::Type::folder) continue;
    if (member.path == name || member.path == io::join_path(artifact.top, name)) return member;
    if (member.path.ends_with("/" + name)) namesakes.push_back(member.path);
  }
  if (namesakes.size() > 1 && artifact.wheel)  // A script that has moved is started through its launcher.
    std::erase_if(namesakes,
                  [&](const std::string& path) { return artifact.wheel->scheme_of(path) != "scripts"; });
  if (namesakes.size() == 1) return *artifact.find(namesakes[0]);
  for (const scan::Node& node : installed.graph.nodes) {
    if (node.is_own() && node.binary->is_program) programs.push_back(node.member);
  }
  refuse("--run-program {}: {} has no one file of that name. Name a program by its path there; it has {}",
         name, artifact.path, programs.empty() ? "none" : io::printable(io::abridge(programs, 8)));
}

Strings Room::program_command() const {
  const archive::Member& program = find_program_member(installed_);
  Strings command = split_command(installed_.options.program);
  command[0] = installed_.path_of(program.path);
  if (needs_python(program)) command.insert(command.begin(), python_);
  return command;
}

}  // namespace rocwheel::verify

#include "verify/installed.hpp"

#include <array>
#include <set>

#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/scratch.hpp"
#include "io/system.hpp"
#include "verify/proofs.hpp"

namespace rocwheel::verify {
namespace {

Vendor vendor_of_library(const policy::Policy& policy, const std::string& name) {
  const policy::Library* library = policy.find_library(name);
  if (library == nullptr) return Vendor::none;
  if (library->is_rocm()) return Vendor::amd;
  return library->group == policy::group::kCuda ? Vendor::nvidia : Vendor::none;
}

/// A project's own code is often named after the library that it wraps or takes the place of.
Vendor vendor_of_file(const policy::Policy& policy, const scan::Node& node) {
  const bool is_elf = node.binary->format == scan::Format::elf;
  if (!node.module.empty() || node.binary->is_program || (is_elf && !node.name.starts_with("lib")))
    return Vendor::none;
  const Vendor by_name = vendor_of_library(policy, node.name);
  const auto is_rocm = [&](const scan::Need& need) { return policy.is_rocm(need.name); };
  return by_name == Vendor::nvidia && std::ranges::any_of(node.binary->needs, is_rocm) ? Vendor::none
                                                                                       : by_name;
}

InstalledArtifact reached_from(const InstalledArtifact& whole, const std::vector<scan::NodeId>& starts) {
  InstalledArtifact part = whole;
  part.scope = whole.graph.reach(starts, [](const scan::Edge&) { return true; });
  return part;
}

void refuse_shared_files(const std::vector<const archive::Artifact*>& artifacts) {
  std::map<std::string, const archive::Artifact*> owners;
  for (const archive::Artifact* artifact : artifacts) {
    for (const archive::Member& member : artifact->members) {
      if (member.type == archive::Member::Type::folder) continue;
      const archive::Artifact* owner = owners.try_emplace(member.path, artifact).first->second;
      if (owner != artifact) {
        fail("{} and {} both hold {}, so one cannot be installed without breaking the other", owner->path,
             artifact->path, io::printable(member.path));
      }
    }
  }
}

}  // namespace

Installation::Installation(const archive::Artifact& artifact, const policy::Policy& policy,
                           const Options& options, audit::Viewpoint viewpoint)
    : policy_(policy) {
  std::vector all = {&artifact};
  append(all, options.siblings);
  if (all.size() > 1) refuse_shared_files(all);
  if (artifact.kind == archive::Kind::folder && all.size() == 1) {
    root_ = io::real_path(artifact.stored_at);
  } else if (options.level > Level::static_only && !scan::needs_linux_host(artifact)) {
    root_ = scratch_.emplace() / (artifact.wheel ? "lib/python/site-packages" : "unpacked");
  }
  const Proofs* proofs = RememberedProofs::find();
  archive::InflatedFiles* inflated = proofs != nullptr ? proofs->files() : nullptr;
  for (const archive::Artifact* part : all) install(*part, options.scan.jobs, inflated);
  if (inflated != nullptr) inflated->drop_unused();
  whole_ = parts_[0];
  for (std::size_t i = 1; i < parts_.size(); ++i) append(whole_.members, parts_[i].members);
  graph_ = scan::Scanner(whole_, audit::search_as(viewpoint, options.scan)).scan(policy);
}

void Installation::install(const archive::Artifact& artifact, unsigned jobs,
                           archive::InflatedFiles* inflated) {
  if (scratch_ && artifact.kind == archive::Kind::folder) {
    archive::write_folder(root_, {artifact.members}, {});
  } else if (scratch_ && artifact.kind == archive::Kind::binary) {
    io::write_file(io::join_path(root_, artifact.members[0].path), *artifact.members[0].content, 0755);
  } else if (scratch_) {
    parts_.push_back(archive::read_back(artifact, root_, jobs, inflated));
    for (archive::Member& member : parts_.back().members) {
      // The unpacked script is yet to get its interpreter.
      if (io::contains(member.path, ".data/") && needs_python(member)) member = *artifact.find(member.path);
    }
    return;
  }
  parts_.push_back(artifact);
}

std::string_view to_string(Status status) {
  constexpr std::array<std::string_view, 3> names = {"passed", "failed", "skipped"};
  return names.at(static_cast<std::size_t>(status));
}

std::string_view to_string(Kind kind) {
  constexpr std::array<std::string_view, 6> names = {"static", "load", "compile", "launch", "run", "device"};
  return names.at(static_cast<std::size_t>(kind));
}

Check passed(Kind kind, std::string detail) { return {kind, Status::passed, std::move(detail)}; }
Check failed(Kind kind, std::string detail) { return {kind, Status::failed, std::move(detail)}; }
Check skipped(Kind kind, std::string reason) { return {kind, Status::skipped, std::move(reason)}; }

std::vector<std::reference_wrapper<const scan::Node>> InstalledArtifact::nodes() const {
  const auto is_included = [&](const scan::Node& node) { return includes(node); };
  return list_where(graph.nodes, is_included, [](const scan::Node& node) { return std::cref(node); });
}

Nodes InstalledArtifact::nodes_where(const std::function<bool(const scan::Node&)>& test) const {
  return list_where(nodes(), test, [](const scan::Node& node) { return &node; });
}

void InstalledArtifact::for_each_edge(const std::function<void(const scan::Edge&)>& visit) const {
  graph.for_each_shipped_edge([&](const scan::Node& node, const scan::Edge& edge) {
    if (includes(node)) visit(edge);
  });
}

std::vector<audit::Coverage> InstalledArtifact::coverage() const {
  std::set<std::string> owners = {""};
  for (const scan::Node& node : nodes()) owners.insert({node.label(), io::file_name(node.label())});
  const auto is_included = [&](const audit::Coverage& part) { return owners.contains(part.owner); };
  return list_where(audit::list_coverage(graph), is_included);
}

std::string InstalledArtifact::top() const {
  return artifact.wheel ? io::normal_path(root + "/../../..") : root;
}

std::string InstalledArtifact::path_of(const scan::Node& node) const {
  return node.is_own() ? io::normal_path(io::join_path(root, node.location.path)) : node.location.path;
}

std::string InstalledArtifact::path_of(const std::string& member) const {
  return io::normal_path(io::join_path(root, artifact.installed_path(member)));
}

bool InstalledArtifact::is_vendors(const scan::Node& node) const {
  return vendor_of_file(policy, node) != Vendor::none;
}

bool InstalledArtifact::uses_hosts_rocm() const {
  const auto from_host = [&](const policy::Rule& rule) {
    return rule.action == policy::Action::external && !policy.lends_from_wheel(rule.provider);
  };
  return std::ranges::any_of(policy.groups, from_host) || std::ranges::any_of(policy.rules, from_host);
}

Vendor vendor_of(const InstalledArtifact& installed) {
  std::vector<Vendor> vendors;
  for (const scan::Node& node : installed.nodes()) {
    add_once(vendors, vendor_of_file(installed.policy, node));
    // It opens the runtime by name, and gives it these files.
    if (!node.mentions.empty() && !installed.graph.device_files.empty()) add_once(vendors, Vendor::amd);
  }
  installed.for_each_edge([&](const scan::Edge& edge) {
    add_once(vendors, vendor_of_library(installed.policy, edge.need.name));
  });
  if (has(vendors, Vendor::amd)) return Vendor::amd;
  return has(vendors, Vendor::nvidia) ? Vendor::nvidia : Vendor::none;
}

bool is_assumed(const InstalledArtifact& installed, const scan::Edge& edge) {
  return !edge.decision.assumed_from.empty() && !installed.graph.ships(edge);
}

Strings absent_externals(const InstalledArtifact& installed) {
  Strings names;
  installed.for_each_edge([&](const scan::Edge& edge) {
    const bool outside = edge.decision.action == policy::Action::external ||
                         (edge.decision.action == policy::Action::system && !installed.graph.is_windows());
    // This machine's copy does not stand for a requirement's.
    const bool is_absent = !edge.target || is_assumed(installed, edge);
    if (outside && edge.required && is_absent) add_once(names, edge.need.name);
  });
  return names;
}

bool needs_python(const archive::Member& program) {
  return program.content && program.content->peek(0, 8) == "#!python";
}

std::vector<scan::Install> list_installs(const Options& options) {
  std::vector<scan::Install> installs = scan::installs_from_environment();
  if (!options.scan.rocm_path.empty())
    installs.insert(installs.begin(), scan::open_install(options.scan.rocm_path));
  append(installs, scan::installs_in_usual_places(""));
  return installs;
}

std::string quote_output(const std::string& output) {
  constexpr std::ptrdiff_t kLines = 12;
  Strings lines = io::words(io::replace_all(output, "\t", "  "), "\r\n");
  lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), kLines));
  std::string text;
  for (const std::string& line : lines) text += "\n  | " + line.substr(0, 500);
  return text;
}

std::string quote_failure(const std::string& output) {
  constexpr std::ptrdiff_t kFirst = 6, kLast = 8;
  const Strings lines = io::words(output, "\r\n");
  const std::ptrdiff_t pause = std::min(std::ssize(lines), kFirst);
  const std::ptrdiff_t resume = std::max(pause, std::ssize(lines) - kLast);
  const std::string first = io::join({lines.begin(), lines.begin() + pause}, "\n");
  const std::string last = quote_output(io::join({lines.begin() + resume, lines.end()}, "\n"));
  if (resume <= kFirst) return quote_output(first) + last;
  const std::string caches = io::user_cache_folder();
  std::string note = fmt::format("{}/rocwheel-logs/{}.log", caches.empty() ? io::temporary_folder() : caches,
                                 io::hex(io::sha256(output)).substr(0, 12));
  try {
    io::make_folders(io::parent_of(note));
    io::replace_file(note, *io::from_bytes(note, output), 0600);
    note = "The whole output is in " + note;
  } catch (const Error& error) {
    note = fmt::format("The whole output could not be kept: {}", error.what());
  }
  return fmt::format("{}\n  | ...{}\n{}", quote_output(first), last, note);
}

InstalledArtifact common_part(const InstalledArtifact& whole) {
  if (whole.graph.back_ends.empty()) return whole;
  const auto is_common = [](const scan::Node& node) { return node.is_own() && !node.back_end; };
  return reached_from(whole, whole.graph.ids_where(is_common));
}

std::vector<InstalledArtifact> list_back_ends(const InstalledArtifact& whole) {
  std::vector<InstalledArtifact> parts;
  for (const scan::BackEnd& back_end : whole.graph.back_ends) {
    if (!back_end.is_left_alone())
      parts.emplace_back(reached_from(whole, back_end.roots)).back_end = &back_end;
  }
  return parts;
}

std::string name_of_back_end(const InstalledArtifact& part) {
  return part.graph.nodes[part.back_end->roots[0]].member;
}

}  // namespace rocwheel::verify

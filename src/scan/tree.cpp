#include "scan/tree.hpp"

#include "io/files.hpp"

namespace rocwheel::scan {

Location operator/(const Location& folder, const std::string& name) {
  return {folder.space, io::join_path(folder.path, name)};
}

Location folder_of(const Location& file) { return {file.space, io::parent_of(file.path)}; }

std::string describe(const Location& location) {
  if (location.space == Space::host) return location.path;
  const std::string path = io::normal_path(location.path);
  return fmt::format("<{}>/{}", location.space == Space::artifact ? "artifact" : "earlier repair", path);
}

Tree::Tree(const Host& host, const archive::Artifact& artifact, const archive::Artifact* stash,
           bool open_ended, unsigned jobs)
    : host_(host), open_ended_(open_ended), jobs_(jobs) {
  if (artifact.kind == archive::Kind::folder) host_folder_ = io::real_path(artifact.stored_at);
  if (artifact.kind == archive::Kind::binary)
    host_folder_ = io::real_path(io::parent_of(io::absolute_path(artifact.path)));
  add(Space::artifact, artifact);
  if (stash != nullptr) add(Space::stash, *stash);
  for (auto& [folder, names] : folders_) std::ranges::sort(names);
}

void Tree::add(Space space, const archive::Artifact& artifact) {
  for (const archive::Member& member : artifact.members) {
    if (member.type == archive::Member::Type::folder) continue;
    Location location{space, artifact.installed_path(member.path)};
    if (!members_.emplace(location, &member).second) continue;
    for (bool is_new = true; is_new && !location.path.empty(); location = folder_of(location)) {
      is_new = !folders_.contains(folder_of(location));
      folders_[folder_of(location)].push_back(io::file_name(location.path));
    }
  }
}

Location Tree::follow_links(const Location& location) const {
  if (location.space == Space::host) return {Space::host, host_.real_path(location.path)};
  Strings steps = io::words(location.path, "/");
  std::ranges::reverse(steps);
  Location here{location.space, ""};
  for (int links = 0; !steps.empty();) {
    here.path = io::normal_path(io::join_path(here.path, steps.back()));
    steps.pop_back();
    const archive::Member* member = member_at(here);
    if (member == nullptr || member->type != archive::Member::Type::link || ++links > 40) continue;
    const std::string target = member->content->peek(0, 4096);
    const Strings more = io::words(target, "/");
    steps.insert(steps.end(), more.rbegin(), more.rend());
    // In a package an absolute link starts at the package's root; in a folder, at the host's.
    here.path = !target.starts_with('/') ? io::parent_of(here.path) : io::relative_path(host_folder_, "/");
  }
  return here;
}

std::optional<Location> Tree::resolve(const Location& location) const {
  if (location.space == Space::host && !host_.is_file(location.path)) return std::nullopt;
  Location real = follow_links(location);
  if (real.space == Space::host) {
    const Location inside{Space::artifact, io::relative_path(host_folder_, real.path)};
    const bool own = open_ended_ && !host_folder_.empty() && members_.contains(inside);
    return own ? inside : real;
  }
  if (const archive::Member* member = member_at(real)) {
    return member->type == archive::Member::Type::file ? std::optional(real) : std::nullopt;
  }
  if (!open_ended_ || host_folder_.empty() || real.space != Space::artifact) return std::nullopt;
  return resolve({Space::host, io::join_path(host_folder_, real.path)});
}

const Strings& Tree::list(const Location& folder) const {
  const Location real = follow_links(folder);
  const auto [entry, is_new] = folders_.try_emplace(real);
  if (is_new && real.space == Space::host) entry->second = host_.list_folder(real.path);
  return entry->second;
}

std::vector<Location> Tree::expand(const Location& folder, const std::string& pattern) const {
  std::vector<Location> found = {folder};
  for (const std::string& step : io::words(pattern, "/")) {
    std::vector<Location> deeper;
    for (const Location& parent : found) {
      if (step == "..") deeper.push_back(parent / step);
      for (const std::string& name : list(parent)) {
        if (io::matches_glob(step, name)) deeper.push_back(parent / name);
      }
    }
    found = std::move(deeper);
  }
  return found;
}

Strings Tree::walk(const Location& folder, Strings* broken) const {
  Strings files;
  std::vector<std::pair<std::string, std::vector<Location>>> pending = {{"", {}}};
  while (!pending.empty()) {
    auto [path, above] = std::move(pending.back());
    pending.pop_back();
    if (resolve(folder / path)) {
      files.push_back(path);
    } else if (const Location real = follow_links(folder / path);
               !has(above, real)) {  // A link may lead back up.
      above.push_back(real);
      if (broken != nullptr && !path.empty() && real.space == Space::host && !host_.is_folder(real.path))
        broken->push_back((folder / path).path);
      for (const std::string& name : list(real)) pending.emplace_back(io::join_path(path, name), above);
    }
  }
  std::ranges::sort(files);
  return files;
}

const archive::Member* Tree::member_at(const Location& location) const {
  const auto found = members_.find(location);
  return found == members_.end() ? nullptr : found->second;
}

io::SourcePtr Tree::open(const Location& location) const {
  return location.space == Space::host ? host_.open_file(location.path) : members_.at(location)->content;
}

std::shared_ptr<const Binary> Tree::binary_at(const Location& location) {
  std::unique_lock lock(mutex_);
  if (const auto known = binaries_.find(location); known != binaries_.end()) return known->second;
  lock.unlock();
  // The artifact's own files are already read side by side.
  std::optional<Binary> binary = read_binary(open(location), location.space == Space::host ? jobs_ : 1);
  lock.lock();
  return binaries_[location] = binary ? std::make_shared<const Binary>(std::move(*binary)) : nullptr;
}

}  // namespace rocwheel::scan

#include "archive/links.hpp"

#include "rocwheel/io/path.hpp"

namespace rocwheel::archive {

std::map<std::string, std::string> follow_links(const std::vector<Member>& members) {
  constexpr int kMostSteps = 40;  // As in Linux.
  std::map<std::string, std::string> targets;
  for (const Member& member : members) {
    if (member.type != Member::Type::link) continue;
    const std::string text = member.content->text();
    targets[member.path] =
        io::normal_path(text.starts_with('/') ? text : io::join_path(io::parent_of(member.path), text));
  }
  std::map<std::string, std::string> ends = targets;
  for (auto& [link, end] : ends) {
    for (int step = 0; step < kMostSteps; ++step) {
      std::string start = end;  // A folder on the way may be a link too.
      while (io::contains(start, "/") && start != "/" && !targets.contains(start))
        start = io::parent_of(start);
      if (!targets.contains(start)) break;
      end = io::normal_path(targets.at(start) + end.substr(start.size()));
    }
  }
  return ends;
}

}  // namespace rocwheel::archive

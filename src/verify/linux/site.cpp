// Shows a wheel and the interpreter's distributions as one environment, as pip would have them.

#include "io/files.hpp"
#include "scan/python/distributions.hpp"
#include "verify/linux/clean_room.hpp"

namespace rocwheel::verify {
namespace {

/// The installed files of one distribution, by their first step from its site folder.
struct Neighbour {
  std::string site;
  std::map<std::string, Strings> files = {};
  Strings libraries = {};  ///< Those that lie above the site folder, in the environment's own lib/.
};

std::vector<Neighbour> list_neighbours(const InstalledArtifact& installed, const Strings& sites) {
  std::map<std::string, std::string> distributions = scan::list_installed(scan::this_machine(), sites);
  for (const archive::Artifact& part : installed.parts) distributions.erase(io::project_name(part.name()));
  std::vector<Neighbour> neighbours;
  for (const auto& [name, dist_info] : distributions) {
    Neighbour& neighbour = neighbours.emplace_back(Neighbour{io::parent_of(dist_info)});
    for (const archive::RecordRow& row : archive::parse_record(io::read_if_present(dist_info + "/RECORD"))) {
      const std::string path = io::normal_path(row.path);
      const std::string top = path.substr(0, path.find('/'));
      // The interpreter finds these where they are, and in its own order.
      if (io::is_within("", path) && !io::is_absolute(path) &&
          !io::matches_any({"", "*.py", "*.pth", "*.dist-info", "__pycache__"}, top))
        neighbour.files[top].push_back(path);
      if (io::matches_glob("../*.so*", path) && !path.starts_with("../../../../"))
        neighbour.libraries.push_back(path);
    }
  }
  return neighbours;
}

bool is_real_folder(const std::string& path) {
  return io::link_status_of(path).type == io::FileStatus::Type::folder;
}

/// Python code is copied, since it often starts from its real path.
void show_files(const Neighbour& neighbour, const Strings& paths, const std::string& root) {
  for (const std::string& path : paths) {
    const std::string file = io::join_path(neighbour.site, path), shown = io::join_path(root, path);
    if (io::exists(shown) || !io::is_file(file) || path.ends_with(".pyc")) continue;
    io::make_folders(io::parent_of(shown));
    if (path.ends_with(".py")) {
      io::write_file(shown, *io::open_file(file));
    } else {
      io::make_link(file, shown);
    }
  }
}

}  // namespace

void join_sites(const InstalledArtifact& installed, const Strings& sites, const std::string& probe,
                Pairs<Rule>& rules) {
  // The other distributions, as a search path from the wheel reaches them.
  rules.add(Rule::allow_path, io::escape_glob(installed.root) + "/*");
  for (const std::string& site : sites) {
    // A Python that ignores PYTHONPATH still looks for its standard library's archive.
    if (io::matches_glob("*/python3*.zip", site)) rules.add(Rule::overlay, site).add(Rule::with, probe);
    if (!io::matches_glob("*/python3*/*-packages", site)) continue;
    rules.add(Rule::overlay, site).add(Rule::with, installed.root);
    rules.add(Rule::overlay, io::normal_path(site + "/../../..")).add(Rule::with, installed.top());
  }
  std::vector<Neighbour> neighbours = list_neighbours(installed, sites);
  const auto place_of = [&](const std::string& top) { return io::join_path(installed.root, top); };
  // A distribution that shares a folder with the wheel gets real folders, so that ".." leads to the wheel's
  // files.
  const auto is_shared = [&](const auto& entry) { return is_real_folder(place_of(entry.first)); };
  const auto others = std::ranges::stable_partition(neighbours, [&](const Neighbour& neighbour) {
    return std::ranges::any_of(neighbour.files, is_shared);
  });
  for (auto neighbour = neighbours.begin(); neighbour != neighbours.end(); ++neighbour) {
    show_files(*neighbour, neighbour->libraries, installed.root);
    for (const std::string& path : neighbour->libraries)
      rules.add(Rule::site, io::escape_glob(io::normal_path(io::join_path(neighbour->site, path))));
    for (const auto& [top, paths] : neighbour->files) {
      const bool is_free = !io::exists(place_of(top));
      if (is_real_folder(place_of(top)) || (is_free && neighbour < others.begin())) {
        show_files(*neighbour, paths, installed.root);
      } else if (is_free) {
        io::make_link(io::join_path(neighbour->site, top), place_of(top));
      }
    }
  }
}

}  // namespace rocwheel::verify

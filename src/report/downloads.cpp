#include "downloads.hpp"

#include "rocwheel/report/repair.hpp"

namespace rocwheel::report {

Rows download_rows(const std::vector<audit::Download>& downloads) {
  Rows rows;
  for (const audit::Download& download : downloads) {
    rows.push_back({rows.empty() ? "Downloads" : "",
                    fmt::format("{}: {} in {}", download.requirement, io::format_size(download.size),
                                io::count_of(download.wheels.size(),
                                             download.wheels[0].ends_with(".whl") ? "wheel" : "file"))});
  }
  return rows;
}

Json downloads_as_json(const std::vector<audit::Download>& downloads) {
  Json list = Json::array();
  for (const audit::Download& download : downloads) {
    list.push_back({{"requirement", download.requirement},
                    {"gpus", download.gpus},
                    {"size", download.size},
                    {"wheels", download.wheels}});
  }
  return list;
}

std::string downloads_as_text(const std::vector<audit::Download>& downloads) {
  return as_columns(download_rows(downloads));
}

}  // namespace rocwheel::report

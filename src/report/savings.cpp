// What --shake saves, in words and in JSON.

#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

std::string describe_saving(const audit::Saving& saving) {
  if (saving.dropped) return "dropped: nothing in it is reachable";
  if (!saving.stays_whole.empty()) return "stays whole: " + saving.stays_whole;
  Strings parts;
  if (saving.removed_exports != 0) parts.push_back(io::count_of(saving.removed_exports, "export"));
  for (const auto& [size, what] : {std::pair{saving.host_size, "host code"},
                                   {saving.device_size, "device code"},
                                   {saving.data_size, "data files"}}) {
    if (size != 0) parts.push_back(fmt::format("{} of {}", io::format_size(size), what));
  }
  Strings clauses;
  if (!parts.empty()) clauses.push_back(io::join(parts, ", "));
  if (!saving.keeps_exports.empty()) clauses.push_back("keeps its interface: " + saving.keeps_exports);
  if (!saving.rules_off.empty())
    clauses.push_back("rules that are off for this release: " + io::join(saving.rules_off, ", "));
  return io::join(clauses, "; ");
}

}  // namespace

std::string describe_total(const std::vector<audit::Saving>& savings) {
  return io::format_size(total_of(savings, &audit::Saving::total)) +
         " dropped or blanked, before compression";
}

Rows saving_rows(const std::vector<audit::Saving>& savings) {
  const std::uint64_t total = total_of(savings, &audit::Saving::total);
  Rows rows;
  for (const audit::Saving& saving : savings) {
    // Rules that are off tell of what could have been saved.
    const bool matters = saving.total() >= total / 200 || !saving.rules_off.empty();
    const std::string words = describe_saving(saving);
    if (matters && !words.empty()) rows.push_back({saving.library, io::format_size(saving.total()), words});
  }
  return rows;
}

Json saving_as_json(const audit::Saving& saving) {
  return {{"library", saving.library},
          {"dropped", saving.dropped},
          {"host_size", saving.host_size},
          {"device_size", saving.device_size},
          {"data_size", saving.data_size},
          {"removed_exports", saving.removed_exports},
          {"undecoded_functions", saving.undecoded_functions},
          {"stays_whole", or_null(saving.stays_whole)},
          {"keeps_exports", or_null(saving.keeps_exports)},
          {"rules_off", saving.rules_off}};
}

}  // namespace rocwheel::report

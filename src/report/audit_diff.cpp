#include <set>

#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

using Names = std::set<std::string>;
using Sizes = std::map<std::string, std::uint64_t>;

enum class Part : std::uint8_t { code, data, both };

/// By stem, so that a new version or hash is the same library.
Sizes library_sizes(const audit::Report& report, Part part = Part::both) {
  Sizes sizes;
  for (const audit::Library& library : report.libraries) {
    const std::string stem = policy::stem_of(library.name);
    const bool shipped = library.is_own || library.action == policy::Action::vendor;
    if (!library.is_system())
      sizes[library.is_root ? stem.substr(0, stem.find('.')) : stem] +=
          shipped ? (part != Part::data ? library.size : 0) + (part != Part::code ? library.data_size : 0)
                  : 0;
  }
  return sizes;
}

Strings only_in(const Strings& these, const Strings& others) {
  return list_where(these, [&](const std::string& name) { return !has(others, name); });
}

Json changes(const Strings& old, const Strings& current) {
  return {{"gained", only_in(current, old)}, {"lost", only_in(old, current)}};
}

/// A library that one side lacks has the size 0 there.
Json compare_sizes(Sizes before, Sizes after) {
  for (const auto& [name, size] : before) after.try_emplace(name, 0);
  Json resized = Json::object();
  for (const auto& [name, size] : after) {
    if (before[name] != size) resized[name] = {{"old", before[name]}, {"new", size}};
  }
  return resized;
}

/// What its libraries and their data do not account for.
std::uint64_t size_of_rest(const audit::Report& report) {
  std::uint64_t rest = report.unpacked_size;
  for (const auto& [name, size] : library_sizes(report)) rest -= std::min(rest, size);
  return rest;
}

Json compare(const audit::Report& old, const audit::Report& current) {
  const Sizes before = library_sizes(old);
  const Sizes after = library_sizes(current);
  const auto pair = [](const auto& first, const auto& second) {
    return Json{{"old", first}, {"new", second}};
  };
  const auto gpus = [](const audit::Report& report) {
    return gpu::ids_of(report.gpus.value_or(gpu::Targets{}));
  };
  return {{"old", old.artifact},
          {"new", current.artifact},
          {"libraries", changes(keys_of(before), keys_of(after))},
          {"targets", changes(gpu::ids_of(all_targets(old)), gpu::ids_of(all_targets(current)))},
          // With no code for particular GPUs it runs on any, so no list says what was gained or lost.
          {"gpus", old.gpus && current.gpus ? changes(gpus(old), gpus(current)) : changes({}, {})},
          {"rocm", pair(io::format_version(old.release), io::format_version(current.release))},
          {"platform", pair(old.compatibility.tag.text(), current.compatibility.tag.text())},
          {"size", pair(old.size, current.size)},
          {"unpacked_size", pair(old.unpacked_size, current.unpacked_size)},
          {"library_sizes", compare_sizes(before, after)},
          {"data_sizes", compare_sizes(library_sizes(old, Part::data), library_sizes(current, Part::data))},
          {"other_size", pair(size_of_rest(old), size_of_rest(current))}};
}

std::string describe_sizes(const Json& pair) {
  const auto old = pair["old"].get<std::uint64_t>();
  const auto current = pair["new"].get<std::uint64_t>();
  return fmt::format("{} -> {} ({}{})", io::format_size(old), io::format_size(current),
                     current < old ? "-" : "+",
                     io::format_size(current < old ? old - current : current - old));
}

}  // namespace

std::string diff_as_json(const audit::Report& old, const audit::Report& current,
                         const audit::Findings& regressions) {
  Json diff = compare(old, current);
  diff["regressions"] = array_of(regressions, finding_as_json);
  diff["findings"] = array_of(current.findings, finding_as_json);
  return dump(diff);
}

std::string diff_as_text(const audit::Report& old, const audit::Report& current, bool markdown,
                         const audit::Findings& regressions) {
  const Json diff = compare(old, current);
  Rows rows;
  for (const auto& [key, title] :
       {std::pair{"libraries", "Libraries"}, {"targets", "Device code"}, {"gpus", "GPUs"}}) {
    for (const char* way : {"gained", "lost"}) {
      if (!diff[key][way].empty())
        rows.push_back({fmt::format("{} {}", title, way), io::join(diff[key][way].get<Strings>(), " ")});
    }
  }
  if (old.gpus.has_value() != current.gpus.has_value()) {
    const auto name = [](const audit::Report& side) {
      return side.gpus ? io::join(gpu::ids_of(*side.gpus), " ") : "any";
    };
    rows.push_back({"GPUs", name(old) + " -> " + name(current)});
  }
  for (const auto& [key, title] : {std::pair{"rocm", "ROCm"}, {"platform", "Platform"}}) {
    const auto side = [&](const char* which) {
      const auto text = diff[key][which].get<std::string>();
      return text.empty() ? "none" : text;
    };
    if (side("old") != side("new")) rows.push_back({title, side("old") + " -> " + side("new")});
  }
  rows.push_back({"Size", describe_sizes(diff["size"])});
  rows.push_back({"Unpacked", describe_sizes(diff["unpacked_size"])});
  const auto add_sizes = [&](const std::string& prefix, const Json& sizes) {
    for (const auto& [name, pair] : sizes.items()) rows.push_back({prefix + name, describe_sizes(pair)});
  };
  add_sizes("  ", compare_sizes(library_sizes(old, Part::code), library_sizes(current, Part::code)));
  add_sizes("  data of ", diff["data_sizes"]);
  if (diff["other_size"]["old"] != diff["other_size"]["new"])
    rows.push_back({"  other files", describe_sizes(diff["other_size"])});
  const auto describe = [](const audit::Finding& finding) {
    return fmt::format("{} [{}]", finding.message, finding.code.name);
  };
  for (const audit::Finding& finding : regressions) rows.push_back({"Regression", describe(finding)});
  for (const audit::Finding& finding : current.findings) {
    if (finding.is_error()) rows.push_back({"Error", describe(finding)});
  }
  const std::string title = old.artifact + " -> " + current.artifact;
  if (!markdown) return io::printable(title) + "\n" + as_columns(rows);
  rows.insert(rows.begin(), {"What", "Change"});
  return fmt::format("## {}\n\n{}", markdown_text(title), markdown_table(rows));
}

}  // namespace rocwheel::report

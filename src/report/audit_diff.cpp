#include <set>

#include "report/audit.hpp"
#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

using Names = std::set<std::string>;
using Sizes = std::map<std::string, std::uint64_t>;

/// By stem, so that a new version or hash is the same library.
Sizes library_sizes(const audit::Report& report) {
  Sizes sizes;
  for (const audit::Library& library : report.libraries) {
    const std::string stem = policy::stem_of(library.name);
    const bool shipped = library.is_own || library.action == policy::Action::vendor;
    if (!library.is_system())
      sizes[library.is_root ? stem.substr(0, stem.find('.')) : stem] +=
          shipped ? library.size + library.data_size : 0;
  }
  return sizes;
}

Strings only_in(const Strings& these, const Strings& others) {
  Strings names = these;
  std::erase_if(names, [&](const std::string& name) { return has(others, name); });
  return names;
}

Json changes(const Strings& old, const Strings& current) {
  return {{"gained", only_in(current, old)}, {"lost", only_in(old, current)}};
}

Strings keys_of(const Sizes& sizes) {
  Strings keys;
  for (const auto& [name, size] : sizes) keys.push_back(name);
  return keys;
}

Json compare(const audit::Report& old, const audit::Report& current) {
  const Sizes before = library_sizes(old);
  const Sizes after = library_sizes(current);
  Json resized = Json::object();
  for (const auto& [name, size] : after) {
    if (before.contains(name) && before.at(name) != size)
      resized[name] = {{"old", before.at(name)}, {"new", size}};
  }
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
          {"gpus", changes(gpus(old), gpus(current))},
          {"rocm", pair(io::format_version(old.release), io::format_version(current.release))},
          {"platform", pair(old.compatibility.tag.text(), current.compatibility.tag.text())},
          {"size", pair(old.size, current.size)},
          {"unpacked_size", pair(old.unpacked_size, current.unpacked_size)},
          {"library_sizes", resized}};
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
  diff["regressions"] = findings_as_json(regressions);
  diff["findings"] = findings_as_json(current.findings);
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
  for (const auto& [key, title] : {std::pair{"rocm", "ROCm"}, {"platform", "Platform"}}) {
    const auto side = [&](const char* which) {
      const auto text = diff[key][which].get<std::string>();
      return text.empty() ? "none" : text;
    };
    if (side("old") != side("new")) rows.push_back({title, side("old") + " -> " + side("new")});
  }
  rows.push_back({"Size", describe_sizes(diff["size"])});
  rows.push_back({"Unpacked", describe_sizes(diff["unpacked_size"])});
  for (const auto& [name, pair] : diff["library_sizes"].items())
    rows.push_back({"  " + name, describe_sizes(pair)});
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

#include "report/repair.hpp"

#include "report/phrases.hpp"

namespace rocwheel::report {
namespace {

Json check_as_json(const verify::Check& check) {
  return {{"name", to_string(check.kind)},
          {"status", to_string(check.status)},
          {"detail", check.detail},
          {"emulated", check.emulated},
          {"opened_binaries", check.opened_binaries}};
}

std::string_view name_of(api::Role role) {
  constexpr std::array<std::string_view, 6> kNames = {"whole",  "main", "runtime",
                                                      "device", "part", "selector"};
  return kNames.at(static_cast<std::size_t>(role));
}

Json vendored_as_json(const api::Output::Vendored& library) {
  return {{"name", library.name},
          {"path", library.path},
          // The file that it was copied from.
          {"origin", library.origin},
          {"rule", library.rule},
          {"rocm", library.is_rocm},
          {"size", library.size},
          {"cached", library.from_cache}};
}

Json external_as_json(const api::Output::External& library) {
  return {{"name", library.name}, {"action", to_string(library.action)}, {"rule", library.rule}};
}

Json output_as_json(const api::Output& output) {
  return {{"input", output.input},
          {"output", output.output},
          {"policy", output.policy},
          {"changed", output.note.empty()},
          {"size", output.size},
          {"rocm", or_null(io::format_version(output.release))},
          {"glibc", or_null(output.glibc)},
          {"lacks", output.lacks},
          {"raised_tag", or_null(output.raised_tag)},
          {"vendored", array_of(output.vendored, vendored_as_json)},
          {"external", array_of(output.externals, external_as_json)},
          {"plan", output.steps},
          {"checks", array_of(output.checks, check_as_json)},
          {"role", name_of(output.role)},
          {"downloads", array_of(output.downloads, download_as_json)},
          {"projects", output.projects},
          {"savings", array_of(output.savings, saving_as_json)}};
}

/// The largest first.
Strings name_vendored(const api::Output& output) {
  std::vector<api::Output::Vendored> libraries = output.vendored;
  std::ranges::stable_sort(libraries, std::greater{}, &api::Output::Vendored::size);
  return list_of(libraries, &api::Output::Vendored::name);
}

/// What a runtime wheel, a device wheel or a part holds, in a few words.
std::string describe_sibling(const api::Output& output) {
  if (output.role == api::Role::selector)
    return "one more name to register, and a file to upload that *.whl does not match";
  const Strings names = name_vendored(output);
  Strings phrases;
  if (!names.empty()) phrases.push_back(io::abridge(names, 2));
  if (output.data_files != 0) phrases.push_back(io::count_of(output.data_files, "data file"));
  return phrases.empty()
             ? output.role == api::Role::part ? "files that did not fit in the first part" : "no files"
             : io::join(phrases, "; ");
}

Rows summarise(const api::Output& output) {
  Rows rows;
  const Strings vendored = name_vendored(output);
  const std::uint64_t size = total_of(output.vendored, &api::Output::Vendored::size);
  Strings outside;
  std::size_t system = 0;
  std::map<std::string, Strings> by_supplier;
  for (const api::Output::External& library : output.externals) {
    if (!library.supplier.empty()) by_supplier[library.supplier].push_back(library.name);
    if (library.action == policy::Action::system) {
      ++system;
    } else {
      outside.push_back(library.name);
    }
  }
  if (system != 0) outside.push_back(io::count_of(system, "system library", "system libraries"));
  const char* none = output.role == api::Role::main ? "nothing in this file of the set" : "nothing";
  rows.push_back(
      {"Vendored", vendored.empty()
                       ? none
                       : fmt::format("{}, {}: {}", io::count_of(vendored.size(), "library", "libraries"),
                                     io::format_size(size), io::abridge(vendored, 4))});
  if (output.data_files != 0)
    rows.push_back({"Data", fmt::format("{}, {}", io::count_of(output.data_files, "file"),
                                        io::format_size(output.data_size))});
  rows.push_back({"Outside", outside.empty() ? "nothing" : io::abridge(outside, 8)});
  for (const auto& [supplier, names] : by_supplier)
    rows.push_back({"", fmt::format("{}: {}, which users must have", io::abridge(names, 3), supplier)});
  for (const std::string& runtime : output.windows_runtimes) rows.push_back({"Runtime", runtime});
  if (!output.requirements.empty()) rows.push_back({"Requires", io::join(output.requirements, ", ")});
  if (!output.glibc.empty()) rows.push_back({"glibc", output.glibc + " or later"});
  if (!output.raised_tag.empty()) rows.push_back({"Tag", output.raised_tag});
  if (!output.release.empty())
    rows.push_back({"ROCm", describe_release(output.release, output.is_for_windows)});
  if (!output.gpus.empty())
    rows.push_back({"GPUs", io::join(output.served.empty() ? output.gpus : output.served, " ")});
  for (const std::string& lack : output.lacks) rows.push_back({"Without", lack});
  if (output.pruned.binaries != 0) {
    rows.push_back(
        {"Pruned",
         fmt::format("{}, from {} to {}", io::count_of(output.pruned.binaries, "binary", "binaries"),
                     io::format_size(output.pruned.before), io::format_size(output.pruned.after))});
  }
  if (!output.savings.empty()) rows.push_back({"Shaken", describe_total(output.savings)});
  for (const std::string& line : io::words(as_columns(saving_rows(output.savings)), "\n"))
    rows.push_back({"", std::string(io::trim(line))});
  append(rows, download_rows(output.downloads));
  if (!output.projects.empty()) {
    rows.push_back({"Register", io::join(output.projects, " ")});
    rows.push_back({"", "before you publish this wheel, or a stranger could take these names"});
  }
  return rows;
}

}  // namespace

std::string dry_run_as_text(const api::Output& output, bool every_step) {
  constexpr std::size_t kMostSteps = 14;
  Strings steps = output.note.empty() ? output.steps : Strings{output.note};
  if (!every_step && steps.size() > kMostSteps)
    steps = {fmt::format("-v shows the plan's {} lines", steps.size())};
  std::string text =
      io::printable(fmt::format("{} -> {}  [policy {}]", output.input, output.output, output.policy)) + "\n";
  for (const std::string& step : steps) text += "  " + io::printable(step) + "\n";
  Rows rows = output.note.empty() ? summarise(output) : Rows{};
  if (output.is_sibling()) rows = {{"Holds", describe_sibling(output)}};
  rows.push_back({"Size", "about " + io::format_size(output.size)});
  return text + as_columns(rows);
}

std::string repair_as_text(const api::Output& output, bool colour) {
  if (output.is_sibling()) {
    return paint(io::printable(output.output), Colour::bold, colour) +
           io::printable(fmt::format("  {}: {}", io::format_size(output.size), describe_sibling(output))) +
           "\n";
  }
  std::string text =
      paint(io::printable(output.output), Colour::bold, colour) +
      io::printable(fmt::format("  {}, policy {}", io::format_size(output.size), output.policy)) +
      describe_if_unverified(output.checks) + "\n";
  text += output.note.empty() ? as_columns(summarise(output)) : "  " + output.note + "\n";
  if (!output.note.empty() && !output.gpus.empty())
    text += as_columns({{"GPUs", io::join(output.gpus, " ")}});
  return text + checks_as_text(output.checks, colour);
}

std::string repairs_as_json(const std::vector<api::Output>& outputs, bool dry_run) {
  return dump({{"dry_run", dry_run}, {"outputs", array_of(outputs, output_as_json)}});
}

std::string describe_if_unverified(const verify::Checks& checks) {
  const auto is_telling = [](const verify::Check& check) {
    return check.opened_binaries || check.status == verify::Status::failed;
  };
  return checks.empty() || std::ranges::any_of(checks, is_telling) ? ""
                                                                   : ", not verified: no binary was opened";
}

std::string checks_as_text(verify::Checks checks, bool colour) {
  // The device check is last in the list, and runs ahead of these two.
  std::ranges::stable_partition(checks, [](const verify::Check& check) {
    return check.kind != verify::Kind::launch && check.kind != verify::Kind::run;
  });
  constexpr std::size_t kShortReason = 60;
  std::string text, previous;
  for (const verify::Check& check : checks) {
    // An import's reason starts with the name of the module.
    const bool repeats = check.status == verify::Status::skipped &&
                         io::contains(previous, check.detail.substr(0, check.detail.find('\n')));
    previous = check.detail;
    const std::string detail = repeats && check.detail.size() > kShortReason
                                   ? "for the same reason"
                                   : io::printable_lines(check.detail);
    const Colour shade =
        std::array{Colour::green, Colour::red, Colour::yellow}.at(static_cast<std::size_t>(check.status));
    text += fmt::format("  {:8}  {}  {}\n", to_string(check.kind),
                        paint(fmt::format("{:7}", to_string(check.status)), shade, colour),
                        io::replace_all(detail, "\n", "\n" + std::string(21, ' ')));
  }
  return text;
}

std::string verdicts_as_json(const std::vector<api::VerifyResult::Verdict>& verdicts, bool ok) {
  Json list = Json::array(), downloads = Json::array();
  for (const auto& verdict : verdicts) {
    for (Json download : array_of(verdict.downloads, download_as_json)) {
      download["artifact"] = verdict.artifact;
      downloads.push_back(std::move(download));
    }
    for (Json check : array_of(verdict.result.checks, check_as_json)) {
      check["artifact"] = verdict.artifact;
      list.push_back(std::move(check));
    }
  }
  return dump({{"ok", ok}, {"checks", list}, {"downloads", downloads}});
}

std::string failure_as_json(const Error& error) {
  const auto* rejection = dynamic_cast<const api::Rejection*>(&error);
  return dump(
      {{"ok", false},
       {"error", {{"message", error.what()}, {"exit_code", static_cast<int>(error.failure())}}},
       {"findings",
        array_of(rejection != nullptr ? rejection->findings() : audit::Findings{}, finding_as_json)},
       {"checks", array_of(rejection != nullptr ? rejection->checks() : verify::Checks{}, check_as_json)}});
}

std::string cache_as_json(const archive::Cache& cache) {
  const archive::Cache::Usage usage = cache.usage();
  return dump({{"folder", cache.folder()},
               {"entries", usage.entries},
               {"size", usage.bytes},
               {"capacity", cache.capacity()}});
}

}  // namespace rocwheel::report

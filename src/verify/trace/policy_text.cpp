// A trace, written as a policy.

#include <nlohmann/json.hpp>

#include "io/files.hpp"
#include "verify/trace/trace.hpp"

namespace rocwheel::verify {
namespace {

/// A JSON string is a TOML string.
std::string toml_string(const std::string& text) { return nlohmann::json(io::printable(text)).dump(); }

std::string toml_list(const Strings& items) {
  return items.empty() ? "[]" : "[\n  " + io::join(items, ",\n  ") + ",\n]";
}

std::string as_comment(std::string_view heading, const Strings& items) {
  const std::string lines = io::join(list_of(items, io::printable), "\n#   ");
  return items.empty() ? "" : fmt::format("\n# {}\n#   {}\n", heading, lines);
}

struct CatalogueEntry {
  Strings dlopen, data, siblings;  ///< Inline tables.
};

class PolicyText {
 public:
  explicit PolicyText(const policy::Policy& policy) : policy_(policy) {}

  void add(const Trace::Miss& miss) {
    switch (miss.kind) {
      case Trace::Miss::Kind::library:
        add_library(miss);
        break;
      case Trace::Miss::Kind::fixed_plug_in:
        fixed_.push_back(describe(miss));
        break;
      case Trace::Miss::Kind::header:
        headers_.push_back(miss.path);
        break;
      case Trace::Miss::Kind::data:
      case Trace::Miss::Kind::program:
        add_file(miss);
        break;
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    if (!include_.empty())
      text += "\n# The artifact's own code opened these.\ninclude = " + toml_list(include_) + "\n";
    if (!headers_.empty())
      text +=
          fmt::format("\n# Kernels included {}.\nheaders = true\n", io::printable(io::abridge(headers_, 2)));
    text += as_comment(
        "These were opened at paths that do not follow a library's own. Ship them with --add-data, and\n"
        "# point the code that opens them at the copies.",
        elsewhere_);
    text += as_comment(
        "These plug-ins were opened from a folder that is compiled in, and no policy can change that. Build\n"
        "# the code that opens them to look beside itself, and put them there with --add-data.",
        fixed_);
    for (const auto& [key, entry] : entries_) {
      text += fmt::format("\n[catalogue.{}]\n", toml_string(key));
      if (!entry.dlopen.empty()) text += "dlopen = " + toml_list(entry.dlopen) + "\n";
      if (!entry.data.empty()) text += "data = " + toml_list(entry.data) + "\n";
      if (!entry.siblings.empty()) text += "companions = " + toml_list(entry.siblings) + "\n";
    }
    return text;
  }

 private:
  static std::string describe(const Trace::Miss& miss) {
    return fmt::format("{}, by {}", miss.path,
                       miss.asker.empty() ? "the artifact" : io::file_name(miss.asker));
  }

  CatalogueEntry& entry_of(const std::string& asker) {
    const policy::Library* library = policy_.find_library(io::file_name(asker));
    return entries_[library != nullptr ? library->key : policy::stem_of(io::file_name(asker))];
  }

  void add_library(const Trace::Miss& miss) {
    if (miss.asker.empty()) {
      add_once(include_, toml_string(miss.path));
      return;
    }
    add_once(entry_of(miss.asker).dlopen, fmt::format("{{ names = [{}], required = true, unnamed = true }}",
                                                      toml_string(io::file_name(miss.path))));
  }

  void add_file(const Trace::Miss& miss) {
    const std::string way = io::relative_path(io::parent_of(io::real_path(miss.asker)), miss.path);
    if (miss.asker.empty() || way.starts_with("../..")) {
      elsewhere_.push_back(describe(miss));
      return;
    }
    // Other calls and other GPUs use the files beside it, so a folder of the library's own is taken whole.
    const std::string folder = io::parent_of(way);
    const bool takes_folder = miss.kind == Trace::Miss::Kind::data &&
                              !has(Strings{"", "..", "../share", "../lib", "../etc"}, folder);
    CatalogueEntry& entry = entry_of(miss.asker);
    add_once(miss.kind == Trace::Miss::Kind::program ? entry.siblings : entry.data,
             fmt::format("{{ from = [{}], required = true }}", toml_string(takes_folder ? folder : way)));
  }

  const policy::Policy& policy_;
  Strings include_, headers_, elsewhere_, fixed_;
  std::map<std::string, CatalogueEntry> entries_;
};

std::string symbols_as_policy(const Strings& symbols) {
  const Strings items = list_of(symbols, toml_string);
  return items.empty() ? ""
                       : "\n# These were looked up by name, so --shake must keep them.\nkeep_symbols = " +
                             toml_list(items) + "\n";
}

}  // namespace

std::string trace_as_policy(const Trace& trace, const policy::Policy& policy, const std::string& base) {
  PolicyText body(policy);
  for (const Trace::Miss& miss : trace.misses) body.add(miss);
  std::string providers;
  for (const policy::Borrowing& borrowing : trace.borrowings) {
    providers += fmt::format("\n# It links libraries of {}, which the wheel will require.\n{}",
                             io::printable(borrowing.distribution), policy::as_policy_tables(borrowing));
  }
  const std::string found =
      trace.misses.empty() && providers.empty() ? "It opened nothing" : "This is what it opened";
  return fmt::format(
      "# Traced on {}. {} that the policy {} would not have bundled.\nformat = 1\nextends = {}\n{}",
      trace.gpu, found, toml_string(policy.name), toml_string(base),
      symbols_as_policy(trace.symbols) + body.text() + providers);
}

}  // namespace rocwheel::verify

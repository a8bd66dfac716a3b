#include "repair/assemble/python.hpp"

#include <nlohmann/json.hpp>

#include "io/embedded.hpp"
#include "policy/releases.hpp"

namespace rocwheel::plan {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Loader::Library, name, package, required, modules, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Loader::Shared, path, symbols, is_for_gpus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Loader::Variable, name, value, marker, appends,
                                                  is_path_list, is_shared)
}  // namespace rocwheel::plan

namespace rocwheel::repair {

io::EmbeddedFiles embedded_files();

namespace {

/// Splits Python into statements, as far as the top of a file needs.
class Statements {
 public:
  explicit Statements(std::string_view source)
      : source_(source), at_(source.size() - io::without_bom(source).size()) {}

  /// Passes blank lines and comments, and returns where the next statement's line starts.
  std::size_t skip_comments() {
    while (true) {
      const std::size_t first = source_.find_first_not_of(" \t\f", at_);
      if (first == std::string_view::npos || !io::contains("#\r\n", source_.substr(first, 1))) return at_;
      at_ = std::min(source_.find_first_of("\r\n", first), source_.size());
      skip_line_end();
    }
  }

  /// The next statement with each string as one quote, and without comments. It stops after ";" or a line
  /// end.
  std::string next() {
    std::string outline;
    for (int depth = 0; at_ < source_.size();) {
      const char c = source_[at_];
      if (c == '"' || c == '\'') {
        skip_string();
        outline += '"';
      } else if (c == '#') {
        at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
      } else if (c == '\\') {
        ++at_;
        skip_line_end();
        outline += ' ';
      } else if (depth == 0 && (c == ';' || c == '\r' || c == '\n')) {
        if (c == ';') {
          ++at_;
        } else {
          skip_line_end();
        }
        break;
      } else {
        if (c == '(' || c == '[' || c == '{') ++depth;
        if (c == ')' || c == ']' || c == '}') --depth;
        outline += source_[at_++];
      }
    }
    return outline;
  }

  [[nodiscard]] std::size_t position() const { return at_; }

 private:
  void skip_line_end() {
    if (source_.substr(at_).starts_with('\r')) ++at_;
    if (source_.substr(at_).starts_with('\n')) ++at_;
  }

  void skip_string() {
    const std::string triple(3, source_[at_]);
    const std::string quote = source_.substr(at_).starts_with(triple) ? triple : triple.substr(0, 1);
    for (at_ += quote.size(); at_ < source_.size() && !source_.substr(at_).starts_with(quote);)
      at_ += source_[at_] == '\\' ? 2 : 1;
    at_ = std::min(at_ + quote.size(), source_.size());
  }

  std::string_view source_;
  std::size_t at_;
};

bool is_docstring(const std::string& outline) {
  const Strings prefixes = io::words(io::lower(outline), "\"() \t\f\r\n");
  return io::contains(outline, "\"") &&
         std::ranges::all_of(prefixes, [](const std::string& word) { return word == "r" || word == "u"; });
}

bool is_future_import(const std::string& outline) {
  const Strings words = io::words(outline, " \t\f");
  return words.size() > 2 && words[0] == "from" && words[1] == "__future__";
}

/// Python spells all as JSON does, but for truth values. These become numbers.
nlohmann::json for_python(nlohmann::json value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_structured()) return value;
  for (nlohmann::json& item : value) item = for_python(item);
  return value;
}

nlohmann::json describe_providers(const std::map<std::string, plan::Loader::Borrowed>& borrowings) {
  nlohmann::json providers = nlohmann::json::array();
  for (const auto& [name, borrowed] : borrowings) {
    if (borrowed.libraries.empty()) continue;
    const policy::Provider& provider = borrowed.provider;
    const std::string& wanted = provider.requirement.empty() ? name : provider.requirement;
    providers.push_back({{"description", provider.description.empty() ? name : provider.description},
                         {"advice", provider.advice.empty() ? "Install " + wanted : provider.advice},
                         {"index", provider.index},
                         {"module", provider.import},
                         {"series", io::format_version(provider.series)},
                         {"demands_series", borrowed.demands_series},
                         {"folders", provider.folders},
                         {"pip_folders", policy::releases().pip_folders},
                         {"libraries", borrowed.libraries}});
  }
  return providers;
}

}  // namespace

std::string read_template(std::string_view name) {
  return std::string(io::content_of(embedded_files(), name));
}

std::string fill_settings(std::string_view name, const nlohmann::json& settings) {
  const std::string literal =
      for_python(settings).dump(4, ' ', false, nlohmann::json::error_handler_t::replace);
  return io::replace_all(read_template(name), "NotImplemented", literal);
}

Insertion plan_import(std::string_view source, const std::string& module) {
  Statements statements(source);
  std::size_t offset = statements.skip_comments();
  for (bool first = true; statements.position() < source.size(); first = false) {
    const std::string outline = statements.next();
    if (!(first && is_docstring(outline)) && !is_future_import(outline)) break;
    offset = statements.position();
    statements.skip_comments();
  }
  // A lazy import (PEP 810) runs only once its name is used.
  const std::string statement = fmt::format("import {0}; {0}.__name__; del {0}", module);
  const char before = offset == source.size() - io::without_bom(source).size() ? '\n' : source[offset - 1];
  const bool in_comment = offset == source.size();  // Or at least at the end, where a new line does no harm.
  if (before == ';' && !in_comment) return {offset, " " + statement + ";"};
  const std::size_t first_end = source.find_first_of("\r\n");
  const std::string_view ends = first_end == std::string_view::npos ? "\n" : source.substr(first_end, 2);
  const std::string_view line_end = ends == "\r\n" ? ends : ends.substr(0, 1);
  return {offset, fmt::format("{}{}  # added by rocwheel{}", before == '\n' || before == '\r' ? "" : line_end,
                              statement, line_end)};
}

std::string make_loader(const plan::Loader& loader, const std::string& distribution,
                        const io::Version& release, const std::string& shaking_record) {
  nlohmann::json back_ends = nlohmann::json::array();
  for (const plan::Loader::BackEnd& back_end : loader.back_ends) {
    back_ends.push_back({{"files", back_end.files},
                         {"modules", back_end.modules},
                         {"at_import", back_end.at_import},
                         {"providers", describe_providers(back_end.borrowed)}});
  }
  const nlohmann::json settings = {{"distribution", distribution},
                                   {"release", io::format_version(release, 2)},
                                   {"all_modules", loader.all_modules},
                                   {"is_needed", loader.is_needed},
                                   {"support", loader.support},
                                   {"needs_freezing_help", loader.needs_freezing_help},
                                   {"libraries", loader.libraries},
                                   {"runtimes", loader.runtimes},
                                   {"folders", loader.folders},
                                   {"modules", loader.modules},
                                   {"imports", loader.imports},
                                   {"aliases", loader.aliases},
                                   {"tops", loader.tops},
                                   {"shaking_record", shaking_record},
                                   {"shared", loader.shared},
                                   {"preloads", loader.preloads},
                                   {"first_imports", loader.first_imports},
                                   {"variables", loader.variables},
                                   {"back_ends", back_ends},
                                   {"providers", describe_providers(loader.borrowed)}};
  return fill_settings("loader.py", settings);
}

std::string make_shim(const std::string& loader_module) {
  return io::replace_all(read_template("shim.py"), "LOADER", loader_module);
}

std::string make_launcher(const std::string& program, const std::string& loader_module) {
  return "#!python\n" + fill_settings("launcher.py", {{"program", program}, {"loader", loader_module}});
}

}  // namespace rocwheel::repair

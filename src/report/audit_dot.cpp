#include "rocwheel/report/audit.hpp"

namespace rocwheel::report {
namespace {

/// Graphviz reads backslash sequences and HTML entities inside a quoted string.
std::string quoted(const std::string& text) {
  const std::string plain = io::replace_all(io::replace_all(io::printable(text), "\\", "\\\\"), "&", "&amp;");
  return '"' + io::replace_all(plain, "\"", "\\\"") + '"';
}

}  // namespace

std::string audit_as_dot(const Reports& reports) {
  std::string text;
  for (const audit::Report& report : reports) {
    text += fmt::format("digraph {} {{\n  rankdir=LR;\n  node [shape=box, style=filled, fillcolor=white];\n",
                        quoted(report.artifact));
    for (std::size_t i = 0; i < report.libraries.size(); ++i) {
      const audit::Library& library = report.libraries[i];
      if (library.action == "system") continue;
      const char* fill = library.path.empty()         ? "mistyrose"
                         : library.action == "own"    ? "lightblue"
                         : library.action == "vendor" ? "palegreen"
                                                      : "white";
      text += fmt::format("  n{} [label={}, fillcolor={}];\n", i, quoted(library.name), fill);
      for (const audit::Library::Need& need : library.needs) {
        if (report.libraries[need.library].action == "system") continue;
        text += fmt::format("  n{} -> n{}{};\n", i, need.library,
                            need.link == "needed" ? "" : " [style=dashed, label=" + need.link + "]");
      }
    }
    text += "}\n";
  }
  return text;
}

}  // namespace rocwheel::report

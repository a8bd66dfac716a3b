// A trace, written as a policy.

#include <nlohmann/json.hpp>

#include "verify/trace/trace.hpp"

namespace rocwheel::verify {
namespace {

/// A JSON string is a TOML string.
std::string toml_string(const std::string& text) { return nlohmann::json(io::printable(text)).dump(); }

/// A key and its list; "" if there are no items. `form` is that of one item.
std::string toml_list(std::string_view key, const Strings& items, std::string_view form = "{}") {
  std::string lines;
  for (const std::string& item : items)
    lines += "  " + fmt::format(fmt::runtime(form), toml_string(item)) + ",\n";
  return items.empty() ? "" : fmt::format("{} = [\n{}]\n", key, lines);
}

std::string as_comment(std::string_view heading, const Strings& items) {
  const std::string lines = io::join(list_of(items, io::printable), "\n#   ");
  return items.empty() ? "" : fmt::format("\n# {}\n#   {}\n", heading, lines);
}

std::string describe_misses(const Trace& trace) {
  std::string text;
  if (!trace.libraries.empty())
    text += "\n# The artifact's own code opened these.\n" + toml_list("include", trace.libraries);
  if (!trace.headers.empty())
    text += fmt::format("\n# Kernels included {}.\nheaders = true\n",
                        io::printable(io::abridge(trace.headers, 2)));
  text += as_comment(
      "These were opened at paths that no policy can change. Ship them with --add-data, and make\n"
      "# the code that opens them look for the copies.",
      trace.elsewhere);
  for (const auto& [key, needs] : trace.catalogue) {
    text += fmt::format("\n[catalogue.{}]\n", toml_string(key));
    text += toml_list("dlopen", needs.libraries, "{{ names = [{}], required = true, unnamed = true }}");
    text += toml_list("data", needs.data, "{{ from = [{}], required = true }}");
    text += toml_list("companions", needs.companions, "{{ from = [{}], required = true }}");
  }
  return text;
}

}  // namespace

std::string trace_as_policy(const Trace& trace, const policy::Policy& policy, const std::string& base) {
  std::string body = describe_misses(trace);
  for (const policy::Borrowing& borrowing : trace.borrowings) {
    body += fmt::format("\n# It links libraries of {}, which the wheel will require.\n{}",
                        io::printable(borrowing.distribution), policy::as_policy_tables(borrowing));
  }
  const char* found = body.empty() ? "It opened nothing" : "This is what it opened";
  if (!trace.symbols.empty())
    body = "\n# These were looked up by name, so --shake must keep them.\n" +
           toml_list("keep_symbols", trace.symbols) + body;
  return fmt::format(
      "# Traced on {}. {} that the policy {} would not have bundled.\nformat = 1\nextends = {}\n{}",
      trace.gpu, found, toml_string(policy.name), toml_string(base), body);
}

}  // namespace rocwheel::verify

#include "rocwheel/io/limits.hpp"

#include <map>

#include "rocwheel/io/error.hpp"
#include "rocwheel/io/text.hpp"

namespace rocwheel::io {
namespace {

void check(const std::string& subject, std::uint64_t value, std::uint64_t limit, std::string_view name,
           std::string_view unit) {
  if (value <= limit) return;
  fail("{}: it exceeds the limit of {} {}. If you trust it, raise the limit with --limit {}=N", subject,
       limit, unit, name);
}

}  // namespace

void Limits::set(const std::string& assignment) {
  const std::map<std::string, std::uint64_t*> fields = {
      {"members", &members}, {"size", &size}, {"depth", &depth}, {"graph", &graph}};
  const Strings parts = split(assignment, "=");
  const auto value = parts.size() == 2 ? parse_size(parts[1]) : std::nullopt;
  if (!value || !fields.contains(parts[0])) {
    refuse("--limit {}: write members=N, size=N, depth=N or graph=N, such as size=200GB", assignment);
  }
  *fields.at(parts[0]) = *value;
}

void Limits::check_members(const std::string& subject, std::uint64_t value) const {
  check(subject, value, members, "members", "members");
}

void Limits::check_size(const std::string& subject, std::uint64_t value) const {
  check(subject, value, size, "size", "unpacked bytes");
}

void Limits::check_depth(const std::string& subject, std::uint64_t value) const {
  check(subject, value, depth, "depth", "levels of nesting");
}

void Limits::check_graph(const std::string& subject, std::uint64_t value) const {
  check(subject, value, graph, "graph", "edges in its dependency graph");
}

}  // namespace rocwheel::io

// The policy and cache commands.

#include "commands.hpp"
#include "rocwheel/io/files.hpp"

namespace rocwheel::cli {

int manage_policies(const Arguments& arguments) {
  if (arguments.command == "policy list") {
    for (const std::string& name : policy::builtin_names())
      print(fmt::format("{:12} {}\n", name, policy::load(name).description));
  }
  for (const std::string& operand : arguments.operands) {
    const std::string_view builtin = policy::builtin_text(io::lower(operand));
    if (arguments.command == "policy check") {
      print(
          io::printable(fmt::format("{}: the policy \"{}\" is valid", operand, policy::load(operand).name)) +
          "\n");
    } else {
      print(builtin.empty() ? policy::load(operand).user_texts.back() : std::string(builtin));
    }
  }
  return 0;
}

int manage_cache(const Arguments& arguments) {
  const archive::Cache cache = open_cache(arguments);
  if (cache.folder().empty())
    refuse("there is no cache, because neither XDG_CACHE_HOME nor HOME is set. Name one with --cache-dir");
  if (arguments.command == "cache clear") {
    cache.clear();
    if (cache.usage().entries != 0)
      fail("{}: its entries cannot be removed. Check its permissions", cache.folder());
  }
  const archive::Cache::Usage usage = cache.usage();
  print(arguments.json ? report::cache_as_json(cache)
                       : fmt::format("{}\n  {}, {} of at most {}\n", io::printable(cache.folder()),
                                     io::count_of(usage.entries, "entry", "entries"),
                                     io::format_size(usage.bytes), io::format_size(cache.capacity())));
  return 0;
}

}  // namespace rocwheel::cli

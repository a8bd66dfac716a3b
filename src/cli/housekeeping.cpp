// The policy, cache and completion commands.

#include "shared_flags.hpp"

namespace rocwheel::cli {
namespace {

int list_policies() {
  for (const std::string& name : policy::builtin_names())
    print(fmt::format("{:12} {}\n", name, policy::load(name).description));
  return 0;
}

int show_policy(const std::string& name) {
  const std::string_view builtin = policy::builtin_text(io::lower(name));
  print(builtin.empty() ? policy::load(name).user_texts.back() : std::string(builtin));
  return 0;
}

int check_policies(const Strings& files) {
  for (const std::string& file : files)
    print(io::printable(fmt::format("{}: the policy \"{}\" is valid", file, policy::load(file).name)) + "\n");
  return 0;
}

void add_policy_commands(CommandLine& line) {
  const auto operands = std::make_shared<Strings>();
  Command& parent = line.add("policy", "List, show and check policies",
                             "  rocwheel policy list\n  rocwheel policy check my.toml");
  line.add_below(parent, "list", "List the built-in policies", "  rocwheel policy list")
      .on_run(list_policies);
  Command& show = line.add_below(parent, "show", "Print a policy, or one of the tables of facts",
                                 "  rocwheel policy show lightweight\n  rocwheel policy show catalogue");
  show.operands("NAME", *operands, "A policy, or catalogue, processors, releases or platforms", 1);
  show.on_run([operands] { return show_policy(operands->front()); });
  Command& check = line.add_below(parent, "check", "Check policy files", "  rocwheel policy check my.toml");
  check.operands("FILE", *operands, "Policy files", Command::kAnyNumber);
  check.on_run([operands] { return check_policies(*operands); });
}

struct CacheCommand {
  CacheFlags cache;
  bool clears = false;
  bool json = false;
};

int manage_cache(const CacheCommand& flags) {
  const archive::Cache cache = flags.cache.read();
  if (cache.folder().empty())
    refuse("there is no cache, because neither XDG_CACHE_HOME nor HOME is set. Name one with --cache-dir");
  if (flags.clears) {
    cache.clear();
    if (cache.usage().entries != 0)
      fail("{}: its entries cannot be removed. Check its permissions", cache.folder());
  }
  const archive::Cache::Usage usage = cache.usage();
  print(flags.json ? report::cache_as_json(cache)
                   : fmt::format("{}\n  {}, {} of at most {}\n", io::printable(cache.folder()),
                                 io::count_of(usage.entries, "entry", "entries"),
                                 io::format_size(usage.bytes), io::format_size(cache.capacity())));
  return 0;
}

void declare_cache_command(Command& command, bool clears) {
  const auto flags = std::make_shared<CacheCommand>(CacheCommand{.clears = clears});
  command.flag("--json", flags->json, "Print the result as JSON");
  flags->cache.declare(command);
  command.on_run([flags] { return manage_cache(*flags); });
}

void add_cache_commands(CommandLine& line) {
  Command& parent =
      line.add("cache", "Inspect or empty the cache of compressed libraries", "  rocwheel cache info");
  declare_cache_command(
      line.add_below(parent, "info", "Show the cache's folder and size", "  rocwheel cache info"), false);
  declare_cache_command(line.add_below(parent, "clear", "Remove every entry", "  rocwheel cache clear"),
                        true);
}

void add_completion(CommandLine& line) {
  const auto shell = std::make_shared<Strings>();
  Command& command =
      line.add("completion", "Print a completion script for a shell", "  source <(rocwheel completion bash)");
  command.operands("SHELL", *shell, "bash, zsh or fish", 1);
  command.on_run([shell, &line] {
    print(make_completion(shell->front(), line.list_words()));
    return 0;
  });
}

}  // namespace

void add_housekeeping(CommandLine& line) {
  add_policy_commands(line);
  add_cache_commands(line);
  add_completion(line);
}

}  // namespace rocwheel::cli

// The policy, cache and completion commands.

#include "cli/command_line.hpp"
#include "report/repair.hpp"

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
  Command& parent = line.add("policy", "List, show and check policies",
                             "  rocwheel policy list\n  rocwheel policy check my.toml");
  line.add_below(parent, "list", "List the built-in policies", "  rocwheel policy list").run = list_policies;
  Command& show = line.add_below(parent, "show", "Print a policy, or one of the tables of facts",
                                 "  rocwheel policy show lightweight\n  rocwheel policy show catalogue");
  show.operands("NAME", "A policy, or catalogue, processors, releases or platforms", 1);
  show.run = [&] { return show_policy(show.request.inputs.paths[0]); };
  Command& check = line.add_below(parent, "check", "Check policy files", "  rocwheel policy check my.toml");
  check.operands("FILE", "Policy files", Command::kAnyNumber);
  check.run = [&] { return check_policies(check.request.inputs.paths); };
}

int manage_cache(const Command& command, bool clears) {
  const archive::Cache cache(command.request.cache_folder, command.request.cache_size);
  if (cache.folder().empty())
    refuse("there is no cache, because neither XDG_CACHE_HOME nor HOME is set. Name one with --cache-dir");
  if (clears) {
    cache.clear();
    if (cache.usage().entries != 0)
      fail("{}: its entries cannot be removed. Check its permissions", cache.folder());
  }
  const archive::Cache::Usage usage = cache.usage();
  print(command.json ? report::cache_as_json(cache)
                     : fmt::format("{}\n  {}, {} of at most {}\n", io::printable(cache.folder()),
                                   io::count_of(usage.entries, "entry", "entries"),
                                   io::format_size(usage.bytes), io::format_size(cache.capacity())));
  return 0;
}

void declare_cache_command(Command& command, bool clears) {
  command.add_json_flag();
  command.add_flags_of(policy::kCache);
  command.run = [&command, clears] { return manage_cache(command, clears); };
}

void add_cache_commands(CommandLine& line) {
  Command& parent =
      line.add("cache", "Inspect or empty the cache of compressed libraries", "  rocwheel cache info");
  declare_cache_command(
      line.add_below(parent, "info", "Show the cache's folder and size", "  rocwheel cache info"), false);
  declare_cache_command(line.add_below(parent, "clear", "Remove every entry", "  rocwheel cache clear"),
                        true);
}

std::string make_completion(const std::string& shell, const CommandWords& commands) {
  const std::string policies = io::join(policy::builtin_names(), " ");
  Strings names;
  std::string cases, fish;
  for (const auto& [name, words] : commands) {
    names.push_back(name);
    cases += fmt::format("    {}) words='{}' ;;\n", name, io::join(words, " "));
    fish += fmt::format("complete -c rocwheel -n __fish_use_subcommand -f -a {}\n", name);
    for (const std::string& word : words) {
      fish += fmt::format("complete -c rocwheel -n '__fish_seen_subcommand_from {}' {}{}\n", name,
                          word.starts_with("--") ? "-l " + word.substr(2) : "-a " + word,
                          word == "--policy" ? " -r -a '" + policies + "'" : "");
    }
  }
  if (shell == "fish") return fish;
  if (shell != "bash" && shell != "zsh")
    refuse("there is no completion for \"{}\". Choose bash, zsh or fish", shell);
  return fmt::format(R"({}_rocwheel() {{
  local words='' typed="${{COMP_WORDS[COMP_CWORD]}}"
  case "${{COMP_WORDS[1]}}" in
{}  esac
  # An operand is left to the shell's own completion of file names.
  if [[ $COMP_CWORD -eq 1 ]]; then
    words='{} --help --version'
  elif [[ ${{COMP_WORDS[COMP_CWORD-1]}} == --policy ]]; then
    words='{}'
  elif [[ $typed != -* && ( $words == -* || $COMP_CWORD -gt 2 ) ]]; then
    words=''
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _rocwheel rocwheel
)",
                     shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "", cases,
                     io::join(names, " "), policies);
}

void add_completion(CommandLine& line) {
  Command& command =
      line.add("completion", "Print a completion script for a shell", "  source <(rocwheel completion bash)");
  command.operands("SHELL", "bash, zsh or fish", 1);
  command.run = [&] {
    print(make_completion(command.request.inputs.paths[0], line.list_words()));
    return 0;
  };
}

}  // namespace

void add_housekeeping(CommandLine& line) {
  add_policy_commands(line);
  add_cache_commands(line);
  add_completion(line);
}

}  // namespace rocwheel::cli

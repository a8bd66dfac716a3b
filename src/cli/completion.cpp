#include "completion.hpp"

#include "rocwheel/io/error.hpp"
#include "rocwheel/policy/policy.hpp"

namespace rocwheel::cli {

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

}  // namespace rocwheel::cli

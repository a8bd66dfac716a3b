#include "command_line.hpp"

#include <sstream>

#include "commands.hpp"
#include "io/system.hpp"
#include "rocwheel/io/files.hpp"

namespace rocwheel::cli {
namespace {

void refuse_foreign_flags(const Strings& words) {
  const std::map<std::string, std::string> foreign = {
      {"--custom-patch", "Use --no-python-loader, and add the DLL folder yourself"},
      {"--include-symbols", "Add the .pdb files in your build"},
      {"--include-imports", "Add the .lib files in your build"},
      {"--extract-dir", "rocwheel does not extract the wheel"}};
  for (const std::string& word : words) {
    const auto found = foreign.find(word.substr(0, word.find('=')));
    if (found != foreign.end()) refuse("delvewheel's {} is not supported. {}", found->first, found->second);
  }
}

Strings read_variable(const std::string& key, bool is_list) {
  std::string variable = io::replace_all(key, "-", "_");
  for (char& c : variable) c = static_cast<char>(std::toupper(c));
  std::string value = io::environment("ROCWHEEL_" + variable);
  if (value.empty() && (key == "plat" || key == "zip-compression-level"))
    value = io::environment("AUDITWHEEL_" + variable);
  if (value.empty()) return {};
  return is_list ? io::words(value, ",") : Strings{value};
}

}  // namespace

Command::Command(CLI::App& parent, const std::string& name, const std::string& summary,
                 const std::string& examples)
    : app_(parent.add_subcommand(name, summary)) {
  app_->footer("Examples:\n" + examples);
  app_->get_formatter()->enable_footer_formatting(false);
}

void Command::operands(const std::string& name, Strings& values, const std::string& help, int most) {
  app_->add_option(name, values, help)
      ->required()
      ->expected(1, most)
      ->allow_extra_args(most == kAnyNumber)
      ->type_name("");
  if (most != 1) operands_ = &values;
}

void Command::expand_operands() {
  if (operands_ == nullptr) return;
  for (const std::string& word : std::exchange(*operands_, {})) append(*operands_, io::expand_operand(word));
}

void Command::toggle(const std::string& names, bool& value, const std::string& help) {
  settings_.push_back({app_->add_flag(names, value, help), SettingKind::flag});
}

/// Flags come first, then the environment, then pyproject.toml.
void Command::fill_from_settings(const std::map<std::string, SettingKind>& known) {
  if (settings_.empty()) return;
  const std::map<std::string, Strings> project = policy::read_project_settings("pyproject.toml", known);
  for (const Setting& entry : settings_) {
    const std::string& key = entry.option->get_lnames()[0];
    if (entry.option->count() != 0) {
      typed_.push_back("--" + key);
      continue;
    }
    Strings words = read_variable(key, entry.option->get_expected_max() > 1);
    const std::string source = words.empty() ? "pyproject.toml" : "the environment";
    if (words.empty() && project.contains(key)) words = project.at(key);
    if (words.empty()) continue;
    if (key == "gfx" || key == "emulate") words = {io::join(words, ",")};
    if (key == "ldpaths") words = {io::join_paths(words)};
    try {
      entry.option->add_result(words)->run_callback();
    } catch (const CLI::Error& error) {
      refuse("{}: the setting \"{}\" is not valid ({})", source, key, error.what());
    }
  }
}

CommandLine::CommandLine() {
  app_.set_version_flag("-V,--version", fmt::format("rocwheel {}", api::version()));
  app_.add_flag("-v,--verbose", verbose_, "Print more detail")->default_str("");
  app_.add_flag("-q,--quiet", quiet_, "Print no summary, warnings or progress");
  app_.fallthrough();
  app_.footer(
      "Start with rocwheel repair dist/*.whl.\nRun rocwheel COMMAND --help for a command's flags and "
      "examples.");
}

Command& CommandLine::add(const std::string& name, const std::string& summary, const std::string& examples) {
  return commands_.emplace_back(app_, name, summary, examples);
}

Command& CommandLine::add_below(Command& parent, const std::string& name, const std::string& summary,
                                const std::string& examples) {
  parent.app().require_subcommand(1);
  return commands_.emplace_back(parent.app(), name, summary, examples);
}

std::map<std::string, SettingKind> CommandLine::list_settings() const {
  std::map<std::string, SettingKind> known = {{"backend", SettingKind::text}};  // For the build back end.
  for (const Command& command : commands_) {
    for (const Command::Setting& entry : command.settings_) known[entry.option->get_lnames()[0]] = entry.kind;
  }
  return known;
}

Command* CommandLine::parse(Strings words) {
  refuse_foreign_flags(words);
  std::ranges::reverse(words);
  try {
    app_.parse(words);
  } catch (const CLI::Success& answer) {
    std::ostringstream text;
    app_.exit(answer, text);
    print(text.str());
    return nullptr;
  } catch (const CLI::Error& error) {
    refuse("{}. See rocwheel {}--help", error.what(),
           app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ");
  }
  CLI::App* typed = &app_;
  while (!typed->get_subcommands().empty()) typed = typed->get_subcommands()[0];
  for (Command& command : commands_) {
    if (command.app_ == typed && command.run_) return &command;
  }
  print(app_.help());
  return nullptr;
}

int CommandLine::run(Strings words) {
  Command* command = parse(std::move(words));
  if (command == nullptr) return 0;
  io::set_verbosity(verbosity());
  command->expand_operands();
  command->fill_from_settings(list_settings());
  return command->run_();
}

CommandWords CommandLine::list_words() const {
  CommandWords words;
  for (const CLI::App* each : app_.get_subcommands([](const CLI::App*) { return true; })) {
    Strings& list = words[each->get_name()];
    for (const CLI::App* inner : each->get_subcommands([](const CLI::App*) { return true; }))
      list.push_back(inner->get_name());
    for (const CLI::Option* flag : each->get_options()) {
      if (!flag->get_lnames().empty() && !flag->get_group().empty())
        list.push_back("--" + flag->get_lnames()[0]);
    }
  }
  return words;
}

}  // namespace rocwheel::cli

#include "cli/command_line.hpp"

#include <sstream>

#include "io/log.hpp"
#include "io/path.hpp"
#include "io/system.hpp"

namespace rocwheel::cli {
namespace {

using Arity = policy::Field::Arity;
using policy::SettingKind;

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

void set_field(const policy::Flag& flag, const std::string& word) {
  bool is_on = true;
  if (flag.field.arity == Arity::none && !CLI::detail::lexical_cast(word, is_on))
    refuse("write true or false");
  if (is_on) flag.field.set(word);
}

}  // namespace

Command::Command(CLI::App& parent, const std::string& name, const std::string& summary,
                 const std::string& examples)
    : app_(parent.add_subcommand(name, summary)) {
  app_->footer("Examples:\n" + examples);
  app_->get_formatter()->enable_footer_formatting(false);
}

void Command::operands(const std::string& name, const std::string& help, int most) {
  app_->add_option(name, request.inputs.paths, help)
      ->required()
      ->expected(1, most)
      ->allow_extra_args(most == kAnyNumber)
      ->type_name("");
  takes_several_ = most != 1;
}

void Command::add_flags_of(policy::Commands command) {
  request.inputs.search.jobs = io::available_cores();
  if (const std::string caches = io::user_cache_folder(); !caches.empty())
    request.cache_folder = io::join_path(caches, "rocwheel");
  for (policy::Flag& flag : policy::list_flags(request)) {
    if (command != policy::kRepair && !flag.judging_help.empty()) flag.help = flag.judging_help;
    if ((flag.commands & command) != 0) add(std::move(flag));
  }
  if (command != policy::kRepair && command != policy::kShow) return;
  // These flags of delvewheel and auditwheel ask for what rocwheel always does.
  for (const char* flag :
       {"--analyze-existing", "--analyze-existing-exes", "--with-mangle", "--no-diagnostic"})
    app_->add_flag(flag)->group("");
  app_->add_option("--patcher")->check(CLI::IsMember({"patchelf", "lief-patchelf"}))->group("");
}

void Command::add(policy::Flag flag) {
  const Arity arity = flag.field.arity;
  CLI::Option* option = arity == Arity::none
                            ? app_->add_flag(flag.names)
                            : app_->add_option(flag.names)->option_text(flag.word)->allow_extra_args(false);
  option->description(arity == Arity::many ? flag.help + " (repeatable)" : flag.help)->take_all();
  option->group(flag.heading);
  flags_.push_back(std::move(flag));
}

/// Flags come first, then the environment, then pyproject.toml.
void Command::read_flags(const std::map<std::string, SettingKind>& known) {
  const bool has_settings =
      std::ranges::any_of(flags_, [](const policy::Flag& flag) { return flag.setting.has_value(); });
  std::map<std::string, Strings> project;
  if (has_settings) project = policy::read_project_settings("pyproject.toml", known);
  for (const policy::Flag& flag : flags_) {
    const std::string key = flag.name().substr(2);
    Strings words = app_->get_option(flag.name())->results();
    std::string source;
    if (words.empty() && flag.setting) {
      words = read_variable(key, flag.field.arity == Arity::many);
      source = words.empty() ? "pyproject.toml" : "the environment";
      if (words.empty()) words = project[key];
      if (flag.join != nullptr && !words.empty()) words = {flag.join(words)};
    }
    if (flag.field.arity != Arity::many && !words.empty()) words = {words.back()};
    for (const std::string& word : words) {
      try {
        set_field(flag, word);
      } catch (const InputError& error) {
        if (source.empty()) refuse("{} {}: {}", flag.name(), word, error.what());
        refuse("{}: the setting \"{}\" is not valid ({} {}: {})", source, key, flag.name(), word,
               error.what());
      }
    }
  }
  api::Inputs& inputs = request.inputs;
  inputs.policy.yields_to_record = app_->get_option_no_throw("--policy") != nullptr && !was_typed("--policy");
  append(inputs.search.add_paths, io::split_paths(io::environment("AUDITWHEEL_LD_LIBRARY_PATH")));
  if (!takes_several_) return;
  for (const std::string& word : std::exchange(inputs.paths, {}))
    append(inputs.paths, io::expand_operand(word));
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
  parent.app_->require_subcommand(1);
  return commands_.emplace_back(*parent.app_, name, summary, examples);
}

std::map<std::string, SettingKind> CommandLine::list_settings() const {
  std::map<std::string, SettingKind> known = {{"backend", SettingKind::text}};  // For the build back end.
  for (const Command& command : commands_) {
    for (const policy::Flag& flag : command.flags_) {
      if (flag.setting) known[flag.name().substr(2)] = *flag.setting;
    }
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
    if (command.app_ == typed && command.run) return &command;
  }
  print(app_.help());
  return nullptr;
}

int CommandLine::run(Strings words) {
  Command* command = parse(std::move(words));
  if (command == nullptr) return 0;
  io::set_verbosity(verbosity());
  command->read_flags(list_settings());
  return command->run();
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

#include "arguments.hpp"

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "completion.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/policy/project.hpp"

namespace rocwheel::cli {
namespace {

using Kind = policy::SettingKind;

/// Declares the flags. One that is a setting can also come from ROCWHEEL_NAME and from `name` in
/// [tool.rocwheel].
class Parser {
 public:
  Parser() {
    app_.set_version_flag("-V,--version", fmt::format("rocwheel {}", kVersion));
    app_.add_flag("-v,--verbose", verbose_, "Say more");
    app_.add_flag("-q,--quiet", quiet_, "Show no warnings or progress");
    app_.fallthrough();
    app_.footer("Run rocwheel COMMAND --help for a command's flags and examples.");
    declare_repair();
    declare_audit();
    declare_verify();
    declare_housekeeping();
    declare_peers();
  }

  std::optional<Arguments> parse(Strings words) {
    refuse_foreign_flags(words);
    std::ranges::reverse(words);
    try {
      app_.parse(words);
      const CLI::App* command = &app_;
      while (!command->get_subcommands().empty()) {
        command = command->get_subcommands()[0];
        values_.command += (values_.command.empty() ? "" : " ") + command->get_name();
      }
      if (command == &app_ || values_.command == "completion") {
        print(command == &app_ ? app_.help() : make_completion(values_.operands[0], list_words()));
        return std::nullopt;
      }
      fill_gaps(*command);
    } catch (const CLI::Success& answer) {
      std::ostringstream text;
      app_.exit(answer, text);
      print(text.str());
      return std::nullopt;
    } catch (const CLI::Error& error) {
      refuse("{}. See rocwheel {}--help", error.what(),
             app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ");
    }
    values_.verbosity = quiet_ ? -1 : verbose_;
    if (values_.plan.platform == "auto") values_.plan.platform.clear();
    return values_;
  }

 private:
  struct Setting {
    const CLI::App* command;
    CLI::Option* option;
    Kind kind;
  };

  CLI::App* command(CLI::App& parent, const std::string& name, const std::string& summary,
                    const std::string& examples) {
    current_ = parent.add_subcommand(name, summary);
    current_->footer("Examples:\n" + examples);
    current_->get_formatter()->enable_footer_formatting(false);
    return current_;
  }

  void operands(const std::string& name, const std::string& help, int most) {
    current_->add_option(name, values_.operands, help)
        ->required()
        ->expected(1, most)
        ->allow_extra_args(most < 0)
        ->type_name("");
  }

  template <class Value>
  CLI::Option* option(const std::string& names, Value& value, const std::string& word,
                      const std::string& help) {
    CLI::Option* added = current_->add_option(names, value, help)->type_name(word)->allow_extra_args(false);
    return std::is_same_v<Value, Strings> ? added
                                          : added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  template <class Value>
  CLI::Option* setting(const std::string& names, Value& value, const std::string& word,
                       const std::string& help, Kind kind = Kind::text) {
    return settings_.emplace_back(Setting{current_, option(names, value, word, help), kind}).option;
  }

  void toggle(const std::string& names, bool& value, const std::string& help) {
    settings_.push_back({current_, current_->add_flag(names, value, help), Kind::flag});
  }

  void declare_search() {
    setting("--rocm-path", values_.rocm_path, "DIR", "Take ROCm from this install", Kind::path);
    setting("--add-path", values_.add_paths, "DIR", "Also look for libraries here", Kind::path);
    setting("--ldpaths", values_.ldpaths, "A:B",
            "Look here instead of in LD_LIBRARY_PATH and the system's folders");
    setting("--sysroot", values_.sysroot, "DIR", "Look for the system's libraries below this folder",
            Kind::path)
        ->check(CLI::ExistingDirectory.description(""));
    setting("--limit", values_.limits, "NAME=N", "Raise a limit: members, size, depth or graph");
    setting("-j,--jobs", values_.jobs, "N", "Threads (default: the cores that this process may use)",
            Kind::number)
        ->check(CLI::Range(1, 1024).description(""));
  }

  void declare_policy(bool repairs) {
    setting("--policy", values_.policies, "NAME|FILE",
            repairs ? "A built-in policy or a file (default: bundled); repeat to build several variants"
                    : "A built-in policy or a file (default: the one that the artifact records, or bundled)",
            Kind::policy);
    setting("--exclude,--no-dll", values_.exclude, "LIB",
            "Leave a library outside: a stem, a name or a glob");
    setting("--gfx", values_.gfx, "LIST",
            repairs ? "Keep only these GPUs' code: targets, families or auto"
                    : "The GPUs that everything must have code for");
    toggle("--allow-mixed-rocm", values_.allow_mixed_rocm, "Accept libraries from more than one ROCm");
    setting("--windows-runtime", values_.windows_runtime, "WHICH",
            "Where a Windows wheel gets the HIP runtime")
        ->check(CLI::IsMember({"bundled", "driver"}));
    declare_search();
    current_->add_flag("--json", values_.json, "Write the result as JSON");
  }

  void declare_checks() {
    setting("--python", values_.python, "EXE", "The interpreter to import with");
    setting("--run", values_.code, "CODE", "Also run this Python code in the clean room");
    toggle("--require-gpu", values_.require_gpu, "Exit with 3 if no kernel could be launched");
    setting("--timeout", values_.timeout, "S", "Seconds for each check (default: 300)", Kind::number)
        ->check(CLI::Range(0.001, 1e6).description(""));
  }

  void declare_auditwheel_checks() {
    toggle("--disable-isa-ext-check", values_.no_isa_check,
           "Accept files that need more than the baseline CPU");
    toggle("--allow-pure-python-wheel", values_.allow_pure, "Accept a wheel with no binaries");
  }

  void declare_delvewheel_flags() {
    setting("--no-mangle", values_.no_mangle, "LIB", "Keep this library's name");
    toggle("--no-mangle-all", values_.no_mangle_all, "Keep every library's name");
    toggle("--ignore-existing,--ignore-in-wheel", values_.ignore_existing,
           "Never vendor a library that the wheel already holds");
    setting("--namespace-pkg", values_.plan.namespaces, "A.B", "Leave this package's __init__.py alone");
    // These ask for what rocwheel always does.
    for (const char* flag :
         {"--analyze-existing", "--analyze-existing-exes", "--with-mangle", "--no-diagnostic"})
      current_->add_flag(flag)->group("");
    current_->add_option("--patcher")->check(CLI::IsMember({"patchelf", "lief-patchelf"}))->group("");
  }

  void declare_repair() {
    command(app_, "repair", "Bundle an artifact's libraries under a policy, and verify the result",
            "  rocwheel repair dist/*.whl\n"
            "  rocwheel repair dist/*.whl --gfx 'gfx90a;gfx942' --rocm-path /opt/rocm-6.3.3\n"
            "  rocwheel repair dist/*.whl --policy bundled --policy lightweight --tag-version");
    operands("ARTIFACT", "Wheels, tarballs, zip files, folders or binaries", -1);
    setting("-w,--wheel-dir", values_.wheel_dir, "DIR", "Where the output goes (default: wheelhouse)",
            Kind::path);
    declare_policy(true);
    setting("--include,--add-dll", values_.include, "LIB",
            "Vendor a system library, or one that nothing links");
    setting("--verify", values_.verify, "LEVEL", "How far to check the result (default: auto)")
        ->transform(CLI::IsMember({"none", "static", "load", "auto", "gpu"}, CLI::ignore_case));
    declare_checks();
    current_->add_flag("--dry-run", values_.dry_run, "Print the plan and write nothing");
    toggle("--tag-version", values_.plan.tag_version,
           "Add the policy's local version label, such as +rocm6.3");
    toggle("--no-python-loader", values_.no_python_loader, "Add no Python to the wheel");
    toggle("--clear-execstack", values_.clear_execstack,
           "Clear every executable-stack flag, not only those known to be needless");
    declare_cache();
    toggle("--no-cache", values_.no_cache, "Neither read nor write the cache");
    setting("--plat", values_.plan.platform, "TAG", "The platform tag (default: the lowest that is true)");
    toggle("--only-plat", values_.plan.only_platform, "Do not add a lower tag beside --plat");
    toggle("--no-update-tags", values_.no_update_tags, "Keep the wheel's tags");
    setting("-L,--lib-sdir", values_.plan.libs_suffix, "SUFFIX",
            "The end of the vendored folder's name (default: .libs)");
    toggle("--strip", values_.strip, "Run strip -s on every ELF file first");
    setting("-z,--zip-compression-level", values_.level, "0-9", "libdeflate's level (default: 5)",
            Kind::number)
        ->check(CLI::Range(0, 9).description(""));
    declare_auditwheel_checks();
    declare_delvewheel_flags();
  }

  void declare_audit() {
    command(app_, "audit", "Say what an artifact needs, which GPUs it runs on, and what is wrong with it",
            "  rocwheel audit dist/*.whl\n  rocwheel audit --why comgr dist/*.whl\n"
            "  rocwheel audit --format html -o audit.html wheelhouse/*.whl\n  rocwheel audit --diff old.whl "
            "new.whl");
    operands("ARTIFACT", "Wheels, archives, packages, folders or binaries", -1);
    declare_policy(false);
    setting("--include", values_.include, "LIB", "Count a system library as vendored");
    option("--why", values_.why, "LIB", "Show the chains that lead to a library");
    current_->add_flag("--check", values_.check, "Exit with 1 if there is an error");
    current_->add_flag("--diff", values_.diff, "Compare two artifacts");
    option("--format", values_.format, "FORM", "The form of the report")
        ->transform(CLI::IsMember({"text", "json", "markdown", "dot", "html"}, CLI::ignore_case));
    option("-o,--output", values_.output, "FILE", "Write the report here");
  }

  void declare_verify() {
    command(app_, "verify", "Check a finished artifact as the user's machine would",
            "  rocwheel verify wheelhouse/pkg-*.whl\n  rocwheel verify wheelhouse/pkg-*.whl --require-gpu "
            "--run 'import pkg; pkg.test()'");
    operands("ARTIFACT", "Wheels, tarballs, zip files, folders or binaries, from any tool", -1);
    declare_policy(false);
    declare_checks();
    option("--verify", values_.verify, "LEVEL", "How far to check (default: auto)")
        ->transform(CLI::IsMember({"static", "load", "auto", "gpu"}, CLI::ignore_case));
  }

  void declare_cache() {
    setting("--cache-dir", values_.cache_dir, "DIR", "The cache (default: $XDG_CACHE_HOME/rocwheel)",
            Kind::path);
    setting("--cache-size", values_.cache_size, "SIZE", "The most that it holds (default: 10GB)");
  }

  void declare_housekeeping() {
    CLI::App& policy = *command(app_, "policy", "List, show and check policies",
                                "  rocwheel policy list\n  rocwheel policy check my.toml")
                            ->require_subcommand(1);
    command(policy, "list", "List the built-in policies", "  rocwheel policy list");
    command(policy, "show", "Print a policy, or the facts behind all of them",
            "  rocwheel policy show lightweight\n  rocwheel policy show catalogue");
    operands("NAME", "A policy, or catalogue, releases or platforms", 1);
    command(policy, "check", "Check policy files", "  rocwheel policy check my.toml");
    operands("FILE", "Policy files", -1);

    CLI::App& cache =
        *command(app_, "cache", "Inspect or empty the cache of compressed libraries", "  rocwheel cache info")
             ->require_subcommand(1);
    for (const auto& [name, summary] :
         {std::pair{"info", "Say where the cache is and how full"}, {"clear", "Remove every entry"}}) {
      command(cache, name, summary, fmt::format("  rocwheel cache {}", name));
      declare_cache();
      current_->add_flag("--json", values_.json, "Write the result as JSON");
    }
    command(app_, "completion", "Print a completion script for a shell",
            "  source <(rocwheel completion bash)");
    operands("SHELL", "bash, zsh or fish", 1);
  }

  void declare_peers() {
    command(app_, "patch", "Edit an ELF file's names, as patchelf does",
            "");  // Listed here, and parsed on its own.
    command(app_, "show", "Show a wheel's platform tag and outside libraries, as auditwheel does",
            "  rocwheel show --json dist/pkg-*.whl");
    operands("WHEEL", "Wheels", -1);
    declare_search();
    declare_auditwheel_checks();
    option("--exclude,--no-dll", values_.exclude, "LIB", "Leave a library out of account");
    declare_delvewheel_flags();
    current_->add_flag("--json", values_.json, "Write the result as JSON");
    command(app_, "lddtree", "Print a binary's dependencies as JSON, as auditwheel does",
            "  rocwheel lddtree build/_ext.so");
    operands("FILE", "A program or shared library", 1);
    declare_search();
    command(app_, "needed", "List a binary's direct dependencies, as delvewheel does",
            "  rocwheel needed _ext.pyd");
    operands("FILE", "A program or shared library", 1);
  }

  static void refuse_foreign_flags(const Strings& words) {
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

  static Strings from_environment(const Setting& entry, const std::string& key) {
    std::string variable = io::replace_all(key, "-", "_");
    for (char& c : variable) c = static_cast<char>(std::toupper(c));
    std::string value = io::environment("ROCWHEEL_" + variable);
    if (value.empty() && (key == "plat" || key == "zip-compression-level"))
      value = io::environment("AUDITWHEEL_" + variable);
    if (value.empty()) return {};
    return entry.option->get_expected_max() > 1 ? io::words(value, ",") : Strings{value};
  }

  /// Flags come first, then the environment, then pyproject.toml.
  void fill_gaps(const CLI::App& command) {
    if (std::ranges::find(settings_, &command, &Setting::command) == settings_.end()) return;
    std::map<std::string, Kind> known;
    for (const Setting& entry : settings_) known[entry.option->get_lnames()[0]] = entry.kind;
    const std::map<std::string, Strings> project = policy::read_project_settings("pyproject.toml", known);
    values_.policy_from_flag = !values_.policies.empty();
    if (!values_.cache_dir.empty() && !values_.no_cache)
      known.erase("no-cache");  // A flag outranks its opposite.
    for (const Setting& entry : settings_) {
      const std::string& key = entry.option->get_lnames()[0];
      if (entry.command != &command || entry.option->count() != 0 || !known.contains(key)) continue;
      Strings words = from_environment(entry, key);
      const std::string source = words.empty() ? "pyproject.toml" : "the environment";
      if (words.empty() && project.contains(key)) words = project.at(key);
      if (words.empty()) continue;
      try {
        entry.option->add_result(key == "gfx" ? Strings{io::join(words, ",")} : words)->run_callback();
      } catch (const CLI::Error& error) {
        refuse("{}: the setting \"{}\" is not valid ({})", source, key, error.what());
      }
    }
  }

  [[nodiscard]] CommandWords list_words() const {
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

  CLI::App app_{"Bundle, audit and verify the ROCm libraries of a wheel.", "rocwheel"};
  CLI::App* current_ = nullptr;
  Arguments values_;
  int verbose_ = 0;
  bool quiet_ = false;
  std::vector<Setting> settings_;
};

}  // namespace

std::optional<Arguments> parse_arguments(const Strings& words) { return Parser().parse(words); }

}  // namespace rocwheel::cli

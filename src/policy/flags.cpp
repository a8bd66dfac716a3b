#include "policy/flags.hpp"

#include <array>
#include <charconv>

#include "io/error.hpp"
#include "io/files.hpp"
#include "io/path.hpp"
#include "io/system.hpp"

namespace rocwheel::policy {
namespace {

using Arity = Field::Arity;
using Word = const std::string&;
constexpr unsigned kJudging = kRepair | kAudit | kVerify;
constexpr auto kPath = SettingKind::path;

Field list(Strings& values) {
  return {Arity::many, [&values](Word word) { values.push_back(word); }, [&values] { return values; }};
}

/// delvewheel's lists are joined with the host's path separator.
Field joined_list(Strings& values) {
  const auto add = [&values](Word word) {
    for (Word part : io::words(word, ";")) append(values, io::split_paths(part));
  };
  return {Arity::many, add, [&values] { return values; }};
}

template <class Number>
Field number(Number& value, Number lowest, Number highest) {
  const auto read = [=, &value](Word word) {
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    const bool is_in_range = value >= lowest && value <= highest;
    if (error != std::errc{} || *end != '\0' || !is_in_range)
      refuse("write a number from {} to {}", lowest, highest);
  };
  return {Arity::one, read, [&value] { return Strings{fmt::format("{}", value)}; }};
}

Field level(verify::Level& value, verify::Level lowest) {
  const auto first = static_cast<int>(lowest);
  const Strings words = {"none", "static", "load", "auto", "gpu"};
  Field field = one_of({words.begin() + first, words.end()}, [first, &value](std::size_t index) {
    value = static_cast<verify::Level>(first + index);
  });
  field.get = [words, &value] { return Strings{words.at(static_cast<std::size_t>(value))}; };
  return field;
}

Field windows_runtime(std::optional<bool>& from_driver) {
  Field field = one_of({"bundled", "driver"}, [&](std::size_t index) { from_driver = index == 1; });
  field.get = [&] { return from_driver ? Strings{*from_driver ? "driver" : "bundled"} : Strings{}; };
  return field;
}

std::uint64_t read_size(Word word, std::uint64_t least) {
  const std::optional<std::uint64_t> size = io::parse_size(word);
  if (!size || *size < least) refuse("write a size such as 100MiB");
  return *size;
}

Field size_limit(std::optional<std::uint64_t>& size) {
  const auto get = [&size] {
    if (!size) return Strings{};
    if (*size % 1'000'000 == 0) return Strings{fmt::format("{}MB", *size / 1'000'000)};
    return Strings{*size % io::kMiB == 0 ? fmt::format("{}MiB", *size / io::kMiB) : std::to_string(*size)};
  };
  return {Arity::one, [&size](Word word) { size = read_size(word, 1); }, get};
}

void set_limit(io::Limits& limits, Word assignment) {
  const std::array known = {io::kMemberLimit, io::kSizeLimit, io::kDepthLimit, io::kGraphLimit};
  const Strings parts = io::split(assignment, "=");
  const auto value = parts.size() == 2 ? io::parse_size(parts[1]) : std::nullopt;
  const io::Limit* limit = find_by(known, parts[0], &io::Limit::name);
  if (!value || limit == nullptr) refuse("write members=N, size=N, depth=N or graph=N, such as size=200GB");
  limits.*limit->field = *value;
}

std::string join_with_commas(const Strings& words) { return io::join(words, ","); }

std::string without_source_folders(Word word) {
  const AddedData added = parse_added_data(word);
  return io::file_name(io::real_path(added.source)) + ":" + added.destination;
}

Rule& add_rule(Policy& policy, Word flag, Word pattern) {
  return policy.rules.emplace_back(Rule{.pattern = pattern, .origin = flag, .from_flag = true});
}

/// Each flag gets the heading, commands and effect that the list has when it is added.
struct FlagList {
  Flag& add(Word names, Word word, Field field, Word help) {
    const SettingKind kind = field.arity == Arity::none ? SettingKind::flag : SettingKind::text;
    Flag& flag = all.emplace_back(Flag{names, word, std::move(field), help, kind, heading});
    flag.commands = commands;
    flag.shapes_output = shapes_output;
    return flag;
  }

  void start(Word title, unsigned used_by, bool is_in_digest) {
    std::tie(heading, commands, shapes_output) = std::tie(title, used_by, is_in_digest);
  }

  std::string heading;
  unsigned commands = 0;
  bool shapes_output = true;
  std::vector<Flag> all;
};
constexpr bool kShapesOutput = true, kLeavesOutput = false;

void declare_choice(api::Inputs& inputs, FlagList& flags) {
  flags.start("LIBRARIES AND GPUS", kJudging, kLeavesOutput);  // The manifest has the policy itself.
  Flag& names = flags.add("--policy", "NAME|FILE", list(inputs.policy.names),
                          "Where ROCm comes from: bundled (default), lightweight, rocm-sdk, torch, another "
                          "built-in policy or a file. Each gives an output");
  names.judging_help = "Judge by this policy, not by the one that the artifact records or implies";
  names.setting = SettingKind::policy;
  flags.shapes_output = true;
  Flag& gfx = flags.add("--gfx", "LIST", text(inputs.gfx),
                        "Keep device code for these GPUs only, such as 'gfx942;rdna3'. With auto, for those "
                        "that your own binaries are built for");
  gfx.judging_help = "Require device code for these GPUs, such as 'gfx942;rdna3'";
  gfx.join = join_with_commas;
  flags.add("--from", "DIST", list(inputs.policy.borrow_from),
            "Use the libraries of this installed distribution where they are");
  flags.start("LIBRARIES AND GPUS", kTrace, kLeavesOutput);
  flags.add("--gfx", "LIST", text(inputs.gfx), "The virtual GPUs to run on, where there is no real one")
      .join = join_with_commas;
}

/// They apply in this order.
void declare_amendments(api::PolicyChoice& choice, FlagList& flags) {
  flags.start("LIBRARIES AND GPUS", kRepair | kAudit, kShapesOutput);
  flags
      .add("--include,--add-dll", "LIB", joined_list(choice.include),
           "Also bundle this system library, or one that nothing links")
      .records([](Policy& policy, Word pattern) {
        policy.include.push_back(pattern);
        add_rule(policy, "--include", pattern).action = Action::vendor;
      })
      .judging_help = "Count this system library as bundled";
  flags.commands = kJudging;
  flags
      .add("--exclude,--no-dll", "LIB", joined_list(choice.exclude),
           "Leave this library outside: a stem such as rocblas, a file name or a glob")
      .records(
          [](Policy& policy, Word name) { add_rule(policy, "--exclude", name).action = Action::external; });
  flags
      .add("--allow-mixed-rocm", "", toggle(choice.allow_mixed_rocm),
           "Accept libraries from more than one ROCm install or release")
      .amend = [](Policy& policy, Word) { policy.allow_mixed_rocm = true; };
  flags
      .add("--windows-runtime", "WHICH", windows_runtime(choice.runtime_from_driver),
           "A Windows wheel's HIP runtime: bundled (default) or driver")
      .amend = [](Policy& policy, Word which) { policy.runtime_from_driver = which == "driver"; };
  flags.commands = kRepair | kAudit;
  flags
      .add("--shake", "", toggle(choice.shake),
           "Drop from the bundled libraries what the artifact cannot reach")
      .records([](Policy& policy, Word) { policy.shake = true; })
      .judging_help = "Estimate what repair --shake would save";
  flags
      .add("--keep-symbol", "GLOB", list(choice.keep_symbols),
           "With --shake, keep the exports that ctypes or a computed dlsym needs")
      .records([](Policy& policy, Word glob) { policy.keep_symbols.push_back(glob); });
  flags.commands = kRepair;
  flags
      .add("--headers", "", toggle(choice.headers),
           "Ship the headers that kernels include when hiprtc compiles them")
      .records([](Policy& policy, Word) { policy.headers = true; });
  flags
      .add("--add-data", "SOURCE:DEST", list(choice.added_data),
           "Ship the file or folder SOURCE, at the path DEST in the artifact")
      .records([](Policy& policy, Word entry) { policy.added_data.push_back(parse_added_data(entry)); })
      .record = without_source_folders;
  flags
      .add("--no-python-loader", "", toggle(choice.python_loader, false),
           "Do not add the module that loads libraries at import")
      .amend = [](Policy& policy, Word) { policy.python_loader = false; };
  flags
      .add("--clear-execstack", "", toggle(choice.clear_execstack),
           "Clear every executable-stack flag, not only those known to be needless")
      .records(
          [](Policy& policy, Word) { add_rule(policy, "--clear-execstack", "*").clear_execstack = true; });
}

void declare_output(api::RepairRequest& request, FlagList& flags) {
  // A split is never taken for done, so its flags need no place in the digest.
  flags.start("OUTPUT", kRepair, kLeavesOutput);
  flags.add("-w,--wheel-dir", "DIR", text(request.output_folder), "The output folder (default: wheelhouse)")
      .setting = kPath;
  flags.add("--one-folder", "", toggle(request.one_folder),
            "With several policies, do not make a subfolder for each");
  flags.add("--split", "", toggle(request.split),
            "Put ROCm in wheels or add-ons of its own, with one for each entry of --gfx");
  flags.add("--max-size", "SIZE", size_limit(request.max_size),
            "Refuse an output above this size, such as 100MiB. With --split, divide it into parts");
  flags.add("--runtime-name", "NAME", text(request.runtime_name),
            "With --split, the runtime wheel's name (default: PROJECT-rocm)");
  flags.add("--auto-extra", "", toggle(request.auto_extra),
            "With --split, add the extra device-auto, which finds the user's GPU");
  flags
      .add("--debug-dir", "DIR", text(request.debug_folder),
           "Keep what --strip or --shake strips here, by build ID")
      .setting = kPath;
  flags.add("--dry-run", "", toggle(request.dry_run), "Print the plan and write nothing").setting.reset();
  flags.shapes_output = true;
  flags.add("--tag-version", "", toggle(request.plan.tag_version),
            "Add the policy's local version label, such as +rocm6.3");
  flags.add("--archive", "FORM", text(request.plan.archive),
            "Write an application as tar.zst, tar.gz, tar.xz, tar or zip (default: as it came)");
}

void declare_checks(api::CheckOptions& checks, FlagList& flags) {
  const std::string levels = "static, load, auto (default: every check that can run here) or gpu";
  flags.start("CHECKS", kRepair, kLeavesOutput);
  flags.add("--verify", "LEVEL", level(checks.level, verify::Level::none), "none, " + levels);
  flags.commands = kVerify;
  flags.add("--verify", "LEVEL", level(checks.level, verify::Level::static_only), levels).setting.reset();
  flags.commands = kJudging | kTrace;
  flags.add("--python", "EXE", text(checks.python),
            "The interpreter to use. Its environment supplies the wheel's dependencies");
  flags.commands = kRepair | kVerify | kTrace;
  flags.add("--run", "CODE", text(checks.code), "Python code to run with the artifact installed");
  flags.add("--run-program", "'PROGRAM ARGS'", text(checks.program),
            "A program of the artifact to run, on the real, emulated or virtual GPU");
  flags.add("--virtual-gpu", "", toggle(checks.runs_on_virtual_gpu),
            "Give --run and --run-program the virtual GPU");
  flags.add("--emulate", "GFX,...", list(checks.emulate), "Run kernels on these GPUs, under AMD's emulator");
  flags.add("--emulator", "DIR", text(checks.emulator), "Where the emulator is installed (default: in ROCm)")
      .setting = kPath;
  flags.add("--timeout", "S", number(checks.timeout_seconds, 0.001, 1e6),
            "The time limit for each check, in seconds (default: 300)");
  flags.commands = kRepair | kVerify;
  flags.add("--install-requirements", "", toggle(checks.install_requirements),
            "Check in a new environment, with the wheel's requirements installed by pip or uv");
  flags.add("--require-gpu", "", {Arity::none, [&](Word) { checks.level = verify::Level::gpu; }},
            "Exit with 3 if no kernel could be launched on a real GPU");
}

void declare_search(api::RepairRequest& request, FlagList& flags) {
  api::SearchOptions& search = request.inputs.search;
  const auto set_sysroot = [&](Word folder) {
    if (!io::is_folder(folder)) refuse("there is no such folder");
    search.sysroot = io::real_path(folder);
  };
  flags.start("WHERE TO LOOK FOR LIBRARIES", kJudging | kTrace | kShow | kLddTree, kLeavesOutput);
  flags.add("--rocm-path", "DIR", text(search.rocm_path), "Take ROCm from this install, such as /opt/rocm")
      .setting = kPath;
  flags.add("--add-path", "DIR", joined_list(search.add_paths), "Also look in this folder").setting = kPath;
  flags
      .add("--ldpaths", "A:B",
           {Arity::one, [&](Word word) { search.only_paths = io::split_paths(word); },
            [&] { return search.only_paths ? Strings{io::join_paths(*search.only_paths)} : Strings{}; }},
           "Look in these folders instead of LD_LIBRARY_PATH and the system's")
      .join = io::join_paths;
  flags
      .add("--sysroot", "DIR", {Arity::one, set_sysroot, text(search.sysroot).get},
           "Look for the system's libraries below this folder")
      .setting = kPath;
  flags.heading = "RESOURCES";
  flags.add("-j,--jobs", "N", number(search.jobs, 1U, 1024U),
            "The number of threads (default: one for each available core)");
  flags.add("--limit", "NAME=N", {Arity::many, [&](Word word) { set_limit(search.limits, word); }},
            "Raise a limit on inputs: members, size, depth or graph");
  flags.commands = kRepair | kCache;
  flags
      .add("--cache-dir", "DIR", text(request.cache_folder),
           "The cache of compressed libraries (default: $XDG_CACHE_HOME/rocwheel)")
      .setting = kPath;
  flags.add("--cache-size", "SIZE", {Arity::one, [&](Word word) { request.cache_size = read_size(word, 0); }},
            "The cache's size limit (default: 10GB)");
}

void declare_peers(api::RepairRequest& request, FlagList& flags) {
  api::PlanOptions& plan = request.plan;
  api::PolicyChoice& choice = request.inputs.policy;
  flags.start("AS IN AUDITWHEEL", kRepair, kShapesOutput);
  flags.add("--plat", "TAG", text(plan.platform),
            "The platform tag (default: the oldest that the binaries allow)");
  flags.add("--only-plat", "", toggle(plan.only_platform), "Do not add an older tag beside --plat");
  flags.add("--no-update-tags", "", toggle(plan.update_tags, false), "Keep the wheel's tags");
  flags.add("-L,--lib-sdir", "SUFFIX", text(plan.libs_suffix),
            "The suffix of the folder of bundled libraries (default: .libs)");
  flags.add("--strip", "", toggle(request.strip),
            "Remove symbol tables and debug data, also the DWARF of device code");
  flags.add("-z,--zip-compression-level", "0-9", number(request.compression_level, 0, 9),
            "The compression level (default: 5)");
  flags.commands = kRepair | kShow;
  flags.add("--disable-isa-ext-check", "", toggle(plan.check_isa, false),
            "Accept binaries that need more than the baseline x86-64 CPU");
  flags.add("--allow-pure-python-wheel", "", toggle(request.allow_pure), "Accept a wheel with no binaries")
      .shapes_output = false;
  flags.heading = "AS IN DELVEWHEEL";
  flags.add("--no-mangle", "LIB", joined_list(choice.keep_names), "Add no hash to this library's name")
      .records(
          [](Policy& policy, Word name) { add_rule(policy, "--no-mangle", name).naming = Naming::keep; });
  flags.add("--no-mangle-all", "", {Arity::none, [&](Word) { choice.keep_names.emplace_back("*"); }},
            "Add no hash to any library's name");
  flags
      .add("--ignore-existing,--ignore-in-wheel", "", toggle(choice.prefer_own_copies),
           "Do not bundle a library that the wheel already holds")
      .amend = [](Policy& policy, Word) { policy.prefer_own_copies = true; };
  flags.add("--namespace-pkg", "A.B", joined_list(plan.namespaces), "Do not edit this package's __init__.py");
  flags.start("OPTIONS", kShow, kLeavesOutput);
  flags.add("--exclude,--no-dll", "LIB", joined_list(choice.exclude), "Ignore this library").setting.reset();
}

void for_each_word(api::RepairRequest request, const std::function<void(const Flag&, Word)>& visit) {
  for (const Flag& flag : list_flags(request)) {
    for (Word word : flag.field.get()) visit(flag, word);
  }
}

}  // namespace

Field toggle(bool& value, bool when_given) {
  return {Arity::none, [=, &value](Word) { value = when_given; },
          [=, &value] { return Strings(value == when_given ? 1 : 0); }};
}

Field text(std::string& value) {
  return {Arity::one, [&value](Word word) { value = word; }, [&value] { return Strings{value}; }};
}

Field one_of(Strings words, std::function<void(std::size_t)> choose) {
  return {Arity::one, [words = std::move(words), choose = std::move(choose)](Word word) {
            const auto found = std::ranges::find(words, io::lower(word));
            if (found == words.end()) refuse("write one of {}", io::join(words, ", "));
            choose(found - words.begin());
          }};
}

Flag& Flag::records(Amend how) {
  amend = how;
  record = [](Word text) { return io::file_name(text); };
  return *this;
}

std::string Flag::name() const { return io::split(names.substr(names.find("--")), ",")[0]; }

std::vector<Flag> list_flags(api::RepairRequest& request) {
  FlagList flags;
  declare_choice(request.inputs, flags);
  declare_amendments(request.inputs.policy, flags);
  declare_output(request, flags);
  declare_checks(request.checks, flags);
  declare_search(request, flags);
  declare_peers(request, flags);
  return std::move(flags.all);
}

std::vector<RecordedFlag> record_flags(const api::PolicyChoice& choice) {
  std::vector<RecordedFlag> recorded;
  for_each_word({.inputs = {.policy = choice}}, [&](const Flag& flag, Word word) {
    if (flag.record != nullptr) recorded.push_back({flag.name(), flag.record(word)});
  });
  return recorded;
}

api::PolicyChoice recall_flags(const std::vector<RecordedFlag>& recorded) {
  api::RepairRequest request;
  for (const Flag& flag : list_flags(request)) {
    for (const auto& [name, pattern] : recorded) {
      if (flag.record != nullptr && flag.name() == name) flag.field.set(pattern);
    }
  }
  return request.inputs.policy;
}

std::string describe_flags(api::RepairRequest request) {
  std::string lines;
  for_each_word(std::move(request), [&](const Flag& flag, Word word) {
    if (flag.shapes_output && flag.record == nullptr) lines += fmt::format("{}={}\n", flag.name(), word);
  });
  return lines;
}

std::string spell_command(api::RepairRequest request, Commands command) {
  api::RepairRequest plain{.inputs = {.policy = {.names = {"bundled"}}}};
  const std::vector<Flag> flags = list_flags(request), defaults = list_flags(plain);
  Strings words = {"rocwheel", command == kAudit ? "audit" : "repair"};
  append(words, request.inputs.paths);
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const Flag& flag = flags[i];
    if ((flag.commands & command) == 0 || flag.heading == "RESOURCES" ||
        flag.field.get() == defaults[i].field.get())
      continue;
    for (Word word : flag.field.get()) {
      words.push_back(flag.name());
      if (flag.field.arity != Arity::none) words.push_back(word);
    }
  }
  return io::join(list_of(words, io::shell_word), " ");
}

Policy amend(Policy policy, const api::PolicyChoice& choice) {
  for_each_word({.inputs = {.policy = choice}}, [&](const Flag& flag, Word word) {
    if (flag.amend != nullptr) flag.amend(policy, word);
  });
  return policy;
}

}  // namespace rocwheel::policy

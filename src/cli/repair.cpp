#include "check_flags.hpp"
#include "rocwheel/report/progress.hpp"
#include "shared_flags.hpp"

namespace rocwheel::cli {
namespace {

struct RepairFlags {
  api::RepairRequest request;  ///< With the fields that a flag sets as it is.
  InputFlags inputs;
  CheckFlags checks;
  CacheFlags cache;
  PeerFlags peers;
  std::string max_size;
  bool no_python_loader = false, clear_execstack = false, no_cache = false, no_update_tags = false;
};

void declare_output(RepairFlags& flags, Command& command) {
  command.list_under(heading::kOutput);
  command.setting("-w,--wheel-dir", flags.request.output_folder, "DIR",
                  "The output folder (default: wheelhouse)", SettingKind::path);
  command.toggle("--one-folder", flags.request.one_folder,
                 "With several policies, do not make a subfolder for each");
  command.toggle("--tag-version", flags.request.plan.tag_version,
                 "Add the policy's local version label, such as +rocm6.3");
  command.toggle("--split", flags.request.split,
                 "Put ROCm in wheels or add-ons of its own, with one for each entry of --gfx");
  command.setting("--archive", flags.request.plan.archive, "FORM",
                  "Write an application as tar.zst, tar.gz, tar.xz, tar or zip (default: as it came)");
  command.setting("--max-size", flags.max_size, "SIZE",
                  "Refuse an output above this size, such as 100MiB. With --split, divide it into parts");
  command.setting("--runtime-name", flags.request.runtime_name, "NAME",
                  "With --split, the runtime wheel's name (default: PROJECT-rocm)");
  command.toggle("--auto-extra", flags.request.auto_extra,
                 "With --split, add the extra device-auto, which finds the user's GPU");
  command.setting("--debug-dir", flags.request.debug_folder, "DIR",
                  "Keep what --strip or --shake strips here, by build ID", SettingKind::path);
  command.flag("--dry-run", flags.request.dry_run, "Print the plan and write nothing");
}

void declare_auditwheels(RepairFlags& flags, Command& command) {
  command.list_under(heading::kAuditwheel);
  command.setting("--plat", flags.request.plan.platform, "TAG",
                  "The platform tag (default: the oldest that the binaries allow)");
  command.toggle("--only-plat", flags.request.plan.only_platform, "Do not add an older tag beside --plat");
  command.toggle("--no-update-tags", flags.no_update_tags, "Keep the wheel's tags");
  command.setting("-L,--lib-sdir", flags.request.plan.libs_suffix, "SUFFIX",
                  "The suffix of the folder of bundled libraries (default: .libs)");
  command.toggle("--strip", flags.request.strip,
                 "Remove symbol tables and debug data, also the DWARF of device code");
  command
      .setting("-z,--zip-compression-level", flags.request.compression_level, "0-9",
               "The compression level (default: 5)", SettingKind::number)
      ->check(CLI::Range(0, 9));
}

void declare(RepairFlags& flags, Command& command) {
  flags.inputs.declare(command, InputFlags::Purpose::repair);
  command.setting("--include,--add-dll", flags.inputs.include, "LIB",
                  "Also bundle this system library, or one that nothing links");
  flags.inputs.declare_shaking(command, "Drop from the bundled libraries what the artifact cannot reach");
  command.toggle("--no-python-loader", flags.no_python_loader,
                 "Do not add the module that loads libraries at import");
  command.toggle("--clear-execstack", flags.clear_execstack,
                 "Clear every executable-stack flag, not only those known to be needless");

  declare_output(flags, command);

  command.list_under(heading::kChecks);
  command
      .setting("--verify", flags.checks.level, "LEVEL",
               "none, static, load, auto (default: every check that can run here) or gpu")
      ->transform(CLI::IsMember({"none", "static", "load", "auto", "gpu"}, CLI::ignore_case));
  flags.checks.declare(command);

  flags.inputs.search.declare(command);
  flags.cache.declare(command);
  command.toggle("--no-cache", flags.no_cache, "Neither read nor write the cache");

  declare_auditwheels(flags, command);
  flags.peers.declare(command);
}

api::RepairRequest read_request(const RepairFlags& flags, const Command& command) {
  api::RepairRequest request = flags.request;
  request.inputs = flags.inputs.read(command);
  request.inputs.policy.python_loader = !flags.no_python_loader;
  request.inputs.policy.clear_execstack = flags.clear_execstack;
  flags.peers.amend(request.inputs.policy);
  request.checks = flags.checks.read();
  request.allow_pure = flags.peers.allow_pure;
  request.plan.namespaces = split_lists(flags.peers.namespaces);
  request.plan.check_isa = !flags.peers.no_isa_check;
  request.plan.update_tags = !flags.no_update_tags;
  if (!flags.max_size.empty()) {
    request.max_size = io::parse_size(flags.max_size);
    if (request.max_size.value_or(0) == 0)
      refuse("--max-size {}: write a size such as 100MiB", flags.max_size);
  }

  const archive::Cache cache = flags.cache.read();
  const bool flag_outranks_setting = command.was_typed("--cache-dir") && !command.was_typed("--no-cache");
  if (!flags.no_cache || flag_outranks_setting) request.cache_folder = cache.folder();
  request.cache_size = cache.capacity();
  return request;
}

int run_repair(const api::RepairRequest& request, bool json, int verbosity) {
  std::optional<report::ProgressBar> bar;
  api::Diagnostics diagnostics;
  diagnostics.progress = [&](const std::string& name, std::uint64_t done, std::uint64_t total) {
    if (!bar) bar.emplace(name, verbosity >= 0);
    bar->update(done, total);
    if (done >= total) bar.reset();
  };
  diagnostics.repaired = [&](const report::Repair& output) {
    bar.reset();
    if (json || (verbosity < 0 && !request.dry_run)) return;
    print(request.dry_run ? report::dry_run_as_text(output, verbosity > 0)
                          : report::repair_as_text(output, io::wants_colour(1)));
  };
  const api::RepairResult result = api::repair(request, diagnostics);
  if (json) print(report::repairs_as_json(result.outputs, request.dry_run));
  return 0;
}

}  // namespace

void add_repair(CommandLine& line) {
  const auto flags = std::make_shared<RepairFlags>();
  Command& command =
      line.add("repair", "Bundle the libraries that a wheel needs, and verify the result",
               "  rocwheel repair dist/*.whl\n"
               "  rocwheel repair dist/*.whl --gfx 'gfx90a;gfx942' --rocm-path /opt/rocm-6.3.3\n"
               "  rocwheel repair dist/*.whl --gfx auto --split --max-size 100MiB\n"
               "  rocwheel repair dist/*.whl --policy bundled --policy lightweight --tag-version");
  command.operands("ARTIFACT", flags->inputs.paths, "Wheels, tarballs, zip files, folders or binaries",
                   Command::kAnyNumber);
  declare(*flags, command);
  command.on_run([flags, &command, &line] {
    return run_repair(read_request(*flags, command), flags->inputs.json, line.verbosity());
  });
}

}  // namespace rocwheel::cli

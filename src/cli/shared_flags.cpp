#include "shared_flags.hpp"

#include "io/system.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/parallel.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::cli {

Strings split_lists(const Strings& lists) {
  Strings entries;
  for (const std::string& list : io::words(io::join(lists, ";"), ";")) append(entries, io::split_paths(list));
  return entries;
}

void SearchFlags::declare(Command& command) {
  command.list_under(heading::kSearch);
  command.setting("--rocm-path", rocm_path, "DIR", "Take ROCm from this install, such as /opt/rocm",
                  SettingKind::path);
  command.setting("--add-path", add_paths, "DIR", "Also look in this folder", SettingKind::path);
  command.setting("--ldpaths", ldpaths, "A:B",
                  "Look in these folders instead of LD_LIBRARY_PATH and the system's");
  command
      .setting("--sysroot", sysroot, "DIR", "Look for the system's libraries below this folder",
               SettingKind::path)
      ->check(CLI::ExistingDirectory);

  command.list_under(heading::kResources);
  command
      .setting("-j,--jobs", jobs, "N", "The number of threads (default: one for each available core)",
               SettingKind::number)
      ->check(CLI::Range(1, 1024));
  command.setting("--limit", limits, "NAME=N", "Raise a limit on inputs: members, size, depth or graph");
}

scan::Options SearchFlags::read() const {
  scan::Options options{.rocm_path = rocm_path, .add_paths = split_lists(add_paths)};
  append(options.add_paths, io::split_paths(io::environment("AUDITWHEEL_LD_LIBRARY_PATH")));
  if (ldpaths) options.only_paths = io::split_paths(*ldpaths);
  if (!sysroot.empty()) options.sysroot = io::real_path(sysroot);
  options.jobs = jobs != 0 ? jobs : io::available_cores();
  for (const std::string& limit : limits) options.limits.set(limit);
  return options;
}

void InputFlags::declare(Command& command, Purpose purpose) {
  const bool repairs = purpose == Purpose::repair;
  command.flag("--json", json, "Print the result as JSON");

  command.list_under(heading::kLibraries);
  CLI::Option* policy = command.setting("--policy", policies, "NAME|FILE",
                                        "Where ROCm comes from: bundled (default), lightweight, rocm-sdk, "
                                        "torch, another built-in policy or a file. Each gives an output",
                                        SettingKind::policy);
  if (!repairs)
    policy->description("Judge by this policy, not by the one that the artifact records or implies");
  command.setting("--gfx", gfx, "LIST",
                  repairs
                      ? "Keep device code for these GPUs only, such as 'gfx942;rdna3'. With auto, for those "
                        "that your own binaries are built for"
                      : "Require device code for these GPUs, such as 'gfx942;rdna3'");
  command.setting("--exclude,--no-dll", exclude, "LIB",
                  "Leave this library outside: a stem such as rocblas, a file name or a glob");
  command.setting("--from", lenders, "DIST",
                  "Use the libraries of this installed distribution where they are");
  command.toggle("--allow-mixed-rocm", allow_mixed_rocm,
                 "Accept libraries from more than one ROCm install or release");
  command
      .setting("--windows-runtime", windows_runtime, "WHICH",
               "A Windows wheel's HIP runtime: bundled (default) or driver")
      ->check(CLI::IsMember({"bundled", "driver"}));
  if (repairs) {
    command.toggle("--headers", headers, "Ship the headers that kernels include when hiprtc compiles them");
    command.setting("--add-data", added_data, "SOURCE:DEST",
                    "Ship the file or folder SOURCE, at the path DEST in the artifact");
  }
}

void InputFlags::declare_shaking(Command& command, const std::string& help) {
  command.toggle("--shake", shake, help);
  command.setting("--keep-symbol", keep_symbols, "GLOB",
                  "With --shake, keep the exports that ctypes or a computed dlsym needs");
}

api::Inputs InputFlags::read(const Command& command) const {
  api::PolicyChoice choice{.names = policies,
                           .yields_to_record = !command.was_typed("--policy"),
                           .include = split_lists(include),
                           .exclude = split_lists(exclude),
                           .allow_mixed_rocm = allow_mixed_rocm,
                           .headers = headers,
                           .added_data = added_data,
                           .borrow_from = lenders,
                           .shake = shake,
                           .keep_symbols = keep_symbols};
  if (!windows_runtime.empty()) choice.runtime_from_driver = windows_runtime == "driver";
  return {.paths = paths, .policy = choice, .gfx = gfx, .search = search.read()};
}

void CacheFlags::declare(Command& command) {
  command.list_under(heading::kResources);
  command.setting("--cache-dir", folder, "DIR",
                  "The cache of compressed libraries (default: $XDG_CACHE_HOME/rocwheel)", SettingKind::path);
  command.setting("--cache-size", size, "SIZE", "The cache's size limit (default: 10GB)");
}

archive::Cache CacheFlags::read() const {
  const auto capacity = size.empty() ? archive::Cache::kDefaultCapacity : io::parse_size(size);
  if (!capacity) refuse("--cache-size {}: write a size such as 5GB", size);
  if (!folder.empty()) return archive::Cache(folder, *capacity);
  const std::string base = io::user_cache_folder();
  return archive::Cache(base.empty() ? "" : io::join_path(base, "rocwheel"), *capacity);
}

void PeerFlags::declare(Command& command) {
  command.list_under(heading::kAuditwheel);
  command.toggle("--disable-isa-ext-check", no_isa_check,
                 "Accept binaries that need more than the baseline x86-64 CPU");
  command.toggle("--allow-pure-python-wheel", allow_pure, "Accept a wheel with no binaries");

  command.list_under(heading::kDelvewheel);
  command.setting("--no-mangle", no_mangle, "LIB", "Add no hash to this library's name");
  command.toggle("--no-mangle-all", no_mangle_all, "Add no hash to any library's name");
  command.toggle("--ignore-existing,--ignore-in-wheel", ignore_existing,
                 "Do not bundle a library that the wheel already holds");
  command.setting("--namespace-pkg", namespaces, "A.B", "Do not edit this package's __init__.py");
  // These ask for what rocwheel always does.
  for (const char* flag :
       {"--analyze-existing", "--analyze-existing-exes", "--with-mangle", "--no-diagnostic"})
    command.app().add_flag(flag)->group("");
  command.app().add_option("--patcher")->check(CLI::IsMember({"patchelf", "lief-patchelf"}))->group("");
}

void PeerFlags::amend(api::PolicyChoice& choice) const {
  choice.keep_names = split_lists(no_mangle);
  if (no_mangle_all) choice.keep_names.emplace_back("*");
  choice.prefer_own_copies = ignore_existing;
}

}  // namespace rocwheel::cli

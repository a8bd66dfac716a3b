#pragma once

// Each target feeds bytes to one parser and to what is done with its result. An Error is a right answer to
// bad input; anything else that escapes is a find.

#include <map>
#include <string>

#include "commands/audit.hpp"
#include "formats/elf/debug.hpp"
#include "formats/elf/demands.hpp"
#include "formats/elf/editor.hpp"
#include "formats/elf/faults.hpp"
#include "formats/elf/shrink.hpp"
#include "formats/elf/strip.hpp"
#include "formats/gpu/cuda.hpp"
#include "formats/gpu/kpack.hpp"
#include "formats/gpu/loose_code.hpp"
#include "formats/gpu/prune.hpp"
#include "formats/gpu/slim.hpp"
#include "formats/pe/editor.hpp"
#include "io/files.hpp"
#include "io/log.hpp"
#include "io/splice.hpp"
#include "repair/assemble/python.hpp"
#include "repair/undo/undo.hpp"
#include "report/audit.hpp"
#include "rocwheel/rocwheel.hpp"
#include "scan/binary.hpp"
#include "scan/loader/loader.hpp"
#include "shake/libraries.hpp"

namespace rocwheel::fuzz {

template <class Step>
void attempt(const Step& step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

inline void elf_file(const std::string& bytes) {
  if (!elf::has_magic(bytes)) return;
  const elf::File file(io::from_bytes("input", bytes));
  attempt([&] { scan::read_binary(file.source()); });
  attempt([&] { elf::for_each_symbol(file, [](const elf::Symbol&) {}); });
  attempt([&] { elf::defined_versions(file); });
  attempt([&] { elf::find_load_faults(file); });
  attempt([&] { elf::read_build_id(file); });
  attempt([&] { std::ignore = elf::without_dwarf(file)->peek(0, io::kMiB); });
  attempt([&] {
    if (!elf::find_obstacle_to_stripping(file).empty() || !elf::has_debug_data(file)) return;
    std::ignore = elf::strip(file)->peek(0, io::kMiB);
    std::ignore = elf::extract_debug_file(file)->peek(0, io::kMiB);
  });
  attempt([&] { elf::find_rare_instruction(file, io::kMiB); });
  attempt([&] { elf::asks_cpu(file); });
  attempt([&] { elf::find_trampolines(file); });
  attempt([&] {
    elf::Edit edit{file.linkage()};
    edit.linkage.soname = "libfuzzed.so";
    edit.linkage.rpath = "$ORIGIN";
    edit.linkage.executable_stack = !edit.linkage.executable_stack;
    Strings& needed = edit.linkage.needed;
    if (!needed.empty()) needed.pop_back();
    if (!needed.empty()) needed[0] = edit.renamed[needed[0]] = "librenamed.so";
    const elf::File once(elf::rewrite(file, edit));
    elf::rewrite(once, {file.linkage()});
  });
  const elf::Section* code = file.find_section(".hip_fatbin");
  const elf::Section* wrappers = file.find_section(".hipFatBinSegment");
  if (code == nullptr || wrappers == nullptr) return;
  const elf::Shrunk shrunk =
      elf::shrink_section(file, {code->name, io::from_bytes("", "x"), {{0, 0}}, {wrappers->address + 8}});
  if (shrunk.result) std::ignore = shrunk.result->peek(0, io::kMiB);
}

/// Another library links it, and uses nothing in it. With `kept`, some of its exports are live.
inline void shake_below_root(const io::SourcePtr& source, const Strings& kept) {
  static const io::SourcePtr root =
      io::from_bytes("root", elf::make_forwarder({.machine = 62}, "root", "input", "$ORIGIN"));
  const shake::Exceptions exceptions{
      .has_plain_vtables = true, .has_lazy_maps = true, .skipped = {"skipped"}, .blobs = {{"blob", "BLOB"}}};
  const shake::Problem problem{
      {{.name = "root", .source = root, .role = shake::Library::Role::whole, .needs = {1}, .is_root = true},
       {.name = "input", .source = source, .kept = kept, .exceptions = exceptions}}};
  const shake::Outcome outcome = shake::analyse(problem, shake::conventions(), {"inner"}).outcomes[1];
  if (outcome.stays_whole && !outcome.erasure.is_empty()) std::abort();
  std::ignore = elf::erase(elf::File(source), outcome.erasure)->peek(0, io::kMiB);
}

inline void shaken_library(const std::string& bytes) {
  if (!elf::has_magic(bytes)) return;
  const io::SourcePtr source = io::from_bytes("input", bytes);
  attempt([&] { shake_below_root(source, {}); });
  shake_below_root(source, {"live*"});
}

inline void pe_file(const std::string& bytes) {
  const pe::File file(io::from_bytes("input", bytes));
  pe::Edit edit{.clear_load_flags = true};
  // A long name does not fit in padding, and so needs a new section.
  for (const std::string& name : pe::imported_names(file))
    edit.renamed[io::lower(name)] = std::string(bytes.size() % 2 * 600, 'x') + ".dll";
  std::ignore = pe::rewrite(file, edit)->peek(0, io::kMiB);
}

inline void device_code(const std::string& bytes) {
  const io::SourcePtr section = io::from_bytes("input", bytes);
  gpu::identify_code_object(bytes);
  gpu::list_wrappers(*section);
  gpu::read_kpack_marker(*section);
  std::ignore =
      gpu::trim_kpack(section, [](const std::string&, std::uint64_t unit) { return unit == 0; })->text();
  gpu::cuda_target_ids(gpu::list_fat_binaries(*section));
  gpu::targets_in_path(bytes.substr(0, 200));
  gpu::find_embedded_code(section);
  io::Spool spool;
  if (const io::SourcePtr plain = gpu::unpack_code_file(section, {.size = io::kMiB}, spool))
    gpu::is_loadable(plain);
  const gpu::Listing listing = gpu::list_bundles(section);
  for (const gpu::Bundle& bundle : listing.bundles) {
    if (bundle.plain_size > io::kMiB) return;  // Slow, and no different.
    gpu::code_object_version(section, bundle);
  }
  attempt([&] {
    const gpu::Slimming slimming{
        section, &listing, {}, {bytes.size() % 2 == 0 ? gpu::Choices{} : gpu::parse_choices("gfx90a")}};
    gpu::join_slimmed(slimming, gpu::slim({slimming}, spool, 1)[0][0]);
  });
  const gpu::Pruned pruned =
      gpu::prune(section, listing, gpu::parse_choices("gfx90a"), gpu::Packing::compact, spool);
  if (pruned.content && gpu::drops_any(gpu::list_bundles(pruned.content), gpu::parse_choices("gfx90a")))
    std::abort();
}

inline void loader_cache(const std::string& bytes) { scan::parse_loader_cache(bytes); }

inline void wheel_metadata(const std::string& bytes) {
  archive::Headers headers(bytes);
  headers.set("Tag", headers.get("Name"));
  archive::format_record(archive::parse_record(headers.text()));
  if (repair::plan_import(bytes, "module").offset > bytes.size()) std::abort();
  attempt([&] { std::ignore = archive::parse_wheel_name(bytes.substr(0, 100)).tags(); });
  const archive::Artifact wheel =
      archive::open_zip("a-1-py3-none-any.whl", io::from_bytes("input", bytes), {.size = io::kMiB});
  for (const archive::Member& member : wheel.members) {
    std::ignore = member.content->peek(0, 64) + member.content->sha256() + wheel.installed_path(member.path);
  }
}

inline void manifest(const std::string& bytes) {
  const scan::Manifest parsed = scan::parse_manifest("input", bytes);
  scan::format_manifest(parsed);
  if (!parsed.policy.files.empty()) attempt([&] { scan::recorded_policy(parsed); });
  archive::Artifact wheel{.kind = archive::Kind::wheel, .path = "a-1-py3-none-any.whl"};
  wheel.wheel = {archive::parse_wheel_name(wheel.path), "a-1.dist-info"};
  const std::string library = elf::make_forwarder({.machine = 62}, "libv-1.so", "libw-1.so", "$ORIGIN");
  for (const char* path :
       {"a/__init__.py", "a/ext.so", "a.libs/libv-1.so", "a-1.dist-info/WHEEL", "a-1.dist-info/METADATA"}) {
    wheel.members.push_back({path, io::from_bytes(path, io::contains(path, ".so") ? library : "Name: a\n")});
  }
  repair::undo(wheel, parsed);
}

/// Writes a wheel around a binary, since a mutation of the wheel itself would only break a checksum. The
/// binary is there as an extension module, and as the library that the seeds need.
inline std::string write_wheel_around(const std::string& bytes, const io::ScratchFolder& folder) {
  const bool is_windows = bytes.starts_with("MZ");
  const std::string tag = is_windows ? "py3-none-win_amd64" : "py3-none-linux_x86_64";
  const std::map<std::string, std::string> members = {{is_windows ? "a/m.pyd" : "a/m.so", bytes},
                                                      {is_windows ? "a/v.dll" : "a/libv.so.1", bytes},
                                                      {"a-1.dist-info/METADATA", "Name: a\nVersion: 1\n"},
                                                      {"a-1.dist-info/WHEEL", "Tag: " + tag + "\n"}};
  archive::Contents contents;
  for (const auto& [path, content] : members)
    contents.members.push_back({path, io::from_bytes(path, content)});
  std::string path = folder / ("a-1-" + tag + ".whl");
  archive::write_zip(path, contents, {.level = 0});
  return path;
}

/// The whole command, from the file to each form of the report.
inline void whole_audit(const std::string& bytes) {
  const io::ScratchFolder folder;
  std::string path = folder / "a-1-py3-none-linux_x86_64.whl";
  if (bytes.starts_with("PK")) {
    io::write_file(path, bytes);
  } else {
    path = write_wheel_around(bytes, folder);
  }
  api::AuditRequest request{.inputs = {.paths = {path}, .gfx = bytes.size() % 2 == 0 ? "" : "gfx906"}};
  request.estimate_sizes = bytes.size() % 8 < 2;  // That scans again under each policy.
  request.inputs.search.sysroot = folder.path();  // This machine's libraries would take most of the time.
  request.inputs.search.limits.size = 64 * io::kMiB;
  const io::LogRedirection quiet([](io::LogLevel, const std::string&) {});
  const report::Reports reports = commands::make_reports(request);
  for (const audit::Report& each : reports) {
    report::audit_as_text(each, {.everything = true});
    report::audit_as_markdown(each);
    report::audit_as_annotations(each, policy::Severity::note);
    report::diff_as_text(each, each, false, report::find_regressions(each, each));
    attempt([&] { report::why_as_text(each, "libv.so.1"); });
  }
  report::audit_as_json(reports);
  report::audit_as_sarif(reports, "1");
  report::audit_as_dot(reports);
  report::audit_as_html(reports);
}

inline const std::map<std::string, void (*)(const std::string&)>& targets() {
  static const std::map<std::string, void (*)(const std::string&)> all = {
      {"elf", elf_file},         {"pe", pe_file},
      {"bundles", device_code},  {"loader-cache", loader_cache},
      {"wheel", wheel_metadata}, {"manifest", manifest},
      {"audit", whole_audit},    {"shake", shaken_library}};
  return all;
}

}  // namespace rocwheel::fuzz

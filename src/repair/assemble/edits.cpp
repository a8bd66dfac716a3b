#include "repair/assemble/edits.hpp"

#include "formats/elf/editor.hpp"
#include "formats/pe/editor.hpp"
#include "io/hash.hpp"
#include "io/log.hpp"

namespace rocwheel::repair {
namespace {

using Renames = std::map<std::string, std::string>;

std::string digest_text(std::string_view text) { return io::hex(io::sha256(text)).substr(0, 16); }

std::string note_shortened(const std::string& whole, std::string rest, scan::Manifest::Edit& record) {
  if (rest != whole) record.shortened[rest] = digest_text(whole);
  return rest;
}

std::string shorten_name(const std::string& name, scan::Manifest::Edit& record) {
  return note_shortened(name, name.starts_with('/') ? ".../" + io::file_name(name) : name, record);
}

Strings shorten_search_path(const std::optional<std::string>& path, scan::Manifest::Edit& record) {
  if (!path) return {};
  Strings entries = io::split(*path, ":");
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with('/'); });
  return {note_shortened(*path, io::join(entries, ":"), record)};
}

/// An edit leaves the linker's strings in the file. If another tool has taken them, the short text must do.
std::string lengthen(const elf::File& file, const std::string& text, const scan::Manifest::Edit& record) {
  const auto digest = record.shortened.find(text);
  if (digest == record.shortened.end()) return text.substr(0, text.find('\0'));
  for (const std::string& whole : io::words(file.strings()->read(0, elf::measure_strings(file)), {"\0", 1})) {
    if (io::contains(whole, "/") && digest_text(whole) == digest->second) return whole;
  }
  return io::replace_all(text, ".../", "");
}

std::optional<std::string> restore_text(const elf::File& file, const Strings& list,
                                        const scan::Manifest::Edit& record) {
  return list.empty() ? std::nullopt : std::optional(lengthen(file, list[0], record));
}

void restore_needs(const elf::File& file, const scan::Manifest::Edit& record, Strings& needed) {
  std::map<std::size_t, std::string> by_place;
  for (const auto& [name, place] : record.dropped_needs) by_place[place] = lengthen(file, name, record);
  for (const auto& [place, name] : by_place) {
    const auto before = static_cast<std::ptrdiff_t>(std::min(place, needed.size()));
    if (!has(needed, name)) needed.insert(needed.begin() + before, name);
  }
}

/// False for a file that has been built anew since, and so has names of its own.
bool bears_edit(const elf::Linkage& linkage, const scan::Manifest::Edit& record) {
  if (record.written_search_path.empty() || record.written_search_path[0] == linkage.search_path())
    return true;
  return std::ranges::any_of(record.renamed,
                             [&](const auto& rename) { return has(linkage.needed, rename.second); });
}

elf::Edit with_renames(const elf::File& file, const Renames& renamed) {
  elf::Edit edit{file.linkage(), renamed};
  for (std::string& name : edit.linkage.needed) name = renamed.contains(name) ? renamed.at(name) : name;
  return edit;
}

pe::Edit with_renames(const Renames& renamed) {
  pe::Edit edit;
  for (const auto& [from, to] : renamed) edit.renamed[io::lower(from)] = to;
  return edit;
}

io::SourcePtr apply_to(const elf::File& file, const plan::Change& change, scan::Manifest::Edit& record) {
  const elf::Linkage& old = file.linkage();
  for (const auto& [from, to] : change.renamed) {
    // A version need that had a name of its own goes back to the name in DT_NEEDED.
    const bool is_filter = has(file.filters(), from, &elf::Filter::library);
    if (has(old.needed, from) || is_filter) record.renamed[shorten_name(from, record)] = to;
  }
  if (old.soname) record.soname = {shorten_name(*old.soname, record)};
  record.rpath = shorten_search_path(old.rpath, record);
  record.runpath = shorten_search_path(old.runpath, record);
  record.executable_stack = old.executable_stack;

  elf::Edit edit = with_renames(file, change.renamed);
  edit.renamed_imports = record.renamed_imports = change.renamed_imports;
  elf::Linkage& wanted = edit.linkage;
  for (std::size_t place = 0; place < old.needed.size(); ++place) {
    if (has(change.dropped, old.needed[place]))
      record.dropped_needs[shorten_name(old.needed[place], record)] = place;
  }
  std::erase_if(wanted.needed, [&](const std::string& name) { return has(change.dropped, name); });
  append(wanted.needed, record.added_needs = change.added);
  if (!change.soname.empty()) wanted.soname = change.soname;
  if (!change.interpreter.empty()) wanted.interpreter = change.interpreter;
  if (change.clear_execstack) wanted.executable_stack = false;
  if (change.search_path) {
    wanted.rpath.reset();
    wanted.runpath.reset();
    if (!change.search_path->empty())
      (change.as_runpath ? wanted.runpath : wanted.rpath) = io::join(*change.search_path, ":");
  }
  record.written_search_path = {wanted.search_path()};
  io::SourcePtr result = elf::rewrite(file, edit);
  if (!elf::confirm_with_lief(elf::File(result)))
    io::log_detail(result->name() + ": too large for LIEF's second opinion; skipped");
  return result;
}

io::SourcePtr apply_to(const pe::File& file, const plan::Change& change, scan::Manifest::Edit& record) {
  record.renamed = change.renamed;
  record.added_needs = change.added;
  pe::Edit edit = with_renames(change.renamed);
  edit.clear_load_flags = change.clear_load_flags;
  io::SourcePtr result = pe::rewrite(file, edit);
  for (const std::string& library : change.added)
    result = pe::add_import(pe::File(result), library, change.added_import);
  pe::confirm_with_lief(pe::File(result));
  return result;
}

}  // namespace

io::SourcePtr EditedFiles::apply(const io::SourcePtr& content, const plan::Change& change,
                                 scan::Manifest::Edit& record) {
  std::vector<Edited>& known = edited_[content];
  auto found = std::ranges::find(known, change, &Edited::change);
  if (found == known.end()) {
    Edited made{.change = change};
    made.result = pe::is_pe(*content) ? apply_to(pe::File(content), change, made.record)
                                      : apply_to(elf::File(content), change, made.record);
    found = known.insert(found, std::move(made));
  }
  record = found->record;
  return found->result;
}

io::SourcePtr revert(const io::SourcePtr& content, const scan::Manifest::Edit& record) {
  Renames back;
  if (pe::is_pe(*content)) {
    for (const auto& [from, to] : record.renamed) back[to] = from;
    io::SourcePtr result = pe::rewrite(pe::File(content), with_renames(back));
    for (const std::string& library : record.added_needs) result = pe::drop_import(pe::File(result), library);
    return result;
  }
  const elf::File file(content);
  if (!bears_edit(file.linkage(), record)) return content;
  for (const auto& [from, to] : record.renamed) back[to] = lengthen(file, from, record);
  elf::Edit edit = with_renames(file, back);
  for (const auto& [from, to] : record.renamed_imports) edit.renamed_imports[to] = from;
  std::erase_if(edit.linkage.needed, [&](const std::string& name) { return has(record.added_needs, name); });
  restore_needs(file, record, edit.linkage.needed);
  edit.linkage.soname = restore_text(file, record.soname, record);
  edit.linkage.rpath = restore_text(file, record.rpath, record);
  edit.linkage.runpath = restore_text(file, record.runpath, record);
  edit.linkage.executable_stack = record.executable_stack;
  return elf::rewrite(file, edit);
}

}  // namespace rocwheel::repair

#include "edits.hpp"

#include "rocwheel/elf/edit.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/pe/edit.hpp"

namespace rocwheel::bundle {
namespace {

using Renames = std::map<std::string, std::string>;

Strings to_list(const std::optional<std::string>& text) { return text ? Strings{*text} : Strings{}; }

std::optional<std::string> from_list(const Strings& list) {
  return list.empty() ? std::nullopt : std::optional(list[0].substr(0, list[0].find('\0')));
}

std::string search_path_of(const elf::Linkage& linkage) {
  return linkage.runpath.value_or(linkage.rpath.value_or(""));
}

/// False for a file that has been built anew since, and so has names of its own.
bool bears_edit(const elf::Linkage& linkage, const Manifest::Edit& record) {
  if (record.written_search_path.empty() || record.written_search_path[0] == search_path_of(linkage))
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

io::SourcePtr apply_to(const elf::File& file, const plan::Change& change, Manifest::Edit& record) {
  const elf::Linkage& old = file.linkage();
  record.soname = to_list(old.soname);
  record.rpath = to_list(old.rpath);
  record.runpath = to_list(old.runpath);
  record.executable_stack = old.executable_stack;

  elf::Edit edit = with_renames(file, change.renamed);
  elf::Linkage& wanted = edit.linkage;
  std::erase_if(wanted.needed, [&](const std::string& name) { return has(change.dropped, name); });
  append(wanted.needed, record.added_needs = change.added);
  if (!change.soname.empty()) wanted.soname = change.soname;
  if (change.clear_execstack) wanted.executable_stack = false;
  if (change.search_path) {
    wanted.rpath.reset();
    wanted.runpath.reset();
    if (!change.search_path->empty())
      (change.as_runpath ? wanted.runpath : wanted.rpath) = io::join(*change.search_path, ":");
  }
  record.written_search_path = {search_path_of(wanted)};
  io::SourcePtr result = elf::rewrite(file, edit);
  if (!elf::confirm_with_lief(elf::File(result)))
    io::log_detail(result->name() + ": too large for LIEF's second opinion; skipped");
  return result;
}

io::SourcePtr apply_to(const pe::File& file, const plan::Change& change) {
  pe::Edit edit = with_renames(change.renamed);
  edit.clear_load_flags = change.clear_load_flags;
  io::SourcePtr result = pe::rewrite(file, edit);
  pe::confirm_with_lief(pe::File(result));
  return result;
}

}  // namespace

io::SourcePtr apply(const io::SourcePtr& content, const plan::Change& change, Manifest::Edit& record) {
  record.renamed = change.renamed;
  return pe::is_pe(*content) ? apply_to(pe::File(content), change)
                             : apply_to(elf::File(content), change, record);
}

io::SourcePtr EditedFiles::apply(const io::SourcePtr& content, const plan::Change& change,
                                 Manifest::Edit& record) {
  std::vector<Edited>& known = edited_[content];
  auto found = std::ranges::find(known, change, &Edited::change);
  if (found == known.end()) {
    Edited made{.change = change};
    made.result = bundle::apply(content, change, made.record);
    found = known.insert(found, std::move(made));
  }
  record = found->record;
  return found->result;
}

io::SourcePtr revert(const io::SourcePtr& content, const Manifest::Edit& record) {
  Renames back;
  for (const auto& [from, to] : record.renamed) back[to] = from;
  if (pe::is_pe(*content)) return pe::rewrite(pe::File(content), with_renames(back));
  const elf::File file(content);
  if (!bears_edit(file.linkage(), record)) return content;
  elf::Edit edit = with_renames(file, back);
  std::erase_if(edit.linkage.needed, [&](const std::string& name) { return has(record.added_needs, name); });
  edit.linkage.soname = from_list(record.soname);
  edit.linkage.rpath = from_list(record.rpath);
  edit.linkage.runpath = from_list(record.runpath);
  edit.linkage.executable_stack = record.executable_stack;
  return elf::rewrite(file, edit);
}

}  // namespace rocwheel::bundle

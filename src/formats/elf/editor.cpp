#include "formats/elf/editor.hpp"

#include <elf.h>

#include <algorithm>
#include <functional>
#include <set>

#include "formats/elf/faults.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/symbols.hpp"
#include "formats/elf/tail.hpp"

namespace rocwheel::elf {
namespace {

/// The linker's string table, and the strings that an edit adds after it.
class StringTable {
 public:
  StringTable(io::SourcePtr source, io::Range kept) : source_(std::move(source)), kept_(kept) {}

  /// Reuses a string that is there, so that undoing an edit leaves nothing behind.
  std::uint64_t index_of(const std::string& text) {
    const auto [entry, is_new] = indices_.try_emplace(text, 0);
    if (!is_new) return entry->second;
    const std::string wanted = text + '\0';
    const std::boyer_moore_horspool_searcher searcher(wanted.begin(), wanted.end());
    for (std::uint64_t at = 0; at < kept_.size; at += io::kMiB) {
      const std::string part =
          source_->read(kept_.offset + at, std::min(kept_.size - at, io::kMiB + wanted.size()));
      const auto found = std::search(part.begin(), part.end(), searcher);
      if (found != part.end()) return entry->second = at + static_cast<std::uint64_t>(found - part.begin());
    }
    entry->second = size();
    added_ += wanted;
    return entry->second;
  }

  [[nodiscard]] std::uint64_t kept_size() const { return kept_.size; }
  [[nodiscard]] std::uint64_t size() const { return kept_.size + added_.size(); }

  [[nodiscard]] io::SourcePtr content() const {
    io::Splice table;
    table.append(source_, kept_);
    table.append(added_);
    return table.finish(source_->name());
  }

 private:
  io::SourcePtr source_;
  io::Range kept_;
  std::string added_;
  std::map<std::string, std::uint64_t> indices_;
};

StringTable linkers_strings(const File& file, const std::optional<OldTail>& tail) {
  if (file.dynamic().empty()) return {file.source(), {}};
  const bool in_tail = tail && tail->range.holds(file.offset_of(file.find_tag(DT_STRTAB).value_or(0), 1));
  return {file.strings(),
          {0, in_tail ? std::min(file.strings()->size(), tail->kept_strings) : measure_strings(file)}};
}

class Editor {
 public:
  Editor(const File& file, const Edit& edit)
      : file_(file), edit_(edit), tail_(find_old_tail(file)), strings_(linkers_strings(file, tail_)) {
    body_.append(file.source());
  }

  io::SourcePtr finish(std::size_t spare_segments) {
    TailContent content{.segments = edited_segments(),
                        .interpreter = edited_interpreter(),
                        .kept_strings = strings_.kept_size(),
                        .page_size = edit_.page_size,
                        .replaced = tail_};
    content.segments.resize(content.segments.size() + spare_segments);
    std::vector<DynamicEntry> dynamic = edited_dynamic();
    edit_version_needs(dynamic);
    if (!edit_.renamed_imports.empty()) rename_imports();

    const std::optional<io::Range> room = room_for(dynamic);
    if (tail_ || strings_.size() > strings_.kept_size() ||
        content.interpreter != file_.linkage().interpreter || (!room && !dynamic.empty()) ||
        content.segments.size() != file_.segments().size()) {
      if (!dynamic.empty()) content.strings = strings_.content();
      set_tag(dynamic, DT_STRSZ, strings_.size());
      content.sections = sections_;
      content.dynamic = std::move(dynamic);
      content.dynamic_room = room;
      return add_tail(file_, body_.finish(file_.source()->name()), std::move(content));
    }
    body_.patch(file_.segment_table_offset(), kSegmentForm.encode(file_.identity(), content.segments));
    patch_sections(file_, sections_, body_);
    if (room) patch_dynamic(file_, dynamic, *room, body_);
    return body_.finish(file_.source()->name());
  }

 private:
  [[nodiscard]] std::string new_name(const std::string& library) const {
    const auto renamed = edit_.renamed.find(library);
    return renamed == edit_.renamed.end() ? library : renamed->second;
  }

  [[nodiscard]] std::vector<Segment> edited_segments() const {
    std::vector<Segment> segments = file_.segments();
    if (tail_) segments.erase(segments.begin() + static_cast<std::ptrdiff_t>(tail_->segment));
    if (edit_.linkage.executable_stack == file_.linkage().executable_stack) return segments;
    if (file_.find_segment(PT_GNU_STACK) == nullptr) {
      segments.push_back({.type = PT_GNU_STACK, .flags = PF_R | PF_W, .alignment = 16});
    }
    for (Segment& segment : segments) {
      if (segment.type != PT_GNU_STACK) continue;
      segment.flags = (segment.flags & ~std::uint64_t{PF_X}) | (edit_.linkage.executable_stack ? PF_X : 0U);
    }
    return segments;
  }

  [[nodiscard]] std::optional<std::string> edited_interpreter() const {
    const bool changed = edit_.linkage.interpreter != file_.linkage().interpreter;
    if (changed && (file_.find_segment(PT_INTERP) == nullptr || !edit_.linkage.interpreter)) {
      fail("{}: it has no interpreter to replace. Only a dynamically linked program has one",
           file_.source()->name());
    }
    return edit_.linkage.interpreter;
  }

  /// The names first, in a fixed order, then every other entry as it was.
  std::vector<DynamicEntry> edited_dynamic() {
    const Linkage& wanted = edit_.linkage;
    if (file_.dynamic().empty()) {
      if (wanted.soname || wanted.rpath || wanted.runpath || !wanted.needed.empty()) {
        fail("{}: it has no dynamic section to edit; it is statically linked", file_.source()->name());
      }
      return {};
    }
    std::vector<DynamicEntry> entries;
    for (const std::string& name : wanted.needed) entries.push_back({DT_NEEDED, strings_.index_of(name)});
    if (wanted.soname) entries.push_back({DT_SONAME, strings_.index_of(*wanted.soname)});
    if (wanted.rpath) entries.push_back({DT_RPATH, strings_.index_of(*wanted.rpath)});
    if (wanted.runpath) entries.push_back({DT_RUNPATH, strings_.index_of(*wanted.runpath)});
    for (const DynamicEntry& entry : file_.dynamic()) {
      if (file_.identity().machine == EM_MIPS && entry.tag == DT_MIPS_RLD_MAP_REL) {
        fail(
            "{}: a MIPS program's dynamic entries depend on their own addresses and cannot be edited. Link "
            "it again with the wanted values",
            file_.source()->name());
      }
      if (is_filter(entry)) {
        entries.push_back({entry.tag, strings_.index_of(new_name(file_.string_at(entry.value)))});
      } else if (entry.tag != DT_NEEDED && entry.tag != DT_SONAME && entry.tag != DT_RPATH &&
                 entry.tag != DT_RUNPATH) {
        entries.push_back(entry);
      }
    }
    return entries;
  }

  /// Where the dynamic section is, if `entries` fit there. GNU ld leaves a few spare slots; lld, none.
  [[nodiscard]] std::optional<io::Range> room_for(const std::vector<DynamicEntry>& entries) const {
    if (entries.empty()) return std::nullopt;
    const Segment& segment = *file_.find_segment(PT_DYNAMIC);
    const std::size_t size = kDynamicForm.size(file_.identity());
    const std::uint64_t bytes = (std::max(entries.size(), file_.dynamic().size()) + 1) * size;
    if (bytes > segment.file_size) return std::nullopt;
    const std::optional<std::uint64_t> offset = file_.find_offset(segment.address, bytes);
    if (!offset) return std::nullopt;
    return io::Range{*offset, bytes};
  }

  /// Each record names its library again, and the loader aborts if that is not a loaded one.
  void edit_version_needs(std::vector<DynamicEntry>& dynamic) {
    std::vector<std::uint64_t> kept;
    std::set<std::uint64_t> dropped_versions;
    for (const VersionNeed& need : file_.version_needs()) {
      const std::string name = new_name(need.library);
      if (has(file_.linkage().needed, need.library) && !has(edit_.linkage.needed, name)) {
        for (const auto& version : need.versions) dropped_versions.insert(version.index);
        continue;
      }
      kept.push_back(need.address);
      body_.patch(file_.offset_of(need.address + 4, 4), file_.encode(strings_.index_of(name), 4));
    }
    if (kept.size() == file_.version_needs().size()) return;
    relink_version_needs(kept, dynamic);
    unversion_symbols(dropped_versions);
  }

  void relink_version_needs(const std::vector<std::uint64_t>& kept, std::vector<DynamicEntry>& dynamic) {
    // The list must still start where its section does, so the first record that stays is copied there.
    const std::uint64_t head = file_.version_needs().front().address;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const std::uint64_t address = i == 0 ? head : kept[i];
      const std::uint64_t offset = file_.offset_of(address, sizeof(Elf64_Verneed));
      if (address != kept[i]) {
        const std::string record = body_.finish("")->read(file_.offset_of(kept[i], 16), 16);
        body_.patch(offset, record.substr(0, 4));
        body_.patch(offset + 4, record.substr(4, 4));
        body_.patch(offset + 8, file_.encode(file_.load(record, 8, 4) + kept[i] - head, 4));
      }
      body_.patch(offset + 12, file_.encode(i + 1 < kept.size() ? kept[i + 1] - address : 0, 4));
    }
    set_tag(dynamic, DT_VERNEEDNUM, kept.size());
    // With no versions at all the loader allocates no table for DT_VERSYM to index.
    const bool unversioned = kept.empty() && !file_.find_tag(DT_VERDEF);
    std::erase_if(dynamic, [&](const DynamicEntry& entry) {
      return (kept.empty() && (entry.tag == DT_VERNEED || entry.tag == DT_VERNEEDNUM)) ||
             (unversioned && entry.tag == DT_VERSYM);
    });
    for (Section& section : sections_) {
      if (section.type == SHT_GNU_verneed) section.info = kept.size();
      if ((section.type == SHT_GNU_verneed && kept.empty()) ||
          (section.type == SHT_GNU_versym && unversioned)) {
        section.type = SHT_PROGBITS;
        section.link = 0;
      }
    }
  }

  /// No lookup goes to an undefined symbol, so the hash tables stay right.
  void rename_imports() {
    const std::size_t size = symbol::size(file_.identity());
    const std::uint64_t table = file_.find_tag(DT_SYMTAB).value_or(0);
    const std::optional<std::uint64_t> versions = file_.find_tag(DT_VERSYM);
    for_each_symbol_record(file_, count_symbols(file_), [&](std::uint64_t index, std::string_view entry) {
      if (symbol::kSection.get(file_.identity(), entry) != SHN_UNDEF) return;
      const auto renamed =
          edit_.renamed_imports.find(file_.string_at(symbol::kName.get(file_.identity(), entry)));
      if (renamed == edit_.renamed_imports.end()) return;
      body_.patch(file_.offset_of(table + index * size, 4),
                  file_.encode(strings_.index_of(renamed->second), 4));
      if (versions) body_.patch(file_.offset_of(*versions + index * 2, 2), file_.encode(VER_NDX_GLOBAL, 2));
    });
  }

  void unversion_symbols(const std::set<std::uint64_t>& versions) {
    const auto address = file_.find_tag(DT_VERSYM);
    if (!address) return;
    const std::uint64_t count = count_symbols(file_);
    io::for_each_record(
        *file_.memory_at(*address, count * 2), 0, count, 2, [&](std::uint64_t index, std::string_view entry) {
          if (versions.contains(file_.load(entry, 0, 2) & 0x7FFFU)) {
            body_.patch(file_.offset_of(*address + index * 2, 2), file_.encode(VER_NDX_GLOBAL, 2));
          }
        });
  }

  const File& file_;
  const Edit& edit_;
  std::optional<OldTail> tail_;
  StringTable strings_;
  std::vector<Section> sections_ = file_.sections();
  io::Splice body_;
};

}  // namespace

io::SourcePtr rewrite_with_room(const File& file, const Edit& edit, std::size_t spare_segments) {
  if (file.find_segment(PT_LOAD) == nullptr) {
    fail("{}: it has no loadable segment. Name a program or shared library, not an object file",
         file.source()->name());
  }
  io::SourcePtr result = Editor(file, edit).finish(spare_segments);
  if (File(result).linkage() != edit.linkage)
    file.damaged("its tables overlap, so an edit does not read back");
  confirm_loadable(file, File(result));
  return result;
}

io::SourcePtr rewrite(const File& file, const Edit& edit) {
  const bool renames =
      std::ranges::any_of(edit.renamed, [](const auto& pair) { return pair.first != pair.second; });
  return edit.linkage == file.linkage() && !renames && edit.renamed_imports.empty()
             ? file.source()
             : rewrite_with_room(file, edit, 0);
}

}  // namespace rocwheel::elf

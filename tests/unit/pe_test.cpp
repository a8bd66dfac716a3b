// The PE reader and editor, on the images that rocwheel itself puts together.

#include <gtest/gtest.h>

#include "formats/pe/editor.hpp"
#include "formats/pe/tester.hpp"

namespace rocwheel::pe {
namespace {

File as_file(std::string bytes) { return File(io::from_bytes("image", std::move(bytes))); }
File program() { return as_file(make_tester({{.argument = "a.dll"}})); }

TEST(PeEditor, RenamesAnImportAndBack) {
  const File original = program();
  const std::string old_name = imported_names(original).at(0);
  for (const std::string& name :
       {std::string("k.dll"), old_name + "-1a2b3c4d.dll", std::string(200, 'n') + ".dll"}) {
    const File edited(rewrite(original, {{{io::lower(old_name), name}}}));
    EXPECT_EQ(imported_names(edited), Strings{name});
    EXPECT_EQ(read_linkage(edited).imports.at(0).symbols, read_linkage(original).imports.at(0).symbols);
    confirm_with_lief(edited);
    EXPECT_EQ(imported_names(File(rewrite(edited, {{{io::lower(name), old_name}}}))), Strings{old_name});
  }
}

TEST(PeEditor, LeavesAFileThatNeedsNoEdit) {
  const File original = program();
  EXPECT_EQ(rewrite(original, {{{"absent.dll", "other.dll"}}}), original.source());
}

TEST(PeEditor, AddsAnImportAndDropsIt) {
  const File original = program();
  const File edited(add_import(original, "guard.dll", "of_this_release"));
  const Import added = read_linkage(edited).imports.back();
  EXPECT_EQ(added.library, "guard.dll");
  EXPECT_EQ(added.symbols, Strings{"of_this_release"});
  confirm_with_lief(edited);
  EXPECT_EQ(imported_names(File(drop_import(edited, "guard.dll"))), imported_names(original));
}

TEST(PeReader, ReadsExportsAndKind) {
  const File dll = as_file(make_stand_in_dll({"first", "second"}));
  EXPECT_TRUE(dll.is_dll());
  EXPECT_FALSE(program().is_dll());
  EXPECT_TRUE(has(read_linkage(dll).exports, "second"));
}

TEST(PeReader, RefusesAFileThatIsCutShort) {
  const std::string whole = make_tester({{.argument = "a.dll"}});
  for (const std::size_t size : {2U, 64U, 100U, 300U})
    EXPECT_THROW(read_linkage(as_file(whole.substr(0, size))), InputError) << size;
}

}  // namespace
}  // namespace rocwheel::pe

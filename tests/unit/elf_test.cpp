#include <elf.h>
#include <gtest/gtest.h>

#include <random>

#include "formats/elf/editor.hpp"
#include "formats/elf/faults.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {
namespace {

Edit random_edit(const File& file, std::mt19937& random) {
  const auto name = [&] { return fmt::format("lib{}{}.so", std::string(random() % 40, 'n'), random()); };
  const auto maybe = [&]() -> std::optional<std::string> {
    return random() % 3 == 0 ? std::nullopt : std::optional(name());
  };
  Edit edit{{maybe(), {}, maybe(), maybe(), file.linkage().interpreter, random() % 2 == 0}};
  for (const std::string& old : file.linkage().needed) {
    const auto choice = random() % 5;
    if (choice != 0) edit.linkage.needed.push_back(choice == 1 ? edit.renamed[old] = name() : old);
  }
  for (auto extra = random() % 4; extra != 0; --extra) edit.linkage.needed.push_back(name());
  return edit;
}

/// Code and data keep their bytes, at their addresses.
void expect_same_content(const File& original, const File& edited) {
  for (const Section& section : original.sections()) {
    if (section.type != SHT_PROGBITS || (section.flags & SHF_ALLOC) == 0 || section.name == ".interp")
      continue;
    EXPECT_EQ(edited.read_at_address(section.address, section.size),
              original.read_at_address(section.address, section.size))
        << section.name;
  }
}

TEST(ElfEdit, AnyEditReadsBackAndChangesNothingElse) {
  std::vector<io::SourcePtr> inputs = {io::open_file("/bin/true")};
  for (const bool is_64 : {false, true}) {
    for (const bool big_endian : {false, true}) {
      inputs.push_back(io::from_bytes(
          "forwarder",
          make_forwarder({is_64, big_endian, is_64 ? std::uint16_t{EM_PPC64} : std::uint16_t{EM_PPC}}, "a.so",
                         "b.so", "$ORIGIN")));
    }
  }
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const File original(inputs[seed % inputs.size()]);
    io::SourcePtr current = original.source();
    for (int round = 0; round < 4; ++round) {
      const Edit edit = random_edit(File(current), random);
      current = io::from_bytes("edited", rewrite(File(current), edit)->text());
      const File result(current);
      ASSERT_EQ(result.linkage(), edit.linkage);
      ASSERT_TRUE(confirm_with_lief(result));
      ASSERT_LE(result.segments().size(), original.segments().size() + 2);
      for (const VersionNeed& need : result.version_needs())
        ASSERT_TRUE(has(edit.linkage.needed, need.library));
    }
    expect_same_content(original, File(current));
  }
}

TEST(ElfEdit, AFileThatNoLongerLoadsIsAnError) {
  const File original(io::open_file("/bin/true"));
  const auto load = std::ranges::find(original.segments(), PT_LOAD, &Segment::type) + 1;
  const auto with_address = [&](std::uint64_t address) {
    io::Splice body;
    body.append(original.source());
    body.patch(original.segment_table_offset() + 56 * (load - original.segments().begin()) + 16,
               io::encode(address, 8));
    return File(body.finish("changed"));
  };
  EXPECT_NO_THROW(confirm_loadable(original, with_address(load->address)));
  EXPECT_THROW(confirm_loadable(original, with_address(load->address + 8)), Error);
  EXPECT_THROW(confirm_loadable(original, with_address(load->address + 64 * io::kMiB)), Error);
}

TEST(ElfRead, TouchesOnlyTheBytesThatItNeeds) {
  class Counting final : public io::Source {
   public:
    explicit Counting(io::SourcePtr inner) : Source("counted", inner->size()), inner_(std::move(inner)) {}
    mutable std::uint64_t bytes = 0;

   private:
    void fill(std::uint64_t offset, std::span<char> out) const override {
      bytes += out.size();
      inner_->read_into(offset, out);
    }
    io::SourcePtr inner_;
  };
  io::Splice padded;
  padded.append(io::open_file("/proc/self/exe"));
  padded.append_zeros(100 * io::kMiB);
  const auto counted = std::make_shared<Counting>(padded.finish("padded"));
  EXPECT_FALSE(File(counted).linkage().needed.empty());
  EXPECT_LT(counted->bytes, 200 * io::kKiB);
}

}  // namespace
}  // namespace rocwheel::elf

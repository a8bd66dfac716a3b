// The threaded code: the deflater behind the zip writer, and the cache. These also run under TSan.

#include "formats/archive/writer.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "formats/archive/deflater.hpp"
#include "formats/archive/unpack.hpp"
#include "io/files.hpp"
#include "io/parallel.hpp"

namespace rocwheel::archive {
namespace {

/// Stretches of noise and of repeats, so that deflate uses each kind of block.
std::string mixed_bytes(unsigned seed, std::size_t size) {
  std::mt19937 random(seed);
  std::string noise(50'000, '\0');
  for (char& c : noise) c = static_cast<char>(random() % (seed % 2 == 0 ? 256 : 7));
  std::string bytes;
  while (bytes.size() < size)
    bytes += random() % 2 == 0 ? noise.substr(random() % noise.size()) : std::string(random() % 90'000, 'z');
  return bytes.substr(0, size);
}

class Writer : public testing::Test {
 protected:
  Writer() {
    unsigned seed = 0;
    for (const std::size_t size : {0UL, 1UL, 300'000UL, 2 * io::kMiB, 2 * io::kMiB + 1, 7 * io::kMiB}) {
      const std::string name = std::to_string(size);
      contents_.members.push_back(
          {.path = name, .content = io::from_bytes(name, mixed_bytes(++seed, size)), .cacheable = true});
    }
  }

  std::string write(const WriteOptions& options, std::size_t* hits = nullptr) {
    const std::string path = scratch_ / fmt::format("{}.zip", ++count_);
    for (const auto& [name, written] : write_zip(path, contents_, options)) {
      if (hits != nullptr && written.from_cache) ++*hits;
    }
    return path;
  }

  static std::string bytes_of(const std::string& path) { return io::read_if_present(path); }

  io::ScratchFolder scratch_;
  Contents contents_;
  std::atomic<int> count_{0};
};

TEST_F(Writer, AnotherReaderGetsTheContentBackAtEveryLevel) {
  for (const int level : {0, 1, 5, 9}) {
    const std::string folder = scratch_ / fmt::format("level{}", level);
    unpack(open_artifact(write({.level = level, .jobs = 3})), folder, 3);
    for (const Member& member : contents_.members)
      EXPECT_TRUE(bytes_of(folder + "/" + member.path) == member.content->text()) << member.path;
  }
}

TEST_F(Writer, NoiseIsStoredAndWhatLiesBetweenIsDeflated) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string bytes;
  std::uint64_t noise = 0;
  while (bytes.size() < 5 * io::kMiB) {
    const std::size_t length = 100'000 + random() % 300'000;
    for (std::size_t i = 0; i < length; ++i) bytes += static_cast<char>(random());
    noise += length;
    bytes += random() % 2 == 0 ? std::string(random() % 99'000, 'z') : bytes.substr(bytes.size() - 30'000);
  }
  contents_.members = {{"mixed", io::from_bytes("mixed", bytes)}};
  const Artifact zip = read_back(open_artifact(write({.jobs = 2})), scratch_ / "unpacked", 2);
  EXPECT_TRUE(zip.members[0].content->text() == bytes);
  EXPECT_EQ(zip.members[0].content->sha256(), contents_.members[0].content->sha256());
  EXPECT_LT(zip.stored_size, noise + (bytes.size() - noise) * 3 / 4);
}

TEST_F(Writer, ReadingBackOnSeveralThreadsNoticesADamagedMember) {
  std::string bytes = bytes_of(write({}));
  bytes[bytes.size() / 2] ^= 1;
  io::write_file(scratch_ / "damaged.zip", bytes);
  EXPECT_THROW(read_back(open_artifact(scratch_ / "damaged.zip"), scratch_ / "unpacked", 3), Error);
}

TEST_F(Writer, WhatIsReadBackMustBeWhatWasWritten) {
  const Cache cache(scratch_ / "cache");
  for (const char* name : {"cold.zip", "warm.zip"}) {
    const Ledger ledger = write_zip(scratch_ / name, contents_, {.jobs = 2, .cache = &cache});
    Artifact zip = open_artifact(scratch_ / name);
    Member& last = zip.members.back();
    last.written = ledger.at(last.path).checksums;
    EXPECT_EQ(read_back(zip, scratch_ / "right", 2).members.back().content->sha256(),
              contents_.members.back().content->sha256());
    last.written = ledger.at("300000").checksums;
    EXPECT_THROW(read_back(zip, scratch_ / "wrong", 2), Error);
  }
}

TEST_F(Writer, OnlyTheSameDeflatedBytesAreSparedASecondInflating) {
  InflatedFiles inflated;
  const std::string name = contents_.members.back().path;
  const auto install = [&](const std::string& zip, const std::string& folder) {
    read_back(open_artifact(zip), scratch_ / folder, 2, &inflated);
    inflated.drop_unused();
    EXPECT_TRUE(bytes_of(scratch_ / folder + "/" + name) == contents_.members.back().content->text());
    return io::status_of(scratch_ / folder + "/" + name).number;
  };
  const std::uint64_t first = install(write({}), "first");
  EXPECT_EQ(install(write({}), "same"), first);
  std::ofstream(scratch_ / "same/" + name, std::ios::app) << "changed";
  EXPECT_NE(install(write({}), "after a change"), first);

  std::string damaged = bytes_of(write({}));
  damaged[damaged.size() - 5000] ^= 1;
  io::write_file(scratch_ / "damaged.zip", damaged);
  EXPECT_THROW(install(scratch_ / "damaged.zip", "damaged"), Error);
}

TEST_F(Writer, KnownChunksChangeNoByte) {
  KnownChunks known;
  EXPECT_TRUE(bytes_of(write({.jobs = 2, .known_chunks = &known})) == bytes_of(write({})));
  // One chunk is changed, and another becomes the last.
  std::string variant = contents_.members.back().content->read(0, 6 * io::kMiB);
  variant[100] ^= 1;
  contents_.members.back().replace(variant);
  EXPECT_TRUE(bytes_of(write({.jobs = 2, .known_chunks = &known})) == bytes_of(write({})));
}

TEST_F(Writer, BytesDependOnNeitherThreadsNorCache) {
  const Cache cache(scratch_ / "cache");
  const std::string expected = bytes_of(write({.jobs = 1}));
  std::size_t cold = 0, warm = 0;
  EXPECT_TRUE(bytes_of(write({.jobs = 8})) == expected);
  EXPECT_TRUE(bytes_of(write({.jobs = 2, .cache = &cache}, &cold)) == expected);
  EXPECT_TRUE(bytes_of(write({.jobs = 3, .cache = &cache}, &warm)) == expected);
  EXPECT_EQ(cold, 0U);
  EXPECT_EQ(warm, 4U);
}

TEST_F(Writer, AnotherLevelOrContentIsAMiss) {
  const Cache cache(scratch_ / "cache");
  write({.cache = &cache});
  std::size_t hits = 0;
  write({.level = 1, .cache = &cache}, &hits);
  EXPECT_EQ(hits, 0U);
  std::string changed = contents_.members.back().content->text();
  changed[5 * io::kMiB] ^= 1;
  contents_.members.back().replace(changed);
  write({.cache = &cache}, &hits);
  EXPECT_EQ(hits, 3U);
}

TEST_F(Writer, ADamagedOrMisnamedEntryIsNotServed) {
  const Cache cache(scratch_ / "cache");
  const std::string expected = bytes_of(write({.cache = &cache}));
  const Strings entries = io::expand_glob(cache.folder(), "*.deflate");
  ASSERT_EQ(entries.size(), 4U);
  const std::string other = bytes_of(entries[3]);
  std::array<std::string, 4> damaged = {bytes_of(entries[0]), bytes_of(entries[1]), other,
                                        other.substr(0, 10)};
  damaged[0][100] ^= 1;
  damaged[1][damaged[1].size() - 40] ^= 1;
  for (std::size_t i = 0; i < entries.size(); ++i)
    io::replace_file(entries[i], *io::from_bytes("", damaged.at(i)));
  std::size_t hits = 0;
  EXPECT_TRUE(bytes_of(write({.jobs = 2, .cache = &cache}, &hits)) == expected);
  EXPECT_EQ(hits, 0U);
}

TEST_F(Writer, ConcurrentRunsShareACacheThatIsBeingTrimmed) {
  const Cache cache(scratch_ / "cache", 400'000);
  const std::string expected = bytes_of(write({}));
  io::parallel_for(6, 3, [&](std::size_t) {
    EXPECT_TRUE(bytes_of(write({.jobs = 2, .cache = &cache})) == expected);
    cache.trim();
  });
  EXPECT_LE(cache.usage().bytes, 400'000U);
}

TEST_F(Writer, AReadThatFailsStopsEveryThreadAndLeavesNoFile) {
  io::write_file(scratch_ / "source", mixed_bytes(1, 9 * io::kMiB));
  contents_.members.insert(contents_.members.begin() + 3, {"source", io::open_file(scratch_ / "source")});
  std::filesystem::resize_file(scratch_ / "source", 5 * io::kMiB);
  EXPECT_THROW(write({.jobs = 4}), Error);
  EXPECT_EQ(io::list_folder(scratch_.path()), Strings{"source"});
}

TEST(Cores, AContainersQuotaCounts) {
  const io::ScratchFolder root;
  io::write_file(root / "proc/self/cgroup", "0::/a/b\n");
  io::write_file(root / "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  const unsigned unlimited = io::available_cores(root.path());
  io::write_file(root / "sys/fs/cgroup/a/cpu.max", "50000 100000\n");
  EXPECT_EQ(unlimited, io::available_cores(root / "nowhere"));
  EXPECT_EQ(io::available_cores(root.path()), 1U);
}

}  // namespace
}  // namespace rocwheel::archive

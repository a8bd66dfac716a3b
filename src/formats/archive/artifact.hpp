#pragma once

// Every kind of input, as one list of members.

#include <map>

#include "formats/archive/wheel.hpp"
#include "io/source.hpp"

namespace rocwheel::archive {

/// Of a member's content, all from one pass: for the zip file, for RECORD, and for reading it back.
struct Checksums {
  std::uint32_t crc = 0;
  std::string sha256;
  std::string quick;  ///< See io::QuickDigest.
};

struct Member {
  enum class Type : std::uint8_t { file, folder, link };

  std::string path;
  io::SourcePtr content;  ///< A link's content is its target.
  unsigned mode = 0644;
  Type type = Type::file;
  /// Set while a zip member is unchanged: its checksum and, unless it is stored, its deflated bytes.
  std::optional<std::uint32_t> crc = {};
  io::SourcePtr deflated = {};
  bool cacheable = false;
  std::string identity = {};        ///< Stands for the content in a cache key, to save reading it for one.
  std::uint64_t stored_offset = 0;  ///< Of a zip member's local header.
  std::optional<Checksums> written = {};  ///< Of what this run wrote there, if it is our own output.

  /// Gives the member other content. It is no change if that is the content it has.
  void replace(io::SourcePtr other);
  void replace(std::string text);
};

enum class Kind : std::uint8_t {
  wheel,
  zip,
  tar,
  package,  ///< .conda, .deb or .rpm, which can be read but not written.
  folder,
  binary,
};

struct Artifact {
  Kind kind = Kind::folder;
  std::string path;       ///< What it is called.
  std::string stored_at;  ///< Where its bytes are, which differs for an output that is not yet in place.
  std::vector<Member> members;
  std::optional<Wheel> wheel;
  /// The folder that holds everything in an archive, such as "libtorch"; often "".
  std::string top;
  /// How a zip file's records break the rules of PyPI and uv, though it can be read.
  Strings framing_faults;
  std::int64_t newest_time = 0;
  std::uint64_t stored_size = 0;  ///< Of the archive; 0 for a folder or a single file.

  /// A wheel's distribution, else the file's name without its extensions.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_archive() const { return kind != Kind::folder && kind != Kind::binary; }
  /// Of the archive, or else of its files together.
  [[nodiscard]] std::uint64_t size() const { return is_archive() ? stored_size : unpacked_size(); }
  [[nodiscard]] std::uint64_t unpacked_size() const;

  /// Where rocwheel's own records go.
  [[nodiscard]] std::string metadata_folder() const;
  /// Where a member lands, from site-packages or the artifact's root. It may start with "..".
  [[nodiscard]] std::string installed_path(const std::string& member) const;
  [[nodiscard]] const Member* find(const std::string& member) const;
  [[nodiscard]] Member* find(const std::string& member);
  /// The values of `key` in a file of the metadata folder, such as METADATA. None if there is no such file.
  [[nodiscard]] Strings read_header(std::string_view file, std::string_view key) const;
};

/// Opens a wheel, an archive, a folder or a single file. An archive that could write outside its own
/// folder, or that means different things to different readers, is refused.
Artifact open_artifact(const std::string& path, const io::Limits& limits = {},
                       const std::string& stored_at = "");

/// Reads a wheel or zip file from its bytes. `path` decides which it is.
Artifact open_zip(const std::string& path, const io::SourcePtr& bytes, const io::Limits& limits = {});

/// About how large `content` is once deflated, from samples of it.
std::uint64_t estimate_deflated_size(const io::Source& content);

// Where an archive's links lead once it is unpacked.

/// For each link, the path that it ends at, whether or not a member has it. One that leaves the archive gives
/// a path that starts with "/" or "..".
std::map<std::string, std::string> follow_links(const std::vector<Member>& members);

/// Each fills in the members of an artifact whose path is set.
void read_zip(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact);
void read_stream(const io::SourcePtr& file, const io::Limits& limits, Artifact& artifact);

/// Puts the members' names in normal form, and refuses those that are unsafe or ambiguous.
void check_members(const io::Limits& limits, Artifact& artifact);

[[noreturn]] void refuse_member(const Artifact& artifact, const std::string& member, std::string_view cause);

}  // namespace rocwheel::archive

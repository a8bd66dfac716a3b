#include "formats/archive/wheel.hpp"

#include "io/error.hpp"
#include "io/path.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::string_view kDistInfo = ".dist-info";

bool is_line_of(const std::string& line, std::string_view key) {
  return line.size() > key.size() && line[key.size()] == ':' &&
         io::lower(line.substr(0, key.size())) == io::lower(key);
}

bool is_variant_label(std::string_view label) {
  return !label.empty() && label.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz_.") == label.npos;
}

}  // namespace

std::string WheelName::file_name() const {
  return fmt::format("{}-{}-{}{}-{}-{}{}.whl", distribution, version, build.empty() ? "" : build + "-",
                     io::join(pythons, "."), io::join(abis, "."), io::join(platforms, "."),
                     variant.empty() ? "" : "-" + variant);
}

Strings WheelName::tags() const {
  Strings all;
  for (const std::string& python : pythons) {
    for (const std::string& abi : abis) {
      for (const std::string& platform : platforms)
        all.push_back(fmt::format("{}-{}-{}", python, abi, platform));
    }
  }
  return all;
}

WheelName parse_wheel_name(const std::string& path) {
  const std::string name = io::file_name(path);
  Strings parts = io::split(name.substr(0, name.rfind('.')), "-");
  // A build tag starts with a digit, and a Python tag never does.
  if (parts.size() > 2 && (parts[2].empty() || !io::is_digit(parts[2][0])))
    parts.insert(parts.begin() + 2, "");
  const bool is_variant = parts.size() == 7 && is_variant_label(parts[6]);
  const auto tags_at = [&](std::size_t i) {
    return parts.size() == 6 || is_variant ? io::words(io::lower(parts[i]), ".") : Strings{};
  };
  if (tags_at(3).empty() || tags_at(4).empty() || tags_at(5).empty() || !io::is_plain_name(parts[0]) ||
      parts[1].empty() || io::contains(name, " ")) {
    fail(
        "{}: a wheel's name must be NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM[-VARIANT].whl, with no spaces. "
        "Give it back the name that it was built with",
        path);
  }
  return {.distribution = parts[0],
          .version = parts[1],
          .build = parts[2],
          .pythons = tags_at(3),
          .abis = tags_at(4),
          .platforms = tags_at(5),
          .variant = is_variant ? parts[6] : ""};
}

std::string normalise_name(std::string_view name) { return io::project_name(name, "_"); }

std::string Wheel::data_folder() const {
  return dist_info.substr(0, dist_info.size() - kDistInfo.size()) + ".data";
}

std::string Wheel::scheme_of(const std::string& member) const {
  // Installers take any top-level folder that ends in ".data".
  const std::size_t first = member.find('/');
  const std::size_t second = first == std::string::npos ? first : member.find('/', first + 1);
  if (second == std::string::npos || !std::string_view(member).substr(0, first).ends_with(".data")) return "";
  return member.substr(first + 1, second - first - 1);
}

std::string Wheel::installed_path(const std::string& member) const {
  const std::string scheme = scheme_of(member);
  if (scheme.empty()) return member;
  std::string rest = member.substr(member.find('/') + scheme.size() + 2);
  if (scheme == "platlib" || scheme == "purelib") return rest;
  if (scheme == "data") return "../../../" + rest;
  return (scheme == "scripts" ? "../../../bin/" : "../../../include/") + rest;
}

Wheel identify_wheel(const std::string& path, const Strings& members) {
  Wheel wheel{parse_wheel_name(path), ""};
  Strings folders;
  for (const std::string& member : members) {
    const std::string top = member.substr(0, member.find('/'));
    if (top != member && top.ends_with(kDistInfo) && folders.size() < 10) add_once(folders, top);
  }
  if (folders.size() != 1) {
    fail("{}: a wheel needs exactly one .dist-info folder, and this has {}. Build it again", path,
         folders.empty() ? "none" : io::join(folders, " and "));
  }
  wheel.dist_info = folders[0];
  for (const std::string_view name : {"WHEEL", "METADATA"}) {
    if (!has(members, io::join_path(wheel.dist_info, name))) {
      fail("{}: {}/{} is missing. Build the wheel again", path, wheel.dist_info, name);
    }
  }
  return wheel;
}

Headers::Headers(std::string_view text) {
  text = io::without_bom(text);
  if (text.substr(0, text.find('\n')).ends_with('\r')) line_end_ = "\r\n";
  while (!text.empty() && !text.starts_with('\n') && !text.starts_with("\r\n")) {
    const std::size_t end = text.find('\n');
    std::string line =
        end == std::string_view::npos ? std::string(text) + line_end_ : std::string(text.substr(0, end + 1));
    text.remove_prefix(std::min(text.size(), line.size()));
    if (!lines_.empty() && (line[0] == ' ' || line[0] == '\t')) {
      lines_.back() += line;
    } else {
      lines_.push_back(std::move(line));
    }
  }
  body_ = text;
}

Strings Headers::get(std::string_view key) const {
  Strings values;
  for (const std::string& line : lines_) {
    if (is_line_of(line, key)) values.emplace_back(io::trim(std::string_view(line).substr(key.size() + 1)));
  }
  return values;
}

void Headers::set(std::string_view key, const Strings& values) {
  const auto matches = [&](const std::string& line) { return is_line_of(line, key); };
  auto place = std::ranges::find_if(lines_, matches) - lines_.begin();
  std::erase_if(lines_, matches);
  for (const std::string& value : values)
    lines_.insert(lines_.begin() + place++, fmt::format("{}: {}{}", key, value, line_end_));
}

std::string Headers::text() const { return io::join(lines_, "") + body_; }

std::vector<RecordRow> parse_record(std::string_view text) {
  std::vector<RecordRow> rows;
  Strings fields(1);
  bool quoted = false;
  const auto end_row = [&] {
    fields.resize(3);
    if (!fields[0].empty()) rows.push_back({fields[0], fields[1], fields[2]});
    fields.assign(1, "");
  };
  text = io::without_bom(text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text.substr(i, 2) == "\"\"") {
      fields.back() += text[i++];
    } else if (text[i] == '"' && (quoted || fields.back().empty())) {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      if (fields.size() < 4) fields.emplace_back();
    } else if (!quoted && (text[i] == '\n' || text[i] == '\r')) {
      end_row();
    } else {
      fields.back() += text[i];
    }
  }
  end_row();
  return rows;
}

std::string format_record(const std::vector<RecordRow>& rows) {
  std::string text;
  for (const RecordRow& row : rows) {
    const bool plain = row.path.find_first_of(",\"") == std::string::npos;
    const std::string path =
        plain ? row.path : fmt::format("\"{}\"", io::replace_all(row.path, "\"", "\"\""));
    text += fmt::format("{},{},{}\n", path, row.hash, row.size);
  }
  return text;
}

std::string restated_path(const std::string& path, const Wheel& from, const Wheel& to) {
  if (io::is_within(from.dist_info, path)) return to.dist_info + path.substr(from.dist_info.size());
  if (io::is_within(from.data_folder(), path))
    return to.data_folder() + path.substr(from.data_folder().size());
  return path;
}

}  // namespace rocwheel::archive

// An artifact's Python can call any export by its name, through ctypes or cffi.

#include <unordered_set>

#include "io/path.hpp"
#include "shake/libraries.hpp"

namespace rocwheel::shake {
namespace {

using Words = std::unordered_set<std::string>;

constexpr std::size_t kLongestWord = 4096;

bool is_in_word(char letter) { return io::is_alphanumeric(letter) || letter == '_'; }

/// Compiled Python has a length before each name and a type code after it, and either can be a letter.
void add_counted_words(std::string_view text, std::size_t start, std::size_t end, Words& words) {
  for (std::size_t at = std::max<std::size_t>(start, 1); at < end; ++at) {
    const auto size = static_cast<unsigned char>(text[at - 1]);
    if (size != 0 && at + size <= end) words.emplace(text.substr(at, size));
  }
}

void add_words(const std::string& path, const io::Source& content, Words& words) {
  const bool is_compiled = path.ends_with(".pyc");
  for (std::uint64_t at = 0; at < content.size(); at += io::kMiB) {
    const std::string text = content.peek(at, io::kMiB + kLongestWord);
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      for (end = start; end < text.size() && is_in_word(text[end]);) ++end;
      if (end != start) words.insert(text.substr(start, end - start));
      if (is_compiled) add_counted_words(text, start, end, words);
    }
  }
}

/// A script that is installed as a command has no extension.
bool is_python(const std::string& path, const io::Source& content) {
  if (path.ends_with(".py") || path.ends_with(".pyw") || path.ends_with(".pyc")) return true;
  if (io::contains(io::file_name(path), ".")) return false;
  const std::string head = content.peek(0, 256);
  return head.starts_with("#!") && io::contains(head, "python");
}

}  // namespace

Strings list_script_words(const std::vector<Input>& inputs) {
  Words words;
  const auto read = [&](const std::string& path, const io::Source& content) {
    if (is_python(path, content)) add_words(path, content, words);
  };
  for (const Input& input : inputs) {
    for (const archive::Member& member : input.artifact.members) {
      if (member.type == archive::Member::Type::file) read(member.path, *member.content);
    }
    for (const scan::DataSet& set : input.graph.added_data) {
      for (const scan::DataFile& file : set.files) read(file.path, *file.content);
    }
  }
  Strings sorted(words.begin(), words.end());
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace rocwheel::shake

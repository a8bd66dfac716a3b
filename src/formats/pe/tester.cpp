#include "formats/pe/tester.hpp"

#include <array>
#include <filesystem>
#include <utility>

#include "formats/pe/fields.hpp"
#include "io/bytes.hpp"
#include "io/text.hpp"

namespace rocwheel::pe {
namespace {

constexpr std::uint64_t kSectionStart = 0x1000;
constexpr std::uint64_t kHeaders = 0x200;

/// An image whose one section is `body`, with one data directory. Without an `entry` it is a DLL.
std::string make_image(std::string body, std::optional<std::size_t> entry, std::size_t directory,
                       io::Range table) {
  const bool dll = !entry;
  constexpr std::size_t kSignature = 64;
  constexpr std::size_t kDirectories = kOptional + 112;
  constexpr std::size_t kSectionTable = kDirectories + std::size_t{16} * 8;
  body.resize(io::align_up(body.size(), kHeaders));
  std::string image = "MZ";
  image.resize(kHeaders);
  io::store(image, 60, 4, kSignature);
  const auto set = [&](std::size_t at, std::size_t width, std::uint64_t value) {
    io::store(image, kSignature + at, width, value);
  };
  image.replace(kSignature, 2, "PE");
  set(kMachine, 2, 0x8664);
  set(kSectionCount, 2, 1);
  set(kOptionalSize, 2, kSectionTable - kOptional);
  set(kCharacteristics, 2, 0x22 | (dll ? kDllFlag : 0));  // Executable, large addresses.
  set(kOptional, 2, 0x20B);
  set(kEntryPoint, 4, entry ? kSectionStart + *entry : 0);
  set(kOptional + 24, 8, dll ? 0x180000000 : 0x140000000);  // The preferred base.
  set(kSectionAlignment, 4, kSectionStart);
  set(kFileAlignment, 4, kHeaders);
  set(kOptional + 48, 2, 6);  // The subsystem's version.
  set(kImageSize, 4, kSectionStart + io::align_up(body.size(), kSectionStart));
  set(kHeadersSize, 4, kHeaders);
  set(kOptional + 68, 2, 3);               // A console program.
  set(kOptional + 70, 2, dll ? 0x40 : 0);  // Several stand-ins share that base, and may move.
  set(kOptional + 72, 8, 8 * io::kMiB);    // The stack.
  set(kDirectories - 4, 4, 16);
  set(kDirectories + 8 * directory, 4, table.offset);
  set(kDirectories + 8 * directory + 4, 4, table.size);
  image.replace(kSignature + kSectionTable, 5, ".text");
  set(kSectionTable + kSectionMemorySize, 4, body.size());
  set(kSectionTable + kSectionAddress, 4, kSectionStart);
  set(kSectionTable + kSectionFileSize, 4, body.size());
  set(kSectionTable + kSectionOffset, 4, kHeaders);
  set(kSectionTable + kSectionFlags, 4, kCode | kExecutable | kReadable | kWritable);
  return image + body;
}

enum Imported : std::uint8_t {
  load_library,
  add_dll_directory,
  set_dll_directory,
  get_std_handle,
  write_file,
  get_last_error,
  exit_process
};
/// The first three are in the order of TesterCall::Function.
constexpr std::array kImported = {"LoadLibraryExW", "AddDllDirectory", "SetDllDirectoryW", "GetStdHandle",
                                  "WriteFile",      "GetLastError",    "ExitProcess"};
constexpr std::string_view kProgress = "rocwheel tester at ";

/// A section of data and then code, which refers to the data by its distance.
class TesterBody {
 public:
  TesterBody() : bytes_(kDescriptor + 40, '\0') {
    for (std::size_t i = 0; i < kImported.size(); ++i) {
      const std::size_t name = add_data(std::string(2, '\0') + kImported.at(i));
      io::store(bytes_, 8 * i, 8, kSectionStart + name);
    }
    const std::size_t library = add_data("kernel32.dll");
    io::store(bytes_, kDescriptor + 12, 4, kSectionStart + library);
    io::store(bytes_, kDescriptor + 16, 4, kSectionStart);
  }

  /// It ends with a wide NUL. Returns where it starts.
  std::size_t add_data(std::string_view data) {
    const std::size_t start = bytes_.size();
    bytes_.append(data).resize(io::align_up(start + data.size() + 2, 2));
    return start;
  }

  void start_code() {
    entry_ = bytes_.size();
    emit({0x48, 0x83, 0xEC, 0x38});  // sub rsp, 56
  }

  void print(std::size_t text, std::size_t size) {
    emit({0xB9}, static_cast<std::uint32_t>(-11));  // mov ecx, STD_OUTPUT_HANDLE
    call(get_std_handle);
    emit({0x48, 0x89, 0xC1});                 // mov rcx, rax
    refer({0x48, 0x8D, 0x15}, text);          // lea rdx, [text]
    emit({0x41, 0xB8}, size);                 // mov r8d, size
    emit({0x4C, 0x8D, 0x4C, 0x24, 0x28});     // lea r9, [rsp + 40]
    emit({0x48, 0xC7, 0x44, 0x24, 0x20}, 0);  // mov qword [rsp + 32], 0
    call(write_file);
  }

  void make(const TesterCall& made, std::size_t argument) {
    refer({0x48, 0x8D, 0x0D}, argument);  // lea rcx, [argument]
    emit({0x31, 0xD2});                   // xor edx, edx
    emit({0x41, 0xB8}, made.flags);       // mov r8d, flags
    call(static_cast<Imported>(made.function));
    if (made.may_fail) return;
    emit({0x48, 0x85, 0xC0, 0x75, 0x00});  // test rax, rax; jnz onward
    const std::size_t after_jump = bytes_.size();
    call(get_last_error);
    emit({0x89, 0xC1});  // mov ecx, eax
    call(exit_process);
    io::store(bytes_, after_jump - 1, 1, bytes_.size() - after_jump);
  }

  std::string finish() {
    emit({0x31, 0xC9});  // xor ecx, ecx
    call(exit_process);
    return make_image(bytes_, entry_, kImports, {kSectionStart + kDescriptor, 40});
  }

 private:
  using Bytes = std::initializer_list<unsigned char>;
  static constexpr std::size_t kDescriptor = 8 * (kImported.size() + 1);

  void emit(Bytes bytes) { bytes_.append(bytes.begin(), bytes.end()); }
  void emit(Bytes bytes, std::uint64_t number) {
    emit(bytes);
    bytes_ += io::encode(number, 4);
  }
  void refer(Bytes bytes, std::size_t to) { emit(bytes, to - (bytes_.size() + bytes.size() + 4)); }
  void call(Imported function) { refer({0xFF, 0x15}, std::size_t{8} * function); }

  std::string bytes_;
  std::size_t entry_ = 0;
};

std::string encode_as_utf16(const std::string& text) {
  std::string bytes;
  for (const char16_t unit : std::filesystem::path(text).u16string()) bytes += io::encode(unit, 2);
  return bytes;
}

}  // namespace

std::string make_tester(const std::vector<TesterCall>& calls) {
  const auto line_for = [](std::size_t index) { return fmt::format("\n{}{}\n", kProgress, index); };
  TesterBody body;
  std::vector<std::size_t> lines, arguments;
  for (std::size_t i = 0; i <= calls.size(); ++i) lines.push_back(body.add_data(line_for(i)));
  for (const TesterCall& call : calls) arguments.push_back(body.add_data(encode_as_utf16(call.argument)));
  body.start_code();
  for (std::size_t i = 0; i <= calls.size(); ++i) {
    body.print(lines[i], line_for(i).size());
    if (i < calls.size()) body.make(calls[i], arguments[i]);
  }
  return body.finish();
}

std::ptrdiff_t read_progress(const std::string& output) {
  const std::size_t at = output.rfind(kProgress);
  if (at == std::string::npos) return -1;
  const std::size_t start = at + kProgress.size();
  return static_cast<std::ptrdiff_t>(
      io::parse_number(output.substr(start, output.find_first_of("\r\n", start) - start)).value_or(0));
}

std::string without_progress(const std::string& output) {
  Strings lines = io::words(output, "\r\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with(kProgress); });
  return io::join(lines, "\n");
}

std::string make_stand_in_dll(const std::set<std::string>& exports) {
  // The one function, room for those who take it for data, the directory, its three tables, then the names.
  constexpr std::size_t kDirectory = 512, kAddresses = kDirectory + 40, kNames = kAddresses + 4;
  const std::size_t ordinals = kNames + 4 * exports.size();
  std::string body = "\x31\xC0\xC3";  // xor eax, eax; ret
  body.resize(ordinals + 2 * exports.size() + 1);
  io::store(body, kDirectory + 12, 4, kSectionStart + body.size() - 1);
  io::store(body, kDirectory + 16, 4, 1);
  io::store(body, kDirectory + 20, 4, 1);
  io::store(body, kDirectory + 24, 4, exports.size());
  io::store(body, kDirectory + 28, 4, kSectionStart + kAddresses);
  io::store(body, kDirectory + 32, 4, kSectionStart + kNames);
  io::store(body, kDirectory + 36, 4, kSectionStart + ordinals);
  io::store(body, kAddresses, 4, kSectionStart);
  for (std::size_t field = kNames; const std::string& name : exports) {
    io::store(body, std::exchange(field, field + 4), 4, kSectionStart + body.size());
    body += name + '\0';
  }
  return make_image(body, std::nullopt, kExports, {kSectionStart + kDirectory, body.size() - kDirectory});
}

}  // namespace rocwheel::pe

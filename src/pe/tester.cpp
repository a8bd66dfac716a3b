// The two tiny images that verification runs under Wine. They are put together here so that rocwheel
// needs no Windows compiler.

#include <filesystem>

#include "fields.hpp"
#include "rocwheel/pe/edit.hpp"

namespace rocwheel::pe {
namespace {

constexpr std::uint64_t kSectionStart = 0x1000;
constexpr std::uint64_t kHeaders = 0x200;

/// An image whose one section is `body`. A program starts at the section's first byte.
std::string make_image(std::string body, bool dll, io::Range imports) {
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
  set(kEntryPoint, 4, dll ? 0 : kSectionStart);
  set(kOptional + 24, 8, dll ? 0x180000000 : 0x140000000);  // The preferred base.
  set(kSectionAlignment, 4, kSectionStart);
  set(kFileAlignment, 4, kHeaders);
  set(kOptional + 48, 2, 6);  // The subsystem's version.
  set(kImageSize, 4, kSectionStart + io::align_up(body.size(), kSectionStart));
  set(kHeadersSize, 4, kHeaders);
  set(kOptional + 68, 2, 3);             // A console program.
  set(kOptional + 72, 8, 8 * io::kMiB);  // The stack.
  set(kDirectories - 4, 4, 16);
  set(kDirectories + 8 * kImports, 4, imports.offset);
  set(kDirectories + 8 * kImports + 4, 4, imports.size);
  image.replace(kSignature + kSectionTable, 5, ".text");
  set(kSectionTable + kSectionMemorySize, 4, body.size());
  set(kSectionTable + kSectionAddress, 4, kSectionStart);
  set(kSectionTable + kSectionFileSize, 4, body.size());
  set(kSectionTable + kSectionOffset, 4, kHeaders);
  set(kSectionTable + kSectionFlags, 4, kCode | kExecutable | kReadable | kWritable);
  return image + body;
}

}  // namespace

std::string make_load_tester(const Strings& paths) {
  // Offsets in the section: code, the two imported addresses, the descriptors, names, then the paths.
  constexpr std::size_t kLoad = 0x60, kExit = 0x68, kDescriptor = 0x80, kLibrary = 0xB0, kLoadName = 0xC0,
                        kExitName = 0xE0, kPaths = 0x100, kPathSlot = 0x400;
  std::string body;
  const auto emit = [&](std::initializer_list<unsigned char> bytes) {
    body.append(bytes.begin(), bytes.end());
  };
  const auto emit_reference = [&](std::size_t to) { body += io::encode(to - (body.size() + 4), 4); };
  emit({0x48, 0x83, 0xEC, 0x28});              //       sub rsp, 40
  emit({0x48, 0x8D, 0x1D});                    //       lea rbx, [paths]
  emit_reference(kPaths);                      //
  emit({0x31, 0xF6});                          //       xor esi, esi
  emit({0x31, 0xC9});                          // next: xor ecx, ecx
  emit({0x80, 0x3B, 0x00, 0x74, 0x21});        //       cmp byte [rbx], 0; je exit
  emit({0xFF, 0xC6});                          //       inc esi
  emit({0x48, 0x89, 0xD9, 0x31, 0xD2});        //       mov rcx, rbx; xor edx, edx
  emit({0x41, 0xB8, 0x08, 0, 0, 0});           //       mov r8d, LOAD_WITH_ALTERED_SEARCH_PATH
  emit({0xFF, 0x15});                          //       call [LoadLibraryExW]
  emit_reference(kLoad);                       //
  emit({0x48, 0x81, 0xC3, 0x00, 0x04, 0, 0});  //       add rbx, kPathSlot

  emit({0x48, 0x85, 0xC0, 0x75, 0xDA});  //       test rax, rax; jnz next
  emit({0x89, 0xF1});                    //       mov ecx, esi
  emit({0xFF, 0x15});                    // exit: call [ExitProcess]
  emit_reference(kExit);

  body.resize(kPaths);
  const auto put = [&](std::size_t at, std::string_view text) { body.replace(at, text.size(), text); };
  io::store(body, kLoad, 8, kSectionStart + kLoadName);
  io::store(body, kExit, 8, kSectionStart + kExitName);
  io::store(body, kDescriptor + 12, 4, kSectionStart + kLibrary);
  io::store(body, kDescriptor + 16, 4, kSectionStart + kLoad);
  put(kLibrary, "kernel32.dll");
  put(kLoadName + 2, "LoadLibraryExW");
  put(kExitName + 2, "ExitProcess");
  for (const std::string& path : paths) {
    std::string slot;
    for (const char16_t unit : std::filesystem::path(path).u16string()) slot += io::encode(unit, 2);
    if (slot.size() + 2 > kPathSlot)
      fail("{}: the path is too long for Windows. Set TMPDIR to a shorter one", path);
    slot.resize(kPathSlot);
    body += slot;
  }
  return make_image(body + '\0', false, {kSectionStart + kDescriptor, 40});
}

std::string make_empty_dll() { return make_image(std::string(1, '\0'), true, {}); }

}  // namespace rocwheel::pe

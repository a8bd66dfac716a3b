#pragma once

// The tiny images with which verification opens DLLs. They are put together here, so that rocwheel needs no
// Windows compiler.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace rocwheel::pe {

/// One call of kernel32's. Its argument is a path in Windows' spelling, or a name.
struct TesterCall {
  enum class Function : std::uint8_t { load_library, add_dll_directory, set_dll_directory };

  Function function = Function::load_library;
  std::string argument;
  std::uint32_t flags = 0;
  bool may_fail = false;
};

// LoadLibraryEx's flags.
inline constexpr std::uint32_t kAlteredSearchPath = 0x8, kSearchDllFolderAndDefaults = 0x1100;

/// An x86-64 program that makes the calls in order, up to the first that fails.
std::string make_tester(const std::vector<TesterCall>& calls);
/// From a tester's output: the index of the call that it began last, or their number if all are done. -1 if
/// it never started.
std::ptrdiff_t read_progress(const std::string& output);
/// The output without what `read_progress` reads.
std::string without_progress(const std::string& output);

/// An x86-64 DLL whose exports all return 0.
std::string make_stand_in_dll(const std::set<std::string>& exports);

}  // namespace rocwheel::pe

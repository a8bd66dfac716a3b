#pragma once

// Opens DLLs with one of Windows' searches, in a tiny program of its own.

#include "windows_room.hpp"

namespace rocwheel::verify {

/// How a process is set up, and how it then asks for a DLL. Paths are in Windows' spelling.
struct DllSearch {
  std::string name;         ///< For a message, such as "as host.exe would with LoadLibrary".
  std::uint32_t flags = 0;  ///< Of LoadLibraryEx.
  std::string program_folder = {};
  Strings added = {};   ///< With AddDllDirectory.
  Strings path = {};    ///< On PATH.
  Strings loaded = {};  ///< The DLLs that the process has already.
};

/// Opens each of `roots`, or for a program the DLLs that it links, and then those that they open later.
/// Returns why one does not load; "" if all do. Throws Failure::unavailable if the tester does not start.
std::string try_search(const Subject& subject, const WindowsRoom& room,
                       const std::vector<scan::NodeId>& roots, const DllSearch& search);

}  // namespace rocwheel::verify

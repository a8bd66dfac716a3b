#pragma once

#include <cstddef>
#include <cstdint>

namespace rocwheel::pe {

// Offsets from the PE signature, the same for PE32 and PE32+.
inline constexpr std::size_t kMachine = 4, kSectionCount = 6, kSymbolTable = 12, kOptionalSize = 20,
                             kCharacteristics = 22, kOptional = 24, kEntryPoint = 40, kSectionAlignment = 56,
                             kFileAlignment = 60, kImageSize = 80, kHeadersSize = 84, kChecksum = 88;

// Data directories.
inline constexpr std::size_t kExports = 0, kImports = 1, kCertificates = 4, kDebug = 6, kLoadConfig = 10,
                             kBoundImports = 11, kDelayImports = 13;

// Import descriptors.
inline constexpr std::size_t kDescriptorSize = 20, kDescriptorName = 12;

// Section headers.
inline constexpr std::size_t kSectionSize = 40, kSectionMemorySize = 8, kSectionAddress = 12,
                             kSectionFileSize = 16, kSectionOffset = 20, kSectionFlags = 36;
inline constexpr std::uint64_t kCode = 0x20, kInitialisedData = 0x40, kDiscardable = 0x02000000,
                               kExecutable = 0x20000000, kReadable = 0x40000000, kWritable = 0x80000000;

inline constexpr std::uint64_t kDllFlag = 0x2000;

}  // namespace rocwheel::pe

#pragma once

// The part of HIP's and comgr's C interfaces that the probe uses, so that it builds with no ROCm. A test
// checks every line of it against the real headers.

#include <cstddef>
#include <cstdint>

namespace rocwheel::probe::abi {

// The runtime. CUDA's driver has calls of the same shape.
using Init = int(unsigned flags);
using GetNumber = int(int* number);
using SetDevice = int(int device);
using GetName = int(char* name, int size, int device);
using GetProperties = int(void* properties, int device);
using GetErrorName = const char*(int error);
using Allocate = int(void** memory, std::size_t size);
using Copy = int(void* to, const void* from, std::size_t size);
using Fill = int(void* memory, unsigned value, std::size_t count);
using LoadModule = int(void** module, const void* image);
using GetFunction = int(void** function, void* module, const char* name);
using Launch = int(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, void* stream, void** parameters,
                   void** extra);
using Synchronise = int();
using GetAttributes = int(void* attributes, const void* kernel);

inline constexpr int kInsufficientDriver = 35, kInvalidDeviceFunction = 98, kNoDevice = 100,
                     kInvalidDevice = 101, kInvalidImage = 200, kNoBinaryForGpu = 209,
                     kInvalidKernelFile = 218;
/// Where gcnArchName is in the properties of hipGetDeviceProperties, and of hipGetDevicePropertiesR0600.
inline constexpr std::size_t kTargetOffset = 396, kTargetOffsetR0600 = 1160, kPropertiesRoom = 8192;
inline constexpr std::size_t kAttributesRoom = 512;

// The run-time compiler. NVRTC has calls of the same shape.
using CreateProgram = int(void** program, const char* source, const char* name, int headers,
                          const char** contents, const char** names);
using CompileProgram = int(void* program, int count, const char** options);
using GetSize = int(void* program, std::size_t* size);
using GetBytes = int(void* program, char* bytes);

// comgr.
struct Data {
  std::uint64_t handle;
};
struct CodeObjectQuery {
  const char* isa;
  std::size_t size;
  std::uint64_t offset;
};
using CreateData = int(int kind, Data* data);
using SetData = int(Data data, std::size_t size, const char* bytes);
using LookUp = int(Data data, CodeObjectQuery* queries, std::size_t count);
using ReleaseData = int(Data data);
inline constexpr int kFatBinary = 0x10;

}  // namespace rocwheel::probe::abi

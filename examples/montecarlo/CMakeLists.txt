cmake_minimum_required(VERSION 3.21)

# hipcc compiles C++ files as HIP, in every release and packaging of ROCm.
find_program(CMAKE_CXX_COMPILER hipcc HINTS $ENV{ROCM_PATH}/bin /opt/rocm/bin REQUIRED)
project(montecarlo LANGUAGES CXX)

set(GPU_TARGETS gfx90a gfx1030 CACHE STRING "The GPUs to compile for")
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE target_flags)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_library(ROCRAND rocrand HINTS $ENV{ROCM_PATH}/lib /opt/rocm/lib REQUIRED)

python_add_library(_native MODULE WITH_SOABI src/native.cpp)
target_compile_options(_native PRIVATE -std=c++17 ${target_flags})
target_link_options(_native PRIVATE ${target_flags})
target_link_libraries(_native PRIVATE ${ROCRAND})
install(TARGETS _native DESTINATION montecarlo)

# The targets of Dependencies.cmake, from the folder that scripts/windows-tools.sh fills. There is no LIEF and no
# Capstone for Windows; the folders named windows/ do without them.
find_package(Threads REQUIRED)

# rocwheel_import(TARGET [LIBRARY...])
function(rocwheel_import target)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} SYSTEM INTERFACE ${ROCWHEEL_WINDOWS_TOOLS}/headers
                             ${ROCWHEEL_WINDOWS_TOOLS}/built/include ${ROCWHEEL_WINDOWS_TOOLS}/conda/Library/include)
  foreach(name ${ARGN})
    find_library(library_${name} ${name} REQUIRED)
    target_link_libraries(${target} INTERFACE ${library_${name}})
  endforeach()
endfunction()

foreach(target fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus CLI11::CLI11 LIEF::LIEF
               PkgConfig::capstone)
  rocwheel_import(${target})
endforeach()
rocwheel_import(OpenSSL::Crypto libcrypto.lib)
rocwheel_import(PkgConfig::zlib_ng zlib-ng.lib)
rocwheel_import(PkgConfig::zstd zstd.lib)
rocwheel_import(PkgConfig::libdeflate deflate.lib)
rocwheel_import(PkgConfig::libzip libzip.a zlib.lib)
rocwheel_import(PkgConfig::libarchive libarchive.a zlib.lib libbz2.lib lzma.lib zstd.lib)
target_link_libraries(PkgConfig::libarchive INTERFACE bcrypt)
set(XXHASH_INCLUDE_DIR ${ROCWHEEL_WINDOWS_TOOLS}/headers)

add_compile_definitions(FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL LIBARCHIVE_STATIC ZIP_STATIC NOMINMAX WIN32_LEAN_AND_MEAN)
# A folder's unit has more sections than a plain object file can number.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
# Without -O2 these two misjudge the standard library. The Linux build has them.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-pointer> $<$<COMPILE_LANGUAGE:CXX>:-Wno-maybe-uninitialized>)
# Threads get the stack that they have on Linux.
add_link_options(-static -s LINKER:--gc-sections,--no-insert-timestamp,--stack,8388608)

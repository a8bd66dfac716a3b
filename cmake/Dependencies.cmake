# Finds the third-party libraries, and names all that are missing in one message.

set(rocwheel_missing "")
find_package(Threads REQUIRED)

foreach(package OpenSSL fmt spdlog nlohmann_json tomlplusplus CLI11 LIEF PkgConfig)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND rocwheel_missing ${package})
  endif()
endforeach()
if(LIEF_FOUND AND LIEF_VERSION VERSION_LESS 0.17)
  list(APPEND rocwheel_missing "LIEF 0.17 or later")
endif()

foreach(pair libzip=libzip libarchive=libarchive libdeflate=libdeflate zlib_ng=zlib-ng zstd=libzstd capstone=capstone)
  string(REPLACE "=" ";" pair ${pair})
  list(GET pair 0 target)
  list(GET pair 1 module)
  if(PkgConfig_FOUND)
    pkg_check_modules(${target} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT ${target}_FOUND)
    list(APPEND rocwheel_missing ${module})
  endif()
endforeach()

find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  list(APPEND rocwheel_missing xxhash)
endif()

if(rocwheel_missing)
  list(JOIN rocwheel_missing ", " rocwheel_missing)
  message(FATAL_ERROR
    "rocwheel cannot be built without these C++ libraries: ${rocwheel_missing}.\n"
    "conda-forge has them all. With environment.yml from rocwheel's source, run\n"
    "  micromamba create -n rocwheel -f environment.yml && micromamba activate rocwheel\n"
    "and build again. Or install a prebuilt wheel, which needs nothing else.")
endif()

# The shared libarchive needs libxml2, and so ICU and iconv, for the XAR format, which we never read. From the
# static one the linker takes only the formats that we use. The packages are built so, with environment.yml.
if(ROCWHEEL_STATIC_LIBARCHIVE)
  find_library(LIBARCHIVE_STATIC_LIBRARY libarchive.a HINTS ${libarchive_LIBRARY_DIRS} REQUIRED)
  pkg_check_modules(libarchive_filters REQUIRED IMPORTED_TARGET liblzma libzstd zlib)
  find_package(BZip2 REQUIRED)
  set_property(TARGET PkgConfig::libarchive PROPERTY INTERFACE_LINK_LIBRARIES
               ${LIBARCHIVE_STATIC_LIBRARY} PkgConfig::libarchive_filters BZip2::BZip2 OpenSSL::Crypto)
  set_property(TARGET PkgConfig::libarchive APPEND PROPERTY INTERFACE_LINK_OPTIONS LINKER:--gc-sections)
endif()

# Capstone's table names every architecture that it decodes. With those names defined here, the linker takes only x86
# from the static library, which saves the wheel a megabyte.
if(ROCWHEEL_STATIC_LIBARCHIVE)
  find_library(CAPSTONE_STATIC_LIBRARY libcapstone.a HINTS ${capstone_LIBRARY_DIRS} REQUIRED)
  set_property(TARGET PkgConfig::capstone PROPERTY INTERFACE_LINK_LIBRARIES ${CAPSTONE_STATIC_LIBRARY})
  foreach(unused AArch64 ARM BPF EVM M680X M68K MOS65XX Mips PPC RISCV SH Sparc SystemZ TMS320C64x TRICORE WASM XCore)
    set_property(TARGET PkgConfig::capstone APPEND PROPERTY INTERFACE_LINK_OPTIONS
                 LINKER:--defsym=${unused}_global_init=0 LINKER:--defsym=${unused}_option=0)
  endforeach()
endif()

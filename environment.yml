# The toolchain and libraries that ./dev installs into .cache/env.
name: rocwheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc_linux-64=14
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=3.24
  - ninja
  - ccache
  - pkg-config
  - cli11
  - spdlog
  - gtest
  - gmock
  - tomlplusplus
  - nlohmann_json
  - openssl
  - zstd
  - libdeflate
  - zlib-ng
  - zlib
  - xxhash
  - liblief=0.17
  - libarchive=*=lgpl*
  - libzip
  - libcapstone=5
  # To link libarchive statically; see cmake/Dependencies.cmake.
  - bzip2
  - liblzma-devel

# shellcheck shell=bash
# What the cross build for Windows needs, below .cache/windows: conda-forge's MinGW, its DLLs for the C libraries,
# and two libraries built from Debian's sources. conda-forge has no libzip for Windows, and its libarchive there
# brings ICU and a library under the GPL.

WINDOWS_SOURCES=(libzip libarchive)
WINDOWS_SOURCE_SUITE=trixie

# fetch_debian_sources FOLDER: unpacks and patches each there. apt's own lists and settings are left alone.
fetch_debian_sources() {
  local options=(-qq -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$1/lists"
    -o "Dir::Cache=$1/cache" -o "APT::Sandbox::User=$(id -un)" -o Acquire::Check-Date=false)
  command -v apt-get >/dev/null || die "the Windows build takes ${WINDOWS_SOURCES[*]} from Debian's sources, and so needs apt-get."
  need_system_packages dpkg-dev debian-archive-keyring
  mkdir -p "$1/lists/partial" "$1/cache"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $WINDOWS_SOURCE_SUITE main" >"$1/sources.list"
  (cd "$1" && apt-get "${options[@]}" update && apt-get "${options[@]}" source "${WINDOWS_SOURCES[@]}") >"$1/apt.log" 2>&1 ||
    die "the sources of ${WINDOWS_SOURCES[*]} could not be fetched: $(cat "$1/apt.log")"
}

# build_for_windows NAME LICENCE [CMAKE ARGS]: a static library, installed into .cache/windows/built.
build_for_windows() {
  local tools=$CACHE/windows name=$1 licence=$2 source
  shift 2
  source=$(echo "$tools/sources/$name"-*/)
  { in_env cmake -S "$source" -B "$source/cross" -G Ninja --toolchain "$PWD/cmake/MinGW.cmake" "-DROCWHEEL_WINDOWS_TOOLS=$tools" \
    "-DCMAKE_INSTALL_PREFIX=$tools/built" -DCMAKE_BUILD_TYPE=Release "-DCMAKE_C_FLAGS_RELEASE=-O1 -w -ffunction-sections" \
    -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DBUILD_SHARED_LIBS=OFF "$@" &&
    in_env cmake --build "$source/cross" -j "$(nproc)" --target install; } >"$tools/$name.log" 2>&1 ||
    die "$name does not build for Windows; see $tools/$name.log"
  install -D "$source/$licence" "$tools/built/licences/$name/$licence"
}

# The libraries that are only headers come from the Linux toolchain, and so do ELF's constants.
link_headers_for_windows() {
  local tools=$CACHE/windows name
  [[ ! $tools/headers/elf.h -nt $ENV/.stamp ]] || return 0
  mkdir -p "$tools/headers"
  ln -sfn "$ENV" "$tools/toolchain"
  for name in fmt spdlog nlohmann toml++ CLI xxhash.h; do ln -sfn "$ENV/include/$name" "$tools/headers/$name"; done
  sed '/<features.h>/d; /^__.*_DECLS$/d' "$ENV"/*-conda-linux-gnu/sysroot/usr/include/elf.h >"$tools/headers/elf.h"
}

need_windows_toolchain() {
  local tools=$CACHE/windows stamp zip
  need_toolchain
  conda_environment "$tools/compiler" "$CACHE" --override-channels -c conda-forge gxx_impl_win-64=15
  link_headers_for_windows
  CONDA_SUBDIR=win-64 conda_environment "$tools/conda" "$CACHE" --override-channels -c conda-forge \
    libdeflate zlib-ng zstd zlib bzip2 liblzma-devel openssl=3
  stamp="$CACHE $WINDOWS_SOURCE_SUITE"
  [[ $(cat "$tools/built/.stamp" 2>/dev/null) != "$stamp" ]] || return 0
  echo "Building ${WINDOWS_SOURCES[*]} for Windows ..." >&2
  rm -rf "$tools/sources" "$tools/built"
  fetch_debian_sources "$tools/sources"
  build_for_windows libzip LICENSE -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}=OFF \
    -DBUILD_{TOOLS,REGRESS,OSSFUZZ,EXAMPLES,DOC}=OFF &
  zip=$!
  build_for_windows libarchive COPYING -DENABLE_{OPENSSL,LIBB2,LZ4,LZO,LIBXML2,EXPAT,PCREPOSIX,PCRE2POSIX,ICONV,ACL,XATTR}=OFF \
    -DENABLE_{TAR,CPIO,CAT,UNZIP,TEST,WERROR}=OFF -DPOSIX_REGEX_LIB=NONE
  wait "$zip"
  rm -rf "$tools/sources"
  echo "$stamp" >"$tools/built/.stamp"
}

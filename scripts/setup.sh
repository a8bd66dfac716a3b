# shellcheck shell=bash
# What ./dev installs. Everything but Debian's packages goes below .cache/, and each step is skipped when
# what it would install is there.

# Another working tree may share it through a link.
CACHE=$(readlink -m .cache)
OWNER=$(dirname "$CACHE")
ENV=$CACHE/env
VENV=$CACHE/venv
export CCACHE_DIR=${CCACHE_DIR:-$CACHE/ccache} CCACHE_BASEDIR=$PWD

ROCM_PACKAGES=(hipcc libamdhip64-dev libamd-comgr-dev librocrand-dev)
TEST_PACKAGES=(gcc g++ gfortran binutils elfutils patchelf mold lld clang-19 clang-tools-19 lld-19 llvm-19 g++-mingw-w64-x86-64-posix wine wine64
  qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross musl-tools chromium graphviz rpm zstd unzip util-linux libexpat1-dev libffi-dev zlib1g-dev
  libdrm-dev linux-libc-dev gdb dpkg-dev)
# What tests/real builds with.
# shellcheck disable=SC2034  # ./dev uses it.
BUILDER_PACKAGES=(cargo-web libopenmpi-dev openmpi-bin)

die() {
  echo "error: $*" >&2
  exit 1
}

in_env() { PATH=$ENV/bin:$PATH "$@"; }

conda_client() {
  command -v micromamba || command -v mamba || command -v conda ||
    die "a conda client is needed for the compiler and libraries, and none is on PATH.
Install micromamba, mamba or conda (Miniforge has the last two), then run this again."
}

# conda_environment FOLDER STAMP ARGUMENTS...: makes FOLDER anew unless it was made for this STAMP.
conda_environment() {
  local folder=$1 stamp=$2 client
  shift 2
  [[ $(cat "$folder/.stamp" 2>/dev/null) != "$stamp" ]] || return 0
  client=$(conda_client)
  echo "Installing ${folder#"$PWD"/} ..." >&2
  rm -rf "$folder"
  if [[ $1 == -f && $client != *micromamba ]]; then
    "$client" env create -q -y -p "$folder" "$@" >&2
  else
    "$client" create -q -y -p "$folder" "$@" >&2
  fi
  echo "$stamp" >"$folder/.stamp"
}

need_toolchain() { conda_environment "$ENV" "$OWNER $(cksum <environment.yml)" -f environment.yml; }

need_python_tools() {
  local stamp python=python3
  stamp="$OWNER $(cksum <requirements-dev.txt)"
  [[ $(cat "$VENV/.stamp" 2>/dev/null) != "$stamp" ]] || return 0
  # The tests compile extension modules, so they need the interpreter's headers.
  if ! python3 -c 'import ensurepip, os, sysconfig, tomllib; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
    conda_environment "$CACHE/python" "$OWNER" --override-channels -c conda-forge python=3.11
    python=$CACHE/python/bin/python
  fi
  echo "Installing .cache/venv ..." >&2
  "$python" -m venv --clear "$VENV"
  "$VENV/bin/pip" install -q -r requirements-dev.txt
  echo "$stamp" >"$VENV/.stamp"
}

need_system_packages() {
  local package missing=() sudo=() options=(-qq -y --no-install-recommends)
  if ! command -v apt-get >/dev/null; then
    echo "warning: there is no apt-get. Tests that lack their tool will say so; on Debian they use: $*" >&2
    return 0
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  # A machine that is thrown away need not wait for each file to reach its disk.
  [[ -z ${CI:-} ]] || options+=(-o Dpkg::Options::=--force-unsafe-io)
  echo "Installing ${missing[*]} ..." >&2
  { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install "${options[@]}" "${missing[@]}" >/dev/null; } ||
    die "these Debian packages are needed and could not be installed: ${missing[*]}"
}

# The user's own ROCm if there is one, else Debian's.
need_rocm() {
  local root=${ROCM_PATH:-/opt/rocm}
  if [[ -x $root/bin/hipcc && $root != /usr ]]; then
    export PATH=$root/bin:$PATH
  else
    need_system_packages "${ROCM_PACKAGES[@]}"
  fi
}

need_test_tools() {
  need_toolchain
  need_python_tools
  need_rocm
  need_system_packages "${TEST_PACKAGES[@]}"
  conda_environment "$CACHE/rocm-6.3" "$OWNER" --override-channels -c conda-forge hip-runtime-amd=6.3.3
  conda_environment "$CACHE/python-3.15" "$OWNER" --override-channels -c conda-forge python=3.15
  CONDA_SUBDIR=win-64 conda_environment "$CACHE/python-windows" "$OWNER" --override-channels -c conda-forge python=3.11
}

# need_root NAME: a Debian root with ROCm 7.2 or llama.cpp. Without it, what needs it is skipped and says so.
need_root() {
  need_system_packages debootstrap bubblewrap
  if ((EUID == 0)) && command -v debootstrap >/dev/null; then
    scripts/debian-root.sh "$1"
  else
    echo "warning: only root, on a system with apt, can make and enter .cache/$1-root. It is left out." >&2
  fi
}

# For published wheels that no newer Python runs, for PyPy, and for the one release of patchelf that PyPI lacks.
need_older_tools() {
  conda_environment "$CACHE/python-3.9" "$OWNER" --override-channels -c conda-forge python=3.9
  conda_environment "$CACHE/python-3.11" "$OWNER" --override-channels -c conda-forge python=3.11
  conda_environment "$CACHE/pypy-3.9" "$OWNER" --override-channels -c conda-forge pypy3.9
  conda_environment "$CACHE/patchelf-0.9" "$OWNER" --override-channels -c conda-forge patchelf=0.9
}

#!/usr/bin/env bash
# debian-root.sh NAME: makes .cache/NAME-root, a Debian root for the trials in tests/real, unless it is there.
# Run it as root, with debootstrap and bubblewrap installed and 10 GB free.
set -euo pipefail

name=${1:-}
case $name in
  rocm7)
    suite=experimental
    packages=(hipcc rocminfo librocm-core1 librocprofiler-register-0 libhipsparselt0)
    packages+=(lib{rocblas5,rocfft0,rocrand1,rocsolver0,rocsparse1}-tests valgrind)
    packages+=(python3-torch libtorch-dev python3-setuptools ninja-build)
    for library in amdhip64 amd-comgr {roc,hip}{blas,fft,rand,solver,sparse} hipblaslt miopen rccl roctx rocthrust hipcub; do
      packages+=("lib$library-dev")
    done
    ;;
  llama)
    suite=unstable
    packages=(llama.cpp-tools libggml0-backend-hip rocm-opencl-icd clinfo gcc-offload-amdgcn)
    packages+=(lib{rocblas4,rocfft0,rocrand1}-tests)
    ;;
  *)
    echo "usage: debian-root.sh rocm7|llama" >&2
    exit 2
    ;;
esac
root=$(dirname "$(realpath "$0")")/../.cache/$name-root
[[ $(cat "$root/.stamp" 2>/dev/null) != "${packages[*]}" ]] || exit 0

apt_in_root() {
  bwrap --bind "$root" / --dev /dev --proc /proc --cap-add ALL --setenv DEBIAN_FRONTEND noninteractive \
    apt-get -qq -y --no-install-recommends -o Acquire::Check-Date=false -o Acquire::Check-Valid-Until=false \
    -o Dpkg::Options::=--force-unsafe-io "$@" >/dev/null
}

# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || {
  echo "error: apt on this machine has no Debian mirror, and the root is made from one." >&2
  exit 1
}

echo "Installing .cache/$name-root ..." >&2
[[ -x $root/usr/bin/apt-get ]] || debootstrap --variant=minbase unstable "$root" "$mirror" >/dev/null
cp /etc/resolv.conf /etc/hosts "$root/etc"
printf "deb $mirror %s main\n" unstable "$suite" | uniq >"$root/etc/apt/sources.list"
apt_in_root update
apt_in_root install --target-release "$suite" "${packages[@]}"
apt_in_root install binutils g++ python3-dev python3-pip python3-venv time unzip
apt_in_root clean
echo "${packages[*]}" >"$root/.stamp"

#!/usr/bin/env bash
# Makes .cache/rocm7-root, a Debian root with ROCm 7.2, for the trials in tests/real. It does nothing if
# the root is there. Run it as root, with debootstrap and bubblewrap installed and 10 GB free.
set -euo pipefail

root=$(dirname "$(realpath "$0")")/../.cache/rocm7-root
tools=(binutils g++ python3-dev python3-pip python3-venv time unzip)
rocm=(hipcc rocminfo)
for library in amdhip64 amd-comgr {roc,hip}{blas,fft,rand,solver,sparse} hipblaslt miopen rccl roctx rocthrust hipcub; do
  rocm+=("lib$library-dev")
done

# The tools are installed last, so a root that has them is whole.
[[ ! -x $root/usr/bin/unzip ]] || exit 0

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

echo "Installing .cache/rocm7-root ..." >&2
[[ -x $root/usr/bin/apt-get ]] || debootstrap --variant=minbase unstable "$root" "$mirror" >/dev/null
cp /etc/resolv.conf /etc/hosts "$root/etc"
for suite in unstable experimental; do echo "deb $mirror $suite main"; done >"$root/etc/apt/sources.list"
apt_in_root update
apt_in_root install --target-release experimental "${rocm[@]}"
apt_in_root install "${tools[@]}"
apt_in_root clean

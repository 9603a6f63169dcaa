#!/bin/bash
# Check what the sandbox needs of this machine, and name all that is missing. Install the Debian packages among it.
[ "$(uname -sm)" = "Linux x86_64" ] || {
  echo "sandbox: it runs on x86-64 Linux only. Elsewhere, use a cluster of your own: see docs/getting-started.md." >&2
  exit 1
}
. "$(dirname "$0")/common.sh"
missing=()
has() { command -v "$1" >/dev/null; }
if [ "$(id -u)" != 0 ]; then
  missing+=("root, to create namespaces and mounts: run it with sudo, or in a virtual machine")
elif has unshare && ! unshare --net --mount --pid --cgroup --fork true 2>/dev/null; then
  missing+=("the right to create namespaces: a container must be privileged")
fi
grep -qw avx2 /proc/cpuinfo || missing+=("a CPU with AVX2, for vLLM's kernels")
has apt-get || missing+=("apt-get, which supplies containerd and the image's base: use Debian 12")
has micromamba || missing+=("micromamba, which supplies Kubernetes and torch: see https://mamba.readthedocs.io")
grep -qw overlay /proc/filesystems || missing+=("the kernel module overlay: run modprobe overlay")
[ -d /proc/sys/net/bridge ] || missing+=("the kernel module br_netfilter: run modprobe br_netfilter")

memory=$(($(sed -n 's/^MemTotal: *\([0-9]*\).*/\1/p' /proc/meminfo) >> 20))
((memory >= 7)) || missing+=("8 GiB of memory: this machine has $memory")
mkdir -p "$CACHE"
free=$(df --output=avail -BG "$CACHE" | tail -1 | tr -dc 0-9) wanted=8
[ -f "$CACHE/engine/inputs" ] || wanted=22
((free >= wanted)) || missing+=("$wanted GiB of disk in $CACHE, which has $free: free some, or set SANDBOX_CACHE")
((${#missing[@]} == 0)) || die "this machine lacks:$(printf '\n  - %s' "${missing[@]}")"

grep -qx VERSION_CODENAME=bookworm /etc/os-release || say "warning: the sandbox has only been run on Debian 12"
packages=()
for need in g++:g++ strip:binutils openssl:openssl ip:iproute2 unshare:util-linux mount:mount git:git; do
  has "${need%:*}" || packages+=("${need#*:}")
done
if ((${#packages[@]})); then
  say "installing ${packages[*]}"
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${packages[@]}" >/dev/null
fi

#!/bin/bash
# tools.sh GROUP...: unpack ready-made programs into the cache. Nothing is installed on the host.
#   cluster   Kubernetes, etcd, CoreDNS, containerd and a registry
#   servers   SeaweedFS and Valkey, which tests run as pods
#   linters   actionlint, shellcheck and promtool
#   go        a Go toolchain, for a machine that has none
. "$(dirname "$0")/common.sh"
mkdir -p "$TOOLS"; cd "$TOOLS"

conda() { # FOLDER OPTION-OR-PACKAGE...
  local folder=$TOOLS/$1; shift
  [ "$*" != "$(cat "$folder/inputs" 2>/dev/null)" ] || return 0
  command -v micromamba >/dev/null || die "this machine lacks micromamba: see https://mamba.readthedocs.io"
  rm -rf "$folder"
  micromamba create -y -q -r "$folder.mamba" -p "$folder" -c conda-forge "$@" >&2
  rm -rf "$folder.mamba"; echo "$*" >"$folder/inputs"; say "tools: ${folder##*/}"
}

debian() { # FOLDER PACKAGE...
  local folder=$1; shift
  [ "$*" != "$(cat "$folder/inputs" 2>/dev/null)" ] || return 0
  rm -rf "$folder" apt; mkdir -p apt/lists/partial apt/cache/archives/partial "$folder"
  local apt=(apt-get -qq -o "Dir::State::Lists=$TOOLS/apt/lists" -o "Dir::Cache=$TOOLS/apt/cache"
    -o Debug::NoLocking=1 -o APT::Sandbox::User=root)
  "${apt[@]}" update
  # --download-only also fetches whichever libraries this host lacks; --reinstall, the named ones that it has.
  "${apt[@]}" install -y --download-only --reinstall --no-install-recommends "$@"
  for package in apt/cache/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
  rm -rf apt; echo "$*" >"$folder/inputs"; say "tools: $folder"
}

for group in "${@:-}"; do
  case $group in
  cluster)
    conda conda kubernetes-{server,node,client}=1.34.3 etcd=3.4.16 coredns=1.8.4 crane=0.21.6
    debian deb containerd runc containernetworking-plugins docker-registry nftables iptables socat
    for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "deb/usr/sbin/$name"; done;;
  servers) conda servers --relocate-prefix /opt/servers seaweedfs=4.18 valkey-server=9.1.0;;
  linters)
    conda linters actionlint=1.7.12 shellcheck=0.11.0
    debian prometheus prometheus
    ln -sf ../../prometheus/usr/bin/promtool linters/bin;;
  go) conda golang go-nocgo=1.26;;
  *) die "usage: tools.sh cluster|servers|linters|go...";;
  esac
done

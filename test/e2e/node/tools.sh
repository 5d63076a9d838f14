# Finds or installs the node's programs, while there is still a network.
# shellcheck shell=bash

scripts=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../../scripts")

# Sets kube_bin and coredns.
install_tools() {
  local need program needs=(
    containerd=containerd ctr=containerd runc=runc "$CNI_BIN/ptp=containernetworking-plugins"
    ip=iproute2 iptables=iptables nft=nftables openssl=openssl envsubst=gettext-base
  )
  "$scripts/need" "${needs[@]}"
  for need in "${needs[@]}"; do
    command -v "${need%%=*}" >/dev/null || die "${need%%=*} is missing: install ${need#*=}"
  done

  kube_bin=$("$scripts/kube-tools")
  kube_bin=$(realpath "$kube_bin")
  for program in kubelet kube-proxy kube-controller-manager kube-scheduler kubectl helm; do
    [[ -x $kube_bin/$program ]] || die "$kube_bin has no $program. A node needs conda-forge's Kubernetes," \
      "which scripts/kube-tools installs if it finds micromamba or conda, and no other API server."
  done

  install_coredns
}

install_coredns() {
  local conda prefix=${XDG_CACHE_HOME:-$HOME/.cache}/relay/coredns
  coredns=$(command -v coredns || echo "$prefix/bin/coredns")
  [[ ! -x $coredns ]] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "coredns is missing: put it, or micromamba or conda, on PATH"
  echo "Installing CoreDNS from conda-forge into $prefix" >&2
  # Older ones watch a version of EndpointSlice that Kubernetes no longer serves.
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'coredns>=1.8.4' >&2
}

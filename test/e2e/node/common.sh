# The node's paths and addresses. They are exported for the templates in config/.
# shellcheck shell=bash

# On a tmpfs that only the node's mount namespace has.
export STATE=/run/relay-e2e
export KUBECONFIG=$STATE/config/kubeconfig.yaml
export PLAYER_NETNS=$STATE/player-netns
export PATH=$STATE/bin:$PATH:/usr/sbin:/sbin

export NODE_NAME=node
export SANDBOX_IMAGE=relay.test/pause:e2e
export CNI_BIN=/usr/lib/cni

# All in 198.18.0.0/15, which is reserved for tests.
export NODE_IP=198.18.0.1
export PLAYER_IP=198.18.0.2
export LOAD_BALANCER_IPS=198.18.1.1,198.18.1.2,198.18.1.3,198.18.1.4
export DNS_IP=198.18.2.53
export POD_CIDR=198.19.0.0/20
export SERVICE_CIDR=198.19.128.0/20
export API_SERVICE_IP=198.19.128.1

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

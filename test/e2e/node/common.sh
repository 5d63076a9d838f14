# The cluster's paths and addresses. They are exported for the templates in config/.
# shellcheck shell=bash

# On a tmpfs that only the nodes' mount namespaces have.
export STATE=/run/relay-e2e
export KUBECONFIG=$STATE/nodes/node/config/kubeconfig.yaml
export PLAYER_NETNS=$STATE/player-netns
export PATH=$STATE/bin:$PATH:/usr/sbin:/sbin

export E2E_NODES=${E2E_NODES:-1}
export SANDBOX_IMAGE=relay.test/pause:e2e
export CNI_BIN=/usr/lib/cni

# All in 198.18.0.0/15, which is reserved for tests.
export CONTROL_PLANE_IP=198.18.0.1
export PLAYER_IP=198.18.0.2
export PLAYER_CIDR=198.18.64.0/18
export LOAD_BALANCER_IPS=198.18.1.1,198.18.1.2,198.18.1.3,198.18.1.4
export DNS_IP=198.18.2.53
export CLUSTER_CIDR=198.19.0.0/17
export SERVICE_CIDR=198.19.128.0/20
export API_SERVICE_IP=198.19.128.1

# A cluster of several nodes also has IPv6, all in 2001:2::/48, which is reserved likewise.
export PLAYER_IP6=2001:2::2
export PLAYER_CIDR6=2001:2:0:4000::/50
export LOAD_BALANCER_IPS6=2001:2:0:1::1,2001:2:0:1::2,2001:2:0:1::3,2001:2:0:1::4
export CLUSTER_CIDR6=2001:2:0:100::/56
export SERVICE_CIDR6=2001:2:0:200::/112

dual_stack() { ((E2E_NODES > 1)); }

# each_family IPV4 IPV6 prints those that the cluster has, with a comma.
each_family() { if dual_stack; then echo "$1,$2"; else echo "$1"; fi; }

# use_node NUMBER sets the variables that differ between nodes. Node 1 has the control plane.
use_node() {
  export NODE_NUMBER=$1 NODE_NAME=node NODE_IP=$CONTROL_PLANE_IP
  (($1 == 1)) || NODE_NAME=node-$1 NODE_IP=198.18.0.$((10 + $1))
  export POD_CIDR=198.19.$((16 * ($1 - 1))).0/20 NODE_STATE=$STATE/nodes/$NODE_NAME
  export NODE_IP6=2001:2::${NODE_IP##*.} POD_CIDR6=2001:2:0:10$1::/64
}
use_node "${NODE_NUMBER:-1}"

# for_nodes FIRST COMMAND [ARGUMENT]... runs COMMAND with the variables of each node from FIRST on.
for_nodes() {
  local number own=$NODE_NUMBER
  for ((number = $1; number <= E2E_NODES; number++)); do
    use_node "$number"
    "${@:2}"
  done
  use_node "$own"
}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

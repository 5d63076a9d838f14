# Joins each node's network namespace to the player's. With several nodes, the player's
# namespace is also the router between them, though their Pods' traffic takes direct links.
# shellcheck shell=bash

# Not `ip netns exec`, which remounts /sys and hides the cgroups.
as_player() { nsenter --net="$PLAYER_NETNS" "$@"; }

make_player_network() {
  touch "$PLAYER_NETNS"
  unshare --net="$PLAYER_NETNS" ip link set lo up
  as_player ip route add local "$PLAYER_CIDR" dev lo
  dual_stack || return 0
  as_player ip route add local "$PLAYER_CIDR6" dev lo
  # Unlike IPv4, IPv6 doesn't let a socket bind to an address that only a route makes local.
  as_player tee /proc/sys/net/ipv6/ip_nonlocal_bind <<<1 >/dev/null
  as_player tee /proc/sys/net/ipv6/conf/default/accept_dad <<<0 >/dev/null
}

# The player's end of the link has the node's name.
join_network() {
  local address
  echo "$NODE_NAME" >/proc/sys/kernel/hostname
  echo 1 >/proc/sys/net/ipv4/ip_forward
  # Detecting duplicate addresses would keep each new link silent for a second or two.
  echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad

  ip link add eth0 type veth peer name "$NODE_NAME" netns "$PLAYER_NETNS"
  ip link set lo up
  ((NODE_NUMBER > 1)) || ip address add "$DNS_IP/32" dev lo
  ip address add "$NODE_IP" peer "$PLAYER_IP" dev eth0
  ip link set eth0 up
  as_player ip address add "$PLAYER_IP" peer "$NODE_IP" dev "$NODE_NAME"
  as_player ip link set "$NODE_NAME" up
  ((E2E_NODES == 1)) || as_player ip route add "$POD_CIDR" via "$NODE_IP"

  # A packet for a Service needs some route before kube-proxy's rules see it.
  ip route add default via "$PLAYER_IP"

  # What no Service claims would go back to the player, and leave a conntrack
  # entry that keeps its flow from the Service that comes later. A rule lets the node
  # itself reach the Services, and a route costs the players' packets less.
  for address in ${LOAD_BALANCER_IPS//,/ }; do
    if ((E2E_NODES == 1)); then
      ip rule add iif eth0 to "$address" blackhole
    else
      ip route add blackhole "$address"
    fi
  done
  if dual_stack; then join_ipv6_network; fi
}

join_ipv6_network() {
  local address
  echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
  ip address add "$NODE_IP6" peer "$PLAYER_IP6" dev eth0 nodad
  as_player ip address add "$PLAYER_IP6" peer "$NODE_IP6" dev "$NODE_NAME" nodad
  as_player ip route add "$POD_CIDR6" via "$NODE_IP6" dev "$NODE_NAME" onlink
  ip route add default via "$PLAYER_IP6" dev eth0 onlink
  for address in ${LOAD_BALANCER_IPS6//,/ }; do
    ip route add blackhole "$address"
  done
}

route_load_balancers_to_node() {
  local address
  for address in ${LOAD_BALANCER_IPS//,/ }; do
    as_player ip route add "$address" via "$NODE_IP"
  done
}

make_router() {
  as_player ip route add "$DNS_IP" via "$CONTROL_PLANE_IP"
  # The balancer's routes choose a node by addresses and ports. Replies from its
  # addresses may come from a node that it no longer routes to.
  as_player tee /proc/sys/net/ipv4/{ip_forward,fib_multipath_hash_policy} <<<1 >/dev/null
  as_player tee /proc/sys/net/ipv6/{conf/all/forwarding,fib_multipath_hash_policy} <<<1 >/dev/null
  as_player tee /proc/sys/net/ipv4/conf/{all,default,"$NODE_NAME"}/rp_filter <<<0 >/dev/null
}

# link_nodes gives each pair of nodes a link. Every packet between two Pods would otherwise be
# routed once more, and two cores can't spare that under 1,000 players.
link_nodes() {
  local a b
  for ((a = 1; a <= E2E_NODES; a++)); do
    for ((b = a + 1; b <= E2E_NODES; b++)); do
      ip link add end-a type veth peer name end-b
      attach_link end-a "$a" "$b"
      attach_link end-b "$b" "$a"
    done
  done
}

# attach_link LINK NUMBER OTHER gives a node its end of the link to another.
attach_link() (
  use_node "$3"
  local name=to-$NODE_NAME gateway=$NODE_IP pods=$POD_CIDR pods6=$POD_CIDR6
  use_node "$2"
  ((NODE_NUMBER == 1)) || ip link set "$1" netns "$(<"$NODE_STATE/pid/worker")"
  on_node ip link set "$1" name "$name" up
  on_node ip route add "$pods" via "$gateway" dev "$name" onlink
  # IPv6 finds a neighbour only by an address that it has on that very link.
  on_node ip address add "fe80::$2/64" dev "$name" nodad
  on_node ip route add "$pods6" via "fe80::$3" dev "$name"
  # This spares each forwarded packet a lookup of its source.
  on_node tee /proc/sys/net/ipv4/conf/all/accept_local <<<1 >/dev/null
)

# cut_off drops all that a node sends to others or gets from them. Its links stay up and its
# processes run on, so the others learn of it only from the silence.
cut_off() {
  on_node nft --file - <<'END'
table inet cut-off {
  chain in {
    type filter hook prerouting priority raw - 200
    iifname { "eth0", "to-*" } drop
  }
  chain out {
    type filter hook postrouting priority raw
    oifname { "eth0", "to-*" } drop
  }
}
END
}

reconnect() { on_node nft delete table inet cut-off; }

# Joins the node's network namespace to the player's, and to nothing else.
# shellcheck shell=bash

# Not `ip netns exec`, which remounts /sys and hides the cgroups.
as_player() { nsenter --net="$PLAYER_NETNS" "$@"; }

make_network() {
  local address
  echo "$NODE_NAME" >/proc/sys/kernel/hostname
  echo 1 >/proc/sys/net/ipv4/ip_forward

  touch "$PLAYER_NETNS"
  unshare --net="$PLAYER_NETNS" ip link set lo up
  ip link add eth0 type veth peer name eth0 netns "$PLAYER_NETNS"

  ip link set lo up
  ip address add "$DNS_IP/32" dev lo
  ip address add "$NODE_IP/24" dev eth0
  ip link set eth0 up
  as_player ip address add "$PLAYER_IP/24" dev eth0
  as_player ip link set eth0 up

  # A packet for a Service needs some route before kube-proxy's rules see it.
  ip route add default via "$PLAYER_IP"

  for address in ${LOAD_BALANCER_IPS//,/ }; do
    as_player ip route add "$address" via "$NODE_IP"
    # What no Service claims would go back to the player, and leave a conntrack
    # entry that keeps its flow from the Service that comes later.
    ip rule add iif eth0 to "$address" blackhole
  done
}

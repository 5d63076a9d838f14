# Cilium, with LB IPAM. Untested.
#
# Two Services of 1,000 ports share one address. Each port and protocol takes an
# entry for each edge in Cilium's service map, which holds 65,536 by default.
pools:
  default:
    ports: 20000-21999
    service:
      # To publish the nodes' own addresses, turn on Node IPAM, and replace the annotation with:
      # class: io.cilium/node
      annotations:
        lbipam.cilium.io/sharing-key: relay

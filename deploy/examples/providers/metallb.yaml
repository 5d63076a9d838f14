# MetalLB. Untested.
#
# Three Services of 1,000 ports share one address.
pools:
  default:
    ports: 20000-22999
    service:
      annotations:
        metallb.io/allow-shared-ip: relay
        # The key only allows sharing. Naming an address from one of your pools ensures it.
        metallb.io/loadBalancerIPs: 203.0.113.7

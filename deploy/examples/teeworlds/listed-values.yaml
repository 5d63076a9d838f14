# The chart's values for listed.yaml. An edge can send only from an address that its node has,
# so the edges are on the host network, and the pool names their nodes' public addresses.
sources:
  pods: true
agent:
  enabled: true
edge:
  kind: DaemonSet
  hostNetwork: true
  nodeSelector:
    example.com/public: "true"
pools:
  default:
    publicAddresses: [203.0.113.10]
    options:
      # The servers may send to any public IPv4 address. If you know the masters' addresses, list only those.
      outbound: [0.0.0.0/0]

# AKS, with the Standard Load Balancer. Untested.
#
# A node's interface takes 300 rules, one for each port and protocol of every
# Service in the cluster. More Services don't raise that.
pools:
  default:
    ports: 20000-20249
    protocols: udp
    service:
      # Without it, or the cluster's shared probe, UDP gets no health check.
      trafficPolicy: Local
      nodePorts: true

# GKE, with an external passthrough Network Load Balancer. Untested.
pools:
  default:
    # Changing either end of a Service's ports recreates its forwarding rule.
    ports: 20000-20999
    # With TCP as well, check that your GKE version has mixed-protocol load balancers.
    protocols: udp
    service:
      class: networking.gke.io/l4-regional-external

# AWS, with the AWS Load Balancer Controller. Untested.
#
# An NLB has 50 listeners, so this makes four NLBs, each with its own host name.
# It takes 500 targets in a zone, counted as ports times edges: ten edges a zone.
pools:
  default:
    ports: 20000-20199
    service:
      class: service.k8s.aws/nlb
      maxPorts: 50
      annotations:
        service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
        service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
        service.beta.kubernetes.io/aws-load-balancer-enable-tcp-udp-listener: "true"
        # UDP can't be probed. This asks the admin port from inside the VPC, and adds no listener.
        # With networkPolicy.enabled, put the NLB's subnets in networkPolicy.metricsFrom.
        service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: http
        service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "8000"
        service.beta.kubernetes.io/aws-load-balancer-healthcheck-path: /readyz

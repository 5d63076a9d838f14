# Alibaba Cloud ACK, with an NLB and the Terway network plugin. Untested.
#
# An NLB has 50 listeners by default, one for each port and protocol, so this
# makes four NLBs, each with its own host name.
pools:
  default:
    ports: 20000-20199
    protocols: udp
    service:
      class: alibabacloud.com/nlb
      maxPorts: 50
      annotations:
        # At least two zones, each with a vSwitch of yours.
        service.beta.kubernetes.io/alibaba-cloud-loadbalancer-zone-maps: ZONE-A:VSWITCH-A,ZONE-B:VSWITCH-B

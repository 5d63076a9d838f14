# A Fleet whose game registers with a master server over UDP, and is listed at its public address and port.
#
# It needs edges that own the public address, and a pool that lists the master servers. These chart values do that:
#
#   agent: {enabled: true}
#   edge: {kind: DaemonSet, hostNetwork: true}
#   pools:
#     default:
#       publicAddresses: [203.0.113.7]
#       options: {outbound: [198.51.100.0/24]}
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    metadata:
      labels:
        gameserver.relay/pool: default
      annotations:
        gameserver.relay/agent: "true"
        # Many games tell the master server the number that they listen on, so it must be the public one.
        gameserver.relay/same-port: "true"
        # This is optional, and can only narrow the pool's list.
        gameserver.relay/outbound: 198.51.100.10
    spec:
      ports:
        # With same-port, the edges forward to the public port's number instead of this one.
        - {name: game, portPolicy: None, protocol: UDP, containerPort: 7777}
      # The game sends no health pings while it waits.
      health: {initialDelaySeconds: 60}
      template:
        spec:
          containers:
            - name: game
              image: your-game:1.0
              # The game can't bind until it has its endpoint. This script asks Agones's SDK server for it, with
              # curl and jq. A plain Pod reads the same annotation from a downward API volume.
              command:
                - sh
                - -c
                - |
                  until endpoint=$(curl -fsS "http://localhost:$AGONES_SDK_HTTP_PORT/gameserver" |
                    jq -r '.object_meta.annotations["gameserver.relay/endpoint"] // empty') && [ -n "$endpoint" ]; do
                    sleep 1
                  done
                  exec your-game --port "${endpoint##*:}"

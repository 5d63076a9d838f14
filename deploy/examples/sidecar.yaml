# A Fleet whose game sees each player's own address. docs/player-address.md has the steps for the key.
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
        gameserver.relay/sidecar: "true"
    spec:
      ports:
        - {name: game, portPolicy: None, protocol: UDP, containerPort: 7777}
      template:
        spec:
          containers:
            - name: game
              image: your-game:1.0
          initContainers:
            - name: relay
              image: your-registry/relay:0.3.0
              # This makes it a native sidecar, which starts before the game and stops after it.
              restartPolicy: Always
              args: [sidecar, --drain-timeout=0s]
              securityContext:
                runAsUser: 0
                runAsNonRoot: false
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                # Add NET_RAW if the server has the option outbound. Nothing else needs it.
                capabilities: {drop: [ALL], add: [NET_ADMIN]}
              resources:
                requests: {cpu: 50m, memory: 32Mi}
              startupProbe:
                tcpSocket: {port: 9359}
                periodSeconds: 1
                failureThreshold: 30
              volumeMounts:
                - {name: relay-key, mountPath: /etc/relay/sidecar, readOnly: true}
          volumes:
            - name: relay-key
              secret: {secretName: relay-sidecar}

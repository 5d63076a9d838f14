# A Fleet's server, after Agones has filled in its defaults.
apiVersion: agones.dev/v1
kind: GameServer
metadata:
  labels:
    agones.dev/fleet: arena
    agones.dev/gameserverset: arena-5kq8w
    gameserver.relay/pool: default
  annotations: {agones.dev/sdk-version: 1.60.0}
  finalizers: [agones.dev/controller]
  ownerReferences:
    - {apiVersion: agones.dev/v1, kind: GameServerSet, name: arena-5kq8w, uid: 0b9d6f52-7c1e-4a38-9e44-d1a2c3b4e5f6, controller: true, blockOwnerDeletion: true}
spec:
  container: arena
  scheduling: Packed
  immutableReplicas: 1
  eviction: {safe: Never}
  health: {initialDelaySeconds: 10, periodSeconds: 5, failureThreshold: 3}
  sdkServer: {logLevel: Info, grpcPort: 9357, httpPort: 9358}
  ports:
    - {name: game, container: arena, portPolicy: None, range: default, protocol: UDP, containerPort: 7777}
  template:
    spec:
      containers:
        - name: arena
          image: games.example/studio/arena:4.12.0
          args: [--map=harbour, --players=10]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
status:
  state: Creating
  address: ""
  addresses: null
  nodeName: ""
  ports: null
  reservedUntil: null
  immutableReplicas: 1
  eviction: {safe: Never}

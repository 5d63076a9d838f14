# One Pod on a port of its choice, which is closed to players until the annotation `isolated` is removed.
# It needs the chart's sources.pods, and a pool such as:
#   pools: {default: {ports: 25565-25999, requestablePorts: 25565-25574}}
apiVersion: v1
kind: Pod
metadata:
  name: survival
  labels:
    gameserver.relay/pool: default
  annotations:
    gameserver.relay/public-port: "25565"
    gameserver.relay/isolated: "true"
spec:
  containers:
    - name: game
      image: your-game:1.0
      ports:
        - {name: game, containerPort: 7777}

# Plain Pods, each with a port that it keeps while the StatefulSet exists. It needs the chart's sources.pods.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: world
spec:
  replicas: 2
  serviceName: world
  selector:
    matchLabels: {app: world}
  template:
    metadata:
      labels:
        app: world
        gameserver.relay/pool: default
      annotations:
        gameserver.relay/fixed: "true"
    spec:
      containers:
        - name: game
          image: your-game:1.0
          ports:
            - {name: game, containerPort: 7777, protocol: UDP}
            - {name: chat, containerPort: 7777, protocol: TCP}
